"""Runs every measurement of the simulator, and writes the report."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from .....datasets.reader import Dataset, open_dataset
from .....engine_bridge.iso.engine import IsoEngine
from .....engine_bridge.iso.geometry import TICK_RATE
from .....engine_bridge.iso.looks import ENVIRONMENTS
from .....engine_bridge.learned import identify
from ....console import waiting, warn
from ....held_out import require_test_segments
from ....previews.clips import encode_clip, side_by_side
from ....report_page import Media, report_folder, write_evaluation
from ....world.engine import LearnedEngine
from ...stored import NAME, StoredSimulator, load_simulator, open_samples
from .adherence import measure_adherence
from .free_running import Run, measure_runs, play_runs
from .one_step import score_corpus, score_human_play, score_random_input
from .sections import sections_of

CLIP_SECONDS = 12
CLIP_SIZE = (480, 360)


@dataclass(frozen=True)
class Effort:
    samples: int
    runs: int
    seconds: int
    branches: int
    clips: int


def evaluate_simulator(data: str, models: Path, out: Path | None, device: str, effort: Effort) -> dict[str, Any]:
    dataset, stored = open_dataset(data), load_simulator(models, device)
    require_test_segments(dataset)
    samples = open_samples(dataset, stored.settings, "test")
    stored.card.require_vocabulary(samples.vocabulary)
    folder, options = report_folder(models, NAME, out), dataset.manifest.engine_options
    if options.learned:
        warn(f"Models played the episodes of {dataset.store.uri}, so the one-step labels may not be the engine's.")
    engine = IsoEngine(options)
    learned = LearnedEngine(replace(options, learned=identify(models, {NAME: ""}), models=str(models)))

    figures = score_corpus(stored.network, samples, engine.rules, effort.samples)
    figures["random_input"] = score_random_input(stored.network, engine, 2 * effort.runs)
    figures["human_play"] = score_human_play(stored.network, dataset, engine.rules, effort.samples)
    figures["transfer"] = _transfer(stored, figures["environments"])
    runs = play_runs(engine, learned, effort.runs, effort.seconds)
    figures["free_running"] = measure_runs(runs, engine)
    figures["adherence"] = measure_adherence(dataset, engine, learned, [run.engine for run in runs], effort.branches)
    sections = sections_of(figures, _clips(engine, runs[: effort.clips]))
    return write_evaluation(folder, "The learned simulator", _facts(dataset, stored, figures), figures, sections)


def _transfer(stored: StoredSimulator, environments: dict[str, Any]) -> dict[str, Any] | None:
    held_out = stored.card.details.get("holdout_environment")
    return {"environment": held_out, **environments[held_out]} if held_out in environments else None


def _facts(dataset: Dataset, stored: StoredSimulator, figures: dict[str, Any]) -> dict[str, object]:
    progress = stored.card.progress
    return {
        "dataset": dataset.store.uri,
        "dataset_fingerprint": dataset.fingerprint[:16],
        "trained_on": stored.card.fingerprint[:16],
        "test_ticks": figures["samples"],
        "parameters": sum(weight.numel() for weight in stored.network.parameters()),
        "training_steps": progress["step"],
        "training_minutes": progress["seconds"] / 60,
        "training_cpu_minutes": progress["cpu_seconds"] / 60,
    }


def _clips(engine: IsoEngine, runs: Sequence[Run]) -> list[Media]:
    if not runs:
        return []
    with waiting("Drawing clips."):
        camera, clips = engine.camera(engine.make_art(), CLIP_SIZE), []
        for number, run in enumerate(runs, 1):
            ticks = range(min(CLIP_SECONDS * TICK_RATE, run.engine.ticks))
            films = zip(*(camera.film(record, 0, ticks) for record in (run.engine, run.followed)), strict=True)
            clip = encode_clip((side_by_side([view.pixels for view in views]) for views in films), TICK_RATE)
            place = ENVIRONMENTS[run.engine.tables["world"]["environment"][0]]
            clips.append(
                Media(f"match-{number}.mp4", clip, f"Match {number}, {place}: the engine, then the learned world.")
            )
        return clips
