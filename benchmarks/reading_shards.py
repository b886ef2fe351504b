"""Opening a dataset of many shards, and finding an episode in it, on a local disk and in S3 with added latency.

The shards are copies of one real commit record under other names, since opening reads none of a shard's files.

python benchmarks/reading_shards.py [--shards 20000] [--latency 0.03]
"""

import argparse
import json
import sys
import tempfile
import time
import tracemalloc
from dataclasses import replace
from pathlib import Path

from harness.command_runs import record_combat
from harness.delay_proxy import delayed_port

from isoloom.datasets.reader import open_dataset
from isoloom.datasets.storage.commits import COMMITS, commit_key
from isoloom.datasets.storage.ledger import write_index
from isoloom.datasets.storage.store import Store

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.s3_server import S3Server

EPISODES_IN_A_SHARD = 200


def multiply(store: Store, shards: int) -> int:
    """Returns the id of a real episode, whose shard is the last in order."""
    commit = open_dataset(store).shards[0].commit
    for number in range(shards - 1):
        summary = replace(commit.summary, name=f"copy-{number}", entry="copy", first=number, digest=f"{number:064x}")
        ids = range(number * EPISODES_IN_A_SHARD, (number + 1) * EPISODES_IN_A_SHARD)
        store.write(commit_key(summary.name), replace(commit, summary=summary, episode_ids=list(ids)).to_bytes())
    write_index(store)
    return commit.episode_ids[0]


def measure(uri: str, episode_id: int) -> dict[str, float]:
    start = time.perf_counter()
    dataset = open_dataset(uri)
    opened = time.perf_counter()
    dataset.episode(episode_id)
    found = time.perf_counter()
    dataset.episode(episode_id)
    times = {"open": opened - start, "first_lookup": found - opened, "next_lookup": time.perf_counter() - found}
    return {f"{name}_seconds": round(seconds, 3) for name, seconds in times.items()}


def megabytes_held(uri: str) -> float:
    tracemalloc.start()
    dataset = open_dataset(uri)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    del dataset
    return round(held / 1e6, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shards", type=int, default=20_000)
    parser.add_argument("--latency", type=float, default=0.03, help="seconds added to each request")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, S3Server() as server:
        local, remote = Store(f"{folder}/data"), Store(server.uri("data"))
        record_combat(Path(folder), local.uri, 32, "none")
        episode_id = multiply(local, options.shards)
        list(remote.each(lambda key: remote.write(key, local.read(key)), local.list()))
        result = {"shards": len(remote.list(COMMITS)), "megabytes_held": megabytes_held(local.uri)}
        with delayed_port(server.port, options.latency) as port:
            times = {"local": measure(local.uri, episode_id), "s3": measure(server.uri("data", port=port), episode_id)}
    print(json.dumps(result | times, indent=1))


if __name__ == "__main__":
    main()
