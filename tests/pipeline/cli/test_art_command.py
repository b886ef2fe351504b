import av
import numpy as np
import pytest
from PIL import Image

from isoloom.datasets.reader import open_dataset
from support.small_datasets import run_cli, write_recipe

MAGENTA = (255, 0, 255)
CREDIT = '[[credits]]\nwork = "Pink heroes"\nauthors = "Ann"\nlicence = "CC-BY-4.0"\n'
RECIPE = 'art = "{}"\nmap_pool = 8\n[[mix]]\nscenario = "solo_movement"\nsegments = 1\nsegment_ticks = 4\n'


@pytest.fixture(scope="module")
def pink_pack(tmp_path_factory):
    """Exported, then repainted and credited, as a user would."""
    folder = tmp_path_factory.mktemp("art") / "pink"
    exported = run_cli("art", "export", "--out", folder, "--only", "mark/o*", "--only", "kind/wolf", "--json").json
    assert sorted(exported["sheets"]) == ["kind/wolf", "mark/own"]
    for name in ("kind/wolf.png", "mark/own.png"):
        pixels = np.array(Image.open(folder / name))
        pixels[pixels[..., 3] > 0] = (*MAGENTA, 255)
        Image.fromarray(pixels).save(folder / name)
    with (folder / "pack.toml").open("a") as index:
        index.write(CREDIT)
    return folder


def pink(pixels):
    return int((np.asarray(pixels) == MAGENTA).all(-1).sum())


def test_check_shows_the_credit_and_draws_the_edited_sheets(pink_pack, tmp_path):
    shown = run_cli("art", "check", pink_pack, "--preview", tmp_path / "art.png").stdout
    assert "1 kind, 1 mark" in shown or "1 mark, 1 kind" in shown
    assert "Pink heroes, by Ann (CC-BY-4.0)" in shown
    poses = np.split(np.array(Image.open(tmp_path / "art.png"))[480:], 15, axis=1)
    assert min(map(pink, poses)) > 100


@pytest.mark.slow
def test_a_preview_may_be_a_clip(pink_pack, tmp_path):
    run_cli("art", "check", pink_pack, "--preview", tmp_path / "art.mp4")
    with av.open(str(tmp_path / "art.mp4")) as clip:
        assert clip.streams.video[0].frames == 180


@pytest.mark.slow
def test_a_dataset_shows_the_pack_and_carries_its_credit(pink_pack, tmp_path):
    run_cli("capture", write_recipe(tmp_path, RECIPE.format(pink_pack)), "--out", tmp_path / "data", "--workers", 0)
    segment = next(iter(open_dataset(tmp_path / "data").segments()))
    assert pink(segment.clip().frames) > 50
    assert "Pink heroes, by Ann (CC-BY-4.0)" in (tmp_path / "data/CREDITS.txt").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["export", "--out", "."], "is not empty"),
        (["export", "--out", "notes.txt/pack"], "is a file"),
        (["export", "--out", "pack", "--only", "kind/wulf"], "Did you mean 'kind/wolf'"),
        (["check", "."], "has no pack.toml"),
        (["import-flare", "mods/fantasycore/images/none", "--out", "pack"], "does not hold Flare"),
        (["import-flare", ".", "--out", "pack"], "tileset_config.txt' is missing"),
        (["import-flare", ".", "--out", "pack", "--kind", "ogre"], "takes KIND=CREATURE"),
        (["import-flare", ".", "--out", "pack", "--kind", "orge=x"], "Did you mean 'ogre'"),
        (["import-flare", ".", "--out", "pack", "--kind", "ogre=x"], "Unknown creature 'x'"),
    ],
)
def test_bad_input_is_explained_and_nothing_is_written(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    (tmp_path / "mods/fantasycore").mkdir(parents=True)
    assert message in run_cli("art", *arguments, status=2).stderr
    assert sorted(each.name for each in tmp_path.iterdir()) == ["mods", "notes.txt"]
