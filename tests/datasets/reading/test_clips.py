import random
from dataclasses import replace

import numpy as np
import pytest

from isoloom.datasets.reader import open_dataset
from isoloom.datasets.storage.store import Store
from isoloom.engine_bridge.errors import InputError, IsoloomError
from isoloom.engine_bridge.protocol import Frame
from support.painted_datasets import SIZE, painted_dataset, painted_episode
from support.painting_engine import SPEC, FilmOnlyEngine, PaintingCamera, PaintingEngine, mark_of, read_paint


def paints(clip):
    return [[read_paint(frame) for frame in view] for view in clip.frames]


def expected(episode, ticks, players):
    return [[(mark_of(episode.seed), tick, player) for tick in ticks] for player in players]


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    return painted_dataset(tmp_path_factory.mktemp("stored"), ticks=85, segment_ticks=40)


@pytest.fixture(scope="module")
def on_demand(tmp_path_factory):
    return painted_dataset(tmp_path_factory.mktemp("drawn"), ticks=85, segment_ticks=40, frames="on-demand")


def test_every_painted_frame_matches_its_row_in_streaming_and_random_reads(stored):
    for shard in stored.shards:
        rows = shard.table("views").to_pylist()
        assert len(rows) == sum(segment.ticks for segment in shard.segments())
        for order in (rows, random.Random(0).sample(rows, len(rows))):
            for row, frame in zip(order, shard.stored_frames(row["frame"] for row in order), strict=True):
                assert read_paint(frame.pixels) == (
                    mark_of(shard.episode(row["episode_id"]).seed),
                    row["tick"],
                    row["player"],
                )
                assert frame.camera == (row["camera_x"], row["camera_y"])


def test_the_first_and_last_frames_of_200_odd_length_episodes_are_right(tmp_path):
    dataset = painted_dataset(tmp_path, shards=[77, 1, 122], ticks=lambda index: 9 + 2 * (index % 7), segment_ticks=9)
    episodes = list(dataset.episodes())
    assert [episode.ticks for episode in episodes] == [9 + 2 * (index % 7) for index in range(200)]
    for episode in episodes:
        assert paints(episode.clip(skip=episode.ticks)) == expected(episode, [0, episode.ticks], [0, 1])
        last = episode.segments()[-1]
        ends = [last.start_tick, last.start_tick + 8]
        assert paints(last.clip(skip=8)) == expected(episode, ends, [last.player])


@pytest.mark.parametrize(
    "window",
    [
        {},
        {"start": 30, "length": 20},
        {"start": 3, "skip": 7, "players": 1},
        {"start": 70, "length": 16, "players": [1, 0]},
    ],
)
def test_any_window_is_the_same_whether_frames_are_stored_or_drawn(stored, on_demand, window):
    for one, other in zip(stored.episodes(), on_demand.episodes(), strict=True):
        clip, drawn = one.clip(**window), other.clip(**window)
        ticks = range(window.get("start", 0), 86, window.get("skip", 1))[: window.get("length")]
        assert paints(clip) == expected(one, ticks, np.atleast_1d(window.get("players", [0, 1])))
        assert np.array_equal(clip.frames, drawn.frames)
        assert np.array_equal(clip.cameras, drawn.cameras)


def test_stored_frames_are_decoded_and_not_drawn(stored, monkeypatch):
    monkeypatch.setattr(PaintingCamera, "film", None)
    episode = next(open_dataset(stored.store).episodes())
    assert paints(episode.clip(30, 20)) == expected(episode, range(30, 50), [0, 1])


def test_the_mode_none_gives_actions_without_frames_unless_asked(tmp_path):
    segment = next(painted_dataset(tmp_path, shards=[1], frames="none").segments())
    assert segment.clip().frames is None
    assert segment.clip().acted.all()
    assert paints(segment.clip(frames=True)) == expected(segment.episode, range(8), [0])


def test_another_size_is_drawn(stored):
    segment = next(stored.segments())
    clip = segment.clip(2, 3, size=(20, 5))
    assert clip.frames.shape == (1, 3, 5, 20, 3)
    assert paints(clip) == expected(segment.episode, [2, 3, 4], [0])


def test_frames_go_into_a_given_array(stored):
    segment, out = next(stored.segments()), np.zeros((1, 4, SIZE[1], SIZE[0], 3), np.uint8)
    assert segment.clip(0, 4, out=out).frames is out
    assert np.array_equal(out, segment.clip(0, 4).frames)


