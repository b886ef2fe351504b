"""Runs a source bundle from memory, in a package of its own, so that two users' `helpers.py` never meet."""

import builtins
import importlib
import linecache
import sys
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from ...engine_bridge.seeds import stable_id
from .sources import SourceBundle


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
