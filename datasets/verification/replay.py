"""Simulates an episode again from its recorded actions."""

import numpy as np

from ...engine_bridge.errors import InputError
from ...engine_bridge.protocol import Engine, EngineSpec, EpisodeSetup
from ...engine_bridge.pulse import report_progress
from ...engine_bridge.records import EpisodeRecord, Rows
from ...scenarios.episodes import attempt_seed
from ..reading.episode import Episode
from .links import require

INTERVENTIONS = "interventions"


def require_replayable(recorded: EngineSpec, installed: EngineSpec) -> None:
    if not recorded.abilities.deterministic:
        raise InputError(f"The {recorded.name} engine is not deterministic, so it has no replay. Leave out --replay.")
    if installed.rules_version != recorded.rules_version:
        raise InputError(
            f"The dataset was recorded under rules version {recorded.rules_version}, and this isoloom has version "
            f"{installed.rules_version}. Replay it with the isoloom that made it, or leave out --replay."
        )


def replay(engine: Engine, record: EpisodeRecord, setup: EpisodeSetup) -> EpisodeRecord:
    """What the first state, the actions and the interventions lead to."""
    session = engine.restore(record, 0) if engine.spec.abilities.restore else engine.begin(setup)
    edited = set(record.tables[INTERVENTIONS]["tick"].tolist()) if INTERVENTIONS in record.tables else set()
    for tick in range(record.ticks):
        report_progress()
        session.step(record.at("actions", tick))
        if tick in edited:
            session.intervene(record.at(INTERVENTIONS, tick))
    return session.record()


def check_replay(episode: Episode, record: EpisodeRecord) -> None:
    shard, where = episode.shard, f"episode {episode.episode_id}"
    engine = shard.source.engine()
    seed = attempt_seed(episode.seed, episode.attempt) if shard.source.manifest.entries else episode.seed
    try:
        again = replay(engine, record, EpisodeSetup(seed, episode.split))
    except InputError as error:
        return require(False, shard, "actions", f"cannot be replayed in {where}: {error}")
    differences = [
        (tick, name)
        for name, rows in record.tables.items()
        if name != INTERVENTIONS and (tick := _first_difference(rows, again.tables[name])) is not None
    ]
    for tick, name in sorted(differences):
        require(False, shard, name, f"differs from its replay at tick {tick} of {where}")
    return None


def _first_difference(one: Rows, other: Rows) -> int | None:
    if one.tobytes() == other.tobytes():
        return None
    shared = min(len(one), len(other))
    row = next(iter(np.flatnonzero(one[:shared] != other[:shared])), shared)
    return min(int(rows["tick"][row]) for rows in (one, other) if row < len(rows))
