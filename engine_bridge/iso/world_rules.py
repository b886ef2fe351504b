"""The rules that stand outside the dynamics: death, corpses, respawn, summons, spawning and portals.

They run after the state update, on state t + 1. Their choices are hashes of the state, so they need no random stream.
"""

from ..compilation import Record, kernel, subkernel
from ..records import NOBODY, Rows
from .codes import Anim, Event, Mark, Portal, Role
from .event_log import EventLog, emit
from .rulebook import PORTAL_EFFECT, Rules
from .slots import NO_SLOT, add_effect, add_entity, is_alive, remove_effect, remove_entity, reset_entity
from .spawning import NOWHERE, keep_population, populate, vacancy_at_mark, vacancy_near
from .state import EFFECT_SLOTS, EMPTY, ENTITY_SLOTS, HERO_SLOTS, NEVER, PORTAL_OPENING_TICKS, State

CORPSES_KEPT = 8
RESPAWN_TICKS = 90
PORTAL_REACH = 40
PORTAL_ENTRY_TICKS = 12


@kernel
def apply_world_rules(state: State, rules: Rules, cells: Rows, log: EventLog) -> bool:
    """Returns whether the heroes leave through the portal now, in which case the caller must call `arrive`."""
    world = state.world[0]
    # Frames come in pairs that start on even ticks, and the camera may cut only between pairs.
    may_cut = world.tick % 2 == 0
    if world.portal == Portal.ENTERED and world.portal_clock == 0 and may_cut:
        return True
    _run_portal(state, log)
    for slot in range(ENTITY_SLOTS):
        entity = state.entities[slot]
        if not is_alive(entity):
            if slot < HERO_SLOTS and entity.kind != EMPTY and may_cut and world.tick - entity.died_at >= RESPAWN_TICKS:
                _return_to_start(state, rules, cells, log, slot)
        elif entity.hp == 0:
            _die(state, entity, rules, log)
        elif entity.expires_at != NEVER and entity.expires_at <= world.tick:
            _despawn(state, slot, log)
    _clear_old_corpses(state, log)
    _answer_summons(state, rules, cells, log)
    keep_population(state, rules, cells, log)
    return False


@kernel
def arrive(state: State, rules: Rules, cells: Rows, log: EventLog, map_id: int, environment: int) -> None:
    """Move the heroes, restored to health, to the start of the next area. All else stays behind."""
    world = state.world[0]
    world.map_id = map_id
    world.environment = environment
    world.area += 1
    world.portal = Portal.CLOSED
    for slot in range(EFFECT_SLOTS):
        remove_effect(state, slot)
    for slot in range(HERO_SLOTS, ENTITY_SLOTS):
        remove_entity(state, slot)
    for hero in state.entities[:HERO_SLOTS]:
        if hero.kind != EMPTY:
            hero.x = hero.y = -(1 << 14)  # out of the way, so that nobody's old place is taken for occupied
    for slot in range(HERO_SLOTS):
        hero = state.entities[slot]
        if hero.kind != EMPTY:
            _return_to_start(state, rules, cells, log, slot)
            emit(log, Event.ARRIVED, hero.entity_id, NOBODY, hero.x, hero.y)
    populate(state, rules, cells, log)


@subkernel
def _return_to_start(state: State, rules: Rules, cells: Rows, log: EventLog, slot: int) -> None:
    hero = state.entities[slot]
    x, y = vacancy_at_mark(state, rules, cells, Mark.START)
    if x == NOWHERE:
        return
    if not is_alive(hero):
        emit(log, Event.RESPAWN, hero.entity_id, hero.entity_id, x, y)
    reset_entity(state, rules, cells, slot, hero.entity_id, hero.kind, x, y)


@subkernel
def _die(state: State, entity: Record, rules: Rules, log: EventLog) -> None:
    world = state.world[0]
    entity.died_at = world.tick
    entity.anim_mode = Anim.DEATH
    entity.anim_phase = entity.skill = entity.windup = entity.active = entity.recovery = 0
    entity.cooldown_1 = entity.cooldown_2 = entity.cooldown_3 = 0
    entity.stun = entity.slow = entity.knockback = entity.knock_direction = 0
    emit(log, Event.DEATH, entity.hit_by, entity.entity_id, entity.x, entity.y)
    if rules.kinds[entity.kind].role == Role.BOSS and world.portal == Portal.CLOSED:
        world.portal = Portal.OPENING
        world.portal_clock = PORTAL_OPENING_TICKS
        add_effect(state, log, PORTAL_EFFECT, entity, entity.x, entity.y, entity.z, 0)
        emit(log, Event.PORTAL_OPENING, entity.entity_id, NOBODY, entity.x, entity.y)


@subkernel
def _despawn(state: State, slot: int, log: EventLog) -> None:
    entity = state.entities[slot]
    emit(log, Event.DESPAWN, entity.entity_id, NOBODY, entity.x, entity.y)
    remove_entity(state, slot)


@subkernel
def _clear_old_corpses(state: State, log: EventLog) -> None:
    while True:
        corpses, oldest = 0, NO_SLOT
        for slot in range(HERO_SLOTS, ENTITY_SLOTS):
            entity = state.entities[slot]
            if entity.kind != EMPTY and not is_alive(entity):
                corpses += 1
                if oldest == NO_SLOT or entity.died_at < state.entities[oldest].died_at:
                    oldest = slot
        if corpses <= CORPSES_KEPT:
            return
        _despawn(state, oldest, log)


@subkernel
def _answer_summons(state: State, rules: Rules, cells: Rows, log: EventLog) -> None:
    for effect in state.effects:
        kind = rules.skills[effect.kind].summons
        if kind != EMPTY and effect.age == 0:
            x, y = vacancy_near(state, rules, cells, effect.x, effect.y)
            if x != NOWHERE:
                add_entity(state, rules, cells, log, kind, x, y, effect.facing)


@subkernel
def _run_portal(state: State, log: EventLog) -> None:
    world = state.world[0]
    if world.portal == Portal.CLOSED:
        return
    world.portal_clock = max(world.portal_clock - 1, 0)
    for portal in state.effects:
        if portal.kind != PORTAL_EFFECT:
            continue
        if world.portal == Portal.OPENING and world.portal_clock == 0:
            world.portal = Portal.OPEN
            emit(log, Event.PORTAL_OPENED, portal.owner_id, NOBODY, portal.x, portal.y)
            return
        for hero in state.entities[:HERO_SLOTS]:
            is_inside = max(abs(hero.x - portal.x), abs(hero.y - portal.y)) <= PORTAL_REACH
            if world.portal == Portal.OPEN and is_alive(hero) and is_inside:
                world.portal = Portal.ENTERED
                world.portal_clock = PORTAL_ENTRY_TICKS
                emit(log, Event.PORTAL_ENTERED, hero.entity_id, NOBODY, portal.x, portal.y)
