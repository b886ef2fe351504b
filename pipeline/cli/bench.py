"""`isoloom bench`: makes a suite of cases, and scores any model's predictions on it."""

import shlex
from pathlib import Path
from typing import Any

import click

from ...engine_bridge.errors import IsoloomError
from ..formatting import table_text
from .models import count_option, device_option, mismatch_option, models_option
from .options import FrameSize, Group, json_option
from .reporting import report

_PATH = click.Path(path_type=Path)


@click.group("bench", cls=Group, members="command")
def bench() -> None:
    """Score any world model on whether the right thing happens."""


@bench.command("make", short_help="Make a suite of cases on test maps.")
@click.option("--out", required=True, metavar="SUITE", help="A new folder, or a URI.")
@click.option(
    "--cases", metavar="N", type=click.IntRange(1, 20_000), help="In all.  [default: over 500 with all of ours]"
)
@click.option("--size", default="320x240", show_default=True, metavar="WxH", type=FrameSize(), help="Of its frames.")
@click.option(
    "--seed", default=0, metavar="N", type=click.IntRange(0, 2**63 - 1), help="Decides the maps and the cases."
)
@click.option("--scenario", "scenarios", multiple=True, metavar="NAME|FILE", help="Add cases of this scenario.")
@click.option("--where", "situations", multiple=True, metavar="QUERY", help="Add cases that this .sql file finds.")
@click.option("--built-in/--no-built-in", default=True, help="Keep the built-in cases, or have only yours.")
@click.option("--only", multiple=True, metavar="SCENARIO|TOPIC", help="Of the built-in cases, keep only these.")
@click.option("--game", metavar="RECIPE|DATA", help="Use its rules, art and test maps.")
@json_option
def make(as_json: bool, **options: Any) -> None:
    """Make cases that each have a context, the players' actions, the true future and wrong ones."""
    from ..benchmark.making import Request, make_suite

    suite = make_suite(Request(**options))
    scenarios = suite.about["scenarios"]
    rows = [(name, one["topic"], one["cases"], sum(one["rejected"].values())) for name, one in scenarios.items()]
    counts = {name: {key: one[key] for key in ("topic", "cases", "rejected")} for name, one in scenarios.items()}
    result = {"suite": suite.uri, "fingerprint": suite.fingerprint, "cases": len(suite), "scenarios": counts}
    table = table_text(rows, ("scenario", "topic", "cases", "rejected"))
    report(as_json, result, f"{table}\n\n{len(suite):,} cases are in {suite.uri}. Fingerprint: {suite.fingerprint}")


@bench.command("predict", short_help="Write the predictions of our own models.")
@click.argument("suite")
@models_option
@click.option("--out", required=True, metavar="PREDICTIONS", type=_PATH, help="A new or empty folder.")
@click.option("--only", type=click.Choice(["simulator", "renderer"]), help="[default: both, if MODELS has both]")
@device_option
@mismatch_option
@json_option
def predict(suite: str, out: Path, as_json: bool, **options: Any) -> None:
    """The simulator in MODELS predicts states, and the renderer draws them. Alone, the renderer draws the true ones."""
    from ..predicting import write_predictions

    result = write_predictions(suite, out=out, **options)
    report(as_json, result, f"Score them with: {shlex.join(['isoloom', 'bench', 'score', suite, str(out)])}")


@bench.command("score", short_help="Score a folder of predicted videos or states.")
@click.argument("suite")
@click.argument("predictions", type=_PATH)
@click.option("--against", metavar="OTHER", type=_PATH, help="Compare with these predictions, case by case.")
@click.option("--out", metavar="DIR", type=_PATH, help="For the report.  [default: PREDICTIONS/report]")
@count_option("--clips", 3, 0, "The worst cases to show of each scenario.")
@click.option("--recipe", metavar="FILE", type=_PATH, help="Write a recipe for more of what it got wrong.")
@click.option(
    "--segments",
    default=1000,
    show_default=True,
    metavar="N",
    type=click.IntRange(1, 10**9),
    help="About how many that recipe records.",
)
@json_option
def score(as_json: bool, **options: Any) -> None:
    """PREDICTIONS has a file for each case of SUITE: NAME.npy or NAME.mp4 for a video, or NAME.npz for states."""
    from ..benchmark import report as reporting

    result = reporting.score(reporting.Request(**options))
    lines = [reporting.summary_text(result), "", f"Open {result['page']}"]
    if result["recipe"]:
        lines.append(f"Record more of what it got wrong with: isoloom run {shlex.quote(result['recipe'])} --out MORE")
    report(as_json, result, "\n".join(lines))
    if count := len(result["problems"]) + len(result["against"]["problems"] if result["against"] else ()):
        raise IsoloomError(f"{count:,} predictions are missing or malformed, and were counted as wrong.")
