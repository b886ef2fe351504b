"""One run, from training to its result's file. The file holds the design, so that runs of two are never mixed."""

import json
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeAlias

from isoloom.engine_bridge.errors import InputError, require_known_format
from isoloom.engine_bridge.seeds import stable_id

from .agent import Agent
from .commands import cpu_minutes, isoloom
from .design import ARMS, Design
from .mistakes import find_and_mine
from .training import agent_of, play_at_random, score, train

FORMAT_VERSION = 1
Result: TypeAlias = dict[str, Any]
Results: TypeAlias = Mapping[tuple[str, int], Result]
"""By arm and seed."""


def run(design: Design, arm: str, seed: int, work: Path) -> Result:
    """Its stages leave their files in `work`, and a run that was stopped goes on from those."""
    began, shared = cpu_minutes(), work / f"{stable_id(json.dumps(design.described())):x}"[:8]
    folder = shared / f"{arm}-{seed}"
    folder.mkdir(parents=True, exist_ok=True)
    result = {"format_version": FORMAT_VERSION, "arm": arm, "seed": seed, "design": design.described()}
    result["versions"] = {name: version(name) for name in ("isoloom", "stable-baselines3", "torch")}
    if arm == "random":
        result["test"] = score(design, play_at_random, seed, "test")
    else:
        models = _simulator(design, seed, shared, folder / "models") if arm == "learned" else None
        if not (folder / "hero.json").exists():
            model, curve = train(design, seed, models)
            _write(folder / "hero.json", {"curve": curve, "weights": agent_of(model).weights})
        hero = json.loads((folder / "hero.json").read_bytes())
        agent = Agent(hero["weights"])
        result |= {"curve": hero["curve"], "test": score(design, agent.act, seed, "test")}
        if models:
            result["mistakes"] = find_and_mine(design, agent, seed, models, folder)
    return result | {"cpu_minutes": round(cpu_minutes() - began, 1)}


def _simulator(design: Design, seed: int, shared: Path, models: Path) -> Path:
    """Each seed trains its own, on the same recordings."""
    recipe, data = shared / "simulator.toml", shared / "data"
    recipe.write_text(design.simulator_recipe, encoding="utf-8")
    isoloom("capture", recipe, "--out", data, "--scale", design.simulator_scale, "--workers", 0)
    isoloom("tokenize", data, "--workers", 0)
    isoloom("train", "simulator", data, "--out", models, "--steps", design.simulator_steps, "--seed", seed)
    return models


def write_result(folder: Path, result: Result) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    return _write(folder / f"{result['arm']}-{result['seed']}.json", result)


def read_results(folder: Path, design: Design) -> Results:
    paths = {(arm, seed): folder / f"{arm}-{seed}.json" for seed in design.seeds for arm in ARMS}
    return {key: _read(path, key, design) for key, path in paths.items() if path.exists()}


def _read(path: Path, key: tuple[str, int], design: Design) -> Result:
    try:
        result: Result = json.loads(path.read_bytes())
        require_known_format(str(path), result["format_version"], FORMAT_VERSION)
        stored = {**result["design"], "run": (result["arm"], result["seed"])}
        float(result["test"]["return"])
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is no whole result. Restore it from git, or delete it to run it again.") from None
    if differing := [name for name, now in {**design.described(), "run": key}.items() if stored.get(name) != now]:
        raise InputError(f"{path} differs from the design now in: {', '.join(differing)}. Delete it to run it again.")
    return result


def _write(path: Path, parts: Mapping[str, Any]) -> Path:
    """Whole or not at all, with a line for each part."""
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(value)}" for name, value in parts.items())
    path.with_suffix(".partial").write_text(f"{{\n{lines}\n}}\n", encoding="utf-8")
    return path.with_suffix(".partial").replace(path)
