"""A video worker's process, which turns jobs into encoded pictures.

It ends when its input does, so it cannot outlive the server.
"""

import contextlib
import functools
import os
import pickle
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from ....engine_bridge.errors import IsoloomError
from ....engine_bridge.iso.geometry import VIEW_HEIGHT, VIEW_WIDTH, camera_corner
from ....engine_bridge.iso.picture.arranging import arrange_view
from ....engine_bridge.iso.picture.atlas import Atlas, load_atlas
from ....engine_bridge.iso.picture.compositor import Compositor, Screen, site_of_map
from ....engine_bridge.iso.prefix.live import live_rows
from ....engine_bridge.iso.state import CELLS, blank_state
from ....engine_bridge.protocol import Pixels, Size
from ....engine_bridge.records import MapRecord
from ..match import Tick
from .encoders import H264Encoder, JpegEncoder, best_encoder
from .jobs import LENGTH, Job, Picture, Ready, Setup, View, packed

if TYPE_CHECKING:
    from .learned import LearnedViews

SMALLEST_SENT = VIEW_WIDTH // 2, VIEW_HEIGHT // 2
"""Video keeps colour at half size, which a small model's frames cannot spare."""


class ComposedView:
    """The compositor's view for one player. It keeps its scenery, which a hero elsewhere on the map would evict."""

    def __init__(self, atlas: Atlas, player: int) -> None:
        self._atlas, self._player = atlas, player
        self._compositor, self._screen = Compositor(atlas), Screen()

    def draw(self, tick: Tick) -> Pixels:
        """Good until the next call."""
        hero, rows = tick.state.entities[self._player], live_rows(tick.state)
        corner = camera_corner(int(hero["x"]), int(hero["y"]))
        stamps = arrange_view(self._atlas, rows["entities"], rows["effects"], self._player, corner)
        return self._compositor.compose(self._screen, site_of_map(tick.level), corner, stamps)


class _Channel:
    """What is kept for one view."""

    def __init__(self, atlas: Atlas, sprites: Atlas | None, view: View) -> None:
        self._atlas, self._player = atlas, view.player
        self.learned = ComposedView(sprites, view.player) if sprites else None
        self.encoder = H264Encoder() if view.codec == "h264" else JpegEncoder()

    @functools.cached_property
    def composed(self) -> ComposedView:
        return ComposedView(self._atlas, self._player)


class FrameWorker:
    def __init__(self, setup: Setup) -> None:
        self._atlas, self._sprites = load_atlas(setup.art), load_atlas(setup.sprites) if setup.sprites else None
        self._learned = _learned_views(setup)
        self._channels: dict[int, _Channel] = {}
        self._levels: dict[int, dict[int, MapRecord]] = {}

    def warm_up(self) -> Ready:
        """Draws an empty world, so that no player waits for kernels to load."""
        first, second = blank_state(), blank_state()
        second.world["tick"] = 1
        level = MapRecord(0, "", "train", CELLS.empty(1).reshape(1, 1), 0)
        self.draw(Job(-1, ((first, {}), (second, {})), {0: level}, (View(-1, 0, "h264", True, True, True),), {}))
        device, gpus = (self._learned.device, self._learned.gpus) if self._learned else ("cpu", 0)
        return Ready(device, gpus, best_encoder())

    def draw(self, job: Job) -> dict[int, list[Picture]]:
        """The pictures of each wanted view, by its id: the last tick's, or the last two from the learned renderer."""
        self._keep_only(job.watching)
        known = self._levels.get(job.broadcast_id, {})
        levels = {map_id: level or known[map_id] for map_id, level in job.levels.items()}
        self._levels[job.broadcast_id] = levels
        ticks = [Tick(state, levels[int(state.world["map_id"][0])], rows) for state, rows in job.steps]
        pairs = self._learned.draw(job.views, ticks) if self._learned else None
        pictures = {}
        for index, view in enumerate(job.views):
            if view.wanted:
                drawn: list[Pixels | None] = [None] if pairs is None else list(pairs[index])
                pictures[view.view_id] = [
                    self._picture(view, tick, learned, view.key_frame and place == 0)
                    for place, (tick, learned) in enumerate(zip(ticks[-len(drawn) :], drawn, strict=True))
                ]
        return pictures

    def _picture(self, view: View, tick: Tick, learned: Pixels | None, key_frame: bool) -> Picture:
        if view.view_id not in self._channels:
            self._channels[view.view_id] = _Channel(self._atlas, self._sprites, view)
        channel = self._channels[view.view_id]
        if channel.learned:
            learned = channel.learned.draw(tick)
        if learned is None:
            pixels = channel.composed.draw(tick)
        elif view.compare:
            pixels = np.hstack([_resized(learned, (VIEW_WIDTH, VIEW_HEIGHT)), channel.composed.draw(tick)])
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
    if pixels.shape[1::-1] == size:
        return pixels
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_CUBIC), np.uint8)


def main() -> None:
    # Whatever a library prints must not land among the answers.
    answers = os.dup(1)
    os.dup2(2, 1)
    cv2.setNumThreads(0)
    with contextlib.suppress(BrokenPipeError), open(answers, "wb") as output:
        for answer in _answers(_messages()):
            output.write(packed(answer))
            output.flush()


def _answers(messages: Iterator[Any]) -> Iterator[object]:
    if (setup := next(messages, None)) is None:
        return
    try:
        worker = FrameWorker(setup)
        yield worker.warm_up()
    except IsoloomError as error:
        yield error
        return
    yield from map(worker.draw, messages)


def _messages() -> Iterator[Any]:
    while len(header := sys.stdin.buffer.read(LENGTH.size)) == LENGTH.size:
        (length,) = LENGTH.unpack(header)
        if len(body := sys.stdin.buffer.read(length)) == length:
            yield pickle.loads(body)


if __name__ == "__main__":
    main()
