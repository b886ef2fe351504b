"""The table, from whichever runs have finished."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from .design import ARMS, GOAL, Design
from .runs import Results

_STUDENT = {2: 12.706, 3: 4.303}
"""The 97.5th percentile of Student's t, by the number of seeds."""
_COLUMNS = {"return": "Return", "kills": "Kills", "damage_dealt": "Damage dealt", "deaths": "Deaths"}


def summary(design: Design, results: Results) -> dict[str, Any]:
    """The goal is judged only when every run has finished, and only if the engine's hero clearly gains."""
    tests = {arm: [results[arm, seed]["test"] for seed in design.seeds if (arm, seed) in results] for arm in ARMS}
    arms = {
        arm: {"seeds": len(runs), **{name: _estimate([run[name] for run in runs]) for name in _COLUMNS}}
        for arm, runs in tests.items()
        if runs
    }
    facts = {"finished": len(results), "planned": len(ARMS) * len(design.seeds), "arms": arms}
    if facts["finished"] < facts["planned"]:
        return facts
    engine, learned = (
        [run["return"] - base["return"] for run, base in zip(tests[arm], tests["random"], strict=True)]
        for arm in ("engine", "learned")
    )
    gain = facts["gain"] = _estimate(engine)
    if gain["mean"] <= (gain["margin"] or 0):
        return facts
    share = fmean(learned) / gain["mean"]
    # The usual first-order interval for a ratio of two means.
    spread = _estimate([(ours - share * theirs) / gain["mean"] for ours, theirs in zip(learned, engine, strict=True)])
    return facts | {"share": {"mean": share, "margin": spread["margin"]}, "is_met": share >= GOAL}


def write_report(folder: Path, design: Design, results: Results) -> str:
    facts = summary(design, results)
    rows = [["Hero", "Seeds", *_COLUMNS.values()], ["---", *["---:"] * (len(_COLUMNS) + 1)]]
    rows += [
        [f"`{arm}`", str(own["seeds"]), *(_text(own[name], ".2f") for name in _COLUMNS)]
        for arm, own in facts["arms"].items()
    ]
    parts = [
        "# Agents trained in the learned world",
        "`benchmarks/agents.py` writes this page. See [the design](../../../docs/environments.md#the-experiment).",
        f"**{facts['finished']} of {facts['planned']} runs have finished.** "
        "Figures are for an episode in the engine on test maps, with 95% intervals over the seeds.",
        "\n".join(f"| {' | '.join(row)} |" for row in rows),
    ]
    if "share" in facts:
        parts.append(
            f"The learned world's hero gains {_text(facts['share'], '.0%')} of what the engine's gains over random "
            f"play. The goal of {GOAL:.0%} is {'met' if facts['is_met'] else '**missed**'}."
        )
    elif "gain" in facts:
        parts.append("The engine's hero does not clearly beat random play, so the goal **cannot be judged**.")
    parts += [_mistakes(seed, run["mistakes"]) for (_, seed), run in results.items() if "mistakes" in run]
    text = "\n\n".join(parts) + "\n"
    if results:
        (folder / "README.md").write_text(text, encoding="utf-8")
    return text


def _mistakes(seed: int, found: dict[str, Any]) -> str:
    text = (
        f"Seed {seed}: the simulator's mistakes would pay its hero at {found['gaining_ticks']:,} of "
        f"{found['ticks']:,} ticks, {found['gain_in_an_episode']:.2f} in an episode."
    )
    if found["gaining_ticks"]:
        named = "; ".join(found["findings"]) or "no cause"
        text += f" `mine` names {named}, and its recipe adds {found['mined_segments']:,} segments."
    return text


def _estimate(values: Sequence[float]) -> dict[str, Any]:
    """The mean, and half the width of its 95% interval."""
    count = len(values)
    return {"mean": fmean(values), "margin": _STUDENT[count] * stdev(values) / count**0.5 if count > 1 else None}


def _text(estimate: dict[str, Any], form: str) -> str:
    return " ± ".join(format(value, form) for value in estimate.values() if value is not None)
