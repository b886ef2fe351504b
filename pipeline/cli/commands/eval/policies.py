"""`isoloom eval policies`"""

from pathlib import Path

import click

from ....console import table_text
from ...model_commands import evaluation_options
from ...reporting import report


@click.command("policies", short_help="Measure the policies against their teacher.")
@evaluation_options
def command(data: str, models: Path, out: Path | None, device: str, allow_mismatch: bool, as_json: bool) -> None:
    """Play 252 monster episodes and 24 companion cases on the test maps of DATA."""
    from ....held_out import require_learned_game
    from ....policies.iso.evaluation import evaluate_policies, summary_table

    require_learned_game(data, models, "policies", allow_mismatch)
    result = evaluate_policies(data, models, out, device)
    table = summary_table(result)
    report(as_json, result, f"{table_text(table.rows, table.header)}\nOpen {result['page']}")
