import numpy as np
import pytest
import torch

from isoloom.engine_bridge.errors import InputError
from isoloom.engine_bridge.iso.declaration import SPEC
from isoloom.engine_bridge.iso.picture.window import camera_corners
from isoloom.engine_bridge.iso.prefix import fields
from isoloom.engine_bridge.iso.prefix.live import recorded_prefixes
from isoloom.pipeline.renderer.blocks import RendererShape, solve
from isoloom.pipeline.renderer.codec.network import Codec
from isoloom.pipeline.renderer.codec.stored import PRESETS as CODECS
from isoloom.pipeline.renderer.iso.network import RendererNetwork, Trail
from isoloom.pipeline.renderer.iso.prefix import INPUTS, token_range
from isoloom.pipeline.renderer.iso.streaming import Stream, cloned, for_inference, tensors_in
from isoloom.pipeline.renderer.presets import PRESETS

START, PAIRS, PLAYERS = 20, 4, (0, 1)


def random_network(**changes):
    """No layer is left at its silent start, so every path matters."""
    torch.manual_seed(0)
    shape = {"blocks": 2, "width": 32, "heads": 2, "expansion": 1, "temporal_blocks": 2, "history": 2}
    network = RendererNetwork(RendererShape(**shape | {"solver_steps": 2} | changes), SPEC.vocabulary).eval()
    for weight in (*network.parameters(), network.reading):
        if not weight.any():
            weight.data.normal_(std=0.1)
    return network


@pytest.fixture(scope="module")
def network():
    return random_network()


@pytest.fixture(scope="module")
def codec():
    return Codec(CODECS["tiny"].network.model_copy(update={"patch": 4, "width": 8}), 96).eval()


@pytest.fixture
def prefixes(match):
    return recorded_prefixes(match, PLAYERS, START, PAIRS)


def streamed(stream, prefixes, pairs=range(PAIRS)):
    return torch.stack([(stream.draw(prefixes, pair), stream.latents)[1] for pair in pairs], 1)


def prefix_of(prefixes, pair):
    return {name: torch.from_numpy(prefixes[name][:, pair]) for name in INPUTS}


@torch.no_grad()
def recomputed(network, prefixes, match):
    """Everything anew at each solver step, with the camera's moves taken from the record."""
    ticks = START + 2 * np.arange(PAIRS)
    corners = torch.tensor(np.stack([np.stack(camera_corners(match, player, ticks), 1) for player in PLAYERS])).float()
    assert (corners[:, 0] != corners[:, -1]).any()
    generator, latents = torch.Generator().manual_seed(0), torch.zeros(len(PLAYERS), PAIRS, 300, 32)
    for pair in range(PAIRS):
        earlier = pair - 1 - torch.arange(network.shape.history)
        trail = Trail(corners[:, pair, None] - corners[:, earlier], (earlier >= 0).expand(len(PLAYERS), -1))
        scene, history = network.scene(prefix_of(prefixes, pair), trail, compact=False), latents[:, earlier]
        noise = torch.randn(len(PLAYERS), 300, 32, generator=generator)
        latents[:, pair] = solve(lambda x, t, s=scene, h=history: network(x, t, s, h), noise, network.shape)
    return latents


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"conditioning": "cross", "sketch_channels": 0, "normalized_attention": True},
        {"conditioning": "pooled", "sketch_channels": 0, "history": 1},
    ],
    ids=["prefix", "cross", "pooled"],
)
def test_cached_streaming_equals_the_uncached_computation(changes, codec, prefixes, match):
    network = random_network(**changes)
    cached = streamed(Stream(network, codec, len(PLAYERS)), prefixes)
    torch.testing.assert_close(cached, recomputed(network, prefixes, match), atol=2e-4, rtol=1e-4)


def test_a_pair_depends_on_earlier_ones_but_on_no_later_one_nor_on_another_view(network, codec, prefixes):
    before = streamed(Stream(network, codec, 2), prefixes)
    prefixes["map"][0, 2, ..., fields.MAP.names.index("light")] //= 2
    differs = (streamed(Stream(network, codec, 2), prefixes) != before).flatten(2).any(2)
    assert differs.tolist() == [[False, False, True, True], [False] * PAIRS]


