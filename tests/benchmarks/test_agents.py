import csv
import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from isoloom.datasets.reader import open_dataset
from isoloom.engine_bridge.iso.engine import IsoEngine
from isoloom.engine_bridge.iso.learned_session import LearnedSession
from isoloom.engine_bridge.protocol import EngineOptions
from isoloom.pipeline.environments import ACTIONS, REWARDS, HeroVectorEnv
from support.arenas import arena, events, press
from support.doc_pages import ROOT
from support.small_datasets import run_cli

with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(ROOT / "benchmarks")
    from agent_experiment import runs
    from agent_experiment.agent import Agent, features, nearness
    from agent_experiment.design import ARMS, GOAL, Design
    from agent_experiment.mistakes import gains
    from agent_experiment.report import summary
    from agent_experiment.training import Worlds, agent_of, play_at_random, score, train
    from agents import main

TINY = Design(
    seeds=(7,),
    episode_steps=20,
    worlds=4,
    rollouts=2,
    ppo=Design().ppo | {"n_steps": 16, "batch_size": 32},
    test_episodes=4,
    simulator_recipe='frames = "none"\ncorpora = ["simulator"]\nmap_pool = 8\n'
    'splits = { train = 0.8, val = 0.2, test = 0 }\n[[mix]]\nscenario = "full_roster_combat"\nsegments = 160\n',
    simulator_scale=1,
    simulator_steps=20,
    searched_episodes=4,
)


def test_the_hero_without_torch_plays_and_expects_as_the_library_s_does():
    model, _ = train(TINY, 0, None)
    model.policy.action_net.weight.data *= 300  # It starts out all but indifferent.
    vectors, agent = HeroVectorEnv(1, "brawler").reset(seed=0)[0], agent_of(model)
    seen = torch.from_numpy(features(vectors))
    with torch.no_grad():
        moves, buttons = (each.probs[0].numpy() for each in model.policy.get_distribution(seen).distribution)
        assert agent.value(vectors) - nearness(vectors) == pytest.approx(model.policy.predict_values(seen)[0], abs=1e-5)
    drawn = np.bincount(agent.act(vectors.repeat(8_000, 0), np.random.default_rng(0)), minlength=len(ACTIONS))
    assert drawn / 8_000 == pytest.approx(np.outer(moves, buttons).ravel(), abs=0.02) and drawn.max() > 500


def test_training_pays_the_game_s_rewards_and_the_approach_also_across_an_episode_s_end():
    settings = TINY.environment(max_steps=3, autoreset_mode="SameStep")
    worlds, plain = Worlds(HeroVectorEnv(2, **settings), 5), HeroVectorEnv(2, **settings)
    worlds.reset()
    first = plain.reset(seed=5)[0]
    for _ in range(2):
        paid = [worlds.step(np.array([[4, 0], [6, 0]])) for _ in range(3)]
        true = [plain.step([ACTIONS.index((move, "none")) for move in ("se", "sw")]) for _ in range(3)]
        last = np.stack(true[-1][4]["final_obs"])
        expected = sum(step[1] for step in true) + nearness(last) - nearness(first)
        assert sum(step[1] for step in paid) == pytest.approx(expected, abs=1e-5) and expected.any()
        assert np.array_equal([info["terminal_observation"] for info in paid[-1][3]], features(last))
        first = true[-1][0]


def test_a_score_counts_each_world_s_first_episode():
    design = replace(TINY, hero="mage", ticks_per_step=30, episode_steps=200)
    found = score(design, play_at_random, 0, "val")
    weights = {**REWARDS, **design.rewards}
    assert found["return"] == pytest.approx(sum(weights[name] * found[name] for name in REWARDS), abs=1e-3)
    assert 0 < found["deaths"] <= 1


class Mistaken(IsoEngine):
    """A learned world with no model, whose mistakes are in its rules."""

    def _open_session(self, state, find_map, seed, past=None):
        return LearnedSession(None, None, state, self.rules, find_map, seed, past)


@pytest.mark.parametrize("damage", [15, 20, 27])
def test_a_planted_mistake_is_found_at_its_ticks_with_its_worth(damage):
    session = arena(["......"] * 4)
    hero = session.spawn("brawler", 96, 96, facing=3)
    session.spawn("ogre", 150, 96)
    press(session, hero, button="attack", ticks=45)
    record = session.record()
    hopeless = Agent({"value": [[np.zeros((1, features(np.zeros((1, 443), np.float32)).shape[1])), [0]]]})
    world = Mistaken(EngineOptions(rules={"skills": {"chop": {"damage": damage}}}))
    expected, hits = np.zeros(45), events(record, "hit")
    expected[hits["tick"]] = (damage - 20) * REWARDS["damage_dealt"]
    assert len(hits) == 3 and gains(world, hopeless, REWARDS, [record])[0] == pytest.approx(expected)


