"""How monsters, bosses, companions and summons play."""

from ...compilation import Record, subkernel
from ...records import Rows
from ..codes import Button, Role, Team
from ..geometry import CELL
from ..kinematics import NO_MOVE
from ..rulebook import Rules
from ..slots import NO_SLOT
from ..state import HERO_SLOTS, State
from .minds import Paths, chance, roll
from .paths import head_for
from .tactics import engage, gap_between, nearest_enemy, nearest_of, roam

MONSTER_SIGHT = 9 * CELL
COMPANION_SIGHT = 5 * CELL
AT_HEEL = 2 * CELL
LEASH = 8 * CELL
ANYWHERE = 1 << 20


@subkernel
def think_as_monster(state: State, entity: Record, mind: Record, paths: Paths, rules: Rules, cells: Rows) -> None:
    enemy = nearest_enemy(state, entity, MONSTER_SIGHT * (2 if entity.hp < entity.max_hp else 1))
    mind.hold = 3 + roll(mind, 3)
    if enemy != NO_SLOT:
        mind.move, mind.button = engage(entity, state.entities[enemy], Button.NONE, mind, paths, rules, cells)
    elif rules.kinds[entity.kind].role == Role.BOSS or chance(mind, 8):
        mind.move = NO_MOVE
        mind.hold = 10 + roll(mind, 25)
    else:
        mind.move = roam(entity, mind, 4, paths, rules, cells)
        mind.hold += 3


@subkernel
def think_as_companion(state: State, entity: Record, mind: Record, paths: Paths, rules: Rules, cells: Rows) -> None:
    leader = nearest_of(state.entities[:HERO_SLOTS], entity, Team.HEROES, ANYWHERE)
    gap = 0 if leader == NO_SLOT else gap_between(entity, state.entities[leader])
    enemy = nearest_enemy(state, entity, COMPANION_SIGHT)
    mind.hold = 3 + roll(mind, 3)
    if enemy != NO_SLOT and gap < LEASH:
        mind.move, mind.button = engage(entity, state.entities[enemy], Button.NONE, mind, paths, rules, cells)
    elif gap > AT_HEEL:
        mind.move = head_for(entity, state.entities[leader].x, state.entities[leader].y, paths, rules, cells)
    else:
        mind.move = NO_MOVE
