"""The `raw` transformer. Each declared token attends to those near it; all its sizes come from the schema."""

import itertools
import math
from typing import Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn import functional

from ...datasets.corpora.spec import MAX_HISTORY
from ..settings import Settings
from ..training.vocabulary import Coded
from .examples import Inputs, pair_name, token_columns, token_inputs
from .schema import Schema

SCALES = (1, 2, 8, 32, 128, 512)
PERIODS = (32, 64, 128, 256)
"""Every number is encoded alike: clipped at each of the scales, and as a phase of each of the periods."""
_CODE_GAIN = 4.0
"""A code sets one feature and a number many, so this gives them a like share of a token."""
_SCORE_LIMIT = 20.0


class SimulatorShape(Settings):
    layers: int = Field(ge=1, le=128)
    """Transformer layers."""
    width: int = Field(ge=8, le=8192)
    """The size of a token's vector. It must be a multiple of `heads`."""
    heads: int = Field(ge=1)
    """Attention heads."""
    expansion: int = Field(ge=1, le=16)
    """How many times wider the feed-forward layers are."""
    history: int = Field(default=4, ge=1, le=MAX_HISTORY)
    """The steps that a token holds. It must equal the corpus's."""

    @model_validator(mode="after")
    def _heads_fit(self) -> Self:
        if self.width % self.heads:
            raise ValueError("`width` must be a multiple of `heads`")
        return self


class Network(nn.Module):
    """`RawNetwork`, or one that was made for an engine."""

    def __init__(self, shape: SimulatorShape) -> None:
        super().__init__()
        self.shape = shape

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device


class RawNetwork(Network):
    def __init__(self, shape: SimulatorShape, schema: Schema) -> None:
        super().__init__(shape)
        self.schema, width = schema, shape.width
        self._relations = [(table, near) for table in schema for near in table.near]
        self.embeddings = nn.ModuleList(_Embedding(*token_columns(table, shape.history), width) for table in schema)
        self.token = FeedForward(width, 1)
        self.offsets = nn.ModuleList(_Embedding([], 2 + len(table.relative), width) for table, _ in self._relations)
        self.owner, self.other = (nn.Linear(width, width, bias=False) for _ in range(2))
        self.pair = nn.Sequential(FeedForward(width, 1), FeedForward(width, 1))
        self.blocks = nn.ModuleList(Block(shape) for _ in range(shape.layers))
        self.heads = nn.ModuleList(nn.Linear(width, sum(head.outputs for head in each.heads) or 1) for each in schema)

    @property
    def coded(self) -> dict[str, Coded]:
        coded = {}
        for number, table in enumerate(self.schema):
            codes = [each for each in token_inputs(table, self.shape.history) if each.classes]
            runs = [(each.enum, 1 if each.enum else each.classes) for each in codes]
            numbers = len(self.get_parameter(f"embeddings.{number}.gains"))
            coded[f"embeddings.{number}.linear.weight"] = Coded(1, [*runs, (None, numbers)])
        return coded

    def forward(self, inputs: Inputs) -> dict[str, Tensor]:
        """By table, [the outputs of all its heads, subjects]."""
        tables = [inputs.tokens[table.name] for table in self.schema]
        embedded = [embed(each.codes, each.numbers) for embed, each in zip(self.embeddings, tables, strict=True)]
        tokens = self.token(torch.cat(embedded).float())
        counts = [len(each.samples) for each in tables]
        subjects = torch.cat([part[:n] for part, n in zip(tokens.split([*map(len, embedded)]), counts, strict=True)])

        names = [table.name for table in self.schema]
        first_token = dict(zip(names, itertools.accumulate(map(len, embedded), initial=0), strict=False))
        first_subject = dict(zip(names, itertools.accumulate(counts, initial=0), strict=False))
        nobody = tokens.new_zeros(0, dtype=torch.int64)
        offsets, owners, others = [tokens[:0]], [nobody], [nobody]
        for embed, (table, near) in zip(self.offsets, self._relations, strict=True):
            given = inputs.pairs[pair_name(table, near)]
            offsets.append(embed(None, given.offsets).float())
            owners.append(given.owners + first_subject[table.name])
            others.append(given.others + first_token[near.table])
        owner = torch.cat(owners)
        ends = self.owner(subjects).index_select(0, owner) + self.other(tokens).index_select(0, torch.cat(others))
        pairs = normed(self.pair(torch.cat(offsets) + ends))

        for block in self.blocks:
            subjects = block(subjects, pairs, owner)
        parts = zip(names, self.heads, torch.split(normed(subjects), counts), strict=True)
        # With the classes down the columns, a softmax runs along whole rows, which is far quicker on a CPU.
        return {name: heads(rows).float().T.contiguous() for name, heads, rows in parts}


