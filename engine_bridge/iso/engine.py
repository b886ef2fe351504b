"""The isometric game behind the engine protocol."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ..added_rows import MAP_DOORS, added_rows
from ..cache import cache_lock
from ..credits import Credit
from ..errors import InputError
from ..protocol import Camera, EngineOptions, EpisodeSetup, Imported, Size
from ..records import EpisodeRecord, MapRecord, Rows
from ..seeds import stable_id
from ..tiled.settings import MapFacts, MapSettings
from .codes import HERO_STYLES
from .declaration import SPEC, check_map, check_state
from .event_log import blank_log
from .excerpts import excerpt
from .geometry import camera_corner
from .imports.content import open_content
from .imports.pool import ImportedPool
from .looks import ENVIRONMENTS
from .maps import MapPool
from .rulebook import HERO_CLASSES, OWN_KINDS, build_rules, names_of
from .session import IsoSession
from .state import HERO_SLOTS, State, blank_state, state_from_rows
from .transition import FindMap, enter_map

if TYPE_CHECKING:
    from ..annotations import Annotations
    from ..audit_profile import AuditProfile
    from ..tokens.declaration import Tokens
    from ..visibility import Sight

SAMPLE_TICKS = 90


def first_map(pool: MapPool | ImportedPool, setup: EpisodeSetup) -> MapRecord:
    environments, roll = pool.environments(setup.split), stable_id(setup.seed, "map")
    return pool.pick(setup.split, environments[roll % len(environments)], roll // len(environments))


class IsoEngine:
    spec = SPEC
    visible_columns = ("tick", "entity_id", "x", "y", "z")
    stored_art: Callable[[], bytes] | None = None
    """A dataset's, which then decides what hides a figure."""

    def __init__(self, options: EngineOptions) -> None:
        self.rules = build_rules(options.rules)
        self.generated = MapPool(options)
        self.pool: MapPool | ImportedPool = self.generated
        """The maps that play is on: the imported ones, if there are any."""
        self._content, self._rule_tables = open_content(options.imported), options.rules
        self._has_own_look = not (self._content.maps or self._content.pack)
        if added_rows(options.rules):
            self.spec = replace(self.spec, vocabulary={**self.spec.vocabulary, **names_of(options.rules)})
        if options.imported and MAP_DOORS in options.imported.parts and not self.rules.kinds["opens"][OWN_KINDS]:
            raise InputError('The maps have doors, so rules.kinds.door must have like = "door". Or rename that kind.')
        if self._content.maps:
            self.spec = replace(self.spec, vocabulary={**self.spec.vocabulary, "look": self._content.look_names})
            self.pool = ImportedPool(options, self.generated if options.generated_maps else None)

    @cached_property
    def tokens(self) -> "Tokens":
        from .tokens.declaration import declare_tokens

        return declare_tokens(self.rules)

    @cached_property
    def annotations(self) -> "Annotations":
        from .annotations import declare_annotations

        return declare_annotations(self.spec.vocabulary, self._has_own_look)

    @property
    def audit_profile(self) -> "type[AuditProfile]":
        from .audit import IsoProfile

        return IsoProfile

    @cached_property
    def sight(self) -> "Sight":
        from .picture.sight import IsoSight

        return IsoSight(self.stored_art or self.make_art)

    def pool_map(self, split: str, environment: str, pick: int) -> MapRecord:
        """One of a split's maps of an environment; any `pick` will do."""
        return self.pool.pick(split, environment, pick)

    def begin(self, setup: EpisodeSetup) -> IsoSession:
        """A world on one of the split's maps, empty but for that map's doors."""
        level = first_map(self.pool, setup)
        state = blank_state()
        state.world["map_id"] = level.map_id
        state.world["environment"] = ENVIRONMENTS.index(level.environment)
        state.world["spawn_seed"] = stable_id(setup.seed, "spawns") >> 33
        state.world["next_entity_id"] = HERO_SLOTS
        session = self._open_session(state, self.pool.find, stable_id(setup.seed, "drivers"))
        session.add_map_doors()
        return session

    def begin_play(self, setup: EpisodeSetup) -> IsoSession:
        """A match of four scripted heroes."""
        session = self.begin(setup)
        session.start_match(HERO_CLASSES[:HERO_SLOTS], HERO_STYLES[:HERO_SLOTS])
        return session

    def restore(self, record: EpisodeRecord, tick: int) -> IsoSession:
        if not 0 <= tick <= record.ticks:
            raise InputError(f"Tick {tick} is outside this episode, which has states 0 to {record.ticks}.")
        state = state_from_rows(*(record.at(table, tick) for table in ("world", "entities", "effects")))
        check_state(state, self.spec.vocabulary)
        visited = np.unique(record.between("world", 0, tick + 1)["map_id"]).tolist()
        for level in record.maps.values():
            check_map(level, self.spec.vocabulary)
        past = EpisodeRecord(
            tick,
            {name: record.between(name, 0, tick) for name in record.tables},
            record.players,
            {map_id: record.maps[map_id] for map_id in visited if map_id in record.maps},
        )
        return self._open_session(
            state,
            lambda map_id: record.maps.get(map_id) or self.pool.find(map_id),
            stable_id(int(state.world["spawn_seed"][0]), tick),
            past,
        )

    def excerpt(self, record: EpisodeRecord, start: int, stop: int) -> EpisodeRecord:
        return excerpt(self, record, start, stop)

    def sample(self) -> EpisodeRecord:
        session = self.begin_play(EpisodeSetup(0))
        session.run(SAMPLE_TICKS)
        return session.record()

    def map_pool(self) -> Iterator[MapRecord]:
        return iter(self.pool)

    def visible(self, record: EpisodeRecord, player: int, rows: Rows) -> NDArray[np.bool_]:
        from .picture.window import visible

        return visible(record, player, rows)

    def visible_from(self, entities: Rows, viewers: Rows, places: Rows) -> NDArray[np.bool_]:
        """Whether each of `entities[places]` is on the screen of the hero at the same place in `entities[viewers]`."""
        from .picture.window import on_screen, screen_position

        corners = camera_corner(entities["x"].astype(np.int32), entities["y"].astype(np.int32))
        x, y, left, top = np.array([*screen_position(entities, 0, 0), *corners], np.int32)
        return on_screen(x[places] - left[viewers], y[places] - top[viewers])

    def make_art(self) -> bytes:
        from .art.pack import art_for

        return b"".join([art_for(self._content), *self.added_art().values()])

    def added_art(self) -> Mapping[str, bytes]:
        if not added_rows(self._rule_tables):
            return {}
        from .art.added import added_art

        return added_art(self._content, self._rule_tables)

    def import_content(
        self, maps: Sequence[MapSettings] | None, art: Path | None, base: Imported | None
    ) -> Imported | None:
        from .imports.importing import import_content

        return import_content(maps, art, base)

    def imported_maps(self, split: str) -> tuple[str, tuple[MapFacts, ...]]:
        if not isinstance(self.pool, ImportedPool):
            return split, ()
        return self.pool.home(split), self.pool.facts[self.pool.home(split)]

    def credits(self) -> Sequence[Credit]:
        return self._content.credits

    def camera(self, art: bytes, size: Size) -> Camera:
        from .picture.camera import IsoCamera

        return IsoCamera(art, size)

    def warm_up(self) -> None:
        with cache_lock("iso-engine"):
            session = self.begin(EpisodeSetup(0))
            session.start_match(HERO_CLASSES[:1], HERO_STYLES[:1])
            session.run(1)
            session.record()
            enter_map(session.state, self.rules, session.map, blank_log())

    def _open_session(
        self, state: State, find_map: FindMap, seed: int, past: EpisodeRecord | None = None
    ) -> IsoSession:
        return IsoSession(state, self.rules, find_map, seed, past, self.spec.vocabulary)
