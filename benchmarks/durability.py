"""The share of a capture's time that it spends waiting for the disk to make its files durable, on one core."""

import argparse
import json
import tempfile
import threading
import time
from pathlib import Path
from unittest import mock

from harness.command_runs import record_combat, run_command, use_one_core

from isoloom.datasets.storage import disk


def waiting_share(capture) -> dict[str, float]:
    """Syncs that run beside the recording, in another thread, hold nothing up until it waits for them."""
    waited, sync = 0.0, disk.sync

    def timed(paths):
        nonlocal waited
        began = time.perf_counter()
        sync(paths)
        waited += (time.perf_counter() - began) * (threading.current_thread() is threading.main_thread())

    with mock.patch.object(disk, "sync", timed):
        began = time.perf_counter()
        capture()
        seconds = time.perf_counter() - began
    return {"seconds": seconds, "waiting_share": waited / seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", help="on the disk to measure; by default the temporary folder")
    use_one_core()
    with tempfile.TemporaryDirectory(dir=parser.parse_args().folder) as name:
        folder = Path(name)
        record_combat(folder, f"{folder}/warm-up", 8, "stored")
        captures = {
            "quickstart": lambda: run_command("capture", "quickstart", "--out", folder / "quickstart"),
            "stored_frames": lambda: record_combat(folder, f"{folder}/stored", 1_000, "stored"),
            "state_only": lambda: record_combat(folder, f"{folder}/state", 4_000, "none"),
        }
        print(json.dumps({name: waiting_share(capture) for name, capture in captures.items()}, indent=1))


if __name__ == "__main__":
    main()
