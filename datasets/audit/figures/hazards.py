"""What would spoil training or evaluation, however well balanced the dataset is."""

from collections import Counter

from ...reader import Dataset
from ..counting.frames import DECODED_ONE_IN
from ..counting.inputs import IN_STEP
from ..games.declared import LAGS, DeclaredGame
from ..plan import AuditPlan
from ..totals import Totals
from .drift import drift_figure
from .figure import ALL_TICKS, SEGMENTS, VISIBLE, Figure, figure, share
from .repeats import by_scenario, repeat_figures

_FILES_NAMED = 200


def hazard_figures(totals: Totals, game: DeclaredGame, dataset: Dataset, plan: AuditPlan | None) -> dict[str, Figure]:
    broken = totals.by("broken_rows")
    figures = {
        **repeat_figures(totals, plan, game.shared_maps()),
        "drift": drift_figure(totals, game, dataset.manifest),
        "idle_segments": by_scenario("Idle segments", VISIBLE, totals.by("idle"), totals.by("segments")),
        "frozen_segments": _frames("Frozen frames", "frozen", totals),
        "blank_segments": _frames("Blank frames", "blank", totals),
        "out_of_step": _timing(totals),
        "missing_shards": _missing_shards(dataset, plan),
        "broken_rows": figure("Rows that do not fit", "all rows", count=broken.total(), problems=dict(broken)),
        "damaged_files": figure(
            "Damaged files",
            "every table's bytes, and the frame files' sizes",
            count=next(totals.query("SELECT count(*) FROM damage"))[0],
            files=dict(totals.query("SELECT * FROM damage ORDER BY 1 LIMIT ?", _FILES_NAMED)),
        ),
    }
    if game.has_prefix:
        figures["prefix"] = _prefix(totals)
    return figures


def _frames(title: str, tally: str, totals: Totals) -> Figure:
    frames = totals.by("frames")
    populations = {
        "stored": f"stored frames: all {frames['stored']:,} by their hashes, and {frames['decoded']:,} by their pixels "
        f"(one segment in {DECODED_ONE_IN}, a few frames of each shard, and all of a changed file)",
        "drawn": f"on-demand frames: {frames['drawn']:,} were drawn (one segment in {DECODED_ONE_IN}, and a few frames "
        "of each entry)",
    }
    population = "; ".join(text for kind, text in populations.items() if frames[kind]) or "frames: there are none"
    counts = {f"{kind}_frames": frames[kind] for kind in ("stored", "decoded", "drawn")}
    return by_scenario(title, population, totals.by(tally), totals.by("filmed"), **counts) | {"sampled": bool(frames)}


def _timing(totals: Totals) -> Figure:
    verdicts = totals.nested("timing")
    wrong = Counter({name: counts.total() - counts[IN_STEP] for name, counts in verdicts.items()})
    steps, explained = totals.total("steps"), totals.by("steps_explained")
    return by_scenario(
        "Actions out of step with movement",
        f"{ALL_TICKS}, judged episode by episode",
        wrong,
        totals.by("timing"),
        episodes={verdict: count for verdict, count in totals.by("timing", 1).most_common() if verdict != IN_STEP},
        steps=steps,
        explained_by_lag={str(lag): share(explained[lag], steps) for lag in LAGS},
    )


def _missing_shards(dataset: Dataset, plan: AuditPlan | None) -> Figure:
    return figure(
        "Missing shards",
        "the plan's shards",
        count=plan.missing_shard_count if plan else None,
        shards=dict(plan.missing_shards) if plan else {},
        complete=dataset.manifest.complete,
    )


def _prefix(totals: Totals) -> Figure:
    lacking, causes = totals.by("incomplete_prefixes"), dict(totals.by("prefix_omissions"))
    return by_scenario("What did not fit the prefix", SEGMENTS, lacking, totals.by("segments"), causes=causes)
