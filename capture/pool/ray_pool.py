"""The pool of Ray actors. It imports and starts Ray only once there is something for it to do."""

import contextlib
import itertools
import logging
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from ...engine_bridge.errors import InputError
from .interface import OnProgress, Outcome, Pool, Task, Value, WarmUp
from .local_ray import local_ray, without_rays_handlers

if TYPE_CHECKING:
    from ...datasets.storage.store import Store
    from .actors import Actors
    from .dispatch import Dispatch


class RayPool(Pool):
    def __init__(
        self,
        limit: int | None,
        address: str | None,
        gpus: int,
        hang_seconds: float,
        notify: Callable[[str], object],
        cleanup: contextlib.ExitStack,
    ) -> None:
        self._limit = limit
        self._address = address
        self._gpus = gpus
        self._hang_seconds = hang_seconds
        self._notify = notify
        self._cleanup = cleanup
        self._actors: Actors | None = None
        self._dispatch: Dispatch[Any, Any] | None = None

    @property
    def workers(self) -> int:
        if self._address is None:
            return self._limit or 1
        cores = self._started_actors().nodes.cores
        return min(cores, self._limit or cores)

    def start_during(self, work: Callable[[], Value]) -> Value:
        if self._address or self._actors:
            return work()
        done: list[Value] = []
        self._started_actors(lambda: done.append(work()))
        return done[0]

    def require_shared(self, store: "Store") -> None:
        super().require_shared(store)
        if self._address:
            self._started_actors().nodes.require_all_fit(store)

    def run(
        self,
        function: Callable[[Task], Value],
        tasks: Iterable[Task],
        *,
        on_progress: OnProgress | None = None,
        warm_up: WarmUp | None = None,
    ) -> Iterator[Outcome[Task, Value]]:
        tasks = iter(tasks)
        first = list(itertools.islice(tasks, 1))
        if not first:
            return
        actors = self._started_actors()
        from .dispatch import Dispatch

        self._abandon_run()
        tasks = itertools.chain(first, tasks)
        self._dispatch = dispatch = Dispatch(
            actors, function, tasks, on_progress, warm_up, self._hang_seconds, self._notify
        )
        try:
            yield from dispatch.outcomes()
        finally:
            dispatch.abandon()

    def _abandon_run(self) -> None:
        if self._dispatch:
            self._dispatch.abandon()

    def _started_actors(self, meanwhile: Callable[[], object] | None = None) -> "Actors":
        if self._actors is None:
            connection = (
                joined_cluster(self._address) if self._address else local_ray(self.workers, self._gpus, meanwhile)
            )
            self._cleanup.enter_context(connection)
            from .actors import Actors
            from .nodes import Nodes

            nodes = Nodes(trusted=self._address is None, prefer_gpus=self._gpus > 0, notify=self._notify)
            self._actors = Actors(nodes, self._limit, elastic=self._address is not None)
            for close in (nodes.close, self._actors.close, self._abandon_run):
                self._cleanup.callback(close)
            nodes.require_all_fit()
            if self._limit and self._limit > nodes.cores:
                self._notify(f"The cluster has {nodes.cores} CPUs for {self._limit} workers. The rest wait for nodes.")
        return self._actors


@contextlib.contextmanager
def joined_cluster(address: str) -> Iterator[None]:
    """Connect to a user's cluster, with their settings and their token."""
    with without_rays_handlers(), contextlib.ExitStack() as cleanup:
        import ray
        from ray.exceptions import RayError

        if ray.is_initialized():
            yield
            return
        cleanup.callback(ray.shutdown)
        try:
            ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
        except (OSError, RuntimeError, ValueError, RayError) as error:
            raise InputError(
                f"Cannot join the Ray cluster at {address}: {str(error).rstrip('. ')}. Run this on one of the "
                "cluster's nodes, with the cluster's versions of Python and Ray and its token."
            ) from None
        yield
