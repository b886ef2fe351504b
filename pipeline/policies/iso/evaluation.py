"""The policies' success on unseen maps, beside the scripted teacher's and a random policy's."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ....datasets.reader import open_dataset
from ....engine_bridge.iso.codes import Button, Driver
from ....engine_bridge.iso.drivers.memory import Order, Task
from ....engine_bridge.iso.engine import IsoEngine
from ....engine_bridge.iso.state import ACTIONS, ENTITY_SLOTS
from ....engine_bridge.records import Rows
from ....engine_bridge.seeds import stable_id
from ...console import progress_bar
from ...held_out import require_test_maps
from ...report_page import Section, Table, marked, percent, report_folder, write_evaluation
from ...training.machine import choose_device
from ..network import Policy
from .cases import SKILLS_TESTED, Case, CaseSpec
from .driver import DECISION_TICKS, PolicyDriver, load_policies
from .experience import engine_of
from .observation import MOVE_COUNT

CASE_COUNTS = {"monster": 252, "companion": 24}
PLAYERS = ("policy", "teacher", "random")
METHOD = (
    "One learner starts 5 to 16 steps from a hero, on a map of the test split. A monster succeeds by hitting the hero "
    "(twice, if the hero fights back); a companion by being with the hero once it has stopped, or by twice hitting a "
    "monster that attacks it. Obstacle cases need a detour, and getting-unstuck cases also start pressed against "
    "what is in the way. All three players get the same cases and time limits. The teacher has a path finder; the "
    "policy sees 13 by 13 cells and plans with costs that it learned."
)

Controls = Callable[[], Rows]
"""Gives the learner's row of `actions` for the coming tick, or no row to leave it to its driver."""


def evaluate_policies(data: str, models: Path, out: Path | None, device: str = "auto") -> dict[str, Any]:
    dataset = open_dataset(data)
    engine = engine_of(dataset)
    require_test_maps(dataset)
    policies = {
        role: policy.to(choose_device(device)) for role, policy in load_policies(models, engine.spec.vocabulary).items()
    }
    folder, figures = report_folder(models, "policies", out), {}
    with progress_bar("Playing cases", sum(CASE_COUNTS.values()), "cases") as advance:
        for role, count in CASE_COUNTS.items():
            specs, results = unseen_cases(role, count), []
            for spec in specs:
                results.append([play_case(engine, spec, player, policies) for player in PLAYERS])
                advance(1)
            figures[role] = _figures(specs, np.array(results))
    sections = [Section("Success", METHOD, [summary_table(figures)])]
    facts = {"dataset": dataset.store.uri, "fingerprint": dataset.fingerprint, "maps": "the test split's pool"}
    return write_evaluation(folder, "Policies", facts, figures, sections)


def unseen_cases(role: str, count: int) -> list[CaseSpec]:
    skills = SKILLS_TESTED[role]
    return [CaseSpec(role, skills[n % len(skills)], "test", stable_id("test case", role, n)) for n in range(count)]


def play_case(engine: IsoEngine, spec: CaseSpec, player: str, policies: Mapping[str, Policy]) -> bool:
    case = Case(engine, spec)
    session, controls = case.session, _controls(case, player, policies)
    while session.tick < case.tick_limit and session.state.entities["hp"][case.slots[0]] > 0:
        session.step(controls())
        if session.tick % DECISION_TICKS == 0 and case.has_succeeded()[0]:
            return True
    return False


def summary_table(figures: Mapping[str, Any]) -> Table:
    def cells(success: Mapping[str, float]) -> list[str | None]:
        return [marked(percent(success[p], 1), p == "policy" and success[p] < success["random"]) for p in PLAYERS]

    rows = [
        (role, skill.replace("_", " "), str(group["cases"]), *cells(group["success"]))
        for role in CASE_COUNTS
        for skill, group in ({"all": figures[role]} | figures[role]["by_skill"]).items()
    ]
    return Table(("Role", "Cases of", "Count", *map(str.capitalize, PLAYERS)), rows)


def _controls(case: Case, player: str, policies: Mapping[str, Policy]) -> Controls:
    session = case.session
    if player == "teacher":
        session.set_order(int(case.ids[0]), Order(Task.FIGHT))
        return ACTIONS.empty
    if player == "policy":
        driver = PolicyDriver(policies, session.rules, case.spec.seed)
        return partial(driver.actions, session.state, session.map.cells, np.arange(ENTITY_SLOTS) == case.slots[0])
    random, held = np.random.default_rng(case.spec.seed), ACTIONS.empty(1)
    held["entity_id"], held["driver"] = case.ids[0], Driver.RANDOM

    def press_anything() -> Rows:
        if session.tick % DECISION_TICKS == 0:
            held["move"], held["button"] = random.integers(MOVE_COUNT), random.integers(len(Button))
        return held

    return press_anything


def _figures(specs: list[CaseSpec], succeeded: Rows) -> dict[str, Any]:
    def group(rows: Rows) -> dict[str, Any]:
        policy, teacher, _ = shares = rows.mean(0).tolist()
        success = dict(zip(PLAYERS, shares, strict=True))
        return {"cases": len(rows), "success": success, "share_of_teacher": policy / teacher if teacher else None}

    skills = np.array([spec.skill for spec in specs])
    by_skill = {skill: group(succeeded[skills == skill]) for skill in SKILLS_TESTED[specs[0].role]}
    return group(succeeded) | {"by_skill": by_skill}
