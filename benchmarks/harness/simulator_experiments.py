"""What the two data experiments share: small datasets, one training budget, one test set, and the comparison."""

import argparse
import contextlib
import statistics
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch

from harness.command_runs import run_command
from isoloom.datasets.loaders import Loader, SimulatorDataset
from isoloom.datasets.reader import open_dataset
from isoloom.engine_bridge.iso.rulebook import build_rules
from isoloom.engine_bridge.iso.state import NEVER
from isoloom.engine_bridge.iso.tokens.fields import ENTITY_KEYS
from isoloom.pipeline.simulator.data import Samples
from isoloom.pipeline.simulator.iso.one_step import score_corpus
from isoloom.pipeline.simulator.presets import PRESETS
from isoloom.pipeline.simulator.stored import load_simulator
from isoloom.pipeline.simulator.training import train_simulator
from isoloom.pipeline.training.request import TrainingRequest

SEGMENT_TICKS = 32
VIEWS = {"full_roster_combat": 4}
ORDINARY = {"full_roster_combat": 0.8, "solo_movement": 0.2}
EDGE_CASES = {
    "stratified_skills": 0.4,
    **dict.fromkeys(("wall_push", "narrow_gap", "knockback_into_wall", "shot_into_wall"), 0.1),
    **dict.fromkeys(("cliff_edge", "corner_trap", "crowd_jam", "whiffed_attack"), 0.05),
}
RARE = ("damage", "heal", "stun", "slow", "knock", "launch", "impact")
TEST_SEED = 1_000


def shared_options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--ticks", type=int, default=8_192, help="of training data, for every model that is compared")
    parser.add_argument("--steps", type=int, default=200, help="of training, for every model")
    parser.add_argument("--test-ticks", type=int, default=16_384)
    parser.add_argument("--equal", choices=("ticks", "entity-ticks"), default="ticks", help="how data is counted")
    return parser


def mix(ordinary_ticks: float, edge_ticks: float) -> dict[str, float]:
    """Ticks by scenario."""
    ordinary = {name: share * ordinary_ticks for name, share in ORDINARY.items() if ordinary_ticks}
    return ordinary | {name: share * edge_ticks for name, share in EDGE_CASES.items() if edge_ticks}


def entity_ticks(data: Path) -> int:
    """Of the living, in the train split."""
    batches = Loader(SimulatorDataset(data), 1024, shuffle=False)
    return sum(int((ENTITY_KEYS.named(batch["entity_keys"].numpy())["died_at"] == NEVER).sum()) for batch in batches)


class Bench:
    """Every dataset has a seed of its own, and so maps of its own: no model has seen a test map."""

    def __init__(self, folder: Path, settings: argparse.Namespace) -> None:
        torch.set_num_threads(1)
        self.folder, self.settings, self._began = folder, settings, time.perf_counter()
        half = settings.test_ticks / 2
        test = open_dataset(self.record("test", TEST_SEED, mix(half, half), "test"))
        self._test = Samples(test, PRESETS["tiny"], "test")

    def record(self, name: str, seed: int, ticks: Mapping[str, float], split: str = "train") -> Path:
        """Make the dataset, or grow it."""
        lines = [f'seed = {seed}\nframes = "none"\ncorpora = ["simulator"]\nmap_pool = 32\nsplits = {{ {split} = 1 }}']
        for scenario, count in ticks.items():
            segments = max(round(count / SEGMENT_TICKS), 1) * VIEWS.get(scenario, 1)
            lines.append(f'[[mix]]\nscenario = "{scenario}"\nsegments = {segments}')
        (self.folder / f"{name}.toml").write_text("\n".join(lines))
        return self.capture(self.folder / f"{name}.toml", self.folder / name)

    def capture(self, recipe: Path, data: Path) -> Path:
        run_command("capture", recipe, "--out", data)
        run_command("tokenize", data)
        return data

    def train(self, data: Path, seed: int, batch_scale: float = 1, init: Path | None = None) -> Path:
        models, config = data.with_name(f"{data.name}-models"), self.folder / "config.toml"
        batch_size = round(batch_scale * PRESETS["tiny"].training.batch_size)
        config.write_text(f"[simulator.training]\nbatch_size = {batch_size}")
        train_simulator(
            TrainingRequest(
                str(data), models, config=config, steps=self.settings.steps, seed=seed, device="cpu", init=init
            )
        )
        return models

    def errors(self, data: Path, seed: int, batch_scale: float = 1, init: Path | None = None) -> dict[str, int]:
        """Train on this dataset, and count the model's errors on the test set."""
        network = load_simulator(self.train(data, seed, batch_scale, init)).network
        figures = score_corpus(network, self._test, build_rules(), len(self._test))
        self._cases = {name: figures["heads"][name]["count"] for name in ("blocked", "movement_branch")}
        counts = {"training_ticks": len(SimulatorDataset(data)), "training_entity_ticks": entity_ticks(data)}
        for prefix, groups in (("", [figures]), ("ordinary_play_", [figures["scenarios"][name] for name in ORDINARY])):
            blocked, *rare = (sum(group["heads"][head]["errors"] for group in groups) for head in ("blocked", *RARE))
            counts |= {f"{prefix}blocked": blocked, f"{prefix}rare": sum(rare), f"{prefix}both": blocked + sum(rare)}
        return counts | {"movement_branch": figures["heads"]["movement_branch"]["errors"]}

    def compare(self, arms: Mapping[str, list[dict[str, int]]]) -> dict[str, Any]:
        """The first arm is the control."""
        control, treated = arms.values()
        means = [{name: statistics.fmean(run[name] for run in runs) for name in runs[0]} for runs in (control, treated)]
        fewer = {name: 1 - means[1][name] / mean for name, mean in means[0].items() if mean and "training" not in name}
        return {
            **vars(self.settings),
            "test_cases": self._cases,
            "by_seed": {arm: {name: [run[name] for run in runs] for name in runs[0]} for arm, runs in arms.items()},
            "fewer_errors": {name: round(share, 3) for name, share in fewer.items()},
            "cpu_seconds": round(time.process_time()),
            "wall_seconds": round(time.perf_counter() - self._began),
        }


@contextlib.contextmanager
def open_bench(settings: argparse.Namespace) -> Iterator[Bench]:
    with tempfile.TemporaryDirectory() as folder:
        yield Bench(Path(folder), settings)
