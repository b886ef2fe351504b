"""Checks that an engine keeps the protocol's promises, as far as its declared abilities go.

report = check_engine("mine")
assert report.passed, report
"""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from ..errors import InputError, IsoloomError, describe_exception, unknown_name
from ..protocol import EngineOptions, Size
from . import record_checks, repeat_checks
from .trial import Fault, RefusedSize, Trial

__all__ = ["CHECKS", "Report", "Result", "check_engine"]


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


FEWEST_TICKS, MOST_TICKS = 4, 2_000
LONGEST_SIDE = 4_096

_NEEDS: dict[Callable[[Trial], None], str | None] = {
    record_checks.declaration: None,
    record_checks.assets: None,
    record_checks.rows: None,
    record_checks.ticks: None,
    record_checks.history: None,
    record_checks.identities: None,
    record_checks.actions: None,
    record_checks.visibility: None,
    repeat_checks.frames: None,
    repeat_checks.seeds: None,
    repeat_checks.determinism: "deterministic",
    repeat_checks.reset: "deterministic",
    repeat_checks.fresh_process: "deterministic",
    repeat_checks.drawing: "deterministic",
    repeat_checks.state_alignment: "deterministic",
    repeat_checks.frame_alignment: "deterministic",
    repeat_checks.replay: "deterministic",
    repeat_checks.restore: "restore",
    repeat_checks.draw_from_state: "draw_from_state",
}
"""Each check, with the ability that it tests or relies on."""

CHECKS = tuple(check.__name__ for check in _NEEDS)


def check_engine(
    name: str,
    options: EngineOptions | None = None,
    *,
    only: Iterable[str] = (),
    size: Size = (160, 120),
    ticks: int = 40,
) -> Report:
    """Run all `CHECKS`, or `only` some, on the engine registered under `name`, with episodes of so many ticks."""
    wanted = {only} if isinstance(only, str) else set(only) or set(CHECKS)
    for stranger in sorted(wanted - set(CHECKS)):
        raise unknown_name("check", stranger, CHECKS)
    if not isinstance(ticks, int) or not FEWEST_TICKS <= ticks <= MOST_TICKS:
        raise InputError(f"ticks is {ticks!r}; give a whole number from {FEWEST_TICKS} to {MOST_TICKS:,}.")
    if len(size) != 2 or not all(isinstance(side, int) and 0 < side <= LONGEST_SIDE for side in size):
        raise InputError(f"size is {size!r}; give a width and a height of 1 to {LONGEST_SIDE:,} pixels.")
    trial = Trial(name, options or EngineOptions(), size, ticks)
    declared = _result(record_checks.declaration, trial)
    chosen = [check for check in _NEEDS if check.__name__ in wanted]
    if declared.status == "failed":
        others = (check.__name__ for check in chosen if check is not record_checks.declaration)
        return Report(name, (declared, *(Result(one, "skipped", "Mend the declaration first.") for one in others)))
    return Report(name, tuple(_result(check, trial) for check in chosen))


def _result(check: Callable[[Trial], None], trial: Trial) -> Result:
    ability = _NEEDS[check]
    if ability and not getattr(trial.spec.abilities, ability):
        return Result(check.__name__, "skipped", f"The engine does not declare `{ability}`.")
    try:
        check(trial)
    except RefusedSize:
        raise
    except (Fault, IsoloomError) as fault:
        return Result(check.__name__, "failed", str(fault))
    except Exception as error:
        return Result(check.__name__, "failed", f"It raised {describe_exception(error)}.")
    return Result(check.__name__, "passed", inspect.getdoc(check) or "")
