"""Ticks to show to the video pipeline, and what its pictures should be."""

import av
import cv2
import numpy as np

from isoloom.engine_bridge.iso.state import state_from_rows
from isoloom.pipeline.serving.match import Tick

ALIKE_DB = 29
"""Lossy video of a frame is above this, and the frame of the next tick of a walk far below."""


class RecordedMatch:
    def __init__(self, record, camera):
        self.record, self._camera = record, camera

    def at(self, tick):
        state = state_from_rows(*(self.record.at(table, tick) for table in ("world", "entities", "effects")))
        level = self.record.maps[int(state.world["map_id"][0])]
        return Tick(state, level, {"actions": self.record.at("actions", tick - 1)})

    def frame(self, player, tick):
        return next(self._camera.film(self.record, player, [tick])).pixels.copy()


class Decoder:
    """Takes JPEG or H.264, and insists on a frame for each picture at once."""

    def __init__(self):
        self._h264 = av.CodecContext.create("h264", "r")
        self._h264.thread_count = 1

    def __call__(self, data):
        if data.startswith(b"\xff\xd8"):
            return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)[..., ::-1]
        (frame,) = self._h264.decode(av.Packet(data))
        return frame.to_ndarray(format="rgb24")


def likeness(one, other):
    """PSNR."""
    return cv2.PSNR(np.ascontiguousarray(one), np.ascontiguousarray(other))
