import dataclasses
import shutil
from collections import Counter

import numpy as np
import pytest

from isoloom.datasets.reader import open_dataset
from isoloom.datasets.reading.episode import Episode
from isoloom.engine_bridge.iso.codes import Branch
from isoloom.pipeline.simulator.iso.errors import SCORED_HEADS, Scorer
from isoloom.pipeline.simulator.iso.one_step import marked_record
from isoloom.pipeline.simulator.stored import load_simulator
from support.arenas import default_engine, match
from support.small_datasets import run_cli

BRIEF = ("--ticks", 512, "--rank-ticks", 800, "--trials", 6)


def segments_by_split(data):
    return Counter(segment.split for segment in open_dataset(data).segments())


def test_the_mined_recipe_grows_the_train_split_and_never_draws_on_test(trained, tmp_path, monkeypatch):
    data, recipe, touched = shutil.copytree(trained.data, tmp_path / "data"), tmp_path / "found/mined.toml", set()
    before, record = segments_by_split(data), Episode.record
    with monkeypatch.context() as patch:
        patch.setattr(Episode, "record", lambda self: touched.add(self.split) or record(self))
        found = run_cli("mine", data, "--models", trained.models, "--out", recipe, *BRIEF, "--json").json
    assert "train" in touched
    assert "test" not in touched
    scores = [moment["score"] for moment in found["moments"]]
    assert scores == sorted(scores, reverse=True) and {each["worst_head"] for each in found["moments"]} <= {
        *SCORED_HEADS
    }
    assert found["scored"]["fresh"] and found["findings"][0]["kind"] == "situation"

    run_cli("capture", recipe, "--out", data, "--workers", 0)
    assert segments_by_split(data) == before + Counter(train=found["segments"])


def test_disagreement_is_high_where_the_model_errs(trained):
    network, record, engine = load_simulator(trained.models).network, match(1, 600), default_engine()
    chances = Scorer(network, engine).errors(record, 0, 600)
    expected = np.bincount(chances["tick"], chances["chance"] * (chances["head"] == SCORED_HEADS.index("branch")))
    errors = np.concatenate(
        [marks.row("head", "movement_branch", "model") for marks in marked_record(network, record, engine)]
    )
    assert expected[errors > 0].mean() > 5 * expected[errors == 0].mean()


@pytest.mark.parametrize("preset", ["models", "raw"])
def test_an_error_belongs_to_an_entity_that_is_alive_at_its_tick(trained, preset):
    record, network = match(1, 600), load_simulator(getattr(trained, preset)).network
    errors, rows = Scorer(network, default_engine()).errors(record, 300, 600), record.between("entities", 300, 600)
    steps = errors[errors["head"] == SCORED_HEADS.index("branch")]
    alive = set(rows[rows["hp"] > 0][["tick", "entity_id"]].tolist())
    assert len(steps) > 0.99 * len(alive) and set(steps[["tick", "entity_id"]].tolist()) <= alive
    # Falsify the outcome of the step that the model is surest of.
    early = steps[steps["tick"] < 590]
    tick, who = early[early["chance"].argmin()][["tick", "entity_id"]].tolist()
    entities = record.tables["entities"].copy()
    after = (entities["tick"] == tick + 1) & (entities["entity_id"] == who)
    was = entities["branch"][after].item()
    entities["branch"][after] = Branch.BLOCKED_WALL if was == Branch.BLOCKED_BODY else Branch.BLOCKED_BODY
    falsified = dataclasses.replace(record, tables={**record.tables, "entities": entities})
    again = Scorer(network, default_engine()).errors(falsified, 300, 600)
    there = (again["head"] == SCORED_HEADS.index("branch")) & (again["tick"] == tick) & (again["entity_id"] == who)
    assert early["chance"].min() < 0.1 and again["chance"][there].item() > 0.9
