import re
import shlex
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from support.small_datasets import run_cli
from support.staging import write_source

FAULTY = """
from isoloom.scenarios import scenario
from dice import unlucky

@scenario(strata={"side": ["a b", "=1+1"]})
def faulty(stage, side, odds=0.0):
    print("a note of the author's")
    player = stage.spawn_hero()
    unlucky(stage.random.random() < odds and side == "=1+1", player.position)
    return stage.moment(stage.tick, subjects=player)
"""


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def is_marked(rgb):
    return bool((np.abs(rgb.astype(int) - (255, 196, 0)).max(axis=-1) < 40).mean() > 0.8)


def test_list_shows_summaries_and_strata():
    assert (
        "wall_push: A hero keeps walking into a wall.\n    direction: n, ne, e," in run_cli("scenario", "list").stdout
    )
    listed = {one["name"]: one for one in run_cli("scenario", "list", "--json").json["scenarios"]}
    assert len(listed) >= 19 and listed["long_play"]["segment_ticks"] == 1800


def test_new_writes_a_file_that_passes_and_never_replaces_one():
    assert run_cli("scenario", "new", "Ledge-Fight", "--json").json == {"path": "ledge_fight.py"}
    assert run_cli("scenario", "check", "ledge_fight.py", "--strict", "--map-pool", 4).stdout.endswith(
        "ledge_fight passed.\n"
    )
    Path("ledge_fight.py").write_text("mine")
    assert "already exists" in run_cli("scenario", "new", "ledge_fight", status=2).stderr
    assert Path("ledge_fight.py").read_text() == "mine"


@pytest.mark.parametrize("name", ["../up", "2fast", "class", "", "a.b", "Stage()"])
def test_new_refuses_what_cannot_name_a_function(name, tmp_path):
    assert "cannot name a scenario" in run_cli("scenario", "new", name, status=2).stderr and not list(
        tmp_path.iterdir()
    )


@pytest.mark.parametrize(("suffix", "width", "step"), [("mp4", 640, 1), ("gif", 320, 2)])
def test_a_clip_has_the_players_side_by_side_and_marks_just_the_moment(suffix, width, step):
    shown = run_cli(
        "scenario", "preview", "two_witnesses", "--out", f"new/clip.{suffix}", "--episodes", 1, "--json"
    ).json
    with av.open(f"new/clip.{suffix}") as clip:
        frames = [frame.to_ndarray(format="rgb24") for frame in clip.decode(video=0)]
    marked = [place for place, frame in enumerate(frames) if is_marked(frame[40:200, 1])]
    assert len(frames) == 32 // step and frames[0].shape[1] == 2 * width
    assert marked == list(range(marked[0], marked[-1] + 1))
    assert abs(len(marked) * step - shown["episodes"][0]["moments"][0]["ticks"]) < step


def test_a_contact_sheet_has_a_row_for_each_episode_and_branch():
    run_cli(
        "scenario",
        "preview",
        "wall_push",
        "--out",
        "sheet é.png",
        "--episodes",
        2,
        "--forks",
        1,
        "--stratum",
        "hero=Mage",
    )
    sheet = cv2.imdecode(np.fromfile("sheet é.png", np.uint8), cv2.IMREAD_COLOR)[..., ::-1]
    for row in np.split(sheet, 4):
        assert 2 <= sum(is_marked(row[40:200, left + 1]) for left in range(0, 6 * 320, 320)) < 6


def test_a_preview_of_a_scenario_that_never_succeeds_shows_an_attempt():
    text = "from isoloom.scenarios import scenario\n@scenario\ndef never(stage):\n"
    write_source(Path("never.py"), text + "    stage.spawn_hero()\n    return stage.run_until('death', ticks=5)\n")
    ran = run_cli("scenario", "preview", "never.py", "--out", "why.jpg", "--map-pool", 1, status=1)
    assert "100 × no death event came in time" in ran.stderr and cv2.imread("why.jpg").shape[1] == 6 * 320


def test_an_error_names_file_line_stratum_and_seed_and_its_command_repeats_it():
    write_source(Path("my cases/faulty.py"), FAULTY)
    write_source(
        Path("my cases/dice.py"), "def unlucky(happens, where):\n    if happens:\n        raise KeyError(where)\n"
    )
    options = [
        "--set",
        "odds=0.2",
        "--seed",
        3,
        "--split",
        "val",
        "--map-pool",
        9,
        "--holdout",
        "crypt",
        "--segment-ticks",
        20,
    ]
    options += ["--rules", '{"kinds": {"mage": {"hp": 9}}}']
    (failure,) = run_cli("scenario", "check", "my cases/faulty.py", *options, "--json", status=1).json["failures"]
    assert re.search(r"dice\.py, line 3: KeyError: Spot.*\n +raise KeyError\(where\)\n.*faulty\.py, line 8\n", failure)
    assert re.search(r"scenario faulty, stratum side==1\+1, seed \d+", failure)
    program, *arguments = shlex.split(failure.splitlines()[-1])
    again = run_cli(*arguments, "--json", status=1)
    assert program == "isoloom" and again.json["failures"] == [failure] and again.stderr.count("a note") == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["check", "wall_psuh"], "Did you mean 'wall_push'"),
        (["check", "absent.py"], "no scenario file"),
        (["check", "wall_push", "--stratum", "hero=mgae"], "Did you mean 'mage'"),
        (["check", "wall_push", "--stratum", "mage"], "takes NAME=VALUE"),
        (["check", "wall_push", "--episode", "3"], "needs one stratum"),
        (["check", "wall_push", "--segment-ticks", "0"], "segment_ticks"),
        (["check", "wall_push", "--forks", "-1"], "forks is -1"),
        (["check", "wall_push", "--rules", "speed=3"], "JSON object"),
        (["check", "crowd_jam", "--set", "jamed=2"], "Did you mean 'jammed'"),
        (["check", "wall_push", "--models", "absent"], "holds no simulator"),
        (["preview", "wall_push", "--out", "clip.avi"], "must end in"),
        (["preview", "wall_push", "--out", f"{__file__}/clip.mp4"], "is a file, not a folder"),
        (["check", "~nobody_here/absent.py"], "no scenario file"),
        (["new", "Wall-Push"], "name of a scenario"),
        (["new", "random"], "name of a module"),
    ],
)
def test_bad_input_gets_a_message_and_leaves_nothing(arguments, message, tmp_path):
    assert message in run_cli("scenario", *arguments, status=2).stderr and not list(tmp_path.iterdir())


def test_a_preview_draws_with_an_art_pack_and_an_error_repeats_it():
    pack = Path(__file__).parents[2] / "compatibility/format-1/recipes/pack"
    chosen = "wall_push", "--stratum", "hero=knight,direction=n", "--episodes", 1, "--map-pool", 1
    run_cli("scenario", "preview", *chosen, "--out", "own.png")
    run_cli("scenario", "preview", *chosen, "--out", "pack.png", "--art", pack)
    assert 0 < (cv2.imread("own.png") != cv2.imread("pack.png")).any(-1).mean() < 0.03  # Only the knight differs.
    assert "missing" in run_cli("scenario", "preview", *chosen, "--art", "missing", status=2).stderr
    write_source(Path("bad.py"), "from isoloom.scenarios import scenario\n@scenario\ndef bad(stage): 1 / 0\n")
    assert f"--art {pack}" in run_cli("scenario", "preview", "bad.py", "--art", pack, status=1).stderr
