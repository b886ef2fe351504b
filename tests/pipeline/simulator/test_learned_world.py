import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from isoloom.datasets.reader import open_dataset
from isoloom.engine_bridge.iso import learned_tick, loop
from isoloom.engine_bridge.iso import session as iso_session
from isoloom.engine_bridge.iso.codes import Branch, Driver
from isoloom.engine_bridge.iso.declaration import VOCABULARY, check_state
from isoloom.engine_bridge.iso.drivers.memory import Order, Task
from isoloom.engine_bridge.iso.learned_session import LearnedSession
from isoloom.engine_bridge.iso.rulebook import BOSSES
from isoloom.engine_bridge.protocol import EngineOptions, EpisodeSetup
from isoloom.pipeline.policies.iso.observation import ACTION_COUNT, FACTS
from isoloom.pipeline.policies.iso.training import PRESETS as POLICY_PRESETS
from isoloom.pipeline.policies.network import ROLES, Policy
from isoloom.pipeline.simulator.iso import deciding
from isoloom.pipeline.simulator.iso import scene as scenes
from isoloom.pipeline.simulator.iso.free_running import follow, match_on_test_map
from isoloom.pipeline.simulator.iso.scene import read_scene
from isoloom.pipeline.training import checkpoints
from isoloom.pipeline.world import dynamics
from isoloom.pipeline.world.engine import learned_engine
from support.arenas import arena, events, history, match, now, press
from support.small_datasets import run_cli, write_recipe
from support.tokens import recorded_batch, true_prediction

OPTIONS = EngineOptions(map_pool=8)
RECIPE = """
frames = "on-demand"
resolution = [160, 120]
corpora = []
map_pool = 2
segment_ticks = 8
models = "models"
{learned}
[[mix]]
scenario = "full_roster_combat"
segments = 4
[[mix]]
scenario = "wall_push"
segments = 2
strata = {{ direction = "se" }}
"""


@pytest.fixture
def models(trained, tmp_path):
    """The simulator, and untrained policies."""
    folder, settings = Path(shutil.copytree(trained.models, tmp_path / "models")), POLICY_PRESETS["tiny"]
    for role in ROLES:
        card = checkpoints.Card(
            f"policies/{role}", settings.model_dump(mode="json"), {"move": [*VOCABULARY["move"]]}, ""
        )
        checkpoints.write_model(folder, card, Policy(settings.network, FACTS, ACTION_COUNT).state_dict())
    return folder


def rig_branch(models, branch):
    tensors = checkpoints.read_tensors(models, "simulator")
    tensors["body_heads.bias"] = tensors["body_heads.bias"] + 1e4 * (
        torch.arange(len(tensors["body_heads.bias"])) == branch
    )
    checkpoints.write_model(models, checkpoints.read_card(models, "simulator"), tensors)


def test_with_the_true_labels_for_heads_the_world_is_the_engines(trained, monkeypatch):
    record = match(1, 600)
    blows = np.concatenate([events(record, "hit"), events(record, "heal")])
    blows = set(blows[["tick", "effect_id", "target_id"]].tolist())

    def oracle(network, sample, rules):
        tick = int(sample.steps["tick"][0])
        scene = read_scene(recorded_batch(record, tick, tick + 1), rules)
        pairs = (
            scene.effects.now["effect_id"][scene.contacts.other],
            scene.bodies.now["entity_id"][scene.contacts.body],
        )
        strikes = np.array([(tick, *pair) in blows for pair in zip(*pairs, strict=True)], bool)
        return true_prediction(scene, strikes)

    monkeypatch.setattr(dynamics, "predict", oracle)
    followed = follow(learned_engine(trained.models, options=OPTIONS), record, 0, 600)
    for table in ("world", "entities", "effects", "actions"):
        assert followed.tables[table].tobytes() == record.tables[table].tobytes()
    for kind in ("hit", "heal", "death"):
        assert events(followed, kind).tolist() == events(record, kind).tolist()
    # A summon's last step has no label, since it is gone from the next state.
    leaving = events(record, "despawn")[["tick", "source_id"]].tolist()
    blocked = [events(one, "blocked") for one in (followed, record)]
    blocked[1] = blocked[1][[stop not in leaving for stop in blocked[1][["tick", "source_id"]].tolist()]]
    assert blocked[0][["tick", "source_id"]].tolist() == blocked[1][["tick", "source_id"]].tolist()
    assert (blocked[0]["target_id"] == blocked[1]["target_id"]).mean() > 0.9


