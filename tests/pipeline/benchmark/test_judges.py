"""The score must be hard to fool."""

import io
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import av
import cv2
import numpy as np
import pytest

from isoloom.datasets.frames.video import encode_h264
from isoloom.engine_bridge.iso.engine import IsoEngine
from isoloom.engine_bridge.iso.picture.window import camera_corners
from isoloom.engine_bridge.iso.rulebook import build_rules
from isoloom.pipeline.benchmark.faults import FAULTS, play
from isoloom.pipeline.benchmark.making import Request, make_suite
from isoloom.pipeline.benchmark.predictions import states_of
from isoloom.pipeline.benchmark.scoring import Scored, figures, score_states
from isoloom.pipeline.benchmark.sources import BUILT_IN
from isoloom.pipeline.benchmark.video_judge import VideoJudge
from isoloom.pipeline.simulator.iso.free_running import follow


class Filmed(NamedTuple):
    judge: VideoJudge
    last: np.ndarray
    truth: np.ndarray
    foil: np.ndarray


@cache
def filmed(case):
    return Filmed(VideoJudge(case.futures, case.suite.camera), case.frames[-1], case.truth, *case.foils.values())


@pytest.fixture(scope="module", autouse=True)
def forget_the_films():
    yield
    filmed.cache_clear()


def scored(suite, predict):
    return figures([Scored(case, filmed(case).judge(predict(case))) for case in suite])


def as_bytes(video):
    return np.clip(video, 0, 255).astype(np.uint8)


def blurred(video):
    return np.stack([cv2.GaussianBlur(frame, (0, 0), 2) for frame in video])


def compressed(video):
    file = io.BytesIO()
    with av.open(file, "w", format="mp4") as container:
        encode_h264(container, video, 30, {"crf": "30", "threads": "1"})
    file.seek(0)
    with av.open(file) as container:
        return np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])


def through(case, world, camera):
    """One future's world, through another's camera."""
    (level,), ticks = camera.maps.values(), case.futures.ticks
    corners = np.stack(camera_corners(camera, case.player, ticks), 1)
    rows = ((world.at("entities", tick), world.at("effects", tick)) for tick in ticks)
    draw = case.suite.camera.draw
    return [
        draw(level.cells, (0, 0), corner, case.player, *now).pixels for corner, now in zip(corners, rows, strict=True)
    ]


def slow(*names):
    return [pytest.param(name, marks=pytest.mark.slow) for name in names]


