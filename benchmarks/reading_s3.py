"""One shuffled epoch from S3 with 30 ms added to each request, against the same dataset on the local disk.

python benchmarks/reading_s3.py [--segments 400] [--rounds 3]

The loader has one core; the S3 server and the delay proxy have the others. Every epoch starts with nothing cached in
the loader, and the wait for its first batch counts.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness.command_runs import record_combat, run_command, use_one_core
from harness.delay_proxy import delayed_port

from isoloom.datasets.loaders import ClipDataset, Loader, RendererDataset
from isoloom.datasets.storage.store import Store

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.s3_server import S3Server

DELAY_SECONDS = 0.03
MOST_BATCHES = 400
LOADERS: dict[str, Callable[[str], Loader]] = {
    "clips": lambda data: Loader(ClipDataset(data, 16, split=None), batch_size=2),
    "renderer": lambda data: Loader(RendererDataset(data, split=None), batch_size=4),
}


def epoch_rate(loader: Loader) -> float:
    start, samples = time.perf_counter(), 0
    for _, batch in zip(range(MOST_BATCHES), loader, strict=False):
        samples += len(batch["episode_id"])
    return samples / (time.perf_counter() - start)


def request_milliseconds(uri: str) -> float:
    store, times = Store(uri), []
    for _ in range(9):
        start = time.perf_counter()
        store.read_range("manifest.json", 0, 100)
        times.append(time.perf_counter() - start)
    return round(1000 * statistics.median(times), 1)


def measure(folder: Path, server: S3Server, port: int, segments: int, rounds: int) -> dict[str, Any]:
    local, remote = str(folder / "data"), server.uri("data", port=port)
    record_combat(folder, local, segments, "stored")
    run_command("tokenize", local, "--corpus", "renderer")
    bucket = Store(server.uri("data"))
    for key in Store(local).list():
        bucket.upload(key, Path(local, key))
    results: dict[str, Any] = {"request_milliseconds": request_milliseconds(remote)}
    for name, make in LOADERS.items():
        next(iter(make(local)))
        runs = [(epoch_rate(make(local)), epoch_rate(make(remote))) for _ in range(rounds)]
        results[name] = {
            "local_samples_per_second": round(statistics.median(run[0] for run in runs), 1),
            "s3_samples_per_second": round(statistics.median(run[1] for run in runs), 1),
            "s3_against_local": round(statistics.median(run[1] / run[0] for run in runs), 2),
        }
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--segments", type=int, default=400)
    parser.add_argument("--rounds", type=int, default=3, help="the figures are medians over these")
    options = parser.parse_args()
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores - {max(cores)} or cores)
    with (
        tempfile.TemporaryDirectory() as folder,
        S3Server() as server,
        delayed_port(server.port, DELAY_SECONDS) as port,
    ):
        os.sched_setaffinity(0, cores)
        use_one_core()
        print(json.dumps(measure(Path(folder), server, port, options.segments, options.rounds), indent=1))


if __name__ == "__main__":
    main()
