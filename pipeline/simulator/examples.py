"""Turns a batch into what the `raw` network reads and learns from. It follows the schema, and knows no game."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...datasets.corpora.batches import Batch, TokenRows
from ...engine_bridge.errors import InputError
from ...engine_bridge.tokens.declaration import LABEL, Indices, Input, Near
from .schema import Schema, TableSchema

Weights: TypeAlias = Mapping[str, NDArray[Any]]
"""By table, each token's factor in the loss. A token with 0 is only ever a neighbour."""
Selector: TypeAlias = Callable[[Batch, np.random.Generator], Weights]


class TokenInputs(NamedTuple):
    """One table's subjects, then its other tokens that are near some subject."""

    codes: Tensor
    """[tokens, inputs that are codes]"""
    numbers: Tensor
    """[tokens, inputs that are numbers]"""
    samples: Tensor
    """[subjects]: the sample that each is from."""


class PairInputs(NamedTuple):
    owners: Tensor
    """[pairs]: a subject of one table."""
    others: Tensor
    """[pairs]: a token near it."""
    offsets: Tensor
    """[pairs, 2 + relative columns]: the other's less the owner's."""


class Inputs(NamedTuple):
    tokens: dict[str, TokenInputs]
    pairs: dict[str, PairInputs]
    """By `pair_name`."""


class Example(NamedTuple):
    inputs: Inputs
    labels: dict[str, Tensor]
    """By table, [heads, subjects]."""
    weights: dict[str, Tensor]
    """The same; 0 where the label is unknown."""


def pair_name(table: TableSchema, near: Near) -> str:
    return f"{table.name}/{near.table}"


def token_columns(table: TableSchema, history: int) -> tuple[list[int], int]:
    """How many classes each of a token's codes has, and how many numbers it has."""
    columns = token_inputs(table, history)
    return [each.classes for each in columns if each.classes], sum(not each.classes for each in columns)


def token_inputs(table: TableSchema, history: int) -> tuple[Input, ...]:
    past = (Input("existed", 2), *table.past, *map(Input, table.position))
    return (*table.inputs, *past * (history - 1))


def make_inputs(schema: Schema, batch: Batch, subjects: Mapping[str, Indices] | None = None) -> Inputs:
    """For these rows of each table, or for all. It reads no label."""
    tables = {table.name: table for table in schema}
    if lacking := sorted(tables.keys() - batch.tables.keys()):
        raise InputError(f"The model reads the table {lacking[0]!r}, which this corpus lacks. Train one on it.")
    subjects = subjects or {name: np.arange(len(batch.tables[name].now)) for name in tables}
    found = [
        (table, near, *_nearest(batch, table, subjects[table.name], tables[near.table], near))
        for table in schema
        for near in table.near
    ]
    tokens, places = {}, {}
    for name, table in tables.items():
        is_extra = np.zeros(len(batch.tables[name].now), bool)
        for _, near, _, others, _ in found:
            if near.table == name:
                is_extra[others] = True
        is_extra[subjects[name]] = False
        rows = np.concatenate([subjects[name], np.flatnonzero(is_extra)])
        places[name] = np.zeros(len(is_extra), np.int64)
        places[name][rows] = np.arange(len(rows))
        arrays = (*_token_values(table, batch.tables[name], rows), batch.tables[name].sample[subjects[name]])
        tokens[name] = TokenInputs(*map(torch.from_numpy, arrays))
    pairs = {
        pair_name(table, near): PairInputs(*map(torch.from_numpy, (owners, places[near.table][others], offsets)))
        for table, near, owners, others, offsets in found
    }
    return Inputs(tokens, pairs)


def make_example(schema: Schema, select: Selector, batch: Batch, random: np.random.Generator) -> Example:
    chosen, subjects, labels, weights = select(batch, random), {}, {}, {}
    for table in schema:
        values, known = labels_of(table, batch.tables[table.name])
        factors = batch.loss_weights(table.name, chosen[table.name])
        rows = subjects[table.name] = np.flatnonzero((factors > 0) & known.any(0))
        for each in (each for each in table.inputs if each.classes):
            codes = batch.tables[table.name].column(each.name)[rows]
            if len(codes) and not 0 <= codes.min() <= codes.max() < each.classes:
                raise InputError(f"`{table.name}.{each.name}` holds codes beyond its {each.classes} `classes`.")
        labels[table.name] = torch.from_numpy(values[:, rows] * known[:, rows])
        weights[table.name] = torch.from_numpy((known[:, rows] * factors[rows]).astype(np.float32))
    return Example(make_inputs(schema, batch, subjects), labels, weights)


