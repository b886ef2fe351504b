"""Feeds a training loop: an epoch's order, run on DataLoader workers, with a position that can be saved."""

import dataclasses
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from numbers import Real
from types import SimpleNamespace
from typing import Any, cast

import cv2
import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset, IterableDataset, default_convert, get_worker_info

from ...engine_bridge.errors import InputError
from ...engine_bridge.tokens.layout import Arrays
from ..reading.episode import true_or_false, whole_number
from .order import EpochOrder, Groups, OrderSettings
from .source import Source, stream_batches
from .torch_datasets import SourceDataset, Tensors
from .weights import Weights, resolve_weights

STATE_VERSION = 1
_WORKER_OPTIONS = ("multiprocessing_context", "persistent_workers", "pin_memory", "prefetch_factor", "timeout")


class Loader:
    """Batches of a dataset. Each pass is a whole epoch, unless `load_state_dict` has just given it a place in one.

    Over all ranks, an epoch has each sample exactly once, or as `weights` says, and every rank has the same number of
    batches. The order does not depend on `num_workers`. The rank is found as a pass begins, so a loader may be made
    before the ranks are.

    Args:
        dataset: A `ClipDataset`, `SimulatorDataset` or `RendererDataset`.
        batch_size: The samples in one rank's batch. An epoch's last one or two batches may be short, and with a size
            of 1 the last may hold two samples.
        shuffle: Whether to shuffle.
        seed: Decides the order. Use the same one on every rank.
        weights: How often samples appear in an epoch. By default each appears once.
        drop_last: Whether to give only full batches, and leave the rest out.
        buffer_mb: The size of the window within which samples are shuffled.
        rank, world_size: By default they are found as each pass begins: from `torch.distributed`, or else from the
            variables `RANK` and `WORLD_SIZE`, or else as 0 and 1. There may not be more ranks than samples.
        num_workers: The processes that read. The order does not depend on it.
        worker_options: `multiprocessing_context`, `persistent_workers`, `pin_memory`, `prefetch_factor` and `timeout`
            are passed on to torch's `DataLoader`.
    """

    def __init__(
        self,
        dataset: SourceDataset,
        batch_size: int,
        *,
        shuffle: bool = True,
        seed: int = 0,
        weights: Weights = None,
        drop_last: bool = False,
        buffer_mb: float = 256,
        rank: int | None = None,
        world_size: int | None = None,
        num_workers: int = 0,
        **worker_options: Any,
    ) -> None:
        if not isinstance(dataset, SourceDataset):
            raise InputError(
                f"Loader takes a ClipDataset, SimulatorDataset or RendererDataset, not a {type(dataset).__name__}: "
                "write Loader(ClipDataset(data), ...)."
            )
        if not isinstance(buffer_mb, int | float | np.number) or not 0 < buffer_mb < math.inf:
            raise InputError(f"`buffer_mb` must be a number of megabytes above 0, not {buffer_mb!r}.")
        if (rank is None) != (world_size is None):
            raise InputError("Give both rank and world_size, or neither.")
        self.dataset = dataset
        self._given_place = None if rank is None else _checked_place(rank, world_size)
        by_scenario, self._groups = resolve_weights(weights, dataset.source)
        self._settings = OrderSettings(
            whole_number("batch_size", batch_size, 1),
            true_or_false("shuffle", shuffle),
            whole_number("seed", seed, 0),
            true_or_false("drop_last", drop_last),
            by_scenario,
            self._place()[1],
            int(buffer_mb * 2**20) or 1,
        )
        """Its `world_size` is that of the position."""
        self._epoch = self._done = 0
        self._is_resuming = False
        self._lengths: dict[int, int] = {}
        self._kept_workers: dict[tuple[int, int, int], DataLoader[Arrays]] = {}
        self._worker_options = _checked_worker_options({"num_workers": num_workers, **worker_options})
        dataset.source.make_room(self._settings.window_bytes)
        len(self)  # An impossible order is refused here.
        if num_workers:
            dataset[0]  # Loads the kernels once, and shows a fault here rather than in a worker.

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kept_workers": {}}

    @property
    def epoch(self) -> int:
        """The epoch that is under way, or else the next one."""
        return self._epoch

    @property
    def batch_sampler(self) -> SimpleNamespace:
        """Lightning looks here for the batch size, and calls the sampler's `set_epoch` before each pass."""
        return SimpleNamespace(sampler=self, batch_size=self._settings.batch_size)

    def set_epoch(self, epoch: int) -> None:
        """Choose the next pass's epoch. A position that was just loaded is kept if it lies in that epoch."""
        epoch = whole_number("epoch", epoch, 0)
        if not self._is_resuming or epoch != self._epoch:
            self._epoch, self._done, self._is_resuming = epoch, 0, False

    def __len__(self) -> int:
        rank, world_size = self._place()
        if world_size not in self._lengths:
            self._lengths[world_size] = len(self._batches(rank, world_size).order(0))
        return self._lengths[world_size]

    def __iter__(self) -> Iterator[Tensors]:
        rank, world_size = self._place()
        if self._done and not self._is_resuming:
            # A pass that was left counts as one that was finished, so ranks agree wherever each of them stopped.
            self.set_epoch(self._epoch + 1)
        if self._done and world_size != self._settings.world_size:
            raise _another_order(["world_size"], self._epoch)
        self._settings, self._is_resuming = dataclasses.replace(self._settings, world_size=world_size), False
        epoch, first, length = self._epoch, self._done, len(self)
        for done, batch in enumerate(self._workers(rank, world_size), first + 1):
            self._epoch, self._done = (epoch, done) if done < length else (epoch + 1, 0)
            yield batch

    def blocks_read(self, batches: float) -> list[int]:
        """The source's blocks that this rank's first so many batches draw on."""
        if batches > len(self):
            return list(range(len(self.dataset.source.blocks)))
        order = self._batches(*self._place()).order(0)
        return sorted({block for number in range(math.ceil(batches)) for block in order.batch(number).blocks.tolist()})

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch that was handed out. It is plain JSON, and the same on every rank."""
        order = self._order_key(self._settings.world_size if self._done else self._place()[1])
        return {"version": STATE_VERSION, "epoch": self._epoch, "batches_done": self._done, "order": order}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """The next pass gives the rest of the saved epoch."""
        order = state.get("order") if isinstance(state, Mapping) and state.get("version") == STATE_VERSION else None
        if not isinstance(order, Mapping):
            raise InputError(f"This is not a version {STATE_VERSION} loader state. If it is newer, upgrade isoloom.")
        epoch, done = (whole_number(name, state.get(name), 0) for name in ("epoch", "batches_done"))
        saved_size, world_size = whole_number("world_size", order.get("world_size"), 1), self._place()[1]
        if world_size == 1 and not self._given_place:
            world_size = saved_size  # The ranks may not exist yet. The pass checks their number.
        if changed := [name for name, value in self._order_key(world_size).items() if order.get(name) != value]:
            raise _another_order(changed, epoch)
        if done >= len(self._batches(0, world_size).order(0)):
            raise InputError(f"The saved position, batch {done}, is past the end of an epoch.")
        self._settings = dataclasses.replace(self._settings, world_size=world_size)
        self._epoch, self._done, self._is_resuming = epoch, done, True

    def _place(self) -> tuple[int, int]:
        """This process's rank, and the number of ranks."""
        if self._given_place:
            return self._given_place
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            return torch.distributed.get_rank(), torch.distributed.get_world_size()
        texts = [os.environ.get(name) for name in ("RANK", "WORLD_SIZE")]
        if not all(texts):
            return 0, 1
        return _checked_place(*(int(text) if text and text.isdecimal() else text for text in texts))

    def _batches(self, rank: int, world_size: int) -> "_Batches":
        settings = dataclasses.replace(self._settings, world_size=world_size)
        return _Batches(self.dataset.source, settings, rank, self._groups)

    def _workers(self, rank: int, world_size: int) -> Iterable[Tensors]:
        """Set to the position. Persistent workers belong to one process: a forked rank starts its own."""
        key = os.getpid(), rank, world_size
        # With a generator of its own, starting a pass draws nothing from the training run's random numbers.
        fresh = DataLoader(
            self._batches(rank, world_size), batch_size=None, generator=torch.Generator(), **self._worker_options
        )
        workers = self._kept_workers.setdefault(key, fresh) if fresh.persistent_workers else fresh
        position = cast(_Batches, workers.dataset).position
        if workers.persistent_workers:
            position.share_memory_()  # type: ignore[no-untyped-call]
        # Held-out data keeps one order, so that a validation that stops early scores the same samples each time.
        position[:] = torch.tensor([0 if self.dataset.source.is_held_out else self._epoch, self._done])
        if workers.num_workers or workers.pin_memory:
            return workers
        return map(default_convert, cast(_Batches, workers.dataset))  # Its iterator would only add time to a batch.

    def _order_key(self, world_size: int) -> dict[str, Any]:
        key = dataclasses.asdict(self._settings) | {"world_size": world_size}
        key["buffer_mb"] = key.pop("window_bytes") / 2**20
        if self._groups:
            key["weights"] = str(self._groups.identity)
        return {"data": str(self.dataset.source.identity), **key}


