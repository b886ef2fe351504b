import math
from pathlib import Path

import numpy as np
import pytest

from isoloom.capture.recipes.loading import load_recipe
from isoloom.datasets.reader import open_dataset
from isoloom.datasets.reading.framing import Framing
from isoloom.engine_bridge.errors import InputError
from isoloom.engine_bridge.iso.picture.camera import resized
from isoloom.pipeline.benchmark import open_suite
from isoloom.pipeline.benchmark.predictions import Predictions
from isoloom.pipeline.benchmark.scoring import Scored, compared, figures
from isoloom.pipeline.benchmark.sources import BUILT_IN
from isoloom.pipeline.benchmark.state_judge import Verdict
from isoloom.pipeline.predicting import simulator_outcome
from isoloom.pipeline.previews.clips import write_clip
from support.small_datasets import run_cli, run_cli_process


@pytest.fixture(scope="module")
def four(tmp_path_factory):
    """A case each of wall, cliff, body and corpse."""
    folder = tmp_path_factory.mktemp("four") / "suite"
    run_cli("bench", "make", "--out", folder, "--cases", 4, "--size", "160x120")
    return open_suite(folder)


def save_truth(suite, folder):
    folder.mkdir()
    for case in suite:
        np.savez(folder / f"{case.name}.npz", **case.true_states)
    return folder


def test_each_kind_of_file_is_scored_compared_shown_and_handed_on(four, tmp_path):
    wall, cliff, body, corpse = four
    mine, other = tmp_path / "mine", save_truth(four, tmp_path / "other")
    write_clip(mine / f"{wall.name}.mp4", wall.truth.repeat(2, 1).repeat(2, 2), 30)
    np.save(mine / f"{cliff.name}.npy", cliff.foils["flat_cliffs"])
    np.save(mine / f"{body.name}.npy", body.truth / 255)
    np.savez(mine / f"{corpse.name}.npz", **corpse.true_states)
    options = "--against", other, "--recipe", tmp_path / "more.toml", "--segments", 6, "--json"
    result = run_cli("bench", "score", four.uri, mine, *options).json

    assert [one["outcome"] for one in result["scenarios"].values()] == [1, 0, 1, 1]
    assert (result["outcome"], result["chance"], result["shows"][cliff.name]) == (0.75, 0.5, "flat_cliffs")
    error = np.square(cliff.foils["flat_cliffs"] / 255 - cliff.truth / 255).mean()
    assert result["scenarios"]["cliff"]["psnr"] == pytest.approx(-10 * math.log10(error))
    assert [result["against"][key] for key in ("outcome", "difference", "won", "lost")] == [1, -0.25, [], [cliff.name]]
    page = Path(result["page"])
    assert "The foil: the cliff does not stop. The prediction shows the foil" in page.read_text()
    assert len(list(page.parent.glob("*.mp4"))) == 4
    (entry,) = load_recipe(result["recipe"]).recipe.mix
    assert [(entry.scenario, one.stratum, one.split, one.segments) for one in entry.extra] == [
        ("cliff", cliff.stratum, "train", 6)
    ]


def test_a_missing_or_malformed_prediction_is_named_counts_as_wrong_and_fails_the_command(four, tmp_path):
    folder = save_truth(four, tmp_path / "mine")
    (folder / "wall-0000.npz").rename(folder / "wall-0009.npz")
    (folder / "body-0000.npz").write_bytes(b"<script>")
    ran = run_cli("bench", "score", four.uri, folder, "--clips", 0, "--json", status=1)
    assert ran.json["outcome"] == 0.5 and list(ran.json["problems"]) == ["wall-0000", "body-0000"]
    assert all(
        name in ran.stderr for name in ("wall-0000: Its prediction is missing", "body-0000.npz", "wall-0009.npz")
    )
    assert "body-0000.npz is unreadable" in Path(ran.json["page"]).read_text()


