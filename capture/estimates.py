"""Projects a run's cost by taking a few episodes per entry through the real stages in a scratch dataset."""

import contextlib
import json
import math
import random
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from pathlib import Path
from typing import NamedTuple

import psutil

from ..datasets.audit.summarizing import summarize_unit
from ..datasets.audit.units import list_units
from ..datasets.corpora.build import prepare_corpus, tokenize_shard
from ..datasets.corpora.corpus import corpus_kinds
from ..datasets.corpora.spec import corpus_spec
from ..datasets.reader import open_dataset, open_unlisted
from ..datasets.reading.episode import Shard
from ..datasets.storage.creation import MAP_POOL, create_dataset
from ..datasets.storage.filming import Filming
from ..datasets.storage.ledger import remove_shards
from ..datasets.storage.manifest import holds_dataset
from ..datasets.storage.store import Store
from ..engine_bridge.protocol import Camera
from ..engine_bridge.registry import load_engine
from .driver import Capture
from .finds import SEARCHED_TICKS
from .plans.entry_plan import EntryPlan, PlannedShard
from .plans.plan import Plan
from .pool import open_pool, report_progress
from .recording import Recorder

STATE, FRAMES, AUDIT, REPORT = "state", "frames", "audit", "report"
"""With the kinds of corpus, the parts of a dataset."""

_SAMPLED_TICKS = 1536
_SAMPLED_MAP_POOL = 16
_FEWEST_EPISODES = 6
_SEARCH_SECONDS = 20
_REPEATED_SECONDS = 1
_FEWEST_CLIPS, _MOST_CLIPS = 8, 24
_CLIP_TICKS = 32
_FRAME_FILES = 2  # the frames, and their rows of `views`


class Cost(NamedTuple):
    seconds: float = 0.0
    bytes: float = 0.0
    files: int = 0

    def plus(self, other: "Cost") -> "Cost":
        return Cost(self.seconds + other.seconds, self.bytes + other.bytes, self.files + other.files)


@dataclass(frozen=True)
class Rate:
    """What one part of a dataset costs for an entry."""

    seconds_per_segment: float
    bytes_per_segment: float
    bytes_per_shard: float
    """Footers, dictionaries and records, which are much of a small shard."""
    files_per_shard: int
    searched_ticks_per_segment: float = 0
    seconds_per_shard: float = 0

    def cost(self, shards: int, segments: int) -> Cost:
        size = shards * self.bytes_per_shard + segments * self.bytes_per_segment
        seconds = shards * self.seconds_per_shard + segments * self.seconds_per_segment
        return Cost(seconds, size, shards * self.files_per_shard)


