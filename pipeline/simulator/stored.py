"""Opens a trained simulator, and the samples that suit it."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ...datasets.loaders import SimulatorDataset
from ...datasets.reader import Dataset
from ...engine_bridge.errors import InputError
from ..settings import parsed
from ..training.checkpoints import Card, load_weights, read_card
from ..training.machine import choose_device
from .iso.network import SimulatorNetwork
from .presets import SimulatorSettings

NAME = "simulator"


class StoredSimulator(NamedTuple):
    network: SimulatorNetwork
    settings: SimulatorSettings
    card: Card


def load_simulator(models: str | Path, device: str = "cpu") -> StoredSimulator:
    card = read_card(models, NAME)
    settings = parsed(SimulatorSettings, card.config, f"the simulator in {models}")
    network = SimulatorNetwork(settings.network)
    load_weights(network, models, NAME)
    return StoredSimulator(network.to(choose_device(device)).eval(), settings, card)


def open_samples(
    dataset: Dataset, settings: SimulatorSettings, split: str, scenarios: Sequence[str] | None = None
) -> SimulatorDataset:
    samples = SimulatorDataset(dataset, settings.data.corpus, split=split, scenario=scenarios)
    has, wanted = samples.description["spec"]["history"], settings.network.history
    if has != wanted:
        raise InputError(
            f"The network reads {wanted} steps of history, and the corpus {settings.data.corpus!r} has {has}. "
            f"Make one with `isoloom tokenize DATA --history {wanted}`, and name it as `corpus` in [simulator.data]."
        )
    return samples
