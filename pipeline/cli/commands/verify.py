"""`isoloom verify`."""

import shlex
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from ....engine_bridge.errors import IsoloomError, one_line
from ..options import data_argument, json_option, pool_options, trust_option
from ..reporting import report

if TYPE_CHECKING:
    from ...stages.verify import Verdict


@click.command("verify")
@data_argument
@click.option("--replay", is_flag=True, help="Also simulate from the recorded actions, and compare state and frames.")
@click.option("--repair", is_flag=True, help="Mend what is damaged.")
@click.option("--discard", is_flag=True, help="Like --repair, but remove damaged shards instead of recording them.")
@trust_option
@pool_options
@json_option
def command(
    data: str,
    replay: bool,
    repair: bool,
    discard: bool,
    trust_code: bool,
    workers: int | None,
    address: str | None,
    as_json: bool,
) -> None:
    """Check a dataset's checksums, row counts and links, and name each bad file."""
    from ....datasets.storage.faults import redact
    from ...stages.verify import verify_dataset

    verdict = verify_dataset(data, replay, repair, discard, trust_code, workers, address)
    result = {
        "ok": not verdict.problems,
        "complete": verdict.manifest.complete,
        "shards": verdict.shards,
        "replayed": replay,
        "problems": [asdict(problem) for problem in verdict.problems],
        "repaired": [asdict(problem) for problem in verdict.repaired],
        "behind": verdict.behind,
    }
    report(as_json, result, _text(verdict, replay))
    if verdict.problems:
        cure = "" if repair or discard else f" To mend it: isoloom verify {shlex.quote(redact(data))} --repair"
        cure += " --replay" if cure and replay else ""
        raise IsoloomError(
            f"The dataset has {len({problem.file for problem in verdict.problems}):,} bad file(s).{cure}"
        )


def _text(verdict: "Verdict", replay: bool) -> str:
    lines = [f"Repaired: {problem.file} {problem.problem}" for problem in verdict.repaired]
    lines += [f"Bad: {problem.file} {problem.problem}" for problem in verdict.problems]
    if not verdict.problems:
        checks = "checksums, row counts, links and replay" if replay else "checksums, row counts and links"
        lines.append(f"Intact: {verdict.shards:,} shard(s) passed {checks}.")
    if not verdict.manifest.complete:
        lines.append("The dataset is incomplete: run the command that began it again to finish it.")
    return "\n".join(map(one_line, [*lines, *verdict.behind]))
