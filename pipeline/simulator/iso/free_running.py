"""Lets the learned world run on its own output, beside the engine, in fresh matches on test maps.

It counts where a record breaks the game's rules, from its rows and maps alone. For action adherence, it gives one hero
other input, and sees whether the learned future changes as the engine's does.
"""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from random import Random
from typing import Any, NamedTuple

import numpy as np

from ....datasets.reader import Dataset, Episode
from ....engine_bridge.iso.codes import HERO_STYLES, Button, Driver, Event
from ....engine_bridge.iso.declaration import MOVES
from ....engine_bridge.iso.engine import IsoEngine
from ....engine_bridge.iso.geometry import CELL, TICK_RATE
from ....engine_bridge.iso.rulebook import HERO_CLASSES, PORTAL_EFFECT, Rules
from ....engine_bridge.iso.session import IsoSession
from ....engine_bridge.iso.state import ACTIONS, EMPTY, ENTITY_SLOTS, HERO_SLOTS, NEVER
from ....engine_bridge.protocol import Engine, EpisodeSetup
from ....engine_bridge.records import EpisodeRecord, Rows
from ....engine_bridge.seeds import stable_id
from ....scenarios.staging.counterfactuals import Change, first_difference, replay_with
from ...benchmark.cases import Futures, Judged, Start
from ...benchmark.state_judge import TRUTH, StateJudge
from ...console import progress_bar
from .scene import Numbers

_CHANGE_CHANCE = 1 / 6
_PRESS_CHANCE = 0.2

RULES = {
    "inside_wall": "Its body covers a cell that stops walkers, hangs over a cliff, or leaves the map",
    "inside_body": "Its body overlaps another living one",
    "damage_from_nowhere": "It took damage that the enemy effects which were due and in reach cannot add up to",
    "moved_while_rooted": "It moved while stunned or using a skill, and was neither thrown nor dashing",
    "effect_from_nowhere": "It released an effect without finishing a wind-up",
}

HORIZONS = (1, 10, 60)
"""Seconds."""

BRANCH_TICKS = TICK_RATE
_OWN_STATE = ["x", "y", "facing", "skill", "windup", "cooldown_1", "cooldown_2", "cooldown_3"]
_DRAWS_PER_BRANCH = 10


def match_on_test_map(engine: IsoEngine, number: int, purpose: str) -> IsoSession:
    """Four heroes and sixteen others, who all play on their own. Matches take the environments in turn."""
    seed, environments = stable_id(purpose, number), engine.pool.environments("test")
    session, random = engine.begin(EpisodeSetup(seed, "test")), Random(seed)
    session.load_map(engine.pool_map("test", environments[number % len(environments)], seed))
    session.start_match(random.sample(HERO_CLASSES, HERO_SLOTS), random.sample(HERO_STYLES, HERO_SLOTS))
    return session


def play_at_random(session: IsoSession, ticks: int, random: np.random.Generator) -> None:
    held = ACTIONS.empty(ENTITY_SLOTS)
    held["driver"] = Driver.RANDOM
    for _ in range(ticks):
        changes = random.random(ENTITY_SLOTS) < _CHANGE_CHANCE
        buttons = random.integers(1, len(Button), size=ENTITY_SLOTS) * (random.random(ENTITY_SLOTS) < _PRESS_CHANCE)
        held["move"][changes] = random.integers(len(MOVES), size=ENTITY_SLOTS)[changes]
        held["button"][changes] = buttons[changes]
        held["entity_id"] = session.state.entities["entity_id"]
        session.step(held[session.state.entities["hp"] > 0])


def follow(engine: Engine, record: EpisodeRecord, start: int, stop: int) -> EpisodeRecord:
    """What another world makes of a record's input and interventions, from the record's state at `start`."""
    session = engine.restore(record, start)
    for tick in range(start, stop):
        session.step(record.at("actions", tick))
        session.intervene(record.at("interventions", tick))
    return session.record()


