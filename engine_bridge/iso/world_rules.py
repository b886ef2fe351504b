"""The rules that stand outside the dynamics: death, corpses, respawn, doors, summons, spawning and portals.

They run after the state update, on state t + 1. Their choices are hashes of the state, so they need no random stream.
"""

from ..compilation import Record, kernel, subkernel
from ..records import NOBODY, Rows
from .barriers import add_map_doors, may_have_barriers, work_door
from .codes import Anim, Block, Event, Mark, Portal, Role
from .event_log import EventLog, emit
from .geometry import CELL
from .kinematics import NO_MOVE, scramble
from .rulebook import OWN_KINDS, PORTAL_EFFECT, WIDEST_BODY, Rules
from .slots import NO_SLOT, add_effect, add_entity, is_alive, release, remove_effect, remove_entity, reset_entity
from .state import EFFECT_SLOTS, EMPTY, ENTITY_SLOTS, HERO_SLOTS, NEVER, PORTAL_OPENING_TICKS, State

CORPSES_KEPT = 8
_SUMMON_SLOTS = 2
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
        if may_have_barriers(rules) and rules.kinds[entity.kind].opens:
            work_door(state, entity, rules, cells, log)
        if not is_alive(entity):
            if entity.kind != EMPTY and _fuse_left(entity, rules) == 0:
                release(state, entity, rules.kinds[entity.kind].on_death, rules, cells, log)
            if slot < HERO_SLOTS and entity.kind != EMPTY and may_cut and world.tick - entity.died_at >= RESPAWN_TICKS:
                _return_to_start(state, rules, cells, log, slot)
        elif entity.hp == 0:
            _die(state, entity, rules, log)
        elif entity.expires_at != NEVER and entity.expires_at <= world.tick:
            _despawn(state, slot, log)
    _clear_old_corpses(state, rules, log)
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
    add_map_doors(state, rules, cells, log)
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
    kind = rules.kinds[entity.kind]
    event = Event.OPENED if kind.opens else Event.BROKEN if kind.role == Role.OBJECT else Event.DEATH
    emit(log, event, entity.hit_by, entity.entity_id, entity.x, entity.y)
    if rules.kinds[entity.kind].on_death != EMPTY:
        emit(log, Event.CAST, entity.entity_id, NOBODY, entity.x, entity.y).skill = rules.kinds[entity.kind].on_death
    if rules.kinds[entity.kind].role == Role.BOSS and world.portal == Portal.CLOSED:
        world.portal = Portal.OPENING
        world.portal_clock = PORTAL_OPENING_TICKS
        add_effect(state, log, PORTAL_EFFECT, entity, entity.team, entity.x, entity.y, entity.z, 0)
        emit(log, Event.PORTAL_OPENING, entity.entity_id, NOBODY, entity.x, entity.y)


@subkernel
def _fuse_left(corpse: Record, rules: Rules) -> int:
    """Ticks until it releases its `on_death` skill, whose wind-up is the fall. Below 0 if there is none to come."""
    skill = rules.kinds[corpse.kind].on_death
    return -1 if skill == EMPTY else int(rules.skills[skill].windup - corpse.anim_phase)


@subkernel
def _despawn(state: State, slot: int, log: EventLog) -> None:
    entity = state.entities[slot]
    emit(log, Event.DESPAWN, entity.entity_id, NOBODY, entity.x, entity.y)
    remove_entity(state, slot)


@subkernel
def _clear_old_corpses(state: State, rules: Rules, log: EventLog) -> None:
    """Open doors and broken walls stay. Where barriers would leave spawning no slots, fewer corpses do."""
    while True:
        corpses, oldest, spare = 0, NO_SLOT, ENTITY_SLOTS - HERO_SLOTS - _SUMMON_SLOTS - state.world[0].population
        kept = CORPSES_KEPT
        for slot in range(HERO_SLOTS, ENTITY_SLOTS):
            entity = state.entities[slot]
            if may_have_barriers(rules) and rules.kinds[entity.kind].barrier:
                spare -= 1
                kept = max(min(spare, CORPSES_KEPT), 1)
            elif entity.kind != EMPTY and not is_alive(entity) and _fuse_left(entity, rules) <= 0:
                corpses += 1
                if oldest == NO_SLOT or entity.died_at < state.entities[oldest].died_at:
                    oldest = slot
        if corpses <= kept:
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


NOWHERE = -1
COMPANIONS_IN_A_MATCH = 2
LAIR_DISTANCE = 6 * CELL
"""Monsters do not appear nearer than this to a hero."""
LAIR_TRIES = 24


