"""All our use of numba's private names. `pyproject.toml` bounds its version, and a test checks that each one exists."""

import contextlib
import pickle
from collections.abc import Callable
from typing import Any

from llvmlite import binding as llvm
from numba import _dynfunc, types
from numba.core import caching, codegen, compiler, typed_passes
from numba.core.cgutils import raw_memcpy
from numba.core.compiler_lock import global_compiler_lock
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros

__all__ = [
    "OPTIONS",
    "SUBKERNEL_OPTIONS",
    "cache_in_turn",
    "leading_zeros",
    "link_instead",
    "raw_memcpy",
    "trailing_zeros",
    "widen",
]


class _KernelLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Optimises a kernel with all that it calls, once. Numba adds a round to prune references, which we never count."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                # Just enough to make it small, since each caller gets a copy.
                passes, builder = llvm.create_new_function_pass_manager(), self._codegen._pass_builder()
                passes.add_sroa_pass()
                passes.add_instruction_combine_pass()
                passes.add_simplify_cfg_pass()
                passes.run(function, builder)

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:
                # A callee that is private is not passed the arrays that it leaves unused, nor kept once inlined.
                function.linkage = llvm.Linkage.internal
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _SubkernelLibrary(_KernelLibrary):
    """Only linked into its callers. Numba would optimise it and make machine code, and again in every caller."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


_DEFAULT_FLAGS = compiler.Flags().values()


class _QuickFlags(compiler.Flags):  # type: ignore[misc]
    """Typing compares flags for every operator, and numba's way to list them takes a tenth of a compile."""

    def values(self) -> Any:
        return _DEFAULT_FLAGS | self._values


class _KernelCompiler(compiler.Compiler):  # type: ignore[misc]
    library_class = _KernelLibrary

    def compile_extra(self, function: Any) -> Any:
        self.state.flags = _QuickFlags(self.state.flags)
        self.state.library = self.library_class(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)

    def define_pipelines(self) -> Any:
        [pipeline] = super().define_pipelines()
        # It rewrites expressions that make arrays, which kernels may not have.
        pipeline.passes = [step for step in pipeline.passes if step[0] is not typed_passes.NopythonRewrites]
        pipeline.finalize()
        return [pipeline]


class _SubkernelCompiler(_KernelCompiler):
    library_class = _SubkernelLibrary

    def compile_extra(self, function: Any) -> Any:
        self.state.targetctx = self.state.targetctx.subtarget(get_executable=_without_code)
        return super().compile_extra(function)


def _without_code(library: Any, described: Any, environment: Any) -> Any:
    """Numba knows a compiled function by its Python entry, so there must be one."""
    library.finalize()
    return _dynfunc.make_function(described.lookup_module(), described.qualname, "", 0, environment, (library,))


# Kernels work in arrays that they are handed. Without numba's allocator, calls between them count no references.
OPTIONS: dict[str, Any] = {"_nrt": False, "no_cfunc_wrapper": True, "pipeline_class": _KernelCompiler}
SUBKERNEL_OPTIONS: dict[str, Any] = OPTIONS | {"no_cpython_wrapper": True, "pipeline_class": _SubkernelCompiler}

_CUT_SHORT = (EOFError, pickle.UnpicklingError)
"""What reading a file raises if a power cut left it empty or short."""
Turn = Callable[[], contextlib.AbstractContextManager[object]]


def widen(dispatcher: Any) -> None:
    """Have other compiled functions pass it narrow integers, literals and enumerations as int64."""
    resolve = dispatcher.get_call_template
    dispatcher.get_call_template = lambda args, keywords: resolve(tuple(map(_widened, args)), keywords)


def link_instead(dispatcher: Any, get_other: Callable[[], Any]) -> None:
    """Have compiled functions that call it get the other dispatcher's code."""
    dispatcher.get_call_template = lambda args, keywords: get_other().get_call_template(args, keywords)
    dispatcher.get_overload = lambda signature: get_other().get_overload(signature)


def _widened(kind: Any) -> Any:
    kind = types.unliteral(kind)
    is_narrow = isinstance(kind, types.Integer) and kind.bitwidth < 64
    return types.int64 if is_narrow or isinstance(kind, types.IntEnumMember) else kind


def cache_in_turn(dispatcher: Any, turn: Turn) -> None:
    """Like `cache=True`, but `turn()` is held from when a signature is found missing until it has been saved."""
    cache = dispatcher._cache = _SharedCache(dispatcher.py_func, turn)
    load_or_compile = dispatcher.compile

    def in_turn(signature: Any) -> Any:
        with global_compiler_lock, cache.held:
            return load_or_compile(signature)

    dispatcher.compile = in_turn


class _SharedCache(caching.FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Any, turn: Turn) -> None:
        super().__init__(function)
        self._impl.locator._py_file = function.__code__.co_filename  # for its warning of code that cannot be kept
        self._turn, self.held = turn, contextlib.ExitStack()

    def load_overload(self, signature: Any, context: Any) -> Any:
        if (found := self._load_if_whole(signature, context)) is not None:
            return found
        self.held.enter_context(self._turn())
        return self._load_if_whole(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        # A full disk costs the next process a compile. It is no reason to stop this one.
        with contextlib.suppress(OSError):
            try:
                super().save_overload(signature, compiled)
            except _CUT_SHORT:
                self.flush()
                super().save_overload(signature, compiled)

    def _load_if_whole(self, signature: Any, context: Any) -> Any:
        with contextlib.suppress(OSError, *_CUT_SHORT):
            return super().load_overload(signature, context)
