"""Says so first when a run will not fit on the local disk."""

from ...capture.driver import Capture
from ...engine_bridge.errors import IsoloomError
from ..terminal.output import size_text, warn
from ..terminal.progress import waiting

ESTIMATE_ERROR = 0.25

# Several times what the built-in scenarios take. A run that fits even so is spared the sampling.
_GENEROUS_BYTES_PER_PIXEL = 1
_GENEROUS_BYTES_PER_TICK = 4096
_GENEROUS_ASSET_BYTES = 100_000_000


def require_room(capture: Capture, derived: bool) -> None:
    """Refuse a run that clearly needs more than is free, and warn of one that may. `derived` counts the corpora."""
    free = capture.store.free_bytes()
    if free is None or not capture.result.wanted_shards or _generous_bytes(capture) < free:
        return
    from ...capture.estimates.projection import estimate_run

    with waiting("Sampling the scenarios, to see whether the dataset will fit."):
        estimate = estimate_run(capture, skip_failing=True)
    needed, unfilmed = estimate.total(derived).bytes, estimate.total(derived, "on-demand").bytes
    facts = f"It needs about {size_text(needed)}, and the disk of {capture.store.uri} has {size_text(free)} free."
    if needed * (1 - ESTIMATE_ERROR) > free:
        on_demand = f" use --frames on-demand (about {size_text(unfilmed)})," if unfilmed < needed else ""
        raise IsoloomError(
            f"This run will not fit. {facts} Free some space, choose another --out,{on_demand} or lower --scale. "
            "To start all the same, add --ignore-space."
        )
    if needed * (1 + ESTIMATE_ERROR) > free:
        warn(f"This run may not fit. {facts} If the disk fills, free some space and run it again.")


def _generous_bytes(capture: Capture) -> int:
    width, height = capture.plan.recipe.resolution
    total = _GENEROUS_ASSET_BYTES
    for shard in capture.wanted():
        entry = capture.plan.entry(shard.entry)
        frame = width * height * _GENEROUS_BYTES_PER_PIXEL if entry.frames == "stored" else 0
        total += shard.segments * entry.segment_ticks * (frame + _GENEROUS_BYTES_PER_TICK)
    return total
