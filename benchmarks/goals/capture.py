"""Capture on one core, end to end with files written, against ViZDoom and against our bare engine loop."""

import io
import itertools
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from harness.peers import vizdoom_jpeg_parquet, vizdoom_stepping
from harness.rounds import Rounds, rate
from PIL import Image

from isoloom.capture.driver import Capture, CaptureOptions
from isoloom.capture.plans.planning import make_plan
from isoloom.capture.recipes.loading import load_recipe
from isoloom.capture.recording import Recorder
from isoloom.datasets.reader import open_dataset
from isoloom.datasets.storage.commits import ShardSummary
from isoloom.datasets.storage.store import Store
from isoloom.engine_bridge.iso.codes import HERO_STYLES
from isoloom.engine_bridge.iso.engine import IsoEngine
from isoloom.engine_bridge.iso.rulebook import HERO_CLASSES
from isoloom.engine_bridge.protocol import EngineOptions, EpisodeSetup

RECIPE = 'frames = "{frames}"\n[[mix]]\nscenario = "full_roster_combat"\nsegments = 1_000_000\n'
SEGMENTS_INSPECTED = 64
MATCH_TICKS = 355
"""The length of an average episode of that scenario."""


class Recording:
    """Records the shards of one plan in their order, as a worker does."""

    def __init__(self, folder: Path, frames: str) -> None:
        folder.mkdir()
        (folder / "recipe.toml").write_text(RECIPE.format(frames=frames))
        self.store, plan = Store(str(folder / "data")), make_plan(load_recipe(str(folder / "recipe.toml")))
        self._recorder = Recorder(self.store, Capture(self.store, plan, CaptureOptions()).prepare(), plan)
        self._shards = plan.shards()
        self._recorder.warm_up()
        self.record_shard()

    def record_shard(self) -> ShardSummary:
        return self._recorder.record(next(self._shards))


def measure_capture(stored: Recording, state_only: Recording, seconds: float, count: int) -> dict[str, float]:
    engine, seeds = IsoEngine(EngineOptions()), itertools.count()
    rounds = Rounds(
        count,
        {
            "vizdoom_jpeg": lambda: vizdoom_jpeg_parquet(seconds),
            "stored": lambda: rate(lambda: stored.record_shard().frames, seconds),
            "vizdoom_stepping": lambda: vizdoom_stepping(seconds),
            "state_only": lambda: rate(lambda: state_only.record_shard().ticks, seconds),
            "bare_loop": lambda: bare_loop(engine, seeds, seconds / 2),
        },
    )
    living = _living_entities_per_tick(state_only.store)
    return {
        "stored_frames_per_second": rounds.median("stored"),
        "vizdoom_jpeg_frames_per_second": rounds.median("vizdoom_jpeg"),
        "vizdoom_ticks_per_second": rounds.median("vizdoom_stepping"),
        "stored_against_vizdoom_jpeg": rounds.ratio("stored", "vizdoom_jpeg"),
        "stored_against_vizdoom_stepping": rounds.ratio("stored", "vizdoom_stepping"),
        "state_ticks_per_second": rounds.median("state_only"),
        "state_against_vizdoom_stepping": rounds.ratio("state_only", "vizdoom_stepping"),
        "bare_loop_ticks_per_second": rounds.median("bare_loop"),
        "state_against_bare_loop": rounds.ratio("state_only", "bare_loop"),
        "living_entities_per_tick": living,
        "entity_steps_per_second": living * rounds.median("state_only"),
        **_inspect_frames(stored.store),
    }


def bare_loop(
    engine: IsoEngine, seeds: Iterator[int], seconds: float, clock: Callable[[], float] = time.perf_counter
) -> float:
    """Ticks a second inside the compiled loop of full matches. Setting a match up is not timed."""
    spent, ticks = 0.0, 0
    while spent < seconds:
        seed = next(seeds)
        session = engine.begin(EpisodeSetup(seed))
        heroes = [HERO_CLASSES[(seed + seat) % len(HERO_CLASSES)] for seat in range(4)]
        session.start_match(heroes, [HERO_STYLES[(seed + seat) % len(HERO_STYLES)] for seat in range(4)])
        start = clock()
        session.run(MATCH_TICKS)
        spent, ticks = spent + clock() - start, ticks + MATCH_TICKS
    return ticks / spent


def _inspect_frames(store: Store) -> dict[str, float]:
    dataset = open_dataset(store)
    segments = list(dataset.segments())
    moved, png_bytes = [], []
    for index in np.random.default_rng(0).choice(len(segments), min(SEGMENTS_INSPECTED, len(segments)), replace=False):
        clip = segments[index].clip()
        moved += np.diff(clip.cameras[0], axis=0).any(axis=1).tolist()
        png = io.BytesIO()
        Image.fromarray(clip.frames[0, index % len(clip.ticks)]).save(png, "PNG")
        png_bytes.append(png.tell())
    stored = sum(store.list("frames").values()) / sum(shard.summary.frames for shard in dataset.shards)
    return {
        "camera_moving_share": statistics.mean(moved),
        "bytes_per_frame": stored,
        "png_bytes_per_frame": statistics.mean(png_bytes),
        "bytes_against_png": stored / statistics.mean(png_bytes),
    }


def _living_entities_per_tick(store: Store) -> float:
    shard = open_dataset(store).shards[-1]
    health = shard.table("entities", ["hp"])["hp"].to_numpy()
    return np.count_nonzero(health) / shard.table("world", ["tick"]).num_rows
