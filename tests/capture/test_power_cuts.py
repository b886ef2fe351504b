"""Cuts the power of a real ext4 file system, by copying its image while it is mounted."""

import contextlib
import os
import shutil
import signal
import subprocess
import time

import pytest

from support.painting_recipes import entry, painting_recipe
from support.small_datasets import ISOLOOM, run_cli

pytestmark = pytest.mark.slow


@contextlib.contextmanager
def mounted(image):
    folder = image.with_suffix("")
    folder.mkdir()
    if subprocess.run(["mount", "-o", "loop", image, folder], capture_output=True).returncode:
        pytest.skip("This needs the right to mount a file.")
    try:
        yield folder
    finally:
        subprocess.run(["umount", folder], check=True)


def cut(image, live, name):
    """The worst moment: the journal has every name, and only what was synced has its content."""
    descriptor = os.open(live / name, os.O_CREAT | os.O_WRONLY)
    os.fsync(descriptor)
    os.close(descriptor)
    return shutil.copyfile(image, image.with_name(f"{name}.img"))


def test_after_a_cut_at_any_moment_the_same_command_ends_in_the_unbroken_runs_dataset(tmp_path):
    if not shutil.which("mkfs.ext4"):
        pytest.skip("This needs mkfs.ext4.")
    image, recipe = tmp_path / "live.img", painting_recipe(tmp_path, entry(segments=150), entry("grid.py", 60))
    subprocess.run(["mkfs.ext4", "-q", image, "32M"], check=True, capture_output=True)
    cuts, files = [], 0
    with mounted(image) as live:
        run = subprocess.Popen([*ISOLOOM, "run", recipe, "--out", live / "data", "--workers", "0"])
        while run.poll() is None:
            if (now := sum(len(names) for _, _, names in os.walk(live))) >= files + 15:
                run.send_signal(signal.SIGSTOP)
                cuts.append(cut(image, live, f"cut{len(cuts)}"))
                run.send_signal(signal.SIGCONT)
                files = now
            time.sleep(0.002)
        assert run.returncode == 0 and len(cuts) > 5
        last = cut(image, live, "last")
        fingerprint = run_cli("info", live / "data", "--json").json["fingerprint"]
    for each in (*cuts, last):
        with mounted(each) as after:
            stored = [path for path in (after / "data").rglob("*") if path.is_file() and "_meta/tmp" not in str(path)]
            assert all(path.stat().st_size for path in stored)
            again = run_cli("run", recipe, "--out", after / "data", "--workers", 0, "--json").json
            assert again["fingerprint"] == fingerprint
            assert each != last or again["recorded"]["shards"] == 0
            assert run_cli("verify", after / "data", "--json").json["ok"]
