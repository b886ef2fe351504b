"""The report's figures against DuckDB's recount of the raw rows."""

import json
import math
import shutil

import pytest

from isoloom.datasets.audit import units
from support.auditing import EPISODE_TABLES, database, figures_of
from support.recounting import ACTIONS, ENTITY, LABELS, with_sightings


@pytest.fixture(scope="module")
def report(small_dataset):
    return json.loads((small_dataset / "audit/report.json").read_text())


@pytest.fixture(scope="module")
def ask(small_dataset):
    connection = with_sightings(small_dataset)
    return lambda query: connection.sql(query).fetchall()


def test_every_label_is_recounted_here(report):
    assert set(report["labels"]) == set(LABELS)


@pytest.mark.parametrize("label", LABELS)
def test_a_label_has_the_recounted_values_imbalance_and_baselines(report, ask, label):
    for population, figure in report["labels"][label].items():
        rows = f"FROM ({LABELS[label]}) WHERE seen OR {population == 'all'}"
        counts = dict(ask(f"SELECT value, count(*) {rows} GROUP BY 1"))
        ((bits, repeated),) = ask(f"SELECT entropy(value), avg((value = previous)::INT) {rows}")
        assert {name: count for name, count in figure["counts"].items() if count} == counts != {}
        assert figure["commonest_accuracy"] == max(counts.values()) / sum(counts.values())
        assert figure["imbalance"] == pytest.approx(1 - bits / math.log2(len(figure["counts"])))
        assert (figure["previous_accuracy"], figure["switch_rate"]) == pytest.approx((repeated, 1 - repeated))


def test_totals_equal_the_recount(report, ask):
    assert [tuple(report["totals"].values())] == ask("""
        SELECT (SELECT count(*) FROM segments), count(*), sum(ticks), (SELECT count(*) FROM moments),
            (SELECT count(DISTINCT map_id) FROM world), (SELECT count(*) FROM views) FROM episodes
    """)


def test_each_stratum_has_the_recounted_segments_moments_episodes_and_maps(report, ask):
    rows = report["mix"]["strata"]["rows"]
    by_split = {(row["scenario"], row["stratum"], *each) for row in rows for each in row["splits"].items() if each[1]}
    assert by_split == set(ask("SELECT scenario, stratum, split, count(*) FROM segments GROUP BY ALL"))
    assert {tuple(row[name] for name in ("scenario", "stratum", "moments", "episodes", "maps")) for row in rows} == set(
        ask("""
            SELECT scenario, stratum, count(DISTINCT moment_id), count(DISTINCT episode_id), count(DISTINCT map_id)
            FROM segments JOIN world USING (episode_id) GROUP BY ALL
        """)
    )


def test_scenario_shares_and_yields_equal_the_recount(report, ask):
    shares = {row["scenario"]: row["recorded_share"] for row in report["mix"]["scenarios"]["rows"]}
    assert shares == dict(ask("SELECT scenario, count(*) / (SELECT count(*) FROM segments) FROM segments GROUP BY 1"))
    yields = report["mix"]["yield"]["rows"]
    assert {(row["scenario"], row["kept"], row["attempts"], sum(row["causes"].values())) for row in yields} == set(
        ask(
            "SELECT scenario, count(*), sum(attempt + 1), sum(attempt) FROM episodes WHERE parent_id IS NULL GROUP BY 1"
        )
    )


def test_moment_places_and_lengths_equal_the_recount(report, ask):
    variety = report["variety"]
    eighths = variety["moment_places"]["eighths"]
    assert {(name, *each) for name, bins in eighths.items() for each in enumerate(bins) if each[1]} == set(
        ask("""
            SELECT scenario, floor(8 * (m.start_tick + m.ticks / 2 - s.start_tick) / s.ticks)::INT, count(*)
            FROM segments s JOIN moments m USING (moment_id) GROUP BY ALL
        """)
    )
    assert variety["episode_lengths"]["ticks"] == dict(ask("SELECT ticks::TEXT, count(*) FROM episodes GROUP BY 1"))
    assert variety["contiguous_lengths"]["ticks"] == dict(
        ask("""
            SELECT length::TEXT, count(*) FROM (SELECT count(*) AS length FROM (
                SELECT *, tick - row_number() OVER (PARTITION BY episode_id, player ORDER BY tick) AS stretch
                FROM (SELECT episode_id, player, unnest(range(start_tick, start_tick + ticks)) AS tick FROM segments)
            ) GROUP BY episode_id, player, stretch) GROUP BY 1
        """)
    )


