"""What a user asks of a training run. Importing it loads nothing heavy."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..settings import Group


@dataclass(frozen=True)
class TrainingOrder:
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
        from .config_file import table_for

        changes = table_for(self.config, model) if self.config else {}
        chosen = choose_preset(presets, self.preset, changes, str(self.config))
        options: dict[str, float | None] = {} if self.seed is None else {"seed": self.seed}
        if self.minutes is not None or self.steps is not None:
            options |= {"minutes": self.minutes, "steps": self.steps}
        return overridden(chosen, {"training": options}, "the options")