def count_violations(record: EpisodeRecord, rules: Rules) -> dict[str, int]:
    """Entity-ticks: all that are alive, those that break each rule, and those that break any."""
    grid = np.zeros((record.ticks + 1, ENTITY_SLOTS), record.tables["entities"].dtype)
    grid[record.tables["entities"]["tick"], record.tables["entities"]["slot"]] = record.tables["entities"]
    is_alive = (grid["kind"] != EMPTY) & (grid["died_at"] == NEVER)
    before, after = grid[:-1], grid[1:]
    same_area = (np.diff(record.tables["world"]["area"]) == 0)[:, None]
    goes_on = is_alive[:-1] & same_area & (before["entity_id"] == after["entity_id"]) & (after["kind"] != EMPTY)
    radius = rules.kinds["radius"][grid["kind"]]
    broken = {
        "inside_wall": (_inside_wall(record, grid, radius) & is_alive)[1:],
        "inside_body": _inside_body(grid, radius, is_alive)[1:],
        "damage_from_nowhere": goes_on & (after["damage"] > _damage_in_reach(record, grid, radius, rules)[:-1]),
        "moved_while_rooted": goes_on & _moved_while_rooted(before, after, rules),
        "effect_from_nowhere": goes_on & _released(record, grid)[1:] & (before["windup"] != 1),
    }
    counts = {name: int(flags.sum()) for name, flags in broken.items()}
    return {"entity_ticks": int(is_alive[1:].sum()), **counts, "any": int(np.any([*broken.values()], 0).sum())}


def _inside_wall(record: EpisodeRecord, grid: Rows, radius: Numbers) -> Numbers:
    inside = np.zeros(grid.shape, bool)
    for map_id, level in record.maps.items():
        ticks, (height, width) = record.tables["world"]["map_id"] == map_id, level.cells.shape
        x, y, reach = grid["x"][ticks], grid["y"][ticks], radius[ticks]
        columns = np.stack([x - reach, x - reach, x + reach - 1, x + reach - 1]) // CELL
        rows = np.stack([y - reach, y + reach - 1, y - reach, y + reach - 1]) // CELL
        corners = level.cells[rows.clip(0, height - 1), columns.clip(0, width - 1)]
        is_off_map = (columns < 0) | (columns >= width) | (rows < 0) | (rows >= height)
        inside[ticks] = (is_off_map | (corners["block"] > 0)).any(0) | (np.ptp(corners["floor"], 0) > 1)
    return inside


def _inside_body(grid: Rows, radius: Numbers, is_alive: Numbers) -> Numbers:
    apart = np.maximum(*(abs(grid[axis][:, :, None] - grid[axis][:, None]) for axis in "xy"))
    overlaps = (apart < radius[:, :, None] + radius[:, None]) & is_alive[:, None] & ~np.eye(ENTITY_SLOTS, dtype=bool)
    inside: Numbers = overlaps.any(2) & is_alive
    return inside


def _damage_in_reach(record: EpisodeRecord, grid: Rows, radius: Numbers, rules: Rules) -> Numbers:
    effects = record.tables["effects"]
    pulse = rules.skills["pulse"][effects["kind"]]
    effects = effects[(effects["fade"] == 0) & (np.where(pulse, effects["age"] % pulse.clip(1), effects["age"]) == 0)]
    skill, bodies = rules.skills[effects["kind"]][:, None], grid[effects["tick"]]
    squared = sum((bodies[axis].astype(np.int64) - effects[axis][:, None]) ** 2 for axis in "xy")
    reaches = (squared <= (skill["radius"] + radius[effects["tick"]]) ** 2) & (
        bodies["team"] != effects["team"][:, None]
    )
    damage = np.zeros(grid.shape, np.int64)
    np.add.at(damage, effects["tick"], reaches * skill["damage"])
    return damage


def _moved_while_rooted(before: Rows, after: Rows, rules: Rules) -> Numbers:
    is_dashing = (rules.skills["dash"][before["skill"]] > 0) & (before["windup"] == 0) & (before["active"] > 0)
    is_rooted = ((before["stun"] > 0) | ((before["skill"] != EMPTY) & ~is_dashing)) & (before["knockback"] == 0)
    moved: Numbers = is_rooted & ((before["x"] != after["x"]) | (before["y"] != after["y"]))
    return moved


def _released(record: EpisodeRecord, grid: Rows) -> Numbers:
    effects = record.tables["effects"]
    fresh = effects[(effects["age"] == 0) & (effects["kind"] > PORTAL_EFFECT)]
    released = np.zeros(grid.shape, bool)
    np.logical_or.at(released, fresh["tick"], grid["entity_id"][fresh["tick"]] == fresh["owner_id"][:, None])
    return released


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


