from collections import Counter
from functools import partial

import numpy as np
import pytest

from isoloom.datasets.loaders import Loader
from isoloom.datasets.reader import open_dataset
from isoloom.pipeline.simulator.data import Samples, training_samples
from isoloom.pipeline.simulator.examples import make_example
from isoloom.pipeline.simulator.iso import examples as own
from isoloom.pipeline.simulator.presets import PRESETS
from isoloom.pipeline.simulator.schema import schema_of
from support.arenas import default_engine
from support.situations import query_file, rows_of
from support.small_datasets import run_cli, write_recipe

STRUCK = "SELECT episode_id, tick - 1 AS tick, entity_id FROM entities WHERE damage > 0"
RULES, RANDOM = default_engine().rules, np.random.default_rng(0)


def test_only_a_situation_s_subjects_carry_a_loss_and_none_is_thinned_out(small_dataset, tmp_path):
    samples = Samples(open_dataset(small_dataset), PRESETS["raw"], "train", None, query_file(tmp_path, STRUCK), True)
    (batch,) = Loader(samples, 10_000)
    ticks = {(row["episode_id"], row["tick"]) for row in batch.steps}
    rows = rows_of(small_dataset, "entities", ["episode_id", "tick", "damage"])
    wounds = [row["damage"] for row in rows if row["damage"] and (row["episode_id"], row["tick"] - 1) in ticks]
    schema = schema_of(samples.corpus)
    raw = make_example(schema, partial(own.select_eventful, RULES, -9), batch, RANDOM)
    damage = [head.target.name for head in schema[0].heads].index("damage")
    assert sorted(raw.labels["entities"][damage].tolist()) == sorted(wounds) != []
    assert len(ticks) <= len(wounds) and not raw.labels["effects"].numel()
    tiny = own.make_example(RULES, 1.0, batch, RANDOM)
    assert (len(tiny.outcomes), len(tiny.impacts)) == (len(wounds), 0)


def test_training_on_a_query_over_states_has_the_steps_that_led_to_them(small_dataset, tmp_path):
    def wounds(samples):
        (batch,) = Loader(samples, 10_000)
        tokens = batch.tables["entities"]
        return np.count_nonzero(batch.loss_weights("entities", np.ones(len(tokens.now))) * tokens.now["label_damage"])

    dataset, raw = open_dataset(small_dataset), PRESETS["raw"]
    steps = wounds(Samples(dataset, raw, "train", None, query_file(tmp_path, STRUCK), True))
    states = query_file(tmp_path, STRUCK.replace("tick - 1 AS tick", "tick"))
    data = raw.data.model_copy(update={"where": states, "subjects_only": True})
    assert wounds(training_samples(dataset, raw.model_copy(update={"data": data}))) == pytest.approx(steps, rel=0.1)
    assert wounds(Samples(dataset, raw, "train", None, states, True)) < steps / 2


def test_ordinary_play_beside_staged_moments_keeps_all_its_loss(small_dataset):
    def losses(subjects_only):
        (batch,) = Loader(
            Samples(open_dataset(small_dataset), PRESETS["raw"], "train", None, None, subjects_only), 9999
        )
        tokens = batch.tables["entities"]
        kept = batch.loss_weights("entities", np.ones(len(tokens.now))) > 0
        steps = batch.steps[tokens.sample]
        return Counter(zip(steps["episode_id"][kept], steps["tick"][kept], tokens.now["entity_id"][kept], strict=True))

    moments = [row for row in rows_of(small_dataset, "moments") if row["subjects"]]
    staged = {row["episode_id"] for row in moments}
    during = {
        (row["episode_id"], row["start_tick"] + at, subject)
        for row in moments
        for at in range(row["ticks"])
        for subject in row["subjects"]
    }
    everyone, kept = losses(False), losses(True)
    assert kept == Counter(key for key in everyone if key[0] not in staged or key in during) != everyone
    assert {key[0] in staged for key in kept} == {True, False}


@pytest.mark.parametrize(
    ("data", "status"), [('where = "case.sql"\nweights = "scenarios"', 0), ('scenarios = ["full_roster_combat"]', 2)]
)
def test_the_command_trains_on_subjects_or_says_that_there_are_none(small_dataset, tmp_path, monkeypatch, data, status):
    monkeypatch.chdir(query_file(tmp_path, STRUCK).parent)
    config = write_recipe(tmp_path, f"[simulator.data]\nsubjects_only = true\n{data}", "config.toml")
    ran = run_cli(
        "train", "simulator", small_dataset, "--out", "models", "--config", config, "--steps", 2, status=status
    )
    assert ("no moment in this data" in ran.stderr) == bool(status)
