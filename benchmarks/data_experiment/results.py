"""A finished run's file. It says what it was made from, so that runs of two designs are never mixed."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from isoloom.engine_bridge.errors import InputError, require_known_format

from .design import Design

FORMAT_VERSION = 1
Result: TypeAlias = dict[str, Any]
Results: TypeAlias = Mapping[tuple[str, int], Result]
"""By arm and seed."""
_ROUNDING = 0.003
"""How far the loss of a few steps may differ between kinds of CPU."""


def write_result(folder: Path, result: Result) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / _name(result)
    partial = path.with_suffix(".partial")
    lines = (
        f"{json.dumps(key)}: {json.dumps(value)}" for key, value in {"format_version": FORMAT_VERSION, **result}.items()
    )
    partial.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
    return partial.replace(path)


def read_results(folder: Path, design: Design) -> Results:
    results, seen = {}, {}
    for path in sorted(folder.glob("*.json")):
        try:
            result = json.loads(path.read_bytes())
            require_known_format(str(path), result["format_version"], FORMAT_VERSION)
            arm, seed, stored, probes = (result[key] for key in ("arm", "seed", "design", "probes"))
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{path} is no whole result. Restore it from git, or delete it to run it again.") from None
        if arm not in design.arms or seed not in design.seeds or path.name != _name(result):
            raise InputError(f"{path} is none of this design's runs. Delete it.")
        require_same(folder, result, stored, json.loads(json.dumps(design.described(arm))), "the design now")
        seen = probes | seen
        require_same(folder, result, probes, seen, "the other results")
        results[arm, seed] = result
    return results


def require_same(folder: Path, result: Result, stored: Mapping[str, Any], now: Mapping[str, Any], whose: str) -> None:
    def is_same(name: str) -> bool:
        if name == "loss":
            return math.isclose(stored[name], now[name], rel_tol=_ROUNDING)
        return stored[name] == now.get(name)

    if differing := [name for name in stored if not is_same(name)]:
        raise InputError(
            f"{folder / _name(result)} differs from {whose} in: {', '.join(differing)}. Finish the experiment in a "
            f"checkout of the commit that made it ({result['commit']}), or delete such files to run them again."
        )


def _name(result: Result) -> str:
    return f"{result['arm']}-{result['seed']}.json"
