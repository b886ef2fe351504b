"""`isoloom mine`"""

import shlex
from pathlib import Path
from typing import Any

import click

from ...console import table_text
from ..model_commands import count_option, device_option, mismatch_option, models_option, needing_tokens
from ..options import data_argument, json_option, trust_option
from ..reporting import report

_MOMENTS_SHOWN = 8


@click.command("mine", short_help="Find the simulator's failures, and write a recipe for more data there.")
@data_argument
@models_option
@click.option("--out", required=True, metavar="RECIPE", type=click.Path(path_type=Path), help="The TOML file to write.")
@count_option("--ticks", 16_000, 64, "How much the recipe adds to the train split.")
@count_option("--rank-ticks", 50_000, 1, "The most recorded ticks to rank.")
@count_option("--trials", 1_000, 0, "Episodes that the search plays; 0 turns it off.")
@count_option("--seed", 0, 0, "Decides the search.")
@trust_option
@device_option
@mismatch_option
@json_option
@needing_tokens
def command(allow_mismatch: bool, as_json: bool, **options: Any) -> None:
    """Rank the moments of DATA by the simulator's disagreement with the engine, and search for worse ones.

    Only the train and val splits are read. Record the recipe into DATA, then train again.
    """
    from ...held_out import require_learned_game
    from ...simulator.iso.mining.mine import MiningOrder, mine

    require_learned_game(options["data"], options["models"], "simulator", allow_mismatch)
    found = mine(MiningOrder(**options))
    report(as_json, found, _text(found))


def _text(found: dict[str, Any]) -> str:
    worst = [
        (f"{one['disagreement']:.2f}", *(one[key] for key in ("scenario", "episode_id", "worst_tick", "worst_head")))
        for one in found["moments"][:_MOMENTS_SHOWN]
    ]
    rates = [(name.replace("_", " "), f"{rate:.4f}") for name, rate in found["disagreement_per_tick"].items() if rate]
    return "\n\n".join(
        [
            table_text(worst, ("wrong", "scenario", "episode", "tick", "head")),
            table_text(rates, ("source", "wrong decisions a tick")),
            f"The recipe adds {sum(one['segments'] for one in found['strata']):,} segments to {len(found['strata'])} "
            f"strata, and {found['case_segments']:,} around {len(found['cases'])} cases. Record it with:\n  "
            + shlex.join(["isoloom", "run", found["recipe"], "--out", found["dataset"]]),
        ]
    )