@subkernel
def is_vacant(state: State, rules: Rules, cells: Rows, column: int, row: int) -> bool:
    """Whether a body of any size could stand in the middle of this cell."""
    if not (0 <= column < cells.shape[1] and 0 <= row < cells.shape[0]):
        return False
    if cells[row, column].block != Block.NOTHING or cells[row, column].ramp != NO_MOVE:
        return False
    x, y = column * CELL + CELL // 2, row * CELL + CELL // 2
    for other in state.entities:
        if is_alive(other) and max(abs(other.x - x), abs(other.y - y)) < WIDEST_BODY + rules.kinds[other.kind].radius:
            return False
    return True


@subkernel
def vacancy_near(state: State, rules: Rules, cells: Rows, x: int, y: int) -> tuple[int, int]:
    """The middle of the nearest vacant cell, or `NOWHERE`."""
    for ring in range(max(cells.shape[0], cells.shape[1])):
        for down in range(-ring, ring + 1):
            for across in range(-ring, ring + 1, 1 if abs(down) == ring else 2 * ring):
                column, row = x // CELL + across, y // CELL + down
                if is_vacant(state, rules, cells, column, row):
                    return column * CELL + CELL // 2, row * CELL + CELL // 2
    return NOWHERE, NOWHERE


@subkernel
def vacancy_at_mark(state: State, rules: Rules, cells: Rows, mark: int) -> tuple[int, int]:
    """The vacancy nearest to the first cell with this mark, or to the map's middle if it has none."""
    x, y = cells.shape[1] * CELL // 2, cells.shape[0] * CELL // 2
    for index in range(cells.size):
        row, column = divmod(index, cells.shape[1])
        if cells[row, column].mark == mark:
            x, y = column * CELL, row * CELL
            break
    return vacancy_near(state, rules, cells, x, y)


@subkernel
def keep_population(state: State, rules: Rules, cells: Rows, log: EventLog) -> None:
    """Replace the fallen: companions at the start, monsters in a lair away from the heroes."""
    world = state.world[0]
    autonomous = companions = 0
    for entity in state.entities[HERO_SLOTS:]:
        role = rules.kinds[entity.kind].role
        if is_alive(entity) and role != Role.SUMMON and (role != Role.OBJECT or rules.kinds[entity.kind].spawns > 0):
            autonomous += 1
            companions += role == Role.COMPANION
    for _ in range(world.population - autonomous):
        roll = scramble(scramble(world.spawn_seed + world.tick) + world.next_entity_id)
        if companions < COMPANIONS_IN_A_MATCH:
            companions += 1
            kind = _kind_with_role(rules, Role.COMPANION, roll)
            x, y = vacancy_at_mark(state, rules, cells, Mark.START)
        else:
            kind = _lacking_kind(state, rules) or _kind_with_role(rules, Role.MONSTER, roll)
            x, y = _quiet_lair(state, rules, cells, roll)
        if x == NOWHERE or add_entity(state, rules, cells, log, kind, x, y, (roll >> 16) % 8) < 0:
            return


@kernel
def populate(state: State, rules: Rules, cells: Rows, log: EventLog) -> None:
    """Give an area its boss, and the rest of its population."""
    for kind in range(len(rules.kinds)):
        if rules.kinds[kind].role == Role.BOSS and rules.kinds[kind].environment == state.world[0].environment:
            x, y = vacancy_at_mark(state, rules, cells, Mark.BOSS)
            if x != NOWHERE:
                add_entity(state, rules, cells, log, kind, x, y, 4)
    keep_population(state, rules, cells, log)


@subkernel
def _lacking_kind(state: State, rules: Rules) -> int:
    """An added kind of which fewer are alive than it `spawns`, or `EMPTY`."""
    for kind in range(OWN_KINDS, len(rules.kinds)):
        count = 0
        for entity in state.entities:
            count += entity.kind == kind and is_alive(entity)
        if count < rules.kinds[kind].spawns:
            return kind
    return EMPTY


@subkernel
def _kind_with_role(rules: Rules, role: int, roll: int) -> int:
    """One of the game's own."""
    count = 0
    for row in rules.kinds[:OWN_KINDS]:
        count += row.role == role
    wanted = roll % count
    kind = -1
    while wanted >= 0:
        kind += 1
        wanted -= rules.kinds[kind].role == role
    return kind


@subkernel
def _quiet_lair(state: State, rules: Rules, cells: Rows, roll: int) -> tuple[int, int]:
    for attempt in range(LAIR_TRIES):
        row, column = divmod(scramble(roll + attempt + 1) % cells.size, cells.shape[1])
        x, y = column * CELL + CELL // 2, row * CELL + CELL // 2
        is_quiet = cells[row, column].mark == Mark.LAIR
        for hero in state.entities[:HERO_SLOTS]:
            if is_alive(hero) and max(abs(hero.x - x), abs(hero.y - y)) < LAIR_DISTANCE:
                is_quiet = False
        if is_quiet and is_vacant(state, rules, cells, column, row):
            return x, y
    return NOWHERE, NOWHERE
