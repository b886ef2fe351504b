"""docs/audit.md says what the code does, and its examples run."""

import json
import re
import tomllib
from pathlib import Path

import duckdb
import pytest

from isoloom.datasets.audit.checks import CHECKS
from isoloom.datasets.audit.thresholds import SituationLimits, Thresholds

MANUAL = (Path(__file__).parents[3] / "docs/audit.md").read_text(encoding="utf-8")


def examples(language):
    return re.findall(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL)


def test_every_threshold_has_a_check_and_a_row_with_its_default():
    assert {check.name for check in CHECKS} == set(Thresholds.model_fields) - {"situations"}
    for name, field in ((check.name, Thresholds.model_fields[check.name]) for check in CHECKS):
        assert f"| `{name}` | {json.dumps(field.default)} | {field.description} |" in MANUAL


def test_every_threshold_of_a_situation_has_a_row():
    for name, field in SituationLimits.model_fields.items():
        assert name == "where" or f"| `{name}` | {field.description}" in MANUAL


@pytest.mark.parametrize("example", examples("toml"))
def test_the_example_thresholds_are_accepted(example):
    assert Thresholds(**tomllib.loads(example)["audit"]) != Thresholds()


@pytest.mark.parametrize("number", range(len(examples("sql"))))
def test_each_query_finds_rows(small_dataset, monkeypatch, number):
    monkeypatch.chdir(small_dataset)
    assert duckdb.connect(config={"threads": 1}).sql(examples("sql")[number]).fetchall()
