"""What the conformance checks found."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Result:
    check: str
    status: Literal["passed", "failed", "skipped"]
    message: str
    """What holds, what went wrong, or why the check does not apply."""


@dataclass(frozen=True, repr=False)
class Report:
    engine: str
    results: tuple[Result, ...]

    @property
    def failures(self) -> tuple[Result, ...]:
        return tuple(result for result in self.results if result.status == "failed")

    @property
    def passed(self) -> bool:
        return not self.failures

    def __repr__(self) -> str:
        # pytest shows an assertion's message by its repr, and cuts long ones short.
        return "\n".join(f"{one.check}: {one.message}" for one in self.failures) or f"{self.engine} passed"
