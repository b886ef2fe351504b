"""A flow model's pictures of a running match."""

from collections.abc import Collection, Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from ....engine_bridge.iso.prefix.fields import PAIR
from ....engine_bridge.iso.prefix.live import LivePrefixes
from ...renderer.iso.streaming import StoredRenderer, Stream, load_renderer
from ..match import Tick
from .jobs import View


class LearnedViews:
    """Keeps a stream, and so a history, for each batch of views."""

    def __init__(self, models: str, device: str, threads: int) -> None:
        torch.set_num_threads(threads)
        renderer = load_renderer(models, device)
        assert isinstance(renderer, StoredRenderer)  # Sprites are drawn by the compositor.
        self._renderer = renderer
        self.device = str(self._renderer.network.centres.device)
        self.gpus = torch.cuda.device_count()
        self._streams: dict[tuple[int, ...], tuple[Stream, int]] = {}

    def draw(self, views: Sequence[View], ticks: Sequence[Tick]) -> NDArray[np.uint8]:
        """[views, 2, height, width, 3], for the pair that the last tick ends."""
        batch, now = tuple(view.view_id for view in views), ticks[-1].number
        stream, last = self._streams.get(batch) or (self._renderer.stream(len(views)), now)
        # A batch that gains or loses a view takes the place of the old one.
        self._streams = {other: kept for other, kept in self._streams.items() if set(other).isdisjoint(batch)}
        self._streams[batch] = stream, now
        if now != last + PAIR:
            # The model has only seen histories with no gap, or none at all.
            stream.reset()
        live = LivePrefixes()
        for tick in ticks:
            live.observe(tick.state, tick.level, tick.rows.get("actions"))
        return stream.draw(live.prefixes([view.player for view in views]))

    def keep_only(self, view_ids: Collection[int]) -> None:
        self._streams = {batch: kept for batch, kept in self._streams.items() if set(batch).issubset(view_ids)}