@pytest.mark.parametrize("tick", [0, 1])
def test_a_cut_starts_that_view_cold(tick, network, codec, prefixes):
    by_hand, warm = Stream(network, codec, 2), streamed(Stream(network, codec, 2), prefixes, range(2))[:, 1]
    fields.CAMERA.named(prefixes["camera"])["cut"][0, 1, 0, tick] = 1
    cut = streamed(Stream(network, codec, 2), prefixes, range(2))[:, 1]
    by_hand.draw(prefixes, 3)  # Another past altogether.
    by_hand.draw(prefixes, 1)
    torch.testing.assert_close(cut[0], by_hand.latents[0])
    torch.testing.assert_close(cut[1], warm[1])
    assert not torch.allclose(cut[1], by_hand.latents[1], atol=1e-4)


def test_a_reset_forgets_only_the_views_named(network, codec, prefixes):
    streams = [Stream(network, codec, 2) for _ in range(2)]
    for past, stream in zip((0, 3), streams, strict=True):
        stream.draw(prefixes, past)
        stream.reset([1])
        stream.draw(prefixes, 1)
    assert torch.isclose(streams[0].latents, streams[1].latents, atol=1e-5).flatten(1).all(1).tolist() == [False, True]


def test_the_history_cache_does_not_grow(network, codec, prefixes):
    stream = Stream(network, codec, 2)
    shapes = [tensor.shape for tensor in tensors_in(stream._remembered)]
    assert stream.draw(prefixes).shape == (2, 2, 60, 80, 3)
    streamed(stream, prefixes)
    assert [tensor.shape for tensor in tensors_in(stream._remembered)] == shapes == [(2, 2, 600, 16)] * 4


def test_a_stream_refuses_another_number_of_views(network, codec, prefixes):
    with pytest.raises(InputError, match="draws 3 views, and was given 2"):
        Stream(network, codec, 3).draw(prefixes)


def test_streaming_in_bfloat16_stays_near_float32(codec, prefixes):
    exact = streamed(Stream(random_network(blocks=1, temporal_blocks=1), codec, 2), prefixes, range(2))
    narrowed = for_inference(random_network(blocks=1, temporal_blocks=1), torch.device("cpu"), torch.bfloat16)
    rough = streamed(Stream(narrowed, codec, 2, numbers=torch.bfloat16), prefixes, range(2))
    assert 0 < (rough - exact).std() < 0.02 * exact.std()


@torch.no_grad()
def test_what_a_cuda_graph_is_given_keeps_its_shapes(network, prefixes):
    trail = Trail(torch.zeros(2, 2, 2), torch.ones(2, 2, dtype=torch.bool))
    first = network.scene(prefix_of(prefixes, 0), trail, compact=False)
    prefixes["mask"][:, :, token_range(fields.ENTITIES)] = 0
    fixed, second = cloned(first), network.scene(prefix_of(prefixes, 3), trail, compact=False)
    for kept, given in zip(tensors_in(fixed), tensors_in(second), strict=True):
        kept.copy_(given)
    assert torch.equal(fixed.layout.prefix_used, second.layout.prefix_used)
    assert not torch.equal(fixed.layout.prefix_used, first.layout.prefix_used)


def test_activation_checkpointing_gives_the_same_gradients(prefixes):
    network, gradients = random_network(sketch_channels=0), []
    trail = Trail(torch.zeros(2, 2, 2), torch.ones(2, 2, dtype=torch.bool))
    noisy, history = torch.randn(2, 300, 32), torch.randn(2, 2, 300, 32)
    for recompute in (False, True):
        drawn = network(noisy, torch.ones(2), network.scene(prefix_of(prefixes, 0), trail), history, recompute)
        gradients.append(torch.autograd.grad(drawn.square().mean(), list(network.parameters())))
    torch.testing.assert_close(*gradients)


def test_agora2_has_the_reports_tokens_and_about_a_billion_parameters(network, prefixes):
    shape = PRESETS["agora2"].network
    with torch.device("meta"):
        large, codec = RendererNetwork(shape, SPEC.vocabulary), Codec(CODECS["agora2"].network, 6144)
        latents = codec.encode(torch.empty(1, 300, 6144))
        assert codec.decode(latents).shape == (1, 2, 480, 640, 3)
    assert latents.shape == (1, 15 * 20, 32)
    assert 0.8e9 <= sum(weight.numel() for weight in large.parameters()) <= 1.2e9
    assert (len(large.blocks), shape.width, shape.solver_steps) == (16, 2048, 5)
    assert sum(block.temporal is not None for block in large.blocks) == 5
    assert large.centres.shape[1] == 300
    assert [len(range(342)[token_range(array)]) for array in fields.PREFIX] == [144, 36, 160, 1, 1]
    assert network.tokens(prefix_of(prefixes, 0), compact=False).values.shape[1] == 342
