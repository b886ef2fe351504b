"""Feeds a training loop: an epoch's order, run on DataLoader workers, with a position that can be saved."""

import dataclasses
import os
from collections.abc import Iterator, Mapping
from typing import Any

import cv2
import torch
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from ...engine_bridge.errors import InputError
from ...engine_bridge.tokens.layout import Arrays
from .order import EpochOrder, OrderSettings
from .source import Source
from .stream import stream_batches
from .torch_datasets import SourceDataset, Tensors

STATE_VERSION = 1
_WORKER_OPTIONS = ("multiprocessing_context", "persistent_workers", "pin_memory", "prefetch_factor", "timeout")


class Loader:
    """Batches of a dataset. One pass is the rest of the current epoch; the next pass is the next epoch.

    Over all ranks, an epoch has each sample exactly once, and every rank has the same number of batches. The order
    does not depend on `num_workers`.
    """

    def __init__(
        self,
        dataset: SourceDataset,
        batch_size: int,
        *,
        shuffle: bool = True,
        seed: int = 0,
        weights: Mapping[str, float] | None = None,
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
        if unknown := sorted(set(worker_options) - set(_WORKER_OPTIONS)):
            raise InputError(f"Loader has no option {unknown[0]!r}. Of DataLoader's, it takes {_WORKER_OPTIONS}.")
        if not buffer_mb > 0:
            raise InputError(f"buffer_mb is {buffer_mb!r}; give a size above 0.")
        rank, world_size = _place_in_job(rank, world_size)
        settings = OrderSettings(
            batch_size, shuffle, seed, drop_last, dict(weights or {}), world_size, int(buffer_mb * 2**20) or 1
        )
        self.dataset = dataset
        dataset.source.make_room(settings.window_bytes)
        self._epoch = self._done = 0
        self._batches = _Batches(dataset.source, settings, rank)
        self._length = len(self._batches.order(0))
        if num_workers:
            dataset[0]  # Loads the kernels once, and shows a fault here rather than in a worker.
            self._batches.position.share_memory_()  # type: ignore[no-untyped-call]
        # With a generator of its own, starting a pass draws nothing from the training run's random numbers.
        self._workers = DataLoader(
            self._batches, batch_size=None, num_workers=num_workers, generator=torch.Generator(), **worker_options
        )

    @property
    def epoch(self) -> int:
        """The epoch that the next batch belongs to."""
        return self._epoch

    def set_epoch(self, epoch: int) -> None:
        """Go to the start of another epoch. Naming the current one keeps the position, so a resumed loop can too."""
        if epoch < 0:
            raise InputError(f"epoch is {epoch}; epochs count from 0.")
        if epoch != self._epoch:
            self._epoch, self._done = epoch, 0

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Tensors]:
        self._batches.position[:] = torch.tensor([self._epoch, self._done])
        for batch in self._workers:
            finished, self._done = divmod(self._done + 1, self._length)
            self._epoch += finished
            yield batch

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch that was handed out. It is plain JSON, and the same on every rank."""
        return {"version": STATE_VERSION, "epoch": self._epoch, "batches_done": self._done, "order": self._order_key()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        if state.get("version") != STATE_VERSION or not set(state) >= set(self.state_dict()):
            raise InputError(f"This is not a version {STATE_VERSION} loader state. If it is newer, upgrade isoloom.")
        changed = [name for name, value in self._order_key().items() if state["order"].get(name) != value]
        if changed:
            raise InputError(
                f"The saved position belongs to another order, with other {', '.join(changed)}. Use the same as "
                f"before, or start a fresh epoch with set_epoch({state['epoch'] + 1})."
            )
        self._epoch, self._done = state["epoch"], state["batches_done"]

    def _order_key(self) -> dict[str, Any]:
        key = dataclasses.asdict(self._batches.settings)
        key["buffer_mb"] = key.pop("window_bytes") / 2**20
        return {"data": str(self._batches.source.identity), **key}


class _Batches(IterableDataset[Arrays]):
    """Workers take the batches in turn, which is the order in which DataLoader collects them."""

    def __init__(self, source: Source[Any], settings: OrderSettings, rank: int) -> None:
        self.source, self.settings, self.rank = source, settings, rank
        self.position = torch.zeros(2, dtype=torch.int64)
        """The epoch and the batches done, in memory that persistent workers share."""

    def order(self, epoch: int) -> EpochOrder:
        return EpochOrder(self.source.blocks, self.settings, epoch, self.rank)

    def __iter__(self) -> Iterator[Arrays]:
        epoch, done = self.position.tolist()
        worker = get_worker_info()
        if worker:
            cv2.setNumThreads(0)  # A forked worker has none of its parent's threads, and would wait for them.
            os.setpgid(0, 0)  # A signal to the job's group must leave the training process time to save.
        turn, workers = (worker.id, worker.num_workers) if worker else (0, 1)
        order = self.order(epoch)
        return stream_batches(self.source, order, range(done + turn, len(order), workers))


def _place_in_job(rank: int | None, world_size: int | None) -> tuple[int, int]:
    if rank is not None and world_size is not None:
        return rank, world_size
    if rank is not None or world_size is not None:
        raise InputError("Give both rank and world_size, or neither.")
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_rank(), torch.distributed.get_world_size()
    return int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
