"""What every pool offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, TypeAlias

from ...engine_bridge.errors import InputError
from .outcomes import Outcome, Task, Value

if TYPE_CHECKING:
    from ...datasets.storage.files.store import Store

OnProgress: TypeAlias = Callable[[int], object]
WarmUp: TypeAlias = Callable[[], object]

HANG_SECONDS = 600.0

_JOB_FOLDERS = "/runtime_resources/working_dir_files/"


class Pool(ABC):
    @property
    @abstractmethod
    def workers(self) -> int:
        """How many tasks can run at once."""

    @abstractmethod
    def run(
        self,
        function: Callable[[Task], Value],
        tasks: Iterable[Task],
        *,
        on_progress: OnProgress | None = None,
        warm_up: WarmUp | None = None,
    ) -> Iterator[Outcome[Task, Value]]:
        """Call `function` on each task, and yield one outcome for each as it finishes.

        Tasks are drawn only as workers need them. `function` goes to each worker once and stays there, so bind to it
        whatever the tasks share. A task may run more than once, even at the same time, so it must be idempotent.
        `on_progress` gets what tasks pass to `report_progress`, and a negative amount when an attempt's work is lost.
        `warm_up` runs once on each worker, and first on only one of each machine's.
        """

    def start_during(self, work: Callable[[], Value]) -> Value:
        """Do `work` in this thread, and start the workers meanwhile if that saves time. Tasks are to follow."""
        return work()

    def require_shared(self, store: "Store") -> None:
        """Refuse to work unless every node sees the same files at this location as the driver does."""
        if _JOB_FOLDERS in store.uri:
            raise InputError(
                f"{store.uri} is inside a Ray job's working folder, which each node has a copy of and Ray deletes "
                "afterwards. Give an absolute path that every node mounts, or an s3:// address."
            )

    def map(
        self,
        function: Callable[[Task], Value],
        tasks: Iterable[Task],
        *,
        on_progress: OnProgress | None = None,
        warm_up: WarmUp | None = None,
    ) -> Iterator[Value]:
        """Like `run`, but yields values, in no fixed order, and raises the error of the first task that fails."""
        for outcome in self.run(function, tasks, on_progress=on_progress, warm_up=warm_up):
            yield outcome.value
