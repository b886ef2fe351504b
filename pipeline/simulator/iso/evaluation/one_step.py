"""One-step scores: on the test split's corpus, on random input, and on people's play."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from .....datasets.corpora.simulator import recorded_samples
from .....datasets.loaders import Loader, SimulatorDataset
from .....datasets.reader import Dataset
from .....engine_bridge.iso.codes import Driver
from .....engine_bridge.iso.engine import IsoEngine
from .....engine_bridge.iso.looks import ENVIRONMENTS
from .....engine_bridge.iso.rulebook import Rules
from .....engine_bridge.iso.tokens import fields
from .....engine_bridge.records import EpisodeRecord
from .....engine_bridge.tokens.layout import Arrays
from ....console import progress_bar
from ..deciding import predict
from ..network import SimulatorNetwork
from .matches import match_on_test_map, play_at_random
from .scoring import Marks, Tally, mark, summarize

BATCH = 256
RANDOM_MATCH_TICKS = 300


def score_corpus(network: SimulatorNetwork, samples: SimulatorDataset, rules: Rules, most: int) -> dict[str, Any]:
    """Over all the samples, or a random `most` of them; and by scenario and by environment."""
    whole: Tally = Counter()
    groups: dict[str, dict[str, Tally]] = {"scenarios": defaultdict(Counter), "environments": defaultdict(Counter)}
    scored = 0
    for batch, marks in marked_batches(network, samples, rules, most):
        whole.update(marks.total())
        scored += marks.counts.shape[1]
        environments = fields.WORLD.named(batch["world"])["environment"]
        for kind, codes, names in (
            ("scenarios", batch["scenario"], samples.scenarios),
            ("environments", environments, ENVIRONMENTS),
        ):
            for code in np.unique(codes):
                groups[kind][names[code]].update(marks.total(codes == code))
    by_group = {kind: {name: summarize(group[name]) for name in sorted(group)} for kind, group in groups.items()}
    return {"samples": scored, **summarize(whole), **by_group}


def marked_batches(
    network: SimulatorNetwork, samples: SimulatorDataset, rules: Rules, most: int
) -> Iterator[tuple[Arrays, Marks]]:
    loader = Loader(samples, min(BATCH, most), shuffle=len(samples) > most, rank=0, world_size=1)
    batches = min(len(loader), -(-most // BATCH))
    with progress_bar("Scoring", batches, "batches") as advance:
        for tensors in itertools.islice(loader, batches):
            batch = {name: values.numpy() for name, values in tensors.items()}
            yield batch, mark(batch, predict(network, batch, rules))
            advance(1)


def score_random_input(network: SimulatorNetwork, engine: IsoEngine, matches: int) -> dict[str, Any]:
    """Fresh matches on test maps, in which every entity holds random keys."""
    tally: Tally = Counter()
    for number in range(matches):
        session = match_on_test_map(engine, number, "random input")
        session.run(RANDOM_MATCH_TICKS // 2)  # The scripted drivers bring the two sides together.
        first = session.tick
        play_at_random(session, RANDOM_MATCH_TICKS, np.random.default_rng(number))
        for _, marks in marked_record(network, session.record(), engine.rules, first):
            tally.update(marks.total())
    return {"samples": matches * RANDOM_MATCH_TICKS, **summarize(tally)}


def score_human_play(network: SimulatorNetwork, dataset: Dataset, rules: Rules, most: int) -> dict[str, Any] | None:
    """The heroes that people steered in the test split, if there are any."""
    tally: Tally = Counter()
    scored = 0
    for record in _records_with_people(dataset):
        for _, marks in marked_record(network, record, rules, driver=Driver.HUMAN):
            tally.update(marks.total())
        actions = record.tables["actions"]
        scored += len(np.unique(actions["tick"][actions["driver"] == Driver.HUMAN]))
        if scored >= most:
            break
    return {"samples": scored, **summarize(tally)} if scored else None


def marked_record(
    network: SimulatorNetwork, record: EpisodeRecord, rules: Rules, first: int = 0, driver: int | None = None
) -> Iterator[tuple[Arrays, Marks]]:
    for start in range(first, record.ticks, BATCH):
        stop = min(start + BATCH, record.ticks)
        batch, among = recorded_samples(record, start, stop, rules, network.shape.history), None
        if driver is not None:
            actions = record.between("actions", start, stop)
            theirs = actions[actions["driver"] == driver]
            ids = fields.ENTITY_KEYS.named(batch["entity_keys"])["entity_id"]
            among = np.zeros(ids.shape, bool)
            np.logical_or.at(among, theirs["tick"] - start, ids[theirs["tick"] - start] == theirs["entity_id"][:, None])
        yield batch, mark(batch, predict(network, batch, rules), among)


def _records_with_people(dataset: Dataset) -> Iterator[EpisodeRecord]:
    for shard in dataset.shards:
        if shard.summary.splits.get("test"):
            actions = shard.table("actions", ["episode_id", "driver"])
            is_human = actions["driver"].cast("string").to_numpy() == Driver.HUMAN.name.lower()
            episodes = map(shard.episode, np.unique(actions["episode_id"].to_numpy()[is_human]).tolist())
            yield from (episode.record() for episode in episodes if episode.split == "test")
