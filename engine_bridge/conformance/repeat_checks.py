"""Checks that play or film an episode more than once, and compare.

They cover determinism, replay, other processes, the camera, and the tick at which an action first shows.
"""

import hashlib
import itertools
from collections.abc import Iterator
from functools import partial

import numpy as np

from ..fresh_process import call_in_fresh_process
from ..protocol import EngineOptions, Session, Size
from ..records import EpisodeRecord
from .trial import (
    SEEDS,
    Fault,
    Trial,
    digest,
    first_difference,
    first_other_frame,
    record_digest,
    require,
    require_same,
    state_alone,
    up_to,
)


def seeds(trial: Trial) -> None:
    """Different seeds give different episodes."""
    digests = {record_digest(trial.play(seed)) for seed in SEEDS}
    require(len(digests) > 1, f"Seeds {SEEDS} all give one episode, which would land in train and in test.")


def determinism(trial: Trial) -> None:
    """The same seed and actions give the same rows and frames."""
    _require_same_episode(trial.anew(), trial.anew(), "with the same seed and actions")


def reset(trial: Trial) -> None:
    """An episode is the same alone as after another on the same engine."""
    used = trial.anew()
    used.stills(used.play(SEEDS[1]))
    used.begin(SEEDS[2])
    _require_same_episode(trial.anew(), used, "alone and after another episode")


def _require_same_episode(one: Trial, other: Trial, when: str) -> None:
    first = one.play()
    stills = one.stills(first)
    second = other.play()
    require_same(first, second, f"The rows are not the same {when}")
    require(first_other_frame(stills, other.stills(second)) is None, f"The frames are not the same {when}.")


def replay(trial: Trial) -> None:
    """The recorded actions alone, the engine's own choices among them, give the episode again."""
    record = trial.play()
    require_same(record, _followed(trial.begin(), record), "Its recorded actions do not give the episode again")


