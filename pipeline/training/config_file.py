"""The `--config` file: a table for each model, so that one file serves `train all`."""

from pathlib import Path
from typing import Any

from ...engine_bridge.errors import InputError, unknown_name
from ...engine_bridge.user_toml import read_toml

MODELS = ("simulator", "policies", "codec", "renderer")


def table_for(path: Path, model: str) -> dict[str, Any]:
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
