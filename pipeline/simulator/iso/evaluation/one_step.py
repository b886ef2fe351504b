"""One-step scores: on the test split's corpus, on random input, and on people's play."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from .....datasets.corpora.simulator import Tokenizer
from .....datasets.reader import Dataset
from .....engine_bridge.iso.codes import Driver
from .....engine_bridge.iso.engine import IsoEngine
from .....engine_bridge.iso.looks import ENVIRONMENTS
from .....engine_bridge.iso.rulebook import Rules
from .....engine_bridge.records import EpisodeRecord
from ...data import SCORING_BATCH, Samples
from ...network import Network
from ..deciding import predict
from .matches import match_on_test_map, play_at_random
from .scoring import Marks, Tally, mark, summarize

RANDOM_MATCH_TICKS = 300


def score_corpus(network: Network, samples: Samples, rules: Rules, most: int) -> dict[str, Any]:
    """Over all the samples, or a random `most` of them; and by scenario and by environment."""
    whole: Tally = Counter()
    groups: dict[str, dict[str, Tally]] = {"scenarios": defaultdict(Counter), "environments": defaultdict(Counter)}
    scored = 0
    for batch in samples.for_scoring(most):
        marks = mark(predict(network, batch, rules), len(batch.steps))
        whole.update(marks.total())
        scored += marks.counts.shape[1]
        for kind, codes, names in (
            ("scenarios", np.asarray(batch.scenarios), samples.scenarios),
            ("environments", batch.steps["environment"], ENVIRONMENTS),
        ):
            for code in np.unique(codes):
                groups[kind][names[code]].update(marks.total(codes == code))
    by_group = {kind: {name: summarize(group[name]) for name in sorted(group)} for kind, group in groups.items()}
    return {"samples": scored, **summarize(whole), **by_group}


def score_random_input(network: Network, engine: IsoEngine, matches: int) -> dict[str, Any]:
    """Fresh matches on test maps, in which every entity holds random keys."""
    tally: Tally = Counter()
    for number in range(matches):
        session = match_on_test_map(engine, number, "random input")
        session.run(RANDOM_MATCH_TICKS // 2)  # The scripted drivers bring the two sides together.
        first = session.tick
        play_at_random(session, RANDOM_MATCH_TICKS, np.random.default_rng(number))
        for marks in marked_record(network, session.record(), engine, first):
            tally.update(marks.total())
    return {"samples": matches * RANDOM_MATCH_TICKS, **summarize(tally)}


def score_human_play(network: Network, dataset: Dataset, engine: IsoEngine, most: int) -> dict[str, Any] | None:
    """The heroes that people steered in the test split, if there are any."""
    tally: Tally = Counter()
    scored, tokenizer = 0, Tokenizer(engine, recorded=dataset.spec)
    for record in _records_with_people(dataset):
        for marks in marked_record(network, tokenizer.up_to_date(record), engine, driver=Driver.HUMAN):
            tally.update(marks.total())
        actions = record.tables["actions"]
        scored += len(np.unique(actions["tick"][actions["driver"] == Driver.HUMAN]))
        if scored >= most:
            break
    return {"samples": scored, **summarize(tally)} if scored else None


def marked_record(
    network: Network, record: EpisodeRecord, engine: IsoEngine, first: int = 0, driver: int | None = None
) -> Iterator[Marks]:
    tokenizer = Tokenizer(engine, network.shape.history)
    for start in range(first, record.ticks, SCORING_BATCH):
        stop = min(start + SCORING_BATCH, record.ticks)
        prediction, among = predict(network, tokenizer.batch(record, start, stop), engine.rules), None
        if driver is not None:
            actions, bodies = record.between("actions", start, stop), prediction.scene.bodies.now
            theirs = actions[actions["driver"] == driver]
            among = np.isin(*((rows["tick"].astype(np.int64) << 32) + rows["entity_id"] for rows in (bodies, theirs)))
        yield mark(prediction, stop - start, among)


def _records_with_people(dataset: Dataset) -> Iterator[EpisodeRecord]:
    for shard in dataset.shards:
        if shard.summary.splits.get("test"):
            actions = shard.table("actions", ["episode_id", "driver"])
            is_human = actions["driver"].cast("string").to_numpy() == Driver.HUMAN.name.lower()
            episodes = map(shard.episode, np.unique(actions["episode_id"].to_numpy()[is_human]).tolist())
            yield from (episode.record() for episode in episodes if episode.split == "test")
