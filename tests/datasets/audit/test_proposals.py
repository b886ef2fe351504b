"""The rare combinations that the audit proposes."""

from collections import Counter
from dataclasses import replace

import pytest

from isoloom.datasets.audit.combinations import shown_combinations
from isoloom.datasets.audit.units import list_units, profile_of
from isoloom.datasets.reader import open_dataset
from isoloom.datasets.situations.counting import COUNTS
from isoloom.engine_bridge import api
from isoloom.engine_bridge.crossing import declared_crossing
from support.auditing import figures_of, recorded
from support.painting_engine import SCENARIO, SPEC, PaintingEngine
from support.small_datasets import run_cli, write_recipe

PAINTED = (
    f'engine = "painting"\nframes = "none"\nsegment_ticks = 8\nmix = [{{ scenario = {SCENARIO!r}, segments = 40 }}]'
)


def assert_find_agrees(data, rows, folder):
    assert rows
    for row in rows:
        found = run_cli("find", data, write_recipe(folder, row["sql"], "proposed.sql"), "--json").json
        assert [found[name] for name in COUNTS] == [row[name] for name in COUNTS], row["words"]


@pytest.mark.parametrize("step", [20, pytest.param(1, marks=pytest.mark.slow)])
def test_each_query_gives_the_counts_that_are_listed(small_dataset, tmp_path, step):
    proposals = figures_of(small_dataset)["proposals"]
    assert all(row["moments"] and row["segments"] <= proposals["most_segments"] for row in proposals["rows"])
    assert_find_agrees(small_dataset, proposals["rows"][::step], tmp_path)


@pytest.mark.slow
def test_a_segments_combinations_are_those_whose_queries_select_it(small_dataset, tmp_path):
    dataset, shown = open_dataset(small_dataset), set()
    for table in (table for unit in list_units(dataset) for table in shown_combinations(dataset, unit)):
        shown.update(zip(table["code"].to_pylist(), table["segment_id"].to_pylist(), strict=True))
    for code, _ in Counter(code for code, _ in shown).most_common()[::25]:
        query = write_recipe(tmp_path, profile_of(dataset).crossing().combination(code).sql, "q.sql")
        assert {each.segment_id for each in dataset.segments(where=query)} == {s for c, s in shown if c == code}


def test_an_engine_that_declares_no_traits_gets_them_from_its_tables(tmp_path, monkeypatch):
    monkeypatch.setattr("isoloom.datasets.audit.proposals.RARE_SHARE", 1)
    data = recorded(tmp_path, PAINTED)
    rows = figures_of(data)["proposals"]["rows"]
    assert "move left, source of blocked" in [row["words"] for row in rows]
    assert_find_agrees(data, rows, tmp_path)


def test_an_image_s_cells_are_no_traits_and_a_signed_action_is_two():
    extra = {"entities": api.Field("seen_0_1", "u1", "A pixel"), "actions": api.Field("turn", "i2", "Degrees")}
    tables = [
        replace(each, fields=(*each.fields, extra[each.name])) if each.name in extra else each for each in SPEC.tables
    ]
    crossing = declared_crossing(replace(SPEC, tables=tuple(tables)))
    assert [trait.words for trait in crossing.doing[2:]] == ["turn above 0", "turn below 0"] and not crossing.status


def test_an_engine_declares_traits_and_a_proposed_entry_records_more(tmp_path, monkeypatch):
    class Profile(api.AuditProfile):
        def crossing(self):
            left, middle = (
                api.Trait("going left", "actions", "move", "=", "left"),
                api.Trait("at 0", "entities", "x", "="),
            )
            return api.Crossing((left,), (middle,), (api.Trait("is met", "events", "kind", "=", "met", "target_id"),))

    monkeypatch.setattr("isoloom.datasets.audit.proposals.RARE_SHARE", 1)
    monkeypatch.setattr("isoloom.datasets.audit.proposals._SEGMENTS_PROPOSED", 6)
    monkeypatch.setattr(PaintingEngine, "audit_profile", Profile, raising=False)
    data = recorded(tmp_path, PAINTED)
    (row,) = (row for row in figures_of(data)["proposals"]["rows"] if row["words"] == "going left, at 0")
    recorded(tmp_path, f'extends = "data"\n{row["entry"]}')
    found = run_cli("find", data, write_recipe(tmp_path, row["sql"], "proposed.sql"), "--json").json
    assert found["segments"] == row["segments"] + 6
