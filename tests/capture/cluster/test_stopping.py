"""Drivers on one machine that are stopped, killed, doubled or left without room."""

import contextlib
import os
import random
import signal
import subprocess
import sys
import time

import psutil
import pytest

from isoloom.capture.pool.cores import allotted_cores
from support.gated_runs import GatedRecipe, commits
from support.namespaces import OWN_MOUNTS, works
from support.painting_recipes import capture, files_of
from support.processes import is_running, wait_until, wait_until_gone
from support.small_datasets import ISOLOOM

LATE_WRITER = """
import sys
from isoloom.capture.plans.plan import Plan
from isoloom.capture.recording import Recorder
from isoloom.datasets.storage.manifest import read_manifest
from isoloom.datasets.storage.store import Store

store = Store(sys.argv[1])
plan = Plan.from_manifest(manifest := read_manifest(store))
Recorder(store, manifest, plan).record(list(plan.shards())[-1])
"""
FULL_THEN_FREED = """
set -e; disk=$1; copy=$2; shift 2
mount -t tmpfs -o size=8m tmpfs "$disk"
head -c 7800k /dev/zero > "$disk/filler"
"$@" --out "$disk/data" --ignore-space && exit 9 || echo "first: $?" >&2
rm "$disk/filler"
"$@" --out "$disk/data" --ignore-space
cp -r "$disk/data" "$copy"
"""


def signal_every_process(pid, number):
    """As Slurm does."""
    driver = psutil.Process(pid)
    for process in [*driver.children(recursive=True), driver]:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.send_signal(number)


@pytest.mark.parametrize(
    ("send", "number", "workers"),
    [
        (os.killpg, signal.SIGINT, 1),
        (os.kill, signal.SIGTERM, 0),
        pytest.param(os.kill, signal.SIGTERM, 1, marks=pytest.mark.slow),
        pytest.param(os.killpg, signal.SIGTERM, 1, marks=pytest.mark.slow),
        pytest.param(signal_every_process, signal.SIGTERM, 1, marks=pytest.mark.slow),
    ],
)
def test_a_signal_stops_a_run_in_mid_shard_and_leaves_no_process(send, number, workers, recipe, start, data):
    recipe.close_gate()
    driver = start(data, "--workers", workers)
    recipe.held()
    family = driver.family()
    send(driver.process.pid, number)
    ran = driver.finish(status=128 + number)
    assert f"Stopped by {number.name}" in ran.json["error"]
    assert "received at" not in ran.stderr  # Ray's report of a crash
    wait_until_gone(family, seconds=5)
    assert not files_of(data, "_meta/leases")
    recipe.open_gate()
    assert capture(recipe.path, data).json["kept"]["shards"] == 2
    recipe.assert_recorded(data)


@pytest.mark.slow
@pytest.mark.parametrize("processes", [1, 2, 4])
def test_ctrl_c_while_ray_is_starting_leaves_no_process(processes, start, data, recipe):
    recipe.close_gate()
    driver = start(data, "--workers", 1)
    wait_until(lambda: len(driver.family()) >= processes, "Ray is starting")
    family = driver.family()
    os.killpg(driver.process.pid, signal.SIGINT)
    driver.finish(status=130)
    wait_until_gone(family)


def test_a_killed_driver_leaves_no_worker_and_its_rerun_does_not_wait(recipe, start, data):
    recipe.close_gate()
    driver = start(data, "--workers", 1)
    workers, family = recipe.held(), driver.family()
    driver.kill()
    wait_until_gone(workers, seconds=5)
    wait_until_gone(family, seconds=10)
    recipe.open_gate()
    assert "Waiting" not in capture(recipe.path, data).stderr
    recipe.assert_recorded(data)


@pytest.mark.slow
def test_ten_kills_at_random_moments_lose_and_double_nothing(start, anywhere, tmp_path):
    recipe, chance = GatedRecipe(tmp_path, segments=1600), random.Random(4)
    workers = ("--workers", min(2, allotted_cores()))
    for kill in range(10):
        recipe.reset()
        driver = start(anywhere, *workers, path=recipe.path)
        # The first kills fall while the dataset is being created, and the rest at any point of recording a shard.
        episodes = 0 if kill < 2 else chance.randrange(1, 50)
        wait_until(lambda n=episodes, d=driver: len(recipe.episodes()) >= n or d.process.poll() is not None, "work")
        time.sleep(chance.uniform(0.3, 1.5) if kill < 2 else chance.uniform(0, 0.05))
        assert is_running(driver.process.pid), driver.finish()
        family = driver.family()
        driver.kill()
    assert start(anywhere, *workers, path=recipe.path).finish().json["kept"]["shards"] > 0
    wait_until_gone(family)
    recipe.assert_recorded(anywhere)


def test_a_second_driver_is_turned_away_and_the_first_finishes(recipe, start, anywhere):
    recipe.close_gate()
    first = start(anywhere, "--workers", 0)
    recipe.held()
    assert f"being written by process {first.process.pid}" in capture(recipe.path, anywhere, status=1).stderr
    recipe.open_gate()
    first.finish()
    recipe.assert_recorded(anywhere)


def test_parts_run_side_by_side_and_a_last_run_fills_the_gap_of_one_that_died(recipe, start, anywhere):
    recipe.close_gate()
    survivor, victim = (start(anywhere, "--part", f"{index}/2") for index in range(2))
    assert set(recipe.held(2)) == {survivor.process.pid, victim.process.pid}
    victim.kill()
    recipe.open_gate()
    survivor.finish()
    assert capture(recipe.path, anywhere).json["recorded"]["shards"] > 0
    recipe.assert_recorded(anywhere)


def test_a_writer_that_wakes_after_its_shard_was_redone_changes_nothing(recipe, start, anywhere):
    capture(recipe.path, anywhere, "--part", "0/100")
    recipe.close_gate(after=3)
    with psutil.Popen([sys.executable, "-c", LATE_WRITER, str(anywhere)], stderr=subprocess.DEVNULL) as late:
        try:
            recipe.held()
            late.suspend()
            recipe.open_gate()
            capture(recipe.path, anywhere)
            recipe.reset()
        finally:
            recipe.open_gate()
            late.resume()
    assert late.pid in recipe.episodes()
    recipe.assert_recorded(anywhere)


@pytest.mark.slow
def test_a_full_disk_stops_the_run_with_a_message_and_freeing_it_lets_the_run_finish(recipe, data, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if not works(*OWN_MOUNTS, "mount", "-t", "tmpfs", "tmpfs", str(disk)):
        pytest.skip("needs a tmpfs in a mount namespace")
    command = [*ISOLOOM, "capture", recipe.path, "--workers", "1"]
    ran = subprocess.run(
        [*OWN_MOUNTS, "sh", "-c", FULL_THEN_FREED, "sh", disk, data, *command], capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stderr
    first, _, second = ran.stderr.partition("first: 1\n")
    assert "The disk is full" in first
    assert "Traceback" not in first
    assert "Kept" in second
    assert commits(data)
    recipe.assert_recorded(data)
