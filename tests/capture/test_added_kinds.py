"""A dataset grows by a scenario with kinds of its own, and all that reads it follows."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

from isoloom.datasets.corpora.corpus import open_corpus
from isoloom.datasets.loaders import ClipDataset
from isoloom.datasets.reader import open_dataset
from isoloom.datasets.storage.store import Store
from isoloom.engine_bridge.iso.prefix.drawing import draw_pair
from isoloom.engine_bridge.iso.prefix.live import recorded_prefixes
from support.added_rows import BARREL_FILE
from support.pinned_datasets import FOLDER
from support.small_datasets import run_cli, write_recipe

HEAD = 'frames = "on-demand"\nmap_pool = 2\nresolution = [160, 120]\n'
PUSH = '[[mix]]\nscenario = "wall_push"\nsegments = 2\n'
BARRELS = '[[mix]]\nscenario = "barrel.py"\nsegments = 4\nsegment_ticks = 32\nforks = 1\n'
PACK = """format_version = 1
credits = [{ work = "A barrel", authors = "A. Painter", licence = "CC0-1.0" }]
[sheets."kind/barrel"]
new = true
image = "barrel.png"
frame_size = [24, 40]
anchor = [12, 36]
animations = { idle = [0], walk = [0], attack = [0], cast = [0], hit = [0], death = [0] }
"""


def record(folder, text, out="data", *options, command="capture", status=0):
    write_recipe(folder, BARREL_FILE, "barrel.py")
    return run_cli(command, write_recipe(folder, text), "--out", folder / out, "--workers", 0, *options, status=status)


def verify(data, *options):
    assert run_cli("verify", data, "--replay", "--workers", 0, "--json", *options).json["ok"]


def shown(data, **filters):
    """By segment: its episode's rows, and its frames."""
    return {
        one.segment_id: ([rows.tobytes() for rows in one.episode.record().tables.values()], one.clip().frames.tobytes())
        for one in open_dataset(data).segments(**filters)
    }


@pytest.fixture(scope="module")
def grown(tmp_path_factory):
    """A released dataset, with the barrel."""
    folder = tmp_path_factory.mktemp("grown")
    shutil.copytree(FOLDER / "format-1/dataset", folder / "data")
    record(folder, f'extends = "./data"\n{BARRELS}', command="run")
    return folder / "data"


@pytest.mark.slow
def test_the_manual_s_barrel_is_short_and_passes_the_check(tmp_path):
    assert BARREL_FILE.count("\n") <= 25
    path = write_recipe(tmp_path, BARREL_FILE, "barrel.py")
    assert run_cli("scenario", "check", path, "--strict", "--map-pool", 4, "--json").json["yield"] >= 0.9


def test_a_released_dataset_keeps_its_episodes_and_replays(grown):
    before, after = shown(FOLDER / "format-1/dataset"), shown(grown)
    assert before.items() < after.items() and len(after) == len(before) + 4
    assert open_dataset(grown).spec.vocabulary["kind"][-2:] == ("wolf", "barrel")
    verify(grown)


def test_corpora_audit_and_captions_have_the_barrel(grown):
    dataset = open_dataset(grown)
    for name in ("simulator", "renderer"):
        corpus = open_corpus(dataset, name)
        assert corpus.description["vocabulary"]["skill"][-1] == "blast" and len(corpus.parts) == len(dataset.shards)
    assert '"barrel"' in json.dumps(json.loads((grown / "audit/report.json").read_text())["labels"])
    clips = ClipDataset(grown, length=32, scenario="barrel", captions=True, frames=False, split=None)
    assert "barrel" in clips[0]["caption"]


def test_the_prefix_alone_draws_the_blast(grown):
    dataset = open_dataset(grown)
    played, camera = next(dataset.episodes(scenario="barrel")).record(), dataset.camera((640, 480))
    effects = played.tables["effects"]
    tick = int(effects["tick"][effects["kind"] == dataset.spec.vocabulary["skill"].index("blast")][3]) // 2 * 2
    prefix = {name: values[0, 0] for name, values in recorded_prefixes(played, [0], tick).items()}
    assert np.array_equal(draw_pair(prefix, camera)[0], next(camera.film(played, 0, [tick])).pixels)


def test_lost_art_of_a_row_is_made_again(grown, tmp_path):
    data = shutil.copytree(grown, tmp_path / "data")
    (data / "_meta/art/kind-barrel.bin").unlink()
    run_cli("verify", data, "--workers", 0, status=1)
    run_cli("verify", data, "--repair", "--workers", 0)
    assert shown(data, scenario="barrel") == shown(grown, scenario="barrel")


