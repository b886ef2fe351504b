import av
import numpy as np
import pytest

from isoloom.engine_bridge.errors import InputError
from isoloom.pipeline.previews.clips import side_by_side, write_clip


def plain(red):
    return np.full((33, 45, 3), (red, 40, 200), np.uint8)


@pytest.mark.parametrize("name", ["clip.mp4", "new folder/Clip.GIF"])
def test_a_clip_of_odd_size_plays_its_frames_in_order_although_their_buffer_is_reused(name, tmp_path):
    def frames(buffer):
        for red in range(0, 240, 20):
            buffer[:] = plain(red)
            yield buffer

    write_clip(tmp_path / name, frames(plain(0)), fps=30)
    with av.open(tmp_path / name) as clip:
        shown = [frame.to_ndarray(format="rgb24")[16, 22].astype(int) for frame in clip.decode(video=0)]
    assert np.abs(np.array(shown) - [(red, 40, 200) for red in range(0, 240, 20)]).max() <= 4


@pytest.mark.parametrize(
    ("views", "grid"), [(1, [[1]]), (3, [[1, 2, 3]]), (4, [[1, 2], [3, 4]]), (5, [[1, 2, 3], [4, 5, 0]])]
)
def test_views_stand_side_by_side_in_reading_order(views, grid):
    assert side_by_side([plain(view + 1) for view in range(views)])[::33, ::45, 0].tolist() == grid


@pytest.mark.parametrize(
    ("name", "frames", "message"), [("clip.avi", [plain(0)], ".mp4 or .gif"), ("a.mp4", [], "no frames")]
)
def test_a_clip_that_cannot_be_made_leaves_no_file(name, frames, message, tmp_path):
    with pytest.raises(InputError, match=message):
        write_clip(tmp_path / name, frames, fps=30)
    assert not list(tmp_path.iterdir())
