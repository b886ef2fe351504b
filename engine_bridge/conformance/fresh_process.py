"""Checks that other workers, whose sets and dicts of strings have another order, record the same."""

import hashlib
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

from .comparing import digest, record_digest
from .trial import Fault, Trial, require

_HASH_SEEDS = ("1", "2")
_PATIENCE_SECONDS = 900
_WORKER = f"import sys; from {__name__} import answer; answer(sys.argv[1])"


def fresh_process(trial: Trial) -> None:
    """New processes with other values of PYTHONHASHSEED give the same rows, frames and art."""
    here = _fingerprints(trial.anew())
    for hash_seed in _HASH_SEEDS:
        there = _fingerprints_elsewhere(trial, hash_seed)
        for what in here:
            fault = f"A new process with PYTHONHASHSEED={hash_seed} gives other {what}."
            require(here[what] == there[what], f"{fault} Look for `hash`, a loop over a set, or global state.")


def _fingerprints(trial: Trial) -> dict[str, str]:
    record = trial.play()
    return {
        "rows": record_digest(record),
        "art": hashlib.sha256(trial.art).hexdigest(),
        "frames": digest(trial.stills(record)),
    }


def _fingerprints_elsewhere(trial: Trial, hash_seed: str) -> dict[str, str]:
    environment = os.environ | {"PYTHONHASHSEED": hash_seed, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    # Files, not pipes: a game may print anything, and a process that it started would hold a pipe open.
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("wb") as log:
        message = Path(folder, "message")
        message.write_bytes(pickle.dumps((trial.name, trial.options, trial.size, trial.ticks)))
        command = [sys.executable, "-P", "-c", _WORKER, str(message)]
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment, timeout=_PATIENCE_SECONDS
        )
        if done.returncode:
            reason = Path(log.name).read_text(encoding="utf-8", errors="replace").strip().rpartition("\n")[2]
            raise Fault(f"It fails in a new process, as it would on a worker: {reason or f'status {done.returncode}'}")
        fingerprints: dict[str, str] = pickle.loads(message.read_bytes())
        return fingerprints


def answer(message: str) -> None:
    """Replace the question in this file with its answer."""
    trial = Trial(*pickle.loads(Path(message).read_bytes()))
    Path(message).write_bytes(pickle.dumps(_fingerprints(trial)))
