"""The built-in game's labels as DuckDB queries, for checking the audit's counts."""

import pyarrow as pa

from isoloom.datasets.reader import open_dataset
from support.auditing import database

ENTITY = "episode_id, entity_id"
ACTIONS = "FROM actions JOIN episodes USING (episode_id) LEFT JOIN shown USING (episode_id, tick, entity_id)"
_SEEN_EVENTS = """
    SELECT *, EXISTS (
        FROM sightings s WHERE (s.episode_id, s.tick) = (e.episode_id, e.tick) AND s.entity_id IN (source_id, target_id)
    ) AS seen
    FROM (SELECT *, file_row_number AS number FROM read_parquet('{folder}/events/*', file_row_number = true)) e
"""
_TICKS = """
    SELECT *, EXISTS (
        FROM segments s WHERE s.episode_id = world.episode_id AND tick - start_tick BETWEEN 0 AND ticks - 1
    ) AS seen FROM world
"""


def per_tick(value, rows, group=ENTITY):
    """A label whose previous value is that of the tick before."""
    return f"""
        SELECT episode_id, ({value})::TEXT AS value, coalesce(seen, false) AS seen,
            if(lag(tick) OVER turn = tick - 1, lag({value}) OVER turn, NULL)::TEXT AS previous
        {rows} WINDOW turn AS (PARTITION BY {group} ORDER BY tick)
    """


def per_event(value, rows, group="episode_id, source_id"):
    previous = f"lag({value}) OVER (PARTITION BY {group} ORDER BY number)"
    return f"SELECT {group.partition(',')[0]}, {value} AS value, seen, {previous} AS previous {rows}"


_ENTITIES = "FROM entities LEFT JOIN shown USING (episode_id, tick, entity_id)"
LABELS = {
    **{name: per_tick(name, _ENTITIES) for name in ("branch", "anim_mode", "kind")},
    **{f"action_{name}": per_tick(name, f"{ACTIONS} WHERE entity_id IN players") for name in ("move", "button")},
    **{
        f"other_action_{name}": per_tick(name, f"{ACTIONS} WHERE entity_id NOT IN players")
        for name in ("move", "button")
    },
    "blocked": per_tick(
        "if(branch LIKE '%blocked%', 'blocked', 'free')", f"{_ENTITIES} WHERE branch NOT IN ('idle', 'rooted', 'dead')"
    ),
    "height": per_tick("if(z % 24 = 0, 'level ' || z // 24, format('ramp {}-{}', z // 24, z // 24 + 1))", _ENTITIES),
    "environment": per_tick("environment", "FROM ticks", "episode_id"),
    "entity_count": per_tick(
        "n",
        "FROM ticks JOIN (SELECT episode_id, tick, count(*) n FROM entities GROUP BY ALL) USING (episode_id, tick)",
        "episode_id",
    ),
    "on_screen_count": per_tick(
        "n",
        "FROM (SELECT episode_id, segment_id, tick, count(*) n, true AS seen FROM sightings GROUP BY ALL)",
        "segment_id",
    ),
    "event": per_event("kind", "FROM seen_events", "episode_id"),
    "skill": per_event("skill", "FROM seen_events WHERE kind = 'cast'"),
    "outcome": per_event("kind", "FROM seen_events WHERE kind IN ('hit', 'miss')"),
    "class_skill_facing": per_event(
        "concat_ws('/', hero.kind, e.skill, hero.facing)",
        """FROM seen_events e JOIN entities hero
        ON (hero.episode_id, hero.tick, hero.entity_id) = (e.episode_id, e.tick + 1, e.source_id)
        WHERE e.kind = 'cast' AND hero.slot < 4""",
        "e.episode_id, source_id",
    ),
}


def with_sightings(folder):
    """DuckDB with the tables, and `sightings`: what the engine says is on each segment's screen."""
    dataset, connection, sightings = open_dataset(folder), database(folder), []
    for segment in dataset.segments():
        record = segment.episode.record()
        rows = record.between("entities", segment.start_tick, segment.start_tick + segment.ticks)
        shown = rows[dataset.engine().visible(record, segment.player, rows)][["tick", "entity_id"]]
        sightings += [(segment.segment_id, segment.episode_id, *row) for row in shown.tolist()]
    names = ["segment_id", "episode_id", "tick", "entity_id"]
    connection.register("sightings", pa.table(list(map(list, zip(*sightings, strict=True))), names=names))
    connection.sql("CREATE TABLE shown AS SELECT DISTINCT episode_id, tick, entity_id, true AS seen FROM sightings")
    connection.sql(f"CREATE TABLE seen_events AS {_SEEN_EVENTS.format(folder=folder)}")
    connection.sql(f"CREATE TABLE ticks AS {_TICKS}")
    return connection
