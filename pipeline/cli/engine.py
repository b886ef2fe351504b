"""`isoloom engine`: list the installed engines, and check one."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ...engine_bridge.errors import IsoloomError
from ..formatting import table_text
from .options import FrameSize, json_option
from .reporting import report

if TYPE_CHECKING:
    from ...engine_bridge.registry import Registration


@click.group("engine")
def engine() -> None:
    """List the installed engines, and check your own."""


@engine.command("list")
@json_option
def list_engines(as_json: bool) -> None:
    """Show each engine with its package and abilities, or why it does not load."""
    from ...engine_bridge.registry import registrations

    engines = [_described(one) for one in registrations()]
    rows = [
        (one["name"], one["package"], one["tick_rate"] or "", one["error"] or ", ".join(one["abilities"]) or "none")
        for one in engines
    ]
    report(as_json, {"engines": engines}, table_text(rows, ("engine", "package", "ticks/s", "abilities")))


def _described(registration: "Registration") -> dict[str, Any]:
    from ...engine_bridge.registry import load_engine

    described = {"name": registration.name, "package": registration.package}
    try:
        spec = load_engine(registration.name).spec
    except IsoloomError as error:
        return {**described, "tick_rate": None, "abilities": [], "error": str(error)}
    abilities = [ability for ability, is_declared in asdict(spec.abilities).items() if is_declared]
    return {**described, "tick_rate": spec.tick_rate, "abilities": abilities, "error": None}


@engine.command()
@click.argument("name")
@click.option("--only", multiple=True, metavar="CHECK", help="Run just this check; repeatable.")
@click.option("--ticks", type=int, default=40, show_default=True, help="The length of the episodes that are played.")
@click.option("--size", type=FrameSize(), default="160x120", metavar="WxH", help="Of the frames.  [default: 160x120]")
@click.option("--models", metavar="MODELS", help="Check the world that these trained models make.")
@json_option
def check(
    name: str, only: tuple[str, ...], ticks: int, size: tuple[int, int], models: str | None, as_json: bool
) -> None:
    """Test an engine against the protocol, as far as its declared abilities go."""
    from ...engine_bridge.conformance import check_engine
    from ...engine_bridge.gym.names import files_named
    from ...engine_bridge.learned import identify
    from ...engine_bridge.protocol import EngineOptions
    from ..console import waiting

    options = EngineOptions(models=models, learned=identify(models, {}), imported=files_named(name, Path()))
    with waiting("Checking (the first run may compile the engine)"):
        found = check_engine(name, options, only=only, size=size, ticks=ticks)
    rows = [(result.check, result.status, result.message) for result in found.results]
    verdict = f"{name} passed." if found.passed else f"{name} failed {len(found.failures)} of {len(rows)} checks."
    report(as_json, {"passed": found.passed, **asdict(found)}, f"{table_text(rows)}\n{verdict}")
    if not found.passed:
        raise click.exceptions.Exit(1)
