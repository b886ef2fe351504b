"""Lists the checks, and runs those that an engine's abilities call for."""

import inspect
from collections.abc import Callable, Iterable

from ..errors import InputError, IsoloomError, describe_exception, unknown_name
from ..protocol import EngineOptions, Size
from . import alignment, declarations, pictures, repeats, rows
from .fresh_process import fresh_process
from .report import Report, Result
from .trial import Fault, RefusedSize, Trial

FEWEST_TICKS, MOST_TICKS = 4, 2_000
LONGEST_SIDE = 4_096

_NEEDS: dict[Callable[[Trial], None], str | None] = {
    declarations.declaration: None,
    declarations.assets: None,
    rows.rows: None,
    rows.ticks: None,
    rows.history: None,
    rows.identities: None,
    rows.actions: None,
    rows.visibility: None,
    pictures.frames: None,
    repeats.seeds: None,
    repeats.determinism: "deterministic",
    repeats.reset: "deterministic",
    fresh_process: "deterministic",
    pictures.drawing: "deterministic",
    alignment.state_alignment: "deterministic",
    alignment.frame_alignment: "deterministic",
    repeats.replay: "deterministic",
    repeats.restore: "restore",
    pictures.draw_from_state: "draw_from_state",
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
    declared = _result(declarations.declaration, trial)
    chosen = [check for check in _NEEDS if check.__name__ in wanted]
    if declared.status == "failed":
        others = (check.__name__ for check in chosen if check is not declarations.declaration)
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
