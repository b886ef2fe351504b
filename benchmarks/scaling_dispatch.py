"""How many no-op shards a second one driver hands out, and whether its memory follows their number.

The workers share the driver's cores here, so the rate per second of the driver's own CPU is given too.

python benchmarks/scaling_dispatch.py [--shards 30000] [--workers N] [--address RAY]
"""

import argparse
import itertools
import json
import os
import time
from collections.abc import Iterator

import psutil

from isoloom.capture.plans.entry_plan import PlannedShard
from isoloom.capture.plans.planning import make_plan
from isoloom.capture.pool import open_pool
from isoloom.capture.recipes.loading import load_recipe


def nothing(shard: PlannedShard) -> PlannedShard:
    return shard


def agora2_shards() -> Iterator[PlannedShard]:
    plan = make_plan(load_recipe("agora2"))
    while True:
        yield from plan.shards()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shards", type=int, default=30_000)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--address")
    options = parser.parse_args()
    shards, driver = agora2_shards(), psutil.Process()
    with open_pool(options.workers, options.address) as pool:
        started: set[int] = set()
        for pid in pool.map(lambda _: os.getpid(), itertools.takewhile(lambda _: len(started) < pool.workers, shards)):
            started.add(pid)
        wall, cpu, memory = time.perf_counter(), time.process_time(), []
        for number, _ in enumerate(pool.map(nothing, itertools.islice(shards, options.shards)), 1):
            if number in (options.shards // 10, options.shards):
                memory.append(driver.memory_info().rss // 10**6)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    figures = {
        "workers": len(started),
        "shards": options.shards,
        "shards_per_second": round(options.shards / wall),
        "shards_per_driver_cpu_second": round(options.shards / cpu),
        "driver_mb": dict(zip(("after_a_tenth", "at_the_end"), memory, strict=True)),
    }
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