@pytest.mark.parametrize(("fit", "size"), [("stretch", (96, 96)), ("crop", (96, 96)), ("pad", (160, 90))])
def test_another_aspect_ratio_is_judged_alike_and_another_case_s_video_is_named(four, tmp_path, fit, size):
    wall, cliff, body, corpse = four
    framing = Framing.of((640, 480), size, fit)
    for case, video in zip(four, (wall.truth, wall.truth, body.foils["soft_bodies"], corpse.truth), strict=True):
        np.save(tmp_path / f"{case.name}.npy", [framing.fitted(resized(frame, framing.drawn)) for frame in video])
    ran = run_cli("bench", "score", four.uri, tmp_path, "--clips", int(fit == "crop"), "--json")
    assert list(ran.json["shows"].values()) == ["truth", "elsewhere", "soft_bodies", "truth"]
    assert ran.json["foil"] == 0.25 and ran.json["scenarios"]["wall"]["psnr"] > 27
    assert "do not show their case's scenery" in ran.stderr and cliff.name in ran.stderr


def without(rows, column):
    return rows[[name for name in rows.dtype.names if name != column]]


def edited(states, **columns):
    for name, value in columns.items():
        states["entities"][name] = value
    return states


@pytest.mark.parametrize(
    ("suffix", "content", "message"),
    [
        ("npy", np.zeros((15, 8, 8, 3), np.uint8), "15 frames"),
        ("npy", np.zeros((32, 8, 8, 3), np.uint8), "over 16 frames"),
        ("npy", np.zeros((16, 3, 8, 8), np.uint8), r"shape is \[16, 3, 8, 8\]"),
        ("npy", np.zeros((16, 0, 8, 3), np.uint8), "shape is|unreadable"),
        ("npy", np.full((16, 8, 8, 3), -0.5), "from -0.5"),
        ("npy", np.full((16, 8, 8, 3), 2.6), "to 2.6"),
        ("npy", np.full((16, 8, 8, 3), 300), "to 300"),
        ("npy", np.full((16, 8, 8, 3), np.nan), "from nan"),
        ("npy", np.full((16, 8, 8, 3), "a"), "<U1"),
        ("npy", np.array([{}]), "unreadable"),
        ("npy", b"", "unreadable"),
        ("mp4", b"not a video", "unreadable"),
        ("npz", lambda states: {"entities": states["entities"]}, "needs `effects`"),
        ("npz", lambda states: states | {"entities": without(states["entities"], "hp")}, "lacks the columns hp"),
        ("npz", lambda states: edited(states, tick=0), "no row of tick"),
        ("npz", lambda states: edited(states, kind=200), "holds the code 200"),
        ("npz", lambda states: states | {"entities": np.tile(states["entities"], 2)}, "two rows"),
    ],
)
def test_what_is_wrong_with_a_file_is_said(suite, tmp_path, suffix, content, message):
    path = tmp_path / f"{suite[0].name}.{suffix}"
    if callable(content):
        np.savez(path, **content(suite[0].true_states))
    elif isinstance(content, bytes):
        path.write_bytes(content)
    else:
        np.save(path, content)
    with pytest.raises(InputError, match=message):
        Predictions(tmp_path, suite).read(suite[0])


@pytest.mark.parametrize(("dtype", "white"), [("f2", 1), (">f4", 1), ("f4", 255), ("i8", 255)])
def test_a_video_reads_the_same_however_its_numbers_are_kept(suite, tmp_path, dtype, white):
    truth = suite[0].truth
    truth[0], truth[1, 0, 0] = 0, 255
    video = np.asfortranarray(truth * float(white) / 255, dtype)
    if video.dtype.kind == "f":
        video[0, 0, 0], video[1, 0, 0] = -0.1 * white, 1.1 * white
    np.save(tmp_path / f"{suite[0].name}.npy", video)
    assert np.array_equal(Predictions(tmp_path, suite).read(suite[0]).video, truth)


