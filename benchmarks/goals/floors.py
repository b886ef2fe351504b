"""Where the time of capture goes, by clocks around the parts of the real recorder."""

import contextlib
import pkgutil
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from types import SimpleNamespace
from typing import Any
from unittest import mock

from harness.rounds import rate

from isoloom.datasets.storage import filming

from .capture import Recording

FRAME_PARTS = {
    "Simulating the episode": "capture.recording.play_episode",
    "Choosing sprites": "engine_bridge.iso.picture.camera.arrange",
    "Drawing": "engine_bridge.iso.picture.compositor.Compositor.compose",
    "Marking where it drew": "datasets.frames.codec.Encoder._touched_in",
    "Finding the changed pixels": "datasets.frames.codec.find_runs",
    "Coding them": "datasets.frames.codec.code_pixels",
    "zstd": "datasets.frames.codec.Encoder._compress",
    "The pixels' checksum": "datasets.frames.frame_file.pixel_checksum",
    "Parquet": "datasets.storage.table_writers.TableWriter._flush",
}
STATE_PARTS = {
    "The compiled loop": "engine_bridge.iso.session.run_ticks",
    "The scenario around it": "capture.recording.play_episode",
    "Turning rows into columns": "datasets.storage.table_writers.EngineTableWriter._join",
    "Parquet": "datasets.storage.table_writers.TableWriter._flush",
    "The fingerprint's hash": "datasets.storage.shard_writer.episode_digest",
}
WRITING, COMMITTING, REST = "Writing the frame file", "Checksums of files, and the commit", "The rest"


class Clocks:
    """Charges each moment to the innermost part that is running."""

    def __init__(self) -> None:
        self.seconds: Counter[str] = Counter()
        self._running, self._since = REST, time.perf_counter()

    def switch(self, part: str) -> str:
        before, now = self._running, time.perf_counter()
        self.seconds[before] += now - self._since
        self._running, self._since = part, now
        return before

    def around(self, part: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def timed(*arguments: Any, **keywords: Any) -> Any:
            outer = self.switch(part)
            try:
                return function(*arguments, **keywords)
            finally:
                self.switch(outer)

        return timed


def measure_floors(stored: Recording, state_only: Recording, seconds: float) -> dict[str, dict[str, float]]:
    return {
        "microseconds_per_frame": _breakdown(stored, "frames", FRAME_PARTS, seconds),
        "microseconds_per_tick": _breakdown(state_only, "ticks", STATE_PARTS, seconds),
    }


def _breakdown(recording: Recording, unit: str, parts: Mapping[str, str], seconds: float) -> dict[str, float]:
    with _timing({**parts, COMMITTING: "datasets.storage.shard_writer.ShardWriter.commit"}) as clocks:
        per_second = rate(lambda: getattr(recording.record_shard(), unit), seconds)
    total = clocks.seconds.total()
    return {part: 1e6 / per_second * spent / total for part, spent in clocks.seconds.most_common()}


@contextlib.contextmanager
def _timing(parts: Mapping[str, str]) -> Iterator[Clocks]:
    clocks, writer = Clocks(), filming.FrameFileWriter

    def timed_writer(file: Any, size: Any) -> Any:
        return writer(SimpleNamespace(write=clocks.around(WRITING, file.write)), size)

    with contextlib.ExitStack() as patches:
        patches.enter_context(mock.patch.object(filming, "FrameFileWriter", timed_writer))
        for part, name in parts.items():
            function = pkgutil.resolve_name(f"isoloom.{name}")
            patches.enter_context(mock.patch(f"isoloom.{name}", clocks.around(part, function)))
        yield clocks
        clocks.switch(REST)
