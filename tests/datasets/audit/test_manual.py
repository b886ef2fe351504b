"""docs/audit.md says what the code does, and its examples run."""

import duckdb
import pytest

from isoloom.datasets.audit.checks import CHECKS
from isoloom.datasets.audit.thresholds import Thresholds
from support.doc_pages import ROOT, blocks_of

QUERIES = [
    *(block.text for block in blocks_of("docs/audit.md") if block.language == "sql"),
    *(ROOT / "docs/examples/questions.sql").read_text(encoding="utf-8").split(";")[:-1],
]


def test_every_threshold_has_a_check():
    assert {check.name for check in CHECKS} == set(Thresholds.model_fields) - {"situations"}


@pytest.mark.parametrize("number", range(len(QUERIES)))
def test_each_query_finds_rows(small_dataset, monkeypatch, number):
    monkeypatch.chdir(small_dataset)
    assert duckdb.connect(config={"threads": 1}).sql(QUERIES[number]).fetchall()
