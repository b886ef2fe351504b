"""What the audit knows of this game beyond its declaration: steps, maps, skills, the prefix, and its labels."""

import functools
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..audit_batch import NO_ROW, Batch, Flags
from ..audit_profile import (
    ENTITY_COUNT,
    LAGS,
    ON_SCREEN_COUNT,
    Agreement,
    AuditProfile,
    Label,
    Readings,
    action_label,
    entity_label,
    event_label,
    read_entities,
    read_events,
    read_ticks,
)
from ..crossing import Crossing, Trait, event_trait, named_traits
from ..protocol import EngineOptions, EngineSpec, Size
from ..records import EpisodeRecord, MapRecord, Rows
from . import geometry
from .codes import Block, Branch, Button, Event, Role
from .geometry import CELL_HEIGHT, DIRECTIONS, FLOOR_PIXELS, VIEW_HEIGHT, VIEW_WIDTH, camera_corner
from .imports.content import Content, open_content
from .imports.pieces import step_on_screen
from .imports.pool import ImportedPool
from .looks import LOOKS
from .picture.window import WINDOW_CELLS, window_origin
from .prefix.tokenizing import prefix_overflow, track
from .rulebook import build_rules, names_of

NO_SKILLS = ("none", "portal")
TOO_TALL = "frames_with_art_too_tall_for_the_window"

AGORA2_SEGMENTS = {
    "full_roster_combat": 1_200_000,
    "stratified_skills": 2_016_000,
    "corpse_traversal": 504_000,
    "solo_movement": 512_000,
    "boss_portal": 100_800,
}
_STEP_X, _STEP_Y = np.array((0, *geometry.STEP_X)), np.array((0, *geometry.STEP_Y))
"""By the code of `move`."""
_CELLS_A_ROW = geometry.MAX_MAP_SIDE + 1
_THUMBNAIL_MARGIN = 130
_BODY_MIDDLE = 24
"""How far above its feet, in pixels."""

_STEPS = {
    "idle": "standing",
    "walk": "walking",
    "slide_x": "sliding along x",
    "slide_y": "sliding along y",
    "veer_left": "veering left",
    "veer_right": "veering right",
    "blocked_wall": "blocked by a wall",
    "blocked_body": "blocked by a body",
    "rooted": "rooted",
    "dash": "dashing",
    "dash_blocked": "dashing into something",
    "knockback": "thrown",
    "knockback_blocked": "thrown against something",
}
_STATUS = (Trait("slowed", "entities", "slow"), Trait("stunned", "entities", "stun"))
_HAPPENS = (
    event_trait("is hit", "hit"),
    event_trait("is healed", "heal"),
    event_trait("dies", "death"),
    event_trait("is bumped into", "blocked"),
    event_trait("lands a hit", "hit", "source_id"),
    event_trait("misses", "miss", "source_id"),
    event_trait("kills", "death", "source_id"),
    event_trait("has a shot blocked", "shot_blocked", "source_id"),
    event_trait("crosses a corpse", "corpse_crossed", "source_id"),
    event_trait("enters the portal", "portal_entered", "source_id"),
    event_trait("despawns", "despawn", "source_id"),
)


