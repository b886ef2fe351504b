"""The guide's examples, copied out of the page into an empty folder and used as it says."""

import json
import re
from pathlib import Path

import duckdb
import pytest

import isoloom.scenarios
from support.small_datasets import run_cli

DOCS = Path(__file__).parents[2] / "docs"
GUIDE = "".join(
    (DOCS / f"{name}.md").read_text(encoding="utf-8") for name in ("tutorial-edge-case", "scenarios", "stage")
)
EXAMPLES = dict(re.findall(r"```\w+\n# (\w+\.(?:py|toml))\n(.*?)```", GUIDE, re.DOTALL))
EXAMPLES |= {path.name: path.read_text(encoding="utf-8") for path in sorted(DOCS.glob("examples/scenarios/*.py"))}


@pytest.fixture(autouse=True)
def in_folder_of_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in EXAMPLES.items():
        Path(name).write_text(text, encoding="utf-8")


def test_the_two_edge_cases_are_short():
    assert EXAMPLES["double_hit.py"].count("\n") <= 15 and EXAMPLES["narrow_dodge.py"].count("\n") <= 30


@pytest.mark.parametrize("name", [name for name in EXAMPLES if name.endswith(".py")])
def test_an_example_previews_and_passes_the_check(name):
    assert run_cli("scenario", "check", name, "--strict", "--map-pool", 4, "--json").json["yield"] >= 0.8
    run_cli("scenario", "preview", name, "--out", "sheet.png", "--episodes", 1)
    assert Path("sheet.png").read_bytes().startswith(b"\x89PNG")


def test_the_two_edge_cases_land_in_a_corpus_with_their_own_audit_rows():
    dodges = '[[mix]]\nscenario = "narrow_dodge.py"\nsegments = 32\n'
    Path("edge_cases.toml").write_text("resolution = [160, 120]\nmap_pool = 2\n" + EXAMPLES["edge_cases.toml"] + dodges)
    run_cli("run", "edge_cases.toml", "--out", "data", "--workers", 0)
    counts = duckdb.sql(
        "SELECT scenario, count(*), count(DISTINCT group_id) FROM 'data/segments/*.parquet' GROUP BY ALL"
    )
    assert sorted(counts.fetchall()) == [("double_hit", 10, 10), ("narrow_dodge", 32, 16)]
    # Two shots of ten damage each, in the one step that ends the moment.
    damage = duckdb.sql(
        """SELECT damage FROM 'data/moments/*.parquet' m JOIN 'data/entities/*.parquet' e USING (episode_id)
           WHERE label = 'hit' AND entity_id = 0 AND e.tick = m.start_tick + m.ticks - 1"""
    )
    assert damage.fetchall() == [(20,)] * 10
    rows = json.loads(Path("data/audit/report.json").read_text(encoding="utf-8"))["mix"]["scenarios"]["rows"]
    assert {row["scenario"]: row["segments"] for row in rows} == {"double_hit": 10, "narrow_dodge": 32}
    assert any(Path("data/corpora/renderer").rglob("*.parquet"))


def test_the_guide_names_all_that_the_package_exports():
    assert [name for name in isoloom.scenarios.__all__ if not re.search(rf"`@?{name}\b", GUIDE)] == []
