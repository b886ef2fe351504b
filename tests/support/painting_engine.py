"""A tiny engine behind the real protocol, which paints its episode, tick and player into every frame.

Importing this module registers it as the engine "painting" through a real entry point, also for the subprocesses and
Ray workers that this process starts afterwards. `SCENARIO` names a scenario for it.
"""

import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from isoloom.engine_bridge.protocol import Abilities, EngineSpec, EpisodeSetup, Frame
from isoloom.engine_bridge.records import NOBODY, SPLITS, TICK, EpisodeRecord, Field, MapRecord, TableSpec
from isoloom.engine_bridge.seeds import stable_id

PLUGIN_FOLDER = Path(__file__).parent / "painting_plugin"
SCENARIO = str(PLUGIN_FOLDER / "paint.py")
PLAYERS = (0, 1)
MOVES = ("none", "left", "right")
EDGE = 12
"""Players walk along a line from -EDGE to EDGE, and are `blocked` at its ends."""

_ENTITY_ID = Field("entity_id", "i4", "The player")
WORLD = TableSpec("world", "tick", (TICK, Field("mark", "i4", "From the seed"), Field("map_id", "i8", "The map")), True)
ENTITIES = TableSpec("entities", "tick and player", (TICK, _ENTITY_ID, Field("x", "i2", "Position")), True)
ACTIONS = TableSpec("actions", "tick and player", (TICK, _ENTITY_ID, Field("move", "u1", "The step", "move")))
EVENTS = TableSpec(
    "events",
    "event",
    (TICK, Field("kind", "u1", "What", "event"), Field("source_id", "i4", "Who"), Field("target_id", "i4", "Whom")),
)
INTERVENTIONS = TableSpec("interventions", "player put elsewhere", (TICK, _ENTITY_ID, Field("x", "i2", "Where")))
CELLS = TableSpec("cells", "cell", (Field("shade", "u1", "Brightness"), Field("look", "u1", "Look", "look")))
SPEC = EngineSpec(
    name="painting",
    rules_version=1,
    picture_version=1,
    tick_rate=30,
    abilities=Abilities(restore=True, draw_from_state=True, deterministic=True),
    tables=(WORLD, ENTITIES, ACTIONS, EVENTS, INTERVENTIONS),
    vocabulary={"move": MOVES, "event": ("blocked", "met"), "look": ("plain", "dotted")},
    map_cells=CELLS,
)


class Outlines(NamedTuple):
    entity_ids: np.ndarray
    boxes: np.ndarray
    mask: np.ndarray


def mark_of(seed):
    """What the frames of the episode with this seed are marked with."""
    return stable_id(seed, "mark") >> 32


def read_paint(pixels):
    """The (mark, tick, player) that a frame of any size, at least four pixels wide, was painted with."""
    return tuple(np.ascontiguousarray(pixels[0, :4]).reshape(-1).view("<i4").tolist())


def painted_map(split, pooled=True, salt=0):
    map_id = stable_id("painting", split, salt)
    cells = CELLS.empty(6).reshape(2, 3)
    cells["shade"] = np.random.default_rng(map_id).integers(0, 256, (2, 3))
    cells["look"] = cells["shade"] % 2
    return MapRecord(map_id, "canvas", split, cells, map_id, pooled)


