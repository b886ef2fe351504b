"""An engine that isoloom has never heard of declares its tokens, and later gains a field."""

import shutil
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from isoloom.datasets.corpora.simulator import Tokenizer
from isoloom.datasets.loaders import Loader, SimulatorDataset
from isoloom.datasets.reader import open_dataset
from isoloom.engine_bridge import api
from isoloom.pipeline.simulator.data import Samples
from isoloom.pipeline.simulator.examples import make_inputs
from isoloom.pipeline.simulator.presets import PRESETS
from isoloom.pipeline.simulator.schema import schema_of
from isoloom.pipeline.simulator.stored import load_simulator
from isoloom.pipeline.trained import learned_engine
from support.arenas import default_engine, match
from support.plugins import install_project
from support.small_datasets import run_cli, write_recipe
from support.tokens import recorded_batch

EXAMPLE = Path(__file__).parents[3] / "docs/examples/tag"
BRIEF = "[simulator.network]\nlayers = 1\nwidth = 32\n[simulator.training]\nlearning_rate = 0.02\n"
# The runner is out of breath after each step up or left, for 20 or 3 ticks.
NEW_FIELD = {
    "(api.TICK, WHO, *PLACE)": '(api.TICK, WHO, api.Field("winded", "u1", "Ticks out of breath"), *PLACE)',
    '"x", "y", "move"),': '"x", "y", "move", "winded"),',
    "targets=(": 'targets=(api.Target("winded", "integer"), ',
    "self.tick, self._game, self._seed = 0, game, seed": "self.tick, self._game, self._seed, self.w = 0, game, seed, 0",
    "self.tick += 1": "self.w = {1: 20, 3: 3}.get(move, max(self.w - 1, 0)); self.tick += 1",
    "(self.tick, body, x, y)": "(self.tick, body, self.w * (body == RUNNER), x, y)",
    '"left", "right")': '"left", "right", "rest")',
}
SCENARIO = """
from isoloom.scenarios import scenario

@scenario(engine="tag")
def wander(stage):
    '''Random keys.'''
    held = stage.engine.spec.table("actions").empty(1)
    for _ in range(32):
        held["move"] = stage.random.choice([0, 0, 1, 2, 2, 3, 4, 4])
        stage.step(held)
    return stage.ordinary_play()
"""
RECIPE = """
engine = "tag"
frames = "none"
segment_ticks = 32
splits = { train = 0.8, test = 0.2 }
[[mix]]
scenario = "wander.py"
segments = 30
"""


@pytest.fixture(scope="module")
def tag(tmp_path_factory):
    """A dataset and a model from before the engine gained its field, and a dataset from after."""
    folder = tmp_path_factory.mktemp("tag")
    source = shutil.copytree(EXAMPLE, folder / "engine") / "tag_engine.py"
    (folder / "wander.py").write_text(SCENARIO)
    recipe, config = write_recipe(folder, RECIPE), write_recipe(folder, BRIEF, "brief.toml")

    def train(data, out, steps):
        run_cli("train", "simulator", folder / data, "--out", folder / out, "--config", config, "--steps", steps)
        return folder / out

    def scores(data, models):
        return run_cli("eval", "simulator", folder / data, "--models", folder / models, "--json").json["targets"]

    torch.set_num_threads(1)
    with pytest.MonkeyPatch.context() as patch:
        install_project(patch, folder / "site", source.parent)
        sys.modules.pop("tag_engine", None)
        run_cli("capture", recipe, "--out", folder / "old", "--workers", 0)
        shutil.copytree(folder / "old", folder / "old, not tokenized")
        run_cli("tokenize", folder / "old", "--workers", 0)
        train("old", "old model", 2)
        text = source.read_text()
        for before, after in NEW_FIELD.items():
            assert text.count(before) == 1, before
            text = text.replace(before, after)
        source.write_text(text)
        del sys.modules["tag_engine"]
        run_cli("capture", recipe, "--out", folder / "new", "--workers", 0)
        run_cli("tokenize", folder / "new", "--workers", 0)
        yield SimpleNamespace(folder=folder, train=train, scores=scores)
        del sys.modules["tag_engine"]


def test_a_field_that_is_added_in_the_engine_alone_is_predicted(tag):
    tag.train("new", "new model", 250)
    scores = tag.scores("new", "new model")
    assert scores["entities.winded"]["accuracy"] > 0.97 > 0.8 > scores["entities.winded"]["baseline"]
    assert scores["entities.position"]["errors_against_baseline"] < 0.25


@pytest.mark.parametrize("data", ["old", "old, not tokenized"])
def test_a_dataset_from_before_the_field_still_tokenizes_and_trains(tag, data):
    run_cli("tokenize", tag.folder / data, "--workers", 0)
    (table,) = load_simulator(tag.train(data, f"from {data}", 2)).network.schema
    assert [head.target.name for head in table.heads] == ["x", "y"]
    assert set(tag.scores(data, f"from {data}")) == {"entities.x", "entities.y", "entities.position"}


