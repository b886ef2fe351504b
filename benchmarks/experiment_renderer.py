"""Trains the flow transformer with no sketch, and scores it on test maps: one long run's curve, and the ablations.

`codecs` compares the DINOv2 codec with the convolutional one instead. Run it again to resume.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tomli_w
import torch
from PIL import Image

from isoloom.datasets.corpora.corpus import open_corpus
from isoloom.datasets.reader import open_dataset
from isoloom.pipeline.benchmark.pictures import psnr
from isoloom.pipeline.renderer.codec.stored import load_codec
from isoloom.pipeline.renderer.iso.latents import LatentCache, Workers, cache_latents
from isoloom.pipeline.renderer.iso.quality import film, held_out_clips, joined, mean_frame, through_codec
from isoloom.pipeline.renderer.iso.report import evaluate_codec
from isoloom.pipeline.renderer.iso.streaming import load_renderer
from isoloom.pipeline.training.checkpoints import WEIGHTS, has_model, read_card
from isoloom.pipeline.training.machine import Machine, choose_device

ISOLOOM = (sys.executable, "-c", "from isoloom.pipeline.cli import main; main()")
FRAMES, VIEWS_AT_ONCE, SHOWN, MARKS = 16, 32, 4, 8
FLOW = {
    "network": {"sketch_channels": 0},
    "stages": {"sketch": {"share": 0}, "first": {"share": 0}, "second": {"rate": 1.0}},
    "data": {"workers": 2},
}
SKETCH_ALONE = {"stages": {"first": {"share": 0}, "second": {"share": 0}}, "training": {"learning_rate": 0.015}}
ABLATED = {"network": {"blocks": 6, "width": 256, "heads": 4, "temporal_blocks": 2}}
"""In place of `small`'s shape, so that five runs fit the time of one."""
ARMS = {
    "prefix": {},
    "prefix_other_seed": {"training": {"seed": 1}},
    "cross": {"network": {"conditioning": "cross"}},
    "pooled": {"network": {"conditioning": "pooled"}},
    "no_history_dropout": {"objective": {"history_dropout": 0.0}},
}


class Experiment:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.machine = options, Machine(choose_device(options.device))
        self.dataset, self.codec = open_dataset(options.data), load_codec(options.models, self.machine.device)
        # Runs that share the cache side by side must find it full.
        corpus, cache = open_corpus(self.dataset, "renderer"), LatentCache(options.models, self.codec.digest)
        every = {shard: range(len(corpus.chunks(shard))) for shard in corpus.parts}
        cache_latents(self.dataset, options.models, cache, every, self.machine, Workers())
        self.clips = held_out_clips(self.dataset, options.clips, FRAMES, self.codec.settings.network.size)
        self.prefixes = [clip.prefixes() for clip in self.clips]
        self.show("truth", [clip.frames for clip in self.clips])

    def baselines(self) -> dict:
        """The sketch alone is a table of learned stamps, with the same inputs and codec as the transformer."""
        finish(self.start("sketch_alone", [SKETCH_ALONE], "--steps", self.options.sketch_steps))
        mean, decoded = mean_frame(self.dataset, self.codec.settings.network.size), self.decoded()
        return {
            "codec": self.score(decoded),
            "mean_frame": self.score([mean] * len(self.clips)),
            "sketch_alone": self.measure(self.options.out / "sketch_alone"),
        }

    def decoded(self) -> list[np.ndarray]:
        self.show("codec", decoded := [through_codec(self.codec, clip.frames) for clip in self.clips])
        return decoded

    def ablations(self) -> dict:
        """The arms train side by side, for the same steps."""
        shared = [FLOW, ABLATED if self.options.preset == "small" else {}, {"training": {"checkpoint_seconds": 600}}]
        runs = [self.start(name, [*shared, arm], "--steps", self.options.steps) for name, arm in ARMS.items()]
        for run in runs:
            finish(run)
        return {name: self.measure(self.options.out / name) for name in ARMS}

    def curve(self) -> list[dict]:
        """Keeps the weights of each checkpoint, and scores them when the run is over."""
        folder, minutes = self.options.out / "long", self.options.minutes
        training = {"batch_size": self.options.batch_size, "checkpoint_seconds": 60 * minutes / MARKS}
        run = self.start("long", [FLOW, {"training": training, "data": {"workers": 4}}], "--minutes", minutes)
        is_running = True
        while is_running:
            time.sleep(1)
            is_running = run.poll() is None
            if has_model(folder, "renderer"):
                mark = self.folder(f"long/marks/{read_card(folder, 'renderer').progress['step']:08}")
                if not has_model(mark, "renderer"):
                    (mark / "renderer").mkdir(exist_ok=True)
                    os.link(folder / "renderer" / WEIGHTS, mark / "renderer" / WEIGHTS)
        finish(run)
        return [self.measure(mark) for mark in sorted((folder / "marks").iterdir())]

    def folder(self, name: str) -> Path:
        folder = self.options.out / name
        folder.mkdir(parents=True, exist_ok=True)
        for shared in ("codec", "latents"):
            if not (folder / shared).exists():
                (folder / shared).symlink_to((self.options.models / shared).resolve())
        return folder

    def start(self, name: str, changes: Sequence[dict], *budget: object) -> subprocess.Popen:
        settings = {"training": {"learning_rate": self.options.learning_rate}}
        for change in changes:
            settings |= {group: settings.get(group, {}) | values for group, values in change.items()}
        return start(self.options, "renderer", self.folder(name), settings, "--preset", self.options.preset, *budget)

    def measure(self, folder: Path) -> dict:
        renderer = load_renderer(folder, self.options.device)
        figures = {name: renderer.card.progress[name] for name in ("step", "seconds", "figures")}
        figures["parameters"] = sum(weight.numel() for weight in renderer.network.parameters())
        for way in ("cold_start", "streaming"):
            drawn = []
            for first in range(0, len(self.clips), VIEWS_AT_ONCE):
                group = self.prefixes[first : first + VIEWS_AT_ONCE]
                drawn += list(film(renderer.stream(len(group), first, graph=False), joined(group), way == "cold_start"))
            figures[way] = self.score(drawn)
        self.show(folder.name, drawn)
        return figures

    def score(self, drawn: Sequence[np.ndarray]) -> dict:
        """PSNR as `eval renderer` takes it, and each clip's, for comparing two models on the same clips."""
        errors, boxed = [], []
        for frames, clip in zip(drawn, self.clips, strict=True):
            mine, truth, inside = (torch.from_numpy(each).to(self.machine.device) for each in (frames, *clip[-2:]))
            squares = ((mine.float() - truth) / 255).square().mean(-1)
            errors.append(float(squares.mean()))
            boxed.append((float(squares[inside].sum()), int(inside.sum())))
        in_boxes = psnr(np.divide(*np.sum(boxed, 0)))
        return {"psnr": psnr(np.mean(errors)), "in_boxes": in_boxes, "clips": [round(psnr(each), 2) for each in errors]}

    def show(self, name: str, drawn: Sequence[np.ndarray]) -> None:
        self.options.out.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.hstack([frames[-1] for frames in drawn[:SHOWN]])).save(self.options.out / f"{name}.png")


