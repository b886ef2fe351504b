"""Every stage on a corpus recorded from ViZDoom."""

import contextlib
import io
import os
import shutil
import signal
import subprocess
import sys
import tarfile
from pathlib import Path

import av
import numpy as np
import psutil
import pyarrow.parquet as pq
import pytest

from isoloom.datasets.reader import open_dataset
from isoloom.engine_bridge.errors import InputError
from isoloom.engine_bridge.vizdoom.audit import VizdoomProfile
from isoloom.pipeline.viewer.answers import Answers
from support.gated_runs import Driver, commits
from support.painting_recipes import files_of
from support.processes import wait_until, wait_until_gone
from support.small_datasets import run_cli, write_recipe

pytest.importorskip("vizdoom")

SIZE = (200, 150)
RECIPE = 'extends = "vizdoom"\nresolution = [200, 150]\nsegment_ticks = 24\n'
WITHOUT_THE_EXTRA = """
import sys
sys.modules["vizdoom"] = None
from isoloom.pipeline.cli import main
for command in sys.argv[1:]:
    main([*command.split(), "--workers", "0"], standalone_mode=command.startswith("run"))
"""


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vizdoom")
    with contextlib.chdir(folder):
        return folder, run_cli("run", write_recipe(".", RECIPE), "--out", "data", "--workers", 0, "--scale", 1 / 6)


@pytest.fixture(scope="module")
def data(recorded):
    return recorded[0] / "data"


def test_run_builds_a_simulator_corpus_passes_its_audit_and_writes_nothing_else(recorded, data):
    folder, ran = recorded
    assert [path.name for path in (data / "corpora").iterdir()] == ["simulator"]
    assert "Audit: Passes all" in ran.stdout
    assert sorted(path.name for path in folder.iterdir()) == ["data", "recipe.toml"]
    assert open_dataset(data).manifest.credits[0].licence == "BSD-3-Clause"
    assert "replay" in run_cli("verify", data, "--replay", "--workers", 0).stdout


def test_frames_and_objects_read_back_exactly_as_vizdoom_gave_them(data):
    from support.plain_vizdoom import plain_game, plain_states

    compared = 0
    with plain_game(SIZE) as game:
        for episode in open_dataset(data).episodes():
            states = list(plain_states(game, episode))
            for segment in episode.segments():
                clip = segment.clip()
                assert np.array_equal(clip.frames[0], [states[tick].screen_buffer for tick in clip.ticks])
                compared += len(clip.ticks)
            entities = episode.table("entities").to_pydict()
            stored = sorted(
                (x / 65536, y / 65536, z / 65536, speed / 65536, round(angle * 360 / 2**32, 2), kind.lower())
                for tick, x, y, z, speed, angle, kind in zip(
                    *map(entities.get, ("tick", "x", "y", "z", "velocity_x", "angle", "kind")), strict=True
                )
                if tick == episode.ticks - 1
            )
            given = sorted(
                (one.position_x, one.position_y, one.position_z, one.velocity_x, round(one.angle, 2), one.name.lower())
                for one in states[-1].objects
            )
            assert [row[:5] for row in stored] == [row[:5] for row in given]
            assert {row[5].removeprefix("dead") for row in stored} == {row[5].removeprefix("dead") for row in given}
    assert compared == 24 * 24


@pytest.mark.slow
def test_a_dry_run_foresees_the_size_of_the_frames(recorded, data):
    folder, _ = recorded
    facts = run_cli(
        "run", folder / "recipe.toml", "--out", folder / "new", "--scale", 1 / 6, "--dry-run", "--json"
    ).json
    stored = sum(map(len, files_of(data, "frames", "views").values()))
    assert facts["parts"]["frames"]["bytes"] == pytest.approx(stored, rel=0.25)
    assert list(facts["frame_modes"]) == ["stored", "none"]


