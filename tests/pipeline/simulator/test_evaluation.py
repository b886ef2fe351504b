import dataclasses
import json
from pathlib import Path

import av
import numpy as np
import pytest

from isoloom.datasets.reader import open_dataset
from isoloom.engine_bridge.iso.codes import Branch, Driver
from isoloom.pipeline.report_page import write_evaluation
from isoloom.pipeline.simulator.data import Samples
from isoloom.pipeline.simulator.iso.free_running import RULES, count_violations
from isoloom.pipeline.simulator.iso.one_step import mark, score_human_play, see_the_walls, summarize
from isoloom.pipeline.simulator.iso.report import sections_of
from isoloom.pipeline.simulator.iso.scene import read_scene
from isoloom.pipeline.simulator.stored import load_simulator
from isoloom.pipeline.training import checkpoints
from support.arenas import arena, branches, default_engine, events, match, press
from support.recorded_datasets import episode_of, recorded_dataset
from support.small_datasets import run_cli
from support.tokens import recorded_batch, true_prediction

GAME = default_engine().rules
WALLED = ["......#......."] * 14


@pytest.fixture(scope="module")
def report(trained, tmp_path_factory):
    effort = ("--runs", 1, "--seconds", 2, "--branches", 6, "--clips", 1, "--json")
    out = tmp_path_factory.mktemp("report")
    return run_cli("eval", "simulator", trained.data, "--models", trained.models, "--out", out, *effort).json


def into_the_wall():
    session = arena(WALLED)
    hero = session.spawn("knight", 300, 300)
    session.spawn("ogre", 100, 100)
    session.spawn("gnawer", 100, 200, dead=True)
    press(session, hero, ticks=5)
    press(session, hero, "se", ticks=20)
    return session, hero


@pytest.mark.parametrize("head", ["movement_branch", "blocked", "anim_mode", "facing", "launch", "damage", "windup"])
def test_brief_training_halves_the_best_baselines_errors_on_held_out_maps(report, head):
    scores = report["heads"][head]
    assert scores["baseline"] == max(scores["baselines"].values())
    assert 1 - scores["accuracy"] < (1 - scores["baseline"]) / 2


def test_the_report_covers_the_test_split_and_nothing_else(trained, report):
    spans = {
        (segment.episode_id, tick)
        for segment in open_dataset(trained.data).segments(split="test")
        for tick in range(segment.start_tick, segment.start_tick + segment.ticks)
    }
    assert report["samples"] == len(spans)
    parts = [scenario["heads"]["blocked"]["count"] for scenario in report["scenarios"].values()]
    assert len(parts) == 2
    assert sum(parts) == report["heads"]["blocked"]["count"]
    assert report["transfer"]["environment"] == "caldera"
    assert report["human_play"] is None
    at_random = report["random_input"]["heads"]["movement_branch"]
    assert at_random["accuracy"] > max(at_random["baselines"][name] for name in ("repeat_last", "as_commanded"))


def test_the_page_shows_free_runs_branches_and_both_worlds(report):
    folder = Path(report["page"]).parent
    assert json.loads((folder / "report.json").read_text()) == report
    error, adherence = report["free_running"]["error"]["1"], report["adherence"]
    assert error["position_cells"] < error["frozen_world"]["position_cells"] / 2
    assert adherence["recorded_branches"] > 0
    assert adherence["exact"] > adherence["ignoring_the_input"]["exact"] == 0
    assert adherence["outcome"] > adherence["ignoring_the_input"]["outcome"] == 0
    assert 'src="match-1.mp4"' in (folder / "report.html").read_text()
    with av.open(folder / "match-1.mp4") as clip:
        assert [(frame.width, frame.height) for frame in clip.decode(video=0)] == [(960, 360)] * 60


