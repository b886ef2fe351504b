import dataclasses
import inspect

from isoloom.engine_bridge import api, conformance
from support.doc_blocks import code, table
from support.doc_strings import attribute_docs, attributes, members

PRIVATE = ("enum", "known", "derived", "labels")
NOT_NOTED = (*PRIVATE, "inputs", "kind")
"""The page explains these two itself, without the private names."""


def declaration(cls):
    """Its call with the defaults, what it is, and each argument that has more to say."""
    fields = [each for each in dataclasses.fields(cls) if each.name not in PRIVATE]
    call = ", ".join(each.name + default_of(each) for each in fields).replace("'", '"')
    notes = [
        f"- `{name}`: {' '.join(doc.split())}" for name, doc in attribute_docs(cls).items() if name not in NOT_NOTED
    ]
    opening = f"**`{cls.__name__}({call})`**\n\n{' '.join(inspect.getdoc(cls).split())}"
    return "\n\n".join(filter(None, (opening, "\n".join(notes))))


def default_of(field):
    if field.default_factory is not dataclasses.MISSING:
        return f"={field.default_factory()!r}"
    return "" if field.default is dataclasses.MISSING else f"={field.default!r}"


def engine():
    return members(api.Engine, ("restore", "sample", "map_pool", "visible", "make_art", "warm_up"))


def checks():
    rows = [
        (code(check.__name__), code(need) if need else "", check.__doc__) for check, need in conformance._NEEDS.items()
    ]
    return table(["Check", "Needs", "Holds that"], rows)


def tokens():
    return "\n\n".join(map(declaration, (api.TokenTable, api.Input, api.Target, api.Near, api.Grid, api.Lines)))


def annotations():
    return attributes(api.Annotations)
