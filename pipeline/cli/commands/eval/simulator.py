"""`isoloom eval simulator`"""

from pathlib import Path

import click

from ...model_commands import count_option, evaluation_options


@click.command("simulator", short_help="Measure the simulator.")
@evaluation_options
@count_option("--samples", 100_000, 1, "The most test ticks to score.")
@count_option("--runs", 6, 1, "Free-running matches.")
@count_option("--seconds", 60, 1, "The length of each.")
@count_option("--branches", 100, 1, "Counterfactual branches.")
@count_option("--clips", 3, 0, "Matches to show side by side.")
def command(
    data: str, models: Path, out: Path | None, device: str, allow_mismatch: bool, as_json: bool, **effort: int
) -> None:
    """Score each head on the test split of DATA beside simple baselines. On our game, run the world freely too."""
    from ....held_out import require_learned_game
    from ....simulator.report import Effort, evaluate_simulator
    from ...reporting import report

    require_learned_game(data, models, "simulator", allow_mismatch)
    figures, text = evaluate_simulator(data, models, out, device, Effort(**effort))
    report(as_json, figures, text)
