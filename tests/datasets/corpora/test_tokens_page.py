import re
from pathlib import Path

import duckdb

from isoloom.engine_bridge.iso.declaration import SPEC

PAGE = Path(__file__).parents[3] / "docs/tokens.md"


def test_the_page_s_query_counts_branches(small_dataset):
    (query,) = re.findall(r"```sql\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    counts = dict(duckdb.execute(query.replace("'data/", f"'{small_dataset}/")).fetchall())
    assert {"idle", "walk", "blocked_wall"} <= {SPEC.vocabulary["branch"][code] for code in counts}
