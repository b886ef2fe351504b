"""Many worlds in one batch, against Gymnasium's own loop over single environments."""

import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode

from isoloom.engine_bridge.api import InputError
from isoloom.pipeline.environments import HeroVectorEnv

DEADLY = {"kinds": {"mage": {"hp": 1}}}


def both(count, mode=AutoresetMode.NEXT_STEP, **settings):
    batched = gymnasium.make_vec("isoloom/Hero-v0", count, autoreset_mode=mode, **settings)
    assert isinstance(batched, HeroVectorEnv)
    return batched, gymnasium.make_vec("isoloom/Hero-v0", count, "sync", {"autoreset_mode": mode}, **settings)


def assert_same_play(pair, steps):
    """Returns, for each step, which worlds ended."""
    assert data_equivalence(*(envs.reset(seed=5) for envs in pair), exact=True)
    ends = []
    for actions in np.random.default_rng(0).integers(45, size=(steps, pair[0].num_envs)):
        batched, single = (envs.step(actions) for envs in pair)
        assert data_equivalence(batched, single, exact=True)
        ends.append(batched[2] | batched[3])
        if pair[0].autoreset_mode == AutoresetMode.DISABLED and ends[-1].any():
            assert data_equivalence(*(envs.reset(options={"reset_mask": ends[-1]}) for envs in pair), exact=True)
    return np.array(ends)


@pytest.mark.parametrize("mode", AutoresetMode, ids=lambda mode: mode.name)
def test_the_engine_s_worlds_play_as_single_ones_do_though_they_end_at_different_steps(mode):
    ends = assert_same_play(both(4, mode, hero="mage", rules=DEADLY, ticks_per_step=30, max_steps=40), 60)
    assert ends.any(0).all() and (ends.sum(1) == 1).any()


@pytest.mark.parametrize("learned", [["simulator"], ["policies"], []], ids=str)
def test_learned_worlds_play_as_single_ones_do(pinned_models, learned):
    ends = assert_same_play(both(3, models=pinned_models, learned=learned, max_steps=3), 5)
    assert ends[2].all()


def test_pixels_and_views_are_each_world_s_own():
    pair = both(2, observation="pixels", render_mode="rgb_array")
    assert_same_play(pair, 2)
    assert np.array_equal(pair[0].render(), pair[1].render()) and not np.array_equal(*pair[0].render())


def test_the_networks_are_called_as_often_for_eight_like_worlds_as_for_one(pinned_models):
    torch = pytest.importorskip("torch")

    def calls(count):
        envs, called = HeroVectorEnv(count, models=pinned_models), []
        envs.reset(seed=[3] * count)
        with torch.nn.modules.module.register_module_forward_pre_hook(lambda module, _: called.append(type(module))):
            envs.step([7] * count)
        return [module.__name__ for module in called]

    assert calls(8) == calls(1) and {"Policy", "FeatureNetwork"} < set(calls(1))


def test_a_pickled_copy_keeps_the_arguments():
    envs = HeroVectorEnv(2, "archer", autoreset_mode="SameStep", max_steps=1)
    assert assert_same_play((envs, pickle.loads(pickle.dumps(envs))), 2).all()


@pytest.mark.parametrize(
    ("arguments", "saying"),
    [
        *(({"num_envs": count}, "from 1 to 4,096") for count in (0, 2.5, True, "8", 10**9)),
        ({"autoreset_mode": "samestep"}, "SameStep"),
        ({"heroes": 2}, "use PartyEnv"),
        ({"max_step": 2}, "Did you mean 'max_steps'"),
    ],
)
def test_bad_arguments_are_named(arguments, saying):
    with pytest.raises(InputError, match=saying):
        HeroVectorEnv(**arguments)


def test_bad_calls_are_named_and_move_no_world():
    envs, twin = (HeroVectorEnv(2, autoreset_mode=AutoresetMode.DISABLED, max_steps=1) for _ in range(2))
    with pytest.raises(InputError, match=r"reset\(\) first"):
        envs.step([0, 0])
    envs.reset(seed=0), twin.reset(seed=0)
    for actions in (3, [3], np.zeros(3, int), None):
        with pytest.raises(InputError, match="each of the 2 worlds"):
            envs.step(actions)
    for actions in ([7, 45], np.array([7.0, 1.5]), np.zeros((2, 1), int)):
        with pytest.raises(InputError, match="from 0 to 44"):
            envs.step(actions)
    assert data_equivalence(envs.step([7, 7]), twin.step([7, 7]), exact=True)
    with pytest.raises(InputError, match=r"reset\(\) first"):
        envs.step([7, 7])