def test_the_page_marks_the_heads_that_lose_to_a_baseline_and_the_clip_labels_its_halves(page, report, tmp_path):
    # Against a baseline that makes no errors there is no ratio of errors to go by.
    beaten = report["heads"]["facing"] | {"accuracy": 0.9, "baseline": 1.0, "errors_against_baseline": None}
    heads = report["heads"] | {"facing": beaten}
    write_evaluation(tmp_path, "Simulator", {}, {}, sections_of(report | {"heads": heads}, []))
    page.goto((tmp_path / "report.html").as_uri())
    worse = [name for name, head in heads.items() if head["count"] and head["accuracy"] < head["baseline"]]
    assert page.locator("#section-1 tr:has(mark) td:first-child").all_inner_texts() == worse
    assert 0 < len(worse) < len(report["heads"]) and "Worse than its baseline" in page.inner_text("#section-1")
    colours = "(rows) => new Set(rows.map((row) => getComputedStyle(row).backgroundColor)).size"
    assert page.locator("#section-1 tbody tr").evaluate_all(colours) == 2
    assert "1 match of 2 seconds" in page.inner_text("body")
    with av.open(Path(report["page"]).with_name("match-1.mp4")) as clip:
        first = next(clip.decode(video=0)).to_ndarray(format="gray")
    # The worlds begin alike, so their halves differ only in the labels.
    left, right = np.hsplit(first.astype(int), 2)
    assert (abs(left - right) > 100)[:32, :100].sum() > 50 and (abs(left - right) > 100)[32:].sum() < 10
    assert all((half[:20, :50] > 180).sum() > 30 for half in (left, right))


@pytest.mark.parametrize("most", [1, 300, 10**6])
def test_no_more_ticks_are_scored_than_were_asked_for(trained, most):
    samples = Samples(open_dataset(trained.data), load_simulator(trained.models).settings, "test")
    assert sum(len(batch.steps) for batch in samples.for_scoring(most)) == min(most, len(samples))


def test_scores_equal_a_count_by_hand():
    session, hero = into_the_wall()
    blocked = branches(session, hero).count("blocked_wall")
    guess = true_prediction(read_scene(recorded_batch(session.record(), 0, 25), GAME))
    guess.outcomes["branch"][-2] = 0  # the hero's last step
    figures = summarize(mark(guess, 25).total())
    heads = figures["heads"]
    assert [heads[name]["count"] for name in ("movement_branch", "blocked", "blocked_onset")] == [20, blocked, 1]
    assert heads["anim_mode"]["count"] == 2 * 25
    assert heads["movement_branch"]["accuracy"] == 19 / 20
    assert heads["movement_branch"]["baselines"] == {
        "repeat_last": 18 / 20,
        "as_commanded": (20 - blocked) / 20,
        "nothing_happens": 0,
        "sees_walls": 1,
    }
    assert figures["rare"]["branch.blocked_wall"] == {
        "count": blocked,
        "missed": 1,
        "precision": 1,
        "recall": (blocked - 1) / blocked,
    }
    assert figures["mode_switch_rate"] == {"recorded": 1 / 50, "model": 1 / 50, "ratio": 1}


def test_the_baseline_that_sees_the_walls_errs_only_at_other_bodies_and_at_corners():
    scene = read_scene(recorded_batch(match(1, 600), 0, 600), GAME)
    truth, guess = scene.bodies.now["label_branch"], see_the_walls(scene)["branch"]
    alone = ~np.isin(np.arange(len(truth)), scene.meetings.body) & (scene.bodies.now["label_known"] > 0)
    assert set(truth[alone & (guess != truth)]) == {Branch.VEER_LEFT, Branch.VEER_RIGHT}
    assert {Branch.SLIDE_X, Branch.SLIDE_Y, Branch.ROOTED} <= set(guess[alone])