class Fork(NamedTuple):
    parent: EpisodeRecord
    branch: EpisodeRecord
    tick: int
    stop: int
    hero: int

    def ending(self, record: EpisodeRecord) -> tuple[int, ...]:
        rows = record.at("entities", self.stop)
        own: tuple[int, ...] = rows[rows["entity_id"] == self.hero][_OWN_STATE][0].item()
        return own

    @property
    def matters(self) -> bool:
        return self.ending(self.parent) != self.ending(self.branch)

    def judge(self) -> StateJudge | None:
        """As of one of the benchmark's pairs. There is none if the hero only stands, or only its timers differ."""
        start, hero = Start(replace(self.branch, ticks=self.stop), self.tick, self.hero), (self.hero,)
        judge = StateJudge(Futures(start, {"other_key": self.parent}, Judged(hero, hero)))
        return judge if judge(self.branch).shows == TRUTH else None


def measure_adherence(
    dataset: Dataset, engine: IsoEngine, learned: IsoEngine, matches: Sequence[EpisodeRecord], count: int
) -> dict[str, Any]:
    """On the test split's recorded branches, and on new forks of these matches up to `count`."""
    forks = list(itertools.islice((fork for fork in _recorded_forks(dataset) if fork.matters), count))
    recorded = len(forks)
    fresh = itertools.islice(_fresh_forks(engine, matches), count * _DRAWS_PER_BRANCH)
    forks += itertools.islice((fork for fork in fresh if fork.matters), count - recorded)
    endings, are_right = np.zeros((len(forks), 3, len(_OWN_STATE))), []
    with progress_bar("Branches", len(forks), "branches") as advance:
        for number, fork in enumerate(forks):
            records = fork.branch, follow(learned, fork.branch, fork.tick, fork.stop), fork.parent
            endings[number] = [fork.ending(record) for record in records]
            if judge := fork.judge():
                are_right.append([judge(record).shows == TRUTH for record in records[1:]])
            advance(1)
    true, *guesses = endings.transpose(1, 0, 2)
    model, ignoring = (
        {"exact": (guess == true).all(1).mean(), "position_cells": np.hypot(*(guess - true).T[:2]).mean() / CELL}
        if forks
        else {"exact": None, "position_cells": None}
        for guess in guesses
    )
    model["outcome"], ignoring["outcome"] = np.mean(are_right, 0) if are_right else (None, None)
    return {"branches": len(forks), "recorded_branches": recorded, **model, "ignoring_the_input": ignoring}


def _recorded_forks(dataset: Dataset) -> Iterator[Fork]:
    # Listing every episode of a large dataset takes minutes, and most shards have no branch.
    shards = (each for each in dataset.shards if len(each.table("episodes", ["parent_id"]).drop_null()))
    for episode in (episode for shard in shards for episode in shard.episodes() if episode.split == "test"):
        if episode.parent_id is not None and episode.fork_tick is not None:
            parent, branch = map(_with_onward_maps, (episode.shard.episode(episode.parent_id), episode))
            stop = min(episode.fork_tick + BRANCH_TICKS, parent.ticks, branch.ticks)
            subjects = [subject for moment in episode.moments() for subject in moment.subjects]
            if subjects and subjects[0] in branch.players:
                yield Fork(parent, branch, episode.fork_tick, stop, subjects[0])


def _with_onward_maps(episode: Episode) -> EpisodeRecord:
    """A model may take a portal that the episode did not, and in a merge the engine knows only one seed's maps."""
    record = episode.record()
    onward = {level.next_map_id: episode.shard.map(level.next_map_id) for level in record.maps.values()}
    return replace(record, maps=onward | dict(record.maps))


def _fresh_forks(engine: IsoEngine, matches: Sequence[EpisodeRecord]) -> Iterator[Fork]:
    random = Random(0)
    for parent in itertools.cycle(matches):
        tick, hero = random.randint(0, parent.ticks - BRANCH_TICKS), random.choice(parent.players)
        keys = {
            "move": random.choice(MOVES),
            "button": random.choice(Button.names()) if random.random() < 0.4 else None,
        }
        change = Change(tick, hero, lambda _, keys=keys: keys)  # type: ignore[misc]
        yield Fork(parent, replay_with(engine, parent, change, tick + BRANCH_TICKS), tick, tick + BRANCH_TICKS, hero)
