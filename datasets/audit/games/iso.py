"""What the audit knows of the built-in game beyond its declaration."""

import functools
import json
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....engine_bridge.iso import geometry
from ....engine_bridge.iso.codes import Block, Branch, Button, Event
from ....engine_bridge.iso.imports.content import open_content
from ....engine_bridge.iso.imports.overhang import Overhang
from ....engine_bridge.iso.imports.pool import ImportedPool
from ....engine_bridge.iso.prefix.tokenizing import prefix_overflow, track
from ....engine_bridge.iso.rulebook import HERO_CLASSES, KINDS, SKILLS, build_rules
from ....engine_bridge.records import EpisodeRecord, MapRecord, Rows
from ....scenarios.definition import plain_name
from ....scenarios.episodes import SHARED, parse_stratum_label
from ...storage.manifest import Manifest
from ..unit_rows import NO_ROW, Flags, Row, UnitRows
from .declared import LAGS, Agreement, DeclaredGame
from .iso_labels import NO_SKILLS, iso_labels
from .labelling import Label

TOO_TALL = "frames_with_art_too_tall_for_the_window"

_STEP_X, _STEP_Y = np.array((0, *geometry.STEP_X)), np.array((0, *geometry.STEP_Y))
"""By the code of `move`."""
_CELLS_A_ROW = geometry.MAX_MAP_SIDE + 1
_THUMBNAIL_MARGIN = 130
_BODY_MIDDLE = 24
"""How far above its feet, in pixels."""


