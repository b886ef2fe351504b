"""The audit's peak memory on a dataset, and on one ten times as large.

python benchmarks/scaling_audit.py [--recipe quickstart] [--scale 1]

Frames are left to be drawn on demand: storing them would take ten gigabytes, and the audit holds one at a time.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

ISOLOOM = [sys.executable, "-c", "from isoloom.pipeline.cli import main; main()"]
GROWTH = 10


def run(*arguments: object) -> tuple[float, float]:
    """A command's seconds and peak megabytes, in a process of its own."""
    start = time.perf_counter()
    process = subprocess.Popen([*ISOLOOM, *map(str, arguments), "--workers", "0"], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(process.returncode)
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def measure(recipe: str, scale: float, data: Path) -> dict[str, Any]:
    run("capture", recipe, "--scale", scale, "--frames", "on-demand", "--out", data)
    seconds, megabytes = run("audit", data)
    seconds_again, _ = run("audit", data)
    report = json.loads((data / "audit/report.json").read_text())
    return {
        "segments": report["totals"]["segments"],
        "failed_checks": [check["name"] for check in report["checks"] if check["status"] == "fail"],
        "peak_mb": round(megabytes),
        "seconds": round(seconds, 1),
        "seconds_with_nothing_changed": round(seconds_again, 1),
        "page_mb": round((data / "audit/report.html").stat().st_size / 1e6, 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recipe", default="quickstart")
    parser.add_argument("--scale", type=float, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        # Compiling takes more memory than auditing, and must not be charged to the smaller dataset.
        measure(options.recipe, options.scale / 100, Path(name, "warm"))
        small, large = (measure(options.recipe, options.scale * times, Path(name, str(times))) for times in (1, GROWTH))
    ratios = {f"{key}_ratio": round(large[key] / small[key], 2) for key in ("segments", "peak_mb", "seconds")}
    print(json.dumps({"small": small, "large": large, **ratios}, indent=1))


if __name__ == "__main__":
    main()
