"""Finds what happens in a view. Nobody is named who is not on its screen at the time."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...annotations import Box, Flags, View
from ...records import NOBODY, Rows
from ..codes import Branch, Event
from ..geometry import camera_corner
from ..picture.window import on_screen, screen_position
from ..rulebook import PORTAL_EFFECT

_SAME_FACT_TICKS = 12
"""A fact that comes again this soon only lasts longer."""
_FEWEST_TICKS = {"walk": 5, "stand": 15, "blocked": 3}
_CLEARLY_OUTSIDE = (-0.05, -0.05, 0.05, 0.12)
_NAMES = Event.names()


class Fact(NamedTuple):
    start: int
    end: int
    """The first and the last frame that show it."""
    kind: str
    source_id: int = NOBODY
    target_id: int = NOBODY
    detail: int = 0
    """The code of a skill, or for a walk of its direction."""


class Scene:
    """A view's rows. Steps count ticks from its first frame."""

    def __init__(self, view: View) -> None:
        self.view, self._first, self._skip = view, view.ticks.start, view.ticks.step
        self.steps = view.ticks[-1] - self._first + 1
        self.entities = view.rows("entities")
        self.hero = self.entities[self.entities["entity_id"] == view.player]
        place = np.zeros((2, self.steps), np.int64)
        place[:, self.hero["tick"] - self._first] = self.hero["x"], self.hero["y"]
        self._corners = camera_corner(*place)

        ids, firsts, columns = np.unique(self.entities["entity_id"], return_index=True, return_inverse=True)
        self.kinds: dict[int, int] = dict(zip(ids.tolist(), self.entities["kind"][firsts].tolist(), strict=True))
        self._ids, self._columns = ids.tolist(), {each: column for column, each in enumerate(ids.tolist())}
        self._places = self.entities["tick"] - self._first, columns
        self.is_shown = self._shown(self.entities)
        """For each row of `entities`."""
        self._seen = self._by_step(self.is_shown)

    def facts(self) -> list[Fact]:
        """In the order in which they begin."""
        merged: list[Fact] = []
        latest: dict[object, int] = {}
        found = [*self._own_movement(), *self._events(), *self._changes()]
        for fact in sorted(found, key=lambda fact: fact.start):
            at = latest.get(fact[2:]) if fact.kind not in _FEWEST_TICKS else None
            if at is not None and (fact.start - merged[at].end) * self._skip <= _SAME_FACT_TICKS:
                merged[at] = merged[at]._replace(end=fact.end)
            else:
                latest[fact[2:]] = len(merged)
                merged.append(fact)
        return merged

    def _own_movement(self) -> Iterator[Fact]:
        hero, player = self.hero[1:], self.view.player
        if len(self.hero) < self.steps:
            return
        codes = np.where(
            hero["branch"] == Branch.WALK, hero["facing"].astype(np.int64) + 2, hero["branch"] == Branch.IDLE
        )
        for first, stop, code in _runs(codes * self._seen[1:, self._columns[player]]):
            yield from self._lasting("stand" if code == 1 else "walk", first + 1, stop + 1, player, NOBODY, code - 2)

    def _changes(self) -> Iterator[Fact]:
        """What has no event: it shows as a change from one state to the next."""
        rows, present = self.entities, self._by_step(np.ones(len(self.entities), np.bool_))
        living = self._by_step(rows["hp"] > 0)
        # One who lingers at the edge, half in the picture, does not come into view.
        was_away = np.logical_or.accumulate(self._by_step(~self._shown(rows, _CLEARLY_OUTSIDE)))
        is_newcomer = was_away & ~np.logical_or.accumulate(self._seen)
        for kind, flags in (
            ("thrown", rows["branch"] == Branch.KNOCKBACK),
            ("pinned", rows["branch"] == Branch.KNOCKBACK_BLOCKED),
            ("stunned", rows["stun"] > 0),
            ("slowed", rows["slow"] > 0),
            ("enter", self.is_shown),
        ):
            holds = self._by_step(flags)
            begins = holds[1:] & ~holds[:-1] & present[:-1] & living[:-1] & living[1:] & self._seen[1:]
            begins &= is_newcomer[:-1] | (kind != "enter")
            for step, column in zip(*(axis.tolist() for axis in np.nonzero(begins)), strict=True):
                frame, who = self._frame(step + 1), self._ids[column]
                if holds[frame * self._skip, column] and self._sees(who, step + 1):
                    yield Fact(frame, frame, kind, NOBODY, who)

    def _events(self) -> Iterator[Fact]:
        effects, events = self.view.rows("effects"), self.view.rows("events")
        effects = effects[self._shown(effects)]
        steps = (effects["tick"] - self._first).tolist()
        shown = set(zip(steps, effects["effect_id"].tolist(), strict=True))
        portals = set((effects["tick"][effects["kind"] == PORTAL_EFFECT] - self._first).tolist())
        new = effects[(effects["age"] == 0) & (effects["kind"] != PORTAL_EFFECT) & (effects["tick"] > self._first)]
        for tick, effect, skill, owner in new[["tick", "effect_id", "kind", "owner_id"]].tolist():
            frame = self._frame(tick - self._first)
            if self._sees(owner, tick - self._first) and (frame * self._skip, effect) in shown:
                yield Fact(frame, frame, "skill", owner, NOBODY, skill)

        events = events[(events["tick"] < self.view.ticks[-1]) & (events["kind"] != Event.CAST)]
        pushes: dict[tuple[int, int], list[int]] = {}
        columns = ["tick", "kind", "source_id", "target_id", "skill", "effect_id"]
        for tick, code, source, target, skill, effect in events[columns].tolist():
            step, kind = tick + 1 - self._first, _NAMES[code]
            frame, sees_source, sees_target = self._frame(step), self._sees(source, step), self._sees(target, step)
            if kind == "blocked":
                if sees_source and (sees_target or target == NOBODY):
                    pushes.setdefault((source, target), []).append(step)
            elif kind in ("hit", "heal", "death", "opened", "shut", "broken"):
                if sees_target:
                    named = (source, target, skill) if sees_source and source != target else (NOBODY, target, 0)
                    yield Fact(frame, frame, kind, *named)
            elif kind in ("miss", "shot_blocked"):
                if sees_source and (step - 1, effect) in shown:
                    yield Fact(frame, frame, kind, source, NOBODY, skill)
            elif kind in ("portal_opening", "portal_opened"):
                if frame * self._skip in portals:
                    yield Fact(frame, frame, kind)
            elif kind in ("respawn", "spawn", "arrived", "portal_entered") and sees_source:
                if kind != "arrived" or source == self.view.player:
                    yield Fact(frame, frame, kind, source)
            elif kind == "corpse_crossed" and sees_source and sees_target:
                yield Fact(frame, frame, kind, source, target)
        for (source, target), steps in pushes.items():
            pushing = np.zeros(self.steps, np.int64)
            pushing[steps] = 1
            for first, stop, _ in _runs(pushing):
                yield from self._lasting("blocked", first, stop, source, target)

    def _lasting(self, kind: str, first: int, stop: int, source: int, target: int, detail: int = 0) -> Iterator[Fact]:
        start, end = self._frame(first), (stop - 1) // self._skip
        if stop - first >= _FEWEST_TICKS[kind] and start <= end:
            yield Fact(start, end, kind, source, target, max(detail, 0))

    def _frame(self, step: int) -> int:
        """The first that is at this step or later."""
        return -(-step // self._skip)

    def _sees(self, entity: int, step: int) -> bool:
        """Whether it is on screen at this step, and still is in the next frame."""
        column = self._columns.get(entity)
        return column is not None and self._seen[step, column] and self._seen[self._frame(step) * self._skip, column]

    def _shown(self, rows: Rows, margins: Box = (0, 0, 0, 0)) -> Flags:
        steps, box = rows["tick"] - self._first, np.add(self.view.shown, margins).tolist()
        return on_screen(*screen_position(rows, self._corners[0][steps], self._corners[1][steps]), box)

    def _by_step(self, flags: Flags) -> Flags:
        """[steps, entities], from a flag for each row."""
        table = np.zeros((self.steps, len(self._ids)), np.bool_)
        table[self._places] = flags
        return table


def _runs(codes: NDArray[np.int64]) -> Iterator[tuple[int, int, int]]:
    """The start, stop and code of each run of one code above 0."""
    edges = [0, *(np.flatnonzero(np.diff(codes)) + 1).tolist(), len(codes)]
    return ((first, stop, int(codes[first])) for first, stop in pairwise(edges) if first < stop and codes[first])
