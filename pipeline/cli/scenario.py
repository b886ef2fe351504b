"""`isoloom scenario`: list, start, look at and check scenarios."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ...engine_bridge.errors import InputError, one_line
from ..console import progress_bar, waiting, warn
from ..formatting import table_text
from .options import Command, json_option, with_options
from .reporting import report

if TYPE_CHECKING:
    from ...scenarios.tools.checking import CheckReport

_SPLITS = ("train", "val", "test")
_EPISODE_OPTIONS = (
    click.argument("reference", metavar="NAME_OR_FILE"),
    click.option("--engine", metavar="NAME", help="The game, for a scenario that fits any; as in a recipe."),
    click.option("--stratum", multiple=True, metavar="AXIS=VALUE[,...]", help="Only these strata."),
    click.option("--set", "parameters", multiple=True, metavar="NAME=VALUE", help="Override a parameter."),
    click.option("--seed", type=int, default=0, help="Decides the map pool and the episodes that are sampled."),
    click.option("--episode", type=int, metavar="SEED", help="Only the episode with this seed, as an error names it."),
    click.option("--segment-ticks", type=int, help="The length of a segment.  [default: 32, or its minimum]"),
    click.option("--forks", type=int, default=0, help="Random branches to add to each episode."),
    click.option("--split", type=click.Choice(_SPLITS), default="train", help="Whose maps to play on."),
    click.option("--fixed-map-split", type=click.Choice((*_SPLITS, "shared")), default="train", hidden=True),
    click.option("--rules", metavar="JSON", default="{}", help="Overrides of the rule tables."),
    click.option("--map-pool", type=int, help="Maps of each environment, as in a recipe."),
    click.option(
        "--maps-from",
        "imported",
        metavar="RECIPE_OR_DATA",
        callback=lambda context, option, reference: reference and _imports_of(reference),
        help="Play on its Tiled maps, with its art.",
    ),
    click.option("--art", metavar="DIR", help="Draw with this art pack, which also decides what hides a figure."),
    click.option(
        "--min-visible",
        type=click.FloatRange(0, 1),
        metavar="SHARE",
        help="How much of a subject scenery must leave, as in a recipe.",
    ),
    click.option("--holdout", metavar="ENVIRONMENT", help="An environment that only the test split may use."),
    click.option("--models", metavar="MODELS", help="Play in the world that these trained models make."),
    click.option("--learned", multiple=True, metavar="PART", help="Use only these parts of the models."),
    json_option,
)


def _imports_of(reference: str) -> object:
    from ...capture.recipes.loading import imports_of

    return imports_of(reference)


def _episode_options(command: Command) -> Command:
    return with_options(_EPISODE_OPTIONS, command)


@click.group("scenario")
@click.pass_context
def scenario(context: click.Context) -> None:
    """List, write, preview and check scenarios."""
    from ...scenarios.stalls import ending_hangs

    context.with_resource(ending_hangs())


@scenario.command("list")
@json_option
def list_scenarios(as_json: bool) -> None:
    """Show each scenario with its summary and strata."""
    from ...scenarios.finding import find_scenario, scenario_names
    from ...scenarios.tools.gallery import describe

    described: list[dict[str, Any]] = []
    for name in scenario_names():
        try:
            described.append(describe(find_scenario(name)) | {"name": name})
        except InputError as error:
            warn(*str(error).split("\n", 1))
    lines = []
    for one in described:
        lines.append(f"{one['name']}: {one['summary']}")
        lines += [f"    {axis}: {', '.join(map(str, values))}" for axis, values in one["strata"].items()]
    report(as_json, {"scenarios": described}, "\n".join(map(one_line, lines)))


@scenario.command()
@click.argument("name")
@json_option
def new(name: str, as_json: bool) -> None:
    """Write NAME.py, a working scenario to start from."""
    from ...scenarios.tools.starter import write_starter

    path = write_starter(name, Path())
    steps = f"  isoloom scenario preview {path} --out {path.stem}.mp4\n  isoloom scenario check {path}"
    report(as_json, {"path": str(path)}, f"Wrote {path}. Edit it, then:\n{steps}")


@scenario.command()
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A clip (.mp4, .gif) or a contact sheet (.png, .jpg).  [default: NAME.mp4]",
)
@click.option("--episodes", type=click.IntRange(1, 24), default=4, show_default=True, help="How many to show.")
@_episode_options
def preview(out: Path | None, episodes: int, as_json: bool, **chosen: Any) -> None:
    """Make a clip or a contact sheet, with the players side by side and the moments framed in yellow.

    If every attempt is rejected, it shows the first.
    """
    from ...scenarios.tools.sampling import Sampler
    from ..previews.scenario import check_preview_path, write_preview

    if out is not None:
        check_preview_path(out)
    with waiting("Playing and drawing (the first run compiles the engine)"):
        sampler = Sampler.from_options(**chosen)
        out = out or Path(f"{Path(sampler.scenario.source.main).stem}.mp4")
        shown = write_preview(out, sampler.engine, sampler.scenario, sampler.spread(episodes))
    rows = [
        (one["stratum"], str(one["seed"]), "; ".join(map(_moment_text, one["moments"])) or "ordinary play")
        for one in shown
    ]
    text = f"{table_text(rows, ('stratum', 'episode', 'moments'))}\nWrote {shlex.quote(str(out))}"
    report(as_json, {"scenario": sampler.scenario.name, "out": str(out), "episodes": shown}, text)


@scenario.command()
@click.option("--seeds", type=click.IntRange(2, 10_000), help="Episodes for each stratum.  [default: 3, and 40 in all]")
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@_episode_options
def check(seeds: int | None, strict: bool, as_json: bool, **chosen: Any) -> None:
    """Run every stratum over several seeds; report yield, determinism and variety."""
    from ...scenarios.tools.checking import check_scenario
    from ...scenarios.tools.sampling import Sampler

    sampler = Sampler.from_options(**chosen)
    requests = sampler.every_stratum(seeds)
    with waiting("Loading the engine (the first run compiles it)"):
        sampler.engine.warm_up()
    with progress_bar("Checking", len(requests), unit="episodes") as advance:
        found = check_scenario(sampler.engine, sampler.scenario, requests, fresh_process=True, advance=advance)
    passed = not found.failures and not (strict and found.warnings)
    report(as_json, {"passed": passed, "yield": found.yield_, **asdict(found)}, _check_text(found, passed))
    if not passed:
        raise click.exceptions.Exit(1)


def _moment_text(moment: dict[str, Any]) -> str:
    measured = "".join(f", {name} {value:g}" for name, value in moment["measurements"].items())
    return f"{moment['kind']} at ticks {moment['start_tick']}-{moment['start_tick'] + moment['ticks'] - 1}{measured}"


def _check_text(found: "CheckReport", passed: bool) -> str:
    causes = [f"{count:,} × {cause}" for cause, count in found.rejections.items()] or ["none"]
    constant = [f"{feature} ({value})" for feature, value in found.never_varies.items()]
    rows = [
        ("Strata", f"{found.strata:,}, of which {len(found.never_succeed):,} never succeed"),
        ("Yield", f"{found.yield_:.0%}: {found.episodes:,} episodes in {found.attempts:,} attempts"),
        *(("Rejected" if place == 0 else "", cause) for place, cause in enumerate(causes)),
        ("Deterministic", {True: "yes", False: "no", None: "not tested"}[found.deterministic]),
        ("Variety", f"{found.distinct_trajectories:,} distinct trajectories once translation is removed"),
        ("Never varies", ", ".join(constant) or "nothing"),
    ]
    findings = [f"Warning: {text}" for text in found.warnings] + [f"Failure: {text}" for text in found.failures]
    figures = [table_text(rows)] if found.attempts else []
    return "\n".join([*figures, *findings, f"{found.scenario} {'passed' if passed else 'failed'}."])
