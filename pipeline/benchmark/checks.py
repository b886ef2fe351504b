"""Turns a moment of play into a case, if it makes a fair one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...engine_bridge.iso.codes import Button, Portal, Team
from ...engine_bridge.iso.declaration import MOVES
from ...engine_bridge.iso.geometry import CELL
from ...engine_bridge.iso.picture.camera import IsoCamera, resized
from ...engine_bridge.iso.picture.window import camera_corners, screen_position
from ...engine_bridge.iso.rulebook import Rules
from ...engine_bridge.iso.state import ENTITY_SLOTS, HERO_SLOTS, STATE_TABLES, Decisions
from ...engine_bridge.records import EpisodeRecord, Rows
from ...engine_bridge.seeds import stable_id
from ...engine_bridge.tokens.excerpts import join_rows
from ...scenarios.failures import Rejected
from .cases import CONTEXT, HORIZON, Futures, Judged, Start
from .faults import FAULTS, Step, World, play
from .state_judge import BAR_STEPS, TRUTH, StateJudge, differing
from .video_judge import SCALE, SIZE, VideoJudge

_LEAST_CONTRAST = 150
_NEAR = 2 * CELL
_RANDOM_FORKS = 3
_SAFE_LEAN = 0.9
_NOT_GIVEN = "its outcome depends on what the model is not given"


@dataclass(frozen=True)
class Examiner:
    """Its methods raise `Rejected`."""

    rules: Rules
    camera: IsoCamera

    def start(self, record: EpisodeRecord, tick: int, player: int) -> Start:
        """The context up to this tick, and the true future. Past the record's end, everyone's keys stay down."""
        first, last = tick + 1 - CONTEXT, tick + HORIZON
        _require(first >= 0 and tick < record.ticks, "too little comes before or after its moment")
        _require(not len(record.between("interventions", tick, last)), "its scenario edits the state after the context")
        world, actions = record.between("world", first, last + 1), [record.between("actions", first, last)]
        _require(np.ptp(world["area"]) == 0 and (world["portal"] != Portal.ENTERED).all(), "it passes a portal")
        for late in range(record.ticks, last):
            actions.append(record.at("actions", record.ticks - 1).copy())
            actions[-1]["tick"] = late
        level = record.maps[int(world["map_id"][0])]
        _require(level.split == "test", "it is not on a test map")
        past = {table.name: record.between(table.name, first, tick + 1) for table in STATE_TABLES}
        given = EpisodeRecord(last, past | {"actions": join_rows(actions)}, record.players, {level.map_id: level})
        future = play(Start(given, tick, player), self.rules).tables
        tables = {name: join_rows([rows, future[name]]) for name, rows in past.items()}
        return Start(replace(given, tables={**given.tables, **tables}), tick, player)

    def foils(self, start: Start, faults: Iterable[str]) -> dict[str, EpisodeRecord]:
        return {name: play(start, self.rules, FAULTS[name].world) for name in faults}

    def case(self, start: Start, foils: dict[str, EpisodeRecord], subjects: Sequence[int]) -> Futures:
        """With those of the foils that are plainly wrong about the subjects, whatever the model is not told."""
        about, near = Judged(tuple(subjects), tuple(subjects)), _near(start, subjects)
        foils = {name: foil for name, foil in foils.items() if any(differing(start, [foil], about))}
        _require(bool(foils), "no foil changes what happens to its subjects")
        forks = [play(start, self.rules, world) for world in _forks(start)]

        def checked(some: dict[str, EpisodeRecord]) -> Futures:
            futures = Futures(start, some, differing(start, some.values(), near))
            judge = StateJudge(futures)
            follows = all(judge(fork).shows == TRUTH for fork in forks)
            _require(follows, _NOT_GIVEN)
            video_judge = VideoJudge(futures, self.camera)
            _require(video_judge.contrast() >= _LEAST_CONTRAST, "its outcome is hard to see")
            # Nor may a creature tip the verdict by getting in the way. In one fork they stand, and in one they walk.
            for fork in (forks[0], forks[-1]):
                if _is_in_the_way(futures, fork, video_judge.region):
                    video = [
                        resized(frame.pixels, SIZE) for frame in self.camera.film(fork, start.player, futures.ticks)
                    ]
                    verdict = video_judge(np.stack(video))
                    _require(verdict.shows == TRUTH and verdict.lean >= _SAFE_LEAN, _NOT_GIVEN)
            return futures

        kept: Futures | None = None
        refusals = []
        for name, foil in foils.items():
            others = dict(kept.foils) if kept else {}
            try:
                _require(not kept or StateJudge(kept)(foil).shows not in others, "it repeats another foil")
                kept = checked({**others, name: foil})
            except Rejected as refusal:
                refusals.append(refusal)
        if kept is None:
            raise refusals[0]
        return kept

    def require_only(self, futures: Futures, other_faults: Iterable[str]) -> None:
        """So that a model with one fault loses on one scenario."""
        judge, foils = StateJudge(futures), self.foils(futures.start, other_faults)
        _require(all(judge(foil) == (TRUTH, 1) for foil in foils.values()), "it tests more than one rule")


def without_others_input(futures: Futures) -> Futures:
    """What the creatures do after the context is for the model to guess."""
    record, tick, _ = futures.start
    actions = record.tables["actions"]
    given = actions[(actions["tick"] < tick) | np.isin(actions["entity_id"], record.players)]
    return replace(
        futures, start=futures.start._replace(record=replace(record, tables={**record.tables, "actions": given}))
    )


def _require(condition: bool | np.bool_, cause: str) -> None:
    if not condition:
        raise Rejected(cause)


def _near(start: Start, subjects: Sequence[int]) -> Judged:
    """The subjects and their effects, and the effects that come near them."""
    bodies, effects = (
        start.record.between(name, start.tick, start.record.ticks + 1) for name in ("entities", "effects")
    )
    bodies = bodies[np.isin(bodies["entity_id"], subjects)]
    is_near = np.equal.outer(effects["tick"], bodies["tick"])
    for axis in "xy":
        is_near &= abs(np.subtract.outer(effects[axis], bodies[axis])) <= _NEAR
    return Judged(tuple(subjects), tuple(sorted({*subjects, *effects["owner_id"][is_near.any(1)].tolist()})))


def _is_in_the_way(futures: Futures, fork: EpisodeRecord, region: Rows) -> bool:
    """Whether anyone who is elsewhere in this fork stands in or beside the region, in either future."""
    (record, _, player), ticks = futures.start, futures.ticks
    tables = (each.between("entities", ticks.start, ticks.stop)[["tick", "x", "y", "z"]] for each in (record, fork))
    places = {*next(tables).tolist()} ^ {*next(tables).tolist()}
    rows = np.array(sorted(places), [(name, "i8") for name in ("tick", "x", "y", "z")])
    columns, lines = (axis // SCALE for axis in screen_position(rows, *camera_corners(record, player, rows["tick"])))
    return any(
        region[tick - ticks.start, max(y - 8, 0) : max(y, 0), max(x - 4, 0) : max(x + 4, 0)].any()
        for tick, x, y in zip(rows["tick"], columns, lines, strict=True)
    )


def _forks(start: Start) -> list[World]:
    """Worlds that a model of the frames and the players' keys cannot tell from the true one."""
    unseen = start.off_screen(CONTEXT)

    def standing(step: Step) -> Decisions:
        step.inputs[HERO_SLOTS:] = 0
        return step.decide()

    def hidden_state(step: Step) -> Decisions:
        bodies = step.state.entities
        if step.state.world["tick"][0] == start.tick:
            bodies[np.isin(bodies["entity_id"], unseen)] = 0
            bodies["cooldown_1"] = bodies["cooldown_2"] = bodies["cooldown_3"] = HORIZON
            bodies["hp"] += np.minimum(bodies["max_hp"] // BAR_STEPS, bodies["max_hp"] - bodies["hp"]) * (
                bodies["hp"] > 0
            )
        return step.decide()

    def at_random(number: int) -> World:
        random = np.random.RandomState(stable_id("fork", number, start.tick) % 2**32)
        moves = random.randint(1, len(MOVES), ENTITY_SLOTS - HERO_SLOTS, np.int64)

        def world(step: Step) -> Decisions:
            step.inputs["move"][HERO_SLOTS:] = moves
            step.inputs["button"][HERO_SLOTS:] = Button.ATTACK if number == 0 else Button.NONE
            step.inputs[step.state.entities["team"] == Team.OBJECTS] = 0
            return step.decide()

        return world

    return [standing, hidden_state, *map(at_random, range(_RANDOM_FORKS))]
