"""`isoloom capture`"""

from typing import Any

import click

from ..options import recording_options


@click.command("capture", short_help="Record a dataset, and nothing more.")
@click.argument("recipe")
@recording_options
@click.option("--shard", "shards", metavar="NAME", multiple=True, help="Record only this shard; show its traceback.")
def command(dry_run: bool, as_json: bool, **options: Any) -> None:
    """Record a dataset, without tokenizing or auditing it. Run it again to resume, or to grow the dataset.

    RECIPE is quickstart, agora2, a TOML file, or a dataset whose own recipe is meant.
    """
    from ..capture_stage import Order, check_order, recorded
    from ..run_summary import report_run

    order = Order(**options)
    if dry_run:
        from ..dry_run import report_estimate

        return report_estimate(check_order(order), as_json)
    with recorded(order) as (capture, _, _):
        return report_run(capture, None, as_json)
