"""Captures that can be held half-way, so that a test can break something at a known point."""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import psutil
from pyarrow import fs

from support.painting_recipes import capture, entry, painting_recipe, rows
from support.pool_tasks import attempts
from support.processes import wait_until
from support.small_datasets import ISOLOOM, Ran, run_cli, write_recipe

TABLES = ("episodes", "segments", "moments", "actions", "entities", "events", "world", "views", "maps")

_SCENARIO = """
from isoloom.scenarios import scenario
from turnstile import pass_through

@scenario(engine="painting", strata={"colour": ["red", "blue"]}, views=2)
def gated(stage, colour, gate=""):
    pass_through(gate)
    stage.run(ticks=40 + stage.random.randrange(8))
    return stage.moment(stage.tick - 4, subjects=[0])
"""
_TURNSTILE = """
import os, time
from pathlib import Path

def note(gate, name):
    with open(Path(gate, name), "a") as log:
        log.write(f"{os.getpid()}\\n")

def pass_through(gate):
    note(gate, "episodes")
    try:
        limit = int(Path(gate, "limit").read_text())
    except FileNotFoundError:
        return
    if len(Path(gate, "episodes").read_text().split()) > limit:
        note(gate, "held")
        while Path(gate, "limit").exists():
            time.sleep(0.02)
"""


class GatedRecipe:
    """A user's scenario file with a sibling module, and the dataset that it gives when nothing goes wrong."""

    def __init__(self, folder, segments=256):
        self._gate = folder / "gate"
        self._gate.mkdir()
        write_recipe(folder / "user", _SCENARIO, "gated.py")
        write_recipe(folder / "user", _TURNSTILE, "turnstile.py")
        parameters = f"parameters = {{ gate = {json.dumps(str(self._gate))} }}"
        self.path = painting_recipe(folder / "user", entry("gated.py", segments, parameters))
        self._reference = folder / "reference"
        self._fingerprint = capture(self.path, self._reference).json["fingerprint"]

    def close_gate(self, after=20):
        """Hold every episode but the next `after`. By default, two shards get through."""
        self.reset()
        (self._gate / "limit").write_text(str(after))

    def open_gate(self):
        (self._gate / "limit").unlink(missing_ok=True)

    def reset(self):
        for file in self._gate.iterdir():
            file.unlink()

    def held(self, count=1):
        """Waits until so many processes stand at the gate, in the middle of a shard, and gives their ids."""
        wait_until(lambda: len(attempts(self._gate, "held")) >= count, f"{count} workers are at the gate")
        return attempts(self._gate, "held")

    def episodes(self):
        """The id of the process that began each episode since the last reset."""
        return attempts(self._gate, "episodes")

    def assert_recorded(self, data):
        """No row is lost or doubled: by the fingerprint, by checksums, and as DuckDB sees the folders."""
        facts = run_cli("info", data, "--json").json
        assert (facts["fingerprint"], facts["complete"]) == (self._fingerprint, True)
        run_cli("verify", data, "--workers", 0)
        with _local_copy(data) as folder:
            for table in TABLES:
                assert rows(folder, table) == rows(self._reference, table), table
            assert _file_names(folder / "frames") == _file_names(self._reference / "frames")


class Driver:
    """A command running in a process group of its own, as a terminal would start it."""

    def __init__(self, stack, arguments, **options):
        self._streams = [stack.enter_context(tempfile.TemporaryFile("w+")) for _ in range(2)]  # noqa: SIM115
        command = [*ISOLOOM, *map(str, arguments)]
        self.process = subprocess.Popen(
            command, stdout=self._streams[0], stderr=self._streams[1], start_new_session=True, **options
        )
        stack.callback(self.kill)

    def family(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def printed(self):
        """What it has put on stdout so far."""
        return os.pread(self._streams[0].fileno(), 1 << 20, 0).decode()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def finish(self, status=0):
        self.process.wait(300)
        for stream in self._streams:
            stream.seek(0)
        ran = Ran(self.process.returncode, *(stream.read() for stream in self._streams))
        assert ran.status == status, f"Exit status {ran.status}:\n{ran.stdout}\n{ran.stderr}"
        assert "Traceback" not in ran.stderr, ran.stderr
        return ran


def commits(data):
    return _file_names(Path(data, "_meta/commits"))


def _file_names(folder):
    return {path.name for path in folder.glob("*")}


@contextlib.contextmanager
def _local_copy(data):
    if isinstance(data, Path):
        yield data
        return
    filesystem, root = fs.FileSystem.from_uri(data)
    with tempfile.TemporaryDirectory() as folder:
        for info in filesystem.get_file_info(fs.FileSelector(root, recursive=True)):
            if info.is_file:
                target = Path(folder, Path(info.path).relative_to(root))
                target.parent.mkdir(parents=True, exist_ok=True)
                with filesystem.open_input_file(info.path) as source, target.open("wb") as copy:
                    shutil.copyfileobj(source, copy)
        yield Path(folder)
