"""Records, tokenizes and trains whatever a demo's folder still lacks."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...datasets.reader import open_dataset
from ...engine_bridge.errors import IsoloomError
from ..console import duration_text, note
from ..stages.capture import Order, recorded
from ..stages.tokenize import run_tokenize, usual_corpora
from ..train_all import train_every_model
from ..training.folder_lock import locked_folder
from ..training.machine import choose_device
from ..training.order import TrainingOrder
from .budget import open_budget, save_budget

SHARES = {"simulator": 7, "policies": 4, "codec": 4, "renderer": 10}
"""The codec limits the picture and the policies are felt in play, so both get more than `train all` gives them."""


def build_demo(folder: Path, minutes: float | None, workers: int | None, device: str) -> list[dict[str, Any]]:
    """Leaves a dataset in `data` and every model in `models`, and says how each was trained."""
    choose_device(device)
    with locked_folder(folder, "Another demo is being built"):
        budget = open_budget(folder, minutes)
        save_budget(folder, budget)
        if budget.recording_minutes is None or not (folder / "data").exists():
            note(f"Recording and tokenizing into {folder / 'data'}.")
            began = time.monotonic()
            _record(Order("demo", str(folder / "data"), scale=budget.scale, workers=workers, derived=True))
            budget = replace(budget, recording_minutes=budget.recording_minutes or (time.monotonic() - began) / 60)
            save_budget(folder, budget)
        note(f"Training into {folder / 'models'}, for {duration_text(60 * budget.training_minutes)} in all.")
        order = TrainingOrder(str(folder / "data"), folder / "models", minutes=budget.training_minutes, device=device)
        return train_every_model(order, SHARES)


def _record(order: Order) -> None:
    with recorded(order) as (capture, pool, lease):
        if not capture.result.complete:
            raise IsoloomError("Some shards could not be recorded. Run the command again to retry them.")
        dataset = open_dataset(capture.store)
        run_tokenize(dataset, usual_corpora(dataset), pool, lease)
