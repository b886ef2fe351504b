"""Numbers as people write them, in files and on the command line."""

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from typing import Annotated, Any, get_args, get_origin

AMBIGUOUS = "a dot could mean decimals or thousands; write a whole number without it"

_MULTIPLIERS = {"": 1, "k": 10**3, "m": 10**6}
_NUMBER = re.compile(r"([+-]?\d{1,30}(?:\.\d{1,30})?(?:e[+-]?\d{1,2})?) ?([km]?)")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([, '’])\d{3}(\1\d{3})*")
_DOT_AS_SEPARATOR = re.compile(r"[+-]?[1-9]\d{0,2}(\.\d{3})+")


class WrittenFloat(float):
    """Remembers its text, since `10.000` is ten to some people and ten thousand to others."""

    def __init__(self, text: str) -> None:
        self.text = text


def as_written(value: object) -> str:
    """For a message."""
    return value.text if isinstance(value, WrittenFloat) else repr(value)


def is_ambiguous(value: object) -> bool:
    """Whether, as a count, it could mean two numbers. A float that a program computed never does."""
    return isinstance(value, WrittenFloat | str) and bool(_DOT_AS_SEPARATOR.fullmatch(_plain_text(value)))


def whole_number(value: object) -> int:
    """Reads `10000`, `1e4`, `"10k"` and `"10,000"` alike."""
    if is_ambiguous(value):
        raise ValueError(AMBIGUOUS)
    text = _plain_text(value)
    written = _NUMBER.fullmatch(re.sub("[, '’]", "", text) if _GROUPED.fullmatch(text) else text)
    number = Decimal(written[1]) * _MULTIPLIERS[written[2]] if written else None
    if number is None or number != int(number):
        raise ValueError('give a whole number, such as 400, 10_000, 1e4 or "10k"')
    return int(number)


def real_number(value: object) -> float:
    """Reads `0.8`, `"0.8"` and `"80%"` alike."""
    text = str(value).strip()
    try:
        return float(Decimal(text[:-1]) / 100) if text.endswith("%") else float(text)
    except (ValueError, ArithmeticError):
        raise ValueError('give a number, such as 0.8 or "80%"') from None


def read_counts(value: Any, annotation: Any) -> Any:
    """For a field whose type holds only integers, the value with each number read by `whole_number`."""
    if set(_leaf_types(annotation)) - {type(None), ...} != {int}:
        return value
    if isinstance(value, dict):
        return {key: read_counts(item, int) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [read_counts(item, int) for item in value]
    return None if value is None else whole_number(value)


def _leaf_types(annotation: Any) -> Iterator[Any]:
    origin, parts = get_origin(annotation), get_args(annotation)
    for part in parts[:1] if origin is Annotated else parts[1:] if origin is dict else parts:
        yield from _leaf_types(part)
    if origin is None:
        yield annotation


def _plain_text(value: object) -> str:
    text = value.text if isinstance(value, WrittenFloat) else str(value)
    return unicodedata.normalize("NFKC", text).strip().lower().replace("_", "")
