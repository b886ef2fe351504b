"""The held-out steps, and a network's error rates on them."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray

from isoloom.datasets.corpora.batches import Batch
from isoloom.engine_bridge.iso.codes import Branch
from isoloom.pipeline.simulator.examples import Example, Weights
from isoloom.pipeline.simulator.heads import raw_decisions
from isoloom.pipeline.simulator.network import RawNetwork

from .design import OBSTRUCTIONS, STAGED, Design
from .recording import examples_of, record, samples_of
from .rows import count, join, take, with_codes

Cases: TypeAlias = dict[str, Example]
"""Named `natural/KIND`, `staged/SCENARIO`, `ordinary` and `easy`."""
UNSCORED = "anim_phase"
"""A wrong phase changes a picture and nothing that follows."""
KINDS = (*OBSTRUCTIONS, "wound")
_ROWS_AT_ONCE = 2_048


def held_out(folder: Path, design: Design, split: str) -> Cases:
    natural, staged = (each if split == "test" else each // 3 for each in design.test_segments)
    quotas = {"play": natural} | {f"staged_{name}": staged for name in STAGED}
    dataset = record(folder, quotas, design.held_out_seed, split, design.map_pool)
    play, random = samples_of(dataset, "play", split), np.random.default_rng(0)

    def some(batch: Batch, easy: bool) -> Weights:
        drawn = {name: random.random(len(each.now)) < design.ordinary_scored for name, each in batch.tables.items()}
        return drawn | {"entities": drawn["entities"] & ~_hard(KINDS, batch)["entities"]} if easy else drawn

    selectors = {"ordinary": partial(some, easy=False), "easy": partial(some, easy=True)}
    parts = examples_of(play, selectors | {f"natural/{kind}": partial(_hard, [kind]) for kind in KINDS})
    for name in STAGED:
        parts |= examples_of(samples_of(dataset, f"staged_{name}", split), {f"staged/{name}": partial(_hard, KINDS)})
    return {name: join(each) for name, each in parts.items()}


def _hard(kinds: Iterable[str], batch: Batch) -> Weights:
    now = batch.tables["entities"].now
    branches = [Branch[name.upper()] for kind in kinds for name in OBSTRUCTIONS.get(kind, ())]
    begins = np.isin(now["label_branch"], branches) & (now["label_branch"] != now["branch"])
    wounds = (now["label_damage"] > 0) & ("wound" in kinds)
    return {"entities": begins | wounds, "effects": np.zeros(len(batch.tables["effects"].now), bool)}


def _in_pieces(example: Example) -> Iterator[Example]:
    """Ready for a network, in the order of its rows."""
    for first in range(0, count(example), _ROWS_AT_ONCE):
        yield with_codes(take(example, np.arange(first, min(first + _ROWS_AT_ONCE, count(example)))), torch.int64)


def mistakes(network: RawNetwork, example: Example) -> NDArray[np.bool_]:
    """For each row, whether any of its decisions is wrong."""
    found = []
    for piece in _in_pieces(example):
        wrong = {table: torch.zeros(labels.shape[1], dtype=torch.bool) for table, labels in piece.labels.items()}
        for table, row, target, values in raw_decisions(network, piece.inputs):
            if target.name != UNSCORED:
                wrong[table] |= (values != piece.labels[table][row]) & (piece.weights[table][row] > 0)
        found += wrong.values()
    return torch.cat(found).numpy()


def error_rates(network: RawNetwork, cases: Cases) -> dict[str, Any]:
    """Of each set of cases, and the means of the natural and of the staged ones."""
    rates = {name: float(mistakes(network, example).mean()) for name, example in cases.items()}
    for group in ("natural", "staged"):
        rates[group] = fmean(rate for name, rate in rates.items() if name.startswith(f"{group}/"))
    return {name: round(rate, 5) for name, rate in rates.items()}
