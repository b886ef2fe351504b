"""A scenario's source as text, with the sibling modules that it imports, and how that is run from memory.

Reading a bundle runs nothing. Each one is imported in a package of its own, so that two users' `helpers.py` never meet.
"""

import ast
import builtins
import importlib
import io
import linecache
import sys
import tokenize
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import Path, PurePosixPath
from types import ModuleType
from typing import Any

from ..engine_bridge.errors import InputError
from ..engine_bridge.seeds import stable_id

MAX_SOURCE_BYTES = 4_000_000
_NEVER_SIBLINGS = sys.stdlib_module_names | {"isoloom"}


@dataclass(frozen=True)
class SourceBundle:
    """All that another process needs to load a scenario."""

    main: str = ""
    """The key in `files` of the file that declares it."""
    files: Mapping[str, str] = field(default_factory=dict)
    """Text by path, relative to the main file's folder, with `\\n` line endings and no byte-order mark."""
    module: str | None = None
    """For a built-in or installed scenario, the module to import; a user's file is run from `files`."""
    folder: str = ""
    """Where the files were read, for error messages. It is neither hashed nor stored."""

    @cached_property
    def digest(self) -> str:
        siblings = {path: text for path, text in self.files.items() if path != self.main}
        return f"{stable_id(self.files.get(self.main), siblings):016x}"

    @cached_property
    def filenames(self) -> frozenset[str]:
        """Its files, as a traceback names them."""
        return frozenset(str(Path(self.folder, path)) for path in self.files)


def read_bundle(path: Path, module: str | None = None) -> SourceBundle:
    """The file at `path`, and every module in or under its folder that it imports, directly or not."""
    folder = path.absolute().parent
    package = module if path.name == "__init__.py" or module is None else module.rpartition(".")[0]
    files: dict[str, str] = {}
    waiting = [path.name]
    while waiting:
        name = waiting.pop()
        if name not in files:
            files[name] = _read_text(folder / name)
            if sum(map(len, files.values())) > MAX_SOURCE_BYTES:
                raise InputError(_too_large(path))
            wanted = _imported_paths(_parse(files[name], folder / name), PurePosixPath(name), package)
            waiting += [candidate for candidate in wanted if (folder / candidate).is_file()]
    return SourceBundle(path.name, files, module, str(folder))


def _too_large(path: Path) -> str:
    return (
        f"{path} and the modules beside it that it imports exceed {MAX_SOURCE_BYTES:,} bytes; install the large ones."
    )


def _read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_SOURCE_BYTES:
            raise InputError(_too_large(path))
        data = path.read_bytes()
        encoding, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
        return data.decode(encoding).replace("\r\n", "\n").replace("\r", "\n")
    except OSError as error:
        raise InputError(f"Cannot read the scenario file {path}: {error.strerror}.") from None
    except (SyntaxError, UnicodeError):
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def _parse(text: str, path: Path) -> ast.Module:
    try:
        return ast.parse(text, str(path))
    except SyntaxError as error:
        line = f"\n    {error.text.strip()}" if error.text else ""
        raise InputError(f"{path}, line {error.lineno or 1}: {type(error).__name__}: {error.msg}{line}") from None
    except ValueError as error:
        raise InputError(f"{path} is not Python source: {error}.") from None


def _imported_paths(tree: ast.Module, importer: PurePosixPath, package: str | None) -> Iterator[str]:
    """Each path that one of this module's imports could mean. `package` is the folder's, if it is installed."""
    for level, dotted in _imports(tree):
        if level == 0 and package:
            dotted = dotted.removeprefix(package) if dotted.startswith(f"{package}.") else ""
        elif level == 0 and (package is not None or dotted.partition(".")[0] in _NEVER_SIBLINGS):
            continue
        if level > len(importer.parents):
            continue
        parts = [part for part in dotted.split(".") if part]
        base = importer.parents[level - 1] if level else PurePosixPath()
        for depth in range(1, len(parts) + 1):
            target = base.joinpath(*parts[:depth])
            yield from (f"{target}.py", f"{target}/__init__.py")


def _imports(tree: ast.Module) -> Iterator[tuple[int, str]]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((0, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ((node.level, f"{node.module or ''}.{alias.name}") for alias in node.names)


def import_bundle(bundle: SourceBundle) -> ModuleType:
    """The bundle's main module. It runs once in each process."""
    if bundle.module is not None:
        return importlib.import_module(bundle.module)
    importer = _BundleImporter(bundle)
    if importer.package not in sys.modules:
        sys.meta_path.insert(0, importer)
    return importlib.import_module(importer.main)


class _BundleImporter(MetaPathFinder, Loader):
    def __init__(self, bundle: SourceBundle) -> None:
        self.bundle = bundle
        self.package = f"_isoloom_scenario_{stable_id(bundle.digest, bundle.folder, bundle.main):x}"
        self.main = f"{self.package}.{bundle.main.removesuffix('.py').replace('.', '_')}"
        self.paths = {self._module_name(path): path for path in sorted(bundle.files)} | {self.main: bundle.main}

    def _module_name(self, path: str) -> str:
        return f"{self.package}.{path.removesuffix('.py').removesuffix('/__init__').replace('/', '.')}"

    def _holds_modules(self, name: str) -> bool:
        return any(module.startswith(f"{name}.") for module in self.paths)

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name in self.paths or self._holds_modules(name):
            is_package = self._holds_modules(name) or self.paths[name].endswith("/__init__.py")
            return ModuleSpec(name, self, is_package=is_package)
        return None

    def exec_module(self, module: ModuleType) -> None:
        if (path := self.paths.get(module.__name__)) is None:
            return
        text, filename = self.bundle.files[path], str(Path(self.bundle.folder, path))
        # A worker has no such file, and still quotes the failing line.
        linecache.cache[filename] = (len(text), None, text.splitlines(keepends=True), filename)
        vars(module).update(__file__=filename, __builtins__=vars(builtins) | {"__import__": self._import})
        exec(compile(text, filename, "exec", dont_inherit=True), vars(module))

    def _import(self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        """`import helpers` finds the bundle's own, also inside a function that runs much later."""
        top = f"{self.package}.{name.partition('.')[0]}"
        is_itself = top == (globals or {}).get("__name__") == self.main
        if level or is_itself or not (top in self.paths or self._holds_modules(top)):
            return builtins.__import__(name, globals, locals, fromlist, level)
        module = builtins.__import__(f"{self.package}.{name}", globals, locals, fromlist, 0)
        return module if fromlist else sys.modules[top]
