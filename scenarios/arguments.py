"""Checks and limits on what an author passes in. Compiled code trusts its arguments, so all must be checked."""

import contextlib
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..engine_bridge.errors import InputError, unknown_name

MAX_VIEWS = 16
MAX_TICK_LIMIT = 108_000

_NUMBERS = (int, float, np.integer, np.floating)
_LARGEST = 1e300


def number(what: str, value: Any, lowest: float = -_LARGEST, highest: float = _LARGEST) -> float:
    """`value` as a finite number within these bounds."""
    if (
        not isinstance(value, _NUMBERS)
        or not lowest <= (value.item() if isinstance(value, np.generic) else value) <= highest
    ):
        bounds = f" from {lowest:,} to {highest:,}" if highest < _LARGEST else ""
        raise InputError(f"{what} is {value!r}; give a finite number{bounds}.")
    return float(value)


def whole_number(what: str, value: Any, lowest: int, highest: int) -> int:
    """`value` as an integer within these bounds."""
    if isinstance(value, bool) or not isinstance(value, _NUMBERS) or not lowest <= value <= highest or value % 1:
        raise InputError(f"{what} is {value!r}; give a whole number from {lowest:,} to {highest:,}.")
    return int(value)


def code_of(what: str, name: object, names: Sequence[str]) -> int:
    """The place of `name` among `names`."""
    if not isinstance(name, str) or name not in names:
        raise unknown_name(what, name, names)
    return names.index(name)


def flag(what: str, value: Any) -> bool:
    """Python would take any text for true, even "no"."""
    if not (value is None or isinstance(value, (*_NUMBERS, np.bool_))):
        raise InputError(f"{what} is {value!r}; give True or False.")
    return bool(value)


def check_callback(what: str, function: Any, *arguments: str) -> None:
    """Refuse what cannot be called with these arguments, here and not on some later tick."""
    try:
        with contextlib.suppress(ValueError):  # Some built-in functions do not say what they take.
            inspect.signature(function).bind(*arguments)
    except TypeError:
        example = f"lambda {', '.join(arguments)}".strip()
        raise InputError(f"{what} takes a function such as `{example}: ...`, not {function!r}.") from None


def usage(function: Callable[..., Any]) -> str:
    """How it is called, as in `hold(direction=None, *, ticks=None)`."""
    own = (each for each in inspect.signature(function).parameters.values() if each.name not in ("self", "_cls"))
    return f"{function.__name__}{inspect.Signature([each.replace(annotation=each.empty) for each in own])}"
