"""Plays many cases in step, with a policy or the teacher at the controls, and keeps what each learner met."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from torch import nn

from ....engine_bridge.iso.codes import Branch, Driver
from ....engine_bridge.iso.drivers.choose import choose_inputs
from ....engine_bridge.iso.drivers.minds import Drivers, Task, blank_minds, blank_paths
from ....engine_bridge.iso.engine import IsoEngine
from ....engine_bridge.iso.maps.reach import exits_of
from ....engine_bridge.iso.state import ACTIONS, ENTITY_SLOTS
from ....engine_bridge.records import Rows
from ....engine_bridge.seeds import stable_id
from ...models.policies.observation import Sensed, decode_actions, encode_actions, sense
from ...models.policies.pilot import DECISION_TICKS, Choice, choose, free_to_act
from .cases import SKILLS_TESTED, Case, CaseSpec

LEARNERS_IN_A_CASE = 12
PRACTICE_TICKS = 300
"""Those who take longer are going round in circles, and add little."""
STUCK_DECISIONS = 8
"""A learner that has got no nearer than its best for this many decisions is stuck."""
STEP_REWARD, DISCOUNT, TRACE = 0.05, 0.98, 0.9
_BLOCKED = (Branch.BLOCKED_WALL, Branch.BLOCKED_BODY)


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
        sensed, lessons = zip(*map(_consult, playing, deciders), strict=True)
        features.append(np.concatenate([each.features for each in sensed]))
        taught.append(np.concatenate(lessons))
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
    teacher = Drivers(blank_minds(), paths, case.spec.seed & 0xFFFFFFFF, int(Task.FIGHT))
    return _Practice(case, teacher, np.ones(len(case.ids), bool), np.zeros(len(case.ids), bool))


def _deciders(practice: _Practice) -> Rows:
    return np.flatnonzero(practice.is_playing & free_to_act(practice.case.session.state.entities)[practice.case.slots])


def _consult(practice: _Practice, learners: Rows) -> tuple[Sensed, Rows]:
    """What these learners sense, and what the scripted drivers would do in their place."""
    session, slots = practice.case.session, practice.case.slots[learners]
    sensed = sense(session.state, session.rules, session.map.cells, slots)
    inputs = ACTIONS.empty(ENTITY_SLOTS)
    practice.teacher.minds["hold"] = 0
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
