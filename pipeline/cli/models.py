"""`isoloom train` and `eval`: the commands that make and measure models."""

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import click

from ...engine_bridge.errors import InputError, IsoloomError
from ..formatting import duration_text, table_text
from ..training.request import TrainingRequest
from .options import Command, Group, data_argument, json_option, pool_options, with_options
from .reporting import report

models_option = click.option(
    "--models", required=True, metavar="MODELS", type=click.Path(path_type=Path), help="The folder of trained models."
)
device_option = click.option("--device", default="auto", show_default=True, help="auto, cpu, cuda or cuda:N.")
mismatch_option = click.option(
    "--allow-mismatch", is_flag=True, help="Go on although DATA has other rules or art than the model learned."
)


_FOR_ANY_ENGINE = ("all", "codec", "renderer")


def count_option(name: str, default: int, least: int, text: str) -> Callable[[Command], Command]:
    return click.option(
        name, default=default, metavar="N", type=click.IntRange(min=least), show_default=True, help=text
    )


def require_tokens(data: str) -> None:
    """Refuses a dataset whose engine lacks the tokens for this model, before torch is loaded or a model is blamed."""
    from ...datasets.corpora.corpus import corpus_kinds
    from ...datasets.reader import open_unlisted

    try:
        dataset = open_unlisted(data)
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
            f"{dataset.store.uri} is of the engine {dataset.spec.name}, whose tokens serve only the simulator. "
            "To train your own model on its clips, see docs/loaders.md."
        )


def needing_tokens(command: Command) -> Command:
    @functools.wraps(command)
    def checked(**options: Any) -> None:
        if click.get_current_context().command.name not in _FOR_ANY_ENGINE:
            require_tokens(options["data"])
        command(**options)

    return cast(Command, checked)


def training_options(command: Command) -> Command:
    """Adds `as_json`, and the fields of `TrainingRequest`."""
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


@click.group("train", cls=Group, members="model")
def train_group() -> None:
    """Train a model on a dataset's train split."""


@train_group.command("all", short_help="Train every model in order.")
@training_options
def train_all_command(as_json: bool, **options: Any) -> None:
    """Train every model on DATA, in order. They share --minutes; --steps is for each.

    With --preset sprites there is no codec, and the simulator and the policies are tiny.
    """
    from ..train_all import train_every_model

    report_training(as_json, train_every_model(TrainingRequest(**options)))


@train_group.command("simulator", short_help="Train the simulator.")
@training_options
def train_simulator_command(as_json: bool, **options: Any) -> None:
    """Train the simulator on the simulator corpus of DATA. Presets: tiny, small, raw, agora2."""
    from ..simulator.training import train_simulator

    report_training(as_json, [train_simulator(TrainingRequest(**options))])


@train_group.command("policies", short_help="Train the monster and companion policies.")
@training_options
def train_policies_command(as_json: bool, **options: Any) -> None:
    """Clone the scripted drivers in DATA, then practise on its train maps. Presets: tiny, small, agora2."""
    from ..policies.iso.training import train_policies

    report_training(as_json, train_policies(TrainingRequest(**options)))


@train_group.command("codec", short_help="Train the codec, which turns frames into latents.")
@training_options
def train_codec_command(as_json: bool, **options: Any) -> None:
    """Train the codec on the frames of DATA. Presets: tiny, small, agora2."""
    from ..renderer.codec.training import train_codec

    report_training(as_json, [train_codec(TrainingRequest(**options))])


@train_group.command("renderer", short_help="Train the renderer.")
@training_options
@pool_options
def train_renderer_command(as_json: bool, workers: int | None, address: str | None, **options: Any) -> None:
    """Train the renderer on DATA. Presets: sprites, tiny, small, agora2.

    All but sprites need the codec in MODELS, and first cache the latents that MODELS/latents lacks. --workers and
    --address are for that stage, which a small dataset runs in this process.
    """
    from ..renderer.iso.latents import Workers
    from ..train_all import train_any_renderer

    report_training(as_json, [train_any_renderer(TrainingRequest(**options), Workers(workers, address))])


