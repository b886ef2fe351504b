"""Every field of the game, declared once."""

from typing import NamedTuple

import numpy as np

from ..records import TICK, Field, Rows, TableSpec

HERO_SLOTS = 4
ENTITY_SLOTS = 36
EFFECT_SLOTS = 160
EMPTY = 0
"""The `kind` of a free slot, and the `skill` of an entity that is using none."""
NEVER = -1
"""The `died_at` of the living, and the `expires_at` of those who stay."""
KNOCKBACK_TICKS = 6
FADE_TICKS = 6
"""A stopped shot stays this long as a burst."""
PORTAL_OPENING_TICKS = 40
PORTAL_LOOP_TICKS = 48
"""Once open, a portal's `age` loops over this many ticks."""

_X = Field("x", "i2", "Position along the map's x axis, 64 units to a cell")
_Y = Field("y", "i2", "Position along the map's y axis")
_Z = Field("z", "u1", "Height of the ground underneath, in pixels; a level is 24")
_FACING = Field("facing", "u1", "Direction as seen on the screen", "direction")
_TEAM = Field("team", "u1", "The side it is on", "team")

ENTITIES = TableSpec(
    "entities",
    "tick and entity, seen or not",
    (
        TICK,
        Field("entity_id", "i4", "Never reused in an episode; a hero's is its player's number"),
        Field("slot", "u1", "Place in the state: 0 to 3 for heroes, 4 to 35 for the rest"),
        Field("kind", "u1", "Hero class, monster, boss, companion or summon", "kind"),
        _TEAM,
        _X,
        _Y,
        _Z,
        _FACING,
        Field("hp", "i2", "Health; 0 for a corpse"),
        Field("max_hp", "i2", "Full health"),
        Field("anim_mode", "u1", "The animation that is playing", "anim_mode"),
        Field("anim_phase", "u1", "Position within the animation"),
        Field("branch", "u1", "Movement branch of the step that led to this state", "branch"),
        Field("skill", "u1", "The skill in use", "skill"),
        Field("windup", "u1", "Ticks until the skill is released"),
        Field("active", "u1", "Ticks of the release left; runs after `windup`"),
        Field("recovery", "u1", "Ticks until it can act again; runs after `active`"),
        Field("cooldown_1", "i2", "Ticks until the first special skill is ready"),
        Field("cooldown_2", "i2", "The same for the second"),
        Field("cooldown_3", "i2", "The same for the third"),
        Field("stun", "u1", "Ticks left unable to act"),
        Field("slow", "u1", "Ticks left at half speed"),
        Field("knockback", "u1", "Ticks left being thrown"),
        Field("knock_direction", "u1", "Where it was last thrown", "direction"),
        Field("damage", "i2", "Damage taken in the step that led to this state"),
        Field("hit_by", "i4", "Who last damaged it, or -1"),
        Field("died_at", "i4", "The first tick at which it is dead, or -1"),
        Field("expires_at", "i4", "The tick at which a summon leaves, or -1"),
    ),
    is_state=True,
)

EFFECTS = TableSpec(
    "effects",
    "tick and projectile or effect",
    (
        TICK,
        Field("effect_id", "i4", "Never reused in an episode"),
        Field("slot", "u1", "Place in the state, 0 to 159"),
        Field("kind", "u1", "The skill that made it, or `portal`", "skill"),
        Field("owner_id", "i4", "Who released it, or -1"),
        _TEAM,
        _X,
        _Y,
        _Z,
        _FACING,
        Field("age", "i2", "Ticks since its release"),
        Field("fade", "u1", "Ticks since a shot was stopped, from 1; 0 while it is live"),
        Field("impact", "u1", "What it met in the step that led to this state", "impact"),
        Field("landed", "u1", "1 once it has touched anyone"),
    ),
    is_state=True,
)

WORLD = TableSpec(
    "world",
    "tick",
    (
        TICK,
        Field("map_id", "i8", "The current map"),
        Field("environment", "u1", "That map's environment", "environment"),
        Field("area", "i2", "Portals passed so far"),
        Field("spawn_seed", "i4", "With the tick, decides what spawns where"),
        Field("population", "u1", "How many monsters, bosses and companions spawning keeps alive; 0 turns it off"),
        Field("portal", "u1", "The portal's phase", "portal"),
        Field("portal_clock", "u1", "Ticks left in an `opening` or `entered` phase"),
        Field("next_entity_id", "i4", "The next entity's id"),
        Field("next_effect_id", "i4", "The next effect's id"),
    ),
    is_state=True,
)