def test_the_network_decides_and_the_engines_dynamics_are_never_run(models, monkeypatch):
    monkeypatch.setattr(iso_session, "run_ticks", None)
    rig_branch(models, Branch.WALK)
    session = arena(["..#..."] * 4, learned_engine(models, ["simulator"], OPTIONS))
    hero = session.spawn("knight", 60, 100)
    press(session, hero, "se", ticks=20)
    assert now(session, hero)["x"] == 60 + 20 * 9  # straight through the wall
    press(session, hero, "se", ticks=30)
    assert now(session, hero)["x"] == 6 * 64 - 1  # but never off the map
    check_state(session.state)


def kernels_reached(*modules):
    """Every compiled function that the kernels defined in these modules can call, by the names in their code."""
    found = set()
    waiting = [
        each for one in modules for each in vars(one).values() if getattr(each, "__module__", "") == one.__name__
    ]
    while waiting:
        function = getattr(waiting.pop(), "py_func", None)
        if function and function not in found:
            found.add(function)
            waiting += [function.__globals__.get(name) for name in function.__code__.co_names]
    return {(function.__module__.partition("iso.")[2], function.__name__) for function in found}


def test_no_kernel_of_a_learned_step_can_call_a_phase_of_the_engines_dynamics():
    phases = {"decide", "move", "strike", "attack", "animate"}
    assert phases < {name for module, name in kernels_reached(loop) if module.startswith("dynamics.")}
    learned = kernels_reached(learned_tick, scenes, dynamics)
    assert ("update", "apply_decisions") in learned
    # Drivers choose their keys by these, and spawning finds free ground.
    assert {name for module, name in learned if module.startswith("dynamics.")} <= {
        "ground_fits",
        "is_ready",
        "can_act",
        "stops_shot",
    }


def test_a_raw_network_that_is_right_credits_the_hits_that_the_engine_did(trained, monkeypatch):
    record = match(1, 600)

    def oracle(network, batch):
        tables = recorded_batch(record, *(int(batch.steps["tick"][0]) + later for later in (0, 1))).tables
        return {
            table.name: {head.target.name: tables[table.name].now[f"label_{head.target.name}"] for head in table.heads}
            for table in network.schema
        }

    monkeypatch.setattr(deciding, "decide", oracle)
    followed = follow(learned_engine(trained.raw, options=OPTIONS), record, 0, 600)
    columns = [name for name in record.tables["entities"].dtype.names if name != "hit_by"]
    assert followed.tables["entities"][columns].tolist() == record.tables["entities"][columns].tolist()
    true, credited = (set(events(one, "hit").tolist()) for one in (record, followed))
    assert len(true & credited) > 0.95 * len(true | credited) > 20


def test_a_restored_tick_has_the_same_future(trained):
    engine = learned_engine(trained.models, options=OPTIONS)
    session = match_on_test_map(engine, 0, "test")
    session.run(40)
    record = session.record()
    assert follow(engine, record, 21, 40).tables["entities"].tobytes() == record.tables["entities"].tobytes()


