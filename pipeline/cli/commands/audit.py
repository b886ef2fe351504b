"""`isoloom audit`"""

import click

from ..options import data_argument, json_option, pool_options
from ..reporting import report

_TICKS_WORTH_WORKERS = 500_000
"""Below this, starting workers takes longer than the audit does."""


@click.command("audit")
@data_argument
@click.option("--check", is_flag=True, help="Exit with status 1 if any check fails.")
@click.option("--against", metavar="OTHER", help="Compare with another dataset.")
@click.option("--top-up", metavar="RECIPE", help="Write a recipe that grows the dataset to fill the holes found.")
@click.option("--threshold", multiple=True, metavar="NAME=VALUE", help="Override one of the recipe's thresholds.")
@click.option(
    "--out", metavar="FOLDER", type=click.Path(file_okay=False), help="Write the report here.  [default: DATA/audit]"
)
@pool_options
@json_option
def command(
    data: str,
    check: bool,
    against: str | None,
    top_up: str | None,
    threshold: tuple[str, ...],
    out: str | None,
    workers: int | None,
    address: str | None,
    as_json: bool,
) -> None:
    """Find what is wrong with a dataset, and write a report."""
    from ....capture.pool import open_pool
    from ....datasets.reader import open_despite_damage
    from ....datasets.storage.store import Store
    from ...stages.audit import AuditOptions, run_audit
    from ..audit_summary import summary_text

    dataset = open_despite_damage(data)
    other = None if against is None else open_despite_damage(against)
    datasets = [dataset, other] if other else [dataset]
    options = AuditOptions(threshold, other, top_up, None if out is None else Store(out))
    if workers is None and address is None and sum(each.totals().ticks for each in datasets) < _TICKS_WORTH_WORKERS:
        workers = 0
    with open_pool(workers, address) as pool:
        for each in datasets:
            pool.require_shared(each.store)
        result = run_audit(dataset, pool, options)
    report(as_json, result, summary_text(result))
    if check and not result["verdict"]["passed"]:
        raise click.exceptions.Exit(1)
