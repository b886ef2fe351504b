import numpy as np
import pytest
import torch

from isoloom.datasets.reader import open_dataset
from isoloom.engine_bridge.iso.codes import Branch
from isoloom.pipeline.simulator import training
from isoloom.pipeline.simulator.data import Samples
from isoloom.pipeline.simulator.iso import deciding, examples
from isoloom.pipeline.simulator.iso.examples import SUBSETS, feature_loss, make_example
from isoloom.pipeline.simulator.iso.features import describe
from isoloom.pipeline.simulator.iso.network import FeatureNetwork
from isoloom.pipeline.simulator.iso.scene import read_scene
from isoloom.pipeline.simulator.presets import PRESETS
from isoloom.pipeline.simulator.stored import build_network, load_simulator
from isoloom.pipeline.simulator.training import card_of
from isoloom.pipeline.training.checkpoints import CHECKPOINT, read_tensors
from support.arenas import arena, default_engine, events, match, press
from support.small_datasets import run_cli, write_recipe
from support.tokens import recorded_batch

RULES = default_engine().rules


def fight():
    return recorded_batch(match(1, 600), 300, 600)


def test_the_agora2_preset_is_the_raw_network_in_the_reports_shape(trained):
    settings = PRESETS["agora2"]
    shape, card = settings.network, card_of(Samples(open_dataset(trained.data), settings, "train"), settings)
    with torch.device("meta"):
        network = build_network(shape, card)
    branches = network.schema[0].heads[0]
    assert (shape.layers, shape.width, shape.heads, shape.history, branches.size) == (4, 256, 4, 4, 14)
    assert 4.0e6 < sum(weight.numel() for weight in network.parameters()) < 5.0e6


@pytest.mark.parametrize("which", ["models", "raw"])
def test_a_prediction_reads_no_label(trained, which):
    network, scrambled, noise = load_simulator(getattr(trained, which)).network, fight(), np.random.default_rng(0)
    for rows in (part for tokens in scrambled.tables.values() for part in (tokens.now, tokens.past)):
        for name in (each for each in rows.dtype.names if each.startswith("label_")):
            rows[name] = noise.integers(0, 4, rows.shape)
    one, other = (deciding.predict(network, batch, RULES) for batch in (fight(), scrambled))
    assert one.outcomes.tobytes() == other.outcomes.tobytes()
    assert (one.impacts == other.impacts).all()


def test_a_bodys_inputs_hold_the_steps_of_lower_slots_only():
    scene, nothing = read_scene(fight(), RULES), np.zeros(0, np.int64)
    steps = np.zeros((len(scene.bodies.now), 2), np.int64)
    body = scene.meetings.body[scene.meetings.other < scene.meetings.body][:1]

    def inputs(moved):
        steps[:] = 0
        steps[moved] = 7
        return torch.cat([part.flatten() for part in describe(scene, body, nothing, steps)[0]])

    assert torch.equal(inputs(slice(body[0], None)), inputs(nothing))
    assert not torch.equal(inputs(slice(body[0])), inputs(nothing))


@pytest.mark.parametrize(("button", "counts"), [("skill_2", False), ("attack", True)])
def test_a_button_with_no_skill_on_it_is_no_button(button, counts):
    def features(held):
        session = arena()
        press(session, session.spawn("ogre", 300, 300), button=held)
        scene, rows = read_scene(recorded_batch(session.record(), 0, 1), RULES), np.arange(1)
        return describe(scene, rows, rows[:0], np.zeros((1, 2), np.int64))[0].bodies

    assert torch.equal(features(button), features("none")) != counts


def test_decoding_settles_on_what_the_network_says_given_its_own_steps(trained):
    network = load_simulator(trained.models).network
    scene, outcomes, _, _ = deciding.predict(network, fight(), RULES)
    steps = deciding.steps_of(scene.bodies.now, outcomes["branch"], RULES)
    inputs, _ = describe(scene, np.arange(len(outcomes)), np.zeros(0, np.int64), steps)
    assert (network(inputs).bodies[:, : len(Branch)].argmax(1).numpy() == outcomes["branch"]).all()


def test_the_recorded_hits_are_among_the_explanations_of_every_wound():
    samples = fight()
    scene, example = read_scene(samples, RULES), make_example(RULES, 1.0, samples, np.random.default_rng(0))
    record = match(1, 600)
    blows = np.concatenate([events(record, "hit"), events(record, "heal")])
    blows = set(blows[(blows["tick"] >= 300)][["tick", "effect_id", "target_id"]].tolist())
    body, effect = scene.contacts[:2]
    pairs = (
        300 + scene.bodies.sample[body],
        scene.effects.now["effect_id"][effect],
        scene.bodies.now["entity_id"][body],
    )
    landed = np.array([pair in blows for pair in zip(*(column.tolist() for column in pairs), strict=True)])
    assert landed.sum() == len(blows) > 10
    truth = np.append(landed, False)[example.contacts.numpy()]
    subset = (truth[:, None] == SUBSETS).all(2).argmax(1)
    assert len(truth) == len(set(body))
    assert example.explanations[np.arange(len(truth)), subset].all()


@pytest.mark.parametrize("precision", [torch.float32, torch.bfloat16])
def test_an_example_with_nobody_near_or_nobody_at_all_still_has_a_gradient(precision):
    session = arena()
    press(session, session.spawn("knight", 300, 300), "se", ticks=3)
    samples, network = recorded_batch(session.record(), 0, 3), FeatureNetwork(PRESETS["tiny"].network)
    for ordinary in (1.0, -9.0):
        example = make_example(RULES, ordinary, samples, np.random.default_rng(0))
        with torch.autocast("cpu", enabled=precision != torch.float32):
            loss, _ = feature_loss(network, example)
        loss.backward()
        assert all(weight.grad.isfinite().all() for weight in network.parameters())


def test_a_resumed_simulator_equals_an_unbroken_one(trained, tmp_path, monkeypatch):
    text = trained.config.read_text() + "checkpoint_seconds = 0\nsteps = 8\n"
    command = ("train", "simulator", trained.data, "--config", write_recipe(tmp_path, text, "config.toml"), "--out")
    monkeypatch.setattr(training, "VALIDATION_BATCHES", 0)
    run_cli(*command, tmp_path / "unbroken")
    losses = iter([feature_loss] * 5)
    with monkeypatch.context() as patch, pytest.raises(TypeError):
        patch.setattr(examples, "feature_loss", lambda *given: next(losses, None)(*given))
        run_cli(*command, tmp_path / "resumed")
    assert run_cli(*command, tmp_path / "resumed", "--json").json["models"]["simulator"]["resumed_at"] == 5
    one, other = (read_tensors(tmp_path / name, "simulator", CHECKPOINT) for name in ("unbroken", "resumed"))
    assert all(torch.equal(one[name], other[name]) for name in one)


def test_a_corpus_with_another_history_is_refused(trained, tmp_path):
    config = write_recipe(tmp_path, "[simulator.network]\nhistory = 8", "config.toml")
    refusal = run_cli("train", "simulator", trained.data, "--out", tmp_path / "out", "--config", config, status=2)
    assert "--history 8" in refusal.stderr
