"""The process in which DuckDB checks and runs queries. It is started as a script, and imports none of our code.

It reads pickled requests from stdin, and answers each on stdout with a result or with a `(line, message)` refusal.
"""

import faulthandler
import json
import os
import pickle
import re
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa

MAX_ROWS = 5_000_000
LONGEST_VALUE = 200
KEYS = {"episode_id": "NULL", "entity_id": "-1", "tick": "NULL", "ticks": "1"}
"""A result's first columns, each with what stands in for it where it is left out."""

_SETTINGS: dict[str, Any] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",
    "threads": 1,
}
_TABLE_FUNCTIONS = ("range", "generate_series", "unnest", "json_each", "json_tree")
_SYSTEM_VIEW = re.compile(r"(duckdb|pg|pragma|sqlite)_")
_OUTSIDE_FUNCTION = re.compile(r"(get_)?current_|(now|today|transaction_timestamp|getvariable|json_serialize_plan)$")
_CLOCKS = ("current_date", "current_time", "current_timestamp", "localtime", "localtimestamp")
_RESULT = "_result"


class RefusalError(Exception):
    """Its arguments are the line, or 0 for none, and the message."""


class Database:
    def __init__(self, memory_bytes: int) -> None:
        import duckdb

        self._error = duckdb.Error
        self._connection = duckdb.connect(config=_SETTINGS | {"memory_limit": f"{memory_bytes}B"})
        self._connection.execute("SET enable_progress_bar = false; SET lock_configuration = true")
        volatile = "SELECT function_name FROM duckdb_functions() WHERE stability = 'VOLATILE'"
        self._volatile = {name for (name,) in self._connection.execute(volatile).fetchall()} - {"error"}

    def check(self, sql: str, schemas: Mapping[str, pa.Schema]) -> tuple[dict[str, list[str]], list[str]]:
        """The columns that a query may read, by table, and its axes of strata."""
        nodes = list(_nodes(self._parse(sql)))
        for node in nodes:
            if problem := self._problem(node):
                place = node.get("function", node).get("query_location", -1)
                raise RefusalError(sql.encode()[:place].count(b"\n") + 1 if 0 <= place < 2**32 else 0, problem)
        columns = _columns_read(nodes, schemas)
        try:
            result = self.run(sql, {name: schema.empty_table() for name, schema in schemas.items()})
        except RefusalError as refusal:
            line, message = refusal.args
            if message.startswith(("Binder", "Catalog")):
                message += "".join(f"\nThe columns of {name}: {', '.join(schemas[name].names)}" for name in columns)
                message += f"\nThe tables: {', '.join(schemas)}"
            raise RefusalError(line, message) from None
        return columns, result.column_names[len(KEYS) :]

    def run(self, sql: str, tables: Mapping[str, pa.Table]) -> pa.Table:
        """A checked query's rows, sorted: `KEYS` as integers, then the axes as text."""
        connection = self._connection
        try:
            for name, table in tables.items():
                connection.register(name, table)
            result: pa.Table = connection.execute(sql).to_arrow_table()
            if len(result) > MAX_ROWS:
                raise RefusalError(0, f"It gives over {MAX_ROWS:,} rows at once. Does each join match `episode_id`?")
            selected = _selected(result.schema)
            connection.register(_RESULT, result)
            return connection.execute(f"SELECT {selected} FROM {_RESULT} ORDER BY ALL").to_arrow_table()
        except self._error as error:
            raise _refusal(error) from None
        finally:
            for name in (*tables, _RESULT):
                connection.unregister(name)

    def _parse(self, sql: str) -> Any:
        (text,) = self._connection.execute("SELECT json_serialize_sql(?)", [sql]).fetchall()[0]
        tree = json.loads(text)
        if tree.get("error_type") == "parser":
            try:
                self._connection.extract_statements(sql)  # Its message shows the line.
            except self._error as error:
                raise _refusal(error) from None
        if len(tree.get("statements", ())) != 1:
            raise RefusalError(0, "A situation is one SELECT statement, and nothing else.")
        if any("LIMIT" in each["type"] for each in tree["statements"][0]["node"].get("modifiers", ())):
            raise RefusalError(0, "A situation runs shard by shard, so LIMIT would cut each shard. Remove it.")
        return tree

    def _problem(self, node: Mapping[str, Any]) -> str:
        kind, function = node.get("type"), node.get("function_name", "").lower()
        only = "A situation reads the dataset's tables by their plain names, and nothing else"
        if kind == "TABLE_FUNCTION" and node["function"].get("function_name", "").lower() not in _TABLE_FUNCTIONS:
            return f"{only}, so not {node['function'].get('function_name')}()."
        if kind == "BASE_TABLE":
            name = ".".join(filter(None, (node.get(part) for part in ("catalog_name", "schema_name", "table_name"))))
            return f"{only}, so not {name!r}." if re.search(r"[./\\]", name) or _SYSTEM_VIEW.match(name.lower()) else ""
        if kind == "SHOW_REF":
            return f"{only}."
        if kind == "COLUMN_REF" and node["column_names"][0].lower() in _CLOCKS:
            return f"{only}, so not the clock."
        if function in self._volatile or _OUTSIDE_FUNCTION.match(function):
            return f"{only}, so not {function}(). For a fixed sample, use hash(episode_id)."
        return f"{only}, so it cannot sample. Use hash(episode_id) for that." if node.get("sample") else ""


