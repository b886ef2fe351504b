"""The table and the plot, from whichever runs have finished."""

import math
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from isoloom.datasets.audit.charts import SERIES
from isoloom.pipeline.formatting import size_text

from .design import CONTROL, LARGEST, Design
from .results import Result, Results

SCORES = {
    "natural": "Errors on natural hard cases",
    "staged": "Errors on staged hard cases",
    "ordinary": "Errors on ordinary play",
    "easy": "Errors on its easy steps",
    "outcome": "The suite's outcome",
}
HARD = ("natural", "staged")
GOAL = 0.6
_STUDENT = {2: 12.706, 3: 4.303, 4: 3.182, 5: 2.776}
"""The 97.5th percentile of Student's t, by the number of seeds."""


def summary(design: Design, results: Results) -> dict[str, Any]:
    """The goal is judged only when every run has finished."""
    arms = {}
    for arm in design.arms:
        if runs := [results[arm, seed] for seed in design.seeds if (arm, seed) in results]:
            curves = [_hard_curve(run) for run in runs]
            arms[arm] = {
                "seeds": len(runs),
                "rows": runs[0]["rows"],
                "stored_bytes": fmean(run["stored_bytes"] for run in runs),
                **{name: _estimate([_score(run, name) for run in runs]) for name in SCORES},
                "change": {name: _change(results, runs, name) for name in (*HARD, "ordinary")},
                "validation": fmean(curve[-1] for curve in curves),
                "late_change": fmean(curve[-1] / curve[-3] - 1 for curve in curves),
            }
    planned = len(design.arms) * len(design.seeds)
    facts = {"finished": len(results), "planned": planned, "arms": arms}
    if len(results) < planned:
        return facts
    best = min((arm for arm in arms if not arm.startswith(CONTROL)), key=lambda arm: arms[arm]["validation"])
    ours, control, largest = ({name: arms[arm][name]["mean"] for name in SCORES} for arm in (best, CONTROL, LARGEST))
    goals = {f"{GOAL:.0%} fewer errors on {name} hard cases": ours[name] <= (1 - GOAL) * control[name] for name in HARD}
    goals["No more errors on ordinary play"] = ours["ordinary"] <= control["ordinary"]
    goals[f"Fewer errors than `{LARGEST}` on both kinds of hard case"] = all(
        ours[name] < largest[name] for name in HARD
    )
    return facts | {"best": best, "goals": goals}


def write_report(folder: Path, design: Design, results: Results) -> str:
    facts = summary(design, results)
    lines = [
        "# The experiment's results",
        "",
        "`benchmarks/experiment.py` writes this page. [The design](../../../docs/experiment.md) defines each figure.",
        "",
        f"**{facts['finished']} of {facts['planned']} runs have finished.**"
        + " Nothing is concluded until all have." * ("goals" not in facts),
    ]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "plot.png").unlink(missing_ok=True)
    if results:
        _plot(facts, results).savefig(folder / "plot.png", dpi=100, metadata={"Software": None})
        header = ["Arm", "Seeds", "Rows", "Stored", *SCORES.values(), "Late change"]
        rows = [header, ["---", *["---:"] * (len(header) - 1)], *(_row(*each) for each in facts["arms"].items())]
        lines += ["", "![Each arm's scores](plot.png)", "", *(f"| {' | '.join(row)} |" for row in rows)]
    if "goals" in facts:
        lines += ["", f"The best arm on the validation split is `{facts['best']}`. On the test split:", ""]
        lines += [f"- {goal}: {'met' if is_met else '**missed**'}." for goal, is_met in facts["goals"].items()]
    (folder / "README.md").write_text(text := "\n".join(lines) + "\n", encoding="utf-8")
    return text


def _score(run: Result, name: str) -> float:
    return run["outcome"] if name == "outcome" else run["test"][name]


def _hard_curve(run: Result) -> list[float]:
    return [fmean(rates) for rates in zip(*(run["validation"][name] for name in HARD), strict=True)]


def _estimate(values: Sequence[float]) -> dict[str, Any]:
    """The mean, and half the width of its 95% interval over the seeds."""
    margin = _STUDENT[len(values)] * stdev(values) / math.sqrt(len(values)) if len(values) > 1 else None
    return {"mean": fmean(values), "margin": margin}


def _change(results: Results, runs: Sequence[Result], name: str) -> dict[str, Any] | None:
    """Against the control of the same seed, whose play the arm shares."""
    pairs = [(run, results.get((CONTROL, run["seed"]))) for run in runs if run["arm"] != CONTROL]
    changes = [_score(run, name) / _score(control, name) - 1 for run, control in pairs if control]
    return _estimate(changes) if changes else None


def _row(arm: str, facts: dict[str, Any]) -> list[str]:
    def text(estimate: dict[str, Any], sign: str, digits: int) -> str:
        margin = "" if estimate["margin"] is None else f" ± {100 * estimate['margin']:.{digits}f}"
        return f"{100 * estimate['mean']:{sign}.{digits}f}{margin}%"

    cells = [f"`{arm}`", str(facts["seeds"]), f"{facts['rows']:,}", size_text(facts["stored_bytes"])]
    for name in SCORES:
        change = facts["change"].get(name)
        cells.append(
            text(facts[name], "", 2 if name in ("ordinary", "easy") else 1)
            + (f" ({text(change, '+', 0)})" if change else "")
        )
    return [*cells, f"{facts['late_change']:+.0%}"]


def _plot(facts: dict[str, Any], results: Results) -> Figure:
    """Bars are means, lines their intervals, and dots the seeds."""
    arms = facts["arms"]
    figure = Figure((13, 1.4 + 0.36 * len(arms)), layout="constrained")
    figure.suptitle(f"{facts['finished']} of {facts['planned']} runs. Means, 95% intervals and seeds", fontsize=10)
    names = [name for name in SCORES if name != "easy"]
    for axes, name in zip(figure.subplots(1, len(names), sharey=True), names, strict=True):
        means, margins = ([each[name][key] or 0 for each in arms.values()] for key in ("mean", "margin"))
        axes.barh([*arms], means, 0.7, xerr=margins, color=[SERIES[not arm.startswith(CONTROL)] for arm in arms])
        seeds = [(_score(run, name), [*arms].index(arm)) for (arm, _), run in results.items()]
        axes.plot(*zip(*seeds, strict=True), "k.", markersize=4)
        axes.set(title=SCORES[name], xlim=(0, 1 if name == "outcome" else None), ylim=(len(arms) - 0.4, -0.6))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.spines[["top", "right"]].set_visible(False)
    return figure
