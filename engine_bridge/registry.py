"""Finds engines by name."""

import pkgutil
from collections.abc import Callable
from importlib.metadata import entry_points

from .errors import InputError, unknown_name
from .protocol import Engine, EngineOptions

DEFAULT_ENGINE = "iso"
ENTRY_POINT_GROUP = "isoloom.engines"

_BUILT_IN = {DEFAULT_ENGINE: f"{__package__}.iso.engine:IsoEngine"}
_WITH_MODELS = {DEFAULT_ENGINE: "isoloom.pipeline.world.engine:LearnedEngine"}


def load_engine(name: str = DEFAULT_ENGINE, options: EngineOptions | None = None) -> Engine:
    """Build the engine registered under `name`: a built-in one, or an installed package's entry point."""
    targets = _BUILT_IN
    if options and options.learned:
        if name not in _WITH_MODELS:
            raise InputError(f"The engine {name} has no learned parts. Leave out `learned` and `models`.")
        targets = _WITH_MODELS
    if name not in targets:
        targets = {entry.name: entry.value for entry in entry_points(group=ENTRY_POINT_GROUP)} | _BUILT_IN
    if name not in targets:
        raise unknown_name("engine", name, targets)
    build: Callable[[EngineOptions], Engine] = pkgutil.resolve_name(targets[name])
    return build(options or EngineOptions())
