"""Finds what would make the same request give another episode on another day or another node."""

import contextlib
import hashlib
import os
import pickle
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from types import FrameType
from typing import Any

import numpy as np

from ...engine_bridge.errors import IsoloomError
from ...engine_bridge.protocol import Engine
from ...engine_bridge.registry import load_engine
from ..definition import Scenario
from ..episodes import EpisodeRequest, Played
from ..loading.finding import load_scenario
from ..playing.attempts import play_episode
from ..playing.failures import NoMomentError, ScenarioError

_CLOCKS = {"time", "monotonic", "perf_counter", "process_time", "thread_time", "localtime", "gmtime", "strftime"}
_GLOBAL_RANDOM = random.random.__self__  # type: ignore[attr-defined]
_USE_THE_STAGE = "Draw from stage.random instead."


def content_digest(played: Played) -> str:
    """A hash of everything that would be stored."""
    digest = hashlib.sha256(repr(sorted(played.rejections.items())).encode())
    for episode in played.episodes:
        digest.update(repr((episode.episode_id, episode.split, episode.moments, episode.segments)).encode())
        for rows in (*episode.record.tables.values(), *(level.cells for level in episode.record.maps.values())):
            digest.update(rows.tobytes())
    return digest.hexdigest()


def outcome(
    engine: Engine, scenario: Scenario, request: EpisodeRequest, expected: type[ScenarioError] = ScenarioError
) -> str | None:
    """The digest of a request's episode, or None if it fails in the `expected` way."""
    try:
        return content_digest(play_episode(engine, scenario, request))
    except expected:
        return None


@contextlib.contextmanager
def watching(scenario: Scenario) -> Iterator[set[str]]:
    """Collects the author's uses of the clock and of global random state, which two runs can agree on by luck."""
    authored = scenario.filenames
    found: set[str] = set()

    def watch(frame: FrameType, event: str, function: Any) -> None:
        caller = frame.f_back if event == "call" else frame
        if event in ("call", "c_call") and caller is not None and caller.f_code.co_filename in authored:
            use = _impure_use(function) if event == "c_call" else _impure_method(frame)
            if use is not None:
                found.add(f"{caller.f_code.co_filename}, line {caller.f_lineno}, {use}")

    states, profiler = (random.getstate(), pickle.dumps(np.random.get_state())), sys.getprofile()
    sys.setprofile(watch)
    try:
        yield found
    finally:
        sys.setprofile(profiler)
    if random.getstate() != states[0] and not found:
        found.add(f"Something that it calls uses Python's global random state. {_USE_THE_STAGE}")
    if pickle.dumps(np.random.get_state()) != states[1]:
        found.add(f"It uses NumPy's global random state. {_USE_THE_STAGE}")


def _impure_use(function: Any) -> str | None:
    owner, name = getattr(function, "__self__", None), function.__name__
    is_date = isinstance(owner, type) and issubclass(owner, date) and name in ("now", "utcnow", "today")
    if is_date or (getattr(function, "__module__", None) == "time" and name.removesuffix("_ns") in _CLOCKS):
        return "reads the clock. Use stage.tick for time and stage.random for chance."
    return f"uses Python's global random state. {_USE_THE_STAGE}" if owner is _GLOBAL_RANDOM else None


def _impure_method(frame: FrameType) -> str | None:
    is_global = frame.f_code.co_filename == random.__file__ and frame.f_locals.get("self") is _GLOBAL_RANDOM
    return f"uses Python's global random state. {_USE_THE_STAGE}" if is_global else None


def outcomes_in_fresh_process(jobs: Sequence[tuple[Scenario, EpisodeRequest]]) -> list[str | None]:
    """Each job's `outcome` as a worker would find it: from its bundle alone, with another order of sets."""
    hash_seed = "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"
    with tempfile.TemporaryDirectory() as elsewhere:
        process = subprocess.run(
            [sys.executable, "-P", "-m", __name__, elsewhere],
            input=pickle.dumps([(replace(one.source, folder=""), one.name, request) for one, request in jobs]),
            capture_output=True,
            env=os.environ | {"PYTHONHASHSEED": hash_seed, "PYTHONBREAKPOINT": "0"},
        )
    if process.returncode:
        reason = process.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise IsoloomError(
            f"The scenario fails in a fresh process, as it would on another node: {reason}\nOnly the modules that it "
            "imports travel with it. Put data in a module, or read it by an absolute path that every node has."
        )
    return [None if word == "None" else word for word in process.stdout.decode().split()[-len(jobs) :]]


def _serve(empty_folder: str) -> None:
    os.chdir(empty_folder)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            jobs = [(load_scenario(source, name), request) for source, name, request in pickle.load(sys.stdin.buffer)]
            engine = load_engine(jobs[0][0].engine, jobs[0][1].options)
            outcomes = [outcome(engine, scenario, request, NoMomentError) for scenario, request in jobs]
    except IsoloomError as error:
        sys.exit("\n" + str(error).partition("\n")[0])
    print("", *outcomes)


if __name__ == "__main__":
    _serve(sys.argv[1])
