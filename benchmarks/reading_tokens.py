"""The simulator corpus's loader against a small transformer's training step, and the live tokenizers, on one core.

python benchmarks/reading_tokens.py [--segments 2000] [--seconds 5]
"""

import argparse
import itertools
import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from harness.command_runs import record_combat, run_command, use_one_core

from isoloom.datasets.loaders import Loader, SimulatorDataset
from isoloom.datasets.reader import open_dataset
from isoloom.engine_bridge.iso.prefix.live import LivePrefixes
from isoloom.engine_bridge.iso.state import STATE_TABLES, state_from_rows
from isoloom.pipeline.world.live_tokens import History, LiveTokens

BATCH_SIZE, LAYERS, WIDTH = 64, 2, 64
PER_ENTITY = ("entities", "terrain", "neighbours", "nearby_effects")


def per_second(work: Callable[[], object], seconds: float) -> float:
    start, count = time.perf_counter(), 0
    while time.perf_counter() - start < seconds:
        work()
        count += 1
    return count / (time.perf_counter() - start)


def training_step(batch: dict[str, torch.Tensor]) -> Callable[[], None]:
    """Of a transformer over the entities' tokens alone, far smaller than any that is worth training."""
    tokens = torch.cat([batch[name].flatten(2) for name in PER_ENTITY], dim=2).float() / 64
    block = torch.nn.TransformerEncoderLayer(WIDTH, 4, 4 * WIDTH, dropout=0, batch_first=True)
    layers = (
        torch.nn.Linear(tokens.shape[2], WIDTH),
        torch.nn.TransformerEncoder(block, LAYERS),
        torch.nn.Linear(WIDTH, 14),
    )
    model = torch.nn.Sequential(*layers)
    optimizer = torch.optim.AdamW(model.parameters())

    def step() -> None:
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(
            model(tokens).flatten(0, 1), batch["outcomes"][..., 0].flatten().long()
        ).backward()
        optimizer.step()

    step()
    return step


def live_milliseconds(data: str, seconds: float) -> dict[str, float]:
    dataset = open_dataset(data)
    record = next(dataset.episodes()).record()
    level = record.maps[int(record.tables["world"]["map_id"][0])]
    ticks = [
        (state_from_rows(*(record.at(table.name, tick) for table in STATE_TABLES)), record.at("actions", tick))
        for tick in range(record.ticks // 2 * 2)[-16:]
    ]
    tokens, history = LiveTokens(dataset.engine(), 4), History()
    prefixes, again = LivePrefixes(), itertools.cycle(ticks)

    def one_tick() -> None:
        tokens.batch([(history, *next(again), level)])

    def four_views() -> None:
        for state, actions in ticks[:2]:
            prefixes.observe(state, level, actions)
        prefixes.prefixes(record.players)

    return {
        "simulator_tick": round(1000 / per_second(one_tick, seconds), 2),
        "renderer_pair_for_four_players": round(1000 / per_second(four_views, seconds), 2),
    }


def measure(folder: Path, segments: int, seconds: float) -> dict[str, Any]:
    data = str(folder / "data")
    record_combat(folder, data, segments, "none")
    run_command("tokenize", data, "--corpus", "simulator")
    loader = Loader(SimulatorDataset(data), BATCH_SIZE)
    step = training_step(next(iter(loader)))
    loader.set_epoch(1)
    # Whole epochs, so that reading and decoding every chunk is counted.
    loaded = per_second(lambda: sum(1 for _ in loader), seconds) * len(loader.dataset)
    trained = per_second(step, seconds) * BATCH_SIZE
    return {
        "model": f"{LAYERS} layers of width {WIDTH}, batches of {BATCH_SIZE}",
        "loader_samples_per_second": round(loaded),
        "training_samples_per_second": round(trained),
        "loader_against_training": round(loaded / trained, 1),
        "live_milliseconds": live_milliseconds(data, seconds / 4),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--segments", type=int, default=2000)
    parser.add_argument("--seconds", type=float, default=5, help="for each measurement")
    options = parser.parse_args()
    use_one_core()
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(measure(Path(folder), options.segments, options.seconds), indent=1))


if __name__ == "__main__":
    main()
