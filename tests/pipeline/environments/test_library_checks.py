"""PettingZoo's and Gymnasium's own tests, in the engine's world and in the learned one."""

import pickle
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test
from pettingzoo.utils import parallel_to_aec

from isoloom.engine_bridge.iso import session as iso_session
from isoloom.pipeline.environments import HERO_CLASSES, REWARDS, STATE, PartyEnv

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(params=["engine", "learned"])
def world(request, monkeypatch):
    if request.param == "engine":
        return {"max_steps": 40}
    monkeypatch.setattr(iso_session, "run_ticks", None)  # The engine's own dynamics cannot run.
    return {"max_steps": 6, "ticks_per_step": 2, "models": request.getfixturevalue("pinned_models")}


@pytest.mark.parametrize("observation", ["state", "pixels"])
def test_pettingzoo_s_api_and_seed_tests_pass(world, observation):
    parallel_api_test(PartyEnv(observation=observation, **world))
    parallel_seed_test(lambda: PartyEnv(observation=observation, **world))


@pytest.mark.parametrize("observation", ["state", "pixels"])
def test_gymnasium_s_checker_passes(world, observation):
    made = gymnasium.make("isoloom/Hero-v0", observation=observation, render_mode="rgb_array", **world)
    check_env(made.unwrapped)


def test_a_seed_fixes_whole_episodes_also_in_a_pickled_copy(world):
    def played(env, seed):
        seen = [env.reset(seed)[0]]
        while env.agents:
            seen.append(env.step({agent: (7 * len(seen)) % 45 for agent in env.agents})[0])
        seen.append(env.reset()[0])
        return np.concatenate([vector for step in seen for vector in step.values()]).tobytes()

    env = PartyEnv(2, **world)
    assert played(env, 1) == played(pickle.loads(pickle.dumps(env)), 1) != played(env, 2)


def test_copies_in_forked_workers_play_as_they_do_here_across_an_episode_s_end(world):
    def played(mode):
        envs = gymnasium.make_vec("isoloom/Hero-v0", 2, mode, **world | {"max_steps": 2})
        try:
            envs.reset(seed=0)
            steps = [envs.step(np.array([7, 21])) for _ in range(4)]
        finally:
            envs.close()
        assert [step[3].all() for step in steps] == [False, True, False, False]
        return np.array([step[0] for step in steps])

    assert np.array_equal(played("sync"), played("async"))


def test_the_learned_world_uses_one_thread_and_leaves_the_user_s_setting_alone(pinned_models):
    torch = pytest.importorskip("torch")
    env, before, used = PartyEnv(1, models=pinned_models), torch.get_num_threads(), set()
    env.reset(seed=0)
    torch.set_num_threads(2)
    try:
        with torch.nn.modules.module.register_module_forward_pre_hook(lambda *_: used.add(torch.get_num_threads())):
            env.step({})
        assert (used, torch.get_num_threads()) == ({1}, 2)
    finally:
        torch.set_num_threads(before)


def test_the_turn_based_form_passes_its_test_too():
    api_test(parallel_to_aec(PartyEnv(max_steps=10)), num_cycles=12)


@pytest.mark.parametrize("autoreset", list(gymnasium.vector.AutoresetMode)[:2], ids=lambda mode: mode.name)
def test_vector_wrappers_stack_infos_as_numbers_with_the_same_keys_across_an_episode_s_end(autoreset):
    envs = gymnasium.make_vec("isoloom/Hero-v0", 2, "sync", {"autoreset_mode": autoreset}, hero="mage", max_steps=2)
    envs = gymnasium.wrappers.vector.RecordEpisodeStatistics(envs)
    infos = [envs.reset(seed=0)[1], *(envs.step(np.array([7, 21]))[-1] for _ in range(4))]
    for key in ("hero_class", *REWARDS):
        assert np.stack([info[key] for info in infos]).dtype == np.int64
        assert np.stack([info[f"_{key}"] for info in infos]).all()
    assert {HERO_CLASSES[number] for info in infos for number in info["hero_class"].tolist()} == {"mage"}


def test_the_turn_based_form_gives_infos_that_stack_and_agree_with_the_state_vector():
    env, infos = parallel_to_aec(PartyEnv(max_steps=3)), []
    env.reset(seed=0)
    for _ in env.agent_iter():
        vector, _, ended, cut_short, info = env.last()
        assert info["hero_class"] == vector.view(STATE)[0]["hero_class"].argmax()
        infos.append(info)
        env.step(None if ended or cut_short else 0)
    assert {tuple(info) for info in infos} == {("hero_class", *REWARDS)}
    assert np.array([list(info.values()) for info in infos]).dtype == np.int64


def test_torchrl_gives_rollouts_past_an_episode_s_end():
    warnings.filterwarnings("ignore", module="torchrl")
    torchrl = pytest.importorskip("torchrl.envs")
    party = torchrl.PettingZooWrapper(PartyEnv(max_steps=3), use_mask=True, categorical_actions=True, done_on_any=False)
    rollout = party.rollout(5, break_when_any_done=False)
    assert rollout["next", "hero", "info", "kills"].shape[:2] == rollout["hero", "info", "kills"].shape[:2] == (5, 4)
    hero = torchrl.GymWrapper(gymnasium.make("isoloom/Hero-v0", max_steps=3))
    assert len(hero.rollout(5, break_when_any_done=False)) == 5
