"""`isoloom mine`."""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from ..formatting import table_text
from .models import count_option, device_option, mismatch_option, require_tokens
from .options import data_argument, json_option, trust_option
from .reporting import report

_FOR_MODELS = ("rank_ticks", "trials", "seed", "device", "allow_mismatch")
_MOMENTS_SHOWN = 5
_SUBJECTS = {"situation": 'The situation "{}"', "stratum": "The stratum {}", "scenario": "The scenario {}"}


@click.command("mine", short_help="Say where a model fails, and write a recipe for more data there.")
@data_argument
@click.option("--scores", metavar="TABLE", help="Parquet or CSV with segment_id, score, and optionally tick.")
@click.option("--models", metavar="MODELS", type=click.Path(path_type=Path), help="Or score the simulator in here.")
@click.option("--out", required=True, metavar="RECIPE", type=click.Path(path_type=Path), help="The TOML file to write.")
@click.option("--situation", "queries", multiple=True, metavar="QUERY", help="A .sql file to try too; may be repeated.")
@count_option("--ticks", 16_000, 64, "About how much the recipe adds to the train split.")
@count_option("--rank-ticks", 50_000, 1, "With --models: the most ticks to score, of recorded and of fresh play.")
@count_option("--trials", 1_000, 0, "With --models: fresh episodes to play.")
@count_option("--seed", 0, 0, "With --models: decides the sample and the fresh play.")
@trust_option
@device_option
@mismatch_option
@json_option
def mine_command(data: str, scores: str | None, models: Path | None, as_json: bool, **options: Any) -> None:
    """Say which situations, strata and scenarios of DATA carry a model's excess loss, and write a recipe for more.

    A higher score is worse. The test split is never drawn on. Record the recipe as it says, then train again.
    """
    if (scores is None) == (models is None):
        raise click.UsageError("Give either --scores TABLE, for any model, or --models MODELS, for our simulator.")
    from ..mining.mine import Mining
    from ..mining.score_table import read_scores

    def checked() -> Mining:
        return Mining.of(data, *(options[name] for name in ("out", "ticks", "queries", "trust_code")))

    if models is None:
        for name in _FOR_MODELS:
            if click.get_current_context().get_parameter_source(name) is ParameterSource.COMMANDLINE:
                raise click.UsageError(f"--{name.replace('_', '-')} is for --models. Leave it out.")
        found = checked().mine(read_scores(str(scores)))
    else:
        require_tokens(data)
        from ..held_out import require_learned_game
        from ..mining.iso_simulator import mine_simulator

        require_learned_game(data, models, "simulator", options["allow_mismatch"])
        found = mine_simulator(
            checked(), models, *(options[name] for name in ("device", "rank_ticks", "trials", "seed"))
        )
    report(as_json, found, _text(found))


def _text(found: dict[str, Any]) -> str:
    unit, branches = "tick" if found["by_tick"] else "segment", found["branches"]
    scored = " and ".join(f"{count:,} {name}" for name, count in found["scored"].items() if count)
    opening = f"Scores of {scored} segments, with a mean of {found['mean_score']:.3g} a {unit}."
    if found["test_segments_left_out"]:
        opening += f" The {found['test_segments_left_out']:,} of the test split are left out."
    findings = [
        f"{number}. {_SUBJECTS[each['kind']].format(each['name'])} carries {each['share']:.0%} of the excess.\n"
        f"   On average it adds {each['excess']:.3g} to a {unit}'s score, which is then {each['mean_score']:.3g}.\n"
        f"   It is in {each['segments']:,} segments of {each['episodes']:,} episodes. "
        f"The recipe adds {each['added_segments']:,}."
        for number, each in enumerate(found["findings"], start=1)
    ] or [
        f"None of {found['candidates']:,} situations, strata and scenarios scores worse than chance would explain. "
        "Score more segments, or name what you suspect with --situation."
    ]
    columns = [
        name
        for name in ("scenario", "segment_id", "worst_tick", "worst_head")
        if found["moments"][0].get(name) is not None
    ]
    worst = [(f"{each['score']:.3g}", *(each[name] for name in columns)) for each in found["moments"][:_MOMENTS_SHOWN]]
    closing = f"The recipe adds {found['segments']:,} segments to train"
    if branches["segments"]:
        closing += f", of which {branches['segments']:,} are branches of the {branches['episodes']:,} worst episodes"
    elif not found["scored"]["train"]:
        closing += ". A branch stays in its episode's split, so score train too for branches of the worst episodes"
    closing += f". Record it with:\n  {found['command']}" if found["segments"] else "."
    header = ("worst scores", *(name.replace("_", " ") for name in columns))
    return "\n\n".join([opening, "\n".join(findings), table_text(worst, header), closing])
