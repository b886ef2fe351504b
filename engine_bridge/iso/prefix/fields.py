"""Every field of the renderer's prefix, and of the tables that store it."""

from dataclasses import replace

from ...records import TICK, Field, TableSpec
from ...tokens.layout import HISTORY, TokenArray, feature, fields_of
from .. import state
from ..picture.window import BLOCK_CELLS, CELL_FIELDS, EFFECT_FIELDS, ENTITY_FIELDS, WINDOW_CELLS

PAIR = 2
WINDOW_BLOCKS = WINDOW_CELLS // BLOCK_CELLS
MAP_TOKENS = WINDOW_BLOCKS**2
PREFIX_TOKENS = MAP_TOKENS + state.ENTITY_SLOTS + state.EFFECT_SLOTS + 2
NOT_STORED = -1

_IN_WINDOW = {"x": "Position along x, from the window's first cell", "y": "The same along y"}


def _in_window(table: TableSpec, names: tuple[str, ...]) -> tuple[Field, ...]:
    return tuple(replace(column, doc=_IN_WINDOW.get(column.name, column.doc)) for column in fields_of(table, *names))


_PLAYER = Field("player", "u1", "Whose view it is; its hero is in the slot of that number")
_MOTION = (
    feature("dx", "Pixels that the view moved right since the frame before; 0 at a cut"),
    feature("dy", "Pixels that it moved down"),
    Field("cut", "u1", "1 if the view jumped: the episode's start, a portal, a respawn or an intervention"),
    Field("move", "u1", "The player's `move` in the step that led to this frame", "move"),
    Field("button", "u1", "The player's `button` in that step", "button"),
)
_EPISODE = Field("episode_id", "i8", "The episode")
_SEGMENT = Field("segment_id", "i8", "The segment")
_FRAME = Field("frame", "i4", "Its number in `frames/<shard>.frames`, or -1 if it is drawn on demand")

MAP = TokenArray(
    "map",
    "input",
    (HISTORY, MAP_TOKENS, BLOCK_CELLS**2),
    "i2",
    "The window: 12 x 12 blocks of 3 x 3 cells, each row by row from the lowest y and x. Off the map, all zeros.",
    fields_of(state.CELLS, *CELL_FIELDS),
)
ENTITIES = TokenArray(
    "entities",
    "input",
    (HISTORY, state.ENTITY_SLOTS, PAIR),
    "i2",
    "By slot, each entity at both ticks; all zeros at a tick when it cannot touch the view.",
    _in_window(state.ENTITIES, ENTITY_FIELDS),
)
EFFECTS = TokenArray(
    "effects",
    "input",
    (HISTORY, state.EFFECT_SLOTS, PAIR),
    "i2",
    "By slot, each projectile or effect, likewise.",
    _in_window(state.EFFECTS, EFFECT_FIELDS),
)
CAMERA = TokenArray(
    "camera",
    "input",
    (HISTORY, 1, PAIR),
    "i2",
    "The view and its action at both ticks.",
    (
        _PLAYER,
        feature("left", "The view's left edge, in pixels from the top corner of the window's first cell"),
        feature("top", "Its top edge"),
        *_MOTION,
    ),
)
ROSTER = TokenArray(
    "roster",
    "input",
    (HISTORY, 1, PAIR, state.HERO_SLOTS),
    "i2",
    "The four heroes at both ticks, seen or not.",
    fields_of(state.ENTITIES, "kind", "hp", "max_hp"),
)
POSITIONS = TokenArray(
    "positions",
    "input",
    (HISTORY, PREFIX_TOKENS, PAIR),
    "i2",
    "Where each token is on a 640 x 480 screen at both ticks, for 2D rotary positions. A token that is there at only "
    "one tick has that position at both. The camera and the roster are at the view's focus.",
    (feature("x", "Pixels from the left; may lie off the screen"), feature("y", "Pixels from the top")),
)
MASK = TokenArray(
    "mask",
    "input",
    (HISTORY, PREFIX_TOKENS),
    "i2",
    "Which tokens to attend to.",
    (feature("used", "0 for an empty token"),),
)
FRAME_KEYS = TokenArray(
    "frame_keys", "key", (HISTORY, PAIR), "i8", "Which frames these are.", (_EPISODE, _SEGMENT, _PLAYER, TICK, _FRAME)
)

PREFIX = (MAP, ENTITIES, EFFECTS, CAMERA, ROSTER)
"""In the order of `positions` and `mask`."""
LAYOUT = (*PREFIX, POSITIONS, MASK, FRAME_KEYS)

STORED_ENTITY = fields_of(state.ENTITIES, "tick", *ENTITY_FIELDS)
STORED_EFFECT = fields_of(state.EFFECTS, "tick", "slot", *EFFECT_FIELDS)
TABLES = (
    TableSpec(
        "frames",
        "frame of a segment; each even row begins a pair",
        (
            _EPISODE,
            _SEGMENT,
            _PLAYER,
            TICK,
            _FRAME,
            Field("sample", "u1", "1 if a sample begins at this frame"),
            Field("step", "i4", "Its tick's row in this row group of `steps`"),
            *fields_of(state.WORLD, "map_id"),
            Field("x", "i2", "The hero's position along x, which places the view"),
            Field("y", "i2", "The same along y"),
            *_MOTION,
        ),
    ),
    TableSpec(
        "steps",
        "tick that any player's segment covers",
        (
            _EPISODE,
            TICK,
            Field("entities", "u1", "Its rows in `entities`"),
            Field("effects", "u1", "Its rows in `effects`"),
        ),
    ),
    TableSpec("entities", "step and hero, or entity that may touch a view", (_EPISODE, *STORED_ENTITY)),
    TableSpec("effects", "step and effect that may touch a view", (_EPISODE, *STORED_EFFECT)),
)
