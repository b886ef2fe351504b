"""`isoloom tokenize`"""

import click

from ..options import data_argument, json_option, pool_options


@click.command("tokenize", short_help="Build a dataset's corpora.")
@data_argument
@click.option("--corpus", "kind", metavar="KIND", help="Build only this kind: simulator or renderer.")
@click.option("--history", metavar="N", type=int, help="Steps in a sample.  [default: 4; renderer: 1 pair of frames]")
@click.option("--stride", metavar="N", type=int, help="Steps from one sample to the next.  [default: 1]")
@click.option("--name", metavar="NAME", help="The corpus's folder.  [default: as in simulator-h8-s2]")
@pool_options
@json_option
def command(
    data: str,
    kind: str | None,
    history: int | None,
    stride: int | None,
    name: str | None,
    workers: int | None,
    address: str | None,
    as_json: bool,
) -> None:
    """Bring the corpora of DATA up to date with its shards.

    With --history, --stride or --name, make one more corpus beside them: a simulator corpus, unless --corpus says
    otherwise. Nothing is recorded again.
    """
    from ....datasets.corpora.spec import SIMULATOR, corpus_spec
    from ...stages.tokenize import tokenize_dataset
    from ..reporting import report
    from ..run_summary import corpora_facts, corpora_table

    chosen = None
    if any(option is not None for option in (kind, history, stride, name)):
        chosen = corpus_spec((kind or SIMULATOR).lower(), history, 1 if stride is None else stride, name)
    corpora = tokenize_dataset(data, chosen, workers, address)
    report(as_json, {"corpora": corpora_facts(corpora)}, corpora_table(corpora))
