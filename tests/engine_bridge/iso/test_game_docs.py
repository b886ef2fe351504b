from pathlib import Path

from isoloom.engine_bridge.iso.declaration import VOCABULARY
from isoloom.engine_bridge.iso.rulebook import KIND_COLUMNS, SKILL_COLUMNS

PAGE = (Path(__file__).parents[3] / "docs/game.md").read_text(encoding="utf-8")


def test_the_page_names_every_kind_skill_branch_and_event():
    names = {name for enum in ("kind", "skill", "branch", "event", "environment") for name in VOCABULARY[enum]}
    assert {name for name in names if f"`{name}`" not in PAGE} == {"none", "portal"}


def test_the_page_gives_each_rule_column_as_declared():
    for table, columns in (("kinds", KIND_COLUMNS), ("skills", SKILL_COLUMNS)):
        for name, column in columns.items():
            assert f"| `{table}` | `{name}` | {column.lowest} to {column.highest} | {column.doc} |" in PAGE
