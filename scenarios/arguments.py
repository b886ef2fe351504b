"""Checks on what an author passes in. Compiled code trusts its arguments, so nothing reaches it unchecked."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

from ..engine_bridge.errors import InputError, unknown_name


def number(what: str, value: Any, lowest: float = -math.inf, highest: float = math.inf) -> float:
    """`value` as a finite number within these bounds."""
    if not isinstance(value, Real) or not lowest <= float(value) <= highest or not math.isfinite(value):
        bounds = f" from {lowest:g} to {highest:g}" if math.isfinite(lowest) and math.isfinite(highest) else ""
        raise InputError(f"{what} is {value!r}; give a finite number{bounds}.")
    return float(value)


def whole_number(what: str, value: Any, lowest: int, highest: int) -> int:
    """`value` as an integer within these bounds."""
    if isinstance(value, bool) or not isinstance(value, Real) or not lowest <= float(value) <= highest or value % 1:
        raise InputError(f"{what} is {value!r}; give a whole number from {lowest:,} to {highest:,}.")
    return int(float(value))


def code_of(what: str, name: object, names: Sequence[str]) -> int:
    """The place of `name` among `names`."""
    if not isinstance(name, str) or name not in names:
        raise unknown_name(what, name, names)
    return names.index(name)