class PaintingSession:
    def __init__(self, rows, tick, maps, wanders):
        self._rows, self.tick, self._maps, self._wanders = rows, tick, maps, wanders

    def step(self, actions):
        """Players with no row wander, unless the session is a restored one."""
        _, mark, map_id = self._rows["world"][-1]
        given = dict(zip(actions["entity_id"].tolist(), actions["move"].tolist(), strict=True))
        for _, player, x in self._rows["entities"][-len(PLAYERS) :]:
            move = given.get(player, stable_id(mark, player, self.tick // 3) % 3 if self._wanders else 0)
            goal = x + (0, -1, 1)[move]
            if abs(goal) > EDGE:
                self._rows["events"].append((self.tick, 0, player, NOBODY))
            self._rows["actions"].append((self.tick, player, move))
            self._rows["entities"].append((self.tick + 1, player, x if abs(goal) > EDGE else goal))
        if self._rows["entities"][-1][2] == self._rows["entities"][-2][2]:
            self._rows["events"].append((self.tick, 1, *PLAYERS))
        self.tick += 1
        self._rows["world"].append((self.tick, mark, map_id))

    def intervene(self, interventions):
        for _, player, x in interventions.tolist():
            self._rows["interventions"].append((self.tick - 1, player, x))
            self._rows["entities"][player - len(PLAYERS)] = (self.tick, player, x)

    def record(self):
        tables = {table.name: np.array(self._rows[table.name], table.dtype) for table in SPEC.tables}
        return EpisodeRecord(self.tick, tables, PLAYERS, dict(self._maps))


class PaintingCamera:
    """Follows a player along a wall of noise. The other player is a white bar."""

    def __init__(self, art, size):
        self._width, self._height = size
        self._wall = np.resize(np.frombuffer(art, np.uint8), (self._height, self._width + 2 * EDGE, 3))

    def film(self, record, player, ticks):
        for tick, outline in zip(ticks, self.outlines(record, player, ticks), strict=True):
            left = int(record.at("entities", tick)["x"][player]) + EDGE
            pixels = self._wall[:, left : left + self._width].copy()
            pixels[outline.mask != NOBODY] = 255
            paint = np.array([record.at("world", tick)["mark"][0], tick, player], "<i4")
            pixels[0, :4] = paint.view(np.uint8).reshape(4, 3)
            yield Frame(pixels, (left, 0))

    def outlines(self, record, player, ticks):
        for tick in ticks:
            places = record.at("entities", tick)["x"].tolist()
            column = (self._width // 2 + places[1 - player] - places[player]) % self._width
            mask = np.full((self._height, self._width), NOBODY, np.int32)
            mask[1:, column] = 1 - player
            yield Outlines(np.array([1 - player]), np.array([[column, 1, column + 1, self._height]]), mask)


class PaintingEngine:
    spec = SPEC

    def __init__(self, options=None):
        self.options = options

    def begin(self, setup, level=None):
        level = level or painted_map(setup.split)
        rows = {table.name: [] for table in SPEC.tables}
        rows["world"].append((0, mark_of(setup.seed), level.map_id))
        rows["entities"] += [(0, player, stable_id(setup.seed, player) % (2 * EDGE) - EDGE) for player in PLAYERS]
        return PaintingSession(rows, 0, {level.map_id: level}, wanders=True)

    def restore(self, record, tick):
        rows = {table.name: record.between(table.name, 0, tick + table.is_state).tolist() for table in SPEC.tables}
        return PaintingSession(rows, tick, record.maps, wanders=False)

    def sample(self):
        return self.begin(EpisodeSetup(0)).record()

    def map_pool(self):
        return map(painted_map, SPLITS)

    def visible(self, record, player, rows):
        return np.ones(len(rows), np.bool_)

    def make_art(self):
        return np.random.default_rng(0).integers(0, 255, 1009, np.uint8).tobytes()

    def camera(self, art, size):
        return PaintingCamera(art, size)

    def warm_up(self):
        pass


class FilmOnlyEngine(PaintingEngine):
    """Registered as "painting-film-only": declares none of the abilities, as a bridge to another program might."""

    spec = replace(SPEC, name="painting-film-only", abilities=Abilities(False, False, False))


def _register():
    folders = [str(PLUGIN_FOLDER), str(Path(__file__).parents[1])]
    inherited = [folder for folder in os.environ.get("PYTHONPATH", "").split(os.pathsep) if folder]
    os.environ["PYTHONPATH"] = os.pathsep.join(dict.fromkeys([*inherited, *folders]))
    sys.path.extend(folder for folder in folders if folder not in sys.path)


_register()
