"""`isoloom run`"""

from typing import Any

import click

from ..options import recording_options


@click.command("run", short_help="Record, tokenize and audit a dataset.")
@click.argument("recipe", default="quickstart")
@recording_options
def command(dry_run: bool, as_json: bool, **options: Any) -> None:
    """Record a dataset, build its corpora and audit it. Run it again to resume, or to grow the dataset.

    RECIPE is quickstart (the default), agora2, a TOML file, or a dataset whose own recipe is meant.
    """
    from ..capture_stage import Order, check_order, recorded
    from ..run_summary import report_run

    order = Order(**options)
    if dry_run:
        from ..dry_run import report_estimate

        return report_estimate(check_order(order), as_json)
    with recorded(order) as (capture, pool, lease):
        if order.part:
            return report_run(capture, None, as_json)
        from ..stages import derive

        return report_run(capture, derive(capture.store, pool, lease), as_json)