def test_a_model_from_before_the_field_still_loads_and_plays_no_other_game(tag):
    assert len(load_simulator(tag.folder / "old model").network.schema[0].heads) == 2
    with pytest.raises(api.InputError, match="learned the engine tag"):
        learned_engine(tag.folder / "old model").begin(api.EpisodeSetup(0))


def redeclare(patch, **changes):
    engine = sys.modules["tag_engine"].TagEngine
    patch.setattr(engine, "tokens", replace(engine.tokens, tables=(replace(engine.tokens.tables[0], **changes),)))


def test_a_label_that_is_declared_otherwise_is_made_again_and_its_old_model_refused(tag, monkeypatch):
    data = shutil.copytree(tag.folder / "old", tag.folder / "redeclared")
    run_cli("tokenize", data, "--workers", 0)
    model = tag.train("redeclared", "of changes", 1)
    redeclare(monkeypatch, targets=(api.Target("x", "integer"),))
    assert "isoloom tokenize" in run_cli("train", "simulator", data, "--out", data / "models", status=2).stderr
    run_cli("tokenize", data, "--workers", 0)
    samples = SimulatorDataset(data)
    assert (
        next(iter(Loader(samples, 64)))["entities_labels"][
            ..., samples.fields["entities_labels"].index("label_x")
        ].max()
        > 1
    )
    assert "Train it again" in run_cli("eval", "simulator", data, "--models", model, status=2).stderr


def test_a_new_field_may_choose_the_tokens_of_a_dataset_that_lacks_it(tag, monkeypatch):
    redeclare(monkeypatch, where=lambda rows: rows["winded"] < 19)
    assert load_simulator(tag.train("old", "chosen", 2)).card.progress["step"] == 2


def test_an_input_with_more_codes_than_it_declares_is_named(tag, monkeypatch):
    redeclare(monkeypatch, inputs=(api.Input("x", classes=2),), past=())
    refusal = run_cli("train", "simulator", tag.folder / "new", "--out", tag.folder / "few", status=2).stderr
    assert "`entities.x` holds codes beyond its 2" in refusal


def test_batches_that_workers_prepare_give_the_same_weights_also_on_resuming(tag):
    config = write_recipe(tag.folder, f"{BRIEF}warmup = 0\ncooldown = 0\n", "here.toml")
    with_workers = write_recipe(tag.folder, f"{config.read_text()}[simulator.data]\nworkers = 1\n", "workers.toml")
    for out, settings, steps in (("here", config, 6), ("workers", config, 2), ("workers", with_workers, 6)):
        order = "--out", tag.folder / out, "--config", settings, "--steps", steps
        run_cli("train", "simulator", tag.folder / "new", *order)
    here, there = (load_simulator(tag.folder / out).network.state_dict() for out in ("here", "workers"))
    assert all(torch.equal(here[name], there[name]) for name in here)


def test_padded_samples_hold_the_recorded_rows_by_name(tag):
    dataset = open_dataset(tag.folder / "new")
    samples = SimulatorDataset(dataset, split="test")
    batch = next(iter(Loader(samples, 64, num_workers=1, multiprocessing_context="fork")))
    inputs, labels = (
        dict(zip(samples.fields[name], batch[name].unbind(-1), strict=True)) for name in ("entities", "entities_labels")
    )
    for row, episode_id in enumerate(batch["episode_id"].tolist()):
        record, tick = dataset.episode(episode_id).record(), int(batch["world"][row, 0])
        now, after = record.at("entities", tick), record.at("entities", tick + 1)
        assert inputs["present"][row, 0].tolist() == [int(tick >= back) for back in (3, 2, 1, 0)]
        assert inputs["y"][row, :, -2].tolist() == (record.at("entities", tick - 1)["y"].tolist() or [0, 0])
        assert inputs["move"][row, :, -1].tolist() == [record.at("actions", tick)["move"][0], 0]
        assert labels["label_x"][row].tolist() == (after["x"] - now["x"]).tolist()
        assert labels["label_winded"][row].tolist() == after["winded"].tolist()


