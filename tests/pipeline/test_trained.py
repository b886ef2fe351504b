import numpy as np
import pytest

from isoloom.engine_bridge.api import InputError
from isoloom.engine_bridge.iso.prefix.live import recorded_prefixes
from isoloom.pipeline.renderer.iso.streaming import load_renderer
from isoloom.pipeline.trained import RendererStream
from support.arenas import match


def test_a_stream_keeps_its_history_from_pair_to_pair_and_drops_it_at_a_jump(pinned_models, had_history):
    record, stream = match(1, 600), RendererStream(pinned_models, [2], seed=3)
    by_hand = load_renderer(pinned_models).stream(1, seed=3)
    for tick in (0, 2, 10):
        if tick == 10:
            by_hand.reset()
        assert np.array_equal(stream.draw(record, tick), by_hand.draw(recorded_prefixes(record, [2], tick)))
    assert had_history[::2] == [False, True, False]


def test_players_and_ticks_that_do_not_exist_are_refused(pinned_models):
    with pytest.raises(InputError, match="at least one player"):
        RendererStream(pinned_models, 4)
    with pytest.raises(InputError, match=r"has players \[0, 1, 2, 3\], not \[7\]"):
        RendererStream(pinned_models, [7]).draw(match(1, 600), 0)
    with pytest.raises(InputError, match="even ticks"):
        RendererStream(pinned_models, [0]).draw(match(1, 600), 3)
