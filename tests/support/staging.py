"""Plays scenarios in tests, on an engine with few maps."""

import functools
import textwrap
from pathlib import Path

from isoloom.engine_bridge.protocol import EngineOptions
from isoloom.engine_bridge.registry import load_engine
from isoloom.scenarios import scenario
from isoloom.scenarios.definition import Scenario
from isoloom.scenarios.episodes import EpisodeRequest
from isoloom.scenarios.playing import play_episode

FEW_MAPS = EngineOptions(map_pool=12)
ARENA = "\n".join(["#" * 15, *["#" + "." * 13 + "#"] * 6, "#......A......#", *["#" + "." * 13 + "#"] * 6, "#" * 15])


@functools.cache
def shared_engine(name="iso"):
    return load_engine(name, FEW_MAPS)


@functools.cache
def engine_for(declared):
    """With the rows that the scenario adds."""
    return (
        load_engine(declared.engine, declared.options_for(FEW_MAPS))
        if declared.rules
        else shared_engine(declared.engine)
    )


def play(declared, seed=1, engine=None, **request):
    """`declared` is a scenario, or a bare function of the stage."""
    declared = declared if isinstance(declared, Scenario) else scenario(declared)
    request.setdefault("segment_ticks", declared.segment_ticks())
    request.setdefault("options", FEW_MAPS)
    return play_episode(engine or engine_for(declared), declared, EpisodeRequest(seed, **request))


def episode_of(declared, seed=1, **request):
    return play(declared, seed, **request).episodes[0]


def on_stage(act, seed=1, **request):
    """What `act(stage)` returns, and the episode in which it did."""
    answers = []

    def staged(stage):
        answers.append(act(stage))
        return stage.ordinary_play()

    episode = episode_of(staged, seed, **request)
    return answers[-1], episode


def track(record, entity, start=0, stop=None):
    """One entity's rows."""
    rows = record.between("entities", start, record.ticks + 1 if stop is None else stop)
    return rows[rows["entity_id"] == entity]


def write_source(path, text) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
    return path
