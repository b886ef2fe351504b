"""The capture stage: from the command line's options to a plan that fits the disk, and from it to recorded shards."""

import contextlib
import shlex
import sys
import textwrap
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ...capture.driver import Capture, CaptureOptions, CaptureResult
from ...capture.lease import RECORDING, Lease, hold_lease
from ...capture.plans.entry_plan import KEPT_AS_BEGUN
from ...capture.plans.imported_maps import check_maps
from ...capture.plans.plan import Plan
from ...capture.plans.planning import check_splits, make_plan, plan_warnings
from ...capture.pool import Pool
from ...capture.recipes.loading import load_recipe
from ...capture.replacing import open_replacement
from ...datasets.storage.commits import Failure
from ...datasets.storage.faults import redact
from ...datasets.storage.manifest import holds_dataset
from ...datasets.storage.store import Store
from ...engine_bridge.errors import InputError, IsoloomError
from ...engine_bridge.registry import DEFAULT_ENGINE, load_engine
from ..console import note, progress_bar, waiting, warn
from ..formatting import size_text
from .writing import writing

_FAILURES_SHOWN = 5

ESTIMATE_ERROR = 0.25

# Several times what the built-in scenarios take. A run that fits even so is spared the sampling.
_GENEROUS_BYTES_PER_PIXEL = 1
_GENEROUS_BYTES_PER_TICK = 4096
_GENEROUS_ASSET_BYTES = 100_000_000


@dataclass(frozen=True)
class CaptureRequest:
    """What `run` or `capture` was asked to do."""

    recipe: str
    out: str
    seed: int | None = None
    scale: float = 1.0
    frames: str | None = None
    replace: tuple[str, ...] = ()
    part: tuple[int, int] | None = None
    shards: tuple[str, ...] = ()
    workers: int | None = None
    address: str | None = None
    hang_seconds: float | None = None
    ignore_space: bool = False
    trust_code: bool = False
    derived: bool = False
    """Whether corpora and an audit are to follow."""

    @property
    def options(self) -> CaptureOptions:
        command = shlex.join(["isoloom", *map(redact, sys.argv[1:])])
        return CaptureOptions(self.replace, self.part, self.shards, command)


def check_request(request: CaptureRequest) -> Capture:
    """Plan the work, and refuse whatever is wrong with it, touching nothing."""
    store = Store(request.out)
    loaded = load_recipe(
        request.recipe, seed=request.seed, scale=request.scale, frames=request.frames, trust_code=request.trust_code
    )
    if loaded.dataset == store.uri and request.scale != 1:
        raise InputError(
            "--scale on a dataset's own recipe would scale it again on every run. "
            "Scale the recipe that began it, or raise `segments` in one that extends it."
        )
    if request.part and request.address:
        raise InputError("--part works without a cluster, so it cannot go with --address. Leave one of them out.")
    plan = make_plan(loaded)
    _check_resolution(plan)
    capture = Capture(store, plan, request.options)
    if plan.recipe.maps:
        check_maps(capture.plan)  # Its entries have the keys that they began with.
    if not holds_dataset(store):
        check_splits(plan)
    for warning in plan_warnings(plan):
        warn(warning)
    for key in KEPT_AS_BEGUN:
        pairs = ((one, plan.entry(one.asked_name)) for one in capture.plan.entries)
        if kept := {asked.name for one, asked in pairs if getattr(one, key) != getattr(asked, key)}:
            warn(f"These keep the {key} that they began with, unless you --replace them: {', '.join(sorted(kept))}.")
    return capture


def _check_resolution(plan: Plan) -> None:
    """An engine that cannot draw from state makes no sample frames, so only a worker would find out otherwise."""
    recipe = plan.recipe
    if recipe.engine != DEFAULT_ENGINE and any(entry.frames == "stored" for entry in plan.entries):
        engine = load_engine(recipe.engine, plan.engine_options)
        if not engine.spec.abilities.draw_from_state:
            engine.camera(engine.make_art(), recipe.resolution)


@contextlib.contextmanager
def recorded(request: CaptureRequest) -> Iterator[tuple[Capture, Pool, Lease]]:
    """Record what the dataset lacks, and keep it and the workers for the stages that follow."""
    checked = check_request(request)
    store, plan = checked.store, checked.asked
    workers = 0 if request.part and request.workers is None else request.workers
    if not request.ignore_space:
        require_disk_space(checked, request.derived)
    with writing(store, workers, request.address, request.hang_seconds, request.part, plan.digest) as (pool, lease):
        # The dataset may have changed before it was ours.
        capture = _proven(Capture(store, plan, request.options), pool)
        _record(capture, pool, lease, _replacement(capture, pool, lease))
        yield capture, pool, lease


