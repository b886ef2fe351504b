"""How segments are cut into clips, for loaders and exports alike."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from ...engine_bridge.errors import InputError


def clip_starts(ticks: int, length: int, skip: int = 1, stride: int | None = None) -> NDArray[np.int64]:
    """The offsets of the clips in a segment of `ticks` ticks. A segment that is too short has none.

    A clip begins every `stride` ticks, by default where the one before ends. The last clip ends with the segment, whose
    last tick often holds the outcome. The one before it is left out if it would be a near-copy.
    """
    last = ticks - _span(length, skip)
    if last < 0:
        return np.zeros(0, np.int64)
    stride = stride or length * skip
    starts = np.arange(0, last, stride, dtype=np.int64)
    return np.append(starts[2 * (last - starts) >= min(stride, length * skip)], last)


def require_every_scenario(
    segments: Iterable[tuple[str, int]], length: int, skip: int = 1, *, command_line: bool = False
) -> None:
    """Refuse a clip that fits no segment of some scenario. `segments` has the scenario and ticks of those selected."""
    longest: dict[str, int] = {}
    for scenario, ticks in sorted(set(segments)):
        longest[scenario] = ticks
    span = _span(length, skip)
    short = {scenario: ticks for scenario, ticks in longest.items() if ticks < span}
    if not short:
        return
    most, fitting = len(range(0, min(short.values()), skip)), [name for name in longest if name not in short]
    fixes = [f"Give --length {most} or less" if command_line else f"Give length={most} or less"]
    if fitting:
        only = " ".join(f"--scenario {name}" for name in fitting) if command_line else f"scenario={fitting}"
        fixes.append(f"take only the others with {only}")
    fixes.append(f"record with segment_ticks = {span + span % 2} in the recipe")
    raise InputError(
        f"A clip of {length} frames spans {span} ticks. The segments are too short for that in {len(short)} of "
        f"{len(longest)} scenarios: {', '.join(f'{name} ({ticks} ticks)' for name, ticks in short.items())}. "
        f"{', or '.join(fixes)}."
    )


def _span(length: int, skip: int) -> int:
    return (length - 1) * skip + 1
