"""What every pool offers, what a task comes to, and how often one that went wrong is worth trying."""

import pickle
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Generic, Literal, TypeAlias, TypeVar, cast

from ...datasets.storage.faults import (
    AccessError,
    DamagedFileError,
    DiskFullError,
    StorageError,
    UnreachableError,
    redact,
)
from ...engine_bridge.errors import InputError, IsoloomError

Task = TypeVar("Task")
Value = TypeVar("Value")

MAX_ATTEMPTS = 3


@dataclass(frozen=True)
class TaskFailure:
    """Why a task gave no value."""

    kind: Literal["error", "crash", "hang"]
    error: IsoloomError
    """The task's own error if it raised one of ours, else one that describes what happened."""
    details: str = ""
    """A traceback: where it raised, or where it was stuck."""
    attempts: int = 1
    attempts_allowed: int = MAX_ATTEMPTS
    ends_run: bool = False
    """Every other task would fail in the same way."""


@dataclass(frozen=True)
class Outcome(Generic[Task, Value]):
    task: Task
    failure: TaskFailure | None
    _value: Value | None = None

    @property
    def value(self) -> Value:
        """What the task returned. Raises its error if it failed."""
        if self.failure:
            raise self.failure.error
        return cast(Value, self._value)


@dataclass
class Retries(Generic[Task]):
    """A task and what has gone wrong with it so far."""

    task: Task
    failures: list[TaskFailure] = field(default_factory=list)

    def patience(self, hang_seconds: float) -> float:
        """How long this attempt may be silent. It doubles after each hang, in case the task is only slow."""
        return float(hang_seconds * 2 ** sum(failure.kind == "hang" for failure in self.failures))

    def give_up_after(self, failure: TaskFailure) -> TaskFailure | None:
        """Count a failed attempt. Returns the task's final failure, or None if it should be tried again."""
        self.failures.append(failure)
        if len(self.failures) < failure.attempts_allowed:
            return None
        if failure.ends_run:
            raise failure.error
        return replace(failure, attempts=len(self.failures))


def failure_from(error: BaseException) -> TaskFailure:
    """Describe an exception in a form that any process can unpickle."""
    causes = list(_causes(error))
    details = redact("".join(traceback.format_exception(error)))
    ends_run = any(isinstance(cause, DiskFullError | UnreachableError | AccessError) for cause in causes)
    return TaskFailure(
        "error", _portable(error), details, attempts_allowed=_attempts_allowed(causes), ends_run=ends_run
    )


def hang(seconds: float, stack: str) -> TaskFailure:
    message = f"It made no progress for {seconds:g} seconds. If it is only slow, raise --hang-seconds."
    return TaskFailure("hang", IsoloomError(message), stack)


def crash(details: str) -> TaskFailure:
    message = "Its worker process died: it was killed, ran out of memory or crashed in compiled code."
    return TaskFailure("crash", IsoloomError(message), details)


def _attempts_allowed(causes: list[BaseException]) -> int:
    if any(isinstance(cause, UnreachableError) for cause in causes):
        return 2  # the store has waited long already, but another node may have better luck
    if any(isinstance(cause, DamagedFileError) for cause in causes):
        return 1
    if any(isinstance(cause, OSError | MemoryError | StorageError) for cause in causes):
        return MAX_ATTEMPTS
    if all(isinstance(cause, IsoloomError) for cause in causes):
        return 1  # a verdict of ours, which the same inputs would only repeat
    return 2


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__


def _portable(error: BaseException) -> IsoloomError:
    if not isinstance(error, IsoloomError):
        return IsoloomError(redact(f"{type(error).__name__}: {error}"))
    try:
        copy: IsoloomError = pickle.loads(pickle.dumps(error))
        if str(copy) == str(error):
            return copy
    except Exception:  # an exception whose constructor takes other arguments than its `args`
        pass
    plain = IsoloomError(str(error))
    plain.exit_status = error.exit_status
    return plain


if TYPE_CHECKING:
    from ...datasets.storage.store import Store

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
