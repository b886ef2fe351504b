"""Trains the flow transformer with no sketch, and scores it on test maps: one long run's curve, and the ablations.

docs/renderer.md has the design. Run it again to resume.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tomli_w
import torch
from matplotlib.figure import Figure
from PIL import Image

from isoloom.datasets.corpora.corpus import open_corpus
from isoloom.datasets.reader import open_dataset
from isoloom.pipeline.benchmark.pictures import psnr
from isoloom.pipeline.renderer.codec.stored import load_codec
from isoloom.pipeline.renderer.iso.latents import LatentCache, Workers, cache_latents
from isoloom.pipeline.renderer.iso.quality import film, held_out_clips, joined, mean_frame, through_codec
from isoloom.pipeline.renderer.iso.streaming import load_renderer
from isoloom.pipeline.training.checkpoints import WEIGHTS, has_model, read_card
from isoloom.pipeline.training.machine import Machine, choose_device

ISOLOOM = (sys.executable, "-c", "from isoloom.pipeline.cli import main; main()")
FRAMES, VIEWS_AT_ONCE, SHOWN, MARKS = 16, 32, 4, 8
FLOW = {
    "network": {"sketch_channels": 0},
    "stages": {"sketch": {"share": 0}, "first": {"share": 0}, "second": {"rate": 1.0}},
}
SKETCH_ALONE = {"stages": {"first": {"share": 0}, "second": {"share": 0}}, "training": {"learning_rate": 0.015}}
SKETCH_STEPS = 1_000
ARMS = {
    "prefix": {},
    "cross": {"network": {"conditioning": "cross"}},
    "pooled": {"network": {"conditioning": "pooled"}},
    "no_history_dropout": {"objective": {"history_dropout": 0.0}},
}
SEEDS = (0, 1)
PARTS = ("baselines", "ablations", "curve")
WAYS = {"streaming": "Streaming", "cold_start": "Cold start"}


class Run(NamedTuple):
    steps: int
    changes: dict


class Design(NamedTuple):
    preset: str
    ablation: Run
    long: Run


DESIGNS = {
    "cpu": Design(
        "tiny",
        Run(6_000, {"training": {"learning_rate": 0.005}}),
        Run(30_000, {"training": {"learning_rate": 0.005}, "network": {"blocks": 4, "width": 128}}),
    ),
    "cuda": Design(
        "small",
        Run(
            4_000,
            {
                "training": {"learning_rate": 0.002},
                "network": {"blocks": 6, "width": 256, "heads": 4, "temporal_blocks": 2},
                "data": {"workers": 2},
            },
        ),
        Run(30_000, {"training": {"learning_rate": 0.002, "batch_size": 64}}),
    ),
}


class Experiment:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.machine = options, Machine(choose_device(options.device))
        self.design = DESIGNS[self.machine.device.type]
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
        finish(self.start("sketch_alone", Run(SKETCH_STEPS, SKETCH_ALONE)))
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
        """The arms of one seed train side by side."""
        scores: dict[str, list[dict]] = {name: [] for name in ARMS}
        for seed in SEEDS:
            shared = self.design.ablation, FLOW, {"training": {"seed": seed}}
            for run in [self.start(f"{name}-{seed}", *shared, arm) for name, arm in ARMS.items()]:
                finish(run)
            for name, own in scores.items():
                own.append(self.measure(self.options.out / f"{name}-{seed}"))
        return scores

    def curve(self) -> list[dict]:
        """Keeps the first checkpoint's weights in each part of the run, and scores them when it is over."""
        folder, run, is_running = self.options.out / "long", self.start("long", self.design.long, FLOW), True
        while is_running:
            time.sleep(1)
            is_running = run.poll() is None
            if has_model(folder, "renderer"):
                card = read_card(folder, "renderer")
                mark = self.folder(f"long/marks/{card.progress['step'] * MARKS // card.config['training']['steps']}")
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

    def start(self, name: str, run: Run, *changes: dict) -> subprocess.Popen:
        settings, folder, options = dict[str, dict](), self.folder(name), self.options
        for change in (run.changes, *changes):
            settings |= {group: settings.get(group, {}) | values for group, values in change.items()}
        (folder / "config.toml").write_text(tomli_w.dumps({"renderer": settings}))
        command = ["train", "renderer", options.data, "--out", folder, "--config", folder / "config.toml"]
        command += ["--preset", self.design.preset, "--steps", math.ceil(run.steps * options.share)]
        return subprocess.Popen([*ISOLOOM, *map(str, command), "--device", options.device], stdout=sys.stderr)

    def measure(self, folder: Path) -> dict:
        renderer = load_renderer(folder, self.options.device)
        figures = {name: renderer.card.progress[name] for name in ("step", "cpu_seconds", "figures")}
        figures["parameters"] = sum(weight.numel() for weight in renderer.network.parameters())
        for way in reversed(WAYS):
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


def finish(run: subprocess.Popen) -> None:
    if run.wait():
        sys.exit(f"This failed: isoloom {' '.join(run.args[len(ISOLOOM) :])}")


def plot(baselines: dict, ablations: dict, curve: list[dict]) -> Figure:
    figure = Figure((12, 4), layout="constrained")
    left, right = figure.subplots(1, 2, sharey=True)
    for shift, (way, title) in zip((-0.08, 0.08), WAYS.items(), strict=True):
        left.plot([mark["step"] for mark in curve], [mark[way]["psnr"] for mark in curve], "o-", label=title)
        runs = [(place + shift, run[way]["psnr"]) for place, own in enumerate(ablations.values()) for run in own]
        right.plot(*zip(*runs, strict=True), "o")
    for name, score in (baselines | {"sketch_alone": baselines["sketch_alone"]["streaming"]}).items():
        left.annotate(name.replace("_", " "), (0, score["psnr"]), (0, 2), textcoords="offset points", color="grey")
        for axes in (left, right):
            axes.axhline(score["psnr"], color="grey", linestyle=":")
    left.set(title="The long run", xlabel="Steps", ylabel="PSNR on test maps")
    left.legend(loc="center right")
    right.set_title("The ablations: a dot for each seed")
    right.set_xticks(range(len(ablations)), [name.replace("_", " ") for name in ablations])
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="a dataset, as of recipes/renderer_gpu.toml")
    parser.add_argument("--models", type=Path, default=Path("models"), help="a folder with a trained codec")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    parser.add_argument("--share", type=float, default=1, help="of the design's steps")
    parser.add_argument("--clips", type=int, default=64)
    parser.add_argument("--device", default="auto")
    options = parser.parse_args()
    experiment, paths = Experiment(options), {part: options.out / f"{part}.json" for part in PARTS}
    for part in options.only:
        paths[part].write_text(json.dumps(getattr(experiment, part)()) + "\n")
        print(f"Wrote {paths[part]}")
    if all(path.exists() for path in paths.values()):
        figure = plot(*(json.loads(path.read_bytes()) for path in paths.values()))
        figure.savefig(options.out / "plot.png", dpi=100, metadata={"Software": None})


if __name__ == "__main__":
    main()
