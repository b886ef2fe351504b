import itertools
import json
import math
import os
import signal
import socket
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch
from filelock import FileLock
from safetensors.torch import load_file, save_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from isoloom.capture.signals import Stopped, stop_on_signals
from isoloom.engine_bridge.errors import InputError, IsoloomError
from isoloom.pipeline.training import checkpoints, loop
from isoloom.pipeline.training.checkpoints import CHECKPOINT, WEIGHTS, read_card, read_tensors
from isoloom.pipeline.training.machine import open_machine
from support import toy_training
from support.toy_training import Crash, crash_at, train_toy


def same(one, other, file=WEIGHTS, **tolerance):
    mine, theirs = (read_tensors(folder, "toy", file) for folder in (one, other))
    tolerance = tolerance or {"rtol": 0, "atol": 0}
    return mine.keys() == theirs.keys() and all(torch.allclose(mine[name], theirs[name], **tolerance) for name in mine)


def logged(folder, tag):
    return [event.value for event in EventAccumulator(str(folder / "toy/logs")).Reload().Scalars(tag)]


@pytest.fixture
def torchrun_alone(monkeypatch):
    """What torchrun sets for a job of one process."""
    place = {"RANK": "0", "WORLD_SIZE": "1", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "0"}
    for name, value in (place | {"TORCHELASTIC_RUN_ID": "test", "GLOO_SOCKET_IFNAME": "lo"}).items():
        monkeypatch.setenv(name, value)
    yield
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()


@pytest.mark.parametrize(
    "settings", [{}, {"optimizer": "muon", "ema": 0.9}, {"precision": "bf16"}, {"precision": "fp16"}], ids=str
)
def test_a_run_resumed_three_times_equals_an_unbroken_one(tmp_path, settings):
    train_toy(tmp_path / "unbroken", **settings)
    for step in (3, 5, 10):  # The second is the first step of a stage.
        with pytest.raises(Crash):
            train_toy(tmp_path / "resumed", at_step=crash_at(step), checkpoint_seconds=0, **settings)
    assert train_toy(tmp_path / "resumed", **settings)["resumed_at"] == 9
    assert same(tmp_path / "unbroken", tmp_path / "resumed")
    assert same(tmp_path / "unbroken", tmp_path / "resumed", CHECKPOINT)


@pytest.mark.parametrize("settings", [{}, {"optimizer": "muon"}, {"precision": "fp16"}], ids=str)
def test_the_loop_learns(tmp_path, settings):
    assert train_toy(tmp_path, steps=150, dropout=0, **settings)["figures"]["val/error"] < 0.4  # It starts near 4.


def test_the_seed_decides_the_weights(tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        train_toy(tmp_path / name, seed=seed)
    assert same(tmp_path / "a", tmp_path / "b")
    assert not same(tmp_path / "a", tmp_path / "c")


def test_a_signal_saves_the_step_that_it_interrupts(tmp_path):
    train_toy(tmp_path / "unbroken")
    with pytest.raises(Stopped), stop_on_signals():
        train_toy(tmp_path / "stopped", at_step=lambda step: step == 6 and signal.raise_signal(signal.SIGTERM))
    assert train_toy(tmp_path / "stopped")["resumed_at"] == 6
    assert same(tmp_path / "unbroken", tmp_path / "stopped")


def test_a_crash_while_saving_leaves_the_last_checkpoint(tmp_path, monkeypatch):
    train_toy(tmp_path, steps=6)

    def torn(tensors, path, metadata):
        path.write_bytes(b"torn")
        raise Crash

    with monkeypatch.context() as patch, pytest.raises(Crash):
        patch.setattr(checkpoints, "save_file", torn)
        train_toy(tmp_path)
    assert read_card(tmp_path, "toy").progress["step"] == train_toy(tmp_path)["resumed_at"] == 6


def test_the_learning_rate_follows_a_budget_of_minutes(tmp_path, monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=lambda: clock.now, process_time=lambda: 0.0))
    monkeypatch.setattr("isoloom.pipeline.training.loop.LOG_STEPS", 1)
    done = train_toy(
        tmp_path, steps=None, minutes=1.5, warmup=0.2, at_step=lambda _: setattr(clock, "now", clock.now + 1)
    )
    assert (done["steps"], done["seconds"]) == (90, 90)
    first, second = (logged(tmp_path, f"{stage}/learning_rate") for stage in ("first", "second"))
    assert (len(first), len(second)) == (30, 60)
    assert [first[3], first[9], first[21]] == pytest.approx([0.01, 0.02, 0.01])
    assert max(second) == pytest.approx(0.01)
    assert second[-1] < 0.0005


