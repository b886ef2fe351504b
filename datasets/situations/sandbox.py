"""Runs DuckDB in a process of its own, and ends that process when a query passes a limit.

DuckDB's own limits do not reach inside a function: `repeat` or `range` can take any amount of memory, uninterrupted.
"""

import atexit
import contextlib
import os
import pickle
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

from ...engine_bridge.errors import InputError, IsoloomError, one_line

MAX_SECONDS = 60.0
MAX_MEMORY_BYTES = 2 << 30
"""Both are for one request, which is one batch of episodes. The seconds are the CPU's, so load changes nothing."""
_POLL_SECONDS = 0.02
# Otherwise glibc returns each batch's memory, and mapping it again takes longer than a simple query.
_KEEP_FREED_MEMORY = {"MALLOC_TRIM_THRESHOLD_": str(128 << 20), "MALLOC_MMAP_THRESHOLD_": str(32 << 20)}
_ADVICE = "Check that each join matches `episode_id`, and narrow the query."


class _Sandbox:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._passed_limit = ""

    def ask(self, name: str, method: str, arguments: tuple[Any, ...]) -> Any:
        with self._lock:
            try:
                result, refusal = self._exchange((method, arguments, MAX_SECONDS, MAX_MEMORY_BYTES))
            except BaseException as error:
                status = self.stop()
                if not isinstance(error, EOFError | OSError | pickle.UnpicklingError):
                    raise
                if self._passed_limit:
                    raise InputError(f"{name}: It {self._passed_limit} for one batch of episodes. {_ADVICE}") from None
                raise IsoloomError(f"{name}: DuckDB's process ended with status {status}. {_ADVICE}") from None
            if self._passed_limit:  # Just as it answered.
                self.stop()
        if refusal:
            line, message = refusal
            shown = "\n".join(map(one_line, message.expandtabs(1).split("\n")))
            raise InputError(f"{name}, line {line}: {shown}" if line else f"{name}: {shown}")
        return result

    def stop(self) -> int | None:
        process, self._process = self._process, None
        if process is None:
            return None
        with contextlib.suppress(OSError), process:
            process.kill()
        return process.wait()

    def _exchange(self, request: object) -> Any:
        if self._process is None or self._process.poll() is not None:
            self.stop()
            command = sys.executable, "-P", "-Wignore", Path(__file__).with_name("duckdb_process.py")
            pipe, environment = subprocess.PIPE, os.environ | _KEEP_FREED_MEMORY
            self._process = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment
            )
        process, answered, self._passed_limit = self._process, threading.Event(), ""
        assert process.stdin and process.stdout
        watcher = threading.Thread(target=self._watch, args=(process, answered), daemon=True)
        watcher.start()
        try:
            pickle.dump(request, process.stdin, pickle.HIGHEST_PROTOCOL)
            process.stdin.flush()
            return pickle.load(process.stdout)
        finally:
            answered.set()
            watcher.join()

    def _watch(self, process: subprocess.Popen[bytes], answered: threading.Event) -> None:
        import psutil

        deadline = None
        with contextlib.suppress(psutil.Error):
            while not self._passed_limit and not answered.wait(_POLL_SECONDS):
                watched = psutil.Process(process.pid)
                spent = sum(watched.cpu_times()[:2])
                if spent > (deadline := deadline or spent + MAX_SECONDS):
                    self._passed_limit = f"takes over {MAX_SECONDS:g} seconds"
                elif watched.memory_info().rss > MAX_MEMORY_BYTES:
                    self._passed_limit = f"needs over {MAX_MEMORY_BYTES / 2**30:g} GiB of memory"
        if self._passed_limit:
            process.kill()


_sandboxes: dict[int, _Sandbox] = {}
"""By process id: a fork must leave its parent's alone."""


def ask(name: str, method: str, *arguments: Any) -> Any:
    """Call a method of `duckdb_process.Database`. Errors begin with the query's `name`."""
    return _sandboxes.setdefault(os.getpid(), _Sandbox()).ask(name, method, arguments)


@atexit.register
def _stop() -> None:
    if sandbox := _sandboxes.get(os.getpid()):
        sandbox.stop()
