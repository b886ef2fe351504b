"""Compiles kernels with numba, into a cache that notices an edit to anything they import."""

import functools
import hashlib
import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba

from .kernel_cache import keep_compiled

Function = TypeVar("Function", bound=Callable[..., Any])

Record: TypeAlias = Any
"""One row of a structured array inside a kernel, where its fields are attributes."""

_RELATIVE_IMPORT = re.compile(r"^from (\.+)([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
# Kernels work in arrays that they are handed. Without numba's allocator, calls between them count no references.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It may index and slice arrays, but not allocate them."""
    sources = source_digest(Path(inspect.getfile(function)))
    config: Any = numba.config
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    keep_compiled(compiled, f"{sources}{'-checked' if config.BOUNDSCHECK else ''}")
    return cast(Function, compiled)


def subkernel(function: Function) -> Function:
    """Compile a function that only kernels call, which is quicker. Calling it from Python crashes.

    Narrow integers, literals and enumerations arrive as int64, so it is compiled once, not once for each mix.
    """
    compiled = numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)
    resolve = compiled.get_call_template
    compiled.get_call_template = lambda args, keywords: resolve(tuple(map(_widened, args)), keywords)
    return cast(Function, compiled)


def _widened(kind: Any) -> Any:
    kind = numba.types.unliteral(kind)
    is_narrow = isinstance(kind, numba.types.Integer) and kind.bitwidth < 64
    return numba.int64 if is_narrow or isinstance(kind, numba.types.IntEnumMember) else kind


@functools.cache
def source_digest(source: Path) -> str:
    """A hash of a module and of all that it imports relatively; numba itself watches only the one file."""
    found, waiting = {source}, [source]
    while waiting:
        fresh = set(_imported_files(waiting.pop())) - found
        found |= fresh
        waiting += fresh
    texts = sorted(path.read_bytes() for path in found)
    return hashlib.sha256(b"\0".join(texts)).hexdigest()[:16]


@functools.cache
def _imported_files(source: Path) -> tuple[Path, ...]:
    candidates = []
    for dots, module, names in _RELATIVE_IMPORT.findall(source.read_text(encoding="utf-8")):
        target = source.parents[len(dots) - 1].joinpath(*module.split("."))
        candidates += [target.with_suffix(".py"), target / "__init__.py"]
        candidates += [target / f"{name}.py" for name in re.findall(r"\w+", names)]
    return tuple(path for path in candidates if path.is_file())
