"""How a demo divides its minutes, and the note in its folder that lets it resume with the same division."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from ...engine_bridge.errors import InputError
from ...engine_bridge.formats import require_known_format

DEMO_FORMAT = 1
FILE_NAME = "demo.json"
DEFAULT_MINUTES = 30.0
MINUTES_PER_SCALE = 4.0
"""The training that the quotas of the `demo` recipe suit."""
LEAST_SCALE, MOST_SCALE = 0.1, 30.0
OVERHEAD = 0.07
"""The share of the minutes that goes to loading data, caching latents and saving."""
LEAST_TRAINING = 0.5
"""The share of the minutes that training gets, however long recording took."""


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