def _nodes(tree: Any) -> Iterator[Mapping[str, Any]]:
    waiting = [tree]
    while waiting:
        part = waiting.pop()
        if isinstance(part, dict):
            yield part
            waiting += part.values()
        elif isinstance(part, list):
            waiting += part


def _columns_read(nodes: list[Mapping[str, Any]], schemas: Mapping[str, pa.Schema]) -> dict[str, list[str]]:
    """Those that the query names; or all of its tables' columns, if it can reach one without naming it."""
    sources = [node for node in nodes if node.get("type") == "BASE_TABLE"]
    references = [node["column_names"] for node in nodes if node.get("type") == "COLUMN_REF"]
    names = {
        name.lower() for each in (*references, *(node.get("using_columns", ()) for node in nodes)) for name in each
    }
    rows = {name.lower() for node in sources for name in (node["table_name"], node.get("alias", ""))}
    reads_all = (
        any(node.get("type") in ("STAR", "POSITIONAL_REFERENCE", "PIVOT") for node in nodes)
        or any(node.get("ref_type") == "NATURAL" for node in nodes)
        or any(node.get("column_name_alias") for node in sources)
        or any(reference[-1].lower() in rows for reference in references)
        # In `e.to_json()`, the row is parsed as the function's schema.
        or any(node.get("schema") for node in nodes if "function_name" in node and node.get("schema") != "main")
    )
    tables = {node["table_name"].lower() for node in sources}
    return {
        table: [name for at, name in enumerate(schema.names) if reads_all or not at or name.lower() in names]
        for table, schema in schemas.items()
        if table.lower() in tables
    }


def _selected(schema: pa.Schema) -> str:
    """Columns are taken by position, so no name of the user's goes into this SQL unquoted."""
    names = [name.lower() for name in schema.names]
    for name in (name for name in names if names.count(name) > 1):
        raise RefusalError(0, f"It gives two columns named {name!r}. Rename one with AS, or leave it out.")
    parts = []
    for key, default in KEYS.items():
        if key not in names and default == "NULL":
            raise RefusalError(0, f"A situation gives `episode_id` and `tick`. This gives: {', '.join(schema.names)}.")
        kind = schema.field(names.index(key)).type if key in names else pa.null()
        if not (pa.types.is_integer(kind) or pa.types.is_null(kind) or (pa.types.is_decimal(kind) and not kind.scale)):
            raise RefusalError(0, f"`{key}` must be a whole number, not a {kind}. Cast it with ::BIGINT.")
        parts.append(f"coalesce({f'#{names.index(key) + 1}' if key in names else 'NULL'}, {default})::BIGINT AS {key}")
    for place, name in enumerate(schema.names, 1):
        if name.lower() not in KEYS:
            quoted = name.replace('"', '""')
            parts.append(f"coalesce(left(#{place}::VARCHAR, {LONGEST_VALUE}), 'NULL') AS \"{quoted}\"")
    return ", ".join(parts)


def _refusal(error: Exception) -> RefusalError:
    # DuckDB would suggest one of its own system tables, or settings that a query cannot change.
    message = re.sub(
        r'\nDid you mean "(\w+\.|duckdb_|pg_|sqlite_|pragma_).*|\n+Possible solutions(?s:.*)', "", str(error)
    )
    message += " Widen a column first, as in x::BIGINT." * message.startswith("Out of Range Error: Overflow")
    line = re.search(r"^LINE (\d+):", message, re.MULTILINE)
    return RefusalError(int(line[1]) if line else 0, message[:4_000])


def main() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    database = None
    answer: tuple[Any, Any]
    while True:
        method, arguments, seconds, memory_bytes = pickle.load(sys.stdin.buffer)
        faulthandler.dump_traceback_later(seconds + 600, exit=True)  # The caller stops it sooner, unless it was killed.
        try:
            database = database or Database(memory_bytes // 2)
            answer = getattr(database, method)(*arguments), None
        except RefusalError as refusal:
            answer = None, refusal.args
        except Exception as error:
            answer = None, (0, f"{type(error).__name__}: {error}")
        faulthandler.cancel_dump_traceback_later()
        del arguments
        pickle.dump(answer, answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()


if __name__ == "__main__":
    main()