def start(options: argparse.Namespace, model: str, folder: Path, settings: dict, *more: object) -> subprocess.Popen:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.toml").write_text(tomli_w.dumps({model: settings}))
    command = ("train", model, options.data, "--out", folder, "--config", folder / "config.toml", *more)
    return subprocess.Popen([*ISOLOOM, *map(str, command), "--device", options.device], stdout=sys.stderr)


def finish(run: subprocess.Popen) -> None:
    if run.wait():
        sys.exit(f"This failed: isoloom {' '.join(run.args[len(ISOLOOM) :])}")


def codec(options: argparse.Namespace, kind: str) -> dict:
    settings = {
        "network": {"kind": kind, "encoder": options.encoder, "encoder_blocks": 1},
        "training": {"batch_size": 2, "learning_rate": 1e-3},
        "data": {"solving_pairs": 24},
    }
    finish(start(options, "codec", options.out / kind, settings, "--steps", options.codec_steps))
    report = evaluate_codec(options.data, options.out / kind, None, options.device, options.clips, 2)
    return {"psnr": report["psnr"], "in_boxes": report["entity_boxes"]["psnr"], "ssim": report["ssim"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="a dataset, as of recipes/renderer_gpu.toml")
    parser.add_argument("--models", type=Path, default=Path("models"), help="a trained codec, for the renderers")
    parser.add_argument("--out", type=Path, required=True)
    parts = ("baselines", "ablations", "curve")
    parser.add_argument("--only", choices=(*parts, "codecs"), nargs="+", default=parts)
    parser.add_argument("--preset", default="small")
    parser.add_argument("--learning-rate", type=float, default=0.002)
    parser.add_argument("--minutes", type=float, default=8, help="for the curve")
    parser.add_argument("--batch-size", type=int, default=64, help="for the curve")
    parser.add_argument("--steps", type=int, default=4000, help="for each ablation")
    parser.add_argument("--sketch-steps", type=int, default=1000)
    parser.add_argument("--codec-steps", type=int, default=12)
    parser.add_argument("--clips", type=int, default=64)
    parser.add_argument("--encoder", default="facebook/dinov2-small")
    parser.add_argument("--device", default="auto")
    options = parser.parse_args()
    experiment = Experiment(options) if set(options.only) & set(parts) else None
    for part in options.only:
        is_codecs = part == "codecs"
        result = (
            {kind: codec(options, kind) for kind in ("conv", "dinov2")} if is_codecs else getattr(experiment, part)()
        )
        (options.out / f"{part}.json").write_text(json.dumps(result, indent=1))
        print(f"Wrote {options.out / part}.json")


if __name__ == "__main__":
    main()
