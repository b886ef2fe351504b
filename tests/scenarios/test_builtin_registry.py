"""What holds for every built-in scenario. A new one gets these tests by being there."""

import collections
import functools
import itertools
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from isoloom.engine_bridge.added_rows import with_added
from isoloom.engine_bridge.iso.codes import Event
from isoloom.engine_bridge.iso.declaration import VOCABULARY
from isoloom.engine_bridge.registry import load_engine
from isoloom.scenarios import HERO_STYLES
from isoloom.scenarios.episodes import EpisodeRequest
from isoloom.scenarios.finding import built_in_names, find_scenario
from isoloom.scenarios.tools.checking import check_scenario, outcome, outcomes_in_fresh_process
from isoloom.scenarios.tools.gallery import PICTURE_FOLDER
from isoloom.scenarios.tools.sampling import Sampler
from support.staging import FEW_MAPS, engine_for, episode_of, track

DOCS = Path(__file__).parents[2] / "docs"
every_scenario = pytest.mark.parametrize("name", built_in_names())


@functools.cache
def some_episodes(name, count=24):
    declared = find_scenario(name)
    strata = declared.cells()
    chosen = itertools.islice(
        itertools.cycle(strata[:: max(1, len(strata) // count)]), 3 if name == "long_play" else count
    )
    return [episode_of(declared, seed, stratum=stratum) for seed, stratum in enumerate(chosen)]


@every_scenario
def test_it_passes_the_check_with_a_good_yield_and_no_warning(name):
    declared = find_scenario(name)
    engine = engine_for(declared)
    seeds = 3 if name == "long_play" else None
    report = check_scenario(engine, declared, Sampler.of(engine, declared).every_stratum(seeds))
    assert (report.failures, report.warnings, report.deterministic) == ([], [], True)
    assert report.episodes >= 0.8 * report.attempts and report.strata == len(declared.cells())


@every_scenario
def test_it_is_one_short_documented_file(name):
    declared = find_scenario(name)
    assert declared.name == name and declared.summary.endswith(".")
    assert list(declared.source.files) == [f"{name}.py"] and declared.source.files[f"{name}.py"].count("\n") < 40


@every_scenario
def test_its_segments_keep_the_rules(name):
    for episode in some_episodes(name):
        moments = {moment.moment_id: moment for moment in episode.moments}
        assert len(episode.segments) == find_scenario(name).segments_per_episode()
        kept = [
            (one.player, tick) for one in episode.segments for tick in range(one.start_tick, one.start_tick + one.ticks)
        ]
        assert len(set(kept)) == len(kept)
        for segment in episode.segments:
            stop = segment.start_tick + segment.ticks
            assert segment.start_tick % 2 == 0 and 0 <= segment.start_tick < stop <= episode.record.ticks
            if (moment := moments.get(segment.moment_id)) is not None:
                assert segment.start_tick <= moment.start_tick < moment.start_tick + moment.ticks <= stop
                is_away = name in ("offscreen_fight", "leave_and_return", "door_seen_again")
                is_away |= (name, segment.player) == ("changed_by_another", 1)
                assert (segment.player in moment.witnesses) != is_away


@every_scenario
def test_its_moments_fall_early_and_late_and_its_player_is_seldom_idle(name):
    episodes = some_episodes(name)
    firsts = [(episode.segments[0], episode.record) for episode in episodes]
    inputs = [(one, record.between("actions", one.start_tick, one.start_tick + one.ticks)) for one, record in firsts]
    idle = [not (rows["move"] | rows["button"])[rows["entity_id"] == one.player].any() for one, rows in inputs]
    assert np.mean(idle) <= 0.1
    if episodes[0].moments:
        spans = [(episode.moments[0], episode.segments[0]) for episode in episodes]
        offsets = [(moment.start_tick - one.start_tick) / (one.ticks - moment.ticks) for moment, one in spans]
        assert min(offsets) < 0.3 and max(offsets) > 0.7


@pytest.mark.parametrize("name", [name for name in built_in_names() if find_scenario(name).min_segment_ticks == 2])
@pytest.mark.parametrize("ticks", [16, 150])
def test_it_works_with_other_segment_lengths(name, ticks):
    declared = find_scenario(name)
    for stratum in declared.cells()[:: max(1, len(declared.cells()) // 5)]:
        assert episode_of(declared, stratum=stratum, segment_ticks=ticks).segments[0].ticks == ticks


def test_a_fresh_process_with_another_hash_order_plays_the_same_episodes():
    options = replace(FEW_MAPS, rules=with_added({}, {name: find_scenario(name).rules for name in built_in_names()}))
    engine = load_engine("iso", options)
    jobs = [
        (declared, EpisodeRequest(5, declared.cells()[-1], segment_ticks=declared.segment_ticks(), options=options))
        for declared in map(find_scenario, built_in_names())
    ]
    here = [outcome(engine, declared, request) for declared, request in jobs]
    assert None not in here and outcomes_in_fresh_process(jobs) == here


def test_full_roster_combat_uses_every_style_moves_the_camera_and_keeps_most_ticks():
    episodes = some_episodes("full_roster_combat")
    drivers = {
        VOCABULARY["driver"][code] for one in episodes for code in np.unique(one.record.tables["actions"]["driver"])
    }
    paths = [
        track(one.record, cut.player, cut.start_tick, cut.start_tick + cut.ticks)
        for one in episodes
        for cut in one.segments
    ]
    assert drivers >= set(HERO_STYLES)
    assert np.mean([(np.diff(path["x"]) != 0) | (np.diff(path["y"]) != 0) for path in paths]) > 0.55
    assert sum(episode.record.ticks for episode in episodes) < 1.6 * 256 * len(episodes)


def test_together_they_show_every_branch_kind_height_and_ordinary_event():
    seen = collections.defaultdict(set)
    for episode in itertools.chain.from_iterable(map(some_episodes, built_in_names())):
        for table, column in (("entities", "branch"), ("entities", "kind"), ("entities", "z"), ("events", "kind")):
            seen[table, column] |= set(np.unique(episode.record.tables[table][column]).tolist())
    assert len(seen["entities", "branch"]) == 14 and seen["entities", "kind"] >= {*range(1, len(VOCABULARY["kind"]))}
    assert seen["events", "kind"] == set(Event) - {Event.SLOTS_FULL}
    assert seen["entities", "z"] >= {0, 24, 48}


def test_the_gallery_has_a_picture_of_each():
    assert sorted(path.stem for path in (DOCS / PICTURE_FOLDER).iterdir()) == built_in_names()