def test_key_holds_and_reversals_equal_the_recount(report, ask):
    columns = ("style", "count", "median", "longest", "reversals")
    assert {tuple(row[name] for name in columns) for row in report["variety"]["key_holds"]["rows"]} == set(
        ask(f"""
            WITH steps AS (
                SELECT *, list_position(['n', 'ne', 'e', 'se', 's', 'sw', 'w', 'nw'], move) AS way,
                    tick - row_number() OVER (PARTITION BY {ENTITY}, driver, move ORDER BY tick) AS hold,
                    abs(way - lag(way) OVER turn) = 4 AND driver = lag(driver) OVER turn AS reverses
                {ACTIONS} WHERE entity_id IN players WINDOW turn AS (PARTITION BY {ENTITY} ORDER BY tick)
            )
            SELECT driver, count(*), quantile_disc(length, 0.5), max(length), count(*) FILTER (reverses) FROM (
                SELECT driver, count(*) AS length, bool_or(reverses) AS reverses FROM steps WHERE move != 'none'
                GROUP BY {ENTITY}, driver, move, hold
            ) GROUP BY 1
        """)
    )


def test_map_coverage_equals_the_recount(report, ask):
    columns = ("environment", "split", "pooled", "maps", "walkable_cells", "cells_visited")
    assert {tuple(row[name] for name in columns) for row in report["variety"]["map_coverage"]["rows"]} == set(
        ask("""
            SELECT environment, split, pooled, count(*),
                sum(len([b FOR b IN block IF b = 'nothing'])), sum(coalesce(n, 0))
            FROM maps LEFT JOIN (
                SELECT map_id, count(DISTINCT (x // 64, y // 64)) AS n
                FROM entities SEMI JOIN actions USING (episode_id, tick, entity_id) JOIN world USING (episode_id, tick)
                WHERE slot < 4 GROUP BY 1
            ) USING (map_id) GROUP BY ALL
        """)
    )


def test_drift_is_the_recounted_distance_between_splits(report, ask):
    rows = report["hazards"]["drift"]["rows"]
    (drift,) = (row["distance"] for row in rows if (row["label"], row["split"]) == ("branch", "test"))
    shares = """
        (SELECT branch, count(*) / sum(count(*)) OVER () AS share FROM entities NATURAL JOIN shown
        JOIN episodes USING (episode_id) WHERE split = '{}' GROUP BY 1)
    """
    ((recounted,),) = ask(f"""
        SELECT sum(abs(coalesce(a.share, 0) - coalesce(b.share, 0))) / 2
        FROM {shares.format("train")} a FULL JOIN {shares.format("test")} b USING (branch)
    """)
    assert drift == pytest.approx(recounted)


def test_the_figures_are_the_same_with_all_rows_shuffled_into_one_file(report, small_dataset, tmp_path):
    folder, source = shutil.copytree(small_dataset, tmp_path / "data"), database(small_dataset)
    for table in set(EPISODE_TABLES) - {"views"}:
        shutil.rmtree(folder / table)
        (folder / table).mkdir()
        # Events of one tick have no order but that of their rows.
        order = "" if table == "events" else f"ORDER BY hash({table})"
        source.sql(f"FROM {table} {order}").write_parquet(str(folder / table / "all.parquet"))
    merged = figures_of(folder)
    assert (merged["labels"], merged["variety"], merged["skills"]) == (
        report["labels"],
        report["variety"],
        report["skills"],
    )
    assert (merged["mix"]["strata"], merged["samples"]) == (report["mix"]["strata"], report["samples"])
    about_files = {"frozen_segments", "blank_segments", "damaged_files"}
    for hazard in set(report["hazards"]) - about_files:
        assert merged["hazards"][hazard] == report["hazards"][hazard]


def test_the_figures_are_the_same_when_shards_are_counted_one_family_at_a_time(report, small_dataset_copy, monkeypatch):
    monkeypatch.setattr(units, "BATCH_ROWS", 1)
    shutil.rmtree(small_dataset_copy / "_meta/audit")
    batched = figures_of(small_dataset_copy)
    assert all(batched[part] == report[part] for part in ("checks", "totals", "mix", "variety", "labels", "samples"))


def test_every_figure_names_its_population_and_only_those_of_pixels_are_sampled(report):
    figures = {
        name: figure for section in ("mix", "variety", "hazards") for name, figure in report[section].items()
    } | {(label, name): figure for label, both in report["labels"].items() for name, figure in both.items()}
    assert all(figure["population"] for figure in figures.values())
    assert {name for name, figure in figures.items() if figure["sampled"]} == {"frozen_segments", "blank_segments"}
