"""What a user asks of a training run. Importing it loads nothing heavy."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...engine_bridge.errors import InputError, unknown_name
from ...engine_bridge.user_toml import read_toml

if TYPE_CHECKING:
    from ..settings import Group


MODELS = ("simulator", "policies", "codec", "renderer")


@dataclass(frozen=True)
class TrainingRequest:
    """The options of `isoloom train`."""

    data: str
    out: Path
    preset: str = "tiny"
    config: Path | None = None
    minutes: float | None = None
    steps: int | None = None
    seed: int | None = None
    device: str = "auto"
    restart: bool = False
    init: Path | None = None

    def settings(self, model: str, presets: Mapping[str, "Group"]) -> "Group":
        """The preset, then the file's table for this model, then the options. A preset has a `training` group."""
        from ..settings import choose_preset, overridden

        changes = _table_for(self.config, model) if self.config else {}
        chosen = choose_preset(presets, self.preset, changes, str(self.config))
        options: dict[str, float | None] = {} if self.seed is None else {"seed": self.seed}
        if self.minutes is not None or self.steps is not None:
            options |= {"minutes": self.minutes, "steps": self.steps}
        return overridden(chosen, {"training": options}, "the options")


def _table_for(path: Path, model: str) -> dict[str, Any]:
    """The `--config` file has a table for each model, so that one file serves `train all`."""
    tables = read_toml(Path(path), "a --config file")
    for name, table in tables.items():
        if name not in MODELS:
            raise InputError(f"{unknown_name('model', name, MODELS)} In {path}, write [{model}.training] and the like.")
        if not isinstance(table, dict):
            raise InputError(f"In {path}, {name} must be a table, as in [{name}.training].")
    changes: dict[str, Any] = tables.get(model, {})
    training = changes.get("training")
    if isinstance(training, dict) and {"steps", "minutes"} & set(training):
        changes["training"] = {"steps": None, "minutes": None} | training
    return changes