def test_skipped_actions_come_with_their_frame_and_lead_to_the_next_state(stored):
    recorded = painted_episode(0, 85).record
    clip = next(stored.episodes()).clip(start=73, skip=4, players=0, state=True)
    assert clip.ticks.tolist() == [73, 77, 81, 85]
    assert clip.actions.shape == (2, 4, 4)
    assert clip.acted[:, :3].all()
    assert not clip.acted[:, 3].any()
    for player in (0, 1):
        own = recorded.tables["actions"][player::2]
        assert clip.actions[player, :3].ravel().tolist() == own[73:].tolist()
        places = clip.state["entities"]["x"][player::2].tolist()
        for step in range(3):
            x = places[step]
            for move in clip.actions["move"][player, step]:
                x = int(np.clip(x + (0, -1, 1)[move], -12, 12))
            assert x == places[step + 1]
    assert clip.state["events"].tolist() == recorded.between("events", 73, 85).tolist()


def test_boxes_and_masks_cover_the_painted_entity(stored):
    clip = next(stored.episodes()).clip(5, 6, boxes=True, masks=True)
    assert np.array_equal(clip.masks[:, :, 1:] != -1, (clip.frames[:, :, 1:] == 255).all(axis=-1))
    assert len(clip.boxes) == 12
    for player, tick, entity_id, x0, y0, x1, y1 in clip.boxes.tolist():
        assert (clip.masks[player, tick - 5, y0:y1, x0:x1] == entity_id).all()


@pytest.mark.parametrize(
    ("window", "words"),
    [
        ({"start": -1}, "`start` must be"),
        ({"start": 1.5}, "`start` must be"),
        ({"start": 86}, "states 0 to 85"),
        ({"start": 80, "length": 7}, "has 6 frames"),
        ({"length": 0}, "`length` must be"),
        ({"skip": 0}, "`skip` must be"),
        ({"players": 2}, r"has players \[0, 1\]"),
        ({"players": "me"}, r"has players \[0, 1\]"),
        ({"size": 64}, "width, height"),
        ({"size": (10**6, 4)}, "1 to 4096"),
        ({"out": np.zeros(3, np.uint8)}, "`out` must be"),
    ],
)
def test_a_window_that_does_not_exist_is_refused(stored, window, words):
    with pytest.raises(InputError, match=words):
        next(stored.episodes()).clip(**window)


def test_a_segments_clip_stays_inside_it(stored):
    with pytest.raises(InputError, match="has 10 frames"):
        next(stored.segments()).clip(30, 11)


def test_an_engine_that_cannot_draw_gives_stored_frames_at_any_size_and_no_others(tmp_path):
    segment = next(painted_dataset(tmp_path, shards=[1], engine=FilmOnlyEngine()).segments())
    full, half = segment.clip().frames, segment.clip(size=(16, 6)).frames
    assert np.abs(full.reshape(1, 8, 6, 2, 16, 2, 3).mean(axis=(3, 5)) - half).max() <= 1
    with pytest.raises(InputError, match="only stored frames"):
        segment.episode.clip()


def test_a_camera_that_has_come_to_draw_differently_is_refused(on_demand, monkeypatch):
    film = PaintingCamera.film
    with monkeypatch.context() as patch:
        patch.setattr(PaintingCamera, "film", lambda *given: (Frame(f.pixels ^ 1, f.camera) for f in film(*given)))
        with pytest.raises(IsoloomError, match="draws the sample frames"):
            next(open_dataset(on_demand.store).segments()).clip(size=(8, 8))
    monkeypatch.setattr(PaintingEngine, "spec", replace(SPEC, picture_version=2))
    with pytest.raises(IsoloomError, match="picture version 1"):
        next(open_dataset(on_demand.store).segments()).clip()


def test_a_clip_from_s3_takes_one_request_once_its_shard_is_known(s3_uri, monkeypatch):
    first, *others = painted_dataset(s3_uri, shards=[3]).segments()
    first.clip()
    requests, retry = [], Store._retry
    monkeypatch.setattr(Store, "_retry", lambda *given: (requests.append(given[2]), retry(*given))[1])
    for segment in others:
        assert paints(segment.clip(2, 4)) == expected(
            segment.episode, range(segment.start_tick + 2, segment.start_tick + 6), [segment.player]
        )
    assert requests == ["frames/paint-0000-0003.frames"] * len(others)


def test_the_real_games_clips_equal_a_film_of_the_whole_record_even_through_a_portal(small_dataset):
    dataset = open_dataset(small_dataset)
    segments = [next(dataset.segments(scenario="full_roster_combat")), *dataset.segments(event="arrived")]
    assert {segment.episode.shard.frame_mode for segment in segments} == {"stored", "on-demand"}
    for segment in segments:
        clip = segment.clip(1, skip=2)
        film = dataset.camera().film(segment.episode.record(), segment.player, clip.ticks.tolist())
        assert np.array_equal(clip.frames[0], [frame.pixels.copy() for frame in film])