@pytest.mark.slow
def test_growing_merging_and_recording_at_once_give_one_dataset(tmp_path):
    for text, out in (
        (PUSH, "plain"),
        (BARRELS, "barrels"),
        (PUSH + BARRELS, "both"),
        (PUSH, "data"),
        (BARRELS + PUSH, "data"),
    ):
        record(tmp_path, HEAD + text, out)
    run_cli("merge", tmp_path / "plain", tmp_path / "barrels", "--out", tmp_path / "merged")
    assert len({open_dataset(tmp_path / name).fingerprint for name in ("both", "data", "merged")}) == 1
    verify(tmp_path / "merged")
    clips = ClipDataset([tmp_path / "plain", tmp_path / "barrels"], split=None, classes=True)
    assert clips.vocabulary["kind"][-1] == "barrel" and clips.class_names[-2:] == ("barrel", "blast")
    record(tmp_path, f'{HEAD}rules.kinds.imp.like = "gnawer"\n{PUSH}', "imps")
    refused = run_cli("merge", tmp_path / "imps", tmp_path / "barrels", "--out", tmp_path / "mixed", status=2)
    assert "vocabulary.kind: one code would mean two things" in refused.stderr


def test_rows_keep_their_codes_and_values_as_more_come(tmp_path):
    record(tmp_path, HEAD + BARRELS)
    before = shown(tmp_path / "data")
    record(tmp_path, f'{HEAD}rules.kinds.adder.like = "gnawer"\n{BARRELS}')
    record(tmp_path, HEAD + BARRELS + PUSH)
    assert open_dataset(tmp_path / "data").spec.vocabulary["kind"][-2:] == ("barrel", "adder")
    assert shown(tmp_path / "data", scenario="barrel") == before
    for rule, message in (
        ('adder = { like = "gnawer", spawns = 1 }', "rules.kinds.adder.spawns was not set"),
        ('imp = { like = "ogre", spawns = 1 }', "with no `spawns`"),
        ('barrel = { like = "bone_guard", passive = true, hp = 9, on_death = "blast" }', "its hp is 9 in the rules"),
    ):
        assert message in record(tmp_path, f"{HEAD}rules.kinds.{rule}\n{BARRELS}{PUSH}", status=2).stderr


@pytest.mark.parametrize("head", [HEAD, pytest.param('extends = "./data"\n', marks=pytest.mark.slow)])
def test_a_scenario_s_row_changes_when_its_entry_is_replaced_and_no_other_has_it(head, tmp_path):
    entry = '[[mix]]\nname = "{}"\nscenario = "{}.py"\nsegments = 1\n'
    write_recipe(tmp_path, BARREL_FILE.replace('"damage": 40', '"damage": 50, "radius": 120'), "new.py")
    write_recipe(tmp_path, BARREL_FILE.replace("rules=RULES", ""), "borrows.py")
    old, new = (entry.format("barrel", file) for file in ("barrel", "new"))
    record(tmp_path, HEAD + old)
    shutil.copytree(tmp_path / "data", tmp_path / "shared")
    record(tmp_path, HEAD + old + entry.format("other", "borrows"), "shared")
    refused = record(tmp_path, HEAD + new + entry.format("other", "borrows"), "shared", "--replace", "barrel", status=2)
    assert "blast.damage was 40, and is now 50, and the entry other of" in refused.stderr
    record(tmp_path, head + new, "data", "--replace", "barrel")
    record(tmp_path, HEAD + new, "fresh")
    assert open_dataset(tmp_path / "data").fingerprint == open_dataset(tmp_path / "fresh").fingerprint


def test_two_scenarios_that_disagree_are_refused(tmp_path):
    write_recipe(tmp_path, BARREL_FILE.replace("40", "50"), "other.py")
    text = f'{HEAD}{BARRELS}[[mix]]\nscenario = "other.py"\nname = "other"\nsegments = 1'
    assert "its damage is 40 in the scenario of the entry barrel, and 50" in record(tmp_path, text, status=2).stderr


@pytest.mark.parametrize("writes", [None, *(pytest.param(count, marks=pytest.mark.slow) for count in range(2, 8))])
def test_a_pack_s_new_sheet_comes_with_its_row_even_if_the_run_is_cut_short(writes, tmp_path, monkeypatch):
    write_recipe(tmp_path, PACK, "mine/pack.toml")
    Image.new("RGB", (24, 40), (255, 0, 255)).save(tmp_path / "mine/barrel.png")
    record(tmp_path, HEAD + PUSH)
    before, text, write, done = shown(tmp_path / "data"), f'{HEAD}art = "mine"\n{PUSH}{BARRELS}', Store.write, []

    def failing(store, key, *arguments, **options):
        if "lease" not in key and done.append(key) is None and len(done) > writes:
            raise OSError("The power is off")
        return write(store, key, *arguments, **options)

    if writes:
        with monkeypatch.context() as patch:
            patch.setattr(Store, "write", failing)
            assert record(tmp_path, text, status=None).status
        assert shown(tmp_path / "data", scenario="wall_push") == before
    record(tmp_path, text)
    dataset = open_dataset(tmp_path / "data")
    assert shown(tmp_path / "data", scenario="wall_push") == before and dataset.manifest.credits[0].work == "A barrel"
    frame = next(dataset.camera((640, 480)).film(next(dataset.episodes(scenario="barrel")).record(), 0, [0])).pixels
    assert ((frame[..., 0] > 150) & (frame[..., 1] < 20) & (frame[..., 2] > 150)).sum() > 400
    verify(tmp_path / "data")
