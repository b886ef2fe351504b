"""`isoloom run` at the quickstart's size and at ten times that: time and peak memory.

python benchmarks/scaling_dataset.py [--scale 1] [--factor 10]
"""

import argparse
import json
import shutil
import tempfile
from pathlib import Path

from harness.watched_runs import warm_up, watch


def measure(data: Path, scale: float) -> dict[str, float]:
    run = watch("run", "quickstart", "--out", data, "--scale", scale)
    shutil.rmtree(data)
    memory = {f"{who}_peak_mb": run.peak_mb(who) for who in run.memory}
    return {"segments": run.result["segments"], "seconds": round(run.seconds, 1), **memory}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="of the smaller run")
    parser.add_argument("--factor", type=float, default=10)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        warm_up(Path(name))
        small = measure(Path(name, "data"), options.scale)
        large = measure(Path(name, "data"), options.scale * options.factor)
    ratios = {key: round(large[key] / small[key], 2) for key in small}
    print(json.dumps({"small": small, "large": large, "large_over_small": ratios}, indent=2))


if __name__ == "__main__":
    main()
