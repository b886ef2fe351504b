"""An agent's actions: every pair of a direction and a button."""

import itertools
import operator
from collections.abc import Mapping
from typing import Any

from ...engine_bridge.errors import InputError
from ...engine_bridge.iso import state
from ...engine_bridge.iso.codes import Button, Driver
from ...engine_bridge.iso.declaration import MOVES
from ...engine_bridge.records import Rows

ACTIONS = tuple(itertools.product(MOVES, Button.names()))
"""The move and the button that each action's number stands for."""


def action_rows(actions: Mapping[int, Any]) -> Rows:
    """Rows of the engine's `actions` table, from each hero's action."""
    rows = state.ACTIONS.empty(len(actions))
    rows["entity_id"], rows["driver"] = list(actions), Driver.POLICY
    for row, action in zip(rows, actions.values(), strict=True):
        row["move"], row["button"] = divmod(_number(action), len(Button))
    return rows


def _number(action: Any) -> int:
    try:
        number = operator.index(action)
    except TypeError:
        number = -1
    if not 0 <= number < len(ACTIONS):
        raise InputError(f"An action is a whole number from 0 to {len(ACTIONS) - 1}, not {action!r}.")
    return number
