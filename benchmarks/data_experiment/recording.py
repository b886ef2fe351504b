"""Records sources with isoloom's own commands, and reads them as rows."""

import contextlib
import io
import json
import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from harness.command_runs import run_command

from isoloom.datasets.corpora.batches import Batch
from isoloom.datasets.loaders import Loader
from isoloom.datasets.reader import Dataset, open_dataset
from isoloom.datasets.situations.query import Situation
from isoloom.pipeline.simulator.data import Samples
from isoloom.pipeline.simulator.examples import Example, Weights, make_example
from isoloom.pipeline.simulator.schema import schema_of
from isoloom.scenarios import builtin

from .design import SETTINGS, SOURCES
from .rows import count, take, with_codes

_TICKS_AT_ONCE = 256
_SPARE = 1.15
_UNUSED = np.random.default_rng(0)


def record(folder: Path, segments: Mapping[str, int], seed: int, split: str, map_pool: int) -> Dataset:
    """Makes the dataset, or grows it. A smaller quota gives the first episodes of a larger one."""
    lines = [f'seed = {seed}\nframes = "none"\ncorpora = ["simulator"]\nmap_pool = {map_pool}\nsplits.{split} = 1']
    lines += ["min_visible = 0"]  # The simulator reads state, so a hidden subject is as good as any.
    for name, quota in segments.items():
        scenario, where = SOURCES[name].scenario, SOURCES[name].where
        scenario = str(Path(builtin.__file__).with_name(scenario)) if scenario.endswith(".py") else scenario
        lines += [
            f'[[mix]]\nname = "{name}"\nscenario = {json.dumps(scenario, ensure_ascii=False)}\nsegments = {quota}'
        ]
        lines += [f"where.sql = {json.dumps(where)}"] if where else []
    recipe = folder.with_suffix(".toml")
    recipe.write_text("\n".join(lines), encoding="utf-8")
    with contextlib.redirect_stderr(io.StringIO()) as said, contextlib.suppress(SystemExit):
        run_command("capture", recipe, "--out", folder)
        run_command("tokenize", folder)
        return open_dataset(folder)
    raise SystemExit(said.getvalue())


def samples_of(dataset: Dataset, name: str, split: str) -> Samples:
    source = SOURCES[name]
    where = Situation(source.where) if source.where else None
    return Samples(dataset, SETTINGS, split, [name], where, source.subjects_only)


def examples_of(samples: Samples, selectors: Mapping[str, Callable[[Batch], Weights]]) -> dict[str, list[Example]]:
    """For each selector, its choice among the rows that carry a loss, in the order of their episodes."""
    schema, examples = schema_of(samples.corpus), {name: [] for name in selectors}
    for batch in Loader(samples, _TICKS_AT_ONCE, shuffle=False, rank=0, world_size=1):
        for name, select in selectors.items():
            chosen = {table: batch.loss_weights(table, each) * each for table, each in select(batch).items()}
            example = make_example(schema, lambda *_, chosen=chosen: chosen, replace(batch, subjects=None), _UNUSED)
            examples[name].append(with_codes(example, torch.uint8))
    return examples


def everyone(batch: Batch) -> Weights:
    return {name: np.ones(len(tokens.now)) for name, tokens in batch.tables.items()}


class Recorded(NamedTuple):
    """A source's rows."""

    parts: list[Example]
    segments: int
    stored_bytes: int
    """Of its tables. The corpus is made from those."""

    @property
    def rows(self) -> int:
        return sum(map(count, self.parts))

    def first(self, rows: int) -> list[Example]:
        """Only the last part is cut, so they do not depend on how much more was recorded."""
        ends = np.cumsum([count(part) for part in self.parts])
        last = int(ends.searchsorted(rows))
        part = self.parts[last]
        samples = np.concatenate([tokens.samples for tokens in part.inputs.tokens.values()])
        return [*self.parts[:last], take(part, np.argsort(samples, kind="stable")[: rows - ends[last] + count(part)])]


def read(dataset: Dataset, name: str) -> Recorded:
    shards = [shard.summary for shard in dataset.shards if shard.summary.entry == name]
    parts = examples_of(samples_of(dataset, name, "train"), {name: everyone})[name]
    return Recorded(parts, sum(each.segments for each in shards), sum(each.bytes for each in shards))


def record_rows(
    folder: Path, rows: Mapping[str, int], seed: int, map_pool: int, trial: Mapping[str, Recorded]
) -> dict[str, Recorded]:
    """At least so many of each source, on train maps. A small `trial` of each tells how many segments that takes."""
    segments, known, short = {}, dict(trial), list(rows)
    while short:
        segments |= {name: math.ceil(_SPARE * rows[name] * known[name].segments / known[name].rows) for name in short}
        dataset = record(folder, segments, seed, "train", map_pool)
        known |= {name: read(dataset, name) for name in short}
        short = [name for name in short if known[name].rows < rows[name]]
    return {name: known[name] for name in rows}
