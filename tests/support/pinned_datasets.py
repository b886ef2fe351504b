"""What tests/compatibility pins, and the script that makes it.

    cd tests
    python -m support.pinned_datasets golden     # after raising RULES_VERSION
    python -m support.pinned_datasets fixture    # after raising FORMAT_VERSION; the older ones stay

With --force, it replaces what is pinned for the current version, which is only right before that version's release.
"""

import argparse
import asyncio
import contextlib
import hashlib
import json
import os
import shutil
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np

from isoloom.datasets.loaders import RendererDataset, SimulatorDataset
from isoloom.datasets.reader import open_dataset
from isoloom.datasets.storage.manifest import FORMAT_VERSION
from isoloom.engine_bridge.iso.art.pack import default_art
from isoloom.engine_bridge.iso.art.sheets import read_pack, write_pack
from isoloom.engine_bridge.iso.declaration import RULES_VERSION
from isoloom.engine_bridge.protocol import EngineOptions
from isoloom.pipeline.cli import main as isoloom
from support.pinned_models import ARCHIVE, OUTPUTS, STEPS, pack_models, training_arguments, what_the_models_compute
from support.served import served_with

FOLDER = Path(__file__).parents[1] / "compatibility"
GOLDEN = FOLDER / "golden.json"
DATASETS = ("dataset", "imported", "played", "vizdoom")
"""Each is recorded from the recipe of its name, but `played`, which is a served match."""
_ART_USERS = ("isoloom.engine_bridge.iso.art.folder", "isoloom.engine_bridge.iso.art.pack")
_SQUARE = 16


def record_golden(folder):
    """The rows digest of golden.toml."""
    _run("capture", FOLDER / "golden.toml", "--out", folder)
    return open_dataset(folder).rows_digest


def what_a_reader_sees(location):
    """Hashes of all that a later release must still read from a fixture."""
    dataset = open_dataset(location)
    episodes = list(dataset.episodes())
    tables = ["episodes", "moments", "segments", "views", "maps", *(table.name for table in dataset.spec.tables)]
    seen = {name: [episode.table(name).to_pydict() for episode in episodes] for name in tables}
    has_frames = dataset.manifest.frames != "none"
    clips = [segment.clip(frames=has_frames) for segment in dataset.segments()]
    seen["clips"] = [
        (np.asarray(clip.frames if has_frames else ()).tobytes().hex(), clip.actions.tolist()) for clip in clips
    ]
    for name in ("simulator", "renderer") * (Path(location) / "corpora").exists():
        seen[f"{name} corpus"] = _samples(location, name)
    hashes = {name: hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16] for name, value in seen.items()}
    return {"fingerprint": dataset.fingerprint, **hashes}


def what_a_recipe_records(recipe, folder):
    """Its segments, counted by all that the recipe decides about them."""
    _run("capture", recipe, "--out", folder)
    dataset = open_dataset(folder)
    kinds = Counter(f"{one.scenario} {one.stratum} {one.split} {one.ticks}" for one in dataset.segments())
    entries = {entry.name: [entry.frames, *entry.corpora] for entry in dataset.manifest.entries}
    return {"segments": dict(sorted(kinds.items())), "entries": entries, "rules": dataset.manifest.engine_options.rules}


def _samples(location, corpus):
    kind = SimulatorDataset if corpus == "simulator" else RendererDataset
    samples = kind(location, split=None)
    # `subjects` is newer than the fixtures' hashes, and comes from their `moments`, which are hashed.
    return [{name: each.numpy().tobytes().hex() for name, each in one.items() if name != "subjects"} for one in samples]


def _run(*arguments, pool=("--workers", "0")):
    assert not isoloom([*map(str, arguments), *pool], standalone_mode=False)


def _square_art():
    """The default pack with every sprite a plain square, which takes almost no room."""

    def squared(sheet):
        sprites, runs = len(sheet.run_counts), [(-row, -_SQUARE // 2, _SQUARE) for row in range(_SQUARE, 0, -1)]
        palette = np.zeros_like(sheet.palette)
        palette[0] = sheet.palette[np.bincount(sheet.pixels, minlength=1).argmax()]
        pixels = np.zeros(sprites * _SQUARE**2, np.uint8)
        return replace(
            sheet,
            palette=palette,
            run_counts=np.full(sprites, _SQUARE),
            runs=np.tile(runs, (sprites, 1)),
            pixels=pixels,
        )

    return write_pack({name: squared(sheet) for name, sheet in read_pack(default_art()).items()})


def _pin_fixture(force):
    target = FOLDER / f"format-{FORMAT_VERSION}"
    if (target / "expected.json").exists() and not force:
        raise SystemExit(f"{target} exists. Raise FORMAT_VERSION, or give --force.")
    if not target.exists():
        shutil.copytree(FOLDER / f"format-{FORMAT_VERSION - 1}/recipes", target / "recipes")
    for name in DATASETS:
        shutil.rmtree(target / name, ignore_errors=True)
    os.chdir(FOLDER)  # The manifest keeps the command, which must name no folder of this machine.
    for name in DATASETS:
        _record(f"{target.name}/recipes/{name}.toml", f"{target.name}/{name}")
        if name != "vizdoom":
            _run("tokenize", target / name)
    _pin_models(target)
    with tempfile.TemporaryDirectory() as folder:
        expected = {"recipe": what_a_recipe_records(target / "recipes/everything.toml", folder)}
    expected |= {name: what_a_reader_sees(target / name) for name in DATASETS}
    (target / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


def _record(recipe, out):
    command, art = ["capture", recipe, "--out", out], _square_art()
    with contextlib.ExitStack() as patches:
        patches.enter_context(mock.patch.object(sys, "argv", ["isoloom", *command]))
        for module in _ART_USERS:
            patches.enter_context(mock.patch(f"{module}.default_art", return_value=art))
        if Path(recipe).exists():
            _run(*command)
        else:
            asyncio.run(_play(out))


async def _play(out):
    async with served_with(record=out, split="train", options=EngineOptions(map_pool=1)) as served:
        (person,) = await served.start_match("Ada")
        await person.hold("down")
        await served.play(34, person)


def _pin_models(target):
    with tempfile.TemporaryDirectory() as folder:
        _run("train", "all", *training_arguments(target, folder, STEPS), pool=())
        pack_models(Path(folder), target / ARCHIVE)
        np.savez_compressed(target / OUTPUTS, **what_the_models_compute(folder, target / "dataset"))


def _pin_golden(force):
    pinned = json.loads(GOLDEN.read_text()) if GOLDEN.exists() else {}
    if str(RULES_VERSION) in pinned and not force:
        raise SystemExit(f"Rules version {RULES_VERSION} is pinned already. Raise RULES_VERSION, or give --force.")
    with tempfile.TemporaryDirectory() as folder:
        GOLDEN.write_text(json.dumps(pinned | {str(RULES_VERSION): record_golden(folder)}, indent=1) + "\n")


if __name__ == "__main__":
    pins = {"golden": _pin_golden, "fixture": _pin_fixture}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", nargs="+", choices=pins)
    parser.add_argument("--force", action="store_true")
    options = parser.parse_args()
    for what in options.what:
        pins[what](options.force)