@click.group("eval", cls=Group, members="model")
def eval_group() -> None:
    """Measure a model on a dataset's test split."""


@eval_group.command("simulator", short_help="Measure the simulator.")
@evaluation_options
@count_option("--samples", 100_000, 1, "The most test ticks to score.")
@count_option("--runs", 6, 1, "Free-running matches.")
@count_option("--seconds", 60, 1, "The length of each.")
@count_option("--branches", 100, 1, "Counterfactual branches.")
@count_option("--clips", 3, 0, "Matches to show side by side.")
def eval_simulator_command(
    data: str, models: Path, out: Path | None, device: str, allow_mismatch: bool, as_json: bool, **effort: int
) -> None:
    """Score each head on the test split of DATA beside simple baselines. On our game, run the world freely too."""
    from ..held_out import require_learned_game
    from ..simulator.report import Effort, evaluate_simulator

    require_learned_game(data, models, "simulator", allow_mismatch)
    figures, text = evaluate_simulator(data, models, out, device, Effort(**effort))
    report(as_json, figures, text)


@eval_group.command("policies", short_help="Measure the policies against their teacher.")
@evaluation_options
def eval_policies_command(
    data: str, models: Path, out: Path | None, device: str, allow_mismatch: bool, as_json: bool
) -> None:
    """Play 252 monster episodes and 24 companion cases on the test maps of DATA."""
    from ..held_out import require_learned_game
    from ..policies.iso.evaluation import evaluate_policies, summary_table

    require_learned_game(data, models, "policies", allow_mismatch)
    result = evaluate_policies(data, models, out, device)
    table = summary_table(result)
    report(as_json, result, f"{table_text(table.rows, table.header)}\nOpen {result['page']}")


@eval_group.command("codec", short_help="Measure the codec.")
@evaluation_options
@count_option("--clips", 30, 2, "Test clips.")
@count_option("--frames", 16, 2, "Frames in each.")
def eval_codec_command(
    data: str, models: Path, out: Path | None, device: str, allow_mismatch: bool, as_json: bool, clips: int, frames: int
) -> None:
    """Encode and decode clips of the test split of DATA, and score them beside the mean frame."""
    from ..held_out import require_learned_game
    from ..renderer.from_actions import report as from_actions
    from ..renderer.iso import report as from_prefix

    require_learned_game(data, models, "codec", allow_mismatch)
    kind = from_prefix if _has_prefix(data) else from_actions
    figures = kind.evaluate_codec(data, models, out, device, clips, frames)
    report(as_json, figures, kind.summary_text(figures))


def _has_prefix(data: str) -> bool:
    from ...datasets.corpora.corpus import has_prefix
    from ...datasets.reader import open_unlisted

    return has_prefix(open_unlisted(data))


@eval_group.command("renderer", short_help="Measure the renderer.")
@evaluation_options
@count_option("--clips", 30, 2, "Test clips.")
@count_option("--frames", 16, 2, "Frames in each.")
@count_option("--seeds", 3, 1, "Times that each is drawn.")
@count_option("--edits", 30, 0, "The clips in which to move and remove an entity and a wall.")
@count_option("--matches", 3, 0, "Matches on test maps, for long streaming and agreement between views.")
@count_option("--seconds", 60, 1, "The length of each.")
def eval_renderer_command(
    data: str, models: Path, out: Path | None, device: str, allow_mismatch: bool, as_json: bool, **effort: int
) -> None:
    """Score the renderer on the test split of DATA, beside its codec, the mean frame and a wrong prefix.

    On another engine than ours, the baselines are the last frame and wrong actions, and there are no edits or matches.
    """
    from ..held_out import require_learned_game
    from ..renderer.from_actions import report as from_actions
    from ..renderer.iso.report import Effort, evaluate_renderer, summary_text

    require_learned_game(data, models, "renderer", allow_mismatch)
    if _has_prefix(data):
        figures = evaluate_renderer(data, models, out, device, Effort(**effort))
        report(as_json, figures, summary_text(figures))
    else:
        figures = from_actions.evaluate_renderer(data, models, out, device, *Effort(**effort)[:3])
        report(as_json, figures, from_actions.summary_text(figures))
