"""How creatures and heroes play on their own, and how any fighter picks a target and a skill from the rule tables.

Heroes play like people, so that their actions do not simply follow from the state.
"""

import numpy as np

from ...compilation import Record, subkernel
from ...records import Rows
from ..barriers import may_have_barriers
from ..codes import HERO_STYLES, Block, Branch, Button, Driver, Role, Team
from ..dynamics.combat import is_ready
from ..dynamics.move import stops_shot
from ..geometry import CELL, LEVEL_PIXELS
from ..kinematics import NO_MOVE, direction_of, stride
from ..rulebook import BUTTON_COUNT, PORTAL_EFFECT, Rules
from ..slots import NO_SLOT, is_alive
from ..state import HERO_SLOTS, State
from .memory import DOOR, Paths, chance, roll
from .paths import head_for, is_barred

MONSTER_SIGHT = 9 * CELL
COMPANION_SIGHT = 5 * CELL
AT_HEEL = 2 * CELL
LEASH = 8 * CELL
ANYWHERE = 1 << 20


@subkernel
def play_monster(state: State, entity: Record, memory: Record, paths: Paths, rules: Rules, cells: Rows) -> None:
    enemy = nearest_enemy(state, entity, MONSTER_SIGHT * (2 if entity.hp < entity.max_hp else 1))
    memory.hold = 3 + roll(memory, 3)
    if enemy != NO_SLOT:
        memory.move, memory.button = engage(entity, state.entities[enemy], Button.NONE, memory, paths, rules, cells)
    elif rules.kinds[entity.kind].role == Role.BOSS or chance(memory, 8):
        memory.move = NO_MOVE
        memory.hold = 10 + roll(memory, 25)
    else:
        memory.move = roam(entity, memory, 4, paths, rules, cells)
        memory.hold += 3


@subkernel
def play_companion(state: State, entity: Record, memory: Record, paths: Paths, rules: Rules, cells: Rows) -> None:
    leader = nearest_of(state.entities[:HERO_SLOTS], entity, Team.HEROES, ANYWHERE)
    gap = 0 if leader == NO_SLOT else gap_between(entity, state.entities[leader])
    enemy = nearest_enemy(state, entity, COMPANION_SIGHT)
    memory.hold = 3 + roll(memory, 3)
    if enemy != NO_SLOT and gap < LEASH:
        memory.move, memory.button = engage(entity, state.entities[enemy], Button.NONE, memory, paths, rules, cells)
    elif gap > AT_HEEL:
        memory.move = head_for(entity, state.entities[leader].x, state.entities[leader].y, paths, rules, cells)
    else:
        memory.move = NO_MOVE


_STYLE_COLUMNS = (
    "reaction",  # ticks between seeing and doing, in a fight
    "sight",  # cells within which it takes on an enemy
    "pause",  # the rest are chances in a hundred, at each decision: of letting go of the keys,
    "stray",  # of holding a random direction,
    "mash",  # of pressing a random button, ready or not,
    "dodge",  # of stepping away after an attack,
    "roam",  # and of setting off to look around instead of making for the boss
)
_STYLE_ROWS = {
    "aggressive": (4, 6, 1, 3, 5, 60, 0),
    "cautious": (6, 5, 3, 4, 4, 85, 1),
    "explorer": (6, 3, 2, 6, 4, 75, 12),
    "novice": (9, 4, 7, 18, 12, 60, 3),
    "random": (1, 0, 10, 100, 16, 0, 0),
}
FIRST_STYLE = int(Driver.AGGRESSIVE)
STYLES = np.array([_STYLE_ROWS[name] for name in HERO_STYLES], [(name, "i8") for name in _STYLE_COLUMNS])


@subkernel
def play_hero(state: State, hero: Record, memory: Record, paths: Paths, rules: Rules, cells: Rows) -> None:
    """Keep the keys as they are until a decision's delay has passed."""
    memory.press -= 1
    if memory.press <= 0:
        memory.button = Button.NONE
    if memory.delay == 0 and memory.hold <= 0:
        _decide(state, hero, memory, paths, rules, cells)
    if memory.delay > 0:
        memory.delay -= 1
        if memory.delay == 0:
            memory.move, memory.button, memory.hold = memory.next_move, memory.next_button, memory.next_hold
            memory.press = 2 + roll(memory, 5)


