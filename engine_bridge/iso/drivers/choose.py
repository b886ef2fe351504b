"""One tick of the drivers."""

from ...compilation import Record, kernel, subkernel
from ...records import Rows
from ..codes import Button, Driver, Team
from ..dynamics.attack import can_act
from ..kinematics import NO_MOVE
from ..rulebook import Rules
from ..slots import is_alive
from ..state import EMPTY, ENTITY_SLOTS, HERO_SLOTS, State
from .creatures import think_as_companion, think_as_monster
from .heroes import FIRST_STYLE, play_hero
from .minds import Drivers, Paths, Task, mind_of
from .orders import obey
from .tactics import wriggle_if_stuck


@kernel
def choose_inputs(state: State, drivers: Drivers, rules: Rules, cells: Rows, inputs: Rows) -> None:
    """Fill in an action row for each slot."""
    for slot in range(ENTITY_SLOTS):
        entity, action = state.entities[slot], inputs[slot]
        action.entity_id = entity.entity_id
        action.move, action.button, action.driver = NO_MOVE, Button.NONE, Driver.NONE
        if entity.kind != EMPTY and (slot < HERO_SLOTS or is_alive(entity)):
            mind = mind_of(drivers, entity)
            action.driver = _drive(state, entity, mind, drivers.paths, rules, cells)
            action.move, action.button = mind.move, mind.button


@subkernel
def _drive(state: State, entity: Record, mind: Record, paths: Paths, rules: Rules, cells: Rows) -> int:
    """Set the mind's keys for this tick, and return the `Driver` that chose them."""
    if mind.ticks == 0:
        mind.task = Task.STAND
    mind.ticks -= mind.ticks > 0
    mind.hold -= 1
    mind.roam_ticks -= 1
    if mind.task != Task.FIGHT:
        obey(state, entity, mind, paths, rules, cells)
        return Driver.ORDER.value
    wriggle_if_stuck(entity, mind)
    if entity.slot < HERO_SLOTS:
        mind.style = max(mind.style, FIRST_STYLE)
        play_hero(state, entity, mind, paths, rules, cells)
        return int(mind.style)
    mind.button = Button.NONE
    is_monster = entity.team == Team.MONSTERS
    if not can_act(entity):
        mind.move = NO_MOVE
    elif mind.hold <= 0 and is_monster:
        think_as_monster(state, entity, mind, paths, rules, cells)
    elif mind.hold <= 0:
        think_as_companion(state, entity, mind, paths, rules, cells)
    return Driver.MONSTER.value if is_monster else Driver.COMPANION.value