def test_the_finished_model_is_the_moving_average(tmp_path):
    train_toy(tmp_path, ema=0.9, cooldown=0)
    weights, state = read_tensors(tmp_path, "toy"), read_tensors(tmp_path, "toy", CHECKPOINT)
    assert torch.equal(weights["0.weight"], state["average/0.weight"])
    assert 0 < (weights["0.weight"] - state["model/0.weight"]).abs().max() < 0.05


def test_a_finished_run_is_left_alone_until_its_budget_grows(tmp_path):
    train_toy(tmp_path)
    assert train_toy(tmp_path, at_step=crash_at(13))["resumed_at"] == 12
    assert train_toy(tmp_path, steps=180)["steps"] == 180
    assert min(logged(tmp_path, "first/learning_rate") + logged(tmp_path, "second/learning_rate")) > 0
    card = json.loads((tmp_path / "toy/model.json").read_text())
    assert (card["format_version"], card["fingerprint"], card["vocabulary"]) == (1, "f", {"word": ["a", "b"]})


@pytest.mark.parametrize(
    ("change", "words"),
    [({"words": ("b", "a")}, "vocabularies"), ({"fingerprint": "g"}, "fingerprint is f, not g"), ({"seed": 3}, "seed")],
)
def test_another_runs_checkpoint_is_refused_and_kept(tmp_path, change, words):
    train_toy(tmp_path, steps=3)
    with pytest.raises(InputError, match=words):
        train_toy(tmp_path, **change)
    assert read_card(tmp_path, "toy", CHECKPOINT).progress["step"] == 3
    assert train_toy(tmp_path, request={"restart": True}, **change)["resumed_at"] == 0


def test_init_starts_from_other_weights_of_the_same_vocabulary(tmp_path):
    train_toy(tmp_path / "old")
    train_toy(tmp_path / "new", request={"init": tmp_path / "old"}, fingerprint="g", learning_rate=1e-9)
    assert same(tmp_path / "old", tmp_path / "new", atol=1e-6)
    with pytest.raises(InputError, match="vocabularies"):
        train_toy(tmp_path / "other", request={"init": tmp_path / "old"}, words=("a",))


def test_newer_and_damaged_checkpoints_are_named(tmp_path):
    train_toy(tmp_path, steps=3)
    newer = {checkpoints.FORMAT: json.dumps({"format_version": checkpoints.FORMAT_VERSION + 1})}
    save_file({"weight": torch.ones(4)}, tmp_path / "toy" / CHECKPOINT, newer)
    with pytest.raises(InputError, match="Upgrade isoloom"):
        train_toy(tmp_path)
    path = tmp_path / "toy" / CHECKPOINT
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match="damaged"):
        train_toy(tmp_path)


def test_two_runs_cannot_share_a_folder(tmp_path):
    with FileLock(tmp_path / "toy/.lock"), pytest.raises(IsoloomError, match="Another run"):
        train_toy(tmp_path)


def test_one_bad_step_is_skipped_and_a_row_of_them_stops_the_run(tmp_path):
    done = train_toy(tmp_path / "once", at_step=lambda step: math.nan if step == 4 else 0)
    assert math.isfinite(done["figures"]["val/error"])
    with pytest.raises(IsoloomError, match="diverged"):
        train_toy(tmp_path / "always", steps=90, at_step=lambda _: math.nan)