def labels_of(table: TableSchema, tokens: TokenRows) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """[heads, tokens]: the labels, and whether each is known."""
    values = np.zeros((len(table.heads), len(tokens.now)))
    known = np.zeros(values.shape, bool)
    for row, head in enumerate(table.heads):
        name = LABEL + head.target.name
        if tokens.has(name):
            values[row], known[row] = tokens.now[name], tokens.now[LABEL + head.target.known]
        if head.target.kind == "class" and ((values[row] < 0) | (values[row] >= head.size))[known[row]].any():
            raise InputError(f"`{table.name}.{head.target.name}` holds codes beyond its {head.size} `classes`.")
    return values, known


def select_changing(schema: Schema, ordinary: float, batch: Batch, random: np.random.Generator) -> Weights:
    """All tokens but those that have stood still and stay as they are. A few of those stand for the rest."""
    weights = {}
    for table in schema:
        tokens = batch.tables[table.name]
        is_still = np.ones(len(tokens.now), bool)
        for axis in table.position:
            is_still &= ((tokens.past[axis] == tokens.now[axis][:, None]) | ~tokens.existed).all(1)
        for target in (head.target for head in table.heads):
            is_still &= tokens.column(LABEL + target.name) == (0 if target.change else tokens.column(target.name))
        weights[table.name] = np.where(is_still, (random.random(len(is_still)) < ordinary) / ordinary, 1)
    return weights


def _token_values(table: TableSchema, tokens: TokenRows, rows: Indices) -> tuple[NDArray[Any], NDArray[Any]]:
    """In the order of `token_columns`."""
    now = tokens._replace(now=tokens.now.take(rows), map={name: each[rows] for name, each in tokens.map.items()})
    columns = [(each, now.column(each.name)) for each in table.inputs]
    for past, existed in zip(tokens.past.take(rows, axis=0).T, tokens.existed[rows].T, strict=True):
        columns += [(Input("existed", 2), existed)]
        columns += [(each, now._replace(now=past).column(each.name)) for each in table.past]
        for axis in table.position:
            columns.append((Input(axis, unit=table.unit), (past[axis].astype(float) - now.now[axis]) * existed))
    codes = [np.minimum(values.astype(np.int64).clip(0), each.classes - 1) for each, values in columns if each.classes]
    numbers = [values / each.unit for each, values in columns if not each.classes]
    return _side_by_side(codes, len(rows), np.int64), _side_by_side(numbers, len(rows), np.float32)


def _side_by_side(columns: list[NDArray[Any]], rows: int, dtype: type) -> NDArray[Any]:
    return np.ascontiguousarray(np.array(columns, dtype).reshape(len(columns), rows).T)


def _nearest(
    batch: Batch, table: TableSchema, subjects: Indices, other_table: TableSchema, near: Near
) -> tuple[Indices, Indices, NDArray[np.float32]]:
    """Each pair's place among the subjects, its row in the other table, and its offsets."""
    mine, theirs = batch.tables[table.name], batch.tables[near.table]
    first, last = (theirs.sample.searchsorted(mine.sample[subjects], side) for side in ("left", "right"))
    counts = last - first
    owners = np.repeat(np.arange(len(subjects)), counts)
    others = np.arange(len(owners)) + np.repeat(first - (np.cumsum(counts) - counts), counts)
    dx, dy = (
        (theirs.now[there] / other_table.unit)[others] - (mine.now[here][subjects] / table.unit)[owners]
        for here, there in zip(table.position, other_table.position, strict=True)
    )
    distance = np.maximum(abs(dx), abs(dy))
    kept = np.flatnonzero(distance <= near.within)
    if near.table == table.name:
        kept = kept[others[kept] != subjects[owners[kept]]]
    kept = kept[np.lexsort((distance[kept], owners[kept]))]
    kept = kept[np.arange(len(kept)) - owners[kept].searchsorted(owners[kept]) < near.most]
    owners, others = owners[kept], others[kept]
    relative = [
        (theirs.column(each.name)[others].astype(float) - mine.column(each.name)[subjects[owners]]) / each.unit
        for each in table.relative
    ]
    return owners, others, _side_by_side([dx[kept], dy[kept], *relative], len(kept), np.float32)
