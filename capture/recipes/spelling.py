"""Numbers and names as people write them."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal

from ...engine_bridge.errors import unknown_name
from ...scenarios.definition import plain_name

_MULTIPLIERS = {"": 1, "k": 10**3, "m": 10**6}
_NUMBER = re.compile(r"([+-]?\d{1,30}(?:\.\d{1,30})?(?:e[+-]?\d{1,2})?) ?([km]?)")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([, '’])\d{3}(\1\d{3})*")
_DOT_AS_SEPARATOR = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}")


class WrittenFloat(float):
    """Remembers its text, since `10.000` is ten to some people and ten thousand to others."""

    def __init__(self, text: str) -> None:
        self.text = text


def whole_number(value: object) -> int:
    """Reads `10000`, `1e4`, `"10k"` and `"10,000"` alike."""
    text = unicodedata.normalize("NFKC", getattr(value, "text", str(value))).strip().lower().replace("_", "")
    if _DOT_AS_SEPARATOR.fullmatch(text):
        raise ValueError("a dot could mean decimals or thousands; write a whole number without it")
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


def match_name(what: str, name: object, known: Iterable[str]) -> str:
    """The one of `known` that `name` spells, or an error that suggests the nearest."""
    choices = list(known)
    if str(name) in choices:
        return str(name)
    alike = [choice for choice in choices if plain_name(choice) == plain_name(name)]
    if len(alike) != 1:
        raise unknown_name(what, plain_name(name), choices)
    return alike[0]
