"""Runs every measurement that is particular to the game, and lays the figures out for the page and as text."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

from ....datasets.audit.wording import counted
from ....engine_bridge.iso.engine import IsoEngine
from ....engine_bridge.iso.geometry import TICK_RATE
from ....engine_bridge.iso.looks import ENVIRONMENTS
from ....engine_bridge.learned import identify
from ....engine_bridge.registry import load_engine
from ...console import waiting, warn
from ...formatting import table_text
from ...previews.clips import encode_clip, labelled, side_by_side
from ...report_page import Media, Section, Table, marked, percent
from ..data import Samples
from ..report import Effort, is_worse
from ..stored import NAME, StoredSimulator
from .free_running import RULES, Run, measure_adherence, measure_runs, play_runs
from .one_step import BASELINES, score_corpus, score_human_play, score_random_input

CLIP_SECONDS = 12
CLIP_SIZE = (480, 360)

Figures: TypeAlias = Mapping[str, Any]
_MAIN_HEADS = ("movement_branch", "blocked", "anim_mode", "damage", "impact")


def measure(
    stored: StoredSimulator, models: Path, samples: Samples, effort: Effort
) -> tuple[dict[str, Any], list[Section], str]:
    """The figures, the page's sections, and a few lines of text."""
    dataset = samples.corpus.dataset
    options = dataset.manifest.engine_options
    if options.learned:
        warn(f"Models played the episodes of {dataset.store.uri}, so the one-step labels may not be the engine's.")
    engine = IsoEngine(options)
    learned = load_engine(engine.spec.name, replace(options, learned=identify(models, {NAME: ""}), models=str(models)))
    assert isinstance(learned, IsoEngine)

    figures = score_corpus(stored.network, samples, engine.rules, effort.samples)
    figures["random_input"] = score_random_input(stored.network, engine, 2 * effort.runs)
    figures["human_play"] = score_human_play(stored.network, dataset, engine, effort.samples)
    figures["transfer"] = _transfer(stored, figures["environments"])
    runs = play_runs(engine, learned, effort.runs, effort.seconds)
    figures["free_running"] = measure_runs(runs, engine)
    figures["adherence"] = measure_adherence(dataset, engine, learned, [run.engine for run in runs], effort.branches)
    return figures, sections_of(figures, _clips(engine, runs[: effort.clips])), summary_text(figures)


def _transfer(stored: StoredSimulator, environments: dict[str, Any]) -> dict[str, Any] | None:
    held_out = stored.card.details.get("holdout_environment")
    return {"environment": held_out, **environments[held_out]} if held_out in environments else None


def _clips(engine: IsoEngine, runs: Sequence[Run]) -> list[Media]:
    if not runs:
        return []
    with waiting("Drawing clips."):
        camera, clips = engine.camera(engine.make_art(), CLIP_SIZE), []
        for number, run in enumerate(runs, 1):
            ticks = range(min(CLIP_SECONDS * TICK_RATE, run.engine.ticks))
            films = zip(*(camera.film(record, 0, ticks) for record in (run.engine, run.followed)), strict=True)
            halves = ([labelled(left.pixels, "Engine"), labelled(right.pixels, "Learned")] for left, right in films)
            clip = encode_clip(map(side_by_side, halves), TICK_RATE)
            place = ENVIRONMENTS[run.engine.tables["world"]["environment"][0]]
            clips.append(
                Media(f"match-{number}.mp4", clip, f"Match {number}, {place}: the engine, then the learned world.")
            )
        return clips


def sections_of(figures: Figures, clips: Sequence[Media]) -> list[Section]:
    switches, runs = figures["mode_switch_rate"], figures["free_running"]
    return [
        Section(
            "Heads",
            "One step ahead, on the test split, for living entities. Movement counts only where it was commanded or "
            "happened. It is blocked where a wall or a body kept a walk, a dash or a throw from its displacement; "
            "the onset is the first such tick; rooted adds keys held during a skill or a stun. The animation mode "
            f"switches on {percent(switches['model'])} of steps, against {percent(switches['recorded'])} recorded.",
            [_heads(figures)],
        ),
        Section("Rare classes", "A guess counts as right only if its amount or direction is.", [_rare(figures)]),
        Section("By scenario", "Accuracy, with the best baseline's in brackets.", [_groups(figures["scenarios"])]),
        Section("Transfer", _transfer_text(figures), [_groups(figures["environments"])]),
        Section(
            "Random input",
            "Fresh matches on test maps, in which every entity holds random keys.",
            [_heads(figures["random_input"]), _rare(figures["random_input"])],
        ),
        Section("People's play", "The heroes that people steered.", [_heads(figures["human_play"])])
        if figures["human_play"]
        else Section("People's play", "The test split holds none."),
        Section(
            "Free running",
            f"{counted(runs['runs'], 'match', 'matches')} of {counted(runs['seconds'], 'second')} on test maps, "
            "begun with 20 entities. The learned world steps on its own output throughout.",
            [_totals(runs), _violations(runs["violations"]), _errors(runs["error"])],
        ),
        Section(
            "Action adherence",
            "One hero's input is changed for a second, in a way that matters in the engine. Outcome is judged as "
            "in the benchmark, with the unchanged future as the foil. Exact means that the hero's place, facing, "
            "skill and cooldowns then equal those in the engine's branch.",
            [_adherence(figures["adherence"])],
        ),
        *(
            [Section("Side by side", "Both worlds get the same input, and the same compositor.", media=clips)]
            if clips
            else []
        ),
    ]


