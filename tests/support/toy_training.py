"""A small regression task for the shared training loop. Run as a script, it is one process of a torchrun job."""

import contextlib
import sys
import time
from pathlib import Path

import torch
from torch import nn

from isoloom.pipeline.training.checkpoints import (
    CHECKPOINT,
    SHARDS,
    Card,
    read_card,
    read_shards,
    read_tensors,
    write_tensors,
)
from isoloom.pipeline.training.loop import train
from isoloom.pipeline.training.machine import open_machine
from isoloom.pipeline.training.request import TrainingRequest
from isoloom.pipeline.training.task import NumberedBatches, Stage, Task, TrainingSettings

ROWS = 8


class Crash(Exception):
    pass


class ToyTask(Task):
    """Over all processes, a step sees the same rows however many they are."""

    stages = (Stage("first", 1), Stage("second", 2, rate=0.5))

    def __init__(self, machine, dropout, at_step):
        self.model = nn.Sequential(nn.Linear(16, 32), nn.Tanh(), nn.Dropout(dropout), nn.Linear(32, 1))
        self.machine, self.at_step, self.seen = machine, at_step, torch.zeros((), dtype=torch.int64)

    def batches(self, stage):
        def rows(number):
            generator = torch.Generator().manual_seed(2 * number + (stage.name == "second"))
            return torch.randn(ROWS, 16, generator=generator).chunk(self.machine.processes)[self.machine.rank]

        return NumberedBatches(rows)

    def loss(self, batch, stage):
        self.seen += 1
        extra = self.at_step(int(self.seen)) or 0
        return (self.model(batch)[:, 0] - batch[:, :4].sum(1)).square().mean() * (1 + extra), {"seen": int(self.seen)}

    def validate(self):
        rows = torch.randn(64, 16, generator=torch.Generator().manual_seed(10**6))
        return {"error": float((self.model(rows)[:, 0] - rows[:, :4].sum(1)).square().mean())}

    def blocks(self):
        return [self.model[0]]

    def state(self):
        return {"seen": self.seen}

    def load_state(self, state):
        self.seen = state["seen"]


def train_toy(
    out, *, dropout=0.1, at_step=lambda step: None, words=("a", "b"), fingerprint="f", request=None, **changes
):
    settings = TrainingSettings(**{"steps": 12, "batch_size": ROWS, "learning_rate": 0.02} | changes)
    card = Card("toy", {"training": settings.model_dump(mode="json")}, {"word": list(words)}, fingerprint)
    request = TrainingRequest("", Path(out), device="cpu", **request or {})
    return train(lambda machine: ToyTask(machine, dropout, at_step), card, settings, request)


def crash_at(last):
    def at_step(step):
        if step == last:
            raise Crash

    return at_step


def _join_shards(folder):
    """Rewrites a checkpoint as format version 1 had it: one file, of whole tensors."""
    card, tensors = read_card(folder, "toy", CHECKPOINT), read_tensors(folder, "toy", CHECKPOINT)
    parts = [read_shards(folder, card, rank) for rank in range(2)]
    tensors |= {name: torch.cat([part[name] for part in parts]) for name in parts[0]}
    del card.progress[SHARDS]
    write_tensors(folder, card, tensors, CHECKPOINT)


def _share_work(machine, folder):
    """The process that takes the first item holds it until the other has done all the rest."""
    for number in machine.share_out(5):
        while number == 0 and len(list(folder.glob("item-*"))) < 4:
            time.sleep(0.01)
        (folder / f"item-{number}-{machine.rank}").touch()
    assert len(list(folder.glob("item-*"))) == 5


def _job(folder):
    with open_machine("cpu") as machine:
        _share_work(machine, folder)
        for sharded in (False, True):
            train_toy(folder / f"unbroken-{sharded}", sharded=sharded, dropout=0, ema=0.9)
        for name in ("resumed-False", "resumed-True", "whole-True"):
            options = {"sharded": name.endswith("True"), "dropout": 0, "ema": 0.9}
            with contextlib.suppress(Crash):
                train_toy(folder / name, at_step=crash_at(7), checkpoint_seconds=0, **options)
            if name == "whole-True" and machine.leads:
                _join_shards(folder / name)
            machine.wait_for_all()
            assert train_toy(folder / name, **options)["resumed_at"] == 6
    threads = [path.read_text() for path in Path("/proc/self/task").glob("*/comm")]
    assert not any("gloo" in name for name in threads), "These threads can abort the process as it ends."


if __name__ == "__main__":
    _job(Path(sys.argv[1]))
