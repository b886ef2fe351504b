"""Names as people write them."""

from collections.abc import Iterable

from ...engine_bridge.errors import unknown_name
from ...scenarios.definition import plain_name


def match_name(what: str, name: object, known: Iterable[str]) -> str:
    """The one of `known` that `name` spells, or an error that suggests the nearest."""
    choices = list(known)
    if str(name) in choices:
        return str(name)
    alike = [choice for choice in choices if plain_name(choice) == plain_name(name)]
    if len(alike) != 1:
        raise unknown_name(what, plain_name(name), choices)
    return alike[0]
