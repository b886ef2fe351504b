"""One run, from its recordings to all its scores. What runs share is made once, when it is first needed."""

import subprocess
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from isoloom.datasets.reader import Dataset
from isoloom.pipeline.benchmark import Suite
from isoloom.pipeline.benchmark.making import Request, make_suite
from isoloom.pipeline.console import note
from isoloom.pipeline.predicting import simulator_outcome
from isoloom.pipeline.simulator.heads import raw_loss
from isoloom.pipeline.simulator.network import RawNetwork
from isoloom.pipeline.simulator.schema import schema_of
from isoloom.pipeline.simulator.training import card_of
from isoloom.pipeline.training.checkpoints import write_model

from .design import SOURCES, SUITE, Arm, Design
from .recording import Recorded, read, record, record_rows, samples_of
from .results import Result, require_same
from .rows import count, digest, take, with_codes
from .scoring import Cases, error_rates, held_out
from .training import train_arm

_TRIAL_SEGMENTS = 32
_TRIAL_ROWS, _TRIAL_STEPS = 2_048, 6


class Trained(NamedTuple):
    network: RawNetwork
    rows: int
    curve: list[dict[str, float]]
    """Error rates on the validation split, after each tenth of the steps."""


class Runner:
    def __init__(self, design: Design, work: Path) -> None:
        self._design, self._work = design, work
        self._seed: int | None = None
        self._sources: dict[str, Recorded] = {}

    def run(self, arm: str, seed: int, coming: Sequence[str]) -> Result:
        """`coming` has all the arms that this seed's recordings are to serve."""
        design, began, commit = self._design, time.process_time(), self._commit
        network, rows, curve = self.train(arm, seed, coming)
        card = card_of(samples_of(self._trial_dataset, "play", "train"), design.settings)
        write_model(self._work / "models", card, network.state_dict())
        suite = simulator_outcome(self._suite, self._work / "models")
        needs = ((self._sources[name], wanted) for name, wanted in design.rows(arm).items())
        return {
            "arm": arm,
            "seed": seed,
            "test": error_rates(network, self._test),
            "outcome": round(suite["outcome"], 4),
            "outcomes": {name: round(each["outcome"], 4) for name, each in suite["scenarios"].items()},
            "validation": {name: [check[name] for check in curve] for name in ("natural", "staged", "ordinary")},
            "rows": rows,
            "stored_bytes": round(sum(source.stored_bytes * wanted / source.rows for source, wanted in needs)),
            "test_cases": {name: count(cases) for name, cases in self._test.items()},
            "cpu_seconds": round(time.process_time() - began),
            "commit": commit,
            "probes": {
                name: value for name, value in self._probes.items() if name not in SOURCES.keys() - design.rows(arm)
            },
            "design": design.described(arm),
        }

    def train(self, arm: str, seed: int, coming: Sequence[str]) -> Trained:
        design, curve = self._design, []
        if seed != self._seed:
            note(f"Recording the data of seed {seed}.")
            needs = [design.rows(each) for each in coming]
            rows = {name: most for name in SOURCES if (most := max(each.get(name, 0) for each in needs))}
            self._sources.clear()
            self._seed = seed
            self._sources = record_rows(self._work / f"seed-{seed}", rows, seed, design.map_pool, self._trial)

        def check(network: RawNetwork) -> None:
            curve.append(error_rates(network, self._validation))
            rates = ", ".join(f"{name} {curve[-1][name]:.2%}" for name in ("natural", "staged", "ordinary"))
            note(f"{arm}, seed {seed}, check {len(curve)}: errors on validation are {rates}")

        return Trained(*train_arm(design, arm, seed, self._schema, self._sources, check), curve)

    def require_same(self, folder: Path, results: Iterable[Result]) -> None:
        for result in results:
            require_same(folder, result, result["probes"], self._probes, "what this isoloom makes")

    @cached_property
    def _probes(self) -> dict[str, Any]:
        """What the product does, and not its source: a little of each source, the test, and the loss of a few steps."""
        note("Making the test cases and the suite.")
        brief = replace(self._design, arms={"": Arm({"play": 1})}, budget=_TRIAL_ROWS).with_steps(_TRIAL_STEPS)
        network, _ = train_arm(brief, "", 0, self._schema, self._trial, lambda _: None)
        rows = with_codes(take(self._trial["play"].parts[0], np.arange(_TRIAL_ROWS)), torch.int64)
        probes = {"loss": round(raw_loss(network, rows)[0].item(), 4), "suite": self._suite.fingerprint}
        probes |= {"validation": digest(self._validation.values()), "test": digest(self._test.values())}
        return probes | {name: digest(each.parts) for name, each in self._trial.items()}

    @cached_property
    def _trial_dataset(self) -> Dataset:
        quotas, design = dict.fromkeys(SOURCES, _TRIAL_SEGMENTS), self._design
        return record(self._work / "trial", quotas, design.held_out_seed, "train", design.map_pool)

    @cached_property
    def _trial(self) -> dict[str, Recorded]:
        return {name: read(self._trial_dataset, name) for name in SOURCES}

    @cached_property
    def _schema(self) -> Any:
        return schema_of(samples_of(self._trial_dataset, "play", "train").corpus)

    @cached_property
    def _validation(self) -> Cases:
        return held_out(self._work / "val", self._design, "val")

    @cached_property
    def _test(self) -> Cases:
        return held_out(self._work / "test", self._design, "test")

    @cached_property
    def _suite(self) -> Suite:
        return make_suite(Request(str(self._work / "suite"), self._design.suite_cases, only=SUITE))

    @cached_property
    def _commit(self) -> str:
        command = ["git", "describe", "--always", "--dirty", "--exclude=*"]
        said = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, text=True, check=False)
        return said.stdout.strip() or "unknown"
