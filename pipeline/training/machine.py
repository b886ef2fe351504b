"""The device and threads that a process works on, and its place among the processes that `torchrun` started."""

import contextlib
import gc
import importlib
import os
import secrets
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, distributed
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh

from ...engine_bridge.errors import InputError
from ...engine_bridge.seeds import stable_id

_POLL_SECONDS = 0.1
_meshes: list[DeviceMesh] = []


@dataclass(frozen=True)
class Machine:
    device: torch.device
    rank: int = 0
    processes: int = 1
    is_joined: bool = False
    """Whether it is in a process group, as even a lone process is under torchrun."""

    @property
    def leads(self) -> bool:
        """Only the first process prints and writes."""
        return self.rank == 0

    def seed(self, *parts: object) -> None:
        # torch.manual_seed also queues a seed for every other kind of device, which is too slow for each step.
        torch.default_generator.manual_seed(stable_id(*parts))
        if self.device.type == "cuda":
            torch.cuda.manual_seed(stable_id(*parts))

    def number_type(self, precision: str) -> torch.dtype:
        if precision != "auto":
            return {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}[precision]
        if self.device.type != "cuda":
            return torch.float32
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16

    def autocast(self, precision: str = "auto") -> torch.autocast:
        numbers = self.number_type(precision)
        is_mixed = numbers != torch.float32
        return torch.autocast(self.device.type, numbers if is_mixed else None, enabled=is_mixed)

    def moved(self, batch: Any) -> Any:
        if isinstance(batch, Tensor):
            return batch.to(self.device, non_blocking=True)
        if isinstance(batch, Mapping):
            return {name: self.moved(value) for name, value in batch.items()}
        if isinstance(batch, tuple):
            values = [self.moved(value) for value in batch]
            return type(batch)(*values) if hasattr(batch, "_fields") else tuple(values)
        return batch

    def largest(self, values: Sequence[float]) -> list[float]:
        """Each value's maximum over the processes, so that all take the same decision."""
        if not self.is_joined:
            return list(values)
        shared = torch.tensor(values, dtype=torch.float64, device=self.device)
        distributed.all_reduce(shared, distributed.ReduceOp.MAX)
        return shared.tolist()

    def gathered(self, value: Any) -> list[Any]:
        """Every process's value, by rank."""
        values = [value] * self.processes
        if self.is_joined:
            distributed.all_gather_object(values, value)
        return values

    def wait_for_all(self) -> None:
        if self.is_joined:
            distributed.barrier(device_ids=[self.device.index] if self.device.type == "cuda" else None)

    def mesh(self) -> DeviceMesh:
        """All the processes, for sharding."""
        _meshes.append(init_device_mesh(self.device.type, (self.processes,)))
        return _meshes[-1]

    def share_out(self, count: int) -> Iterator[int]:
        """Each number below `count` goes to the first process that is free. It ends when all have finished theirs.

        They wait at the job's key-value store, since NCCL gives up on a collective after ten minutes.
        """
        if not self.is_joined:
            yield from range(count)
            return
        store = distributed.TCPStore(os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]))  # type: ignore[attr-defined,unused-ignore]
        name = self.gathered(secrets.token_hex(8))[0]
        while (number := store.add(f"{name}/taken", 1) - 1) < count:
            yield number
        store.add(f"{name}/finished", 1)
        while store.add(f"{name}/finished", 0) < self.processes:
            time.sleep(_POLL_SECONDS)


def choose_device(name: str = "auto") -> torch.device:
    """`auto`, `cpu`, `cuda` or `cuda:N`. Under torchrun, a bare `cuda` is the process's own GPU."""
    kind, _, number = name.partition(":")
    if name == "auto":
        kind = "cuda" if torch.cuda.is_available() else "cpu"
    if kind == "cpu" and not number:
        return torch.device("cpu")
    if kind != "cuda" or (number and not number.isdecimal()):
        raise InputError(f"{name!r} is no device. Give auto, cpu, cuda or cuda:N.")
    index = int(number or os.environ.get("LOCAL_RANK", "0"))
    if index >= torch.cuda.device_count():
        raise InputError(f"There is no GPU {index}: PyTorch sees {torch.cuda.device_count()}. Try --device cpu.")
    return torch.device("cuda", index)


@contextlib.contextmanager
def open_machine(device: str = "auto") -> Iterator[Machine]:
    """Joins torchrun's other processes, if there are any. It may be nested."""
    chosen = choose_device(device)
    if chosen.type == "cuda":
        torch.cuda.set_device(chosen)
    processes = int(os.environ.get("WORLD_SIZE", 1))
    is_joined = processes > 1 or distributed.is_torchelastic_launched()
    joins = is_joined and not distributed.is_initialized()
    if joins:
        # An optimizer would import it later, and its default arguments would then keep the group. See `_leave`.
        importlib.import_module("torch.distributed.nn.functional")
        distributed.init_process_group("nccl" if chosen.type == "cuda" else "gloo")
    machine = Machine(chosen, distributed.get_rank() if is_joined else 0, processes, is_joined)
    yield machine
    # Not after an error: under NCCL, leaving waits for the others, which are in the middle of a step.
    if joins:
        machine.wait_for_all()
        _leave()


def _leave() -> None:
    """Gloo's threads end only with the last reference to their group.

    One that is still there may free a tensor while Python shuts down, which aborts the process.
    """
    while _meshes:
        getattr(_meshes.pop(), "_pg_registry", {}).clear()  # PyTorch's caches keep a mesh for ever.
    gc.collect()
    distributed.destroy_process_group()


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """A replay must round as the recording did, on any number of cores.

    More threads also crawl on a busy machine, and hang in a process that was forked after they had run.
    """
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
