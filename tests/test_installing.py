"""The bounds in pyproject.toml are true, and the package works where Ray or POSIX is missing."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from support.small_datasets import ISOLOOM, run_cli, write_recipe

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]

# Libraries choose their ways by `sys.platform`, so they are imported while the names are still there.
WITHOUT_POSIX = """
import os, signal, sys
import asyncio, concurrent.futures.thread, multiprocessing, random, subprocess
import click, filelock, numba, pyarrow.parquet, torch

for name in '''fork register_at_fork getuid geteuid getgid getpgid setsid killpg pread pwrite sysconf uname
        sched_getaffinity fdatasync posix_fadvise pidfd_open O_DIRECTORY'''.split():
    vars(os).pop(name, None)
for name in '''SIGALRM SIGVTALRM SIGPROF SIGHUP SIGKILL SIGSTOP SIGUSR1 SIGUSR2 SIGCHLD SIGPIPE ITIMER_PROF setitimer
        alarm pthread_kill pthread_sigmask'''.split():
    vars(signal).pop(name, None)
sys.modules.update(dict.fromkeys(["fcntl", "grp", "pwd", "resource", "termios"]))
"""
READ = """
import contextlib, hashlib, io, sys
from isoloom.datasets.loaders import ClipDataset, Loader, RendererDataset, SimulatorDataset
from isoloom.datasets.reader import open_dataset
from isoloom.pipeline.cli import main

data = sys.argv[1]
with contextlib.redirect_stdout(io.StringIO()):
    for command in [[], *([name] for name in main.list_commands(None))]:
        main([*command, "--help"], standalone_mode=False)
main(["info", data], standalone_mode=False)
print(hashlib.sha256(next(open_dataset(data).segments()).clip().frames.tobytes()).hexdigest())
for samples in (ClipDataset(data, length=4), SimulatorDataset(data), RendererDataset(data)):
    batch = next(iter(Loader(samples, batch_size=2, seed=0)))
    tensors = [value.numpy().tobytes() for _, value in sorted(batch.items()) if hasattr(value, "numpy")]
    print(len(tensors), hashlib.sha256(b"".join(tensors)).hexdigest())
"""
ENCODE = """
import av, numpy as np
import isoloom.pipeline.serving.server
from isoloom.pipeline.serving.video.encoders import H264Encoder

picture = H264Encoder().encode(np.full((480, 640, 3), (200, 90, 30), np.uint8), tick=0, key_frame=True)
decoder = av.CodecContext.create("h264", "r")
(frame,) = [*decoder.decode(av.Packet(picture.data)), *decoder.decode(None)]
print(*frame.to_ndarray(format="rgb24")[240, 320])
"""
STEP = """
import gymnasium
from isoloom.pipeline.environments import PartyEnv

party, hero = PartyEnv(heroes=["knight", "archer"]), gymnasium.make("isoloom/Hero-v0")
party.reset(seed=0), hero.reset(seed=0)
print(len(party.step(dict.fromkeys(party.agents, 0))[0]), len(hero.step(0)))
"""


def printed(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def fingerprint(data):
    return run_cli("info", data, "--json").json["fingerprint"]


def test_help_the_reader_and_the_loaders_need_no_posix_names(small_dataset, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["-c", str(small_dataset)])
    exec(READ, {})
    assert printed(sys.executable, "-c", WITHOUT_POSIX + READ, small_dataset) == capsys.readouterr().out


def test_one_process_records_the_same_without_posix_names(tmp_path):
    recipe = write_recipe(tmp_path, 'frames = "none"\nmap_pool = 2\n[[mix]]\nscenario = "wall_push"\nsegments = 2')
    command = ("capture", recipe, "--workers", 0, "--json", "--out")
    script = WITHOUT_POSIX.replace(", torch", "") + ISOLOOM[-1]
    printed(sys.executable, "-c", script, *command, tmp_path / "without")
    run_cli(*command, tmp_path / "with")
    assert fingerprint(tmp_path / "without") == fingerprint(tmp_path / "with")


@pytest.mark.parametrize(
    ("python", "system", "machine", "has_ray"),
    [
        ("3.11", "linux", "x86_64", True),
        ("3.14", "linux", "aarch64", True),
        ("3.13", "darwin", "arm64", True),
        ("3.13", "darwin", "x86_64", False),
        ("3.15", "linux", "x86_64", False),
    ],
)
def test_ray_is_asked_for_only_where_it_has_a_wheel(python, system, machine, has_ray):
    place = {"python_version": python, "sys_platform": system, "platform_machine": machine}
    for texts in (PROJECT["dependencies"], PROJECT["optional-dependencies"]["cluster"]):
        (ray,) = (one for one in map(Requirement, texts) if one.name == "ray")
        assert ray.marker.evaluate(place) == has_ray


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_the_oldest_versions_that_we_allow_record_the_same_dataset_and_encode_video(tmp_path):
    """Downloads from the package index."""
    source, venv = tmp_path / "source", tmp_path / "venv"
    for folder in ("engine_bridge", "scenarios", "datasets", "capture", "pipeline"):
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    uv = (sys.executable, "-m", "uv")
    printed(*uv, "venv", "--python", sys.executable, venv)
    oldest = ("--resolution=lowest-direct", "--only-binary=:all:", "--extra=serve", "--extra=agents")
    printed(*uv, "pip", "install", "--python", venv, *oldest, "-r", source / "pyproject.toml")
    printed(*uv, "pip", "install", "--python", venv, "--no-deps", source)
    there = {"cwd": tmp_path, "env": os.environ | {"ISOLOOM_CACHE": str(tmp_path / "cache")}}
    isoloom, python = venv / "bin/isoloom", venv / "bin/python"
    assert printed(python, "-c", "import numpy; print(numpy.__version__)").strip() in "".join(PROJECT["dependencies"])

    printed(isoloom, "run", "--scale", 0.01, "--workers", 1, "--out", "old", **there)
    printed(isoloom, "verify", "old", **there)
    printed(isoloom, "export", "old", "--format", "mp4", "--size", "80x60", "--out", "mp4", "--workers", 0, **there)
    run_cli("capture", "quickstart", "--scale", 0.01, "--workers", 0, "--out", tmp_path / "new")
    assert fingerprint(tmp_path / "old") == fingerprint(tmp_path / "new")
    assert [*map(int, printed(python, "-c", ENCODE, **there).split())] == pytest.approx([200, 90, 30], abs=4)
    assert printed(python, "-c", STEP, **there).split() == ["2", "5"]
