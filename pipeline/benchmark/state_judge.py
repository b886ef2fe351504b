"""Which future some predicted states show. It compares what a picture would show of those who are judged."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...engine_bridge.iso.geometry import CELL
from ...engine_bridge.records import EpisodeRecord, Rows
from .cases import Futures, Judged, Start

TRUTH, NEITHER, ELSEWHERE = "truth", "neither", "elsewhere"
DECISIVE = 0.7
"""How far from a foil toward the truth a prediction must lie. A blend lies half way."""
BAR_STEPS = 64
"""A health bar shows no finer change."""

_FAR = 1.5
"""In cells. To be farther off than this counts no more than to be missing."""


class Verdict(NamedTuple):
    shows: str
    """`TRUTH`, a foil's name, `NEITHER`, or `ELSEWHERE` for a video that is not of the case's scenery."""
    lean: float
    """From 0 at the likeliest foil to 1 at the truth."""


def verdict(leans: dict[str, float], is_clear: bool) -> Verdict:
    """`leans` has each foil's. Unless it `is_clear` that anything happened, a prediction does not show the truth."""
    foil = min(leans, key=leans.__getitem__)
    if leans[foil] >= DECISIVE:
        return Verdict(TRUTH, leans[foil]) if is_clear else Verdict(NEITHER, 0.5)
    return Verdict(foil if leans[foil] <= 1 - DECISIVE else NEITHER, leans[foil])


class _Looks(NamedTuple):
    """For each tick and thing."""

    places: NDArray[Any]
    """In cells, as complex numbers; NaN where it is missing."""
    signs: NDArray[Any]


class StateJudge:
    def __init__(self, futures: Futures) -> None:
        (record, tick, player), ticks = futures.start, futures.ticks
        # The player's hero and its effects come last. They only tell whether anything happened at all.
        judged = Judged(*((*ids, player) for ids in futures.judged))
        self._look = partial(_looks, futures.start, judged=judged)
        self._ticks, self._truth = ticks, self._look(record, ticks)
        self._frozen = self._look(record, [tick] * len(ticks))
        self._foils = {name: self._look(foil, ticks) for name, foil in futures.foils.items()}
        self._is_judged = np.array([place < len(ids) for ids in futures.judged for place in range(len(ids) + 1)])

    def __call__(self, states: EpisodeRecord) -> Verdict:
        looks = self._look(states, self._ticks)
        leans = {name: self._lean(looks, foil, self._is_judged) for name, foil in self._foils.items()}
        return verdict(leans, self._lean(looks, self._frozen, True) > 0.5)

    def _lean(self, looks: _Looks, rival: _Looks, counted: NDArray[np.bool_] | bool) -> float:
        differs = (_distances(self._truth, rival) > 0) & counted
        wrong, right = (float(_distances(looks, other)[differs].sum()) for other in (self._truth, rival))
        return right / (right + wrong) if differs.any() else 0.0


def first_difference(start: Start, foil: EpisodeRecord, among: Judged) -> int | None:
    differs = _differs(start, foil, among).any(1)
    return start.tick + 1 + int(differs.argmax()) if differs.any() else None


def _differs(start: Start, foil: EpisodeRecord, among: Judged) -> NDArray[np.bool_]:
    ticks = range(start.tick + 1, start.record.ticks + 1)
    return _distances(*(_looks(start, record, ticks, among) for record in (start.record, foil))) > 0


def differing(start: Start, foils: Iterable[EpisodeRecord], among: Judged) -> Judged:
    """Those of these entities, and of these owners of effects, that any foil shows otherwise than the truth."""
    differs = np.any([_differs(start, foil, among) for foil in foils], (0, 1)).tolist()
    bodies, owners = differs[: len(among.entities)], differs[len(among.entities) :]
    return Judged(*(tuple(np.compress(kept, ids).tolist()) for kept, ids in zip((bodies, owners), among, strict=True)))


def _looks(start: Start, record: EpisodeRecord, ticks: Sequence[int], judged: Judged) -> _Looks:
    """Of an owner's effects, the newest stands for all."""
    before = start.record.at("entities", start.tick)
    bodies, is_there = _grid(record.tables["entities"], "entity_id", judged.entities, ticks)
    effects = record.tables["effects"]
    effects, is_live = _grid(effects[np.argsort(-effects["age"], kind="stable")], "owner_id", judged.owners, ticks)
    change = bodies["hp"] - _grid(before, "entity_id", judged.entities, [start.tick])[0]["hp"]
    change = np.sign(change) * (abs(change) > bodies["max_hp"] // BAR_STEPS)
    body_signs = [bodies["hp"] > 0, change, bodies["stun"] > 0, bodies["slow"] > 0]
    effect_signs = [effects["fade"] > 0, effects["kind"], effects["facing"], is_live]
    places = [
        np.where(kept, rows["x"] + 1j * rows["y"], np.nan) for rows, kept in ((bodies, is_there), (effects, is_live))
    ]
    return _Looks(np.hstack(places) / CELL, np.concatenate([body_signs, effect_signs], 2))


def _grid(rows: Rows, key: str, ids: Sequence[int], ticks: Sequence[int]) -> tuple[Rows, NDArray[np.bool_]]:
    """[ticks, ids]: the last row of each, and whether there is one."""
    found = np.full((len(ticks), len(ids)), -1)
    rows = rows[np.isin(rows[key], ids)]
    tick, thing, row = np.nonzero(np.equal.outer(ticks, rows["tick"])[:, None] & np.equal.outer(ids, rows[key]))
    np.maximum.at(found, (tick, thing), row)
    return np.append(rows, np.zeros(1, rows.dtype))[found], found >= 0


def _distances(one: _Looks, other: _Looks) -> NDArray[Any]:
    apart = np.minimum(abs(one.places - other.places), _FAR) + (one.signs != other.signs).sum(0) / 2
    distances: NDArray[Any] = np.where(np.isnan(apart), _FAR * (np.isnan(one.places) != np.isnan(other.places)), apart)
    return distances
