"""The arguments that both environments take."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from ...engine_bridge.iso.imports.importing import import_content
from ...engine_bridge.iso.session import MATCH_POPULATION
from ...engine_bridge.iso.state import HERO_SLOTS
from ...engine_bridge.learned import identify, learned_rules
from ...engine_bridge.protocol import EngineOptions
from ..settings import Settings

_Side = Annotated[int, Field(ge=1, le=4096)]
_ONE_OR_MORE = BeforeValidator(lambda given: [given] if isinstance(given, str | Path) else given)


class EnvSettings(Settings):
    allies: int = Field(default=0, ge=0, lt=HERO_SLOTS)
    observation: Literal["state", "pixels"] = "state"
    size: tuple[_Side, _Side] = (160, 120)
    ticks_per_step: int = Field(default=3, ge=1, le=30)
    max_steps: int = Field(default=3_000, ge=1)
    rewards: Mapping[str, float] = Field(default_factory=dict)
    population: int = Field(default=MATCH_POPULATION, ge=1, le=MATCH_POPULATION)
    split: Literal["train", "val", "test"] = "train"
    models: Path | None = None
    learned: Annotated[Sequence[str], _ONE_OR_MORE] = ()
    rules: Mapping[str, Any] = Field(default_factory=dict)
    maps: Annotated[Sequence[Path], _ONE_OR_MORE] = ()
    art: Path | None = None

    def engine_options(self) -> EngineOptions:
        learned = identify(self.models, dict.fromkeys(self.learned, ""))
        return EngineOptions(
            rules=self.rules or learned_rules(self.models, learned),
            learned=learned,
            models=str(self.models) if self.models else None,
            imported=import_content(self.maps, self.art),
        )