class IsoProfile(AuditProfile):
    exact_steps = True
    near = geometry.CELL // 2
    has_directions = has_prefix = has_fixed_maps = True
    set_by_a_holdout = ("environment", "kind", "skill", "height")
    reference_mix = AGORA2_SEGMENTS
    skill_tables = ("events", "entities", "effects")

    def __init__(self, spec: EngineSpec, options: EngineOptions, resolution: Size) -> None:
        super().__init__(spec, options, resolution)
        self.animation = ["anim_mode", "anim_phase"]
        self.scene = ["kind", "x", "y", "hp", "facing", "anim_mode"]
        # `world` holds the seed and the map's id, which differ even where nothing that happens does.
        self.content_tables = ["entities", "effects", "actions"]
        self.thumbnail_source_size = geometry.VIEW_WIDTH, geometry.VIEW_HEIGHT
        self.skills = tuple(skill for skill in spec.vocabulary["skill"] if skill not in NO_SKILLS)
        self._skills_by_button, self._on_death = _uses_of_skills(json.dumps(options.rules))
        self._options = options
        self._overhangs: dict[int, Overhang] = {}

    @functools.cached_property
    def _imported(self) -> ImportedPool:
        return ImportedPool(self._options)

    def labels(self) -> list[Label]:
        return iso_labels(self.spec, {hero: list(skills.values()) for hero, skills in self._skills_by_button.items()})

    def crossing(self) -> Crossing:
        steps = (Trait(words, "entities", "branch", "=", branch) for branch, words in _STEPS.items())
        skills = named_traits(self.spec, "entities", "skill", "using {}", but=NO_SKILLS)
        return Crossing((*steps, *skills), _STATUS, _HAPPENS)

    def held_keys(self, actions: Rows) -> NDArray[Any]:
        return actions["move"]

    def reverses(self, before: NDArray[Any], after: NDArray[Any]) -> Flags:
        return np.asarray((before != 0) & (_STEP_X[before] == -_STEP_X[after]) & (_STEP_Y[before] == -_STEP_Y[after]))

    def agreement(self, batch: Batch) -> Agreement:
        """Steps are those that walked freely or stood idle: they go exactly where the action says."""
        rows, before = batch.entities.rows, batch.entities.previous
        steps = np.flatnonzero(((rows["branch"] == Branch.WALK) | (rows["branch"] == Branch.IDLE)) & (before != NO_ROW))
        clock, ids = batch.entities.clock[steps] - 1, rows["entity_id"][steps]
        across, down = (np.sign(rows[axis][steps] - rows[axis][before[steps]]) for axis in "xy")
        went = 3 * across + down
        wanted = np.append((3 * _STEP_X + _STEP_Y)[batch.actions.rows["move"]], np.iinfo(np.int8).max)
        explained = {lag: wanted[batch.actions.find(clock + lag, ids)] == went for lag in LAGS}
        return Agreement(batch.entities.episode[steps], explained)

    def map_visits(self, batch: Batch) -> Iterator[tuple[int, int]]:
        stood = batch.actors[batch.players_actions]
        stood = stood[stood != NO_ROW]
        world, rows = batch.tables["world"], batch.entities.rows
        map_ids, which = np.unique(world.rows["map_id"], return_inverse=True)
        map_at = np.full(batch.starts[-1], NO_ROW)
        map_at[world.clock] = which
        x, y = (rows[axis][stood].astype(np.int64).clip(0) // geometry.CELL for axis in "xy")
        visits = np.unique((map_at[batch.entities.clock[stood]] << 32) + y * _CELLS_A_ROW + x)
        visits = visits[visits >= 0]
        return zip(map_ids[visits >> 32].tolist(), (visits & 0xFFFFFFFF).tolist(), strict=True)

    def used_maps(self, batch: Batch) -> Iterator[tuple[int, int]]:
        world = batch.tables["world"]
        heads = (np.diff(world.rows["map_id"], prepend=-1) != 0) | (np.diff(world.episode, prepend=-1) != 0)
        yield from zip(world.episode[heads].tolist(), world.rows["map_id"][heads].tolist(), strict=True)
        yield from super().used_maps(batch)

    def shared_maps(self) -> set[int]:
        return self._imported.shared

    def home_split(self, dealt: str, scenario: str, stratum: Mapping[str, str], drawn_map_split: str | None) -> str:
        if self._options.holdout_environment in stratum.values():
            return "test"
        if drawn_map_split:
            return drawn_map_split
        on_imported = self._imported.by_id and scenario not in self._options.generated_maps
        return self._imported.home(dealt) if on_imported else dealt

    def walkable_cells(self, level: MapRecord) -> int:
        return int(np.count_nonzero(level.cells["block"] == Block.NOTHING))

    def prefix_omissions(self, record: EpisodeRecord, player: int, start: int, stop: int) -> Counter[str]:
        """The prefix has a token for every slot, so it lacks only what found no slot, and far-off cells."""
        events = record.tables["events"]
        crowded = sum(
            start <= tick < stop for tick in events["tick"][events["kind"] == Event.SLOTS_FULL.value].tolist()
        )
        lacking = {"spawns_without_a_slot": crowded, TOO_TALL: self._too_tall(record, player, start, stop)}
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

    def skill_traces(self, batch: Batch) -> Iterator[tuple[str, str, int]]:
        events = batch.events.rows
        casts = events["skill"][events["kind"] == Event.CAST]
        states = (batch.entities, "skill"), (batch.tables["effects"], "kind")
        # An excerpt begins with skills under way, whose casts lie before it.
        is_under_way = np.zeros((len(batch.episodes), len(self.spec.vocabulary["skill"])), bool)
        for state, name in states:
            first = np.flatnonzero(state.rows["tick"] == 0)
            is_under_way[state.episode[first], state.rows[name][first]] = True
        is_under_way[batch.events.episode[events["kind"] == Event.CAST], casts] = is_under_way[:, 0] = False
        columns = [state.rows[name] for state, name in states]
        if is_under_way.any():
            columns = [state.rows[name][~is_under_way[state.episode, state.rows[name]]] for state, name in states]
        # What is released on death is never the skill in use.
        columns[0] = np.concatenate([columns[0], casts[np.isin(casts, self._on_death)]])
        for table, codes in zip(self.skill_tables, (casts, *columns), strict=True):
            for skill, count in zip(self.spec.vocabulary["skill"], np.bincount(codes).tolist(), strict=False):
                yield table, skill, count

    def skills_named(self, stratum: Mapping[str, str]) -> set[str]:
        """A stratum names a skill outright, or as a hero's button."""
        values = set(stratum.values())
        buttons = (skills for hero, skills in self._skills_by_button.items() if hero in values)
        return (values & set(self.skills)) | {skills[name] for skills in buttons for name in values & set(skills)}

    def casts(self, batch: Batch) -> set[tuple[int, str]]:
        casts = batch.events.rows["kind"] == Event.CAST
        skills = (self.spec.vocabulary["skill"][code] for code in batch.events.rows["skill"][casts].tolist())
        return set(zip(batch.events.episode[casts].tolist(), skills, strict=True))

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
def _uses_of_skills(rule_overrides: str) -> tuple[dict[str, dict[str, str]], Rows]:
    """Each hero class's skills by button, and the codes of those released on death. The overrides are JSON."""
    kinds, names = build_rules(json.loads(rule_overrides)).kinds, names_of(json.loads(rule_overrides))
    by_button = {
        hero: {Button.names()[button]: names["skill"][code] for button, code in enumerate(row["skills"]) if code}
        for hero, row in zip(names["kind"], kinds, strict=True)
        if row["role"] == Role.HERO
    }
    return by_button, kinds["on_death"][kinds["on_death"] > 0]


_HEIGHTS = ("level 0", "ramp 0-1", "level 1", "ramp 1-2", "level 2")
_NOT_TRYING = (Branch.IDLE, Branch.ROOTED, Branch.DEAD)
_TRIES = np.array([branch not in _NOT_TRYING for branch in Branch])
_BLOCKED = np.array(["blocked" in name for name in Branch.names()], np.uint8)


def iso_labels(spec: EngineSpec, hero_skills: Mapping[str, Sequence[str]]) -> list[Label]:
    names = spec.vocabulary
    pairs = [(hero, skill) for hero, skills in hero_skills.items() for skill in dict.fromkeys(skills)]
    casts = tuple(f"{hero}/{skill}/{facing}" for hero, skill in pairs for facing in DIRECTIONS)
    return [
        *(action_label(spec, column, players) for players in (True, False) for column in ("move", "button")),
        entity_label(spec, "branch", "Movement branches"),
        Label("blocked", "Blocked steps", "steps that try to move", ("free", "blocked"), _read_blocked),
        entity_label(spec, "anim_mode", "Animation modes")._replace(shows_switches=True),
        Label("skill", "Skills", "casts", names["skill"], _read_skills, unusual=NO_SKILLS),
        Label(
            "class_skill_facing",
            "Class × skill × facing",
            "heroes' casts",
            casts,
            partial(_read_hero_casts, pairs),
            axes=("class", "skill", "facing"),
        ),
        Label("outcome", "Hit against miss", "hits and misses", ("hit", "miss"), _read_outcomes),
        event_label(spec, unusual=("slots_full",)),
        entity_label(spec, "kind", "Entity kinds", unusual=("none",)),
        ENTITY_COUNT,
        ON_SCREEN_COUNT,
        Label("environment", "Environments", "ticks", names["environment"], _read_environments),
        Label("height", "Heights", "entity ticks", _HEIGHTS, _read_heights),
    ]


def _read_blocked(batch: Batch) -> Readings:
    steps = read_entities(batch, "branch")
    return steps._replace(codes=_BLOCKED[steps.codes]).only(_TRIES[steps.codes])


def _read_heights(batch: Batch) -> Readings:
    heights = read_entities(batch, "z")
    level, rise = np.divmod(heights.codes, 2 * FLOOR_PIXELS)
    return heights._replace(codes=np.minimum(2 * level + (rise > 0), len(_HEIGHTS) - 1))


def _read_environments(batch: Batch) -> Readings:
    world = batch.tables["world"]
    by_clock = np.full(batch.starts[-1], NO_ROW)
    by_clock[world.clock] = world.rows["environment"]
    readings = read_ticks(batch, by_clock)
    return readings.only(readings.codes != NO_ROW)


def _read_skills(batch: Batch) -> Readings:
    casts = np.flatnonzero(batch.events.rows["kind"] == Event.CAST)
    return read_events(batch, casts, batch.events.rows["skill"][casts], by_source=True)


def _read_outcomes(batch: Batch) -> Readings:
    kinds = batch.events.rows["kind"]
    outcomes = np.flatnonzero((kinds == Event.HIT) | (kinds == Event.MISS))
    return read_events(batch, outcomes, kinds[outcomes] == Event.MISS, by_source=True)


def _read_hero_casts(pairs: Sequence[tuple[str, str]], batch: Batch) -> Readings:
    """The facing is that of the state which the cast leads to, since the same action aims it."""
    kinds, skills = batch.spec.vocabulary["kind"], batch.spec.vocabulary["skill"]
    pair_codes = np.full((len(kinds), len(skills)), NO_ROW)
    for code, (hero, skill) in enumerate(pairs):
        pair_codes[kinds.index(hero), skills.index(skill)] = code
    events = batch.events
    casts = np.flatnonzero(events.rows["kind"] == Event.CAST)
    rows = batch.entities.find(events.clock[casts] + 1, events.rows["source_id"][casts])
    casts, casters = casts[rows != NO_ROW], batch.entities.rows[rows[rows != NO_ROW]]
    pair = pair_codes[casters["kind"], events.rows["skill"][casts]]
    codes = pair * len(DIRECTIONS) + casters["facing"]
    return read_events(batch, casts[pair != NO_ROW], codes[pair != NO_ROW], by_source=True)


_FRAMES_AT_ONCE = 64


class Overhang:
    """Goes by each look's bounding box, so it may count a frame in which only an empty corner reaches the view."""

    def __init__(self, content: Content, cells: Rows) -> None:
        boxes = np.array([(0, 0, 0, 0)] * len(LOOKS) + [look.piece.box for look in content.looks])
        codes = np.stack([cells["ground"], cells["prop"]])
        part, self._y, self._x = np.nonzero((codes >= len(LOOKS)) & (codes < len(boxes)))
        right, down = step_on_screen(self._x, self._y)
        down = down + CELL_HEIGHT // 2 - cells["floor"][self._y, self._x].astype(np.int64) * FLOOR_PIXELS
        self._boxes = boxes[codes[part, self._y, self._x]].T + np.stack([right, down, right, down])

    def frames(self, x: NDArray[np.int64], y: NDArray[np.int64]) -> int:
        """How many of these frames lack some art. They are the hero's positions, from the first frame of a pair."""
        starts = range(0, len(x), _FRAMES_AT_ONCE)
        return sum(self._count(x[at : at + _FRAMES_AT_ONCE], y[at : at + _FRAMES_AT_ONCE]) for at in starts)

    def _count(self, x: NDArray[np.int64], y: NDArray[np.int64]) -> int:
        left, top = camera_corner(x, y)
        near = _meets(self._boxes, left.min(), top.min(), left.max(), top.max())
        shown = _meets(self._boxes[:, near, None], left, top, left, top)
        firsts = np.arange(len(x)) // 2 * 2
        origin_x, origin_y = window_origin(x[firsts], y[firsts])
        across, along = self._x[near, None] - origin_x, self._y[near, None] - origin_y
        outside = (np.minimum(across, along) < 0) | (np.maximum(across, along) >= WINDOW_CELLS)
        return int(np.count_nonzero((shown & outside).any(axis=0)))


def _meets(boxes: Rows, left: Rows, top: Rows, last_left: Rows, last_top: Rows) -> NDArray[np.bool_]:
    """Whether boxes reach a view whose corner is anywhere between two places."""
    across = (boxes[2] > left) & (boxes[0] < last_left + VIEW_WIDTH)
    return np.asarray(across & (boxes[3] > top) & (boxes[1] < last_top + VIEW_HEIGHT))
