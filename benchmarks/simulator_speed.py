"""The learned world's ticks a second, and the simulator's loader against its training step, on one core.

python benchmarks/simulator_speed.py --models MODELS [--seconds 60] [--segments 4000] [--steps 60]
"""

import argparse
import itertools
import json
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from harness.command_runs import record_combat, run_command, use_one_core

from isoloom.datasets.reader import open_dataset
from isoloom.engine_bridge.iso.geometry import TICK_RATE
from isoloom.engine_bridge.learned import parts_in
from isoloom.pipeline.simulator.data import Samples
from isoloom.pipeline.simulator.iso.free_running import match_on_test_map
from isoloom.pipeline.simulator.presets import PRESETS
from isoloom.pipeline.simulator.training import SimulatorTask, card_of
from isoloom.pipeline.training.learner import Learner
from isoloom.pipeline.training.machine import Machine
from isoloom.pipeline.world.engine import learned_engine


def time_world(models: Path, parts: list[str], seconds: int) -> dict[str, float]:
    """A full match, with 20 entities, stepped one tick at a time as a server would."""
    engine = learned_engine(models, parts)
    match_on_test_map(engine, 1, "warm-up").run(TICK_RATE)
    session, times, cpu_began = match_on_test_map(engine, 0, "speed"), [], time.process_time()
    for _ in range(seconds * TICK_RATE):
        began = time.perf_counter()
        session.run(1)
        times.append(time.perf_counter() - began)
    return {
        "ticks_per_second": round(len(times) / sum(times), 1),
        "ticks_per_cpu_second": round(len(times) / (time.process_time() - cpu_began), 1),
        "p99_ms": round(1000 * float(np.percentile(times, 99)), 1),
    }


def time_training(data: Path, preset: str, steps: int) -> dict[str, float]:
    """CPU time, which includes the loader's reading threads. The loader, which also prepares each batch, is timed
    over a whole epoch."""
    settings, dataset, machine = PRESETS[preset], open_dataset(data), Machine(torch.device("cpu"))
    samples = Samples(dataset, settings, "train")
    task = SimulatorTask(samples, settings, card_of(samples, settings), machine)
    learner = Learner(task.model, (), settings.training, machine)
    loader = task.batches(task.stages[0])
    batches = list(itertools.islice(loader, steps + 1))
    loader.set_epoch(loader.epoch + 1)
    began = time.process_time()
    loading = sum(1 for _ in loader) / (time.process_time() - began)
    for step, batch in enumerate(batches):
        if step == 1:
            began = time.process_time()
        learner.update(task.loss(batch, task.stages[0])[0], 1e-3, step)
    stepping = (len(batches) - 1) / (time.process_time() - began)
    rates = {"loader_batches_per_second": loading, "steps_per_second": stepping, "loader_over_step": loading / stepping}
    return {name: round(rate, 2) for name, rate in rates.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=Path, required=True, help="with a simulator, and policies if there are any")
    parser.add_argument("--seconds", type=int, default=60, help="of game time")
    parser.add_argument("--segments", type=int, default=4000)
    parser.add_argument("--steps", type=int, default=60)
    options = parser.parse_args()
    use_one_core()
    torch.set_num_threads(1)
    choices = {"+".join(parts): parts for parts in (["simulator"], parts_in(options.models))}
    result: dict[str, Any] = {
        name: time_world(options.models, parts, options.seconds) for name, parts in choices.items()
    }
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "data")
        record_combat(Path(folder), str(data), options.segments, "none")
        run_command("tokenize", data, "--corpus", "simulator")
        steps = {"tiny": options.steps, "raw": options.steps, "agora2": max(options.steps // 20, 1)}
        result["training"] = {preset: time_training(data, preset, count) for preset, count in steps.items()}
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
