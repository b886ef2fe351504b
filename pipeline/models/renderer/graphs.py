"""Replays a function of tensors as one CUDA graph, which saves launching thousands of kernels for each update."""

import gc
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor

Result = TypeVar("Result")
_WARM_UP_CALLS = 3


class Replayed(Generic[Result]):
    """Arguments and results are tensors or None, in tuples and lists. Their shapes must never change."""

    def __init__(self, function: Callable[..., Result]) -> None:
        self._function = function
        self._recording: tuple[torch.cuda.CUDAGraph, Any, Result] | None = None

    def __call__(self, *arguments: Any) -> Result:
        with torch.cuda.device(tensors_in(arguments)[0].device):
            self._recording = self._recording or self._record(cloned(arguments))
            graph, inputs, outputs = self._recording
            for fixed, given in zip(tensors_in(inputs), tensors_in(arguments), strict=True):
                fixed.copy_(given)
            graph.replay()  # type: ignore[no-untyped-call,unused-ignore]
            result: Result = cloned(outputs)
            return result

    def _record(self, inputs: Any) -> tuple[torch.cuda.CUDAGraph, Any, Result]:
        aside = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        aside.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(aside):
            for _ in range(_WARM_UP_CALLS):
                self._function(*inputs)
        torch.cuda.current_stream().wait_stream(aside)
        gc.collect()  # Frees abandoned graphs now: that must not happen during a capture.
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=aside, capture_error_mode="thread_local"):
            outputs = self._function(*inputs)
        return graph, inputs, outputs


def tensors_in(nested: Any) -> list[Tensor]:
    if isinstance(nested, Tensor):
        return [nested]
    return [tensor for member in nested or () for tensor in tensors_in(member)]


def cloned(nested: Any) -> Any:
    if nested is None or isinstance(nested, Tensor):
        return nested if nested is None else nested.clone()
    members = [cloned(member) for member in nested]
    return type(nested)(*members) if hasattr(nested, "_fields") else type(nested)(members)
