"""The DINOv2 codec beside the convolutional one, the three conditioning variants, and history dropout on and off.

Within each comparison, every model has the `tiny` preset's size, the same steps and the same data. The renderers
compared have no sketch, which would do their work for them. Run it again to resume.
"""

import argparse
import json
from pathlib import Path

import tomli_w
import torch

from isoloom.pipeline.evaluation.renderer.report import Effort, evaluate_codec, evaluate_renderer
from isoloom.pipeline.training.codec.latents import Workers
from isoloom.pipeline.training.codec.task import train_codec
from isoloom.pipeline.training.order import TrainingOrder
from isoloom.pipeline.training.renderer.task import train_renderer

PARTS = ("codecs", "conditioning", "history_dropout")
CODEC_FRAMES, RENDERER_FRAMES = 2, 8
ONE_STAGE = {"sketch": {"share": 0}, "first": {"share": 0}, "second": {"rate": 1.0}}


def order(options: argparse.Namespace, name: str, model: str, settings: dict, **more: object) -> TrainingOrder:
    folder = options.out / name
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.toml").write_text(tomli_w.dumps({model: settings}))
    return TrainingOrder(options.data, folder, config=folder / "config.toml", device=options.device, **more)


def figures(run: dict, report: dict) -> dict:
    scores = {"psnr": report["psnr"], "psnr_in_boxes": report["entity_boxes"]["psnr"], "ssim": report["ssim"]}
    return {"steps": run["steps"], "training_cpu_seconds": run["cpu_seconds"], **scores}


def codec(options: argparse.Namespace, kind: str) -> dict:
    settings = {
        "network": {"kind": kind, "encoder": options.encoder, "encoder_blocks": 1},
        "training": {"batch_size": 2, "learning_rate": 1e-3},
        "data": {"solving_pairs": options.solving_pairs},
    }
    asked = order(options, kind, "codec", settings, steps=options.codec_steps)
    run = train_codec(asked)
    return figures(run, evaluate_codec(options.data, asked.out, None, options.device, options.clips, CODEC_FRAMES))


def renderer(options: argparse.Namespace, name: str, settings: dict) -> dict:
    asked = order(options, name, "renderer", settings | {"training": {"batch_size": 4}}, steps=options.steps)
    for shared in ("codec", "latents"):
        if not (asked.out / shared).exists():
            (asked.out / shared).symlink_to((options.models / shared).resolve())
    run, effort = train_renderer(asked, Workers()), Effort(options.clips, RENDERER_FRAMES, 1, 0, 0, 1)
    return figures(run, evaluate_renderer(options.data, asked.out, None, options.device, effort))


def conditioning(options: argparse.Namespace) -> dict:
    networks = {kind: {"conditioning": kind, "sketch_channels": 0} for kind in ("prefix", "cross", "pooled")}
    return {
        name: renderer(options, name, {"network": network, "stages": ONE_STAGE})
        for name, network in (networks | {"prefix_and_sketch": {}}).items()
    }


def history_dropout(options: argparse.Namespace) -> dict:
    shared = {"network": {"sketch_channels": 0}, "stages": ONE_STAGE}
    return {
        name: renderer(options, f"dropout_{name}", shared | {"objective": {"history_dropout": share}})
        for name, share in (("on", 0.5), ("off", 0.0))
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="a dataset, as of recipes/renderer.toml")
    parser.add_argument("--models", type=Path, required=True, help="a trained codec and its latents, for the renderers")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    parser.add_argument("--steps", type=int, default=120, help="for each renderer")
    parser.add_argument("--codec-steps", type=int, default=12)
    parser.add_argument("--solving-pairs", type=int, default=24)
    parser.add_argument("--clips", type=int, default=8)
    parser.add_argument("--encoder", default="facebook/dinov2-small")
    parser.add_argument("--device", default="auto")
    options = parser.parse_args()
    torch.set_num_threads(1)
    parts = {
        "codecs": lambda: {kind: codec(options, kind) for kind in ("conv", "dinov2")},
        "conditioning": lambda: conditioning(options),
        "history_dropout": lambda: history_dropout(options),
    }
    print(json.dumps({name: parts[name]() for name in options.only}, indent=2))


if __name__ == "__main__":
    main()
