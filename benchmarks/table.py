"""Every speed goal in one run on one core, and where the time goes. It takes five to eight minutes and 2 GB of disk.

python benchmarks/table.py [--json] [--quick]
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

from goals.capture import Recording, measure_capture
from goals.clips import measure_clips
from goals.first_release import measure_first_release
from goals.floors import measure_floors
from goals.markdown import to_markdown
from goals.same_game import measure_same_game
from goals.start_up import measure_start_up
from harness.command_runs import use_one_core
from harness.watched_runs import warm_up, watch

from isoloom.pipeline.console import note

CLIP_SEGMENTS = 12_000
"""Their state is twice what a reader caches by default, and they are on hundreds of maps."""


def measure(folder: Path, quick: bool) -> dict[str, Any]:
    seconds, rounds = (0.3, 1) if quick else (3.0, 3)
    warm_up(folder)
    note("Timing start-up")
    figures: dict[str, Any] = measure_start_up(folder, rounds, cold=not quick)
    note("Timing capture")
    stored, state_only = Recording(folder / "stored", "stored"), Recording(folder / "state", "none")
    figures |= measure_capture(stored, state_only, seconds, rounds) | measure_floors(stored, state_only, seconds)
    note("Timing the first release")
    figures |= measure_first_release(folder, shards=1 if quick else 12)
    note("Recording ViZDoom")
    figures |= measure_same_game(folder, 1 / 32 if quick else 1, 3 * seconds, rounds)
    note("Timing on-demand clips")
    figures |= measure_clips(folder, 64 if quick else CLIP_SEGMENTS, seconds, rounds)
    if not quick:
        note("Estimating agora2")
        figures["agora2"] = watch("run", "agora2", "--out", folder / "agora2", "--dry-run").result["frame_modes"]
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="one JSON object instead of Markdown")
    parser.add_argument("--quick", action="store_true", help="rough figures, with no first compile and no projection")
    options = parser.parse_args()
    use_one_core()
    with tempfile.TemporaryDirectory() as folder:
        figures = measure(Path(folder), options.quick)
    print(json.dumps(figures, indent=1) if options.json else to_markdown(figures))


if __name__ == "__main__":
    main()