ACTIONS = TableSpec(
    "actions",
    "tick and acting entity (every hero, and everything else alive)",
    (
        TICK,
        Field("entity_id", "i4", "Who acts"),
        Field("move", "u1", "The direction held, or `none`; it also aims a skill", "move"),
        Field("button", "u1", "The button held, whether or not its skill is ready", "button"),
        Field("driver", "u1", "Who or what chose this input", "driver"),
    ),
)

EVENTS = TableSpec(
    "events",
    "event",
    (
        TICK,
        Field("kind", "u1", "What happened", "event"),
        Field("source_id", "i4", "Who did it (for `death`, the killer), or -1"),
        Field("target_id", "i4", "Whom it happened to (for `blocked`, the body in the way), or -1"),
        Field("skill", "u1", "The skill involved", "skill"),
        Field("effect_id", "i4", "The effect involved, or -1"),
        Field("amount", "i2", "Damage or healing"),
        _X,
        _Y,
    ),
)

STATE_TABLES = (WORLD, ENTITIES, EFFECTS)
STATE_FIELDS = tuple(f"{table.name}.{column.name}" for table in STATE_TABLES for column in table.fields)

INTERVENTIONS = TableSpec(
    "interventions",
    "field changed by a scenario or the server at the end of a tick",
    (
        TICK,
        Field("field", "u1", "Table and column", "state_field"),
        Field("slot", "u1", "The row's slot; 0 for `world`"),
        Field("value", "i8", "The new value; for an enumeration, its code"),
    ),
)

CELLS = TableSpec(
    "cells",
    "map cell",
    (
        Field("ground", "u2", "The ground's look", "look"),
        Field("prop", "u2", "The look of what stands on it", "look"),
        Field("floor", "u1", "Height in half levels: 0, 2 and 4 are levels, 1 and 3 ramps"),
        Field("ramp", "u1", "The direction in which a ramp rises (ne, se, sw or nw), or `none`", "move"),
        Field("block", "u1", "What it stops", "block"),
        Field("light", "u1", "Brightness; 255 is full"),
        Field("mark", "u1", "What the world rules place here", "mark"),
    ),
)

OUTCOMES = TableSpec(
    "outcomes",
    "entity slot: what movement, collision and combat decided for one step",
    (
        Field("branch", "u1", "The movement branch", "branch"),
        Field("facing", "u1", "The next facing", "direction"),
        Field("started", "u1", "The button whose skill starts", "button"),
        Field("windup", "u1", "What happens to the wind-up clock", "clock_step"),
        Field("active", "u1", "What happens to the active clock", "clock_step"),
        Field("recovery", "u1", "What happens to the recovery clock", "clock_step"),
        Field("launch", "u1", "1 if the skill's projectile or effect is released"),
        Field("damage", "i2", "Damage taken"),
        Field("hit_by", "i4", "Who dealt it; read only where there is damage"),
        Field("heal", "i2", "Health regained"),
        Field("stun", "u1", "Ticks of a stun that outlasts the current one, or 0"),
        Field("slow", "u1", "Ticks of a slow that outlasts the current one, or 0"),
        Field("knock", "u1", "The direction of a new knockback, or `none`", "move"),
        Field("anim_mode", "u1", "The next animation mode", "anim_mode"),
        Field("anim_phase", "u1", "The next animation phase"),
    ),
)


class State(NamedTuple):
    """The whole live state, by slot. A free slot is all zeros."""

    world: Rows
    entities: Rows
    effects: Rows


class Decisions(NamedTuple):
    """What the dynamics, or a model in their place, decide for one step: the simulator's labels."""

    outcomes: Rows
    """By entity slot."""
    impacts: Rows
    """An `Impact` code for each effect slot."""


def blank_state() -> State:
    return State(WORLD.empty(1), ENTITIES.empty(ENTITY_SLOTS), EFFECTS.empty(EFFECT_SLOTS))


def blank_decisions() -> Decisions:
    return Decisions(OUTCOMES.empty(ENTITY_SLOTS), np.zeros(EFFECT_SLOTS, np.uint8))


def state_from_rows(world: Rows, entities: Rows, effects: Rows) -> State:
    """The live state that one tick's recorded rows describe."""
    state = blank_state()
    state.world[:] = world
    state.entities[entities["slot"]] = entities
    state.effects[effects["slot"]] = effects
    return state
