"""What the `train` and `eval` groups share: their common options, and the report of a training run."""

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import click

from ...engine_bridge.errors import InputError, IsoloomError
from ..console import duration_text
from .options import Command, data_argument, json_option, with_options
from .reporting import report

models_option = click.option(
    "--models", required=True, metavar="MODELS", type=click.Path(path_type=Path), help="The folder of trained models."
)
device_option = click.option("--device", default="auto", show_default=True, help="auto, cpu, cuda or cuda:N.")
mismatch_option = click.option(
    "--allow-mismatch", is_flag=True, help="Go on although DATA has other rules or art than the model learned."
)


def count_option(name: str, default: int, least: int, text: str) -> Callable[[Command], Command]:
    return click.option(
        name, default=default, metavar="N", type=click.IntRange(min=least), show_default=True, help=text
    )


def needing_tokens(command: Command) -> Command:
    """Refuses a dataset whose engine lacks the tokens for this model, before torch is loaded or a model is blamed."""

    @functools.wraps(command)
    def checked(**options: Any) -> None:
        from ...datasets.corpora.corpus import corpus_kinds
        from ...datasets.reader import open_unlisted

        try:
            dataset = open_unlisted(options["data"])
            kinds = corpus_kinds(dataset)
        except IsoloomError:
            dataset = None  # The command says what is wrong, after checking its other options.
        if dataset is not None and not kinds:
            raise InputError(
                f"{dataset.store.uri} is of the engine {dataset.spec.name}, which has no tokenizer. To declare its "
                "tokens, see docs/engines.md; to train your own model on its clips, docs/loaders.md."
            )
        if dataset is not None and "renderer" not in kinds and click.get_current_context().command.name != "simulator":
            raise InputError(
                f"{dataset.store.uri} is of the engine {dataset.spec.name}, whose tokens serve only `train simulator` "
                "and `eval simulator`. To train your own model on its clips, see docs/loaders.md."
            )
        command(**options)

    return cast(Command, checked)


def training_options(command: Command) -> Command:
    """Adds `as_json`, and the fields of `TrainingOrder`."""
    path, minutes = click.Path(path_type=Path), click.FloatRange(min=0, min_open=True)
    options = [
        data_argument,
        click.option("--out", required=True, metavar="MODELS", type=path, help="Run again with it to resume."),
        click.option("--preset", default="tiny", show_default=True, metavar="NAME", help="The network and its run."),
        click.option("--config", metavar="FILE", type=path, help="A TOML file that overrides the preset."),
        click.option("--minutes", metavar="M", type=minutes, help="Train for this long, with a schedule to match."),
        click.option("--steps", metavar="N", type=click.IntRange(min=1), help="Train for this many steps."),
        click.option("--seed", metavar="N", type=click.IntRange(min=0), help="Use this seed instead of the preset's."),
        click.option("--restart", is_flag=True, help="Replace the run in MODELS instead of resuming it."),
        click.option("--init", metavar="MODELS", type=path, help="Start from the weights in this folder."),
        device_option,
        json_option,
    ]
    return with_options(options, needing_tokens(command))


def evaluation_options(command: Command) -> Command:
    """Adds `data`, `models`, `out` (None for the default), `device`, `allow_mismatch` and `as_json`."""
    out = click.option(
        "--out", metavar="DIR", type=click.Path(path_type=Path), help="For the report.  [default: MODELS/<model>/eval]"
    )
    options = [data_argument, models_option, out, device_option, mismatch_option, json_option]
    return with_options(options, needing_tokens(command))


def report_training(as_json: bool, runs: Sequence[Mapping[str, Any]]) -> None:
    """Print what `train` returned for each model. Under torchrun, only the first process does."""
    if int(os.environ.get("RANK", 0)) == 0:
        report(as_json, {"models": {run["model"]: run for run in runs}}, "\n".join(map(_run_text, runs)))


def _run_text(run: Mapping[str, Any]) -> str:
    state = "was already trained" if run["resumed_at"] == run["steps"] else "is trained"
    return f"{run['model']} {state}: {run['steps']:,} steps in {duration_text(run['seconds'])}, in {run['folder']}"
