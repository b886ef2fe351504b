"""Turns jobs into encoded pictures. This is all the work that a video worker does."""

import functools
from typing import TYPE_CHECKING

import cv2
import numpy as np

from ....engine_bridge.iso.geometry import VIEW_HEIGHT, VIEW_WIDTH
from ....engine_bridge.iso.picture.atlas import Atlas, load_atlas
from ....engine_bridge.iso.state import CELLS, blank_state
from ....engine_bridge.protocol import Pixels, Size
from ....engine_bridge.records import MapRecord
from .composed import ComposedView
from .encoders import H264Encoder, JpegEncoder, best_encoder
from .jobs import Job, Picture, Ready, Setup, Tick, View

if TYPE_CHECKING:
    from .learned import LearnedViews

SMALLEST_SENT = VIEW_WIDTH // 2, VIEW_HEIGHT // 2
"""Video keeps colour at half size, which a small model's frames cannot spare."""


class _Channel:
    """What is kept for one view."""

    def __init__(self, atlas: Atlas, view: View) -> None:
        self._atlas, self._player = atlas, view.player
        self.encoder = H264Encoder() if view.codec == "h264" else JpegEncoder()

    @functools.cached_property
    def composed(self) -> ComposedView:
        return ComposedView(self._atlas, self._player)


class Easel:
    def __init__(self, setup: Setup) -> None:
        self._atlas = load_atlas(setup.art)
        self._learned = _learned_views(setup)
        self._channels: dict[int, _Channel] = {}
        self._levels: dict[int, dict[int, MapRecord]] = {}

    def warm_up(self) -> Ready:
        """Draws an empty world, so that no player waits for kernels to load."""
        ticks = Tick(blank_state(), None), Tick(blank_state(), None)
        ticks[1].state.world["tick"] = 1
        level = MapRecord(0, "", "train", CELLS.empty(1).reshape(1, 1), 0)
        self.paint(Job(-1, ticks, {0: level}, (View(-1, 0, "h264", True, True, True),), {}))
        device, gpus = (self._learned.device, self._learned.gpus) if self._learned else ("cpu", 0)
        return Ready(device, gpus, best_encoder())

    def paint(self, job: Job) -> dict[int, list[Picture]]:
        """The pictures of each wanted view, by its id: the last tick's, or the last two from the learned renderer."""
        self._keep_only(job.watching)
        known = self._levels.get(job.broadcast_id, {})
        levels = {map_id: level or known[map_id] for map_id, level in job.levels.items()}
        self._levels[job.broadcast_id] = levels
        pairs = self._learned.draw(job.views, job.ticks, levels) if self._learned else None
        pictures = {}
        for index, view in enumerate(job.views):
            if view.wanted:
                drawn: list[Pixels | None] = [None] if pairs is None else list(pairs[index])
                pictures[view.view_id] = [
                    self._picture(view, tick, levels[tick.map_id], learned, view.key_frame and place == 0)
                    for place, (tick, learned) in enumerate(zip(job.ticks[-len(drawn) :], drawn, strict=True))
                ]
        return pictures

    def _picture(self, view: View, tick: Tick, level: MapRecord, learned: Pixels | None, key_frame: bool) -> Picture:
        if view.view_id not in self._channels:
            self._channels[view.view_id] = _Channel(self._atlas, view)
        channel = self._channels[view.view_id]
        if learned is None:
            pixels = channel.composed.draw(tick.state, level)
        elif view.compare:
            pixels = np.hstack([_resized(learned, (VIEW_WIDTH, VIEW_HEIGHT)), channel.composed.draw(tick.state, level)])
        else:
            pixels = _resized(learned, max(SMALLEST_SENT, (learned.shape[1], learned.shape[0])))
        return channel.encoder.encode(pixels, tick.number, key_frame)

    def _keep_only(self, watching: dict[int, frozenset[int]]) -> None:
        view_ids = frozenset[int]().union(*watching.values())
        self._channels = {view_id: kept for view_id, kept in self._channels.items() if view_id in view_ids}
        self._levels = {broadcast: kept for broadcast, kept in self._levels.items() if broadcast in watching}
        if self._learned:
            self._learned.keep_only(view_ids)


def _learned_views(setup: Setup) -> "LearnedViews | None":
    if setup.renderer is None:
        return None
    from .learned import LearnedViews

    return LearnedViews(setup.renderer, setup.device, setup.threads)


def _resized(pixels: Pixels, size: Size) -> Pixels:
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_CUBIC), np.uint8)