@subkernel
def _decide(state: State, hero: Record, memory: Record, paths: Paths, rules: Rules, cells: Rows) -> None:
    style = STYLES[memory.style - FIRST_STYLE]
    enemy = nearest_enemy(state, hero, style.sight * CELL)
    memory.next_button, memory.next_hold, memory.delay = Button.NONE, 3 + roll(memory, 4), 1
    if chance(memory, style.pause):
        memory.next_move, memory.next_hold = NO_MOVE, 4 + roll(memory, 1 + roll(memory, 40))
    elif chance(memory, style.stray):
        memory.next_move, memory.next_hold = 1 + roll(memory, 8), 3 + roll(memory, 1 + roll(memory, 36))
    elif enemy == NO_SLOT:
        memory.next_move = _travel(state, hero, memory, style, paths, rules, cells)
    elif hero.skill != 0 and chance(memory, style.dodge):
        # Hit and run: the step away is lined up while the attack is still playing.
        target = state.entities[enemy]
        away = direction_of(hero.x - target.x, hero.y - target.y)
        spread = 2 if gap_between(hero, target) < 3 * CELL else 3
        memory.next_move = 1 + (away + 8 + roll(memory, 2 * spread + 1) - spread) % 8
        memory.next_hold = hero.windup + 0 + hero.active + hero.recovery + 8 + roll(memory, 14)
    else:
        memory.next_move, memory.next_button = engage(
            hero, state.entities[enemy], Button.NONE, memory, paths, rules, cells
        )
        if memory.next_button != Button.NONE:
            memory.delay = 1 + style.reaction // 2 + roll(memory, style.reaction)
    if chance(memory, style.mash if enemy != NO_SLOT or style.sight == 0 else style.mash // 3):
        memory.next_button = 1 + roll(memory, BUTTON_COUNT)


@subkernel
def _travel(state: State, hero: Record, memory: Record, style: Record, paths: Paths, rules: Rules, cells: Rows) -> int:
    """Make for the portal or the boss, unless looking around or there is neither."""
    if memory.roam_ticks <= 0 and not chance(memory, style.roam):
        for effect in state.effects:
            if effect.kind == PORTAL_EFFECT:
                return head_for(hero, effect.x, effect.y, paths, rules, cells)
        for boss in state.entities:
            if is_alive(boss) and rules.kinds[boss.kind].role == Role.BOSS:
                return head_for(hero, boss.x, boss.y, paths, rules, cells)
    return roam(hero, memory, 8, paths, rules, cells)


STUCK_TICKS = 8
AIM_MARGIN = 8
FARTHEST_SHOT = 6 * CELL


@subkernel
def gap_between(one: Record, other: Record) -> int:
    """Roughly the straight-line distance, with no square root."""
    dx, dy = abs(one.x - other.x), abs(one.y - other.y)
    return int(max(dx, dy) + min(dx, dy) * 3 // 8)


@subkernel
def nearest_of(candidates: Rows, entity: Record, team: int, within: int) -> int:
    """The slot of the nearest living member of a team, other than the entity itself."""
    found = NO_SLOT
    for other in candidates:
        if other.team == team and is_alive(other) and other.slot != entity.slot:
            gap = gap_between(entity, other)
            if gap < within:
                found, within = other.slot + 0, gap
    return found


@subkernel
def nearest_enemy(state: State, entity: Record, within: int) -> int:
    return nearest_of(state.entities, entity, 1 - entity.team, within)


@subkernel
def engage(
    entity: Record, target: Record, only: int, memory: Record, paths: Paths, rules: Rules, cells: Rows
) -> tuple[int, int]:
    """The move and button for fighting a target, with the button `only` or, if that is none, with any."""
    dx, dy = target.x - entity.x, target.y - entity.y
    aim = direction_of(dx, dy)
    side_x, side_y = stride((aim + 2) % 8, 256)
    off_line = (dx * side_x + dy * side_y) // 256
    gap = gap_between(entity, target) - rules.kinds[target.kind].radius
    in_sight = (
        gap < FARTHEST_SHOT
        and _is_open(entity, dx, dy, cells)
        and not (may_have_barriers(rules) and is_barred(paths, entity, dx, dy, 0, DOOR, cells))
    )
    line_x, line_y = stride(aim, max(gap, 0))
    has_clear_shot = in_sight and _is_open(entity, line_x, line_y, cells)
    skills = rules.kinds[entity.kind].skills
    first = roll(memory, BUTTON_COUNT)
    for turn in range(BUTTON_COUNT):
        button = 1 + (first + turn) % BUTTON_COUNT
        is_allowed = only == Button.NONE or only == button
        if is_allowed and in_sight and is_ready(entity, button, rules):
            skill = rules.skills[skills[button]]
            off_target = abs(off_line) - rules.kinds[target.kind].radius
            if (has_clear_shot or skill.speed == 0) and _would_serve(entity, target, skill, gap, off_target):
                return 1 + aim, button
    main = rules.skills[skills[max(only, 1)]]
    if has_clear_shot and main.speed > 0 and gap < _reach(main) and chance(memory, 85):
        return 1 + (aim + (2 if off_line > 0 else 6)) % 8, 0
    return head_for(entity, target.x, target.y, paths, rules, cells), 0


@subkernel
def _reach(skill: Record) -> int:
    return int(
        skill.offset + skill.radius + skill.dash * skill.active + min(skill.speed * skill.lifetime * 3 // 4, 300)
    )


@subkernel
def _would_serve(entity: Record, target: Record, skill: Record, gap: int, off_line: int) -> bool:
    if skill.heal > 0:
        return bool(entity.hp * 4 < entity.max_hp * 3)
    if skill.summons > 0:
        return True
    if gap > _reach(skill) - 6 or gap < skill.offset - skill.radius:
        return False
    if skill.speed == 0 and (entity.z >= target.z + LEVEL_PIXELS or target.z >= entity.z + LEVEL_PIXELS):
        return False
    return bool(skill.cone or off_line <= skill.radius - AIM_MARGIN)


@subkernel
def _is_open(entity: Record, dx: int, dy: int, cells: Rows) -> bool:
    """Whether a shot could fly this far from the entity."""
    length = max(abs(dx), abs(dy))
    for along in range(CELL // 4, length, CELL // 4):
        if stops_shot(cells, entity.x + dx * along // length, entity.y + dy * along // length, entity.z):
            return False
    return True


@subkernel
def roam(entity: Record, memory: Record, reach: int, paths: Paths, rules: Rules, cells: Rows) -> int:
    """The move towards an open cell within `reach` cells, which is chosen anew on arrival or after a while."""
    if memory.roam_ticks <= 0 or max(abs(memory.roam_x - entity.x), abs(memory.roam_y - entity.y)) < CELL // 2:
        column = min(max(entity.x // CELL + roll(memory, 2 * reach + 1) - reach, 0), cells.shape[1] - 1)
        row = min(max(entity.y // CELL + roll(memory, 2 * reach + 1) - reach, 0), cells.shape[0] - 1)
        if cells[row, column].block != Block.NOTHING:
            return NO_MOVE
        memory.roam_x, memory.roam_y = column * CELL + CELL // 2, row * CELL + CELL // 2
        memory.roam_ticks = 15 * reach
    return head_for(entity, memory.roam_x, memory.roam_y, paths, rules, cells)


@subkernel
def turn_if_stuck(entity: Record, memory: Record) -> None:
    """After pushing in vain for a while, try another direction for a few ticks."""
    if entity.branch == Branch.BLOCKED_WALL or entity.branch == Branch.BLOCKED_BODY:
        memory.stuck += 2
    elif entity.branch == Branch.WALK or entity.branch == Branch.IDLE:
        memory.stuck = max(memory.stuck - 1, 0)
    elif entity.branch != Branch.ROOTED and chance(memory, 40):
        memory.stuck += 1  # sliding to and fro gets nowhere either
    if memory.stuck >= STUCK_TICKS and memory.move != NO_MOVE:
        memory.stuck = memory.delay = memory.button = 0
        memory.move = 1 + (memory.move - 1 + (1, 2, 2, 3, 5, 6, 6, 7)[roll(memory, 8)]) % 8
        memory.hold = 4 + roll(memory, 7)
