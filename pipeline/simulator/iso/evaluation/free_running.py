"""Lets the learned world run on its own output, beside the engine."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .....engine_bridge.iso.codes import Event
from .....engine_bridge.iso.engine import IsoEngine
from .....engine_bridge.iso.geometry import CELL, TICK_RATE
from .....engine_bridge.iso.rulebook import Rules
from .....engine_bridge.iso.state import NEVER
from .....engine_bridge.records import EpisodeRecord, Rows
from .....scenarios.staging.counterfactuals import first_difference
from ....console import progress_bar
from .matches import follow, match_on_test_map
from .violations import RULES, count_violations

HORIZONS = (1, 10, 60)
"""Seconds."""


class Run(NamedTuple):
    """Three records of one match."""

    engine: EpisodeRecord
    driven: EpisodeRecord
    """The learned world, in which the same drivers react to what happens there."""
    followed: EpisodeRecord
    """The learned world under the engine's recorded input, whatever happens there."""


def play_runs(engine: IsoEngine, learned: IsoEngine, count: int, seconds: int) -> list[Run]:
    runs, ticks = [], seconds * TICK_RATE
    with progress_bar("Free runs", 2 * count, "matches") as advance:
        for number in range(count):
            true, driven = (match_on_test_map(world, number, "free run") for world in (engine, learned))
            true.run(ticks)
            driven.run(ticks)
            advance(1)
            runs.append(Run(true.record(), driven.record(), follow(learned, true.record(), 0, ticks)))
            advance(1)
    return runs


def measure_runs(runs: Sequence[Run], engine: IsoEngine) -> dict[str, Any]:
    ticks = runs[0].engine.ticks
    worlds = {"engine": [run.engine for run in runs], "learned": [run.driven for run in runs]}
    figures: dict[str, Any] = {"runs": len(runs), "seconds": ticks // TICK_RATE}
    for name, measure in (("distance_moved", _cells_moved), ("kills", _kills)):
        totals = {world: sum(map(measure, records)) for world, records in worlds.items()}
        figures[name] = totals | {"ratio": totals["learned"] / totals["engine"] if totals["engine"] else None}
    parted = [first_difference(engine.spec, run.engine, run.followed, range(ticks + 1)) for run in runs]
    return figures | {
        "violations": {world: _violations(records, engine.rules) for world, records in worlds.items()},
        "error": {
            str(seconds): _error_at(runs, seconds * TICK_RATE) for seconds in HORIZONS if seconds * TICK_RATE <= ticks
        },
        "ticks_until_first_difference": parted,
    }


def _living(record: EpisodeRecord, tick: int) -> Rows:
    rows = record.at("entities", tick)
    living: Rows = rows[rows["died_at"] == NEVER]
    return living


def _error_at(runs: Sequence[Run], tick: int) -> dict[str, Any]:
    """Beside it stands the error of a world that froze at the start."""
    learned = _differences([(_living(run.engine, tick), _living(run.followed, tick)) for run in runs])
    frozen = _differences([(_living(run.engine, tick), _living(run.engine, 0)) for run in runs])
    return learned | {"frozen_world": frozen}


def _differences(pairs: Sequence[tuple[Rows, Rows]]) -> dict[str, float | None]:
    """Distances are over the entities that are alive in both worlds; shares are of those alive in the engine's."""
    true_parts, other_parts = [], []
    for true, other in pairs:
        _, mine, theirs = np.intersect1d(true["entity_id"], other["entity_id"], return_indices=True)
        true_parts.append(true[mine])
        other_parts.append(other[theirs])
    true, other, total = np.concatenate(true_parts), np.concatenate(other_parts), sum(len(each) for each, _ in pairs)
    cells = np.hypot(*((true[axis].astype(float) - other[axis]) / CELL for axis in "xy"))
    health = abs(true["hp"] - other["hp"])
    return {
        "position_cells": float(cells.mean()) if len(true) else None,
        "hp": float(health.mean()) if len(true) else None,
        "exact": int(((cells == 0) & (health == 0)).sum()) / max(total, 1),
        "alive_in_both": len(true) / max(total, 1),
    }


def _cells_moved(record: EpisodeRecord) -> float:
    """Respawns and portals are no movement."""
    rows = record.tables["entities"]
    rows = rows[np.lexsort((rows["tick"], rows["entity_id"]))]
    before, after, area = rows[:-1], rows[1:], record.tables["world"]["area"]
    steps = (before["entity_id"] == after["entity_id"]) & (before["died_at"] == NEVER)
    steps &= area[before["tick"]] == area[after["tick"]]
    return float(np.hypot(*(after[axis].astype(float) - before[axis] for axis in "xy"))[steps].sum() / CELL)


def _kills(record: EpisodeRecord) -> int:
    return int((record.tables["events"]["kind"] == Event.DEATH).sum())


def _violations(records: Sequence[EpisodeRecord], rules: Rules) -> dict[str, float]:
    counts: Counter[str] = Counter()
    for record in records:
        counts.update(count_violations(record, rules))
    ticks = counts["entity_ticks"]
    return {"entity_ticks": ticks} | {name: counts[name] / ticks for name in (*RULES, "any")}
