"""The `isoloom` command: gathers the sub-commands, and turns errors into a message and an exit status.

Commands only parse and print. They import heavy modules when they run, so that `--help` is quick.
"""

import json
import os
import re
import sys
from typing import Any, NoReturn

import click

from ...capture.signals import Stopped, stop_on_signals
from ...engine_bridge.errors import IsoloomError
from ...engine_bridge.extras import EXTRAS, missing_text
from ...engine_bridge.written_numbers import AMBIGUOUS, is_ambiguous
from ..console import compile_bar, print_error
from . import art, bench, copies, datasets, engine, mine, models, run, scenario, serve
from .options import Group


class Commands(Group):
    """Every command's errors end here."""

    def invoke(self, ctx: click.Context) -> Any:
        as_json = "--json" in ctx.args
        try:
            with stop_on_signals(), compile_bar():
                return super().invoke(ctx)
        except click.UsageError as error:
            explained = _with_cause(error)
            _print_for_programs(explained.format_message(), as_json)
            raise explained from None
        except (IsoloomError, OSError, ModuleNotFoundError, Stopped) as error:
            if isinstance(error, BrokenPipeError) or os.environ.get("ISOLOOM_TRACEBACK"):
                raise
            _exit_with(error, as_json)


def _with_cause(error: click.UsageError) -> click.UsageError:
    """Click says only that `10.000` is not a valid integer."""
    typed = re.match(r"'(.*)' is not a valid integer", error.message)
    if isinstance(error, click.BadParameter) and typed and is_ambiguous(typed[1]):
        return click.BadParameter(f"it is {typed[1]}; {AMBIGUOUS}.", error.ctx, error.param)
    return error


def _exit_with(error: BaseException, as_json: bool) -> NoReturn:
    message, status = _explain(error)
    print_error(message)
    _print_for_programs(message, as_json)
    sys.exit(status)


def _explain(error: BaseException) -> tuple[str, int]:
    if isinstance(error, IsoloomError):
        return str(error), error.exit_status
    if isinstance(error, Stopped):
        return f"{error} Finished work is kept: run the command again to go on.", error.exit_status
    if isinstance(error, ModuleNotFoundError):
        package = (error.name or "").partition(".")[0]
        if package == "ray":
            return "This needs Ray, which is not installed. Run `pip install ray`, or pass --workers 0.", 1
        if not any(package in packages for packages in EXTRAS.values()):
            raise error
        return missing_text("This", package), 1
    return str(error), 1


def _print_for_programs(message: str, as_json: bool) -> None:
    if as_json and not click.get_current_context().meta.get("reported"):
        click.echo(json.dumps({"error": message}))


@click.group(
    cls=Commands,
    commands=[
        *(run.run, run.capture, run.tokenize),
        *(datasets.info, datasets.find, datasets.audit, datasets.verify, datasets.view, datasets.export),
        *(copies.subset, copies.merge),
        *(scenario.scenario, art.art, engine.engine),
        *(models.train_group, models.eval_group, bench.bench),
        *(mine.mine_command, serve.serve_command, serve.demo),
    ],
    members="command",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="isoloom")
def main() -> None:
    """The open data factory for multiplayer world models. Start with: isoloom run --out data"""
