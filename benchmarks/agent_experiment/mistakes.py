"""Finds the ticks at which the simulator's mistakes would pay a hero, and hands them to `isoloom mine`.

The hero plays in the engine, so that what `mine` goes on to record is true. At each tick the simulator is given the
same state and input. Its mistake is worth the difference in reward, plus that in what the hero expects from then on.
"""

import csv
import inspect
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tomli_w

from isoloom.datasets.reader import open_dataset
from isoloom.engine_bridge.iso.engine import IsoEngine
from isoloom.engine_bridge.iso.learned_session import LearnedSession
from isoloom.engine_bridge.iso.rewards import REWARDS, counts_for, is_end, objects_among
from isoloom.engine_bridge.iso.state import STATE_TABLES, State, state_from_rows
from isoloom.engine_bridge.records import EpisodeRecord, Rows
from isoloom.pipeline.console import progress_bar
from isoloom.pipeline.environments.state_vector import sense
from isoloom.pipeline.world.engine import learned_engine

from . import agent as agent_file
from .agent import Agent, Numbers
from .commands import isoloom
from .design import Design

HERO = 0
SEGMENT_TICKS = 60
LISTED = 20
_SCENARIO = '''

from isoloom.scenarios import scenario

AGENT = Agent({weights})


@scenario(windows={windows})
def agent_play(stage):
    """A hero that was trained in the learned world plays a match."""
    return AGENT.play(stage, {hero!r}, {ticks_per_step})
'''


class Gain(NamedTuple):
    """Of the step from `tick`."""

    segment_id: int
    tick: int
    score: float
    """The gain, or 0 for a loss."""
    episode_id: int


def find_and_mine(design: Design, agent: Agent, seed: int, models: Path, folder: Path) -> dict[str, Any]:
    """It leaves the play in `play`, every tick's gain in `gains.csv`, and `mine`'s recipe in `mined.toml`."""
    dataset, rows = open_dataset(record_play(design, agent, seed, folder)), list[Gain]()
    episodes = list(dataset.episodes())
    engine = learned_engine(models, ["simulator"], dataset.manifest.engine_options)
    found = gains(engine, agent, {**REWARDS, **design.rewards}, [episode.record() for episode in episodes])
    for episode, own in zip(episodes, found, strict=True):
        for segment in episode.segments():
            for tick in range(segment.start_tick, min(segment.start_tick + segment.ticks, len(own))):
                rows.append(Gain(segment.segment_id, tick, max(float(own[tick]), 0), episode.episode_id))
    with (folder / "gains.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([Gain._fields, *rows])
    gaining = sorted((row for row in rows if row.score), key=lambda row: -row.score)
    facts = {
        "ticks": len(rows),
        "gaining_ticks": len(gaining),
        "gain_in_an_episode": round(sum(row.score for row in gaining) / len(episodes), 4),
        "largest": [[str(row.episode_id), row.tick, round(row.score, 4)] for row in gaining[:LISTED]],
    }
    if not gaining:
        return facts
    paths = folder / "play", "--scores", folder / "gains.csv", "--out", folder / "mined.toml"
    mined = json.loads(isoloom("mine", *paths, "--trust-code", "--json"))
    return facts | {"findings": [each["name"] for each in mined["findings"]], "mined_segments": mined["segments"]}


def record_play(design: Design, agent: Agent, seed: int, folder: Path) -> Path:
    """On train maps. The weights are in the scenario's file, so the dataset holds all that it needs to grow."""
    windows = max(design.episode_steps * design.ticks_per_step // SEGMENT_TICKS, 1)
    details = {"weights": agent.weights, "windows": windows, "hero": design.hero}
    source = inspect.getsource(agent_file) + _SCENARIO.format(**details, ticks_per_step=design.ticks_per_step)
    (folder / "agent_play.py").write_text(source, encoding="utf-8")
    recipe = {
        "seed": seed,
        "frames": "on-demand",
        "corpora": ["simulator"],
        "segment_ticks": SEGMENT_TICKS,
        "splits": {"train": 1, "val": 0, "test": 0},
        "mix": [{"scenario": "agent_play.py", "segments": design.searched_episodes * windows}],
    }
    (folder / "play.toml").write_text(tomli_w.dumps(recipe), encoding="utf-8")
    isoloom("capture", folder / "play.toml", "--out", folder / "play", "--workers", 0)
    return folder / "play"


def gains(
    engine: IsoEngine, agent: Agent, weights: Mapping[str, float], records: Sequence[EpisodeRecord]
) -> list[Numbers]:
    """For each record, the worth of the simulator's mistake at each tick, up to the hero's death or portal."""

    def worth(state: State, events: Rows, record: EpisodeRecord) -> float:
        counts = counts_for(HERO, events, objects_among(state.entities))
        vector = sense(state, engine.rules, record.maps[int(state.world["map_id"][0])].cells, HERO)
        to_come = 0 if is_end(counts) else agent.value(vector[None])[0]
        return float(sum(weights[name] * count for name, count in counts.items()) + to_come)

    found = [np.zeros(_length(record)) for record in records]
    for number, tick, session, events, truth in _mistakes(engine, records, [*map(len, found)]):
        record = records[number]
        found[number][tick] = worth(session.state, events, record) - worth(truth, record.at("events", tick), record)
    return found


def _mistakes(
    engine: IsoEngine, records: Sequence[EpisodeRecord], lengths: Sequence[int]
) -> Iterator[tuple[int, int, LearnedSession, Rows, State]]:
    """A record's number, a tick after which the learned world differs, that world, its events, and the true state.

    The learned world follows each record's input, and is put right after each mistake.
    """
    sessions: list[Any] = [engine.restore(record, 0) for record in records]
    with progress_bar("Looking for mistakes", max(lengths), "ticks") as advance:
        for tick in range(max(lengths)):
            running = [number for number, length in enumerate(lengths) if tick < length]
            actions = [records[number].at("actions", tick) for number in running]
            LearnedSession.step_together([sessions[number] for number in running], actions)
            for number in running:
                session, record = sessions[number], records[number]
                events = session.drain()["events"]
                truth = state_from_rows(*(record.at(table.name, tick + 1) for table in STATE_TABLES))
                if any(one.tobytes() != other.tobytes() for one, other in zip(session.state, truth, strict=True)):
                    yield number, tick, session, events[events["tick"] == tick], truth
                    sessions[number] = engine.restore(record, tick + 1)
            advance(1)


def _length(record: EpisodeRecord) -> int:
    objects = np.unique(objects_among(record.tables["entities"]))
    ends = (tick for tick in range(record.ticks) if is_end(counts_for(HERO, record.at("events", tick), objects)))
    return next(ends, record.ticks - 1) + 1