def test_the_baselines_equal_a_count_from_the_record(tag):
    errors = {"no_change": [], "constant_velocity": []}
    for segment in open_dataset(tag.folder / "new").segments(split="test"):
        rows = segment.episode.rows("entities")
        steps = np.diff((rows["x"] + 1j * rows["y"]).reshape(-1, 2), axis=0)
        ticks = slice(segment.start_tick, segment.start_tick + segment.ticks)
        errors["no_change"].append(abs(steps)[ticks])
        errors["constant_velocity"].append(abs(np.diff(steps, axis=0, prepend=0))[ticks])
    tag.train("new", "untrained", 1)
    baselines = tag.scores("new", "untrained")["entities.position"]["baselines"]
    assert baselines == pytest.approx({name: np.mean(values) for name, values in errors.items()})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"inputs": ("helth", "move", "branch")}, "input in the tokens of iso's entities"),
        ({"targets": (api.Target("stunn", "integer"),)}, "Did you mean 'stun'"),
        ({"near": (api.Near("effect", 9),)}, "Did you mean 'effects'"),
        ({"map": api.Grid(("flor",))}, "Did you mean 'floor'"),
        ({"name": "bodies"}, "a table named 'bodies'"),
    ],
)
def test_a_misspelt_declaration_is_named(changes, message):
    engine = default_engine()
    entities, effects = engine.tokens.tables
    with pytest.raises(api.InputError, match=message):
        Tokenizer(SimpleNamespace(spec=engine.spec, tokens=api.Tokens((replace(entities, **changes), effects))))


def test_codes_that_an_engine_has_reordered_are_matched_by_name():
    engine, record = default_engine(), match(1, 40)
    spec = replace(engine.spec, vocabulary=engine.spec.vocabulary | {"team": engine.spec.vocabulary["team"][::-1]})
    teams = Tokenizer(engine, recorded=spec).up_to_date(record).tables["entities"]["team"]
    assert np.array_equal(teams, 1 - record.tables["entities"]["team"])


def test_a_grid_and_lines_equal_a_plain_search():
    random = np.random.default_rng(0)
    x, y = random.integers(-50, 120, (2, 200))
    cells = np.rec.fromarrays([random.integers(1, 99, (7, 9))], names="height")
    found = api.Grid(("height",), cell=10, reach=2, outside={"height": -1}).sample(
        api.MapRecord(0, "", "", cells, 0), x, y
    )
    padded = np.pad(cells["height"], 9, constant_values=-1)
    for cell, (down, across) in enumerate(np.ndindex(5, 5)):
        assert np.array_equal(found[f"height_{cell}"], padded[y // 10 + down + 7, x // 10 + across + 7])

    lines = np.rec.fromarrays(random.integers(0, 50, (4, 1, 12)), names="a,b,c,d")
    found = api.Lines(("a", "b", "c", "d"), unit=2, most=3).sample(api.MapRecord(0, "", "", lines, 0), x, y)
    points = np.linspace(lines["a"][0] + 1j * lines["b"][0], lines["c"][0] + 1j * lines["d"][0], 2000)
    offsets = points - (x + 1j * y)[:, None, None] / 2
    for rank, distances in enumerate(np.sort(abs(offsets).min(1), 1).T[:3]):
        assert np.hypot(found[f"line_x_{rank}"], found[f"line_y_{rank}"]) == pytest.approx(distances, abs=0.03)
    nearest = found["line_x_0"] + 1j * found["line_y_0"]
    assert abs(offsets - nearest[:, None, None]).min((1, 2)).max() < 0.03


def test_the_raw_network_is_given_plain_offsets_to_what_is_declared_near(trained):
    schema = schema_of(Samples(open_dataset(trained.data), PRESETS["raw"], "train").corpus)
    batch = recorded_batch(match(1, 600), 300, 360)
    bodies, subjects = batch.tables["entities"].now, {"entities": np.arange(0, 900, 3), "effects": np.arange(0)}
    inputs = make_inputs(schema, batch, subjects)
    near, pairs = schema[0].near[0], inputs.pairs["entities/entities"]
    kinds = inputs.tokens["entities"].codes[:, 0]
    for owner, me in enumerate(bodies[subjects["entities"]]):
        others = bodies[(bodies["tick"] == me["tick"]) & (bodies["slot"] != me["slot"])]
        expected = [[*(one[name] - me[name] for name in ("x", "y", "z", "slot")), one["kind"]] for one in others]
        given = torch.column_stack([pairs.offsets, kinds[pairs.others]])[pairs.owners == owner]
        assert sorted(given.tolist()) == sorted(one for one in expected if max(map(abs, one[:2])) <= near.within)
    assert len(pairs.owners) > 50


def test_a_situation_marks_its_subjects_in_the_general_samples(tag, tmp_path):
    where = tmp_path / "case.sql"
    where.write_text("SELECT episode_id, tick, entity_id FROM entities WHERE entity_id = tick - 5")
    samples = SimulatorDataset(tag.folder / "new", where=where)
    batch = next(iter(Loader(samples, batch_size=len(samples))))
    now = dict(zip(samples.fields["entities"], batch["entities"][:, :, -1].unbind(-1), strict=True))
    expected = (now["present"] == 1) & (now["entity_id"] == now["tick"] - 5)
    assert expected.any() and torch.equal(batch["subjects"], expected)
