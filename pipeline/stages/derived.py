"""What `run` does after capture, on the same pool: tokenize, audit, and a clip with a scene from each scenario."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import cv2

from ...capture.estimates import Cost
from ...capture.lease import Lease
from ...capture.plans.for_audit import audit_plan, stored_thresholds
from ...capture.plans.plan import Plan
from ...capture.pool import Pool
from ...datasets.audit.report import audited, write_report
from ...datasets.audit.summarizing import summarize_unit
from ...datasets.audit.thumbnails import MOST_STRATA, THUMBNAIL_BYTES
from ...datasets.audit.totals import SAMPLES_A_STRATUM
from ...datasets.audit.units import list_units
from ...datasets.corpora.corpus import CorpusSummary, corpus_kinds
from ...datasets.reader import Dataset, open_dataset, open_unlisted
from ...datasets.reading.episode import Shard
from ...datasets.storage.faults import DamagedFileError
from ...datasets.storage.outputs import Outputs
from ...datasets.storage.store import Store
from ...engine_bridge.protocol import Pixels
from ..console import note
from ..previews.clips import encode_clip
from .audit import run_audit
from .tokenize import run_tokenize, usual_corpora

STAGE, CLIP = "preview", "clip.mp4"
MAX_SCENES = 10
MAX_SCENE_TICKS = 48

_KEPT_PICTURES = "_meta/thumbnails/"
_SEGMENTS_A_PICTURE = 8
_COPIES = 2  # one in the page, and one kept for the next audit
_BASE64_GROWTH = 4 / 3


class Derived(NamedTuple):
    """What the stages after capture made."""

    corpora: Sequence[CorpusSummary]
    audit: Mapping[str, Any]
    clip: str | None


def derive(store: Store, pool: Pool, lease: Lease) -> Derived:
    """Bring all that follows from the shards up to date."""
    dataset = open_dataset(store)
    wanted = usual_corpora(dataset)
    if not corpus_kinds(dataset) and any(entry.corpora for entry in dataset.manifest.entries):
        note(f"Tokenizing is skipped: the engine {dataset.spec.name} has no tokenizer.")
    corpora = run_tokenize(dataset, wanted, pool, lease)
    audit = run_audit(dataset, pool)
    lease.check()
    return Derived(corpora, audit, write_preview_clip(dataset, pool))


def write_preview_clip(dataset: Dataset, pool: Pool | None = None) -> str | None:
    """Returns where the clip is, or None if the dataset has nothing to show. With a pool, a worker draws it."""
    shards = _first_shards(dataset)
    if not shards:
        return None
    if not _is_current(dataset, shards):
        film = partial(_film, open_unlisted(dataset.store))
        list((pool.map if pool else map)(film, [[shard.name for shard in shards]]))
    return dataset.store.location(f"{STAGE}/{CLIP}")


def _is_current(dataset: Dataset, shards: list[Shard]) -> bool:
    try:
        earlier = Outputs(dataset.store, STAGE).open(None)
        return earlier.details == _details(dataset, shards) and bool(earlier.read(CLIP))
    except DamagedFileError:
        return False


def _film(dataset: Dataset, names: list[str]) -> None:
    shards = [dataset.shard(name) for name in names]
    clip = encode_clip((frame for shard in shards for frame in _scene(shard)), dataset.spec.tick_rate)
    Outputs(dataset.store, STAGE).write(None, {CLIP: clip}, _details(dataset, shards))


def _details(dataset: Dataset, shards: list[Shard]) -> dict[str, object]:
    return {"shards": [shard.digest for shard in shards], "resolution": list(dataset.manifest.resolution)}


def _first_shards(dataset: Dataset) -> list[Shard]:
    """One for each scenario, in the recipe's order."""
    first: dict[str, Shard | None] = {entry.scenario: None for entry in dataset.manifest.entries}
    for shard in dataset.shards:
        if shard.summary.segments and (shard.summary.frames or dataset.spec.abilities.draw_from_state):
            first[shard.summary.scenario] = first.get(shard.summary.scenario) or shard
    return [shard for shard in first.values() if shard][:MAX_SCENES]


def _scene(shard: Shard) -> Iterator[Pixels]:
    segment = next(iter(shard.segments()))
    frames = segment.clip(length=min(segment.ticks, MAX_SCENE_TICKS), frames=True).frames
    assert frames is not None
    for frame in frames[0]:
        yield _captioned(frame.copy(), segment.scenario)


def _captioned(frame: Pixels, text: str) -> Pixels:
    scale = frame.shape[1] / 1000
    corner = round(16 * scale), frame.shape[0] - round(20 * scale)
    for shift, colour in ((1, (0, 0, 0)), (0, (255, 255, 255))):
        place = corner[0] + shift, corner[1] + shift
        cv2.putText(frame, text, place, cv2.FONT_HERSHEY_SIMPLEX, scale, colour, 1, cv2.LINE_AA)
    return frame


def report_cost(plan: Plan, sample: Store) -> Cost:
    """Projects what the audit's page and the clip take, by making both from a dry run's sample.

    The pictures grow in number with the plan, up to their budget. The rest is as large as for the sample.
    """
    before, started, dataset = sample.list(), time.process_time(), open_dataset(sample)
    partials = (summarize_unit(dataset, unit) for unit in list_units(dataset))
    with audited(dataset, partials, audit_plan(dataset), stored_thresholds(dataset), "") as audit:
        write_report(dataset, audit)
        drawn = len(audit.samples)
    write_preview_clip(dataset)
    written = {key: size for key, size in sample.list().items() if key not in before}
    sampled = sum(size for key, size in written.items() if key.startswith(_KEPT_PICTURES))
    projected = min(sampled * _pictures(plan, drawn) / max(drawn, 1), THUMBNAIL_BYTES * _BASE64_GROWTH)
    return Cost(time.process_time() - started, sum(written.values()) + _COPIES * (projected - sampled), len(written))


def _pictures(plan: Plan, drawn: int) -> int:
    """About how many the audit draws: one for each stratum in each split, and more where there are many segments."""
    strata: Counter[tuple[str, str]] = Counter()
    for each in plan.entries:
        strata += Counter({(each.scenario, label): count for label, count in each.planned_segments().items()})
    weights = plan.recipe.splits.weights
    in_splits = sum(1 - (1 - weight / sum(weights)) ** count for count in strata.values() for weight in weights)
    more = min(plan.segments // _SEGMENTS_A_PICTURE, SAMPLES_A_STRATUM * len(strata))
    return min(max(drawn, round(in_splits), more), plan.segments, MOST_STRATA)
