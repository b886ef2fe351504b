"""Run this file to bring the generated parts of docs/tokens.md up to date."""

import re
from pathlib import Path

import duckdb
import numpy as np

from isoloom.datasets.corpora.simulator import Tokenizer
from isoloom.engine_bridge.iso.declaration import SPEC
from isoloom.engine_bridge.registry import load_engine

PAGE = Path(__file__).parents[3] / "docs/tokens.md"
TOKENIZER = Tokenizer(load_engine("iso"))
LAYOUTS = {"simulator": TOKENIZER.tokens.samples.layout, "renderer": TOKENIZER.tokens.prefix.layout}
TABLES = {"simulator": TOKENIZER.tables, "renderer": TOKENIZER.tokens.prefix.tables}


def array_section(array, earlier):
    shape = ", ".join(map(str, (*array.axes, len(array.fields))))
    heading = f"### `{array.name}`\n\n{array.role.title()}, `{np.dtype(array.dtype)}[{shape}]`. {array.doc}"
    if twin := next((other for other in earlier if other.fields == array.fields), None):
        return f"{heading} Its fields are those of `{twin.name}`."
    rows = [
        f"| {number} | `{field.name}` | {f'`{field.enum}`' if field.enum else ''} | {field.doc} |"
        for number, field in enumerate(array.fields)
    ]
    return "\n".join([heading, "", "| | Field | Vocabulary | Meaning |", "|---:|---|---|---|", *rows])


def table_rows(kind):
    described = {field.doc for each in (*LAYOUTS[kind], *SPEC.tables) for field in each.fields} | {"The episode"}
    for table in TABLES[kind]:
        columns = [f"`{field.name}`" + ("" if field.doc in described else f" ({field.doc})") for field in table.fields]
        yield f"| `{kind}/{table.name}` | {table.row} | {', '.join(columns)} |"


def regenerated(page):
    parts = {
        f"{kind} arrays": "\n\n".join(array_section(array, layout[:number]) for number, array in enumerate(layout))
        for kind, layout in LAYOUTS.items()
    }
    rows = [row for kind in TABLES for row in table_rows(kind)]
    parts["tables"] = "\n".join(["| Table | One row per | Columns |", "|---|---|---|", *rows])
    for name, text in parts.items():
        before, marker, rest = page.partition(f"<!-- generated: {name} -->\n")
        page = f"{before}{marker}{text}\n{rest[rest.index('<!-- end -->') :]}"
    return page


def test_the_page_documents_every_field_as_declared():
    page = PAGE.read_text(encoding="utf-8")
    assert page == regenerated(page), __doc__


def test_the_page_s_query_counts_branches(small_dataset):
    (query,) = re.findall(r"```sql\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    counts = dict(duckdb.execute(query.replace("'data/", f"'{small_dataset}/")).fetchall())
    assert {"idle", "walk", "blocked_wall"} <= {SPEC.vocabulary["branch"][code] for code in counts}


if __name__ == "__main__":
    PAGE.write_text(regenerated(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
