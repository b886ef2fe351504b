import importlib
import inspect

from support.doc_blocks import code, linked
from support.public_names import constructor_parameters, declared_members, documented_modules

WITH_MEMBERS = {
    getattr(importlib.import_module(module), name) for module, names in declared_members().items() for name in names
}


def summary(thing):
    """Dataclasses and named tuples make up a docstring from their fields."""
    line = inspect.cleandoc(thing.__doc__ or "").partition("\n\n")[0].replace("\n", " ")
    return "" if line.startswith(f"{thing.__name__}(") else linked(line)


def call(name, parameters):
    bare = [each.replace(annotation=each.empty, default=each.empty) for each in parameters]
    return code(f"{name}{inspect.Signature(bare)}")


def class_item(name, cls, public, own):
    parameters = constructor_parameters(cls, public) if public.is_built_by_users else []
    arguments, members = {each.name for each in parameters}, [each for each in own if each != "__init__"]
    listed = [f"those of `{base.__name__}`" for base in cls.__mro__[1:] if base in WITH_MEMBERS][:1]
    if arguments and arguments <= {*members}:
        listed.append("its arguments")
        members = [each for each in members if each not in arguments]
    listed += map(code, members)
    title = call(name, parameters) if parameters else code(name)
    return " ".join(filter(None, (f"- {title}.", summary(cls), listed and f"Members: {', '.join(listed)}.")))


def section(module, names):
    imported, items, others = importlib.import_module(module), [], []
    for name, public in names.items():
        thing = getattr(imported, name)
        if inspect.isfunction(thing):
            items.append(f"- {call(name, inspect.signature(thing).parameters.values())}. {summary(thing)}")
        elif inspect.isclass(thing) and thing.__module__.startswith("isoloom."):
            items.append(class_item(name, thing, public, declared_members()[module].get(name, ())))
        else:
            others.append(name)
    items += [f"- {code(*others)}."] * bool(others)
    return "\n".join([f"### `{module}`", "", summary(imported), "", *items])


def modules():
    return "\n\n".join(section(module, names) for module, names in documented_modules().items())