class _Batches(IterableDataset[Arrays]):
    """Workers take the batches in turn, which is the order in which DataLoader collects them."""

    def __init__(self, source: Source[Any], settings: OrderSettings, rank: int, groups: Groups | None) -> None:
        self.source, self.settings, self.rank, self.groups = source, settings, rank, groups
        self.position = torch.zeros(2, dtype=torch.int64)
        """The epoch and the batches done, in memory that persistent workers share."""

    def order(self, epoch: int) -> EpochOrder:
        return EpochOrder(self.source.blocks, self.settings, epoch, self.rank, self.groups)

    def __iter__(self) -> Iterator[Arrays]:
        epoch, done = self.position.tolist()
        worker = get_worker_info()
        if worker:
            cv2.setNumThreads(0)  # A forked worker has none of its parent's threads, and would wait for them.
            os.setpgid(0, 0)  # A signal to the job's group must leave the training process time to save.
        turn, workers = (worker.id, worker.num_workers) if worker else (0, 1)
        order = self.order(epoch)
        return stream_batches(
            self.source.drawn(self.settings.seed, epoch), order, range(done + turn, len(order), workers)
        )


def _another_order(changed: list[str], epoch: int) -> InputError:
    return InputError(
        f"The saved position belongs to another order, with other {', '.join(changed)}. Use the same as before, or "
        f"start a fresh epoch with set_epoch({epoch + 1})."
    )


def _checked_place(rank: object, world_size: object) -> tuple[int, int]:
    return whole_number("rank", rank, 0), whole_number("world_size", world_size, 1)


def _checked_worker_options(options: dict[str, Any]) -> dict[str, Any]:
    for name, value in options.items():
        if name == "num_workers" or (name == "prefetch_factor" and value is not None):
            options[name] = whole_number(name, value, int(name == "prefetch_factor"))
        elif name in ("persistent_workers", "pin_memory"):
            options[name] = true_or_false(name, value)
        elif name == "timeout" and (not isinstance(value, Real) or (value and not options["num_workers"])):
            raise InputError(f"`timeout` is {value!r}. It takes a number of seconds, and needs num_workers above 0.")
        elif name not in _WORKER_OPTIONS:
            raise InputError(f"Loader has no option {name!r}. Of DataLoader's, it takes {_WORKER_OPTIONS}.")
    try:
        DataLoader(Dataset[Arrays](), **options)
    except (TypeError, ValueError) as error:
        raise InputError(str(error)) from None
    return options