def summary_text(figures: Figures) -> str:
    heads = [
        (name, head["count"], percent(head["accuracy"]), percent(head["baseline"]))
        for name, head in figures["heads"].items()
    ]
    runs = figures["free_running"]
    return "\n".join(
        [
            table_text([[cell or "-" for cell in row] for row in heads], ("head", "cases", "model", "best baseline")),
            f"\nIn {counted(runs['runs'], 'free run')} of {runs['seconds']} s, against the engine: distance "
            f"{_times(runs['distance_moved']['ratio'])}, kills {_times(runs['kills']['ratio'])}; "
            f"{percent(runs['violations']['learned']['any'], 3)} of entity-ticks break a rule.",
        ]
    )


def _times(ratio: float | None) -> str:
    return "–" if ratio is None else f"{ratio:.3f}×"


def _heads(figures: Figures) -> Table:
    rows = [
        (
            *(name, head["count"], head["errors"], marked(percent(head["accuracy"], 3), is_worse(head))),
            *(percent(head["baselines"][baseline]) for baseline in BASELINES),
            _times(head["errors_against_baseline"]),
        )
        for name, head in figures["heads"].items()
    ]
    baselines = ("Repeat the last value", "Do as commanded", "Nothing happens", "Sees the walls")
    return Table(("Head", "Cases", "Errors", "Model", *baselines, "Errors against the best"), rows)


def _rare(figures: Figures) -> Table:
    rows = [
        (name, one["count"], percent(one["precision"]), percent(one["recall"])) for name, one in figures["rare"].items()
    ]
    return Table(("Class", "Cases", "Precision", "Recall"), rows)


def _groups(groups: Figures) -> Table:
    def cell(head: Figures) -> str | None:
        text = f"{percent(head['accuracy'])} ({percent(head['baseline'], 1)})" if head["count"] else None
        return marked(text, is_worse(head))

    rows = [
        (name, group["heads"]["facing"]["count"], *(cell(group["heads"][head]) for head in _MAIN_HEADS))
        for name, group in groups.items()
    ]
    return Table(("", "Entity-ticks", *_MAIN_HEADS), rows)


def _transfer_text(figures: Figures) -> str:
    if figures["transfer"]:
        return f"The model never saw {figures['transfer']['environment']}, nor its boss."
    return "No test environment was kept from this model. To measure transfer, record with holdout_environment."


def _totals(runs: Figures) -> Table:
    names = {"distance_moved": "Distance moved, in cells", "kills": "Kills"}
    rows = [
        (title, round(runs[name]["engine"]), round(runs[name]["learned"]), _times(runs[name]["ratio"]))
        for name, title in names.items()
    ]
    return Table(("", "Engine", "Learned", "Ratio"), rows, "The same drivers play in each world")


def _violations(worlds: Figures) -> Table:
    rows = [
        (text, *(percent(worlds[world][name], 3) for world in ("engine", "learned")))
        for name, text in (RULES | {"any": "Any of these"}).items()
    ]
    return Table(("Share of entity-ticks", "Engine", "Learned"), rows, "Broken rules")


def _distances(model: Figures, baseline: Figures) -> list[str | None]:
    ours, theirs = model["position_cells"], baseline["position_cells"]
    if ours is None or theirs is None:
        return [None, None]
    return [marked(f"{ours:,.2f}", ours > theirs), f"{theirs:,.2f}"]


def _errors(errors: Figures) -> Table:
    rows = [
        (
            *(f"{seconds} s", *_distances(error, error["frozen_world"]), error["hp"]),
            *(percent(error[share], 1) for share in ("exact", "alive_in_both")),
        )
        for seconds, error in errors.items()
    ]
    header = ("After", "Position, cells", "The same for a frozen world", "Health", "Exactly right", "Alive in both")
    return Table(header, rows, "Mean error under the engine's recorded input")


def _adherence(adherence: Figures) -> Table:
    guesses = {"Learned world": adherence, "Ignoring the change": adherence["ignoring_the_input"]}
    rows = [
        (name, adherence["branches"], percent(one["outcome"], 1), percent(one["exact"], 1), distance)
        for (name, one), distance in zip(guesses.items(), _distances(*guesses.values()), strict=True)
    ]
    return Table(("", "Branches", "Outcome", "Exact", "Position error, cells"), rows)
