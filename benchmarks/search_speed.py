"""How fast an entry with `where` searches play on one core, against the bare engine loop. The goal is half as fast.

Both are timed in CPU seconds, on maps that are already generated. The search's include DuckDB's process, and cutting,
proving and writing what it keeps. Its ticks are only those that it needed: up to the end of each play with a find.

python benchmarks/search_speed.py [--seconds 10] [--rounds 3]
"""

import argparse
import itertools
import json
import tempfile
import time
from pathlib import Path

from find_speed import KNOCKED
from goals.capture import bare_loop
from harness.command_runs import use_one_core
from harness.rounds import Rounds

from isoloom.capture.driver import Capture, CaptureOptions
from isoloom.capture.estimates import cpu_seconds, searched_ticks
from isoloom.capture.plans.planning import make_plan
from isoloom.capture.recipes.loading import load_recipe
from isoloom.capture.recording import Recorder
from isoloom.datasets.reader import open_unlisted
from isoloom.datasets.storage.store import Store
from isoloom.engine_bridge.iso.engine import IsoEngine

RECIPE = 'frames = "none"\n[[mix]]\nscenario = "full_roster_combat"\nwhere = "knocked.sql"\nsegments = 1_000_000\n'


def measure(folder: Path, seconds: float, count: int) -> dict[str, float]:
    (folder / "knocked.sql").write_text(KNOCKED)
    (folder / "recipe.toml").write_text(RECIPE)
    store, plan = Store(str(folder / "data")), make_plan(load_recipe(str(folder / "recipe.toml")))
    recorder, shards = Recorder(store, Capture(store, plan, CaptureOptions()).prepare(), plan), plan.shards()
    engine, seeds, totals = IsoEngine(plan.engine_options), itertools.count(), {"ticks": 0, "finds": 0}
    list(recorder._engine.map_pool())
    recorder.record(next(shards))

    def search() -> float:
        start, recorded = cpu_seconds(), []
        while (spent := cpu_seconds() - start) < seconds:
            recorded.append(recorder.record(next(shards)))
        ticks = sum(searched_ticks(open_unlisted(store).shard(summary.name)) for summary in recorded)
        totals["ticks"] += ticks
        totals["finds"] += sum(summary.segments for summary in recorded)
        return ticks / spent

    rounds = Rounds(count, {"search": search, "bare": lambda: bare_loop(engine, seeds, seconds / 2, time.process_time)})
    return {
        "search_ticks_per_second": round(rounds.median("search")),
        "bare_loop_ticks_per_second": round(rounds.median("bare")),
        "search_against_bare_loop": round(rounds.ratio("search", "bare"), 3),
        "ticks_per_find": round(totals["ticks"] / totals["finds"]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=10, help="of searching in each round")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    use_one_core()
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(measure(Path(folder), options.seconds, options.rounds), indent=1))


if __name__ == "__main__":
    main()
