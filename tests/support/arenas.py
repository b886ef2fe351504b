"""Small hand-made worlds and whole matches, straight on the isometric engine."""

import functools

import numpy as np

from isoloom.engine_bridge.iso.codes import HERO_STYLES, Block, Branch, Button, Driver, Event
from isoloom.engine_bridge.iso.declaration import MOVES
from isoloom.engine_bridge.iso.rulebook import HERO_CLASSES
from isoloom.engine_bridge.iso.state import ACTIONS, CELLS
from isoloom.engine_bridge.protocol import EngineOptions, EpisodeSetup
from isoloom.engine_bridge.records import MapRecord
from isoloom.engine_bridge.registry import load_engine

FIELD = ["." * 14] * 14


@functools.cache
def default_engine():
    return load_engine("iso", EngineOptions(map_pool=8))


def arena(rows=FIELD, engine=None):
    """`#` is a wall, `~` water, `^` the next level up, and `>` a ramp that rises along x."""
    text = np.array([list(row) for row in rows])
    cells = np.zeros(text.shape, CELLS.dtype)
    cells["block"] = np.select([text == "#", text == "~"], [Block.EVERYTHING, Block.WALKERS])
    cells["floor"] = np.select([text == "^", text == ">"], [2, 1])
    cells["ramp"][text == ">"] = MOVES.index("se")
    session = (engine or default_engine()).begin(EpisodeSetup(0))
    session.load_map(MapRecord(1, "meadow", "train", cells, next_map_id=1, pooled=False))
    return session


def press(session, entity_id, move="none", button="none", ticks=1):
    action = np.array([(0, entity_id, MOVES.index(move), Button[button.upper()], Driver.HUMAN)], ACTIONS.dtype)
    for _ in range(ticks):
        session.step(action)


def now(session, entity_id):
    return session.state.entities[session.slot_of(entity_id)].copy()


def history(record, entity_id):
    rows = record.tables["entities"]
    return rows[rows["entity_id"] == entity_id]


def branches(session, entity_id):
    return [Branch.names()[code] for code in history(session.record(), entity_id)["branch"][1:]]


def events(record, kind):
    rows = record.tables["events"]
    return rows[rows["kind"] == Event[kind.upper()]]


@functools.cache
def match(seed, ticks, styles=HERO_STYLES[:4]):
    session = default_engine().begin(EpisodeSetup(seed))
    session.start_match((HERO_CLASSES * 2)[seed % 5 :][:4], styles)
    session.run(ticks)
    return session.record()
