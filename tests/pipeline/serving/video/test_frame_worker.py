from dataclasses import replace

import cv2
import pytest

from isoloom.engine_bridge.iso.art.pack import default_art
from isoloom.engine_bridge.iso.art.sheets import read_pack, write_pack
from isoloom.engine_bridge.iso.prefix.live import recorded_prefixes
from isoloom.pipeline.renderer.iso.streaming import load_renderer
from isoloom.pipeline.serving.video import encoders
from isoloom.pipeline.serving.video.frame_worker import FrameWorker
from isoloom.pipeline.serving.video.jobs import Feed, Setup, View
from isoloom.pipeline.serving.video.learned import LearnedViews
from support.pictures import ALIKE_DB, Decoder, likeness


def view(player, **changes):
    return View(player, player, "h264", compare=False, key_frame=False, wanted=True)._replace(**changes)


def feed_at(played, tick, in_pairs):
    feed = Feed(in_pairs)
    for each in range(max(tick - 3, 0), tick + 1):
        feed.add(played.at(each))
    return feed


def draw(worker, played, tick, views, in_pairs=False):
    feed, view_ids = feed_at(played, tick, in_pairs), frozenset(each.view_id for each in views)
    return worker.draw(feed.job(views, {feed.broadcast_id: view_ids}))


@pytest.fixture
def worker():
    return FrameWorker(Setup(default_art(), None, "auto", 1))


@pytest.mark.parametrize("codec", ["h264", "jpeg"])
def test_each_view_decodes_to_the_cameras_frame_of_its_tick_however_many_were_skipped(worker, played, codec):
    decoders = {0: Decoder(), 3: Decoder()}
    for tick in (10, 11, 12, 40, 80):
        for player, (picture,) in draw(worker, played, tick, [view(0, codec=codec), view(3, codec=codec)]).items():
            decoded = decoders[player](picture.data)
            assert picture.tick == tick
            assert likeness(decoded, played.frame(player, tick)) > ALIKE_DB
            assert likeness(decoded, played.frame(3 - player, tick)) < ALIKE_DB


def test_a_key_frame_that_was_asked_for_decodes_with_nothing_before_it(worker, played):
    pictures = [draw(worker, played, tick, [view(0, key_frame=tick == 9)])[0][0] for tick in range(10)]
    assert [picture.tick for picture in pictures if picture.is_key] == [0, 9]
    assert likeness(Decoder()(pictures[9].data), played.frame(0, 9)) > ALIKE_DB


def test_x264_stands_in_when_nvenc_gives_no_session(played, monkeypatch):
    monkeypatch.setattr(encoders, "best_encoder", lambda: encoders.NVENC)
    picture = encoders.H264Encoder().encode(played.frame(0, 0), 0)
    assert likeness(Decoder()(picture.data), played.frame(0, 0)) > ALIKE_DB


def test_the_learned_renderer_is_given_only_whole_pairs(played):
    feed = Feed(in_pairs=True)
    assert [feed.add(played.at(tick)) for tick in (1, 2, 3, 4, 7, 8, 9)] == [False, False, True] + [False] * 3 + [True]
    assert [tick.number for tick in feed.ticks] == [7, 8, 9]


@pytest.mark.parametrize("players", [[2], [0, 1, 3]])
def test_learned_views_stream_on_their_history_and_start_cold_after_a_gap(
    played, renderer_models, had_history, players
):
    learned, reference = (
        LearnedViews(renderer_models, "cpu", 1),
        load_renderer(renderer_models, "cpu").stream(len(players)),
    )
    for tick in (21, 23, 25, 41, 43):
        if tick == 41:
            reference.reset()
        feed = feed_at(played, tick, in_pairs=True)
        drawn = learned.draw([view(player) for player in players], feed.ticks)
        assert (drawn == reference.draw(recorded_prefixes(played.record, players, tick - 1))).all()
    assert had_history[::2] == [False, True, True, False, True]


def test_comparing_puts_the_compositors_picture_of_the_same_tick_beside_the_learned_one(played, renderer_models):
    worker, decode = FrameWorker(Setup(default_art(), renderer_models, "cpu", 1)), Decoder()
    pictures = draw(worker, played, 31, [view(1, compare=True), view(2, wanted=False)], in_pairs=True)
    learned = load_renderer(renderer_models, "cpu").stream(2).draw(recorded_prefixes(played.record, [1, 2], 30))[0]
    assert list(pictures) == [1]
    for tick, picture, expected in zip((30, 31), pictures[1], learned, strict=True):
        both = decode(picture.data)
        assert picture.tick == tick
        assert likeness(both[:, :640], cv2.resize(expected, (640, 480), interpolation=cv2.INTER_CUBIC)) > ALIKE_DB
        assert likeness(both[:, 640:], played.frame(1, tick)) > ALIKE_DB
    alone = draw(worker, played, 33, [view(1)], in_pairs=True)[1]
    assert decode(alone[0].data).shape == (240, 320, 3)


def test_learned_sprites_are_drawn_at_each_tick_and_compared_with_the_games_own(played):
    sheets = read_pack(default_art())
    swapped = write_pack({name: replace(each, palette=each.palette[:, [1, 2, 0, 3]]) for name, each in sheets.items()})
    worker = FrameWorker(Setup(default_art(), None, "auto", 1, swapped))
    (picture,) = draw(worker, played, 10, [view(0, compare=True)])[0]
    both, truth = Decoder()(picture.data), played.frame(0, 10)
    assert likeness(both[:, 640:], truth) > ALIKE_DB > likeness(both[:, :640], truth)
    assert likeness(both[:, :640], truth[..., [1, 2, 0]]) > likeness(both[:, :640], truth) + 3