def run_capture(capture: Capture, pool: Pool, lease: Lease) -> CaptureResult:
    return _record(_proven(capture, pool), pool, lease)


def _proven(capture: Capture, pool: Pool) -> Capture:
    """The capture that goes on, in a new entry where an old one no longer plays as it did."""
    if proof := capture.proof():
        total = sum(shard.segments for shard in proof.shards)
        title = "Checking that the scenarios still play as they did"
        with progress_bar(title, total, "segments") if total else contextlib.nullcontext(lambda _: None) as advance:
            differences = proof.differences(pool, advance)
        if differences:
            kept = {name: error for name, error in differences.items() if name not in capture.replaced}
            proof.require_closable(kept, may_close=not capture.options.shards)
            capture = Capture(capture.store, capture.asked, replace(capture.options, closing=frozenset(differences)))
    for name, continued in capture.new_entries().items():
        note(f"{continued} no longer plays as it did. Its rows stay, and what is added goes into a new entry, {name}.")
    if capture.damaged and not capture.options.shards:
        warn(f"{len(capture.damaged):,} shard(s) have lost a file or a part of one, and are recorded again.")
    return capture


def _replacement(capture: Capture, pool: Pool, lease: Lease) -> Capture | None:
    if (plan := capture.replacement()) is None:
        return None
    note(f"Recording {', '.join(plan.sources)} anew. The old rows stay until all the new ones are there.")
    replacement = open_replacement(capture.store, plan, pool)
    with hold_lease(replacement.store, notify=note) as own_lease:
        result = _record(replacement, pool, own_lease)
    if not result.complete:
        raise IsoloomError(
            f"Nothing was replaced, and {capture.store.uri} is as it was. {failure_text(result)}\n"
            "Fix the cause, and run the same command again."
        )
    lease.check()
    return replacement


def _record(capture: Capture, pool: Pool, lease: Lease, replacement: Capture | None = None) -> CaptureResult:
    result = capture.result
    if result.kept_shards and not replacement:
        rest = f"{result.wanted_segments:,} segments are left" if result.wanted_shards else "nothing is left"
        note(f"Kept {result.kept_segments:,} segments in {result.kept_shards:,} shards; {rest} to record.")
    if replacement or not result.wanted_shards:
        manifest = capture.prepare(replacement)
    else:
        with waiting("Preparing the engine, its art and its maps."):
            manifest = pool.start_during(capture.prepare)
    if result.recorded_shards == result.wanted_shards:
        return capture.record(manifest, pool, lease)
    total = result.kept_segments + result.wanted_segments
    with progress_bar(RECORDING, total, "segments", result.kept_segments + result.recorded_segments) as advance:
        return capture.record(manifest, pool, lease, advance, _FailureLog())


class _FailureLog:
    """Tells of each entry's first failure as it happens. The summary at the end counts the rest."""

    def __init__(self) -> None:
        self._entries: set[str] = set()

    def __call__(self, failure: Failure) -> None:
        if failure.entry not in self._entries:
            self._entries.add(failure.entry)
            warn(f"Shard {failure.shard} was set aside, and the rest goes on:", redact(failure.error))


def failure_text(result: CaptureResult) -> str:
    return "\n".join(_failure_lines(result)) + "\n"


def _failure_lines(result: CaptureResult) -> Iterator[str]:
    counts = Counter(failure.entry for failure in result.failures)
    untried = result.wanted_shards - result.recorded_shards - len(result.failures)
    by_entry = ", ".join(f"{count:,} of {entry}" for entry, count in counts.items())
    yield f"Shards that failed and were set aside: {by_entry}."
    if untried > 0:
        yield f"{untried:,} more were not tried, since no shard of their entry had worked."
    in_order = sorted(result.failures, key=lambda failure: failure.shard)
    firsts = {failure.entry: failure for failure in reversed(in_order)}
    shown = [*firsts.values(), *(failure for failure in in_order if failure is not firsts[failure.entry])]
    for failure in shown[: max(_FAILURES_SHOWN, len(firsts))]:
        yield f"\nShard {failure.shard}:\n{textwrap.indent(redact(failure.error), '  ')}"
        yield f"  Record this shard again in one process: {failure.command}"


def require_disk_space(capture: Capture, derived: bool) -> None:
    """Refuse a run that clearly needs more than is free, and warn of one that may. `derived` counts the corpora."""
    free = capture.store.free_bytes()
    if free is None or not capture.result.wanted_shards or _generous_bytes(capture) < free:
        return
    from ...capture.estimates import estimate_run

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
