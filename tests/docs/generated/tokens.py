import numpy as np

from isoloom.datasets.corpora.simulator import Tokenizer
from isoloom.engine_bridge.iso.declaration import SPEC
from isoloom.engine_bridge.registry import load_engine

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


def arrays(layout):
    return "\n\n".join(array_section(array, layout[:number]) for number, array in enumerate(layout))


def simulator_arrays():
    return arrays(LAYOUTS["simulator"])


def renderer_arrays():
    return arrays(LAYOUTS["renderer"])


def tables():
    rows = [row for kind in TABLES for row in table_rows(kind)]
    return "\n".join(["| Table | One row per | Columns |", "|---|---|---|", *rows])
