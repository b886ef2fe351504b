"""Every stored table: those that an engine declares, and those that all datasets have."""

import numpy as np
import pyarrow as pa

from ...engine_bridge.protocol import EngineSpec
from ...engine_bridge.records import Field, TableSpec

NAME = pa.dictionary(pa.int32(), pa.string())
_TEXT_TYPES = {"name": NAME, "text": pa.string()}

EPISODE_ID = Field("episode_id", "i8", "The episode")
_ENTRY = Field("entry", "name", "The name of the recipe's entry")
_SCENARIO = Field("scenario", "name", "The scenario that was played")
_STRATUM = Field("stratum", "name", "The scenario's stratum, as `axis=value` pairs")
_SPLIT = Field("split", "name", "`train`, `val` or `test`")
_PLAYER = Field("player", "i4", "Whose view it is")

# In these tables a type may also be `name` or `text`, a list (`[]`), or optional (`?`).
EPISODES = TableSpec(
    "episodes",
    "episode",
    (
        EPISODE_ID,
        _ENTRY,
        _SCENARIO,
        _STRATUM,
        Field("seed", "i8", "The episode's own seed"),
        _SPLIT,
        Field("ticks", "i4", "How many actions were applied; there is one more state"),
        Field("index", "i8", "Its place among the entry's episodes"),
        Field("attempt", "i4", "How many attempts were rejected before it"),
        Field("parent_id", "i8?", "For a branch, the episode that it was forked from"),
        Field("fork_tick", "i4?", "For a branch, the last state that it shares with its parent"),
        Field("players", "i4[]", "Who has a view; a player's number is the `entity_id` it controls"),
        Field("map_ids", "i8[]", "The maps that it takes place on"),
    ),
)

MOMENTS = TableSpec(
    "moments",
    "moment",
    (
        EPISODE_ID,
        Field("moment_id", "i8", "The moment"),
        Field("label", "name", "What the scenario calls it"),
        Field("start_tick", "i4", "The tick of its cause"),
        Field("ticks", "i4", "Its length, up to and including the outcome"),
        Field("subjects", "i4[]", "The entities that it is about"),
        Field("witnesses", "i4[]", "The players who see it"),
        Field("measurements", "text", "What the scenario measured, as a JSON object"),
    ),
)

SEGMENTS = TableSpec(
    "segments",
    "segment",
    (
        EPISODE_ID,
        Field("segment_id", "i8", "The segment"),
        _ENTRY,
        _SCENARIO,
        _STRATUM,
        _SPLIT,
        _PLAYER,
        Field("start_tick", "i4", "Its first tick"),
        Field("ticks", "i4", "Its length"),
        Field("moment_id", "i8?", "The moment that it holds; null for ordinary play"),
        Field("group_id", "i8", "Shared by the players' views of the same ticks"),
    ),
)

VIEWS = TableSpec(
    "views",
    "stored frame",
    (
        EPISODE_ID,
        Field("segment_id", "i8", "The segment that it was stored for"),
        _PLAYER,
        Field("tick", "i4", "The state that it shows"),
        Field("camera_x", "i4", "The frame's left edge, in its own pixels on a plane fixed to the world"),
        Field("camera_y", "i4", "Its top edge"),
        Field("file", "name", "The frame shard, as a path in the dataset"),
        Field("frame", "i4", "Its number in that file"),
        Field("bytes", "i4", "Its compressed size"),
        Field("checksum", "i8", "A hash of its pixels: equal frames have equal hashes"),
    ),
)

_MAP_FIELDS = (
    Field("map_id", "i8", "The map"),
    Field("environment", "name", "Its environment"),
    _SPLIT,
    Field("pooled", "?", "Whether many episodes share it"),
    Field("next_map_id", "i8", "Where its exit leads"),
    Field("width", "i4", "In cells; each list below holds cell (x, y) at `y * width + x`"),
    Field("height", "i4", "In cells"),
)


def map_table(spec: EngineSpec) -> TableSpec:
    cells = spec.map_cells.fields if spec.map_cells else ()
    lists = (Field(cell.name, f"{cell.dtype}[]", cell.doc, cell.enum) for cell in cells)
    return TableSpec("maps", "map", (*_MAP_FIELDS, *lists))


def stored_tables(spec: EngineSpec) -> dict[str, TableSpec]:
    """The columns of each table folder of a dataset from this engine."""
    declared = (TableSpec(table.name, table.row, (EPISODE_ID, *table.fields), table.is_state) for table in spec.tables)
    return {table.name: table for table in (EPISODES, *declared, MOMENTS, SEGMENTS, map_table(spec), VIEWS)}


def arrow_type(column: Field) -> pa.DataType:
    base = column.dtype.removesuffix("[]").removesuffix("?") or "?"
    single = NAME if column.enum else _TEXT_TYPES.get(base) or pa.from_numpy_dtype(np.dtype(base))
    return pa.list_(pa.field("element", single, nullable=False)) if column.dtype.endswith("[]") else single


def arrow_schema(table: TableSpec) -> pa.Schema:
    return pa.schema(pa.field(column.name, arrow_type(column), nullable=is_optional(column)) for column in table.fields)


def is_optional(column: Field) -> bool:
    return column.dtype.endswith("?") and column.dtype != "?"
