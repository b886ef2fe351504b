import itertools
import math
import tracemalloc

import numpy as np
import pytest

from isoloom.engine_bridge.iso.codes import Block, Driver, Event, Mark
from isoloom.engine_bridge.iso.engine import IsoEngine
from isoloom.engine_bridge.iso.geometry import CELL, DIRECTIONS, TICK_RATE, to_plane
from isoloom.engine_bridge.iso.rulebook import HERO_CLASSES
from isoloom.engine_bridge.iso.state import CELLS
from isoloom.engine_bridge.protocol import EpisodeSetup
from isoloom.engine_bridge.records import MapRecord
from isoloom.pipeline.serving.match import Match, real_time
from isoloom.pipeline.serving.seats import Seat, with_companions
from support.served import FEW_MAPS

ENGINE = IsoEngine(FEW_MAPS)


def match_of(hero_class="knight", cells=None, ticks=10_000, seats=None):
    session = ENGINE.begin(EpisodeSetup(3))
    if cells is not None:
        session.load_map(MapRecord(1, "meadow", "train", cells, 1, pooled=False))
    return Match(session, seats or with_companions([Seat("Ada", hero_class, "human")], 0), ticks, empty_ticks=20)


def plain():
    """The boss is out of sight, and there is no lair."""
    cells = np.zeros((80, 80), CELLS.dtype)
    cells["mark"][40, 40], cells["mark"][0, 0] = Mark.START, Mark.BOSS
    return cells


def place(match, slot=0):
    return tuple(int(match.latest.state.entities[axis][slot]) for axis in "xy")


def walk(match, keys, ticks):
    match.seats[0].keyboard.hold(keys)
    for _ in range(ticks):
        match.advance()


@pytest.mark.parametrize("keys", ["up", "down", "left", "right", "up left", "up right", "down left", "down right"])
def test_a_key_walks_that_way_on_the_screen(keys):
    match = match_of(cells=plain())
    with match.session.editing() as state:
        state.entities["x"][0] += 20 * CELL
    walk(match, [], 1)
    before = to_plane(*place(match))
    walk(match, keys.split(), 4)
    across, down = np.sign(np.subtract(to_plane(*place(match)), before))
    assert (across, down) == (("right" in keys) - ("left" in keys), ("down" in keys) - ("up" in keys))


@pytest.mark.parametrize("hero_class", HERO_CLASSES)
def test_every_class_walks_from_the_middle_of_the_screen_to_its_side_within_two_seconds(hero_class):
    match = match_of(hero_class, plain())
    before = to_plane(*place(match))[0]
    walk(match, ["right"], 2 * TICK_RATE)
    assert to_plane(*place(match))[0] - before >= 320


def test_a_skill_tapped_in_the_middle_of_an_attack_is_cast_after_it():
    match, casts = match_of(cells=plain()), []
    for keys in [["attack"], [], ["skill_1"]] + [[]] * 30:
        match.seats[0].keyboard.hold(keys)
        events = match.advance().events
        casts += events["skill"][(events["kind"] == Event.CAST) & (events["source_id"] == 0)].tolist()
    assert [ENGINE.spec.vocabulary["skill"][code] for code in casts] == ["slash", "shield_stun"]


def test_companions_take_other_classes_and_stay_with_a_player_who_walks_away_from_the_boss():
    match = match_of("mage", plain())
    assert len({seat.hero_class for seat in match.seats}) == 4
    walk(match, ["down"], 150)
    walk(match, [], 60)
    assert math.dist(place(match), (40 * CELL, 40 * CELL)) > 15 * CELL
    assert all(math.dist(place(match), place(match, slot)) < 4 * CELL for slot in (1, 2, 3))


def test_allies_make_way_in_a_corridor():
    cells = np.zeros((3, 120), CELLS.dtype)
    cells["block"][[0, 2]] = Block.EVERYTHING
    cells["mark"][1, 0], cells["mark"][1, 119] = Mark.START, Mark.BOSS
    match = match_of(cells=cells)
    assert place(match) < min(place(match, slot) for slot in (1, 2, 3))
    walk(match, ["down", "right"], 150)
    assert place(match)[0] > 10 * CELL


