from pathlib import Path

import pytest

from isoloom.engine_bridge.errors import InputError
from isoloom.pipeline.simulator.presets import PRESETS
from isoloom.pipeline.training.machine import choose_device
from isoloom.pipeline.training.request import TrainingRequest


def settings_from(folder, text, **options):
    (folder / "config.toml").write_text(text)
    return TrainingRequest("", Path(), config=folder / "config.toml", **options).settings("simulator", PRESETS)


def test_options_override_the_file_which_overrides_the_preset(tmp_path):
    text = "[simulator.network]\nwidth = 64\n[simulator.training]\nseed = 4\nminutes = 2\n[renderer.training]\nseed = 9"
    chosen = settings_from(tmp_path, text, preset="agora2")
    assert (chosen.network.width, chosen.network.layers, chosen.training.seed) == (64, 4, 4)
    assert (chosen.training.minutes, chosen.training.steps) == (2, None)
    chosen = settings_from(tmp_path, text, seed=5, steps=7).training
    assert (chosen.seed, chosen.minutes, chosen.steps) == (5, None, 7)


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("[simulator.network]\nwidht = 3", {}, "Did you mean 'network.width'"),
        ("[simulator.network]\nwidth = 66", {}, "multiple of `heads`"),
        ("[simulator.training]\nlearning_rate = nan", {}, "training.learning_rate is wrong"),
        ("[simulator]\ntraining = 3", {}, "training is wrong"),
        ("[training]\nsteps = 3", {}, r"write \[simulator.training\]"),
        ("steps =", {}, "not valid TOML"),
        ("", {"preset": "tinny"}, "Did you mean 'tiny'"),
        ("", {"minutes": float("inf")}, "minutes is wrong"),
    ],
)
def test_bad_settings_are_named(tmp_path, text, options, words):
    with pytest.raises(InputError, match=words):
        settings_from(tmp_path, text, **options)


@pytest.mark.parametrize("name", ["gpu", "cuda:x", "cuda:99", "cpu:1"])
def test_a_device_that_is_not_there_is_refused(name):
    with pytest.raises(InputError):
        choose_device(name)
