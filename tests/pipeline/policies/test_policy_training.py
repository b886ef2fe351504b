import json

import numpy as np
import pytest
from safetensors.numpy import load_file

from isoloom.datasets.reader import open_dataset
from isoloom.engine_bridge.iso.codes import Driver
from isoloom.engine_bridge.iso.rulebook import HERO_CLASSES
from isoloom.engine_bridge.protocol import EpisodeSetup
from isoloom.pipeline.policies.iso import evaluation
from isoloom.pipeline.policies.iso.cases import Case
from isoloom.pipeline.policies.iso.driver import PolicyDriver, load_policies
from isoloom.pipeline.policies.iso.experience import engine_of
from isoloom.pipeline.policies.iso.training import PolicyTask
from support.arenas import events
from support.small_datasets import run_cli, write_recipe

BRIEF = """
[policies.network]
width = 64
layers = 1
[policies.practice]
recorded_examples = 2000
teacher_cases = {cases}
cases_per_round = 4
steps_per_round = {round}
[policies.training]
steps = {steps}
batch_size = 128
learning_rate = 0.01
checkpoint_seconds = {saving}
"""


def train(dataset, folder, status=0, **settings):
    config = write_recipe(folder, BRIEF.format(**settings), "brief.toml")
    return run_cli(
        "train", "policies", dataset, "--out", folder / "models", "--config", config, "--json", status=status
    )


@pytest.fixture(scope="module")
def models(small_dataset, tmp_path_factory):
    folder = tmp_path_factory.mktemp("policies")
    train(small_dataset, folder, cases=24, round=60, steps=200, saving=600)
    return folder / "models"


def test_briefly_trained_policies_beat_the_random_one_on_unseen_maps(small_dataset, models, monkeypatch):
    monkeypatch.setattr(evaluation, "CASE_COUNTS", {"monster": 20, "companion": 12})
    report = run_cli("eval", "policies", small_dataset, "--models", models, "--json").json
    for role in ("monster", "companion"):
        success = report[role]["success"]
        assert success["policy"] >= success["random"] + 0.25
        assert success["teacher"] >= 0.8
    assert json.loads((models / "policies/eval/report.json").read_text()) == report
    assert "getting unstuck" in (models / "policies/eval/report.html").read_text()


def test_every_evaluation_case_is_on_a_test_map(small_dataset):
    engine = engine_of(open_dataset(small_dataset))
    specs = [spec for role, count in evaluation.CASE_COUNTS.items() for spec in evaluation.unseen_cases(role, count)]
    assert len(set(specs)) == 252 + 24 and {spec.split for spec in specs} == {"test"}
    assert {Case(engine, spec).session.map.split for spec in specs[::5]} == {"test"}


def test_the_policies_play_everyone_but_the_heroes_in_a_match(small_dataset, models):
    session = engine_of(open_dataset(small_dataset)).begin(EpisodeSetup(1))
    session.start_match(HERO_CLASSES[:4], ["aggressive"] * 4)
    driver = PolicyDriver(load_policies(models), session.rules, seed=0)
    for _ in range(600):
        session.step(driver.actions(session.state, session.map.cells))
    actions = session.record().tables["actions"]
    assert ((actions["driver"] == Driver.POLICY) == (actions["entity_id"] >= 4)).all()
    assert (events(session.record(), "hit")["source_id"] >= 4).any()


def test_a_run_stopped_inside_rounds_of_recovery_and_ppo_equals_an_unbroken_one(small_dataset, tmp_path, monkeypatch):
    settings = {"cases": 2, "round": 5, "steps": 20, "saving": 0}
    train(small_dataset, tmp_path / "whole", **settings)
    stops, make_batch = {("recovery", 7), ("ppo", 2)}, PolicyTask._batch

    def stopping(task, stage, number):
        if (stage, number) in stops:
            stops.remove((stage, number))
            raise KeyboardInterrupt
        return make_batch(task, stage, number)

    monkeypatch.setattr(PolicyTask, "_batch", stopping)
    runs = [train(small_dataset, tmp_path / "broken", None, **settings) for _ in range(3)]
    assert [run.status == 0 for run in runs] == [False, False, True]
    assert runs[-1].json["models"]["policies/monster"]["resumed_at"] == 4 + 10 + 2  # A run from the start is equal too.
    whole, broken = (
        load_file(tmp_path / run / "models/policies/monster/model.safetensors") for run in ("whole", "broken")
    )
    assert all(np.array_equal(whole[name], broken[name]) for name in whole)
