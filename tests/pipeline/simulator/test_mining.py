import shutil
from collections import Counter
from random import Random
from types import SimpleNamespace

import numpy as np
import pytest

from isoloom.datasets.reader import open_dataset
from isoloom.datasets.reading.episode import Episode
from isoloom.engine_bridge.iso.codes import Branch
from isoloom.engine_bridge.iso.maps import MapPool
from isoloom.engine_bridge.iso.rulebook import KINDS
from isoloom.engine_bridge.protocol import EngineOptions
from isoloom.pipeline.simulator.iso.errors import SCORED_HEADS, Scorer
from isoloom.pipeline.simulator.iso.mining.search import Search
from isoloom.pipeline.simulator.iso.one_step import marked_record
from isoloom.pipeline.simulator.stored import load_simulator
from support.arenas import default_engine, match
from support.small_datasets import run_cli

BRIEF = ("--ticks", 512, "--rank-ticks", 800, "--trials", 20)


def segments_by_split(data):
    return Counter(segment.split for segment in open_dataset(data).segments())


def test_the_mined_recipe_grows_the_train_split_and_never_draws_on_test(trained, tmp_path, monkeypatch):
    data, recipe, touched = shutil.copytree(trained.data, tmp_path / "data"), tmp_path / "found/mined.toml", set()
    before, record, pick = segments_by_split(data), Episode.record, MapPool.pick
    with monkeypatch.context() as patch:
        patch.setattr(Episode, "record", lambda self: touched.add(self.split) or record(self))
        patch.setattr(MapPool, "pick", lambda self, split, *rest: touched.add(split) or pick(self, split, *rest))
        found = run_cli("mine", data, "--models", trained.models, "--out", recipe, *BRIEF, "--json").json
    assert "train" in touched
    assert "test" not in touched
    scores = [moment["disagreement"] for moment in found["moments"]]
    assert scores == sorted(scores, reverse=True)

    for _ in range(2):
        run_cli("capture", recipe, "--out", data, "--workers", 0)
    added = sum(stratum["segments"] for stratum in found["strata"])
    assert added
    assert segments_by_split(data) == before + Counter(train=added + 8)
    mined = list(open_dataset(data).episodes("provocation"))
    assert {KINDS[one.rows("entities")["kind"][0]] for one in mined} <= {case["hero"] for case in found["cases"]}
    assert len({one.rows("entities").tobytes() for one in mined}) == 8


def test_disagreement_is_high_where_the_model_errs(trained):
    network, record, engine = load_simulator(trained.models).network, match(1, 600), default_engine()
    expected = Scorer(network, engine).disagreement(record, 0, 600)[:, SCORED_HEADS.index("branch")]
    errors = np.concatenate(
        [marks.row("head", "movement_branch", "model") for marks in marked_record(network, record, engine)]
    )
    assert expected[errors > 0].mean() > 5 * expected[errors == 0].mean()


def test_the_search_closes_in_on_a_planted_weakness():
    def ogres_near_a_mage(record, start, stop):
        kinds = record.at("entities", start)["kind"]
        return np.array([(kinds == KINDS.index("ogre")).sum() * (1 + (kinds[0] == KINDS.index("mage")))])

    search = Search(SimpleNamespace(disagreement=ogres_near_a_mage), EngineOptions(map_pool=2), Random(0))
    best = search.run(160)[:4]
    assert np.mean([search.play(one.case) for one in best for _ in range(3)]) > 2 * np.mean(search.random_scores)


@pytest.mark.parametrize("name", ["mined.toml", "provocation.py"])
def test_a_file_in_the_way_is_kept(trained, tmp_path, name):
    (tmp_path / name).write_text("mine")
    refusal = run_cli("mine", trained.data, "--models", trained.models, "--out", tmp_path / "mined.toml", status=2)
    assert name in refusal.stderr
    assert "Ranking" not in refusal.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize("preset", ["models", "raw"])
def test_an_error_belongs_to_an_entity_that_is_alive_at_its_tick(trained, preset):
    record, network = match(1, 600), load_simulator(getattr(trained, preset)).network
    errors, rows = Scorer(network, default_engine()).errors(record, 300, 600), record.between("entities", 300, 600)
    steps = errors[errors["head"] == SCORED_HEADS.index("branch")]
    alive = set(rows[rows["hp"] > 0][["tick", "entity_id"]].tolist())
    assert len(steps) > 0.99 * len(alive) and set(steps[["tick", "entity_id"]].tolist()) <= alive
    after = {(tick - 1, who): branch for tick, who, branch in rows[["tick", "entity_id", "branch"]].tolist()}
    is_blocked = np.array([after.get(key) == Branch.BLOCKED_BODY for key in steps[["tick", "entity_id"]].tolist()])
    assert steps["chance"][is_blocked].mean() > 3 * steps["chance"].mean()
