"""`clip_ticks` lengthens episodes and changes nothing else; segments may be odd."""

import numpy as np

from isoloom.datasets.reader import open_dataset
from support.small_datasets import run_cli, write_recipe

RECIPE = """
frames = "on-demand"
map_pool = 1
corpora = []
{keys}
[[mix]]
scenario = "whiffed_attack"
segments = {segments}
forks = 1
strata = {{ hero = "archer", reason = "wrong_way" }}

[[mix]]
scenario = "solo_movement"
segments = 2
"""


def capture(folder, name, keys="", segments=4):
    recipe = write_recipe(folder, RECIPE.format(keys=keys, segments=segments))
    ran = run_cli("capture", recipe, "--out", folder / name, "--workers", 0)
    return open_dataset(folder / name), ran.stderr


def test_clip_ticks_plays_the_same_episodes_and_branches_for_longer(tmp_path):
    (short, _), (long, _) = capture(tmp_path, "short"), capture(tmp_path, "long", "clip_ticks = 93")
    assert list(short.segments()) == list(long.segments())
    assert any(episode.parent_id for episode in long.episodes())
    for episode in long.episodes():
        starts = [each.start_tick for each in (*episode.segments(), *episode.moments())]
        assert episode.ticks >= max(starts) + 93
        before = short.episode(episode.episode_id).rows("entities")
        assert np.array_equal(episode.rows("entities")[: len(before)], before)
    run_cli("verify", tmp_path / "long", "--replay", "--workers", 0)


def test_an_entry_grows_as_it_began_when_the_recipe_gains_clip_ticks(tmp_path):
    capture(tmp_path, "grown")
    grown, said = capture(tmp_path, "grown", "clip_ticks = 93", segments=6)
    assert "keep the clip_ticks" in said
    assert grown.fingerprint == capture(tmp_path, "fresh", segments=6)[0].fingerprint


def test_odd_segments_are_recorded_and_stay_out_of_the_renderers_corpus(tmp_path):
    dataset, _ = capture(tmp_path, "odd", "segment_ticks = 33")
    assert {segment.ticks for segment in dataset.segments()} == {33}
    for segment in dataset.segments(scenario="whiffed_attack"):
        (moment,) = segment.episode.moments()
        assert segment.start_tick <= moment.start_tick <= segment.start_tick + 33 - moment.ticks
    assert "even segment_ticks" in run_cli("tokenize", tmp_path / "odd", "--corpus", "renderer", status=2).stderr
    run_cli("tokenize", tmp_path / "odd", "--workers", 0)
    assert [path.name for path in (tmp_path / "odd/corpora").iterdir()] == ["simulator"]
