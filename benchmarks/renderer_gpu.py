"""Everything that the renderer needs a GPU for: trains and evaluates `small` at 640x480, runs training steps of
`agora2`, and times four views of `agora2` with its decoder. Run it again to resume.
"""

import argparse
import json
import shutil
import sys
import time
from pathlib import Path

import torch
from renderer_speed import random_models, time_updates

from isoloom.engine_bridge.errors import IsoloomError
from isoloom.pipeline.renderer.codec.training import train_codec
from isoloom.pipeline.renderer.iso.latents import Workers
from isoloom.pipeline.renderer.iso.report import Effort, evaluate_renderer
from isoloom.pipeline.renderer.iso.training import train_renderer
from isoloom.pipeline.training.machine import Machine, choose_device
from isoloom.pipeline.training.request import TrainingRequest

BUDGET_MS = 1000 / 15
CODEC_SHARE = 0.3


def run(options: argparse.Namespace) -> dict:
    machine, models, large = Machine(choose_device(options.device)), options.out / "small", options.out / "large"
    small_preset, large_preset = ("tiny", "tiny") if options.rehearse else ("small", "agora2")
    result, began = {}, time.monotonic()

    def keep(name: str, figures: dict) -> None:
        nonlocal began
        result[name], began = figures | {"part_seconds": time.monotonic() - began}, time.monotonic()
        if machine.device.type == "cuda":
            result[name]["peak_gpu_bytes"] = torch.cuda.max_memory_allocated()
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats()
        options.out.mkdir(parents=True, exist_ok=True)
        (options.out / "result.json").write_text(json.dumps(result, indent=2))

    def request(out: Path, preset: str, **budget: float) -> TrainingRequest:
        return TrainingRequest(options.data, out, preset, device=options.device, **budget)

    timing = time_updates(*random_models(large_preset, machine), machine, 4, 2 if options.rehearse else 100)
    keep("agora2_four_views", timing | {"within_budget": bool(timing["update_ms"]["p99"] <= BUDGET_MS)})
    keep("small_codec", train_codec(request(models, small_preset, minutes=options.minutes * CODEC_SHARE)))
    minutes = options.minutes * (1 - CODEC_SHARE)
    keep("small_renderer", train_renderer(request(models, small_preset, minutes=minutes), Workers()))
    effort = Effort(2, 4, 1, 1, 1, 1) if options.rehearse else Effort(30, 16, 3, 30, 3, 60)
    keep("small_evaluation", evaluate_renderer(options.data, models, None, options.device, effort))
    # Every codec's latents have one shape, so the large model can take its steps on those that are already cached.
    shutil.rmtree(large, ignore_errors=True)
    large.mkdir()
    for name in ("codec", "latents"):
        (large / name).symlink_to((models / name).resolve())
    keep("agora2_steps", train_renderer(request(large, large_preset, steps=options.steps), Workers()))
    shutil.rmtree(large)
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="a dataset with a renderer corpus")
    parser.add_argument("--out", type=Path, required=True, help="needs about 20 GB for a checkpoint of agora2")
    parser.add_argument("--minutes", type=float, default=30, help="of training for `small`, codec included")
    parser.add_argument("--steps", type=int, default=20, help="of training for `agora2`")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--rehearse", action="store_true", help="put `tiny` in both presets' places, to try the script")
    try:
        print(json.dumps(run(parser.parse_args()), indent=2))
    except IsoloomError as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
