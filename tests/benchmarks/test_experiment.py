import json
from collections import Counter

import numpy as np
import pytest
import torch

from isoloom.datasets.loaders import Loader
from isoloom.datasets.reader import open_dataset
from isoloom.pipeline.settings import overridden
from isoloom.pipeline.simulator.data import Samples
from isoloom.pipeline.simulator.examples import make_example
from isoloom.pipeline.simulator.heads import decide, raw_loss
from isoloom.pipeline.simulator.network import RawNetwork
from isoloom.pipeline.simulator.schema import schema_of
from support.doc_pages import ROOT
from support.small_datasets import run_cli

with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(ROOT / "benchmarks")
    from data_experiment import recording, rows, scoring
    from data_experiment.design import ARMS, SETTINGS, SOURCES, Arm, Design
    from data_experiment.report import summary, write_report
    from data_experiment.results import read_results, write_result
    from experiment import main

RESULTS = ROOT / "benchmarks/results/experiment"


@pytest.fixture(scope="module")
def play(small_dataset):
    """A network, some batches, and what makes an example of the rows that a function chooses."""
    samples = Samples(open_dataset(small_dataset), SETTINGS, "train", ["full_roster_combat"])
    schema = schema_of(samples.corpus)
    torch.manual_seed(0)

    def example(batch, choose=lambda tokens: np.ones(len(tokens.now))):
        return make_example(schema, lambda *_: {name: choose(each) for name, each in batch.tables.items()}, batch, None)

    return RawNetwork(SETTINGS.network, schema), list(Loader(samples, 24)), example


def known(batch, table):
    return batch.tables[table].now[batch.tables[table].now["label_known"] > 0]


def test_rows_taken_from_joined_examples_have_the_loss_that_they_have_in_their_ticks(play):
    network, batches, example = play
    whole = rows.join([example(batch) for batch in batches])
    is_chosen = [known(batch, name)["x"] % 3 == 0 for name in whole.labels for batch in batches]
    taken = rows.take(whole, np.flatnonzero(np.concatenate(is_chosen)))
    parts = [example(batch, lambda tokens: tokens.now["x"] % 3 == 0) for batch in batches]
    assert len(parts) > 1 and all(len(pairs.owners) for pairs in taken.inputs.pairs.values())
    expected = sum(raw_loss(network, part)[0].item() * rows.count(part) for part in parts)
    assert raw_loss(network, taken)[0].item() * rows.count(taken) == pytest.approx(expected, rel=1e-5)


def test_a_row_is_a_mistake_if_any_known_decision_but_the_phase_differs(play):
    network, (batch, *_), example = play
    agreed, decided = example(batch), decide(network, batch)
    for table in network.schema:
        values, is_known = np.array([*decided[table.name].values()]), batch.tables[table.name].now["label_known"] > 0
        agreed.labels[table.name][:] = torch.from_numpy(values[:, is_known])
    names = [*decided["entities"]]
    for row, head in enumerate(("branch", "anim_phase", "damage", "heal")):
        agreed.labels["entities"][names.index(head), row] += 1
    agreed.weights["entities"][names.index("heal"), 3] = 0
    agreed.labels["effects"][0, -1] += 1
    assert np.flatnonzero(scoring.mistakes(network, agreed)).tolist() == [0, 2, rows.count(agreed) - 1]


def test_every_arm_but_the_larger_controls_has_the_budget():
    totals = {name: sum(arm.recorded.values()) + arm.mined + arm.scattered for name, arm in ARMS.items()}
    assert totals == pytest.approx(dict.fromkeys(ARMS, 1) | {"ordinary_2x": 2, "ordinary_4x": 4})


def test_the_published_page_follows_from_the_results_of_this_design(tmp_path):
    assert write_report(tmp_path, Design(), read_results(RESULTS, Design())) == (RESULTS / "README.md").read_text()


def made_up(arm, seed, error, probes=None):
    rates = dict.fromkeys(("natural", "staged", "ordinary", "easy"), error)
    facts = {"rows": 1, "stored_bytes": 1, "commit": "abc123", "probes": probes or {"test": "a", "loss": 2.0}}
    scores = {"test": rates, "outcome": 0.5, "validation": dict.fromkeys(rates, (2 * error, error, error))}
    return {"arm": arm, "seed": seed, "design": Design().described(arm), **facts, **scores}


def test_the_goal_is_judged_only_when_all_runs_are_there(tmp_path):
    errors = dict.fromkeys(ARMS, 0.3) | {"mix": 0.1, "ordinary_4x": 0.05}
    results = {(arm, seed): made_up(arm, seed, errors[arm] + seed / 1000) for arm in ARMS for seed in range(1, 6)}
    facts = summary(Design(), results)
    assert (facts["best"], [*facts["goals"].values()]) == ("mix", [True, True, True, False])
    assert facts["arms"]["mix"]["natural"] == pytest.approx({"mean": 0.103, "margin": 0.001963}, rel=1e-3)
    assert facts["arms"]["mix"]["change"]["natural"]["mean"] == pytest.approx(0.103 / 0.303 - 1, rel=1e-3)
    del results["found", 3]
    assert "39 of 40" in (text := write_report(tmp_path, Design(), results)) and "best" not in text


