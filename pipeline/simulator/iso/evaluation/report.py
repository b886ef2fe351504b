"""Runs every measurement that is particular to the game."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from .....engine_bridge.iso.engine import IsoEngine
from .....engine_bridge.iso.geometry import TICK_RATE
from .....engine_bridge.iso.looks import ENVIRONMENTS
from .....engine_bridge.learned import identify
from .....engine_bridge.registry import load_engine
from ....console import waiting, warn
from ....previews.clips import encode_clip, side_by_side
from ....report_page import Media, Section
from ...data import Samples
from ...report import Effort
from ...stored import NAME, StoredSimulator
from .adherence import measure_adherence
from .free_running import Run, measure_runs, play_runs
from .one_step import score_corpus, score_human_play, score_random_input
from .sections import sections_of, summary_text

CLIP_SECONDS = 12
CLIP_SIZE = (480, 360)


def measure(
    stored: StoredSimulator, models: Path, samples: Samples, effort: Effort
) -> tuple[dict[str, Any], list[Section], str]:
    """The figures, the page's sections, and a few lines of text."""
    dataset = samples.corpus.dataset
    options = dataset.manifest.engine_options
    if options.learned:
        warn(f"Models played the episodes of {dataset.store.uri}, so the one-step labels may not be the engine's.")
    engine = IsoEngine(options)
    learned = load_engine(engine.spec.name, replace(options, learned=identify(models, {NAME: ""}), models=str(models)))
    assert isinstance(learned, IsoEngine)

    figures = score_corpus(stored.network, samples, engine.rules, effort.samples)
    figures["random_input"] = score_random_input(stored.network, engine, 2 * effort.runs)
    figures["human_play"] = score_human_play(stored.network, dataset, engine, effort.samples)
    figures["transfer"] = _transfer(stored, figures["environments"])
    runs = play_runs(engine, learned, effort.runs, effort.seconds)
    figures["free_running"] = measure_runs(runs, engine)
    figures["adherence"] = measure_adherence(dataset, engine, learned, [run.engine for run in runs], effort.branches)
    return figures, sections_of(figures, _clips(engine, runs[: effort.clips])), summary_text(figures)


def _transfer(stored: StoredSimulator, environments: dict[str, Any]) -> dict[str, Any] | None:
    held_out = stored.card.details.get("holdout_environment")
    return {"environment": held_out, **environments[held_out]} if held_out in environments else None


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
