"""A stretch of an episode as an episode of its own, whose clock starts at 0."""

from ..protocol import Engine
from ..records import EpisodeRecord
from .state import HERO_SLOTS, NEVER
from .world_rules import RESPAWN_TICKS


def excerpt(engine: Engine, record: EpisodeRecord, start: int, stop: int) -> EpisodeRecord:
    """It is simulated again from the recorded actions, so it replays exactly.

    Those who are dead at its start count as having died then, which can change the order in which corpses go.
    """
    start = _usable_start(record, start, stop)
    if not start:
        return engine.restore(record, stop).record()
    tables = {table.name: table.empty() for table in engine.spec.tables}
    tables |= {table.name: record.at(table.name, start).copy() for table in engine.spec.tables if table.is_state}
    for rows in tables.values():
        rows["tick"] = 0
    tables["world"]["spawn_seed"] += start
    for ticks in (tables["entities"]["died_at"], tables["entities"]["expires_at"]):
        ticks[ticks != NEVER] = (ticks[ticks != NEVER] - start).clip(0)
    session = engine.restore(EpisodeRecord(0, tables, record.players, record.maps), 0)
    for tick in range(start, stop):
        session.step(record.at("actions", tick))
    return session.record()


def _usable_start(record: EpisodeRecord, start: int, stop: int) -> int:
    """An even tick, early enough to hold the death of every hero who comes back. Edits hold ticks, and cannot move."""
    while (start := max(start, 0) & ~1) and not len(record.between("interventions", start, stop)):
        rows = record.at("entities", start)
        deaths = rows["died_at"][(rows["slot"] < HERO_SLOTS) & (rows["died_at"] != NEVER)]
        if not len(deaths) or deaths.min() + RESPAWN_TICKS > stop:
            return start
        start = int(deaths.min()) - 1
    return 0