@pytest.mark.parametrize(
    ("design", "probes", "message"),
    [
        (Design(), {"test": "a", "loss": 2.001}, None),
        (Design(arms=ARMS | {"found": Arm({"play": 1})}), None, None),
        (
            Design(arms=ARMS | {"mix": Arm({"play": 1})}),
            None,
            "mix-1.json differs from the design now in: arm, sources",
        ),
        (Design().with_steps(5), None, "in: training"),
        (Design(), {"test": "b", "loss": 2.1}, "the other results in: test, loss"),
        (Design(seeds=(1,)), None, "none of this design's runs"),
    ],
)
def test_results_of_another_design_are_refused(tmp_path, capsys, design, probes, message):
    for result in (made_up("mix", 1, 0.1), made_up("ordinary", 2, 0.2, probes)):
        write_result(tmp_path, result)
    assert main(design, ["--results", str(tmp_path), "--report"]) == (2 if message else 0)
    assert (message or "") in " ".join(capsys.readouterr().err.split())


@pytest.mark.slow
def test_a_source_s_first_rows_do_not_depend_on_how_much_is_recorded(tmp_path):
    names = ("play", "found_wall", "staged_close_quarters", "staged_narrow_gap")
    few, many = (recording.record(tmp_path / f"d{n}", dict.fromkeys(names, n), 1, "train", 4) for n in (40, 150))
    for name in names:
        one, other = recording.read(few, name), recording.read(many, name)
        assert rows.digest([rows.join(one.first(one.rows - 9))]) == rows.digest([rows.join(other.first(one.rows - 9))])


@pytest.mark.slow
def test_a_small_experiment_resumes_repeats_itself_and_notices_a_changed_test(tmp_path, capsys):
    arms = {name: ARMS[name] for name in ("ordinary", "mix", "scattered")}
    settings = overridden(SETTINGS, {"training": {"steps": 20, "batch_size": 128}})
    design = Design(arms, (1, 2), settings, 2_000, map_pool=8, test_segments=(1_536, 24), suite_cases=16)
    command = ["--results", str(tmp_path), "--seeds", "1"]
    assert main(design, command) == 0
    before = read_results(tmp_path, design)
    assert [run["rows"] for run in before.values()] == [2_000] * 3 and (tmp_path / "plot.png").is_file()

    (tmp_path / "scattered-1.json").unlink()
    capsys.readouterr()
    assert main(design, command) == 0 and capsys.readouterr().err.count("Wrote") == 1
    again = read_results(tmp_path, design)["scattered", 1]
    assert all(again[key] == before["scattered", 1][key] for key in ("test", "validation", "outcomes", "probes"))

    for result in before.values():
        write_result(tmp_path, json.loads(json.dumps(result).replace(result["probes"]["test"], "another")))
    assert main(design, ["--results", str(tmp_path)]) == 2
    assert "what this isoloom makes in: test" in " ".join(capsys.readouterr().err.split())


@pytest.mark.slow
def test_a_pilot_records_no_test_split_and_keeps_nothing(tmp_path, capsys, monkeypatch):
    splits, record = [], scoring.record
    monkeypatch.setattr(scoring, "record", lambda *given: splits.append(given[3]) or record(*given))
    design = Design(budget=2_000, map_pool=8, test_segments=(1_536, 24))
    assert main(design, ["--results", str(tmp_path), "--pilot", "0.001", "--arms", "ordinary"]) == 0
    assert 0 < json.loads(capsys.readouterr().out)["validation"]["natural"] <= 1
    assert splits == ["val"] and not any(tmp_path.iterdir())


@pytest.mark.slow
def test_the_recipe_best_has_the_rows_of_the_mix_that_won(tmp_path):
    run_cli("run", "best", "--out", tmp_path / "data", "--scale", 0.125, "--workers", 0)
    dataset, found = open_dataset(tmp_path / "data"), Counter()
    for name, source in SOURCES.items():
        if name in ARMS["mix"].recorded:
            entry = name.removeprefix("staged_")
            samples = Samples(dataset, SETTINGS, None, [entry], None, source.subjects_only)
            parts = recording.examples_of(samples, {name: recording.everyone})[name]
            found[name.partition("_")[0]] += sum(map(rows.count, parts))
    shares = {name: count / found.total() for name, count in found.items()}
    assert shares == pytest.approx({"play": 30 / 75, "staged": 25 / 75, "found": 20 / 75}, abs=0.05)