@pytest.mark.parametrize("parts", [["policies"], ["policies", "simulator"]])
def test_policies_drive_those_at_large_and_orders_and_given_input_win(models, parts):
    session = arena(engine=learned_engine(models, parts, OPTIONS))
    hero, free, ordered, steered = (
        session.spawn(kind, 100 + 200 * place, 400) for place, kind in enumerate(("mage", "ogre", "ogre", "scout"))
    )
    for entity in (hero, free, steered):
        session.set_order(entity, Order(Task.FIGHT))
    press(session, steered, "ne", ticks=6)
    actions = session.record().tables["actions"]
    drivers = [set(actions["driver"][actions["entity_id"] == one]) for one in (free, ordered, steered)]
    assert drivers == [{Driver.POLICY}, {Driver.ORDER}, {Driver.HUMAN}]
    assert Driver.POLICY not in actions["driver"][actions["entity_id"] == hero]
    assert history(session.record(), steered)["y"][-1] == 400 - 6 * 10


@pytest.mark.parametrize("parts", [["simulator"], ["policies"], ["policies", "simulator"]])
def test_sessions_that_step_together_record_what_each_does_alone(models, parts):
    engine = learned_engine(models, parts, OPTIONS)

    def worlds():
        """A fight in full swing, one that begins, and a hero who stands where a portal opens."""
        leaving = engine.begin(EpisodeSetup(2))
        leaving.start_match(["mage"], ["aggressive"], population=1)
        with leaving.editing() as state:
            assert VOCABULARY["kind"][state.entities["kind"][4]] in BOSSES.values()
            state.entities["hp"][4], state.entities[["x", "y"]][4] = 0, state.entities[["x", "y"]][0]
        return [engine.restore(match(1, 600), 300), engine.begin_play(EpisodeSetup(1)), leaving]

    alone, together, still = worlds(), worlds(), engine.spec.table("actions").empty(1)
    for session in alone:
        session.step(still, 60)
    LearnedSession.step_together(together, [still] * 3, 60)
    for one, other in zip(alone, together, strict=True):
        for name, rows in one.record().tables.items():
            assert rows.tobytes() == other.record().tables[name].tobytes(), name
    assert together[2].state.world["area"] == 1 and len(events(together[0].record(), "hit"))


def test_a_recipe_records_the_learned_world_and_pins_its_weights(models, tmp_path):
    recipe, data = write_recipe(tmp_path, RECIPE.format(learned='learned = "simulator"')), tmp_path / "data"
    run_cli("capture", recipe, "--out", data, "--workers", 0)
    run_cli("verify", data, "--replay", "--workers", 0)
    assert list(open_dataset(data).manifest.engine_options.learned) == ["simulator"]

    rig_branch(models, Branch.IDLE)
    assert "learned.simulator was" in run_cli("capture", recipe, "--out", data, "--workers", 0, status=2).stderr
    assert "weights" in run_cli("verify", data, "--replay", "--workers", 0, status=2).stderr
    shutil.rmtree(models)
    assert next(open_dataset(data).segments()).clip().frames.any()


def test_a_recipe_can_have_the_policies_alone(models, tmp_path):
    shutil.rmtree(models / "simulator")
    run_cli("capture", write_recipe(tmp_path, RECIPE.format(learned="")), "--out", tmp_path / "data", "--workers", 0)
    actions = next(open_dataset(tmp_path / "data").episodes("full_roster_combat")).rows("actions")
    assert set(actions["driver"][actions["entity_id"] >= 4]) == {Driver.POLICY}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('learned = ["simulator"]', "needs the folder"),
        ('models = "nowhere"', "holds no simulator"),
        ('models = "models"\nlearned = ["simulater"]', "Did you mean 'simulator'"),
        ('models = "models"\nlearned = { simulator = "0123" }', "was made with 0123"),
    ],
)
def test_a_recipe_that_names_no_usable_models_is_refused(models, tmp_path, text, words):
    recipe = write_recipe(tmp_path, f'extends = "quickstart"\n{text}')
    assert words in run_cli("capture", recipe, "--out", tmp_path / "data", status=2).stderr
    assert not (tmp_path / "data").exists()
