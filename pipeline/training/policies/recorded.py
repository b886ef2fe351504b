"""Examples for cloning: what the scripted drivers did in a dataset's train split."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ....datasets.reader import Dataset
from ....engine_bridge.errors import InputError
from ....engine_bridge.iso.codes import Driver
from ....engine_bridge.iso.declaration import SPEC
from ....engine_bridge.iso.engine import IsoEngine
from ....engine_bridge.iso.rulebook import Rules
from ....engine_bridge.iso.state import STATE_TABLES, state_from_rows
from ....engine_bridge.records import EpisodeRecord, Rows
from ...models.policies.observation import FEATURES, encode_actions, sense
from ...models.policies.pilot import DECISION_TICKS, free_to_act


class Examples(NamedTuple):
    features: Rows
    taught: Rows


def engine_of(dataset: Dataset) -> IsoEngine:
    """The real game, with this dataset's rules and maps."""
    if dataset.spec.tables != SPEC.tables:
        raise InputError(f"Policies play the isometric game, but this dataset is of the {dataset.spec.name} engine.")
    return IsoEngine(dataset.manifest.engine_options)


def joined(parts: list[Examples]) -> Examples:
    nothing = Examples(np.zeros((0, FEATURES), np.float32), np.zeros(0, np.int64))
    return Examples(*map(np.concatenate, zip(nothing, *parts, strict=True)))


def recorded_examples(dataset: Dataset, rules: Rules, role: str, most: int, seed: int) -> Examples:
    """About `most`, from shards taken in a random order."""
    parts, count = [], 0
    for index in np.random.default_rng(seed).permutation(len(dataset.shards)):
        for episode, record in dataset.shards[index].records():
            if episode.split == "train":
                for part in _examples_in(record, rules, Driver[role.upper()]):
                    parts.append(part)
                    count += len(part.taught)
            if count >= most:
                return joined(parts)
    return joined(parts)


def _examples_in(record: EpisodeRecord, rules: Rules, driver: int) -> Iterator[Examples]:
    actions = record.tables["actions"]
    for tick in np.unique(actions["tick"][actions["driver"] == driver])[::DECISION_TICKS].tolist():
        world, entities, effects = (record.at(table.name, tick) for table in STATE_TABLES)
        done = record.at("actions", tick)
        done = done[
            (done["driver"] == driver) & np.isin(done["entity_id"], entities["entity_id"][free_to_act(entities)])
        ]
        # Both tables are in slot order.
        slots = entities["slot"][np.isin(entities["entity_id"], done["entity_id"])]
        cells = record.maps[int(world["map_id"][0])].cells
        features, mirrors = sense(state_from_rows(world, entities, effects), rules, cells, slots)
        yield Examples(features, encode_actions(done["move"], done["button"], mirrors))
