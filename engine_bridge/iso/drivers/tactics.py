"""How any fighter picks a target and a skill, and gets into position, from the rule tables alone."""

from ...compilation import Record, subkernel
from ...records import Rows
from ..codes import Block, Branch, Button
from ..dynamics.attack import is_ready
from ..dynamics.collision import stops_shot
from ..geometry import CELL, LEVEL_PIXELS
from ..kinematics import NO_MOVE, direction_of, stride
from ..rulebook import BUTTON_COUNT, Rules
from ..slots import NO_SLOT, is_alive
from ..state import State
from .minds import Paths, chance, roll
from .paths import head_for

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
    entity: Record, target: Record, only: int, mind: Record, paths: Paths, rules: Rules, cells: Rows
) -> tuple[int, int]:
    """The move and button for fighting a target, with the button `only` or, if that is none, with any."""
    dx, dy = target.x - entity.x, target.y - entity.y
    aim = direction_of(dx, dy)
    side_x, side_y = stride((aim + 2) % 8, 256)
    off_line = (dx * side_x + dy * side_y) // 256
    gap = gap_between(entity, target) - rules.kinds[target.kind].radius
    in_sight = gap < FARTHEST_SHOT and _is_open(entity, dx, dy, cells)
    line_x, line_y = stride(aim, max(gap, 0))
    has_clear_shot = in_sight and _is_open(entity, line_x, line_y, cells)
    skills = rules.kinds[entity.kind].skills
    first = roll(mind, BUTTON_COUNT)
    for turn in range(BUTTON_COUNT):
        button = 1 + (first + turn) % BUTTON_COUNT
        is_allowed = only == Button.NONE or only == button
        if is_allowed and in_sight and is_ready(entity, button, rules):
            skill = rules.skills[skills[button]]
            off_target = abs(off_line) - rules.kinds[target.kind].radius
            if (has_clear_shot or skill.speed == 0) and _would_serve(entity, target, skill, gap, off_target):
                return 1 + aim, button
    main = rules.skills[skills[max(only, 1)]]
    if has_clear_shot and main.speed > 0 and gap < _reach(main) and chance(mind, 85):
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
def roam(entity: Record, mind: Record, reach: int, paths: Paths, rules: Rules, cells: Rows) -> int:
    """The move towards an open cell within `reach` cells, which is chosen anew on arrival or after a while."""
    if mind.roam_ticks <= 0 or max(abs(mind.roam_x - entity.x), abs(mind.roam_y - entity.y)) < CELL // 2:
        column = min(max(entity.x // CELL + roll(mind, 2 * reach + 1) - reach, 0), cells.shape[1] - 1)
        row = min(max(entity.y // CELL + roll(mind, 2 * reach + 1) - reach, 0), cells.shape[0] - 1)
        if cells[row, column].block != Block.NOTHING:
            return NO_MOVE
        mind.roam_x, mind.roam_y = column * CELL + CELL // 2, row * CELL + CELL // 2
        mind.roam_ticks = 15 * reach
    return head_for(entity, mind.roam_x, mind.roam_y, paths, rules, cells)


@subkernel
def wriggle_if_stuck(entity: Record, mind: Record) -> None:
    """After pushing in vain for a while, try another direction for a few ticks."""
    if entity.branch == Branch.BLOCKED_WALL or entity.branch == Branch.BLOCKED_BODY:
        mind.stuck += 2
    elif entity.branch == Branch.WALK or entity.branch == Branch.IDLE:
        mind.stuck = max(mind.stuck - 1, 0)
    elif entity.branch != Branch.ROOTED and chance(mind, 40):
        mind.stuck += 1  # sliding to and fro gets nowhere either
    if mind.stuck >= STUCK_TICKS and mind.move != NO_MOVE:
        mind.stuck = mind.delay = mind.button = 0
        mind.move = 1 + (mind.move - 1 + (1, 2, 2, 3, 5, 6, 6, 7)[roll(mind, 8)]) % 8
        mind.hold = 4 + roll(mind, 7)
