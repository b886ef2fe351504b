"""Fresh matches on test maps, and ways of playing them."""

from random import Random

import numpy as np

from .....engine_bridge.iso.codes import HERO_STYLES, Button, Driver
from .....engine_bridge.iso.declaration import MOVES
from .....engine_bridge.iso.engine import IsoEngine
from .....engine_bridge.iso.rulebook import HERO_CLASSES
from .....engine_bridge.iso.session import IsoSession
from .....engine_bridge.iso.state import ACTIONS, ENTITY_SLOTS, HERO_SLOTS
from .....engine_bridge.protocol import Engine, EpisodeSetup
from .....engine_bridge.records import EpisodeRecord
from .....engine_bridge.seeds import stable_id

_CHANGE_CHANCE = 1 / 6
_PRESS_CHANCE = 0.2


def match_on_test_map(engine: IsoEngine, number: int, purpose: str) -> IsoSession:
    """Four heroes and sixteen others, who all play on their own. Matches take the environments in turn."""
    seed, environments = stable_id(purpose, number), engine.pool.environments("test")
    session, random = engine.begin(EpisodeSetup(seed, "test")), Random(seed)
    session.load_map(engine.pool_map("test", environments[number % len(environments)], seed))
    session.start_match(random.sample(HERO_CLASSES, HERO_SLOTS), random.sample(HERO_STYLES, HERO_SLOTS))
    return session


def play_at_random(session: IsoSession, ticks: int, random: np.random.Generator) -> None:
    held = ACTIONS.empty(ENTITY_SLOTS)
    held["driver"] = Driver.RANDOM
    for _ in range(ticks):
        changes = random.random(ENTITY_SLOTS) < _CHANGE_CHANCE
        buttons = random.integers(1, len(Button), size=ENTITY_SLOTS) * (random.random(ENTITY_SLOTS) < _PRESS_CHANCE)
        held["move"][changes] = random.integers(len(MOVES), size=ENTITY_SLOTS)[changes]
        held["button"][changes] = buttons[changes]
        held["entity_id"] = session.state.entities["entity_id"]
        session.step(held[session.state.entities["hp"] > 0])


def follow(engine: Engine, record: EpisodeRecord, start: int, stop: int) -> EpisodeRecord:
    """What another world makes of a record's input and interventions, from the record's state at `start`."""
    session = engine.restore(record, start)
    for tick in range(start, stop):
        session.step(record.at("actions", tick))
        session.intervene(record.at("interventions", tick))
    return session.record()
