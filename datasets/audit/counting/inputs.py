"""Counts how players hold their keys, and whether actions are in step with movement."""

from collections import Counter

import numpy as np

from ..games.declared import LAGS, DeclaredGame
from ..games.labelling import column_names
from ..partials import Partial
from ..unit_rows import UnitRows

IN_STEP, UNEXPLAINED = "in step", "unexplained"
_FEWEST_STEPS = 3
_MOST_UNEXPLAINED = 0.25


def count_key_holds(unit: UnitRows, game: DeclaredGame, partial: Partial) -> None:
    """A hold is a run of ticks on which one driver of one player holds the same thing."""
    chosen = np.flatnonzero(unit.players_actions)
    chosen = chosen[np.argsort(unit.actions.rows["entity_id"][chosen], kind="stable")]
    rows, clock = unit.actions.rows[chosen], unit.actions.clock[chosen]
    styles = column_names(unit.spec, "actions", "driver") if "driver" in (rows.dtype.names or ()) else None
    keys, drivers = game.held_keys(rows), rows["driver"] if styles else np.zeros(len(rows), np.uint8)
    follows = (clock == np.roll(clock, 1) + 1) & (drivers == np.roll(drivers, 1))
    follows &= rows["entity_id"] == np.roll(rows["entity_id"], 1)
    heads = np.flatnonzero(~follows | (keys != np.roll(keys, 1)))
    lengths, held = np.diff(heads, append=len(rows))[keys[heads] != 0], heads[keys[heads] != 0]
    names = [styles[code] if styles else "all" for code in drivers[held].tolist()]
    partial.tallies["key_holds"].update(zip(names, lengths.tolist(), strict=True))
    reverses = game.reverses(keys[held - 1], keys[held])
    partial.tallies["reversals"].update((names[hold],) for hold in np.flatnonzero(reverses & follows[held]))


def count_timing(unit: UnitRows, game: DeclaredGame, partial: Partial) -> None:
    agreement = game.agreement(unit)
    if agreement is None:
        return
    count = len(unit.episodes)
    steps = np.bincount(agreement.episode, minlength=count).tolist()
    explained = {lag: np.bincount(agreement.episode[agreement.explained[lag]], minlength=count) for lag in LAGS}
    partial.tallies["steps"][()] += sum(steps)
    partial.tallies["steps_explained"].update({(lag,): int(counts.sum()) for lag, counts in explained.items()})
    for place, episode in enumerate(unit.episodes):
        scores = Counter({lag: int(explained[lag][place]) for lag in sorted(LAGS, key=abs)})
        partial.tallies["timing"][episode["scenario"], _timing(scores, steps[place], game.exact_steps)] += 1


def _timing(explained: Counter[int], steps: int, exact: bool) -> str:
    """What one episode's steps say of its actions, given how many of them each lag explains."""
    lag, best = explained.most_common(1)[0]
    # A scenario may move a body by hand, which no lag explains; so a lag must do better, and not merely badly.
    if best > explained[0] if exact else best >= max(_FEWEST_STEPS, 2 * explained[0] + 1, steps / 2):
        return f"{abs(lag)} tick{'s' * (abs(lag) > 1)} {'late' if lag > 0 else 'early'}"
    if exact and steps - explained[0] >= max(_FEWEST_STEPS, _MOST_UNEXPLAINED * steps):
        return UNEXPLAINED
    return IN_STEP