def test_the_raw_network_is_scored_and_plays_and_mines_as_the_other_does(trained, tmp_path):
    effort = ("--runs", 1, "--seconds", 1, "--branches", 1, "--clips", 0, "--json")
    report = run_cli("eval", "simulator", trained.data, "--models", trained.raw, "--out", tmp_path, *effort).json
    for head in ("started", "windup", "anim_mode"):
        assert report["heads"][head]["errors_against_baseline"] < 0.5, head
    error = report["free_running"]["error"]["1"]
    assert error["position_cells"] < error["frozen_world"]["position_cells"] / 2
    options = ("--out", tmp_path / "more.toml", "--ticks", 512, "--rank-ticks", 200, "--trials", 0, "--json")
    assert run_cli("mine", trained.data, "--models", trained.raw, *options).json["segments"]


def test_peoples_play_is_scored_on_their_own_heroes(trained, tmp_path):
    record = into_the_wall()[0].record()
    episodes = [episode_of(index, record, [(0, 0, 24)], split=split) for index, split in enumerate(("train", "test"))]
    dataset = recorded_dataset(tmp_path / "data", [episodes], frames="none")
    figures = score_human_play(load_simulator(trained.models).network, dataset, default_engine(), 1000)
    assert (figures["heads"]["facing"]["count"], figures["heads"]["movement_branch"]["count"]) == (25, 20)
    few = score_human_play(load_simulator(trained.models).network, dataset, default_engine(), 7)
    assert (few["samples"], few["heads"]["facing"]["count"]) == (7, 7)


def test_the_ticks_that_a_stand_in_played_are_not_scored_as_a_persons(trained, tmp_path):
    record = into_the_wall()[0].record()
    actions = record.tables["actions"].copy()
    actions["driver"][actions["tick"] >= 10] = Driver.AGGRESSIVE
    record = dataclasses.replace(record, tables={**record.tables, "actions": actions})
    dataset = recorded_dataset(tmp_path / "data", [[episode_of(0, record, [(0, 0, 8)], split="test")]], frames="none")
    figures = score_human_play(load_simulator(trained.models).network, dataset, default_engine(), 1000)
    assert (figures["samples"], figures["heads"]["facing"]["count"]) == (10, 10)


def test_the_engine_breaks_no_rule():
    record = match(1, 600)
    assert len(events(record, "hit")) > 20
    assert count_violations(record, GAME)["any"] == 0


@pytest.mark.parametrize(
    ("rule", "changes", "count"),
    [
        ("inside_wall", {"x": 6 * 64 - 17}, 1),
        ("inside_body", {"x": 100, "y": 141}, 2),
        ("damage_from_nowhere", {"damage": 3}, 1),
        ("moved_while_rooted", {"stun": 5}, 1),
    ],
)
def test_each_broken_rule_is_counted_once(rule, changes, count):
    record = into_the_wall()[0].record()
    rows = record.tables["entities"]
    for name, value in changes.items():
        rows[name][(rows["tick"] == 6) & (rows["entity_id"] == 0)] = value
    assert count_violations(record, GAME) == dict.fromkeys(RULES, 0) | {"entity_ticks": 50, rule: count, "any": count}


def test_an_effect_without_a_wind_up_is_counted():
    session = arena()
    press(session, session.spawn("archer", 300, 300), button="attack", ticks=8)
    record = session.record()
    record.tables["entities"]["windup"] = 0
    assert count_violations(record, GAME)["effect_from_nowhere"] == 1


def test_a_model_of_another_vocabulary_or_none_is_refused(trained, tmp_path):
    assert (
        "isoloom train simulator" in run_cli("eval", "simulator", trained.data, "--models", tmp_path, status=2).stderr
    )
    card = checkpoints.read_card(trained.models, "simulator")
    other = dataclasses.replace(card, vocabulary=card.vocabulary | {"kind": card.vocabulary["kind"][::-1]})
    checkpoints.write_model(tmp_path, other, checkpoints.read_tensors(trained.models, "simulator"))
    for command in (("eval", "simulator"), ("mine", "--out", tmp_path / "mined.toml")):
        assert "vocabularies (in kind)" in run_cli(*command, trained.data, "--models", tmp_path, status=2).stderr
