"""What can be audited of any game, from its engine's declaration alone."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....engine_bridge.records import EpisodeRecord, MapRecord, Rows
from ...storage.manifest import Manifest
from ..hashing import hash_fields
from ..unit_rows import NO_ROW, Flags, Indices, Row, UnitRows
from .labelling import ENTITY_COUNT, ON_SCREEN_COUNT, Label, action_label, entity_label, event_label

LAGS = (-2, -1, 0, 1, 2)
"""By how many ticks actions are tried late; 0 is how they should be."""


class Agreement(NamedTuple):
    """How well the recorded actions explain the recorded steps."""

    episode: Indices
    """Each step's episode."""
    explained: Mapping[int, Flags]
    """For each of `LAGS`, the steps that agree with the action that many ticks later."""


class DeclaredGame:
    exact_steps = False
    """Whether all steps of a sound episode agree with their actions, or only more than at any other lag."""
    near = 1
    """Positions count as nearly equal within a square of this side."""
    has_directions = False
    """Whether `held_keys` are directions, which can reverse."""
    has_prefix = False
    has_fixed_maps = False
    """Whether a scenario can draw a map, which takes its episode to the `fixed_map_split`."""
    set_by_the_map: tuple[str, ...] = ()
    """Labels that are bound to drift, since each split has a few maps of its own."""
    skills: tuple[str, ...] = ()
    skill_tables: tuple[str, ...] = ()

    def __init__(self, manifest: Manifest) -> None:
        self.spec = manifest.spec
        self.inputs = self._columns("actions", "tick", "entity_id", "driver")
        state = self._columns("entities", "tick", "entity_id")
        self.position: list[str] = [name for name in ("x", "y") if name in state]
        self.identity: list[str] = [name for name in ("kind",) if name in state]
        self.motion = self.position or state
        """Columns of `entities` whose change is certain to show in the picture."""
        self.animation = state
        """Those whose change shows if it goes on."""
        self.least_shown: dict[str, int] = {}
        """For some of those columns, the smallest change that shows."""
        self.scene: list[str] = []
        """Moments with the same values of these on screen are duplicates; with none, it takes the same rows."""
        self.content_tables = [table.name for table in self.spec.tables]
        """Episodes with the same rows in these tables are duplicates."""
        self.thumbnail_source_size = manifest.resolution

    def labels(self) -> list[Label]:
        actions, entities = self.spec.table("actions").fields, self.spec.table("entities").fields
        return [
            *(action_label(self.spec, field.name) for field in actions if field.enum or field.dtype[-1] in "1?"),
            *(entity_label(self.spec, field.name, f"Entities: {field.name}") for field in entities if field.enum),
            event_label(self.spec),
            ENTITY_COUNT,
            ON_SCREEN_COUNT,
        ]

    def held_keys(self, actions: Rows) -> NDArray[Any]:
        """A number for what each action holds down; 0 for nothing."""
        return np.where(self.has_input(actions), hash_fields(actions, self.inputs), 0)

    def has_input(self, actions: Rows) -> Flags:
        return np.asarray(np.any([actions[name] != 0 for name in self.inputs], axis=0))

    def reverses(self, before: NDArray[Any], after: NDArray[Any]) -> Flags:
        """Which changes of `held_keys` turn right round."""
        return np.zeros(len(after), np.bool_)

    def agreement(self, unit: UnitRows) -> Agreement | None:
        """Steps are the ticks at which a player's velocity changes, as it should when the input does."""
        if not self.position:
            return None
        entities, actions = unit.entities, unit.actions
        before = entities.previous
        turns = np.zeros(len(before), np.bool_)
        for name in self.position:
            place = entities.rows[name].astype(np.int64)
            velocity = np.sign(place - place[before])
            turns |= velocity != velocity[before]
        steps = np.flatnonzero(turns & (before != NO_ROW) & (before[before] != NO_ROW))
        keys = self.held_keys(actions.rows)
        changes = np.append((keys != keys[actions.previous]) & (actions.previous != NO_ROW), False)
        clock, ids = entities.clock[steps] - 1, entities.rows["entity_id"][steps]
        return Agreement(entities.episode[steps], {lag: changes[actions.find(clock + lag, ids)] for lag in LAGS})

    def map_visits(self, unit: UnitRows) -> Iterator[tuple[int, int]]:
        """Each map and cell that a player stood on."""
        return iter(())

    def used_maps(self, unit: UnitRows) -> Iterator[tuple[int, int]]:
        """Each episode's place, with each map that it is on."""
        return ((place, level) for place, episode in enumerate(unit.episodes) for level in episode["map_ids"])

    def shared_maps(self) -> set[int]:
        """The pooled maps that are meant to be in every split."""
        return set()

    def home_split(self, dealt: str, scenario: str, stratum: Mapping[str, str], own_map_split: str | None) -> str:
        """Where an episode that was dealt a split is expected. `own_map_split` is for one that draws its map."""
        return dealt

    def walkable_cells(self, level: MapRecord) -> int:
        return 0

    def prefix_omissions(self, record: EpisodeRecord, player: int, start: int, stop: int) -> Counter[str]:
        """What the renderer's prefix leaves out of a segment, by cause."""
        return Counter()

    def skill_traces(self, unit: UnitRows) -> Iterator[tuple[str, str, int]]:
        """Each table that shows skills in use, with each skill and its number of rows there."""
        return iter(())

    def skills_named(self, stratum: Mapping[str, str]) -> set[str]:
        return set()

    def uncast(self, unit: UnitRows) -> Iterator[tuple[Row, str]]:
        """Each episode, branches apart, with each skill that its stratum names and that nobody casts in it."""
        return iter(())

    def focus(self, entities: Rows, player: int, subjects: list[int]) -> tuple[float, float, float]:
        """Where a thumbnail of this state is centred, and how much of the view it spans, as shares."""
        return 0.5, 0.5, 1.0

    def _columns(self, table: str, *left_out: str) -> list[str]:
        return [field.name for field in self.spec.table(table).fields if field.name not in left_out]
