"""Checks that an action shows on the very next tick: everyone stands idle, and one player acts once."""

import itertools
from collections.abc import Iterator

from ..records import EpisodeRecord
from .comparing import first_difference, first_other_frame
from .trial import Fault, Trial, require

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
