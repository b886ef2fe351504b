"""Chooses the episodes that a check or a preview plays."""

import json
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from typing import Any

from ...engine_bridge.errors import InputError, one_line
from ...engine_bridge.gym.names import files_named
from ...engine_bridge.learned import identify, rules_to_play
from ...engine_bridge.protocol import Engine, EngineOptions, Imported, recipe_defaults
from ...engine_bridge.registry import load_engine
from ...engine_bridge.seeds import stable_id
from ...engine_bridge.tiled.settings import ImportsMaps
from ...engine_bridge.written_numbers import AMBIGUOUS, WrittenFloat, is_ambiguous
from ..arguments import number
from ..definition import Scenario
from ..episodes import DEFAULT_SEGMENT_TICKS, NO_STRATA, EpisodeRequest, Stratum, stratum_label
from ..finding import find_scenario

FEWEST_SEEDS = 3
FEWEST_EPISODES = 40
"""So that a yield means something when there are few strata."""


@dataclass(frozen=True)
class Sampler:
    """Requests that differ from `base` in their stratum and seed."""

    engine: Engine
    scenario: Scenario
    strata: list[Stratum]
    base: EpisodeRequest
    episode: int | None = None
    """The seed of the only episode wanted."""

    @classmethod
    def of(cls, engine: Engine, scenario: Scenario) -> "Sampler":
        return cls(engine, scenario, scenario.cells(), EpisodeRequest(0, segment_ticks=scenario.segment_ticks()))

    @classmethod
    def from_options(
        cls,
        reference: str,
        stratum: Iterable[str],
        parameters: Iterable[str],
        seed: int,
        episode: int | None,
        segment_ticks: int | None,
        rules: str,
        holdout: str | None,
        map_pool: int | None,
        models: str | None,
        learned: Iterable[str],
        imported: Imported | None = None,
        engine: str | None = None,
        art: str | None = None,
        min_visible: float | None = None,
        **request: Any,
    ) -> "Sampler":
        """From the command line's options, which `reproducing_command` writes."""
        scenario = find_scenario(reference)
        scenario.require_engine(name := engine or scenario.engine, "Give --engine")
        imported = imported or files_named(name, Path())
        if art is not None:
            imported = _with_art(imported, art, name)
        if min_visible is not None:
            request["min_visible"] = number("--min-visible", min_visible, 0, 1)
        only: dict[str, list[str]] = {}
        for axis, value in _pairs(
            "--stratum", (part for label in stratum if label != NO_STRATA for part in label.split(","))
        ):
            only.setdefault(scenario.axis(axis), []).append(value)
        overrides = {key: _json_or_text(value, WrittenFloat) for key, value in _pairs("--set", parameters)}
        if not isinstance(tables := _json_or_text(rules, _rule_number), dict):
            raise InputError("""--rules takes a JSON object, such as '{"kinds": {"archer": {"speed": 12}}}'.""")
        pool = EngineOptions.map_pool if map_pool is None else map_pool
        models = models and os.path.abspath(models)
        parts = identify(models, dict.fromkeys(learned, ""))
        options = EngineOptions(seed, rules_to_play(tables, models, parts), holdout, pool, parts, models)
        if imported:
            options = replace(options, imported=imported, fixed_map_split=request["fixed_map_split"])
        built = load_engine(name, options := scenario.options_for(options))
        base = EpisodeRequest(
            seed,
            parameters=scenario.resolve_parameters(overrides),
            segment_ticks=scenario.segment_ticks(
                recipe_defaults(built).get("segment_ticks", DEFAULT_SEGMENT_TICKS), segment_ticks
            ),
            engine=name,
            options=options,
            **request,
        )
        return cls(built, scenario, scenario.cells(only), base, episode)

    def every_stratum(self, seeds: int | None = None) -> list[EpisodeRequest]:
        seeds = seeds or max(FEWEST_SEEDS, -(-FEWEST_EPISODES // len(self.strata)))
        return self._requests([(stratum, turn) for turn in range(seeds) for stratum in self.strata])

    def spread(self, count: int) -> list[EpisodeRequest]:
        """A few episodes, of different strata where there are enough."""
        shuffled = Random(self.base.seed).sample(self.strata, len(self.strata))
        return self._requests([(shuffled[place % len(shuffled)], place // len(shuffled)) for place in range(count)])

    def _requests(self, wanted: Iterable[tuple[Stratum, int]]) -> list[EpisodeRequest]:
        if self.episode is not None:
            if len(self.strata) > 1:
                raise InputError(
                    f"--episode needs one stratum, as in --stratum {one_line(stratum_label(self.strata[0]))}"
                )
            return [replace(self.base, stratum=self.strata[0], seed=self.episode)]
        # Short enough to type.
        return [
            replace(self.base, stratum=stratum, seed=stable_id(self.base.seed, stratum_label(stratum), turn) % 10**9)
            for stratum, turn in wanted
        ]


def _with_art(imported: Imported | None, folder: str, engine: str) -> Imported | None:
    if not isinstance(importer := load_engine(engine), ImportsMaps):
        raise InputError(f"--art is for the built-in game, not the engine {engine}.")
    both = importer.import_content(None, Path(folder).expanduser(), imported)
    return both and replace(both, origin=imported.origin if imported else "", art_folder=os.path.abspath(folder))


def _pairs(option: str, texts: Iterable[str]) -> list[tuple[str, str]]:
    parts = [text.partition("=") for text in texts]
    for name, sign, _ in parts:
        if not sign:
            raise InputError(f"{option} takes NAME=VALUE, not {name!r}.")
    return [(name, value) for name, _, value in parts]


def _rule_number(text: str) -> float:
    if is_ambiguous(text):
        raise InputError(f"--rules has {text}, where {AMBIGUOUS}.")
    return float(text)


def _json_or_text(text: str, parse_float: Callable[[str], float]) -> Any:
    try:
        return json.loads(text, parse_float=parse_float)
    except ValueError:
        return text