@pytest.mark.slow
def test_two_processes_under_torchrun_learn_what_one_does_and_resume_exactly(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    # Python would put the script's folder first on its path, so the job is named as a module.
    job = [f"--master-port={port}", "--local-addr=127.0.0.1", "-m", toy_training.__name__, tmp_path]
    paths = os.pathsep.join(sys.path)
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1", "PYTHONPATH": paths}
    done = subprocess.run([*torchrun, *job], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    train_toy(tmp_path / "alone", dropout=0, ema=0.9)
    for sharded in (False, True):
        assert read_card(tmp_path / f"resumed-{sharded}", "toy").progress["processes"] == 2
        assert same(tmp_path / f"unbroken-{sharded}", tmp_path / f"resumed-{sharded}", CHECKPOINT)
        assert same(tmp_path / f"unbroken-{sharded}", tmp_path / f"resumed-{sharded}")
        assert same(tmp_path / f"unbroken-{sharded}", tmp_path / "alone", atol=1e-5)
    assert same(tmp_path / "unbroken-True", tmp_path / "whole-True")
    # Each process wrote its own half of the sharded layer, and nobody the whole.
    folder, whole = tmp_path / "resumed-True", read_tensors(tmp_path / "alone", "toy", CHECKPOINT)
    halves = [load_file(path) for path in sorted((folder / "toy").glob("shards-*"))]
    assert [len(half["model/0.weight"]) for half in halves] == [16, 16]
    assert halves[0].keys() == whole.keys() - read_tensors(folder, "toy", CHECKPOINT).keys()
    for name in ("model/0.weight", "average/0.weight", "optimizer/0.weight/exp_avg"):
        torch.testing.assert_close(torch.cat([half[name] for half in halves]), whole[name], atol=1e-5, rtol=0)
    takers = [path.name[-1] for path in sorted(tmp_path.glob("item-*"))]
    assert takers in (list("01111"), list("10000"))


def test_a_process_that_fails_does_not_wait_to_leave_its_group(tmp_path, torchrun_alone):
    with pytest.raises(Crash):
        train_toy(tmp_path, at_step=crash_at(2))
    assert torch.distributed.is_initialized()  # Under NCCL, destroying it waits for the other processes.


def test_lost_shards_are_named(tmp_path, torchrun_alone):
    with open_machine("cpu"):
        train_toy(tmp_path, sharded=True, steps=3)
        next((tmp_path / "toy").glob("shards-*")).unlink()
        with pytest.raises(InputError, match=r"shards-.* is missing or damaged.*--init"):
            train_toy(tmp_path, sharded=True)


def test_a_run_resumes_after_a_power_cut_at_any_moment(tmp_path, monkeypatch, torchrun_alone):
    """The disk keeps only contents that were synced. It may keep any of the changes of names since the last sync."""
    folder, fsync = tmp_path / "live/toy", os.fsync
    folder.mkdir(parents=True)
    contents, names, cuts = {}, {}, []

    def syncing(descriptor):
        nonlocal names
        fsync(descriptor)
        now = {path.name: path.stat().st_ino for path in folder.iterdir() if path.is_file()}
        changed = [name for name in names | now if names.get(name) != now.get(name) and name[0] != "."]
        for count in range(len(changed) + 1):
            for kept in itertools.combinations(changed, count):
                inodes = names | {name: now.get(name) for name in kept}
                cuts.append({name: contents.get(inode, b"") for name, inode in inodes.items() if inode})
        if os.path.samestat(os.fstat(descriptor), folder.stat()):
            names = {name: inode for name, inode in now.items() if name[0] != "."}
        else:
            os.dup(descriptor)  # Keeps the inode's number from being used again.
            contents[os.fstat(descriptor).st_ino] = os.pread(descriptor, 1 << 20, 0)

    options = {"sharded": True, "steps": 3, "checkpoint_seconds": 0}
    with open_machine("cpu"):
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", syncing)
            train_toy(folder.parent, **options)
        assert read_card(tmp_path / "live", "toy", CHECKPOINT).progress["step"] == 3
        assert names[CHECKPOINT] == (folder / CHECKPOINT).stat().st_ino
        resumed_at = set()
        for number, files in enumerate({frozenset(cut.items()) for cut in cuts}):
            (tmp_path / f"{number}/toy").mkdir(parents=True)
            for name, content in files:
                (tmp_path / f"{number}/toy" / name).write_bytes(content)
            resumed_at.add(train_toy(tmp_path / str(number), **options)["resumed_at"])
            assert same(tmp_path / "live", tmp_path / str(number))
    assert resumed_at == {0, 1, 2, 3}


def test_a_stopped_run_saves_its_checkpoint_before_its_weights(tmp_path, monkeypatch):
    train_toy(tmp_path, steps=3)
    with monkeypatch.context() as patch, pytest.raises(Crash), stop_on_signals():
        patch.setattr(checkpoints, "write_model", lambda *_: crash_at(0)(0))  # As when torchrun's patience ends.
        train_toy(tmp_path, at_step=lambda step: step == 6 and signal.raise_signal(signal.SIGTERM))
    assert train_toy(tmp_path, steps=6)["resumed_at"] == read_card(tmp_path, "toy").progress["step"] == 6