class IsoGame(DeclaredGame):
    exact_steps = True
    near = geometry.CELL // 2
    has_directions = has_prefix = has_fixed_maps = True
    skills = tuple(skill for skill in SKILLS if skill not in NO_SKILLS)
    skill_tables = ("events", "entities", "effects")

    def __init__(self, manifest: Manifest) -> None:
        super().__init__(manifest)
        self.animation = ["anim_mode", "anim_phase"]
        self.scene = ["kind", "x", "y", "hp", "facing", "anim_mode"]
        # `world` holds the seed and the map's id, which differ even where nothing that happens does.
        self.content_tables = ["entities", "effects", "actions"]
        self.thumbnail_source_size = geometry.VIEW_WIDTH, geometry.VIEW_HEIGHT
        self._skills_by_button = _skills_by_button(json.dumps(manifest.engine_options.rules))
        self._options = manifest.engine_options
        self._overhangs: dict[int, Overhang] = {}

    @functools.cached_property
    def _imported(self) -> ImportedPool:
        return ImportedPool(self._options)

    def labels(self) -> list[Label]:
        return iso_labels(self.spec, {hero: list(skills.values()) for hero, skills in self._skills_by_button.items()})

    def held_keys(self, actions: Rows) -> NDArray[Any]:
        return actions["move"]

    def reverses(self, before: NDArray[Any], after: NDArray[Any]) -> Flags:
        return np.asarray((before != 0) & (_STEP_X[before] == -_STEP_X[after]) & (_STEP_Y[before] == -_STEP_Y[after]))

    def agreement(self, unit: UnitRows) -> Agreement:
        """Steps are those that walked freely or stood idle: they go exactly where the action says."""
        rows, before = unit.entities.rows, unit.entities.previous
        steps = np.flatnonzero(((rows["branch"] == Branch.WALK) | (rows["branch"] == Branch.IDLE)) & (before != NO_ROW))
        clock, ids = unit.entities.clock[steps] - 1, rows["entity_id"][steps]
        across, down = (np.sign(rows[axis][steps] - rows[axis][before[steps]]) for axis in "xy")
        went = 3 * across + down
        wanted = np.append((3 * _STEP_X + _STEP_Y)[unit.actions.rows["move"]], np.iinfo(np.int8).max)
        explained = {lag: wanted[unit.actions.find(clock + lag, ids)] == went for lag in LAGS}
        return Agreement(unit.entities.episode[steps], explained)

    def map_visits(self, unit: UnitRows) -> Iterator[tuple[int, int]]:
        stood = unit.actors[unit.players_actions]
        stood = stood[stood != NO_ROW]
        world, rows = unit.tables["world"], unit.entities.rows
        map_ids, which = np.unique(world.rows["map_id"], return_inverse=True)
        map_at = np.full(unit.starts[-1], NO_ROW)
        map_at[world.clock] = which
        x, y = (rows[axis][stood].astype(np.int64).clip(0) // geometry.CELL for axis in "xy")
        visits = np.unique((map_at[unit.entities.clock[stood]] << 32) + y * _CELLS_A_ROW + x)
        visits = visits[visits >= 0]
        return zip(map_ids[visits >> 32].tolist(), (visits & 0xFFFFFFFF).tolist(), strict=True)

    def used_maps(self, unit: UnitRows) -> Iterator[tuple[int, int]]:
        world = unit.tables["world"]
        heads = (np.diff(world.rows["map_id"], prepend=-1) != 0) | (np.diff(world.episode, prepend=-1) != 0)
        yield from zip(world.episode[heads].tolist(), world.rows["map_id"][heads].tolist(), strict=True)
        yield from super().used_maps(unit)

    def shared_maps(self) -> set[int]:
        return self._imported.shared

    def home_split(self, dealt: str, scenario: str, stratum: Mapping[str, str], own_map_split: str | None) -> str:
        if self._options.holdout_environment in stratum.values():
            return "test"
        if own_map_split:
            return dealt if own_map_split == SHARED else own_map_split
        on_imported = self._imported.by_id and plain_name(scenario) not in self._options.generated_maps
        return self._imported.home(dealt) if on_imported else dealt

    def walkable_cells(self, level: MapRecord) -> int:
        return int(np.count_nonzero(level.cells["block"] == Block.NOTHING))

    def prefix_omissions(self, record: EpisodeRecord, player: int, start: int, stop: int) -> Counter[str]:
        """The prefix has a token for every slot, so it lacks only what found no slot, and far-off cells."""
        crowded = np.count_nonzero(record.between("events", start, stop)["kind"] == Event.SLOTS_FULL)
        lacking = {"spawns_without_a_slot": int(crowded), TOO_TALL: self._too_tall(record, player, start, stop)}
        return +Counter(prefix_overflow(record, player, start, stop) | lacking)

    def _too_tall(self, record: EpisodeRecord, player: int, start: int, stop: int) -> int:
        """The frames that show imported art from cells beyond the window. The game's own art always fits."""
        if not (maps := self._imported.by_id):
            return 0
        view, count = track(record, player, start, stop), 0
        for map_id in maps.keys() & np.unique(view["map_id"]).tolist():
            if map_id not in self._overhangs:
                self._overhangs[map_id] = Overhang(open_content(self._options.imported), maps[map_id].cells)
            count += self._overhangs[map_id].frames(*(view[axis][view["map_id"] == map_id] for axis in "xy"))
        return count

    def skill_traces(self, unit: UnitRows) -> Iterator[tuple[str, str, int]]:
        events = unit.events.rows
        casts = events["skill"][events["kind"] == Event.CAST]
        columns = (casts, unit.entities.rows["skill"], unit.tables["effects"].rows["kind"])
        for table, codes in zip(self.skill_tables, columns, strict=True):
            for skill, count in zip(self.spec.vocabulary["skill"], np.bincount(codes).tolist(), strict=False):
                yield table, skill, count

    def skills_named(self, stratum: Mapping[str, str]) -> set[str]:
        """A stratum names a skill outright, or as a hero's button."""
        values = set(stratum.values())
        buttons = (skills for hero, skills in self._skills_by_button.items() if hero in values)
        return (values & set(self.skills)) | {skills[name] for skills in buttons for name in values & set(skills)}

    def uncast(self, unit: UnitRows) -> Iterator[tuple[Row, str]]:
        casts = unit.events.rows["kind"] == Event.CAST
        skills = (self.spec.vocabulary["skill"][code] for code in unit.events.rows["skill"][casts].tolist())
        cast = set(zip(unit.events.episode[casts].tolist(), skills, strict=True))
        for place, episode in enumerate(unit.episodes):
            named = self.skills_named(parse_stratum_label(episode["stratum"])) if episode["parent_id"] is None else ()
            yield from ((episode, skill) for skill in sorted(named) if (place, skill) not in cast)

    def focus(self, entities: Rows, player: int, subjects: list[int]) -> tuple[float, float, float]:
        places = dict(
            zip(
                entities["entity_id"].tolist(),
                zip(*(entities[axis].tolist() for axis in "xyz"), strict=True),
                strict=True,
            )
        )
        shown = [places[subject] for subject in subjects if subject in places]
        if player not in places or not shown:
            return super().focus(entities, player, subjects)
        left, top = geometry.camera_corner(*places[player][:2])
        across = sorted(geometry.to_plane(x, y)[0] - left for x, y, _ in shown)
        down = sorted(geometry.to_plane(x, y)[1] - top - z - _BODY_MIDDLE for x, y, z in shown)
        width, height = geometry.VIEW_WIDTH, geometry.VIEW_HEIGHT
        span = max(
            (across[-1] - across[0] + 2 * _THUMBNAIL_MARGIN) / width, (down[-1] - down[0] + _THUMBNAIL_MARGIN) / height
        )
        return (across[0] + across[-1]) / 2 / width, (down[0] + down[-1]) / 2 / height, min(span, 1.0)


@functools.lru_cache(maxsize=4)
def _skills_by_button(rule_overrides: str) -> dict[str, dict[str, str]]:
    """For each hero class. The overrides are JSON."""
    return {
        hero: {Button.names()[button]: SKILLS[code] for button, code in enumerate(row["skills"]) if code}
        for hero, row in zip(KINDS, build_rules(json.loads(rule_overrides)).kinds, strict=True)
        if hero in HERO_CLASSES
    }