SPOILT = {
    "blur": blurred,
    "noise": lambda video: as_bytes(video + 20 * np.random.default_rng(0).standard_normal(video.shape, np.float32)),
    "colour": lambda video: as_bytes(video * np.float32([1.15, 0.9, 0.8]) + np.float32([20, -10, 25])),
    "half": lambda video: [cv2.resize(frame, (80, 60), interpolation=cv2.INTER_AREA) for frame in video],
    "crf 30": compressed,
    "64×64, blurred": lambda video: blurred([cv2.resize(one, (64, 64), interpolation=cv2.INTER_AREA) for one in video]),
}
WRONG = {
    "foil": lambda film: film.foil,
    "frozen": lambda film: [film.last] * len(film.truth),
    "blend": lambda film: film.truth // 2 + film.foil // 2,
    "blurred blend": lambda film: blurred(film.truth // 2 + film.foil // 2),
    "flicker": lambda film: [pair[now % 2] for now, pair in enumerate(zip(film.truth, film.foil, strict=True))],
    "grey": lambda film: np.full_like(film.truth, 128),
    "noise": lambda film: np.random.default_rng(0).integers(256, size=film.truth.shape, dtype=np.uint8),
}


@pytest.mark.parametrize("how", ["blur", "noise", "colour", "half", "crf 30", *slow("64×64, blurred")])
def test_a_spoilt_truth_still_shows_the_right_outcome(any_suite, how):
    assert scored(any_suite, lambda case: SPOILT[how](filmed(case).truth))["outcome"] >= 0.95


@pytest.mark.parametrize("how", ["foil", "frozen", "blend", *slow("blurred blend", "flicker", "grey", "noise")])
def test_a_wrong_or_hedged_video_is_no_better_than_chance_on_any_scenario(any_suite, how):
    result = scored(any_suite, lambda case: WRONG[how](filmed(case)))
    assert result["outcome"] <= 0.05
    assert [name for name, one in result["scenarios"].items() if one["outcome"] > one["chance"]] == []
    assert (result["foil"] > 0.95) == (how == "foil")


def test_the_camera_neither_gives_the_answer_away_nor_hides_it(any_suite):
    cases = [case for case in any_suite if case.scenario in ("wall", "cliff", "body", "corpse", "knockback")]
    right = []
    for case in cases:
        truth, (foil,) = case.futures.start.record, case.futures.foils.values()
        assert filmed(case).judge(through(case, foil, truth)).shows != "truth"
        right.append(filmed(case).judge(through(case, truth, foil)).shows == "truth")
    assert np.mean(right) >= 0.95


@pytest.mark.slow
def test_other_ground_is_not_taken_for_what_left_the_screen(tmp_path):
    def scrolled(case):
        """The last frame, moved with the true camera. What leaves at one side comes back at the other."""
        record, tick, player = case.futures.start
        corners = np.stack(camera_corners(record, player, range(tick, case.futures.ticks.stop)), 1) / 4
        return [np.roll(filmed(case).last, np.rint(corners[0] - at).astype(int), (1, 0)) for at in corners[1:]]

    suite = make_suite(Request(str(tmp_path), 40, (160, 120), only=["off_screen"]))
    assert scored(suite, scrolled)["outcome"] <= 0.025


def test_a_model_that_ignores_the_actions_is_at_chance_on_the_pairs(any_suite):
    pairs, first = [case for case in any_suite if case.scenario.endswith("_keys")], {}
    for case in pairs:
        other = first.setdefault(case.group, case)
        assert np.array_equal(case.frames, other.frames)
        assert case is other or not np.array_equal(case.own_actions[..., :2], other.own_actions[..., :2])
    result = scored(pairs, lambda case: filmed(first[case.group]).truth)
    assert result["outcome"] == result["chance"] == 0.5


def test_two_views_count_only_if_both_show_the_truth(suite):
    views = [case for case in suite if case.scenario == "two_views"]
    result = scored(views, lambda case: filmed(case).truth if case is views[0] else filmed(case).foil)
    assert (result["outcome"], result["chance"], result["foil"]) == (0, 0.25, 0.5)


def losses(result):
    assert all(one["outcome"] <= 0.1 or one["outcome"] >= 0.9 for one in result["scenarios"].values()), result
    return {name for name, one in result["scenarios"].items() if one["outcome"] < 0.5}


@pytest.mark.parametrize("fault", dict.fromkeys(each.fault for each in BUILT_IN.values()))
@pytest.mark.parametrize("judged", ["states", *slow("video")])
def test_a_world_with_one_fault_loses_on_its_scenario_and_no_other(any_suite, fault, judged):
    def future(case):
        return play(case.futures.start, build_rules(any_suite.options.rules), FAULTS[fault].world).tables

    if judged == "states":
        result = score_states(any_suite, future)
    else:
        result = scored(any_suite, lambda case: case.film(states_of(future(case), case), case.futures.ticks))
    assert losses(result) == {name for name, each in BUILT_IN.items() if each.fault == fault}


@pytest.mark.parametrize(
    ("skills", "zeroed", "lost"),
    [
        ({}, None, set()),
        ({"club_smash": {"knocks": 0}}, None, {"knockback"}),
        ({name: {"damage": 0} for name in ("chop", "slash", "rusty_cut")}, None, {"death"}),
        ({}, "floor", {"cliff"}),
        ({}, "block", {"wall", "shot_wall"}),
    ],
)
def test_the_real_engine_is_right_from_what_a_case_gives_unless_its_rules_or_map_are_wrong(suite, skills, zeroed, lost):
    added = suite.options.rules
    engine = IsoEngine(replace(suite.options, rules={**added, "skills": added["skills"] | skills}))

    def predict(case):
        given = case.states
        if zeroed:
            ((map_id, level),) = given.maps.items()
            cells = level.cells.copy()
            cells[zeroed] = 0
            given = replace(given, maps={map_id: replace(level, cells=cells)})
        return follow(engine, given, given.ticks, given.ticks + case.horizon).tables

    assert losses(score_states(suite, predict)) == lost


def test_frozen_and_blended_states_are_no_better_than_chance(any_suite):
    def frozen(case):
        given = case.states
        rows = {name: given.at(name, given.ticks) for name in ("entities", "effects")}
        held = {name: np.tile(some, case.horizon) for name, some in rows.items()}
        for name, some in held.items():
            some["tick"] = np.repeat(case.futures.ticks, len(rows[name]))
        return held

    def half_way(case):
        states, (foil,) = case.true_states, case.futures.foils.values()
        own, other = states["entities"]["entity_id"] == case.player, foil.tables["entities"]
        other = other[(other["entity_id"] == case.player) & (other["tick"] >= case.futures.ticks.start)]
        for axis in "xy":
            states["entities"][axis][own] = (states["entities"][axis][own] + other[axis]) // 2
        return states

    assert score_states(any_suite, frozen)["outcome"] == 0
    walks = [case for case in any_suite if case.scenario in ("wall", "cliff", "body", "corpse", "move_keys")]
    assert score_states(walks, half_way)["outcome"] == 0
