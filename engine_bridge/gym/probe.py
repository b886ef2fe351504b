"""Plays a game for a moment, here and in a fresh process, to learn its frame size and whether it is deterministic."""

import contextlib
import os
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import xxhash

from ..errors import InputError, IsoloomError, describe_exception
from ..fresh_process import call_in_fresh_process
from ..protocol import Abilities, EngineOptions, EngineSpec, Size
from .libraries import open_game
from .session import GymSession, Runner

_TICKS, _DRAWN_EVERY = 64, 4
_SEED, _EARLIER_SEED = 1, 2


class Probed(NamedTuple):
    spec: EngineSpec
    size: Size


class _Played(NamedTuple):
    rows: int
    frames: dict[int, int]
    """A hash for each tick that was drawn."""
    size: Size


def probe(name: str, options: EngineOptions) -> Probed:
    """The two plays differ in all that must not matter: the process, the episode before, and which ticks are drawn.

    Their hashes serve as the versions, so that a dataset notices when its game has changed.
    """
    with contextlib.closing(open_game(name, options)) as game:
        runner = Runner(game)
        try:
            _play(runner, _EARLIER_SEED, _TICKS)
            here = _play(runner, _SEED, _DRAWN_EVERY)
        except IsoloomError:
            raise
        except Exception as error:
            raise InputError(f"The game of {name} fails under random actions: {describe_exception(error)}.") from error
    there = call_in_fresh_process(
        partial(_played_alone, name, options), "2" if os.getenv("PYTHONHASHSEED") == "1" else "1"
    )
    repeats = here.rows == there.rows and there.frames.items() <= here.frames.items()
    versions = (here.rows, _hash([repr(there.frames).encode()])) if repeats else (1, 1)
    abilities = Abilities(restore=False, draw_from_state=False, deterministic=repeats)
    tick_rate, columns = max(1, round(game.tick_rate)), runner.columns
    return Probed(
        EngineSpec(name, *versions, tick_rate, abilities, columns.tables, columns.vocabulary, can_end=True), here.size
    )


def _play(runner: Runner, seed: int, drawn_every: int) -> _Played:
    session, frames = GymSession(runner, seed, keeps_all=False), {}
    while True:
        is_last = session.tick == _TICKS or not session.to_move
        if is_last or session.tick % drawn_every == 0:
            views = session.views()
            frames[session.tick] = _hash(view.tobytes() for view in views)
        if is_last:
            height, width, _ = views[0].shape
            return _Played(_hash(rows.tobytes() for rows in session.record().tables.values()), frames, (width, height))
        session.step(runner.columns.actions.table.empty())


def _hash(parts: Iterable[bytes]) -> int:
    return xxhash.xxh32_intdigest(b"".join(parts))


def _played_alone(name: str, options: EngineOptions) -> _Played:
    with contextlib.closing(open_game(name, options)) as game:
        return _play(Runner(game), _SEED, _TICKS // 2)
