"""Tokenizing and auditing against the stored-frames capture before them, on one core.

python benchmarks/derive_time.py [--recipe quickstart] [--scale 1]
"""

import argparse
import json
import tempfile
from pathlib import Path

from harness.command_runs import run_command, use_one_core

from isoloom.datasets.reader import open_dataset

WARM_UP_RECIPE = '[[mix]]\nscenario = "full_roster_combat"\nsegments = 4\n'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recipe", default="quickstart")
    parser.add_argument("--scale", type=float, default=1)
    options = parser.parse_args()
    use_one_core()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # Imports, compiling and generating the art are paid here, so that no stage is charged for them.
        (folder / "warm.toml").write_text(WARM_UP_RECIPE)
        run_command("run", folder / "warm.toml", "--out", folder / "warm")
        data = folder / "data"
        seconds = {
            "capture": run_command("capture", options.recipe, "--scale", options.scale, "--out", data),
            "tokenize": run_command("tokenize", data),
            "audit": run_command("audit", data),
        }
        totals = open_dataset(data).totals()
    result = {
        "segments": totals.segments,
        "stored_frames": totals.frames,
        "seconds": {stage: round(value, 1) for stage, value in seconds.items()},
        "tokenize_and_audit_against_capture": round((seconds["tokenize"] + seconds["audit"]) / seconds["capture"], 3),
    }
    print(json.dumps(result, indent=1))


if __name__ == "__main__":
    main()
