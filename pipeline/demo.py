"""From an empty folder to trained models that `serve` can play.

The demo records, tokenizes and trains whatever its folder still lacks. `demo.json` there keeps how the minutes were
divided, so that a resumed demo divides them in the same way.
"""

import json
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from ..datasets.reader import open_dataset
from ..datasets.storage.manifest import holds_dataset
from ..datasets.storage.store import Store
from ..engine_bridge.errors import InputError, IsoloomError, require_known_format
from .console import note
from .formatting import duration_text
from .renderer.presets import SPRITES
from .stages.capture import CaptureRequest, recorded
from .stages.tokenize import run_tokenize, usual_corpora
from .train_all import train_every_model
from .training.checkpoints import locked_folder
from .training.machine import choose_device
from .training.request import TrainingRequest

DEMO_FORMAT = 1
FILE_NAME = "demo.json"
DEFAULT_MINUTES = 30.0
MINUTES_PER_SCALE = 4.0
"""The training that the quotas of the `demo` recipe suit."""
LEAST_SCALE, MOST_SCALE = 0.1, 30.0
OVERHEAD = 0.07
"""The share of the minutes that goes to loading data and saving."""
LEAST_TRAINING = 0.5
"""The share of the minutes that training gets, however long recording took."""

SHARES = {"simulator": 7, "policies": 4, "codec": 4, "renderer": 10}
"""The policies are felt in play, so they get more than `train all` gives them."""


@dataclass(frozen=True)
class Budget:
    minutes: float
    scale: float
    """Of the recipe. It never changes, since the models resume only on the dataset that they began with."""
    recording_minutes: float | None = None
    """None until the dataset is recorded and tokenized."""

    @property
    def training_minutes(self) -> float:
        left = self.minutes * (1 - OVERHEAD) - (self.recording_minutes or 0)
        return max(left, self.minutes * LEAST_TRAINING)


def open_budget(folder: Path, minutes: float | None) -> Budget:
    """The budget of the demo in this folder, with any new `minutes`; or a new one, if the folder is empty."""
    if (folder / FILE_NAME).exists():
        stored = _read(folder / FILE_NAME)
        return replace(stored, minutes=minutes or stored.minutes)
    if any((folder / name).exists() for name in ("data", "models")):
        raise InputError(f"{folder} has data or models that no demo made. Give --out an empty or a new folder.")
    minutes = minutes or DEFAULT_MINUTES
    return Budget(minutes, min(max(minutes / MINUTES_PER_SCALE, LEAST_SCALE), MOST_SCALE))


def save_budget(folder: Path, budget: Budget) -> None:
    partial = folder / f".{FILE_NAME}.partial"
    partial.write_text(json.dumps({"format_version": DEMO_FORMAT, **asdict(budget)}, indent=2))
    partial.replace(folder / FILE_NAME)


def _read(path: Path) -> Budget:
    try:
        stored = json.loads(path.read_bytes())
        require_known_format(str(path), stored["format_version"], DEMO_FORMAT)
        recording = stored["recording_minutes"]
        return Budget(float(stored["minutes"]), float(stored["scale"]), None if recording is None else float(recording))
    except (ValueError, KeyError, TypeError):
        raise InputError(
            f"{path} is damaged. Begin again in a new folder, or play what is trained with: "
            f"isoloom serve --models {path.parent / 'models'}"
        ) from None


def build_demo(folder: Path, minutes: float | None, workers: int | None, device: str) -> list[dict[str, Any]]:
    """Leaves a dataset in `data` and every model in `models`, and says how each was trained."""
    choose_device(device)
    with locked_folder(folder, "Another demo is being built"):
        budget = open_budget(folder, minutes)
        save_budget(folder, budget)
        if budget.recording_minutes is None or not (folder / "data").exists():
            note(f"Recording and tokenizing into {folder / 'data'}.")
            began = time.monotonic()
            _record(str(folder / "data"), budget.scale, workers)
            budget = replace(budget, recording_minutes=budget.recording_minutes or (time.monotonic() - began) / 60)
            save_budget(folder, budget)
        note(f"Training into {folder / 'models'}, for {duration_text(60 * budget.training_minutes)} in all.")
        # A demo with a codec was begun for the `tiny` renderer, and goes on with it.
        preset = "tiny" if (folder / "models" / "codec").exists() else SPRITES
        request = TrainingRequest(
            str(folder / "data"), folder / "models", preset, minutes=budget.training_minutes, device=device
        )
        return train_every_model(request, SHARES)


def _record(data: str, scale: float, workers: int | None) -> None:
    """A recording that was begun goes on by its own recipe, which may be an earlier release's."""
    request = CaptureRequest("demo", data, scale=scale, workers=workers, derived=True)
    if holds_dataset(Store(data)):
        request = CaptureRequest(data, data, workers=workers, derived=True)
    with recorded(request) as (capture, pool, lease):
        if not capture.result.complete:
            raise IsoloomError("Some shards could not be recorded. Run the command again to retry them.")
        dataset = open_dataset(capture.store)
        run_tokenize(dataset, usual_corpora(dataset), pool, lease)