def test_a_wrong_folder_or_recipe_is_refused_before_any_work(four, tmp_path):
    assert "no folder" in run_cli("bench", "score", four.uri, tmp_path / "none", status=2).stderr
    assert "as in wall-0000.npy" in run_cli("bench", "score", four.uri, tmp_path, status=2).stderr
    folder, recipe = save_truth(four, tmp_path / "mine"), tmp_path / "mine.toml"
    recipe.write_text("seed = 1")
    assert "did not write it" in run_cli("bench", "score", four.uri, folder, "--recipe", recipe, status=2).stderr
    assert recipe.read_text() == "seed = 1" and not (folder / "report").exists()


@pytest.mark.slow
def test_intervals_hold_the_true_figure_nineteen_times_in_twenty(suite):
    class Copy:
        def __init__(self, case, group):
            self.name, self.group, self.scenario, self.player = f"{case.name}{group}", group, case.scenario, 0
            self.futures, self.suite = case.futures, suite

    cases, random = [Copy(case, number) for case in suite[:3] for number in range(20)], np.random.default_rng(0)

    def drawn(rate):
        return [Scored(case, Verdict("truth" if random.random() < rate else "neither", 0)) for case in cases]

    held = []
    for _ in range(400):
        mine = drawn(0.7)
        (low, high), (least, most) = figures(mine)["interval"], compared(mine, drawn(0.5))["difference_interval"]
        held.append((low <= 0.7 <= high, least <= 0.2 <= most, high - low, most - least))
    outcome, difference, width, difference_width = np.mean(held, 0)
    assert min(outcome, difference) >= 0.92 and width < 0.25 and difference_width < 0.4


@pytest.mark.slow
def test_our_simulator_is_scored_from_its_files_as_it_is_in_memory(four, pinned_models, tmp_path):
    run_cli("bench", "predict", four.uri, "--models", pinned_models, "--only", "simulator", "--out", tmp_path)
    result = run_cli("bench", "score", four.uri, tmp_path, "--clips", 0, "--json").json
    assert result["shows"] == simulator_outcome(four, pinned_models)["shows"] and result["outcome"] < 1
    assert (
        "not an empty folder"
        in run_cli("bench", "predict", four.uri, "--models", pinned_models, "--out", tmp_path, status=2).stderr
    )


@pytest.mark.slow
@pytest.mark.parametrize("only", [[], ["--only", "renderer"]])
def test_our_renderer_draws_predictions_that_can_be_scored(four, pinned_models, tmp_path, only):
    run_cli("bench", "predict", four.uri, "--models", pinned_models, "--out", tmp_path, *only)
    assert len(list(tmp_path.glob("*.npy"))) == 4
    assert run_cli("bench", "score", four.uri, tmp_path, "--clips", 0, "--json").json["psnr"] > 5


@pytest.mark.slow
def test_scoring_needs_no_torch(four, tmp_path, monkeypatch):
    (tmp_path / "torch.py").write_text("raise SystemExit('torch was imported')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert (
        run_cli_process("bench", "score", four.uri, save_truth(four, tmp_path / "mine"), "--json").json["outcome"] == 1
    )


@pytest.mark.slow
def test_the_recipe_records_every_failed_scenario_on_train_maps(suite, tmp_path):
    for case in suite:
        np.save(tmp_path / f"{case.name}.npy", np.zeros((case.horizon, 8, 8, 3), np.uint8))
    run_cli("bench", "score", suite.uri, tmp_path, "--clips", 0, "--recipe", tmp_path / "more.toml", "--segments", 16)
    run_cli("capture", tmp_path / "more.toml", "--out", tmp_path / "more", "--workers", 0)
    episodes = list(open_dataset(tmp_path / "more").episodes())
    assert {episode.scenario for episode in episodes} == {each.scenario or name for name, each in BUILT_IN.items()}
    assert {level.split for episode in episodes for level in episode.maps().values()} == {"train"}
