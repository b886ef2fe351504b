"""One whole step from decisions that were made elsewhere: by labels, or by a model."""

from collections.abc import Callable

from ..records import MapRecord, Rows
from .event_log import EventLog
from .looks import ENVIRONMENTS
from .rulebook import Rules
from .state import Decisions, State
from .update import apply_decisions
from .world_rules import apply_world_rules, arrive

FindMap = Callable[[int], MapRecord]


def advance(state: State, inputs: Rows, decisions: Decisions, rules: Rules, find_map: FindMap, log: EventLog) -> None:
    """Turn state t into state t + 1, in place, with no movement, collision or combat code.

    `inputs` has an action row for each entity slot. The log is left holding this step's events.
    """
    level = find_map(int(state.world["map_id"][0]))
    log.used[0] = 0
    apply_decisions(state, inputs, decisions, rules, level.cells, log)
    if apply_world_rules(state, rules, level.cells, log):
        enter_map(state, rules, find_map(level.next_map_id), log)


def enter_map(state: State, rules: Rules, level: MapRecord, log: EventLog) -> None:
    arrive(state, rules, level.cells, log, level.map_id, ENVIRONMENTS.index(level.environment))
