"""Models follow a game that gains kinds and skills, and keep what they knew."""

import shutil

import numpy as np
import pytest
import torch

from isoloom.datasets.corpora.simulator import Tokenizer
from isoloom.datasets.reader import open_dataset
from isoloom.engine_bridge.errors import InputError
from isoloom.engine_bridge.iso.prefix.live import recorded_prefixes
from isoloom.engine_bridge.iso.state import STATE_TABLES, state_from_rows
from isoloom.engine_bridge.protocol import EngineOptions
from isoloom.pipeline.policies.iso.driver import load_policies
from isoloom.pipeline.policies.iso.observation import sense
from isoloom.pipeline.renderer.iso.streaming import load_renderer
from isoloom.pipeline.simulator.examples import make_inputs
from isoloom.pipeline.simulator.iso.deciding import predict
from isoloom.pipeline.simulator.stored import load_simulator
from isoloom.pipeline.trained import RendererStream, learned_engine
from isoloom.pipeline.training.checkpoints import read_card
from isoloom.pipeline.training.vocabulary import Coded, carried_over
from support.added_rows import BARREL_FILE, RULES, barrel_engine, engine_with
from support.arenas import arena, default_engine, events, match
from support.pinned_datasets import FOLDER
from support.pinned_models import ARCHIVE, unpack_models
from support.small_datasets import run_cli, write_recipe

RELEASED = FOLDER / "format-1"
TICK = 200


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    return unpack_models(RELEASED / ARCHIVE, tmp_path_factory.mktemp("released"))


@torch.no_grad()
def computed(model, models, engine):
    """On ticks that hold nothing new."""
    record, vocabulary = match(1, 240), engine.spec.vocabulary
    if model == "policies":
        state = state_from_rows(*(record.at(table.name, TICK) for table in STATE_TABLES))
        features, _ = sense(state, engine.rules, record.maps[int(state.world["map_id"][0])].cells, np.arange(4, 20))
        return load_policies(models, vocabulary)["monster"](torch.from_numpy(features))[0].numpy()
    if model == "renderer":
        stream = load_renderer(models, "cpu", vocabulary).stream(views=1)
        stream.draw(recorded_prefixes(record, [0], TICK))
        return stream.latents.numpy()
    network, batch = (
        load_simulator(models, vocabulary=vocabulary).network,
        Tokenizer(engine).batch(record, TICK, TICK + 8),
    )
    if model == "raw":
        return network(make_inputs(network.schema, batch))["entities"].numpy()
    return np.array(predict(network, batch, engine.rules).outcomes.tolist())


@pytest.mark.parametrize("model", ["simulator", "policies", "renderer"])
def test_a_released_model_computes_the_same_in_a_game_with_more_rows(model, released):
    before = computed(model, released, default_engine())
    assert before.std() > 0.1
    np.testing.assert_allclose(computed(model, released, barrel_engine()), before, atol=1e-4)


def test_a_renderer_draws_a_kind_that_it_never_saw_only_when_told_of_it(released):
    session = arena(engine=barrel_engine())
    session.spawn("mage", 300, 400), session.spawn("barrel", 400, 400)
    session.run(2)
    with pytest.raises(InputError, match="Give its game's `vocabulary`"):
        RendererStream(released, [0], device="cpu").draw(session.record(), 0)
    assert RendererStream(released, [0], device="cpu", vocabulary=session.vocabulary).draw(session.record(), 0).any()


def test_the_learned_world_plays_a_kind_that_its_models_never_saw(released):
    session = arena(engine=learned_engine(released, options=EngineOptions(rules=RULES)))
    barrel = session.spawn("barrel", 400, 400)
    with session.editing() as state:
        state.entities["hp"][session.slot_of(barrel)] = 0
    session.run(12)
    assert events(session.record(), "broken")["target_id"].tolist() == [barrel]
    assert session.record().at("effects", 11)["owner_id"].tolist() == [barrel]


@pytest.fixture(scope="module")
def grown(tmp_path_factory):
    folder = tmp_path_factory.mktemp("grown")
    shutil.copytree(RELEASED / "dataset", folder / "data")
    write_recipe(folder, BARREL_FILE, "barrel.py")
    recipe = write_recipe(
        folder, 'extends = "./data"\n[[mix]]\nscenario = "barrel.py"\nsegments = 8\nsegment_ticks = 32'
    )
    run_cli("run", recipe, "--out", folder / "data", "--workers", 0)
    return folder / "data"


@pytest.mark.slow
@pytest.mark.parametrize("model", ["simulator", "raw", "policies", "renderer"])
def test_init_takes_a_model_into_a_larger_vocabulary_and_keeps_what_it_knew(model, grown, released, tmp_path):
    name, settings, old = model.replace("raw", "simulator"), RELEASED / "recipes/training.toml", released
    preset = ["--preset", "raw"] * (model == "raw")
    if preset:
        old = tmp_path / "old"
        run_cli("train", name, RELEASED / "dataset", "--out", old, "--config", settings, "--steps", 30, *preset)
    still = write_recipe(tmp_path, settings.read_text().replace("batch_size", "learning_rate = 1e-12\nbatch_size"))
    run_cli("train", name, grown, "--out", tmp_path / "new", "--init", old, "--config", still, "--steps", 2, *preset)
    card = read_card(tmp_path / "new", name.replace("policies", "policies/monster"))
    assert card.vocabulary["kind"] == list(open_dataset(grown).spec.vocabulary["kind"])
    before = computed(model, old, default_engine())
    # It also goes back to the smaller game, and on to one that has other rows.
    for engine in (barrel_engine(), default_engine(), engine_with({"imp": {"like": "gnawer"}})):
        np.testing.assert_allclose(computed(model, tmp_path / "new", engine), before, atol=1e-3)


def test_weights_follow_their_names_where_codes_differ():
    model = torch.nn.Module()
    model.coded = {"weight": Coded(1, [("kind", 2), (None, 1)])}
    carried = carried_over({"weight": torch.tensor([[1.0, 2, 3, 4, 5]])}, model, {"kind": "ab"}, {"kind": "acb"})
    assert carried["weight"].tolist() == [[1, 2, 0, 0, 3, 4, 5]]
