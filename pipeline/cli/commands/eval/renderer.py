"""`isoloom eval renderer`"""

from pathlib import Path

import click

from ...model_commands import count_option, evaluation_options
from ...reporting import report


@click.command("renderer", short_help="Measure the renderer.")
@evaluation_options
@count_option("--clips", 30, 2, "Test clips.")
@count_option("--frames", 16, 2, "Frames in each.")
@count_option("--seeds", 3, 1, "Times that each is drawn.")
@count_option("--edits", 30, 0, "The clips in which to move and remove an entity and a wall.")
@count_option("--matches", 3, 0, "Matches on test maps, for long streaming and agreement between views.")
@count_option("--seconds", 60, 1, "The length of each.")
def command(
    data: str, models: Path, out: Path | None, device: str, allow_mismatch: bool, as_json: bool, **effort: int
) -> None:
    """Score the renderer on the test split of DATA, beside its codec, the mean frame and a wrong prefix."""
    from ....evaluation.renderer.report import Effort, evaluate_renderer
    from ....evaluation.renderer.sections import summary_text
    from ....held_out import require_learned_game

    require_learned_game(data, models, "renderer", allow_mismatch)
    figures = evaluate_renderer(data, models, out, device, Effort(**effort))
    report(as_json, figures, summary_text(figures))
