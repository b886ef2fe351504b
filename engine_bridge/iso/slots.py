"""Putting entities and effects into the state's slots, finding them, and taking them out."""

import numpy as np

from ..compilation import Record, subkernel
from ..records import NOBODY, Rows
from .codes import Event, Role, Team
from .event_log import EventLog, emit
from .kinematics import ground_height, stride
from .rulebook import Rules, harms
from .state import EFFECT_SLOTS, EFFECTS, EMPTY, ENTITIES, ENTITY_SLOTS, HERO_SLOTS, NEVER, State

NO_SLOT = -1
_NO_ENTITY = np.zeros(1, ENTITIES.dtype)
_NO_EFFECT = np.zeros(1, EFFECTS.dtype)
_harms = subkernel(harms)


@subkernel
def is_alive(entity: Record) -> bool:
    """False for corpses and for free slots."""
    return bool(entity.kind != EMPTY and entity.died_at == NEVER)


@subkernel
def slot_of(entities: Rows, entity_id: int) -> int:
    for slot in range(ENTITY_SLOTS):
        if entities[slot].entity_id == entity_id and entities[slot].kind != EMPTY:
            return slot
    return NO_SLOT


@subkernel
def remove_entity(state: State, slot: int) -> None:
    state.entities[slot] = _NO_ENTITY[0]


@subkernel
def remove_effect(state: State, slot: int) -> None:
    state.effects[slot] = _NO_EFFECT[0]


@subkernel
def reset_entity(state: State, rules: Rules, cells: Rows, slot: int, entity_id: int, kind: int, x: int, y: int) -> None:
    """Fill a slot with a healthy entity at rest, keeping only the facing that the slot had."""
    entity, row = state.entities[slot], rules.kinds[kind]
    facing = entity.facing
    remove_entity(state, slot)
    entity.tick = state.world[0].tick
    entity.entity_id = entity_id
    entity.slot = slot
    entity.kind = kind
    entity.team = Team.MONSTERS if row.role == Role.MONSTER or row.role == Role.BOSS else Team.HEROES
    if row.role == Role.OBJECT:
        entity.team = Team.OBJECTS
    entity.x = x
    entity.y = y
    entity.z = ground_height(cells, x, y)
    entity.facing = facing
    entity.hp = row.hp
    entity.max_hp = row.hp
    entity.hit_by = NOBODY
    entity.died_at = NEVER
    entity.expires_at = entity.tick + row.lifespan if row.lifespan > 0 else NEVER


@subkernel
def add_entity(state: State, rules: Rules, cells: Rows, log: EventLog, kind: int, x: int, y: int, facing: int) -> int:
    """Returns the new entity's slot. With none free, that is recorded as an event."""
    is_hero = rules.kinds[kind].role == Role.HERO
    for slot in range(0 if is_hero else HERO_SLOTS, HERO_SLOTS if is_hero else ENTITY_SLOTS):
        if state.entities[slot].kind == EMPTY:
            world = state.world[0]
            entity_id = slot if is_hero else world.next_entity_id
            if not is_hero:
                world.next_entity_id += 1
            reset_entity(state, rules, cells, slot, entity_id, kind, x, y)
            state.entities[slot].facing = facing
            emit(log, Event.SPAWN, entity_id, NOBODY, x, y)
            return slot
    emit(log, Event.SLOTS_FULL, NOBODY, NOBODY, x, y)
    return NO_SLOT


@subkernel
def release(state: State, entity: Record, kind: int, rules: Rules, cells: Rows, log: EventLog) -> None:
    """Add a skill's effects. What an object releases harms everyone, or else helps the heroes."""
    skill, team = rules.skills[kind], entity.team + 0
    if team == Team.OBJECTS:
        team = Team.HAZARDS.value if _harms(skill) else Team.HEROES.value
    for turn in range(-skill.fan, skill.fan + 1):
        facing = (entity.facing + turn + 8) % 8
        dx, dy = stride(facing, skill.offset)
        x, y = entity.x + dx, entity.y + dy
        z = ground_height(cells, x, y) if skill.offset > 0 and skill.speed == 0 else entity.z + 0
        add_effect(state, log, kind, entity, team, x, y, z, facing)


@subkernel
def add_effect(
    state: State, log: EventLog, kind: int, owner: Record, team: int, x: int, y: int, z: int, facing: int
) -> None:
    for slot in range(EFFECT_SLOTS):
        effect = state.effects[slot]
        if effect.kind == EMPTY:
            world = state.world[0]
            effect.tick = world.tick
            effect.effect_id = world.next_effect_id
            world.next_effect_id += 1
            effect.slot = slot
            effect.kind = kind
            effect.owner_id = owner.entity_id
            effect.team = team
            effect.x = x
            effect.y = y
            effect.z = z
            effect.facing = facing
            return
    emit(log, Event.SLOTS_FULL, owner.entity_id, NOBODY, x, y).skill = kind
