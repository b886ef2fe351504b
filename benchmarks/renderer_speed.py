"""Frames a second that a trained renderer streams, decoder included, beside the same updates with nothing cached.

On a CPU it uses one core. Without --models it times the `tiny` preset with random weights, which cost the same.
"""

import argparse
import json
import statistics
import time

import numpy as np
import torch
from harness.command_runs import use_one_core

from isoloom.engine_bridge.iso.declaration import SPEC
from isoloom.engine_bridge.iso.engine import IsoEngine
from isoloom.engine_bridge.iso.prefix.live import recorded_prefixes
from isoloom.engine_bridge.protocol import EngineOptions
from isoloom.pipeline.renderer.blocks import solve
from isoloom.pipeline.renderer.codec.network import CHANNELS, IMAGE_TOKENS, Codec, to_bytes
from isoloom.pipeline.renderer.codec.stored import PRESETS as CODECS
from isoloom.pipeline.renderer.iso.network import RendererNetwork, Trail
from isoloom.pipeline.renderer.iso.prefix import INPUTS
from isoloom.pipeline.renderer.iso.streaming import Stream, for_inference, load_renderer
from isoloom.pipeline.renderer.presets import PRESETS as RENDERERS
from isoloom.pipeline.simulator.iso.free_running import match_on_test_map
from isoloom.pipeline.training.machine import Machine, choose_device

WARM_UP = 5
FIGHT_TICK = 200


def random_models(preset: str, machine: Machine) -> tuple[RendererNetwork, Codec]:
    """The codec is only for decoding."""
    network = RendererNetwork(RENDERERS[preset].network, SPEC.vocabulary)
    codec = Codec(CODECS[preset].network, features=CHANNELS).to(machine.device).eval()
    return for_inference(network, machine.device, machine.number_type("auto")), codec


def time_updates(network: RendererNetwork, codec: Codec, machine: Machine, views: int, updates: int) -> dict:
    """An update runs from a match's state to frames in the host's memory, so the tokenizer is included."""
    session = match_on_test_map(IsoEngine(EngineOptions()), 0, "speed")
    session.run(FIGHT_TICK + 2 * (WARM_UP + updates))
    record, stream = session.record(), Stream(network, codec, views, numbers=machine.number_type("auto"))
    ways = {"streaming": stream.draw, "uncached": lambda prefixes: _uncached(network, codec, machine, prefixes)}
    taken = {name: [] for name in ways}
    for update in range(WARM_UP + updates):
        for name, draw in ways.items():
            began, cpu_began = time.perf_counter(), time.process_time()
            draw(recorded_prefixes(record, range(views), FIGHT_TICK + 2 * update))
            taken[name].append((time.perf_counter() - began, time.process_time() - cpu_began))
    (wall, cpu), (slow, _) = (np.array(taken[name][WARM_UP:]).T * 1000 for name in ways)
    return {
        "device": torch.cuda.get_device_name(machine.device) if machine.device.type == "cuda" else "cpu",
        "size": codec.shape.size,
        "views": views,
        "parameters": sum(weight.numel() for weight in network.parameters()),
        "update_ms": {"median": statistics.median(wall), "p99": np.percentile(wall, 99), "cpu_mean": cpu.mean()},
        "frames_per_second_each_view": 2000 / wall.mean(),
        "speed_against_uncached": slow.mean() / wall.mean(),
    }


@torch.no_grad()
def _uncached(network: RendererNetwork, codec: Codec, machine: Machine, prefixes: dict) -> np.ndarray:
    prefix = {name: torch.as_tensor(prefixes[name][:, 0], device=machine.device) for name in INPUTS}
    history = torch.randn(len(prefix["mask"]), network.shape.history, IMAGE_TOKENS, CHANNELS, device=machine.device)
    trail = Trail(torch.zeros_like(history[:, :, 0, :2]), torch.ones_like(history[:, :, 0, 0], dtype=torch.bool))

    def denoise(noisy: torch.Tensor, now: torch.Tensor) -> torch.Tensor:
        return network(noisy, now, network.scene(prefix, trail), history)

    with machine.autocast():
        return to_bytes(codec.decode(solve(denoise, history[:, 0], network.shape))).cpu().numpy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", help="a folder of trained models")
    parser.add_argument("--preset", default="tiny", choices=RENDERERS, help="without --models")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--views", type=int, default=1, choices=range(1, 5))
    parser.add_argument("--updates", type=int, default=100)
    options = parser.parse_args()
    machine = Machine(choose_device(options.device))
    if machine.device.type == "cpu":
        use_one_core()
        torch.set_num_threads(1)
    if options.models:
        renderer = load_renderer(options.models, options.device)
        network, codec = renderer.network, renderer.codec.network
    else:
        network, codec = random_models(options.preset, machine)
    print(json.dumps(time_updates(network, codec, machine, options.views, options.updates), indent=2))


if __name__ == "__main__":
    main()
