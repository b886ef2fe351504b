"""Bridges tag_game.py, which runs in a process of its own, to isoloom."""

import base64
import json
import subprocess
import sys
import weakref
from functools import cached_property
from pathlib import Path

import numpy as np

from isoloom.engine_bridge import api

RUNNER, CHASER = 0, 1
MOVES = ("none", "up", "down", "left", "right")
WHO = api.Field("entity_id", "i4", "0 is the runner, and 1 the chaser")
PLACE = (api.Field("x", "i2", "Column"), api.Field("y", "i2", "Row"))
INVOLVED = (api.Field("source_id", "i4", "Who tagged"), api.Field("target_id", "i4", "Who was tagged"))
SPEC = api.EngineSpec(
    name="tag",
    rules_version=1,
    picture_version=1,
    tick_rate=10,
    abilities=api.Abilities(restore=False, draw_from_state=False, deterministic=True),
    tables=(
        api.TableSpec("world", "tick", (api.TICK, api.Field("seed", "i8", "The game's seed")), is_state=True),
        api.TableSpec("entities", "tick and body", (api.TICK, WHO, *PLACE), is_state=True),
        api.TableSpec("actions", "tick", (api.TICK, WHO, api.Field("move", "u1", "The key held", "move"))),
        api.TableSpec("events", "event", (api.TICK, api.Field("kind", "u1", "What happened", "event"), *INVOLVED)),
    ),
    vocabulary={"move": MOVES, "event": ("tagged",)},
)
TOKENS = api.Tokens(
    tables=(
        api.TokenTable(
            "entities",
            inputs=(api.Input("entity_id", classes=2), "x", "y", "move"),
            targets=(api.Target("x", "integer", change=True), api.Target("y", "integer", change=True)),
            near=(api.Near("entities", within=10),),
        ),
    )
)


class Process:
    """The game, which does nothing between two requests."""

    def __init__(self):
        command = [sys.executable, Path(__file__).with_name("tag_game.py")]
        self._game = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        weakref.finalize(self, self._game.communicate)  # Closes its input, and waits for it to end.

    def ask(self, *request):
        try:
            print(json.dumps(request), file=self._game.stdin, flush=True)
            return json.loads(self._game.stdout.readline())
        except (OSError, ValueError) as error:
            raise api.IsoloomError(f"The game of tag did not answer {request}.") from error


class TagSession:
    def __init__(self, game, seed):
        self.tick, self._game, self._seed = 0, game, seed
        self._rows = {table.name: [] for table in SPEC.tables}
        self._add_state(game.ask("reset", seed))

    def step(self, actions):
        move = dict(actions[["entity_id", "move"]].tolist()).get(RUNNER, 0)
        answer = self._game.ask("step", MOVES[move])
        self._rows["actions"].append((self.tick, RUNNER, move))
        if answer["tagged"]:
            self._rows["events"].append((self.tick, 0, CHASER, RUNNER))
        self.tick += 1  # Action t and its events come before this line, and state t + 1 after it.
        self._add_state(answer)

    def record(self):
        tables = {table.name: np.array(self._rows[table.name], table.dtype) for table in SPEC.tables}
        return api.EpisodeRecord(self.tick, tables, players=(RUNNER,))

    def _add_state(self, answer):
        self._rows["world"].append((self.tick, self._seed))
        self._rows["entities"] += [(self.tick, body, x, y) for body, (x, y) in enumerate(answer["bodies"])]


class TagCamera:
    """The game draws only its present, so a second copy plays the record again."""

    def __init__(self, size):
        self._game, self._size = Process(), size

    def film(self, record, player, ticks):
        self._game.ask("reset", int(record.tables["world"]["seed"][0]))
        now, (width, height) = 0, self._size
        for tick in ticks:
            for move in record.between("actions", now, tick)["move"]:
                self._game.ask("step", MOVES[move])
            now, rgb = tick, base64.b64decode(self._game.ask("draw", width, height)["rgb"])
            yield api.Frame(np.frombuffer(rgb, np.uint8).reshape(height, width, 3), camera=(0, 0))


class TagEngine:
    spec = SPEC
    tokens = TOKENS

    def __init__(self, options):
        if options.rules:
            raise api.InputError("The game of tag has no rule tables. Leave out `rules`.")

    @cached_property
    def _game(self):  # Started late: planning and reading build the engine only for its spec.
        return Process()

    def begin(self, setup):
        return TagSession(self._game, setup.seed)

    def sample(self):
        return self.begin(api.EpisodeSetup(seed=0)).record()

    def map_pool(self):
        return iter(())

    def visible(self, record, player, rows):
        return np.ones(len(rows), bool)

    def make_art(self):
        return b""

    def camera(self, art, size):
        return TagCamera(size)

    def warm_up(self):
        self.sample()
