import io

import av
import cv2
import numpy as np
import pytest

from isoloom.datasets.exports.items import Item
from isoloom.pipeline.previews.clips import encode_clip
from isoloom.pipeline.serving.video.encoders import H264Encoder
from support.browser_readers import COLOURS, bars_as_played, colour_bars
from support.painted_datasets import painted_dataset
from support.small_datasets import run_cli


def exported(folder, monkeypatch):
    painted_dataset(folder / "data", shards=[1], ticks=8)
    monkeypatch.setattr(Item, "frames", lambda item: iter([colour_bars()] * 2))
    run_cli("export", folder / "data", "--format", "mp4", "--out", folder / "out", "--workers", 0)
    return next(folder.glob("out/*/*/*.mp4")).read_bytes()


def previewed(folder, monkeypatch):
    return encode_clip([colour_bars()] * 2, 30)


def served(folder, monkeypatch):
    """The stream's own bytes, put into a container that adds no tags."""
    encoder, mp4 = H264Encoder(), io.BytesIO()
    stream = b"".join(encoder.encode(colour_bars(), tick).data for tick in range(2))
    with av.open(io.BytesIO(stream), format="h264") as source, av.open(mp4, "w", format="mp4") as target:
        copy = target.add_stream_from_template(source.streams.video[0])
        for number, packet in enumerate(packet for packet in source.demux() if packet.size):
            packet.stream, packet.pts, packet.dts = copy, number * packet.duration, number * packet.duration
            target.mux(packet)
    return mp4.getvalue()


@pytest.mark.parametrize("make", [exported, previewed, served])
def test_an_hd_video_has_its_frames_colours_in_a_browser_and_in_libraries(make, page, tmp_path, monkeypatch):
    path = tmp_path / "video.mp4"
    path.write_bytes(make(tmp_path, monkeypatch))
    with av.open(path) as video:
        by_pyav = next(video.decode(video=0)).to_ndarray(format="rgb24")
    by_opencv = cv2.VideoCapture(str(path)).read()[1][..., ::-1]
    for shown in (bars_as_played(page, path.read_bytes()), by_pyav[8, 160::320], by_opencv[8, 160::320]):
        assert np.abs(shown.astype(int) - COLOURS).max() <= 4
