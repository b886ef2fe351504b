"""Every field of the arrays in which `SimulatorDataset` gives the game's samples."""

from ...records import Field, TableSpec
from ...tokens.layout import HISTORY, TokenArray, feature, fields_except, fields_of
from .. import state

NEAREST_BODIES = 4
NEAREST_EFFECTS = 4
CELLS_AROUND = 9
"""No body covers, and no step reaches, a cell beyond the 3 x 3 around a position."""
NEAR = 512
"""What is farther than this along either axis is nobody's neighbour."""

_ENTITY_KEYS = ("entity_id", "slot", "x", "y", "hit_by", "died_at", "expires_at")
_EFFECT_KEYS = ("effect_id", "slot", "owner_id", "x", "y")
_IN_CELL = (feature("cell_x", "Offset inside its cell along x, 0 to 63"), feature("cell_y", "The same along y"))
_OFFSET = (feature("dx", "Its x less that of the token's owner"), feature("dy", "The same for y"))
_RISE = feature("dz", "Its height less that of the token's owner, in pixels")
BODY = (feature("radius", "Half the side of its square body"), feature("speed", "Units that it walks in a tick"))
_ACTION = fields_of(state.ACTIONS, "move", "button")
_REACH = feature("radius", "The effect's reach")
_BEAT = feature("beat", "Its age, counted from 0 again at each of its skill's pulses")
NATURE = (
    _REACH,
    _BEAT,
    feature("harms", "1 if its skill damages, stuns, slows or throws enemies"),
    feature("heals", "1 if its skill heals allies"),
)
_ENEMY = feature("enemy", "1 if it is on the other side")
_CELL = (
    Field("block", "u1", "What the cell stops; `everything` off the map", "block"),
    feature("rise", "Its floor less that of the middle cell"),
    *fields_of(state.CELLS, "floor"),
)
_NEIGHBOUR = (
    *fields_of(state.ENTITIES, "kind"),
    *_OFFSET,
    _RISE,
    BODY[0],
    _ENEMY,
)
KNOWN = (
    Field("known", "u1", "1 if the record shows `branch`, `facing`, `launch`, `damage` and `hit_by`"),
    Field("all_known", "u1", "1 if it shows the rest too, which a death erases"),
)

ENTITIES = TokenArray(
    "entities",
    "input",
    (state.ENTITY_SLOTS, HISTORY),
    "i2",
    "By slot, an entity's own state and action at each step, oldest first. A step is all zeros where the slot is free, "
    "and before the entity, the episode or the area began.",
    (
        *fields_except(state.ENTITIES, "tick", *_ENTITY_KEYS),
        *_ACTION,
        *BODY,
        *_IN_CELL,
        feature("dx", "Its x at that step less its x now"),
        feature("dy", "The same for y"),
    ),
)
TERRAIN = TokenArray(
    "terrain",
    "input",
    (state.ENTITY_SLOTS, CELLS_AROUND),
    "i2",
    "The 3 x 3 cells around each entity, row by row from the lowest y and x.",
    _CELL,
)
NEIGHBOURS = TokenArray(
    "neighbours",
    "input",
    (state.ENTITY_SLOTS, NEAREST_BODIES),
    "i2",
    "The living bodies nearest to each living entity, nearest edge first; all zeros where there are fewer.",
    (
        *_NEIGHBOUR,
        feature("earlier", "1 if its slot is lower, so that it moves first"),
        _ACTION[0],
        *fields_of(state.ENTITIES, "branch"),
    ),
)
NEARBY_EFFECTS = TokenArray(
    "nearby_effects",
    "input",
    (state.ENTITY_SLOTS, NEAREST_EFFECTS),
    "i2",
    "The live effects that could harm or heal each living entity, nearest edge first; all zeros where there are fewer.",
    (*fields_of(state.EFFECTS, "kind", "facing", "age"), _BEAT, *_OFFSET, _RISE, _REACH, _ENEMY),
)
EFFECTS = TokenArray(
    "effects",
    "input",
    (state.EFFECT_SLOTS,),
    "i2",
    "By slot, each projectile or effect; all zeros where the slot is free.",
    (*fields_except(state.EFFECTS, "tick", *_EFFECT_KEYS), *NATURE, *_IN_CELL),
)
EFFECT_TERRAIN = TokenArray(
    "effect_terrain", "input", (state.EFFECT_SLOTS, CELLS_AROUND), "i2", "The 3 x 3 cells around each effect.", _CELL
)
EFFECT_TARGETS = TokenArray(
    "effect_targets",
    "input",
    (state.EFFECT_SLOTS, 2),
    "i2",
    "The two nearest living bodies that each live effect could harm or heal.",
    _NEIGHBOUR,
)
OUTCOMES = TokenArray(
    "outcomes",
    "label",
    (state.ENTITY_SLOTS,),
    "i4",
    "What movement, collision and combat decided for each entity in this step.",
    (*state.OUTCOMES.fields, *KNOWN),
)
IMPACTS = TokenArray(
    "impacts",
    "label",
    (state.EFFECT_SLOTS,),
    "i2",
    "What each effect met in this step.",
    (Field("impact", "u1", "What it met", "impact"), Field("known", "u1", "1 if the record shows it")),
)
ENTITY_KEYS = TokenArray(
    "entity_keys",
    "key",
    (state.ENTITY_SLOTS,),
    "i4",
    "The rest of each entity's state.",
    fields_of(state.ENTITIES, *_ENTITY_KEYS),
)
EFFECT_KEYS = TokenArray(
    "effect_keys",
    "key",
    (state.EFFECT_SLOTS,),
    "i4",
    "The rest of each effect's state.",
    fields_of(state.EFFECTS, *_EFFECT_KEYS),
)
WORLD = TokenArray("world", "key", (), "i8", "The state that no entity holds.", state.WORLD.fields)

INPUTS = (ENTITIES, TERRAIN, NEIGHBOURS, NEARBY_EFFECTS, EFFECTS, EFFECT_TERRAIN, EFFECT_TARGETS)
LABELS = (OUTCOMES, IMPACTS)
KEYS = (ENTITY_KEYS, EFFECT_KEYS, WORLD)
LAYOUT = (*INPUTS, *LABELS, *KEYS)

GROUND = (
    Field("blocks", "i4", "The `block` of the 3 x 3 cells around it, one decimal digit each"),
    Field("floors", "i4", "Their `floor`, likewise"),
)
EDITS = TableSpec(
    "edits",
    "field to set after a step whose labels the record hides, as an intervention does",
    (Field("episode_id", "i8", "The episode"), *state.INTERVENTIONS.fields),
)
