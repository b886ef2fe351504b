"""Finds a scenario by built-in name, by an installed package's entry point, or in a user's file."""

import copyreg
import functools
import importlib
import os
from dataclasses import replace
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import ModuleType

from ..engine_bridge.errors import InputError, unknown_name
from ..engine_bridge.gym.names import ANY_GAME
from ..engine_bridge.registry import DEFAULT_ENGINE
from .definition import Scenario, plain_name
from .error_reports import describe_error
from .sources import SourceBundle, import_bundle, read_bundle
from .stalls import Stalled, stopping_stalls

ENTRY_POINT_GROUP = "isoloom.scenarios"
_BUILT_IN_PACKAGES = {DEFAULT_ENGINE: "builtin", "vizdoom": "vizdoom.builtin", ANY_GAME: "gym.builtin"}


def built_in_names(engine: str = DEFAULT_ENGINE) -> list[str]:
    """Each file in an engine's `builtin/` holds the scenario that it is named for."""
    folder = Path(__file__).parent.joinpath(*_BUILT_IN_PACKAGES[engine].split("."))
    return sorted(path.stem for path in folder.glob("[!_.]*.py"))


def scenario_names() -> list[str]:
    """The built-in scenarios, then those of installed packages."""
    return list(dict.fromkeys([*_built_in_modules(), *sorted(_installed())]))


def find_scenario(reference: str, folder: Path | None = None) -> Scenario:
    """The scenario that a name, `file.py` or `file.py:name` means. A relative path starts at `folder`."""
    if (file := split_file_reference(reference)) is not None:
        path = (folder or Path()) / os.path.expanduser(file[0])
        if not path.is_file():
            raise _missing_file(path)
        return load_scenario(read_bundle(path), file[1])
    name = plain_name(reference)
    if name in _built_in_modules():
        return _built_in(name)
    if name in (installed := _installed()):
        return _from_entry_point(installed[name])
    if ((folder or Path()) / f"{reference}.py").is_file():
        raise InputError(f"Unknown scenario {reference!r}. Did you mean the file {reference + '.py'!r}?")
    raise unknown_name("scenario", name, scenario_names())


def split_file_reference(reference: str) -> tuple[str, str | None] | None:
    """The path and the optional name in `file.py:name`; None for a reference that is no file's."""
    if reference.lower().endswith(".py"):
        return reference, None
    path, separator, name = reference.rpartition(".py:")
    return (f"{path}.py", name) if separator else None


def load_scenario(source: SourceBundle, name: str | None = None) -> Scenario:
    """Run a bundle's code, and return the scenario called `name`, or its only one."""
    if is_built_in(source):  # Today's, whatever its text was. Capture finds out whether it still plays the same.
        return _built_in(str(source.module).rpartition(".")[2])
    return _load(source, name)


# A user's function cannot be imported by name in another process, so a scenario travels as its source.
copyreg.pickle(Scenario, lambda scenario: (load_scenario, (scenario.source, scenario.name)))


def is_built_in(source: SourceBundle) -> bool:
    return source.module in _built_in_modules().values()


def _load(source: SourceBundle, name: str | None) -> Scenario:
    where = str(Path(source.folder, source.main))
    try:
        with stopping_stalls(source.filenames):
            module = import_bundle(source)
    except (Exception, SystemExit, Stalled) as error:
        raise InputError(describe_error(error, source.filenames, f"{where}, line 1")) from error
    if source.module is not None:
        stored, source = source, _source_of(module)
        if source.digest != stored.digest:
            raise InputError(
                f"The installed {stored.module} is not the version that this dataset is recorded with. "
                "Install the same version on every node."
            )
    return replace(_choose(module, name, where), source=source)


def _choose(module: ModuleType, name: str | None, where: str) -> Scenario:
    found = {value.name: value for value in vars(module).values() if isinstance(value, Scenario)}
    if not found:
        raise InputError(f"{where} holds no scenario. Put @scenario() above a function; see `isoloom scenario new`.")
    if name is not None and name in found:
        return found[name]
    by_spelling = {plain_name(key): value for key, value in found.items()}
    if name is not None:
        if plain_name(name) not in by_spelling:
            raise unknown_name(f"scenario in {where}:", name, found)
        return by_spelling[plain_name(name)]
    own = [value for value in found.values() if value.function.__module__ == module.__name__] or [*found.values()]
    if len(own) == 1:
        return own[0]
    if (stem := plain_name(Path(where).stem)) in by_spelling:
        return by_spelling[stem]
    raise InputError(f"{where} holds several scenarios ({', '.join(found)}). Name one, as in {where}:{own[0].name}")


def _missing_file(path: Path) -> InputError:
    others = [other.name for other in path.parent.glob("*.py")]
    hint = f" {unknown_name('file', path.name, others)}" if others else ""
    return InputError(f"There is no scenario file {path}.{hint}")


@functools.cache
def _source_of(module: ModuleType) -> SourceBundle:
    return read_bundle(Path(str(module.__file__)), module.__name__)


@functools.cache
def _built_in_modules() -> dict[str, str]:
    packages = _BUILT_IN_PACKAGES.items()
    return {
        name: f"isoloom.scenarios.{package}.{name}" for engine, package in packages for name in built_in_names(engine)
    }


@functools.cache
def _built_in(name: str) -> Scenario:
    return _load(_source_of(importlib.import_module(_built_in_modules()[name])), name)


def _installed() -> dict[str, EntryPoint]:
    return {plain_name(entry.name): entry for entry in entry_points(group=ENTRY_POINT_GROUP)}


def _from_entry_point(entry: EntryPoint) -> Scenario:
    try:
        found = entry.load()
    except Exception as error:
        raise InputError(f"The installed scenario {entry.name} ({entry.value}) does not load: {error!r}") from error
    if not isinstance(found, Scenario) or plain_name(found.name) != plain_name(entry.name):
        raise InputError(
            f"The entry point {entry.name} = {entry.value!r} must name a @scenario function called {entry.name}."
        )
    return replace(found, source=_source_of(importlib.import_module(found.function.__module__)))
