"""Refuses to evaluate where nothing was held out, or on another game than the model learned."""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..datasets.reader import Dataset, open_unlisted
from ..datasets.reading.game import differences, game_of
from ..engine_bridge.added_rows import common_rules, only_in
from ..engine_bridge.errors import InputError
from ..engine_bridge.iso.imports.content import open_content
from ..engine_bridge.iso.imports.pool import ImportedPool
from ..engine_bridge.iso.rulebook import build_rules
from ..engine_bridge.learned import PARTS
from ..engine_bridge.registry import DEFAULT_ENGINE
from .console import note, warn
from .training.checkpoints import read_card


def require_learned_game(data: str, models: Path, model: str, allow_mismatch: bool) -> None:
    manifest = open_unlisted(data).manifest
    require_same_game(game_of(manifest), models, model, allow_mismatch, manifest.spec.name, "dataset")


def require_same_game(
    game: Mapping[str, Any],
    models: Path,
    model: str,
    allow_mismatch: bool,
    its_engine: str = DEFAULT_ENGINE,
    what: str = "suite",
) -> None:
    """A model's errors on other rules or art than it learned say nothing of how well it learned."""
    given = {key: value for key, value in game.items() if model not in PARTS or key.startswith("rules")}
    unseen: dict[str, None] = {}
    for name in PARTS.get(model, (model,)):
        details = read_card(models, name).details
        if (engine := details.get("engine", DEFAULT_ENGINE)) != its_engine:
            raise InputError(f"The {model} in {models} learned the engine {engine}, not {its_engine}.")
        # The first release's cards lack `game`. Its simulator and policies have `rules`, and the others nothing.
        if "game" not in details and "rules" not in details:
            warn(f"The {model} in {models} does not say which rules and art it learned, so that is not checked.")
        known = {"rules_version": 1, **details, **details.get("game", {})}
        learned = {key: known.get(key, value) for key, value in given.items()}
        unseen.update(dict.fromkeys(row for _, row in only_in(given["rules"], learned["rules"])))
        learned["rules"], rules = common_rules(learned["rules"], given["rules"])
        with contextlib.suppress(InputError):  # A row of both may name one that was left out, and so differ.
            if engine == DEFAULT_ENGINE and all(map(np.array_equal, *map(build_rules, (learned["rules"], rules)))):
                learned["rules"] = rules  # An override may say what holds anyway.
        if found := differences(learned, given | {"rules": rules}):
            problem = f"The {model} in {models} learned other rules or art than those of this {what} ({found})."
            if not allow_mismatch:
                raise InputError(f"{problem} Use a {what} like the data it learned from, or add --allow-mismatch.")
            warn(problem)
            return
    if unseen:
        note(f"The {model} in {models} was trained without {', '.join(unseen)}, which this {what} adds.")


def require_test_maps(dataset: Dataset) -> None:
    """A split that has none of a recipe's own maps plays on another's, which the model has trained on."""
    options = dataset.manifest.engine_options
    if (
        dataset.spec.name == DEFAULT_ENGINE
        and open_content(options.imported).maps
        and ImportedPool(options).home("test") != "test"
    ):
        raise InputError(
            f"None of the maps of {dataset.store.uri} is in the test split, so there is nothing to evaluate on. Record "
            'a dataset whose recipe gives a map split = "test", or sets fixed_map_split = "shared".'
        )


def require_test_segments(dataset: Dataset) -> None:
    if next(dataset.segments(split="test"), None) is None:
        require_test_maps(dataset)
        raise InputError(
            f"{dataset.store.uri} has no segments in its test split, so there is nothing to evaluate on. Record more, "
            "with `test` above 0 in the recipe's splits."
        )
