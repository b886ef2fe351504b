"""Tokens that carry a loss, each with its neighbours, kept in memory so that a step can draw any of them.

A row is one subject of an `Example`. Rows count through its tables in order.
"""

import hashlib
from collections.abc import Iterable, Sequence

import numpy as np
import torch

from isoloom.engine_bridge.tokens.declaration import Indices
from isoloom.pipeline.simulator.examples import Example, Inputs, PairInputs, TokenInputs


def count(example: Example) -> int:
    return sum(labels.shape[1] for labels in example.labels.values())


def with_codes(example: Example, dtype: torch.dtype) -> Example:
    """Codes are kept as bytes, and the network reads them as int64."""
    tokens = {name: each._replace(codes=each.codes.to(dtype)) for name, each in example.inputs.tokens.items()}
    return example._replace(inputs=example.inputs._replace(tokens=tokens))


def take(example: Example, rows: Indices) -> Example:
    """These rows in ascending order, and only the other tokens that they attend to."""
    subjects, first, rows = {}, 0, np.unique(rows)
    for name, labels in example.labels.items():
        subjects[name] = rows[(rows >= first) & (rows < first + labels.shape[1])] - first
        first += labels.shape[1]
    near = {}
    for name, pairs in example.inputs.pairs.items():
        own = subjects[name.partition("/")[0]]
        start, stop = (pairs.owners.numpy().searchsorted(own, side) for side in ("left", "right"))
        owners = np.repeat(np.arange(len(own)), stop - start)
        near[name] = owners, torch.from_numpy(np.arange(len(owners)) - owners.searchsorted(owners) + start[owners])
    tokens, chosen = {}, {}
    for table, own in subjects.items():
        others = {name: example.inputs.pairs[name].others[near[name][1]] for name in near if name.endswith(f"/{table}")}
        kept = np.concatenate([own, np.setdiff1d(np.concatenate([*others.values()]), own)])
        order, whole = np.argsort(kept), example.inputs.tokens[table]
        codes, numbers = (each.index_select(0, torch.from_numpy(kept)) for each in whole[:2])
        tokens[table] = TokenInputs(codes, numbers, whole.samples[own])
        for name, places in others.items():
            owners, at = near[name]
            renumbered = torch.from_numpy(order[kept[order].searchsorted(places.numpy())])
            chosen[name] = PairInputs(torch.from_numpy(owners), renumbered, example.inputs.pairs[name].offsets[at])
    labels, weights = ({name: each[name][:, subjects[name]] for name in subjects} for each in example[1:])
    return Example(Inputs(tokens, chosen), labels, weights)


def join(examples: Sequence[Example]) -> Example:
    tokens, places, firsts = {}, {}, {}
    for table in examples[0].labels:
        parts = [each.inputs.tokens[table] for each in examples]
        sizes = [len(part.codes) for part in parts]
        is_other = torch.cat([torch.arange(len(part.codes)) >= len(part.samples) for part in parts])
        order = is_other.argsort(stable=True)
        codes, numbers, samples = map(torch.cat, zip(*parts, strict=True))
        tokens[table], places[table] = TokenInputs(codes[order], numbers[order], samples), order.argsort().split(sizes)
        firsts[table] = np.cumsum([0, *(len(part.samples) for part in parts)])
    pairs = {}
    for name in examples[0].inputs.pairs:
        own, other = name.split("/")
        moved = (
            (part.owners + first, place[part.others], part.offsets)
            for each, first, place in zip(examples, firsts[own], places[other], strict=False)
            for part in [each.inputs.pairs[name]]
        )
        pairs[name] = PairInputs(*map(torch.cat, zip(*moved, strict=True)))
    labels = {table: torch.cat([each.labels[table] for each in examples], 1) for table in tokens}
    weights = {table: torch.cat([each.weights[table] for each in examples], 1) for table in tokens}
    return Example(Inputs(tokens, pairs), labels, weights)


def digest(examples: Iterable[Example]) -> str:
    """Of all that a network reads and learns from. Those are whole numbers, so every machine gets the same."""
    hashed = hashlib.sha256()
    for (tokens, pairs), labels, weights in examples:
        for tensors in (*tokens.values(), *(pairs[name] for name in sorted(pairs)), labels.values(), weights.values()):
            for tensor in tensors:
                hashed.update(tensor.numpy().tobytes())
    return hashed.hexdigest()[:16]
