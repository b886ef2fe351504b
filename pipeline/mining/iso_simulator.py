"""`mine --models`: our simulator's scores, for recorded play and for fresh play that it cannot have learned."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any

import numpy as np

from ...capture.recording import Recorder
from ...datasets.reader import Dataset, open_dataset
from ...datasets.reading.episode import Episode, Segment
from ...datasets.storage.creation import create_dataset
from ...datasets.storage.store import Store
from ...engine_bridge.errors import InputError
from ...engine_bridge.iso.engine import IsoEngine
from ...engine_bridge.records import Rows
from ...engine_bridge.seeds import stable_id
from ..console import progress_bar
from ..simulator.iso.errors import SCORED_HEADS, Scorer
from ..simulator.stored import load_simulator
from .mine import Mining
from .score_table import ScoreTable
from .scores import MINED_SPLITS

_PIECE_TICKS = 32
"""Longer segments are sampled in pieces of this length."""
_SCORE = np.dtype([("segment_id", "i8"), ("tick", "i8"), ("score", "f8"), ("head", "u1")])
"""The wrong decisions that are to be expected of those on screen, and the head with the most."""


def mine_simulator(
    mining: Mining, models: Path, device: str, most_ticks: int, trials: int, seed: int
) -> dict[str, Any]:
    dataset, options = mining.dataset, mining.dataset.manifest.engine_options
    stored = load_simulator(models, device, dataset.spec.vocabulary)
    if "simulator" in options.learned:
        raise InputError(f"A learned world recorded {dataset.store.uri}. Mine a dataset that the engine recorded.")
    engine, random = IsoEngine(options), Random(seed)
    parts = list(_sample(dataset, engine, Scorer(stored.network, engine, dataset.spec), most_ticks, random))
    if not parts:
        raise InputError(f"{dataset.store.uri} has no train or val episodes, and mining never reads the test split.")
    with tempfile.TemporaryDirectory() as folder:
        fresh = [_fresh_play(mining, Store(folder), trials, seed)] if trials else []
        for each in fresh:
            parts += _sample(each, engine, Scorer(stored.network, engine), most_ticks, random)
        scores = np.concatenate(parts)
        found = mining.mine(
            ScoreTable("the model's scores", scores["segment_id"], scores["tick"], scores["score"]), fresh
        )
    for moment in found["moments"]:
        is_worst = (scores["segment_id"] == int(moment["segment_id"])) & (scores["tick"] == moment["worst_tick"])
        moment["worst_head"] = SCORED_HEADS[scores["head"][is_worst][0]]
    return found


def _fresh_play(mining: Mining, store: Store, episodes: int, seed: int) -> Dataset:
    """About so many episodes in the dataset's own mix, on train maps. Each entry has at least its share, rounded."""
    plan, counts = mining.plan, defaultdict[str, float](float)
    for entry in plan.entries:
        held = mining.dataset.manifest.entry(entry.name)
        counts[entry.asked_name] += held.segments / entry.segments_per_episode if held else 0
    latest = {entry.asked_name: entry.changed(kept=None, continues=None) for entry in plan.entries}
    recorded = [(entry, counts[name]) for name, entry in latest.items() if counts[name]]
    recorded = [(entry, count) for entry, count in recorded if not entry.where] or recorded
    entries, total, before = [], sum(count for _, count in recorded), 0.0
    for entry, count in recorded:
        share = round(episodes * (before + count) / total) - round(episodes * before / total)
        fresh = {"seed": stable_id("fresh", seed), "split_weights": (1, 0, 0), "extra": (), "frames": "none"}
        entries.append(entry.changed(segments=share * entry.segments_per_episode, **fresh))
        before += count
    plan, engine = replace(plan, entries=tuple(entries)), IsoEngine(plan.engine_options)
    manifest = create_dataset(store, engine, plan.engine_options, plan.recipe.resolution, **plan.manifest_fields())
    recorder = Recorder(store, manifest, plan)
    with progress_bar("Playing", episodes, "episodes") as advance:
        for shard in plan.shards():
            recorder.record(shard)
            advance(shard.stop - shard.first)
    return open_dataset(store)


def _sample(dataset: Dataset, engine: IsoEngine, scorer: Scorer, most_ticks: int, random: Random) -> Iterator[Rows]:
    """Of the train and val splits, shard by shard in random order, up to a budget."""
    shards = [shard for shard in dataset.shards if any(shard.summary.splits.get(split) for split in MINED_SPLITS)]
    random.shuffle(shards)
    ticks_left = most_ticks
    with progress_bar("Scoring", len(shards)) as advance:
        for number, shard in enumerate(shards):
            episodes = [episode for episode in shard.episodes() if episode.split in MINED_SPLITS]
            random.shuffle(episodes)
            # Every shard gets its part of the budget, so that long matches do not crowd the short scenarios out.
            keep = ticks_left - ticks_left // (len(shards) - number)
            while episodes and ticks_left > keep:
                for ticks, parts in _score_episode(episodes.pop(), engine, scorer, ticks_left - keep, random):
                    ticks_left -= ticks
                    yield from parts
            advance(1)


def _score_episode(
    episode: Episode, engine: IsoEngine, scorer: Scorer, most_ticks: int, random: Random
) -> Iterator[tuple[int, list[Rows]]]:
    """For each piece: its length, and the scores of each segment that it is a piece of."""
    pieces, record = defaultdict[tuple[int, int], list[Segment]](list), episode.record()
    for segment in episode.segments():
        end = segment.start_tick + segment.ticks
        for start in range(segment.start_tick, end, _PIECE_TICKS):
            pieces[start, min(start + _PIECE_TICKS, end)].append(segment)
    for start, stop in random.sample(sorted(pieces), min(len(pieces), -(-most_ticks // _PIECE_TICKS))):
        errors, rows, parts = scorer.errors(record, start, stop), record.between("entities", start, stop), list[Rows]()
        for segment in pieces[start, stop]:
            seen = errors[np.isin(_keys(errors), _keys(rows[engine.visible(record, segment.player, rows)]))]
            wrong = np.zeros((stop - start, len(SCORED_HEADS)))
            np.add.at(wrong, (seen["tick"] - start, seen["head"]), seen["chance"])
            columns = np.full(len(wrong), segment.segment_id), np.arange(start, stop), wrong.sum(1), wrong.argmax(1)
            parts.append(np.rec.fromarrays(columns, _SCORE))
        yield stop - start, parts


def _keys(rows: Rows) -> Rows:
    keys: Rows = (rows["tick"].astype(np.int64) << 32) + rows["entity_id"]
    return keys
