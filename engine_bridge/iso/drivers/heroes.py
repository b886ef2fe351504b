"""How heroes play: like people, so that their actions do not simply follow from the state."""

import numpy as np

from ...compilation import Record, subkernel
from ...records import Rows
from ..codes import HERO_STYLES, Button, Driver, Role
from ..geometry import CELL
from ..kinematics import NO_MOVE, direction_of
from ..rulebook import BUTTON_COUNT, PORTAL_EFFECT, Rules
from ..slots import NO_SLOT, is_alive
from ..state import State
from .minds import Paths, chance, roll
from .paths import head_for
from .tactics import engage, gap_between, nearest_enemy, roam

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
def play_hero(state: State, hero: Record, mind: Record, paths: Paths, rules: Rules, cells: Rows) -> None:
    """Keep the keys as they are until a decision's delay has passed."""
    mind.press -= 1
    if mind.press <= 0:
        mind.button = Button.NONE
    if mind.delay == 0 and mind.hold <= 0:
        _decide(state, hero, mind, paths, rules, cells)
    if mind.delay > 0:
        mind.delay -= 1
        if mind.delay == 0:
            mind.move, mind.button, mind.hold = mind.next_move, mind.next_button, mind.next_hold
            mind.press = 2 + roll(mind, 5)


@subkernel
def _decide(state: State, hero: Record, mind: Record, paths: Paths, rules: Rules, cells: Rows) -> None:
    style = STYLES[mind.style - FIRST_STYLE]
    enemy = nearest_enemy(state, hero, style.sight * CELL)
    mind.next_button, mind.next_hold, mind.delay = Button.NONE, 3 + roll(mind, 4), 1
    if chance(mind, style.pause):
        mind.next_move, mind.next_hold = NO_MOVE, 4 + roll(mind, 1 + roll(mind, 40))
    elif chance(mind, style.stray):
        mind.next_move, mind.next_hold = 1 + roll(mind, 8), 3 + roll(mind, 1 + roll(mind, 36))
    elif enemy == NO_SLOT:
        mind.next_move = _travel(state, hero, mind, style, paths, rules, cells)
    elif hero.skill != 0 and chance(mind, style.dodge):
        # Hit and run: the step away is lined up while the attack is still playing.
        target = state.entities[enemy]
        away = direction_of(hero.x - target.x, hero.y - target.y)
        spread = 2 if gap_between(hero, target) < 3 * CELL else 3
        mind.next_move = 1 + (away + 8 + roll(mind, 2 * spread + 1) - spread) % 8
        mind.next_hold = hero.windup + 0 + hero.active + hero.recovery + 8 + roll(mind, 14)
    else:
        mind.next_move, mind.next_button = engage(hero, state.entities[enemy], Button.NONE, mind, paths, rules, cells)
        if mind.next_button != Button.NONE:
            mind.delay = 1 + style.reaction // 2 + roll(mind, style.reaction)
    if chance(mind, style.mash if enemy != NO_SLOT or style.sight == 0 else style.mash // 3):
        mind.next_button = 1 + roll(mind, BUTTON_COUNT)


@subkernel
def _travel(state: State, hero: Record, mind: Record, style: Record, paths: Paths, rules: Rules, cells: Rows) -> int:
    """Make for the portal or the boss, unless looking around or there is neither."""
    if mind.roam_ticks <= 0 and not chance(mind, style.roam):
        for effect in state.effects:
            if effect.kind == PORTAL_EFFECT:
                return head_for(hero, effect.x, effect.y, paths, rules, cells)
        for boss in state.entities:
            if is_alive(boss) and rules.kinds[boss.kind].role == Role.BOSS:
                return head_for(hero, boss.x, boss.y, paths, rules, cells)
    return roam(hero, mind, 8, paths, rules, cells)
