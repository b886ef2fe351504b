"""A script that records one shard of stored frames for each line of its input, and prints what that took.

It runs on whichever isoloom and whichever benchmarks come first on the path: today's, or the first release's.
"""

import json
import sys
import time
from pathlib import Path

from harness.command_runs import use_one_core

from goals.capture import Recording


def main(folder: str) -> None:
    use_one_core()
    recording = Recording(Path(folder), "stored")
    for _ in sys.stdin:
        start = time.process_time()
        shard = recording.record_shard()
        seconds = time.process_time() - start
        frame_file = Path(folder, "data", "frames", f"{shard.name}.frames")
        print(json.dumps([shard.frames, seconds, frame_file.stat().st_size]), flush=True)
        frame_file.unlink()


if __name__ == "__main__":
    main(*sys.argv[1:])
