"""The painting engine with one fault each. `RIGGED` holds them by registered name, with the check that must fail."""

import itertools
import os
import random
from dataclasses import replace
from typing import ClassVar

import numpy as np

from isoloom.engine_bridge.api import Field, Frame
from support.painting_engine import (
    ACTIONS,
    ENTITIES,
    PLAYERS,
    SPEC,
    PaintingCamera,
    PaintingEngine,
    PaintingSession,
)

RIGGED = {}


class Rigged(PaintingEngine):
    """Each method below is a seam at which a subclass goes wrong."""

    def __init_subclass__(cls, fails, saying):
        cls.spec = replace(cls.spec, name=cls.__name__)
        RIGGED[cls.__name__] = fails, saying

    def seed(self, seed):
        return seed

    def applied(self, session, actions):
        return actions

    def edit(self, tables):
        pass

    def shown(self, record, player, tick):
        return tick

    def retouch(self, pixels):
        return pixels

    def begin(self, setup, level=None):
        return self._rig(super().begin(replace(setup, seed=self.seed(setup.seed)), level))

    def restore(self, record, tick):
        return self._rig(super().restore(record, tick))

    def camera(self, art, size):
        camera = PaintingCamera(art, size)

        def film(record, player, ticks):
            for frame in PaintingCamera.film(camera, record, player, [self.shown(record, player, t) for t in ticks]):
                yield Frame(self.retouch(frame.pixels), frame.camera)

        camera.film = film
        return camera

    def _rig(self, session):
        def record():
            made = PaintingSession.record(session)
            self.edit(made.tables)
            return made

        session.step = lambda actions: PaintingSession.step(session, self.applied(session, actions))
        session.record = record
        return session


def with_table(table, **changes):
    return replace(SPEC, tables=tuple(replace(one, **changes) if one is table else one for one in SPEC.tables))


class NoEntityIds(Rigged, fails="declaration", saying="`entities` has no column `entity_id`"):
    spec = with_table(ENTITIES, fields=ENTITIES.fields[::2])


class FloatTime(Rigged, fails="declaration", saying="must be an integer"):
    spec = with_table(ACTIONS, fields=(Field("tick", "f4", "Seconds"), *ACTIONS.fields[1:]))


class NoVocabulary(Rigged, fails="declaration", saying="vocabulary lacks"):
    spec = replace(SPEC, vocabulary={})


class ChangingArt(Rigged, fails="assets", saying="different art"):
    def make_art(self):
        return os.urandom(1009)


class MapOutsideThePool(Rigged, fails="assets", saying="not in `map_pool"):
    def map_pool(self):
        return iter(())


class UnnamedCode(Rigged, fails="rows", saying="`actions.move` holds a code outside 0 to 2"):
    def edit(self, tables):
        tables["actions"]["move"][-1:] = 3


class WiderRows(Rigged, fails="rows", saying="its table's dtype"):
    def edit(self, tables):
        tables["entities"] = tables["entities"].astype([(name, "i8") for name in ENTITIES.dtype.names])


class NoLastState(Rigged, fails="ticks", saying="`entities` must have ticks 0 to 1"):
    def edit(self, tables):
        tables["entities"] = tables["entities"][: max(len(tables["entities"]) - len(PLAYERS), len(PLAYERS))]


class EventsATickLate(Rigged, fails="ticks", saying="`events` has a row of tick"):
    def edit(self, tables):
        tables["events"] = np.array(
            [(tick + 1, 1, 0, 1) for tick in tables["world"]["tick"][:-1]], tables["events"].dtype
        )


class RewritesThePast(Rigged, fails="history", saying="rewritten later"):
    def edit(self, tables):
        tables["entities"]["x"][0] = tables["entities"]["x"][-1]


class HandsOutItsBuffer(Rigged, fails="history", saying="changed when the session went on"):
    def edit(self, tables):
        for earlier in vars(self).setdefault("handed_out", []):
            earlier["x"] = 99
        self.handed_out.append(tables["entities"])


class ReusesAnId(Rigged, fails="identities", saying="The id 1 leaves the world and comes back"):
    def edit(self, tables):
        entities = tables["entities"]
        entities["entity_id"][(entities["entity_id"] == 1) & (entities["tick"] == 5)] = 2


class EventOfNobody(Rigged, fails="identities", saying="`events.source_id` holds 9"):
    def edit(self, tables):
        tables["events"] = np.array([(0, 1, 9, 0)], tables["events"].dtype)


class LosesAnInput(Rigged, fails="actions", saying="reads back as"):
    def edit(self, tables):
        tables["actions"]["move"] %= 2