def restore(trial: Trial) -> None:
    """A restored tick holds the past, has the recorded future, and leaves the live session alone."""
    *_, live = trial.steps()
    record = up_to(trial.spec, live.record(), trial.ticks)
    for tick in (0, record.ticks // 2, record.ticks):
        session = trial.engine.restore(record, tick)
        require(session.tick == tick, f"A session restored to tick {tick} is at tick {session.tick}.")
        require_same(up_to(trial.spec, record, tick), session.record(), f"Restoring tick {tick} changes the record")
        future = _followed(session, record)
        if trial.spec.abilities.deterministic:
            require_same(record, future, f"From tick {tick} the future is another, so some state is not recorded")
    trial.engine.restore(record, 1).step(trial.idle(record.players))
    require_same(record, live.record(), "A restored session changes the live one")


def _followed(session: Session, record: EpisodeRecord) -> EpisodeRecord:
    for tick in range(session.tick, record.ticks):
        session.step(record.at("actions", tick).copy())
        if "interventions" in record.tables and len(edits := record.at("interventions", tick)):
            session.intervene(edits)
    return session.record()


_HASH_SEEDS = ("1", "2")


def fresh_process(trial: Trial) -> None:
    """New processes with other values of PYTHONHASHSEED give the same rows, frames and art."""
    here = _fingerprints(trial.anew())
    for hash_seed in _HASH_SEEDS:
        there = call_in_fresh_process(
            partial(_fingerprints_anew, trial.name, trial.options, trial.size, trial.ticks), hash_seed
        )
        for what in here:
            fault = f"A new process with PYTHONHASHSEED={hash_seed} gives other {what}."
            require(here[what] == there[what], f"{fault} Look for `hash`, a loop over a set, or global state.")


def _fingerprints(trial: Trial) -> dict[str, str]:
    record = trial.play()
    return {
        "rows": record_digest(record),
        "art": hashlib.sha256(trial.art).hexdigest(),
        "frames": digest(trial.stills(record)),
    }


def _fingerprints_anew(name: str, options: EngineOptions, size: Size, ticks: int) -> dict[str, str]:
    return _fingerprints(Trial(name, options, size, ticks))


def frames(trial: Trial) -> None:
    """There is one RGB frame of the asked size for each tick, the same wherever filming starts."""
    record, (width, height) = trial.play(), trial.size
    for player in record.players:
        pixels, corner = next(iter(trial.camera.film(record, player, [0])))
        is_picture = isinstance(pixels, np.ndarray) and pixels.dtype == np.uint8 and pixels.shape == (height, width, 3)
        require(is_picture, f"A frame must be uint8, shaped {(height, width, 3)}; this is {np.shape(pixels)}.")
        is_corner = len(corner) == 2 and all(isinstance(side, int | np.integer) for side in corner)
        require(is_corner, f"A frame's `camera` must be two whole numbers, not {corner!r}.")
        whole = trial.film(record, player, range(record.ticks + 1))
        for ticks in (range(record.ticks // 2, record.ticks + 1), range(1, record.ticks, 5)):
            other = first_other_frame([whole[tick] for tick in ticks], trial.film(record, player, ticks))
            fault = f"Player {player}'s frame {ticks[other or 0]} depends on which other ticks are filmed with it."
            require(other is None, fault)


def drawing(trial: Trial) -> None:
    """Filming leaves the simulation alone, so the state is the same with frames stored, on demand or off."""
    unfilmed = trial.anew()
    expected = [unfilmed.play(seed) for seed in SEEDS[:2]]
    filmed = trial.anew()
    for seed, plain in zip(SEEDS, expected, strict=False):
        for session in filmed.steps(seed):
            if trial.spec.abilities.draw_from_state and session.tick == trial.ticks // 2:
                filmed.stills(session.record())
        record = session.record()
        filmed.stills(record)
        require_same(plain, up_to(trial.spec, record, record.ticks), "Filming changes what is simulated")


def draw_from_state(trial: Trial) -> None:
    """A new camera draws each frame from that tick's state alone."""
    record = trial.play()
    ticks = (record.ticks, 0, record.ticks // 2)
    whole = {player: trial.film(record, player, range(record.ticks + 1)) for player in record.players}
    reader = trial.anew()
    for player in record.players:
        alone = [reader.film(state_alone(trial.spec, record, tick), player, [tick])[0] for tick in ticks]
        other = first_other_frame([whole[player][tick] for tick in ticks], alone)
        require(other is None, f"Player {player}'s frame {ticks[other or 0]} depends on more than that tick's state.")


ACTING_TICK = 7
_LAST_TICK = ACTING_TICK + 4
_MOST_INPUTS = 24


def _with_one_press(trial: Trial, player: int | None = None, column: str = "", value: int = 0) -> EpisodeRecord:
    session = trial.begin()
    players = session.record().players
    for tick in range(_LAST_TICK):
        rows = trial.idle(players)
        if tick == ACTING_TICK and player is not None:
            rows[column][players.index(player)] = value
        session.step(rows)
    return session.record()


def _presses(trial: Trial, player: int) -> Iterator[EpisodeRecord]:
    """An episode for each input, taking the columns in turn, since any one input may happen to do nothing."""
    by_column = [[(column.name, value) for value in trial.values_of(column)[1:]] for column in trial.input_columns]
    inputs = filter(None, itertools.chain.from_iterable(itertools.zip_longest(*by_column)))
    return (_with_one_press(trial, player, *press) for press in itertools.islice(inputs, _MOST_INPUTS))


def _require_next_tick(what: str, player: int, first_changes: Iterator[int | None]) -> None:
    cause, late = f"player {player}'s action at tick {ACTING_TICK}", []
    for tick in first_changes:
        if tick == ACTING_TICK + 1:
            return
        if tick is not None:
            require(
                tick > ACTING_TICK, f"{what} {tick} already shows {cause}; it must first show at {ACTING_TICK + 1}."
            )
            late.append(tick)
    if late:
        raise Fault(f"{what} {min(late)} is the first to show {cause}; it must show at {ACTING_TICK + 1}.")
    raise Fault(f"No {what.lower()} up to tick {_LAST_TICK} shows {cause}, whichever input it is.")


def state_alignment(trial: Trial) -> None:
    """An action at tick 7 first shows in state 8."""
    idle, states = _with_one_press(trial), [table.name for table in trial.spec.tables if table.is_state]
    for player in idle.players:
        differences = (first_difference(idle, pressed, states) for pressed in _presses(trial, player))
        _require_next_tick("State", player, (found and found[0] for found in differences))


def frame_alignment(trial: Trial) -> None:
    """An action at tick 7 first shows in frame 8, in every player's view, so that all views show one moment."""
    idle, ticks = _with_one_press(trial), range(_LAST_TICK + 1)
    still = {player: trial.film(idle, player, ticks) for player in idle.players}
    for player, frames in still.items():
        films = (trial.film(pressed, player, ticks) for pressed in _presses(trial, player))
        _require_next_tick("Frame", player, (first_other_frame(frames, film) for film in films))
