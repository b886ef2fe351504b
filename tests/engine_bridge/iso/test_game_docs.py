from pathlib import Path

from isoloom.engine_bridge.iso.declaration import VOCABULARY

PAGE = (Path(__file__).parents[3] / "docs/game.md").read_text(encoding="utf-8")


def test_the_page_names_every_kind_skill_branch_and_event():
    names = {name for enum in ("kind", "skill", "branch", "event", "environment") for name in VOCABULARY[enum]}
    assert {name for name in names if f"`{name}`" not in PAGE} == {"none", "portal"}