class SeesEveryOtherRow(Rigged, fails="visibility", saying="only some rows"):
    def visible(self, record, player, rows):
        return np.arange(len(rows)) % 2 == 0


class IgnoresTheSize(Rigged, fails="frames", saying="shaped (120, 160, 3)"):
    def camera(self, art, size):
        return super().camera(art, (64, 48))


class AlwaysFilmsFromTheStart(Rigged, fails="frames", saying="which other ticks are filmed"):
    def camera(self, art, size):
        camera = PaintingCamera(art, size)
        camera.film = lambda record, player, ticks: PaintingCamera.film(camera, record, player, range(len(ticks)))
        return camera


class IgnoresItsSeed(Rigged, fails="seeds", saying="all give one episode"):
    def seed(self, seed):
        return 0


class Unseeded(Rigged, fails="determinism", saying="rows are not the same with the same seed"):
    def seed(self, seed):
        return random.SystemRandom().getrandbits(60)


class RemembersTheLastEpisode(Rigged, fails="reset", saying="alone and after another episode"):
    last = 0

    def seed(self, seed):
        mixed, self.last = seed + self.last, seed
        return mixed


class KeepsAStaleFrame(Rigged, fails="reset", saying="frames are not the same alone and after another"):
    first = None

    def retouch(self, pixels):
        self.first = pixels if self.first is None else self.first
        pixels[-1] = self.first[0]
        return pixels


class FollowsSetOrder(Rigged, fails="fresh_process", saying="gives other rows"):
    def seed(self, seed):
        return seed + int.from_bytes("".join(set("abcdefghijkl")).encode())


class WorksOnlyHere(Rigged, fails="fresh_process", saying="fails in a new process"):
    is_set_up: ClassVar[bool] = False

    def seed(self, seed):
        assert self.is_set_up, "nothing set it up"
        return seed


class DrawsWithTheSimulationsDice(Rigged, fails="drawing", saying="Filming changes what is simulated"):
    def seed(self, seed):
        self.dice = random.Random(seed)
        return seed

    def applied(self, session, actions):
        return np.array([(0, player, self.dice.randrange(3)) for player in PLAYERS], ACTIONS.dtype)

    def retouch(self, pixels):
        pixels[-1, -1] = self.dice.randrange(256)
        return pixels


class ActsATickLate(Rigged, fails="state_alignment", saying="State 9 is the first to show"):
    def applied(self, session, actions):
        earlier, session.pending = getattr(session, "pending", actions), actions
        return earlier


class RecordsTheStateAfter(Rigged, fails="state_alignment", saying="State 7 already shows"):
    def edit(self, tables):
        tables["entities"]["x"][: -len(PLAYERS)] = tables["entities"]["x"][len(PLAYERS) :].copy()


class FramesATickEarly(Rigged, fails="frame_alignment", saying="Frame 7 already shows"):
    def shown(self, record, player, tick):
        return min(tick + 1, record.ticks)


class OneViewLags(Rigged, fails="frame_alignment", saying="Frame 9 is the first to show player 1's"):
    def shown(self, record, player, tick):
        return max(tick - player, 0)


class FrozenFrames(Rigged, fails="frame_alignment", saying="No frame up to tick 11 shows"):
    def shown(self, record, player, tick):
        return 0


class KeepsItsOwnChoicesQuiet(Rigged, fails="replay", saying="do not give the episode again"):
    def edit(self, tables):
        tables["actions"]["move"] = 0


class HasHiddenState(Rigged, fails="restore", saying="some state is not recorded"):
    def applied(self, session, actions):
        session.steps = getattr(session, "steps", 0) + 1
        return np.array([(0, player, 1 + session.steps % 3 % 2) for player in PLAYERS], ACTIONS.dtype)


class RestoresTheLiveSession(Rigged, fails="restore", saying="changes the live one"):
    def begin(self, setup, level=None):
        self.live = super().begin(setup, level)
        return self.live

    def restore(self, record, tick):
        restored = PaintingEngine.restore(self, record, tick)
        self.live._rows, self.live.tick = restored._rows, tick
        return self.live


class CountsItsFrames(Rigged, fails="draw_from_state", saying="depends on more than that tick's state"):
    def retouch(self, pixels):
        pixels[-1, -1] = next(vars(self).setdefault("counter", itertools.count())) % 256
        return pixels


class Crashes(Rigged, fails="rows", saying="It raised ZeroDivisionError"):
    def applied(self, session, actions):
        return 1 // 0


class BeginsEmpty(Rigged, fails="rows", saying="begins with no players"):
    def begin(self, setup, level=None):
        session = super().begin(setup, level)
        session.record = lambda: replace(PaintingSession.record(session), players=())
        return session
