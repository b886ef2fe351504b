"""How many ticks of full-roster combat `isoloom find` searches in a second on one core, and in how much memory.

It records a dataset and one ten times its size. Each search is a fresh process, and DuckDB's memory is counted in. One
query has moments, whose views must be checked, and the other has none. The peer is DuckDB alone on the same files.

python benchmarks/find_speed.py [--segments 6000]
"""

import argparse
import contextlib
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb
import psutil
from harness.command_runs import record_combat, use_one_core

KNOCKED = "SELECT episode_id, tick, entity_id, kind FROM entities WHERE branch = 'knockback_blocked' AND slow > 0"
QUERIES = {"with_moments": KNOCKED, "scan_alone": f"{KNOCKED} + 250"}
ISOLOOM = [sys.executable, "-c", "from isoloom.pipeline.cli import main; main()"]


def measure(data: Path, query: Path) -> dict[str, float]:
    """The fastest of a few runs: start-up is subtracted, and it varies by as much as the scan takes."""
    return min((_run(data, query) for _ in range(4)), key=lambda run: run["seconds"])


def _run(data: Path, query: Path) -> dict[str, float]:
    start, peak = time.perf_counter(), 0
    with subprocess.Popen([*ISOLOOM, "find", data, query, "--json"], stdout=subprocess.PIPE) as command:
        process = psutil.Process(command.pid)
        while command.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children())))
            time.sleep(0.05)
        seconds = time.perf_counter() - start
        found = json.loads(command.communicate()[0])
    ticks = found["searched"]["ticks"]
    return {"ticks": ticks, "moments": found["moments"], "seconds": round(seconds, 2), "peak_mb": round(peak / 1e6)}


def peer_seconds(data: Path) -> float:
    """With no checksums, no sandbox, and nothing about moments or views."""
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.read_parquet(str(data / "entities" / "*.parquet")).create_view("entities")
        start = time.perf_counter()
        connection.execute(KNOCKED).fetchall()
        return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--segments", type=int, default=6_000, help="in the smaller dataset")
    segments = parser.parse_args().segments
    use_one_core()
    with tempfile.TemporaryDirectory() as name:
        folder, results = Path(name), {}
        for size, count in (("small", segments), ("large", 10 * segments)):
            record_combat(folder, str(folder / size), count, "none")
        for kind, sql in QUERIES.items():
            (folder / "query.sql").write_text(sql)
            small, large = (measure(folder / size, folder / "query.sql") for size in ("small", "large"))
            rate = (large["ticks"] - small["ticks"]) / (large["seconds"] - small["seconds"])
            peer = large["ticks"] / peer_seconds(folder / "large")
            results[kind] = {"small": small, "large": large, "ticks_a_second_after_starting": round(rate)}
            results[kind]["against_duckdb_alone"] = round(rate / peer, 2)
    print(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
