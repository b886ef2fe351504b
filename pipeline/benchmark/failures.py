"""Writes a recipe that records, on train maps, more cases like those that a model got wrong."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tomli_w

from ...capture.recipe import RECIPE_FORMAT
from ...engine_bridge.added_rows import added_rows
from ...engine_bridge.errors import InputError
from ...engine_bridge.seeds import stable_id
from ..console import warn
from .scoring import Scored
from .sources import SCENARIO_FILE
from .suite import Suite

_HEADING = "# More of what a model got wrong in `isoloom bench`, on train maps.\n"


def check_recipe_path(path: Path) -> None:
    beside = path.with_name(SCENARIO_FILE.name) if path.name else path
    if path.suffix != ".toml":
        raise InputError(f"A recipe is a TOML file, and {path} is none. Give --recipe a name such as more.toml.")
    if path.exists() and not (path.is_file() and path.read_bytes().startswith(_HEADING.encode())):
        raise InputError(f"{path} exists, and `bench score` did not write it. Choose another --recipe.")
    if beside.exists() and not (beside.is_file() and beside.read_bytes() == SCENARIO_FILE.read_bytes()):
        raise InputError(f"The recipe needs its scenarios beside it, and another {beside} is in the way. Move it.")


def write_recipe(path: Path, suite: Suite, scored: Sequence[Scored], segments: int) -> str | None:
    """Each failure earns its stratum an equal part of the segments. Gives the path, unless there was no failure."""
    failed = [one.case for one in scored if not (one.is_right or one.problem)]
    if not failed:
        warn(f"No prediction was judged wrong, so {path} was not written.")
        return None
    # An entry's name decides its episodes, so another round of failures gets new ones.
    suffix = f"{stable_id(suite.fingerprint, segments, [one.verdict for one in scored]) % 16**6:06x}"
    counts = Counter((case.scenario, case.stratum) for case in failed)
    entries: dict[str, dict[str, Any]] = {}
    for (name, stratum), count in counts.items():
        about = suite.about["scenarios"][name]
        entry = entries.setdefault(name, _entry(name, about, suffix))
        share = max(round(segments * count / len(failed) / about["at_once"]), 1) * about["at_once"]
        entry["extra"].append({"stratum": stratum, "split": "train", "segments": share})
    path.parent.mkdir(parents=True, exist_ok=True)
    if any(suite.about["scenarios"][name]["scenario"] is None for name in entries):
        path.with_name(SCENARIO_FILE.name).write_bytes(SCENARIO_FILE.read_bytes())
    game = suite.about["game"]
    if game and os.path.isabs(game):
        game = os.path.join(".", os.path.relpath(game, os.path.realpath(path.parent)))
    head: dict[str, Any] = {"extends": game} if game else {"frames": "on-demand", "resolution": suite.size}
    if added_rows(rules := suite.options.rules):  # Every round's data then has the same codes.
        head["rules"] = rules
    path.write_text(_HEADING + tomli_w.dumps({"format": RECIPE_FORMAT, **head, "mix": [*entries.values()]}), "utf-8")
    return str(path)


def _entry(name: str, about: dict[str, Any], suffix: str) -> dict[str, Any]:
    entry = {"name": f"{name[:90]}_{suffix}", "scenario": about["scenario"] or f"{SCENARIO_FILE.name}:{name}"}
    where = {"where": {"sql": about["where"]}} if about["where"] else {}
    return entry | {"segments": 0, "extra": []} | where
