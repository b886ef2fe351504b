"""Builds a simulator's network from its card, and finds what was made for one engine in particular."""

import importlib
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from ...engine_bridge.registry import DEFAULT_ENGINE
from ..settings import parsed
from ..training.checkpoints import Card, load_weights, read_card
from ..training.machine import choose_device
from ..training.vocabulary import Words
from .network import Network, RawNetwork, SimulatorShape
from .presets import SimulatorSettings
from .schema import schema_from_json

NAME = "simulator"
SCHEMA = "tokens"
"""Where a `raw` network's card has its schema, among the details."""


class StoredSimulator(NamedTuple):
    network: Network
    settings: SimulatorSettings
    card: Card


def made_for(engine: str, module: str) -> ModuleType | None:
    """A module of the folder beside this file that is named for the engine, if there is one."""
    is_there = engine.isidentifier() and (Path(__file__).parent / engine).is_dir() and engine != "__pycache__"
    return importlib.import_module(f".{engine}.{module}", __package__) if is_there else None


def build_network(shape: SimulatorShape, card: Card) -> Network:
    if SCHEMA in card.details:
        return RawNetwork(shape, schema_from_json(card.details[SCHEMA], card.vocabulary))
    module = made_for(DEFAULT_ENGINE, "network")
    assert module
    network: Network = module.FeatureNetwork(shape)
    return network


def load_simulator(models: str | Path, device: str = "cpu", vocabulary: Words | None = None) -> StoredSimulator:
    """`vocabulary` is that of the game that it is for, which may add other rows than the one that it learned."""
    card = read_card(models, NAME).within(vocabulary, "this game")
    settings = parsed(SimulatorSettings, card.config, f"the simulator in {models}")
    network = build_network(settings.network, card)
    load_weights(network, models, NAME, card.vocabulary)
    return StoredSimulator(network.to(choose_device(device)).eval(), settings, card)
