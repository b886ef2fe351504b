"""Trained models in your own code: the learned world as an engine, and the renderer as a stream of frames."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..engine_bridge.errors import InputError
from ..engine_bridge.extras import require_extra
from ..engine_bridge.iso.prefix.fields import PAIR
from ..engine_bridge.iso.prefix.live import recorded_prefixes
from ..engine_bridge.records import EpisodeRecord, Vocabulary
from .world.engine import learned_engine

__all__ = ["RendererStream", "learned_engine"]


class RendererStream:
    """Draws these players' views as one batch, each on the history that it drew itself. Its memory is fixed.

    Give the `vocabulary` of a game that adds other kinds or skills than the renderer learned.
    """

    def __init__(
        self,
        models: str | Path,
        players: Sequence[int],
        *,
        seed: int = 0,
        device: str = "auto",
        vocabulary: Vocabulary | None = None,
    ) -> None:
        require_extra("torch", "RendererStream")
        from .renderer.iso.streaming import load_renderer

        if not isinstance(players, Sequence) or not players:
            raise InputError(f"players is {players!r}; give a list with at least one player, such as [0].")
        self._players = list(players)
        renderer = load_renderer(models, device, vocabulary)
        self._stream, self._vocabulary = renderer.stream(len(players), seed), renderer.card.vocabulary
        self._next_tick = 0

    def draw(self, record: EpisodeRecord, tick: int) -> NDArray[np.uint8]:
        """RGB [players, 2, height, width, 3] for an even tick and the next. After any jump in time, it starts cold."""
        if not set(self._players) <= set(record.players):
            raise InputError(f"This episode has players {list(record.players)}, not {self._players}.")
        prefixes = recorded_prefixes(record, self._players, tick)
        for table, enum in (("entities", "kind"), ("effects", "skill")):
            if record.between(table, tick, tick + PAIR)["kind"].max(initial=0) >= len(self._vocabulary[enum]):
                raise InputError(f"This episode has a {enum} that the renderer lacks. Give its game's `vocabulary`.")
        if tick != self._next_tick:
            self.reset()
        self._next_tick = tick + PAIR
        return self._stream.draw(prefixes)

    def reset(self) -> None:
        """Forget the history, as before another episode."""
        self._stream.reset()
