"""What the policies learn from.

For cloning, it is what the scripted drivers did in a dataset's train split. For the later stages, many cases are played
in step, with a policy or the teacher at the controls, and what each learner met is kept.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from torch import nn

from ....datasets.reader import Dataset
from ....engine_bridge.errors import InputError
from ....engine_bridge.iso.codes import Branch, Driver
from ....engine_bridge.iso.declaration import SPEC
from ....engine_bridge.iso.drivers.choose import choose_inputs
from ....engine_bridge.iso.drivers.memory import Drivers, Task, blank_memories, blank_paths
from ....engine_bridge.iso.drivers.paths import exits_of
from ....engine_bridge.iso.engine import IsoEngine
from ....engine_bridge.iso.rulebook import Rules
from ....engine_bridge.iso.state import ACTIONS, ENTITY_SLOTS, STATE_TABLES, state_from_rows
from ....engine_bridge.records import EpisodeRecord, Rows
from ....engine_bridge.seeds import stable_id
from .cases import SKILLS_TESTED, Case, CaseSpec
from .driver import DECISION_TICKS, Choice, choose, free_to_act
from .observation import FEATURES, Sensed, decode_actions, encode_actions, sense

LEARNERS_IN_A_CASE = 12
PRACTICE_TICKS = 300
"""Those who take longer are going round in circles, and add little."""
STUCK_DECISIONS = 8
"""A learner that has got no nearer than its best for this many decisions is stuck."""
STEP_REWARD, DISCOUNT, TRACE = 0.05, 0.98, 0.9
_BLOCKED = (Branch.BLOCKED_WALL, Branch.BLOCKED_BODY)


class Examples(NamedTuple):
    features: Rows
    taught: Rows


def engine_of(dataset: Dataset) -> IsoEngine:
    """The real game, with this dataset's rules and maps."""
    if dataset.spec.tables != SPEC.tables:
        raise InputError(f"Policies play the isometric game, but this dataset is of the {dataset.spec.name} engine.")
    return IsoEngine(dataset.manifest.engine_options)


def joined(parts: list[Examples]) -> Examples:
    nothing = Examples(np.zeros((0, FEATURES), np.float32), np.zeros(0, np.int64))
    parts = [part for part in parts if len(part.taught)] or [nothing]  # Added kinds make the features wider.
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))


def recorded_examples(dataset: Dataset, rules: Rules, role: str, most: int, seed: int) -> Examples:
    """About `most`, from shards taken in a random order."""
    parts, count = [], 0
    for index in np.random.default_rng(seed).permutation(len(dataset.shards)):
        for episode, record in dataset.shards[index].records():
            if episode.split == "train":
                for part in _examples_in(record, rules, Driver[role.upper()]):
                    parts.append(part)
                    count += len(part.taught)
            if count >= most:
                return joined(parts)
    return joined(parts)


def _examples_in(record: EpisodeRecord, rules: Rules, driver: int) -> Iterator[Examples]:
    actions = record.tables["actions"]
    for tick in np.unique(actions["tick"][actions["driver"] == driver])[::DECISION_TICKS].tolist():
        world, entities, effects = (record.at(table.name, tick) for table in STATE_TABLES)
        done = record.at("actions", tick)
        done = done[
            (done["driver"] == driver) & np.isin(done["entity_id"], entities["entity_id"][free_to_act(entities)])
        ]
        # Both tables are in slot order.
        slots = entities["slot"][np.isin(entities["entity_id"], done["entity_id"])]
        cells = record.maps[int(world["map_id"][0])].cells
        features, mirrors = sense(state_from_rows(world, entities, effects), rules, cells, slots)
        yield Examples(features, encode_actions(done["move"], done["button"], mirrors))


class Experience(NamedTuple):
    """A row for each decision."""

    features: Rows
    taught: Rows
    """What the teacher would have done."""
    is_stuck: Rows
    actions: Rows
    log_chances: Rows
    advantages: Rows
    returns: Rows


@dataclass
class _Practice:
    """One case being played. `trail` has, for each round, who decided and how things stood."""

    case: Case
    teacher: Drivers
    is_playing: Rows
    succeeded: Rows
    trail: list[tuple[Rows, Rows, Rows, Rows]] = field(default_factory=list)