class Sampler:
    def __init__(self, plan: Plan, store: Store) -> None:
        # Generating a large pool of maps would take longer than all the rest.
        recipe = plan.recipe.model_copy(update={"map_pool": min(plan.recipe.map_pool, _SAMPLED_MAP_POOL)})
        entries = tuple(entry.model_copy(update={"frames": "none"}) for entry in plan.entries)
        unfilmed, self.store = replace(plan, recipe=recipe, entries=entries), store
        engine = load_engine(recipe.engine, unfilmed.engine_options)
        engine.warm_up()
        manifest = create_dataset(store, engine, unfilmed.engine_options, recipe.resolution, **plan.manifest_fields())
        self._recorder = Recorder(store, manifest, unfilmed)
        self._dataset = open_unlisted(store)
        if any(entry.frames == "on-demand" for entry in plan.entries):
            self._dataset.camera()  # The audit draws a few frames, and must not be timed loading the camera.
        self._engine, self._can_draw = engine, engine.spec.abilities.draw_from_state
        # An engine that cannot draw from state is usually another process, whose time is not among ours.
        own_clock = cpu_seconds if any(entry.where for entry in entries) else time.process_time
        self._clock = own_clock if self._can_draw else time.perf_counter
        self._known: dict[str, dict[str, Rate]] = {}
        self._samples_taken = 0
        sizes = store.list()
        has_generated_maps = bool(recipe.generated_maps or not recipe.maps)
        unsampled_maps = has_generated_maps * sizes[MAP_POOL] * (plan.recipe.map_pool / recipe.map_pool - 1)
        self.assets = {STATE: Cost(0.0, sum(sizes.values()) + unsampled_maps, len(sizes))}
        """What each part of a dataset holds before its first shard."""
        for kind in corpus_kinds(self._dataset):
            self.assets[kind] = self._measure(partial(prepare_corpus, self._dataset, corpus_spec(kind), ()))

    def rates(self, entry: EntryPlan) -> dict[str, Rate]:
        """By part. Entries that differ only in name, size or what they keep share one sample."""
        key = json.dumps(entry.identity | {"name": None}, sort_keys=True)
        if key not in self._known:
            self._known[key] = self._sample(entry)
        return self._known[key]

    def _sample(self, entry: EntryPlan) -> dict[str, Rate]:
        enough = max(_FEWEST_EPISODES, _SAMPLED_TICKS // (entry.segments_per_episode * entry.segment_ticks))
        episodes = max(2, min(enough, math.ceil(entry.total_segments / entry.segments_per_episode)))
        # The small shard goes first, so that the timed one finds everything loaded.
        small_costs = self._make(small := self._shard(entry, episodes, episodes + 1))
        if entry.where:
            episodes = min(episodes, max(_FEWEST_EPISODES, int(_SEARCH_SECONDS / (small_costs[STATE].seconds or 1))))
        large_costs = self._make(large := self._shard(entry, 0, episodes))
        # Much of a quick sample's time went on what a long run does once, such as each map's first use.
        if is_warm := total_of(large_costs.values()).seconds < _REPEATED_SECONDS:
            remove_shards(self.store, [small.name, large.name])
            small, large = (self._shard(entry, each.first, each.stop) for each in (small, large))
            small_costs, large_costs = self._make(small), self._make(large)
        rates = {part: _fit(small, small_costs[part], large, cost, is_warm) for part, cost in large_costs.items()}
        if entry.where:
            searched = searched_ticks(self._dataset.shard(large.name))
            rates[STATE] = replace(rates[STATE], searched_ticks_per_segment=searched / large.segments)
        return rates | {FRAMES: self._frame_rate(entry, large)}

    def _shard(self, entry: EntryPlan, first: int, stop: int) -> PlannedShard:
        self._samples_taken += 1
        segments = (stop - first) * entry.segments_per_episode
        return PlannedShard(f"sample-{self._samples_taken}", entry.name, first, stop, segments)

    def _make(self, shard: PlannedShard) -> dict[str, Cost]:
        costs = {STATE: self._measure(partial(self._recorder.record, shard))}
        for kind in corpus_kinds(self._dataset):
            costs[kind] = self._measure(partial(tokenize_shard, self._dataset, shard.name, [corpus_spec(kind)]))
        unit = next(unit for unit in list_units(open_dataset(self.store)) if unit.name == shard.name)
        return costs | {AUDIT: self._measure(partial(summarize_unit, self._dataset, unit))}

    def _measure(self, step: Callable[[], object]) -> Cost:
        before, started = self.store.list(), self._clock()
        step()
        seconds = self._clock() - started
        written = [size for key, size in self.store.list().items() if key not in before]
        report_progress()
        return Cost(seconds, sum(written), len(written))

    def _frame_rate(self, entry: EntryPlan, shard: PlannedShard) -> Rate:
        """Films short clips from all over the sample, since frames vary most from one episode to the next."""
        chance, source = random.Random(0), self._dataset.shard(shard.name)
        segment_ids = [segment.segment_id for segment in source.segments()]
        count = min(len(segment_ids), _MOST_CLIPS, max(_FEWEST_CLIPS, entry.total_segments // 4))
        chosen = {segment_ids[len(segment_ids) * step // count] for step in range(count)}
        lengths, frames, seconds = [segment.ticks for segment in source.segments()], 0, 0.0
        ticks = min(*lengths, _CLIP_TICKS)
        with self.store.scratch_folder() as folder, self._filming(folder / "clips") as filming:
            for episode, record in source.records():
                cuts = [
                    replace(one.cut, start_tick=one.start_tick + chance.randint(0, one.ticks - ticks), ticks=ticks)
                    for one in episode.segments()
                    if one.segment_id in chosen
                ]
                if cuts and not frames:
                    with self._filming(folder / "warm-up") as untimed:
                        untimed.film(episode.episode_id, record, [replace(cuts[0], ticks=2)])
                started = self._clock()
                frames += len(filming.film(episode.episode_id, record, cuts))
                seconds += self._clock() - started
                report_progress()
            filming.finish()
            share = sum(lengths) / len(lengths) / frames
            return Rate(seconds * share, (folder / "clips").stat().st_size * share, 0, _FRAME_FILES)

    def _filming(self, path: Path) -> contextlib.closing[Filming]:
        return contextlib.closing(Filming(path, path.name, self._camera, self._dataset.manifest.resolution))

    @cached_property
    def _camera(self) -> Camera:
        if self._can_draw:
            return self._dataset.camera()
        return self._engine.camera(self._engine.make_art(), self._dataset.manifest.resolution)


@contextlib.contextmanager
def open_sampler(plan: Plan) -> Iterator[Sampler]:
    with tempfile.TemporaryDirectory(prefix="isoloom-sample-") as folder:
        yield Sampler(plan, Store(folder))


def cpu_seconds() -> float:
    """Of this process and of its children, such as the one that runs queries."""
    return time.process_time() + float(sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children()))


def searched_ticks(shard: Shard) -> int:
    """The play that its finds took."""
    return sum(moment.measurements.get(SEARCHED_TICKS, 0) for one in shard.episodes() for moment in one.moments())


def _fit(small: PlannedShard, small_cost: Cost, large: PlannedShard, large_cost: Cost, is_warm: bool) -> Rate:
    """The lines through two shards' sizes and, if the small one's time holds no loading, through their times."""

    def line(of_small: float, of_large: float) -> tuple[float, float]:
        slope = (of_large - of_small) / (large.segments - small.segments)
        per_shard = min(max(0.0, of_small - slope * small.segments), of_small, of_large)
        return (of_large - per_shard) / large.segments, per_shard

    per_segment, per_shard = line(small_cost.seconds if is_warm else 0, large_cost.seconds)
    return Rate(per_segment, *line(small_cost.bytes, large_cost.bytes), large_cost.files, seconds_per_shard=per_shard)


class Amount(NamedTuple):
    shards: int
    segments: int


@dataclass(frozen=True)
class EntryEstimate:
    entry: EntryPlan
    wanted: Amount
    unrecorded: Amount
    """The rest of what is wanted lacks only its frames."""
    follows_recipe: bool
    """It sets no frame mode of its own."""
    rates: Mapping[str, Rate]

    @property
    def searched_ticks(self) -> int:
        return round(self.rates[STATE].searched_ticks_per_segment * self.unrecorded.segments)

    def costs(self, derived: bool, frames: str | None) -> dict[str, Cost]:
        costs = {STATE: self.rates[STATE].cost(*self.unrecorded)}
        if ((self.follows_recipe and frames) or self.entry.frames) == "stored":
            costs[FRAMES] = self.rates[FRAMES].cost(*self.wanted)
        for part in (*self.entry.corpora, AUDIT) if derived else ():
            if part in self.rates:
                costs[part] = self.rates[part].cost(*self.unrecorded)
        return costs


@dataclass(frozen=True)
class Estimate:
    """Of the work that is left: what the dataset already holds is not in it."""

    entries: tuple[EntryEstimate, ...]
    assets: Mapping[str, Cost]
    """By part, what belongs to no shard."""
    report: Cost | None = None
    """The audit's page and the preview clip."""

    def parts(self, derived: bool = True, frames: str | None = None) -> dict[str, Cost]:
        """By part of the dataset. `derived` adds corpora and the audit; `frames` stands for the recipe's frame mode."""
        parts = {STATE: Cost(), FRAMES: Cost()}
        for entry in self.entries:
            for part, cost in entry.costs(derived, frames).items():
                parts[part] = parts.get(part, Cost()).plus(cost)
        parts = {part: cost.plus(self.assets.get(part, Cost())) for part, cost in parts.items()}
        return parts | {REPORT: self.report} if derived and self.report else parts

    def total(self, derived: bool = True, frames: str | None = None) -> Cost:
        return total_of(self.parts(derived, frames).values())


def total_of(costs: Iterable[Cost]) -> Cost:
    return reduce(Cost.plus, costs, Cost())


def estimate_run(
    capture: Capture,
    on_entry: Callable[[], object] = lambda: None,
    skip_failing: bool = False,
    report_cost: Callable[[Plan, Store], Cost] | None = None,
) -> Estimate:
    """Writes only to a temporary folder. A scenario that fails or hangs raises, or with `skip_failing` is left out.

    `report_cost` is given the sampled dataset.
    """
    wanted, unrecorded = _amounts(capture)
    if not wanted:
        return Estimate((), {})
    plan, estimates = capture.plan, []
    unset = {asked.name for asked in plan.recipe.mix if asked.frames is None}
    following = {entry.name for entry in plan.entries if entry.asked_name in unset}
    with open_sampler(plan) as sampler, open_pool(0) as pool:
        for outcome in pool.run(sampler.rates, (entry for entry in plan.entries if entry.name in wanted)):
            name = outcome.task.name
            if not (outcome.failure and skip_failing):
                estimates.append(
                    EntryEstimate(outcome.task, wanted[name], unrecorded[name], name in following, outcome.value)
                )
            on_entry()
        assets = {} if holds_dataset(capture.store) else sampler.assets
        return Estimate(tuple(estimates), assets, report_cost(plan, sampler.store) if report_cost else None)


def _amounts(capture: Capture) -> tuple[dict[str, Amount], dict[str, Amount]]:
    """By entry: the shards to work on, and those of them that are not committed yet."""
    shards: Counter[tuple[str, bool]] = Counter()
    segments: Counter[tuple[str, bool]] = Counter()
    for shard in capture.wanted():
        key = shard.entry, not capture.lacks_only_frames(shard)
        shards[key] += 1
        segments[key] += shard.segments
    names = {name for name, _ in shards}
    return (
        {n: Amount(shards[n, True] + shards[n, False], segments[n, True] + segments[n, False]) for n in names},
        {n: Amount(shards[n, True], segments[n, True]) for n in names},
    )
