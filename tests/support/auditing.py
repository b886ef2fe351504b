"""Audits a dataset without drawing its page, and edits a copy's files the way that a user with DuckDB would."""

from dataclasses import replace
from pathlib import Path

import duckdb

from isoloom.capture.plans.for_audit import audit_plan, stored_thresholds
from isoloom.datasets.audit.report import audited
from isoloom.datasets.audit.summarizing import summarize_unit
from isoloom.datasets.audit.thresholds import overridden
from isoloom.datasets.audit.units import list_units
from isoloom.datasets.reader import open_dataset, open_despite_damage
from isoloom.datasets.storage.ledger import finish
from support.painted_datasets import begin_painted, painted_episode, write_painted_shard
from support.small_datasets import run_cli, write_recipe

EPISODE_TABLES = (
    *("episodes", "segments", "moments", "views"),
    *("world", "entities", "effects", "actions", "events", "interventions"),
)


def recorded(folder, recipe):
    run_cli("capture", write_recipe(folder, recipe), "--out", folder / "data", "--workers", 0)
    return folder / "data"


def top_up(data, *options):
    """Write a top-up and record it. Returns the report from before."""
    recipe = data.parent / "more" / "top-up.toml"
    report = run_cli("audit", data, "--top-up", recipe, "--json", *options).json
    run_cli("capture", recipe, "--out", data, "--workers", 0)
    return report


def figures_of(location, *settings):
    dataset = open_despite_damage(location)
    partials = (summarize_unit(dataset, unit) for unit in list_units(dataset))
    with audited(dataset, partials, audit_plan(dataset), overridden(stored_thresholds(dataset), settings), "") as audit:
        return audit.report


def failures(report):
    """Each failed check's finding, as one text."""
    failed = (finding for finding in report["findings"] if finding["severity"] == "fail")
    return {finding["check"]: f"{finding['title']}. {finding['detail']}" for finding in failed}


def database(folder):
    """DuckDB with a view for each table."""
    connection = duckdb.connect(config={"threads": 1})
    for table in {file.parent.name for file in Path(folder).glob("*/*.parquet")}:
        connection.read_parquet(f"{folder}/{table}/*.parquet").create_view(table)
    return connection


def rewrite(folder, tables, query, shards="*", into=None):
    """Replace each of these tables' files by a query of its `rows`, or put the result beside it under another name."""
    with duckdb.connect(config={"threads": 1}) as connection:
        for file in [file for table in tables for file in sorted(Path(folder, table).glob(f"{shards}.parquet"))]:
            connection.read_parquet(str(file)).create_view("rows")
            scratch = Path(folder).with_suffix(".rewritten")
            connection.sql(query).write_parquet(str(scratch))
            scratch.replace(file.with_stem(into.format(table=file.parent.name)) if into else file)


HOSTILE_NAMES = ("<script>alert(1)</script>", "=1+1", '$x^{2$ & "quotes" {{ 7 * 7 }} 名')


def dataset_with_hostile_names(folder):
    """Each of `HOSTILE_NAMES` is a scenario, a stratum and a moment's label."""
    store, manifest = begin_painted(folder)
    episodes = []
    for index, name in enumerate(HOSTILE_NAMES):
        episode = painted_episode(index, ticks=40)
        moments = [replace(moment, label=name) for moment in episode.moments]
        episodes.append(replace(episode, scenario=name, stratum=name, moments=moments))
    write_painted_shard(store, manifest, episodes)
    finish(store, complete=True)
    return open_dataset(store)
