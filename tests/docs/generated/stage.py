import inspect

import isoloom.scenarios as api
from support.doc_blocks import code, linked, table
from support.doc_strings import arguments, members
from support.public_names import declared_members

MEMBERS = declared_members()["isoloom.scenarios"]


def calls(name):
    """Attributes that only instances have are described on the page."""
    cls = getattr(api, name)
    described = [each for each in MEMBERS[name] if not isinstance(getattr(cls, each, None), str | int | float | None)]
    return linked(members(cls, described, "Call"))


def decorator():
    summary = inspect.getdoc(api.scenario).partition("\n")[0]
    return f"`@scenario(...)`. {summary}\n\n{linked(arguments(api.scenario))}"


def any_engine():
    return calls("BaseStage")


def our_game():
    return calls("Stage")


def actors():
    return calls("Actor")


def spots():
    return f"{calls('Spot')}\n\n`turned(direction, eighths)`. {api.turned.__doc__}"


def moments():
    return calls("Moment")


def names():
    def shown(value):
        if isinstance(value, tuple):
            return code(*value)
        return value if isinstance(value, int) else ", ".join(f"`{each}` for `{key}`" for key, each in value.items())

    return table(["Name", "Value"], ((code(name), shown(getattr(api, name))) for name in api.__all__ if name.isupper()))
