"""Carries weights from one vocabulary to another, by name. A name that is new starts at zero, and so adds nothing.

A module whose weights have an entry for each code says so in its attribute `coded`, a dictionary of `Coded` by name.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from torch import Tensor, nn

Words: TypeAlias = Mapping[str, Sequence[str]]


class Coded(NamedTuple):
    axis: int
    runs: Sequence[tuple[str | None, int]]
    """What lies along it in turn: so many entries for each code of an enumeration, or with None, so many in all."""


def coded_weights(model: nn.Module) -> dict[str, Coded]:
    modules = ((f"{path}." * bool(path), getattr(module, "coded", {})) for path, module in model.named_modules())
    return {path + name: coded for path, own in modules for name, coded in own.items()}


def coded_enumerations(model: nn.Module) -> set[str]:
    return {enum for coded in coded_weights(model).values() for enum, _ in coded.runs if enum}


def carried_over(tensors: Mapping[str, Tensor], model: nn.Module, old: Words, new: Words) -> dict[str, Tensor]:
    """The tensors of a model of the `old` vocabulary, for this one. One of any other shape is left as it is."""
    carried = dict(tensors)
    for name, coded in coded_weights(model).items():
        was = {entry: place for place, entry in enumerate(_entries(coded, {**new, **old}))}
        if name in tensors and tensors[name].shape[coded.axis] == len(was):
            rows, entries = tensors[name].movedim(coded.axis, 0), list(_entries(coded, new))
            kept = [place for place, entry in enumerate(entries) if entry in was]
            grown = rows.new_zeros(len(entries), *rows.shape[1:])
            grown[kept] = rows[[was[entries[place]] for place in kept]]
            carried[name] = grown.movedim(0, coded.axis)
    return carried


def _entries(coded: Coded, vocabulary: Words) -> Iterator[tuple[int, str, int]]:
    for run, (enum, count) in enumerate(coded.runs):
        yield from ((run, word, place) for word in (vocabulary[enum] if enum else [""]) for place in range(count))