def test_the_audit_notices_actions_that_are_a_tick_late(data, monkeypatch, tmp_path):
    def delayed(game, unit, agreement=VizdoomProfile.agreement):
        unit.actions.rows["turn"] = np.roll(unit.actions.rows["turn"], 1)
        return agreement(game, unit)

    monkeypatch.setattr(VizdoomProfile, "agreement", delayed)
    copy = shutil.copytree(data, tmp_path / "copy", ignore=shutil.ignore_patterns("*audit*"))
    assert "shifted 1 tick late" in run_cli("audit", copy, "--check", "--workers", 0, status=1).stdout


def test_the_viewer_shows_a_stored_frame_and_the_player_in_the_level(data):
    answers, segment = Answers(open_dataset(data)), next(iter(open_dataset(data).segments()))
    inside, outside = (
        answers.tick({"episode": str(segment.episode_id), "tick": str(at)}) for at in (segment.start_tick, 0)
    )
    assert inside["views"][0]["source"] == "stored" and "cannot draw" in outside["views"][0]["missing"]
    assert inside["minimap"]["ground"].startswith("data:image/") and inside["minimap"]["dots"][0]["entity_id"] == 0


def test_the_clip_loader_gives_stored_frames_at_any_size(data):
    pytest.importorskip("torch")
    from isoloom.datasets.loaders import ClipDataset

    whole, small = (ClipDataset(data, length=24, split="train", size=size) for size in (None, (40, 30)))
    assert len(whole) == len(small) == len(list(open_dataset(data).segments(split="train")))
    assert tuple(whole[0]["frames"].shape[-3:-1]) == (150, 200) and tuple(small[0]["frames"].shape[-3:-1]) == (30, 40)
    assert float(small[0]["frames"].float().mean()) == pytest.approx(float(whole[0]["frames"].float().mean()), abs=1)


@pytest.mark.parametrize("kind", ["webdataset", "mp4", "huggingface"])
def test_an_export_holds_every_segment_and_the_credit(data, tmp_path, kind):
    run_cli("export", data, "--format", kind, "--out", tmp_path / "out", "--workers", 0)
    files = files_of(tmp_path / "out")
    assert any(b"Freedoom" in content for name, content in files.items() if name.endswith((".md", ".txt")))
    if kind == "webdataset":
        archives = [tarfile.TarFile(fileobj=io.BytesIO(content)) for name, content in files.items() if ".tar" in name]
        assert len({name.partition(".")[0] for archive in archives for name in archive.getnames()}) == 24
        return
    if kind == "mp4":
        clips = [list(av.open(path).decode()) for path in (tmp_path / "out").rglob("*.mp4")]
    else:
        tables = map(pq.read_table, (tmp_path / "out").rglob("*.parquet"))
        clips = [clip for table in tables for clip in table["frames"].to_pylist()]
    assert list(map(len, clips)) == [24] * 24


def test_a_dataset_is_read_without_the_extra_and_recording_says_how_to_get_it(data, tmp_path):
    commands = [
        f"verify {data}",
        f"audit {data} --out report",
        f"export {data} --format webdataset --split test --out clips",
        "run vizdoom --out new",
    ]
    done = subprocess.run(
        [sys.executable, "-c", WITHOUT_THE_EXTRA, *commands], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 1 and done.stderr.endswith('pip install ".[vizdoom]"\n'), done.stderr
    assert "Intact" in done.stdout and "Passes all" in done.stdout
    assert sorted(path.name for path in tmp_path.iterdir()) == ["clips", "report"]


@pytest.mark.parametrize(
    "command",
    [
        "tokenize {data} --corpus renderer",
        "train policies {data} --out {new}",
        "mine {data} --models {new} --out {new}",
    ],
)
def test_a_command_that_needs_other_tokens_says_that_the_engine_has_none(data, tmp_path, command):
    ran = run_cli(*command.format(data=data, new=tmp_path / "new").split(), status=2)
    assert "engine vizdoom" in ran.stderr and "tokens" in ran.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ('frames = "on-demand"', "cannot draw from recorded state"),
        ("resolution = [100, 100]", "Set `resolution` to one of: 160x120"),
        ('[[mix]]\nscenario = "vizdoom_play"\nforks = 1', "cannot fork"),
        ('[[mix]]\nscenario = "wall_push"\nsegments = 1', "is for the engine iso"),
        ('maps = ["map.tmx"]', "`maps`"),
    ],
)
def test_a_recipe_that_needs_what_it_lacks_is_refused_before_anything_is_written(tmp_path, lines, message):
    from support.tiled_maps import write_map

    write_map(tmp_path).rename(tmp_path / "map.tmx")
    recipe = write_recipe(tmp_path, f'extends = "vizdoom"\n{lines}\n')
    assert message in run_cli("run", recipe, "--out", tmp_path / "data", "--workers", 0, status=2).stderr
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize("asked", [{"start": 0}, {"masks": True, "frames": False}, {"boxes": True, "frames": False}])
def test_a_clip_that_would_have_to_be_drawn_is_refused(data, asked):
    with pytest.raises(InputError, match="only stored frames can be read"):
        next(iter(open_dataset(data).episodes())).clip(length=1, **asked)


