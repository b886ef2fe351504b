"""`isoloom eval codec`"""

from pathlib import Path

import click

from ...model_commands import count_option, evaluation_options
from ...reporting import report


@click.command("codec", short_help="Measure the codec.")
@evaluation_options
@count_option("--clips", 30, 2, "Test clips.")
@count_option("--frames", 16, 2, "Frames in each.")
def command(
    data: str, models: Path, out: Path | None, device: str, allow_mismatch: bool, as_json: bool, clips: int, frames: int
) -> None:
    """Encode and decode clips of the test split of DATA, and score them beside the mean frame."""
    from ....evaluation.renderer.report import evaluate_codec
    from ....evaluation.renderer.sections import summary_text
    from ....held_out import require_learned_game

    require_learned_game(data, models, "codec", allow_mismatch)
    figures = evaluate_codec(data, models, out, device, clips, frames)
    report(as_json, figures, summary_text(figures))