class _Embedding(nn.Module):
    """From codes, one-hot, and from numbers, to [rows, width]."""

    def __init__(self, classes: list[int], numbers: int, width: int) -> None:
        super().__init__()
        self._classes, self._firsts = sum(classes), [*itertools.accumulate(classes, initial=0)][:-1]
        # A column's gains let training turn down, in a few steps, the scales and periods that are only noise in it.
        self.gains = nn.Parameter(
            torch.tensor([2.0] * len(SCALES) + [1.0] * 2 * len(PERIODS)).repeat_interleave(numbers)
        )
        self.linear = nn.Linear(self._classes + len(self.gains), width)
        with torch.no_grad():
            self.linear.weight[:, : self._classes] = 0  # A code that training never shows then adds nothing.

    def forward(self, codes: Tensor | None, numbers: Tensor) -> Tensor:
        phases = [numbers * (2 * math.pi / period) for period in PERIODS]
        clipped = [(numbers / scale).clamp(-1, 1) for scale in SCALES]
        hot = numbers.new_zeros(len(numbers), self._classes)
        if codes is not None:
            hot.scatter_(1, codes + codes.new_tensor(self._firsts), 1.0)
        features = torch.cat([hot, *clipped, *map(torch.sin, phases), *map(torch.cos, phases)], 1)
        gains = functional.pad(self.gains, (self._classes, 0), value=_CODE_GAIN)
        return functional.linear(features, self.linear.weight * gains, self.linear.bias)


class Block(nn.Module):
    """Attention from [subjects, width] to each one's own rows of [pairs, width], with no padding."""

    def __init__(self, shape: SimulatorShape) -> None:
        super().__init__()
        self._heads = (shape.heads, shape.width // shape.heads)
        self.query, self.key, self.value, self.out = (nn.Linear(shape.width, shape.width, bias=False) for _ in range(4))
        self.feed_forward = FeedForward(shape.width, shape.expansion)

    def forward(self, subjects: Tensor, pairs: Tensor, owners: Tensor) -> Tensor:
        queries = self.query(normed(subjects)).index_select(0, owners)
        scores = (queries * self.key(pairs)).unflatten(1, self._heads).sum(2).float() / self._heads[1] ** 0.5
        # Bounded scores need no running maximum. The 1 in each total lets a subject attend to nothing.
        weights = (_SCORE_LIMIT * torch.tanh(scores / _SCORE_LIMIT)).exp()
        totals = weights.new_ones(len(subjects), self._heads[0]).index_add(0, owners, weights)
        values = self.value(pairs).unflatten(1, self._heads) * (weights / totals.index_select(0, owners))[..., None]
        attended = torch.zeros_like(subjects).index_add(0, owners, values.flatten(1))
        updated: Tensor = self.feed_forward(subjects + self.out(attended))
        return updated


class FeedForward(nn.Module):
    def __init__(self, width: int, expansion: int) -> None:
        super().__init__()
        self.gate, self.up = nn.Linear(width, expansion * width), nn.Linear(width, expansion * width)
        self.down = nn.Linear(expansion * width, width, bias=False)

    def forward(self, rows: Tensor) -> Tensor:
        given = normed(rows)
        updated: Tensor = rows + self.down(functional.relu(self.gate(given)) * self.up(given))
        return updated


def normed(rows: Tensor) -> Tensor:
    return functional.layer_norm(rows, rows.shape[-1:])