def finished(returns):
    counts = dict.fromkeys(REWARDS, 0)
    return {
        (arm, seed): {"arm": arm, "seed": seed, "test": {"return": value, **counts}}
        for arm, values in zip(ARMS, returns, strict=True)
        for seed, value in enumerate(values, start=1)
    }


def test_the_goal_is_judged_on_all_runs_and_only_against_a_clear_gain():
    facts = summary(Design(), finished([(1, 1, 1), (5, 5, 5), (3, 4, 5)]))
    assert facts["arms"]["learned"]["return"] == {"mean": 4, "margin": pytest.approx(2.484, abs=1e-3)}
    assert (facts["share"], facts["is_met"]) == ({"mean": 0.75, "margin": pytest.approx(0.621, abs=1e-3)}, False)
    assert summary(Design(), finished([(1, 1, 1), (5, 5, 5), (4, 4, 5)]))["is_met"]
    assert "is_met" not in summary(Design(), finished([(1, 1, 1), (5, 5, 5), (5, 5)]))
    assert "is_met" not in summary(Design(), finished([(1, 1, 1), (1, 2, 1), (2, 2, 2)]))


def test_results_that_are_damaged_renamed_or_of_another_design_are_refused(tmp_path, capsys):
    def refusal(design=TINY):
        assert main(design, ["--results", str(tmp_path), "--work", str(tmp_path / "work"), "--arms", "random"]) == 2
        return " ".join(capsys.readouterr().err.split())

    path = runs.write_result(tmp_path, runs.run(TINY, "random", 7, tmp_path / "work"))
    assert "differs from the design now in: rollouts" in refusal(replace(TINY, rollouts=3))
    path = path.rename(tmp_path / "engine-7.json")
    assert "now in: run" in refusal()
    path.write_bytes(path.read_bytes()[:-9])
    assert "no whole result" in refusal()


def test_the_page_states_the_design_and_the_committed_results_are_of_it():
    design, page = Design(), " ".join((ROOT / "docs/environments.md").read_text(encoding="utf-8").split())
    for words in (
        f"One {design.hero} plays for {design.episode_steps * design.ticks_per_step // 30} seconds",
        f"every {design.ticks_per_step} ticks",
        f"{design.steps:,} steps in {design.worlds} worlds",
        f"{design.test_episodes:,} episodes",
        f"{design.searched_episodes} matches",
        f"{GOAL:.0%}",
    ):
        assert words in page
    share = summary(design, runs.read_results(ROOT / "benchmarks/results/agents", design))["share"]
    assert f"gains {share['mean']:.0%} ± {share['margin']:.0%} as much" in page


@pytest.mark.slow
def test_a_rehearsal_goes_on_from_its_results_and_ends_in_a_recipe_that_records(tmp_path, capsys, monkeypatch):
    results = tmp_path / "results"
    assert main(TINY, ["--results", str(results), "--work", str(tmp_path / "here"), "--arms", "random", "engine"]) == 0
    assert "2 of 3 runs" in capsys.readouterr().out
    arguments = ["--results", str(results), "--work", str(tmp_path / "there"), "--json"]
    assert main(TINY, arguments) == 0
    assert json.loads(capsys.readouterr().out)["finished"] == 3
    (folder,) = (tmp_path / "there").glob("*/*-7")
    assert folder.name == "learned-7" and max(path.stat().st_size for path in results.iterdir()) < 5_000
    assert "test" not in {episode.split for episode in open_dataset(folder.parent / "data").episodes()}

    # A run that was stopped just before its end trains nothing again.
    result = json.loads((results / "learned-7.json").read_bytes())
    (results / "learned-7.json").unlink()
    monkeypatch.setattr(runs, "train", None)
    assert main(TINY, arguments) == 0
    assert json.loads((results / "learned-7.json").read_bytes()) | {"cpu_minutes": 0} == result | {"cpu_minutes": 0}

    found, rows = result["mistakes"], list(csv.DictReader((folder / "gains.csv").read_text().splitlines()))
    assert (len(rows), sum(float(row["score"]) > 0 for row in rows)) == (found["ticks"], found["gaining_ticks"])
    before = len(list(open_dataset(folder / "play").segments()))
    monkeypatch.chdir(folder)
    run_cli("run", "mined.toml", "--out", "play", "--workers", 0)
    play = open_dataset("play")
    assert len(list(play.segments())) - before == found["mined_segments"] > 0
    assert {episode.split for episode in play.episodes()} == {"train"} and not play.manifest.engine_options.learned
