"""Query files, and a recount of their moments in plain Python, from the Parquet files."""

from collections import defaultdict
from pathlib import Path

import pyarrow.parquet as pq

from isoloom.datasets.reader import open_dataset

HURT = "SELECT episode_id, tick, entity_id, kind FROM entities WHERE damage > 0 OR (tick % 32, entity_id % 7) = (5, 6)"
"""With a few others, who are often off screen."""


def is_hurt(row):
    return row["damage"] > 0 or (row["tick"] % 32, row["entity_id"] % 7) == (5, 6)


def query_file(folder, text, name="case.sql"):
    path = Path(folder, name)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def rows_of(data, table, columns=None):
    files = sorted(Path(data, table).glob("*.parquet"))
    return [row for file in files for row in pq.read_table(file, columns=columns).to_pylist()]


def recount(data, holds=is_hurt):
    """For a condition on a row of `entities`: the ids of the segments that show each moment.

    A moment is (episode_id, entity_id, start_tick, ticks, kind).
    """
    dataset, segments = open_dataset(data), defaultdict(list)
    for segment in rows_of(data, "segments"):
        segments[segment["episode_id"]].append(segment)
    rows = rows_of(data, "entities", ["episode_id", "entity_id", "tick", "kind", "damage"])
    kinds = {(row["episode_id"], row["entity_id"], row["tick"]): row["kind"] for row in rows if holds(row)}
    records, moments = {}, {}
    for (episode_id, entity_id, start), kind in kinds.items():
        if (episode_id, entity_id, start - 1) in kinds:
            continue
        stop = start
        while (episode_id, entity_id, stop) in kinds:
            stop += 1
        record = records[episode_id] = records.get(episode_id) or dataset.episode(episode_id).record()
        shown = moments[episode_id, entity_id, start, stop - start, kind] = set()
        for segment in segments[episode_id]:
            for tick in range(max(start, segment["start_tick"]), min(stop, segment["start_tick"] + segment["ticks"])):
                state = record.at("entities", tick)
                if dataset.engine().visible(record, segment["player"], state)[state["entity_id"] == entity_id].any():
                    shown.add(segment["segment_id"])
    return moments
