"""Two Ray workers against one, with start-up apart, and whether time or memory creep over many episodes and shards.

python benchmarks/scaling_workers.py [--segments 768] [--episodes 2000]
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

from harness.watched_runs import Watched, commit_times, warm_up, watch

ENTRY = '[[mix]]\nname = "{name}"\nscenario = "{scenario}"\nsegments = {segments}\n'
SEGMENTS_IN_A_COMBAT = 32
EPISODES_IN_A_FIRST_SHARD = 16


def even_shards(folder: Path, scenario: str, shards: int, segments_each: int) -> Path:
    """An entry's shards grow, so shards of one size take an entry each."""
    entries = [ENTRY.format(name=f"part_{n}", scenario=scenario, segments=segments_each) for n in range(shards)]
    recipe = folder / f"{scenario}.toml"
    recipe.write_text("".join(entries))
    return recipe


def combat_rate(recipe: Path, data: Path, workers: int) -> dict[str, float]:
    """Stored 640x480 frames a second, from when each worker has had one shard until the last is committed."""
    launched = time.time()
    run = watch("capture", recipe, "--out", data, "--workers", workers)
    commits = commit_times(data)
    steady_from = commits[workers - 1][0]
    rate = sum(shard.frames for _, shard in commits[workers:]) / (commits[-1][0] - steady_from)
    return {
        "frames_per_second": round(rate),
        "seconds_to_first_commit": round(commits[0][0] - launched, 1),
        "seconds_in_all": round(run.seconds, 1),
        "worker_peak_mb": run.peak_mb("worker"),
    }


def tenth(run: Watched, commits: list, number: int) -> dict[str, float]:
    first, last = (max(0, len(commits) * edge // 10 - 1) for edge in (number, number + 1))
    start, stop = commits[first][0], commits[last][0]
    episodes = sum(shard.episodes for _, shard in commits[first + 1 : last + 1])
    memory = {f"{who}_mb": run.peak_mb(who, start, stop) for who in ("worker", "driver")}
    return {"ms_per_episode": round(1000 * (stop - start) / episodes, 2), **memory}


def creep(folder: Path, episodes: int) -> dict[str, object]:
    shards = episodes // EPISODES_IN_A_FIRST_SHARD
    recipe = even_shards(folder, "wall_push", shards, EPISODES_IN_A_FIRST_SHARD)
    run = watch("capture", recipe, "--out", folder / "many", "--workers", 1)
    commits = commit_times(folder / "many")
    early, late = tenth(run, commits, 1), tenth(run, commits, 9)
    return {
        "episodes": run.result["episodes"],
        "shards": len(commits),
        "second_tenth": early,
        "last_tenth": late,
        "last_over_second": {key: round(late[key] / early[key], 3) for key in early if early[key]},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--segments", type=int, default=768, help="of combat, for each number of workers")
    parser.add_argument("--episodes", type=int, default=2000, help="at least 320")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        warm_up(folder)
        shards = options.segments // SEGMENTS_IN_A_COMBAT
        recipe = even_shards(folder, "full_roster_combat", shards, SEGMENTS_IN_A_COMBAT)
        one, two = (combat_rate(recipe, folder / f"combat-{workers}", workers) for workers in (1, 2))
        figures = {
            "one_worker": one,
            "two_workers": two,
            "two_over_one": round(two["frames_per_second"] / one["frames_per_second"], 2),
            "creep": creep(folder, options.episodes),
        }
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
