"""Compiles kernels with numba, and keeps them in the machine's cache under a digest of everything that they import.

Numba by itself watches only the function's own file, so it runs stale code. It also ties its cache to the folder that
the source lies in, so every virtual environment and every Ray job's copy of the code compiles again.
"""

import ast
import contextlib
import functools
import gc
import hashlib
import re
import sys
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
from numba.core import event

from .cache import COMPILING, FINISHED, cache_folder, cache_lock, report_compiling
from .numba_internals import OPTIONS, SUBKERNEL_OPTIONS, cache_in_turn, link_instead, widen

Function = TypeVar("Function", bound=Callable[..., Any])

Record: TypeAlias = Any
"""One row of a structured array inside a kernel, where its fields are attributes."""


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It may index and slice arrays, but not allocate them."""
    compiled = numba.njit(nogil=True, error_model="numpy", **OPTIONS)(function)
    keep_compiled(compiled)
    # Another kernel needs neither its entry from Python nor its machine code.
    link_instead(compiled, functools.cache(lambda: _for_linking(function)))
    return cast(Function, compiled)


def subkernel(function: Function) -> Function:
    """Compile a function that only kernels call, which is quicker. Calling it from Python crashes.

    Narrow integers, literals and enumerations arrive as int64, so it is compiled once, not once for each mix.
    """
    compiled = _for_linking(function)
    widen(compiled)
    return cast(Function, compiled)


def _for_linking(function: Callable[..., Any]) -> Any:
    return numba.njit(error_model="numpy", **SUBKERNEL_OPTIONS)(function)


_config: Any = numba.config
_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}
_TABLE_NAME = re.compile(rb"""["']([\w-]+\.toml)["']""")
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def keep_compiled(dispatcher: Any) -> None:
    """Cache a jitted function. One process compiles it, and the others wait."""
    function = dispatcher.py_func
    # Only for this function: a user's own numba code keeps its usual cache.
    usual, _config.CACHE_LOCATOR_CLASSES = _config.CACHE_LOCATOR_CLASSES, f"{__name__}.Locator"
    try:
        cache_in_turn(dispatcher, lambda: _turn(function))
    finally:
        _config.CACHE_LOCATOR_CLASSES = usual


class Locator:
    """Where a kernel's files go, in the form that numba's setting `NUMBA_CACHE_LOCATOR_CLASSES` takes."""

    def __init__(self, function: Any) -> None:
        digest = source_digest(Path(function.__code__.co_filename))
        self.part = f"kernels/{digest}{'-checked' if _config.BOUNDSCHECK else ''}"
        self._module: str = function.__module__

    @classmethod
    def from_function(cls, function: Any, _file: str) -> "Locator":
        return cls(function)

    def get_cache_path(self) -> str:
        return str(cache_folder() / self.part)

    def ensure_cache_path(self) -> None:
        (cache_folder() / self.part).mkdir(parents=True, exist_ok=True)

    def get_source_stamp(self) -> str:
        return self.part

    def get_disambiguator(self) -> str:
        # Two environments with different versions would otherwise keep replacing each other's files.
        return f"{self._module}-{numba.__version__}"


@functools.cache
def source_digest(source: Path) -> str:
    """A hash of a module, of all that it imports but for installed libraries, and of the TOML tables that they name."""
    found, waiting = {source}, [source]
    while waiting:
        fresh = _files_used_by(waiting.pop()) - found
        found |= fresh
        waiting += (path for path in fresh if path.suffix == ".py")
    texts = sorted(path.name.encode() + b"\0" + path.read_bytes() for path in found)
    return hashlib.sha256(b"\0".join(texts)).hexdigest()[:16]


@functools.cache
def _files_used_by(source: Path) -> frozenset[Path]:
    text = source.read_bytes()
    candidates = [source.with_name(name.decode()) for name in _TABLE_NAME.findall(text)]
    for level, module, names in _imports(ast.parse(text)):
        for target in [source.parents[level - 1].joinpath(*module.split("."))] if level else _places(module, source):
            for each in (target, *(target / name for name in names)):
                candidates += [each.with_name(f"{each.name}.py"), each / "__init__.py"]
    return frozenset(path for path in candidates if path.is_file())


def _imports(block: ast.AST) -> Iterator[tuple[int, str, list[str]]]:
    """Each import's number of leading dots, its module, and the names that it takes."""
    for node in ast.iter_child_nodes(block):
        if isinstance(node, ast.ImportFrom):
            yield node.level, node.module or "", [alias.name for alias in node.names]
        elif isinstance(node, ast.Import):
            for parts in (alias.name.split(".") for alias in node.names):
                yield from ((0, ".".join(parts[: last + 1]), []) for last in range(len(parts)))
        elif not isinstance(node, ast.expr):
            yield from _imports(node)


def _places(module: str, importer: Path) -> list[Path]:
    """Where a module may lie, without its suffix, and with nothing imported. Other installed libraries lie nowhere."""
    top, *rest = module.split(".")
    if top == "isoloom":
        return [Path(__file__).parents[1].joinpath(*rest)]
    roots = [root for root in _roots(top) if importer.is_relative_to(root) or not _LIBRARY_FOLDERS & {*root.parts}]
    return [root.joinpath(*rest) for root in roots]


@functools.cache
def _roots(top: str) -> list[Path]:
    with contextlib.suppress(ImportError, ValueError):
        if top not in sys.stdlib_module_names and (spec := find_spec(top)):
            files = [Path(spec.origin).with_suffix("")] if spec.origin else []
            return [*map(Path, spec.submodule_search_locations or ())] or files
    return []


@contextlib.contextmanager
def _turn(function: Any) -> Iterator[None]:
    name = f"{Locator(function).part}/{function.__module__}.{function.__name__}"
    with cache_lock(name), event.install_listener("numba:compile", _Reporter()):
        # Numba makes millions of objects, and at the usual pace Python spends a tenth of the time looking through them.
        usual = gc.get_threshold()
        gc.set_threshold(usual[0] and max(usual[0], _OBJECTS_BETWEEN_COLLECTIONS))
        try:
            yield
        finally:
            gc.set_threshold(*usual)
            report_compiling(FINISHED)


class _Reporter(event.Listener):  # type: ignore[misc]
    def on_start(self, _: Any) -> None:
        report_compiling(COMPILING)

    def on_end(self, _: Any) -> None:
        pass