def test_a_dead_hero_respawns_and_the_score_is_a_recount_of_the_deaths():
    match = match_of()
    with match.session.editing() as state:
        state.entities["hp"][0] = 0
    events = [match.advance().events for _ in range(100)]
    assert match.latest.state.entities["hp"][0] > 0
    match.seats[0].is_connected = False
    events = np.concatenate(events + [match.advance().events for _ in range(900)])
    deaths = events[events["kind"] == Event.DEATH]
    player, *companions = match.seats
    assert [seat.deaths for seat in companions] == [np.sum(deaths["target_id"] == hero) for hero in (1, 2, 3)]
    assert [seat.kills for seat in companions] == [np.sum(deaths["source_id"] == hero) for hero in (1, 2, 3)]
    assert (player.kills, player.deaths) == (0, 1) and 0 in deaths["source_id"]
    assert any(seat.kills for seat in companions)


@pytest.mark.parametrize(("is_players_shot", "is_taken_over"), [(True, False), (False, False), (True, True)])
def test_a_kill_goes_to_whoever_had_the_hero_when_the_skill_began(is_players_shot, is_taken_over):
    seats = with_companions([Seat("Ada", "archer", "human")], 0)
    match = match_of(cells=plain(), seats=seats)
    with match.session.editing() as state:
        state.entities["x"][0] += 20 * CELL
        state.entities["facing"][0] = DIRECTIONS.index("se")
    x, y = (int(state.entities[axis][0]) for axis in "xy")
    victim = match.session.spawn("bone_guard", x + 3 * CELL, y)
    with match.session.editing() as state:
        state.entities["hp"][match.session.slot_of(victim)] = 1
    player, events = match.seats[0], []
    player.is_connected = is_players_shot
    player.keyboard.hold(["attack"] * is_players_shot)
    while not any(kind == Event.CAST and source == 0 for kind, source, _ in events):
        events += match.advance().events[["kind", "source_id", "target_id"]].tolist()
    player.is_connected = not is_players_shot
    if is_taken_over:
        seats[0] = Seat("Grace", "archer", "human")
    for _ in range(30):
        events += match.advance().events[["kind", "source_id", "target_id"]].tolist()
    assert (Event.DEATH, 0, victim) in events and seats[0].kills == (is_players_shot and not is_taken_over)


def test_an_absent_players_hero_is_not_marked_as_human_and_an_empty_match_ends():
    match = match_of()
    assert match.advance().rows["actions"]["driver"][0] == Driver.HUMAN
    match.seats[0].is_connected = False
    while not match.ending:
        assert Driver.HUMAN not in match.advance().rows["actions"]["driver"]
    assert (match.ending, match.latest.number) == ("abandoned", 21)


def test_a_match_keeps_nothing_of_its_past():
    match = match_of()
    tracemalloc.start()
    walk(match, ["attack"], 600)
    arrays = tracemalloc.take_snapshot().filter_traces([tracemalloc.DomainFilter(True, np.lib.tracemalloc_domain)])
    tracemalloc.stop()
    assert 0 < sum(trace.size for trace in arrays.traces) < 30_000  # The rows of those ticks come to about 800 kB.


def test_the_clock_makes_up_a_short_delay_and_forgives_a_long_one(monkeypatch):
    class Time:
        now = 0.0

        def monotonic(self):
            return self.now

        def sleep(self, seconds):
            self.now += seconds

    monkeypatch.setattr("isoloom.pipeline.serving.match.time", time := Time())
    ticks = real_time(None)

    def seconds_for(count, delay):
        began = time.now
        time.sleep(delay)
        for _ in itertools.islice(ticks, count):
            time.sleep(0.011)
        return time.now - began

    seconds_for(1, 0)
    assert seconds_for(300, 0.1) == pytest.approx(10)
    assert seconds_for(300, 3600) == pytest.approx(3610, abs=0.35)