@pytest.mark.slow
def test_a_corpus_recorded_on_two_workers_killed_and_resumed_equals_an_unbroken_one(tmp_path):
    recipe, data, unbroken = write_recipe(tmp_path, RECIPE), tmp_path / "data", tmp_path / "unbroken"
    arguments = ["capture", recipe, "--scale", 0.5, "--json", "--out"]
    with contextlib.ExitStack() as stack:
        driver = Driver(stack, [*arguments, data, "--workers", 2], cwd=tmp_path)

        def games_of_two_workers():
            games = []
            for process in driver.family():
                with contextlib.suppress(psutil.NoSuchProcess):  # Ray and the games start short-lived children.
                    if "+viz_instance_id" in (words := process.cmdline()):
                        games.append((process.ppid(), words[words.index("+viz_instance_id") + 1]))
            return commits(data) and len({worker for worker, _ in games}) == 2 and [instance for _, instance in games]

        instances = wait_until(games_of_two_workers, "both workers are playing, and a shard is committed")
        family = driver.family()
        os.killpg(driver.process.pid, signal.SIGKILL)
        wait_until_gone(family, seconds=90)
        assert not [path for instance in instances for path in Path("/dev/shm").glob(f"*{instance}")]
        assert not open_dataset(data).complete
        resumed = Driver(stack, [*arguments, data, "--workers", 2], cwd=tmp_path).finish().json
    assert resumed["kept"]["shards"] > 0
    run_cli("verify", data, "--replay", "--workers", 0)
    assert run_cli(*arguments, unbroken, "--workers", 0).json["fingerprint"] == resumed["fingerprint"]
    folders = ("frames", "views", "entities", "actions", "events", "segments")
    assert files_of(data, *folders) == files_of(unbroken, *folders)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data", "recipe.toml", "unbroken"]


def test_a_simulator_trains_on_it_and_beats_constant_velocity(data, tmp_path):
    run_cli("train", "simulator", data, "--out", tmp_path, "--steps", 40)
    position = run_cli("eval", "simulator", data, "--models", tmp_path, "--json").json["targets"]["entities.position"]
    assert position["error"] < position["baselines"]["constant_velocity"]


def test_too_few_levels_to_hold_one_out_are_refused_unless_sharing_is_asked_for(tmp_path):
    text = 'engine = "vizdoom"\nframes = "none"\nrules.levels = ["map01"]\n'
    text += '[[mix]]\nscenario = "vizdoom_play"\nsegments = 1'
    order = "--out", tmp_path / "data", "--workers", 0
    assert "too few levels" in run_cli("capture", write_recipe(tmp_path, text), *order, status=2).stderr
    run_cli("capture", write_recipe(tmp_path, f'fixed_map_split = "shared"\n{text}'), *order)


def test_the_audit_proposes_situations_with_the_counts_that_find_gives(data, tmp_path):
    rows = run_cli("audit", data, "--json").json["proposals"]["rows"]
    assert rows
    for row in rows[::8]:
        found = run_cli("find", data, write_recipe(tmp_path, row["sql"], "proposed.sql"), "--json").json
        assert (found["moments"], found["segments"]) == (row["moments"], row["segments"]), row["words"]
