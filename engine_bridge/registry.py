"""Finds engines by name, among the entry points of installed packages."""

import pkgutil
from collections.abc import Callable
from importlib.metadata import entry_points
from typing import NamedTuple

from .errors import InputError, IsoloomError, describe_exception, unknown_name
from .gym.engine import GymEngine
from .gym.names import FORMS, is_game
from .protocol import Engine, EngineOptions, EngineSpec

DEFAULT_ENGINE = "iso"
ENTRY_POINT_GROUP = "isoloom.engines"

BUILT_IN = {
    DEFAULT_ENGINE: "isoloom.engine_bridge.iso.engine:IsoEngine",
    "vizdoom": "isoloom.engine_bridge.vizdoom.engine:VizdoomEngine",
}
"""Our own entry points again, so that they load without an installation and no package can take their names."""
_WITH_MODELS = {DEFAULT_ENGINE: "isoloom.pipeline.world.engine:LearnedEngine"}


class Registration(NamedTuple):
    name: str
    target: str
    """`module:attribute`, of something that takes `EngineOptions` and gives an engine."""
    package: str


def registrations() -> list[Registration]:
    """By name. A name appears twice if two packages claim it."""
    found = {Registration(name, target, "isoloom") for name, target in BUILT_IN.items()}
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        if entry.name not in BUILT_IN:
            found.add(Registration(entry.name, entry.value, entry.dist.name if entry.dist else "unknown"))
    return sorted(found)


def load_engine(name: str = DEFAULT_ENGINE, options: EngineOptions | None = None) -> Engine:
    """Build the engine registered under `name`: a built-in one, an installed package's entry point, or a game."""
    options = options or EngineOptions()
    plugin = None if name in BUILT_IN or is_game(name) else _registration_of(name)
    if options.learned and name not in _WITH_MODELS:
        raise InputError(f"The engine {name} has no learned parts. Leave out `learned` and `models`.")
    if is_game(name):
        return GymEngine(name, options)
    if plugin:
        return _build_plugin(plugin, options)
    return _build((_WITH_MODELS if options.learned else BUILT_IN)[name], options)


def recorded_engine(
    spec: EngineSpec, options: EngineOptions, trusted: bool = False, read_art: Callable[[], bytes] | None = None
) -> Engine:
    """A dataset's engine. Where its name stands for a game, that is run only if `trusted`, and only to play."""
    engine = GymEngine(spec.name, options, spec, trusted) if is_game(spec.name) else load_engine(spec.name, options)
    if hasattr(engine, "stored_art"):
        engine.stored_art = read_art
    return engine


def _build(target: str, options: EngineOptions) -> Engine:
    build: Callable[[EngineOptions], Engine] = pkgutil.resolve_name(target)
    return build(options)


def _registration_of(name: str) -> Registration:
    known = registrations()
    claims = [one for one in known if one.name == name]
    if not claims:
        raise InputError(f"{unknown_name('engine', name, {one.name for one in known})} Or name a game: {FORMS}.")
    if len(claims) > 1:
        packages = " and ".join(one.package for one in claims)
        raise IsoloomError(f"The packages {packages} each register an engine named {name!r}. Uninstall all but one.")
    return claims[0]


def _build_plugin(plugin: Registration, options: EngineOptions) -> Engine:
    what = f"The engine {plugin.name!r} of the package {plugin.package} ({plugin.target})"
    try:
        engine = _build(plugin.target, options)
        spec = getattr(engine, "spec", None)
    except IsoloomError:
        raise
    except (Exception, SystemExit) as error:
        raise IsoloomError(
            f"{what} failed to load: {describe_exception(error)}. Mend or reinstall that package."
        ) from error
    if not isinstance(spec, EngineSpec):
        raise IsoloomError(f"{what} is no engine: its `spec` must be an EngineSpec. See docs/engines.md.")
    if spec.name != plugin.name:
        raise IsoloomError(
            f"{what} calls itself {spec.name!r}. Datasets find their engine by that name, so make the two the same."
        )
    return engine