def practise(engine: IsoEngine, role: str, policy: nn.Module | None, cases: int, seed: int) -> Experience:
    """Play cases on train maps. With no policy, the teacher plays."""
    skills, random = SKILLS_TESTED[role], np.random.default_rng(seed)
    specs = [CaseSpec(role, skills[number % len(skills)], "train", stable_id(seed, number)) for number in range(cases)]
    practices = [_begin(Case(engine, spec, LEARNERS_IN_A_CASE)) for spec in specs]
    features, taught, choices, count = [], [], [], 0
    while playing := [practice for practice in practices if practice.is_playing.any()]:
        deciders = [_deciders(practice) for practice in playing]
        sensed, labels = zip(*map(_consult, playing, deciders), strict=True)
        features.append(np.concatenate([each.features for each in sensed]))
        taught.append(np.concatenate(labels))
        nothing = np.zeros(len(taught[-1]), np.float32)
        choices.append(choose(policy, features[-1], random) if policy else Choice(taught[-1], nothing, nothing))
        first = 0
        for practice, learners, (_, mirrors) in zip(playing, deciders, sensed, strict=True):
            rows = np.arange(first, first + len(learners))
            _play(practice, learners, count + rows, *decode_actions(choices[-1].actions[rows], mirrors))
            first += len(learners)
        count += first
    actions, log_chances, values = map(np.concatenate, zip(*choices, strict=True))
    is_stuck, advantages = np.zeros(count, bool), np.zeros(count, np.float32)
    for practice in practices:
        _look_back(practice, values, is_stuck, advantages)
    all_features, all_taught = np.concatenate(features), np.concatenate(taught)
    return Experience(all_features, all_taught, is_stuck, actions, log_chances, advantages, advantages + values)


def _begin(case: Case) -> _Practice:
    paths = blank_paths(exits_of(case.session.map), fields=4)
    teacher = Drivers(blank_memories(), paths, case.spec.seed & 0xFFFFFFFF, int(Task.FIGHT))
    return _Practice(case, teacher, np.ones(len(case.ids), bool), np.zeros(len(case.ids), bool))


def _deciders(practice: _Practice) -> Rows:
    return np.flatnonzero(practice.is_playing & free_to_act(practice.case.session.state.entities)[practice.case.slots])


def _consult(practice: _Practice, learners: Rows) -> tuple[Sensed, Rows]:
    """What these learners sense, and what the scripted drivers would do in their place."""
    session, slots = practice.case.session, practice.case.slots[learners]
    sensed = sense(session.state, session.rules, session.map.cells, slots)
    inputs = ACTIONS.empty(ENTITY_SLOTS)
    practice.teacher.memories["hold"] = 0
    choose_inputs(session.state, practice.teacher, session.rules, session.map.cells, inputs)
    return sensed, encode_actions(inputs["move"][slots], inputs["button"][slots], sensed.mirrors)


def _play(practice: _Practice, learners: Rows, rows: Rows, moves: Rows, buttons: Rows) -> None:
    case = practice.case
    entities = case.session.state.entities
    last_branches = entities["branch"][case.slots[learners]]
    was_blocked = (last_branches == _BLOCKED[0]) | (last_branches == _BLOCKED[1])
    practice.trail.append((learners, rows, case.steps_left()[learners], was_blocked))
    actions = ACTIONS.empty(len(learners))
    actions["entity_id"], actions["move"], actions["button"] = case.ids[learners], moves, buttons
    actions["driver"] = Driver.POLICY
    case.session.step(actions, DECISION_TICKS)
    practice.is_playing &= (entities["hp"][case.slots] > 0) & (case.session.tick < PRACTICE_TICKS)
    done = practice.is_playing & case.has_succeeded()
    if done.any():
        practice.succeeded |= done
        practice.is_playing &= ~done
        entities["hp"][case.slots[done]] = 0  # out of the others' way


def _look_back(practice: _Practice, values: Rows, is_stuck: Rows, advantages: Rows) -> None:
    """Mark where each learner was stuck, and credit its decisions: for success, and for each cell gained."""
    learners, all_rows, all_steps, all_blocked = map(np.concatenate, zip(*practice.trail, strict=True))
    for learner, succeeded in enumerate(practice.succeeded):
        own = learners == learner
        rows, steps = all_rows[own], all_steps[own]
        best = np.minimum.accumulate(steps)
        is_stuck[rows] = all_blocked[own]
        is_stuck[rows[STUCK_DECISIONS:]] |= best[STUCK_DECISIONS:] == best[:-STUCK_DECISIONS]
        rewards = np.append(-np.diff(steps) * STEP_REWARD, float(succeeded))
        surprises = rewards + DISCOUNT * np.append(values[rows[1:]], 0) - values[rows]
        advantage = 0.0
        for row, surprise in zip(rows[::-1].tolist(), surprises[::-1].tolist(), strict=True):
            advantage = advantages[row] = surprise + DISCOUNT * TRACE * advantage
