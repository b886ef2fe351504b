"""Tables for the manual, made from signatures and docstrings."""

import ast
import inspect
import itertools
import json
import re
import textwrap

from support.doc_blocks import code, table


def _syntax(thing):
    return ast.parse(textwrap.dedent(inspect.getsource(thing))).body[0]


def _typed(value):
    """A default as a user would type it."""
    return json.dumps(value) if isinstance(value, str) else repr(value)


def signature(function, name=None):
    """Without `self` and the annotations."""
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    bare = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])
    return f"{name or function.__name__}{bare}".replace("'", '"')


def arguments(function):
    """From its docstring's `Args:`, which must describe every parameter. Several names may share a line."""
    entries = re.findall(
        r"(?ms)^    (\w[\w, ]*): (.*?)(?=^    \w|\Z)", inspect.getdoc(function).partition("Args:\n")[2]
    )
    parameters = {name: each for name, each in inspect.signature(function).parameters.items() if name != "self"}
    assert sorted(name for names, _ in entries for name in names.split(", ")) == sorted(parameters), function

    def row(names, text):
        defaults = (parameters[name].default for name in names)
        shown = dict.fromkeys(_typed(each) for each in defaults if each not in (None, inspect.Parameter.empty))
        return code(*names), code(*shown), text

    return table(["Argument", "Default", "Meaning"], [row(names.split(", "), text) for names, text in entries])


def attribute_docs(cls):
    """The string that follows each attribute, by the attribute's name. Those of its base classes come first."""
    return {
        attribute.target.id: inspect.cleandoc(after.value.value)
        for base in reversed(cls.__mro__)
        if base.__module__.startswith("isoloom.")
        for attribute, after in itertools.pairwise(_syntax(base).body)
        if isinstance(attribute, ast.AnnAssign) and isinstance(after, ast.Expr)
    }


def attributes(cls, headings=("Field", "Meaning"), without=()):
    """Those that have a docstring."""
    return table(headings, [(code(name), doc) for name, doc in attribute_docs(cls).items() if name not in without])


def members(cls, names=None, heading="Method"):
    """These methods and properties, or all the public ones that the class itself defines and documents."""
    own = (name for name, each in vars(cls).items() if callable(each) or isinstance(each, property))
    chosen = names or [name for name in own if not name.startswith("_") and vars(cls)[name].__doc__]

    def row(name):
        member = getattr(cls, name)
        return code(signature(member, name) if callable(member) else name), member.__doc__ or ""

    return table([heading, "Meaning"], map(row, chosen))


def settings(group, tables):
    """The keys in these tables of a group of settings. A key with no default of its own has the preset's."""
    rows = []
    for name in tables:
        model = group.model_fields[name].annotation
        for key, field in model.model_fields.items():
            default = None if field.is_required() else field.get_default(call_default_factory=True)
            shown = "" if default in (None, {}) else code(json.dumps(default))
            rows.append((code(f"{name}.{key}"), shown, field.description or attribute_docs(model).get(key, "")))
    return table(["Key", "Default", "Meaning"], rows)
