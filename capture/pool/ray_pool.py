"""The pool of Ray actors. It imports and starts Ray only once there is something for it to do."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from .interface import OnProgress, Pool, WarmUp
from .joining import joined_cluster
from .local_ray import local_ray
from .outcomes import Outcome, Task, Value

if TYPE_CHECKING:
    from ...datasets.storage.files.store import Store
    from .crew import Crew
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
        self._crew: Crew | None = None
        self._dispatch: Dispatch[Any, Any] | None = None

    @property
    def workers(self) -> int:
        if self._address is None:
            return self._limit or 1
        cores = self._started_crew().nodes.cores
        return min(cores, self._limit or cores)

    def start_during(self, work: Callable[[], Value]) -> Value:
        if self._address or self._crew:
            return work()
        done: list[Value] = []
        self._started_crew(lambda: done.append(work()))
        return done[0]

    def require_shared(self, store: "Store") -> None:
        super().require_shared(store)
        if self._address:
            self._started_crew().nodes.require_all_fit(store)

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
        crew = self._started_crew()
        from .dispatch import Dispatch

        self._abandon_run()
        tasks = itertools.chain(first, tasks)
        self._dispatch = dispatch = Dispatch(
            crew, function, tasks, on_progress, warm_up, self._hang_seconds, self._notify
        )
        try:
            yield from dispatch.outcomes()
        finally:
            dispatch.abandon()

    def _abandon_run(self) -> None:
        if self._dispatch:
            self._dispatch.abandon()

    def _started_crew(self, meanwhile: Callable[[], object] | None = None) -> "Crew":
        if self._crew is None:
            connection = (
                joined_cluster(self._address) if self._address else local_ray(self.workers, self._gpus, meanwhile)
            )
            self._cleanup.enter_context(connection)
            from .crew import Crew
            from .nodes import Nodes

            nodes = Nodes(trusted=self._address is None, prefer_gpus=self._gpus > 0, notify=self._notify)
            self._crew = Crew(nodes, self._limit, elastic=self._address is not None)
            for close in (nodes.close, self._crew.close, self._abandon_run):
                self._cleanup.callback(close)
            nodes.require_all_fit()
            if self._limit and self._limit > nodes.cores:
                self._notify(f"The cluster has {nodes.cores} CPUs for {self._limit} workers. The rest wait for nodes.")
        return self._crew
