import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from isoloom.engine_bridge.errors import InputError
from isoloom.engine_bridge.iso.codes import Event, Mark
from isoloom.engine_bridge.iso.drivers.choose import choose_inputs
from isoloom.engine_bridge.iso.drivers.memory import Order, Task
from isoloom.engine_bridge.iso.dynamics.decide import blank_bodies, decide
from isoloom.engine_bridge.iso.event_log import blank_log
from isoloom.engine_bridge.iso.loop import Until
from isoloom.engine_bridge.iso.state import ACTIONS, ENTITY_SLOTS, blank_decisions
from isoloom.engine_bridge.iso.transition import advance
from isoloom.engine_bridge.protocol import EngineOptions, EpisodeSetup
from isoloom.engine_bridge.registry import load_engine
from support.arenas import arena, default_engine, events, match


def replayed(record, tick, stop):
    session = default_engine().restore(record, tick)
    for step in range(tick, stop):
        session.step(record.at("actions", step))
        session.intervene(record.at("interventions", step))
    return session.record()


def assert_same_up_to(stop, record, other):
    for name in record.tables:
        end = stop + default_engine().spec.table(name).is_state
        assert record.between(name, 0, end).tobytes() == other.tables[name].tobytes(), name


def test_restoring_a_match_and_replaying_reproduces_the_rest_through_portals():
    record = match(3, 4000)
    assert len(record.maps) > 1
    for tick in (0, int(events(record, "arrived")["tick"][0]), 3999, 4000):
        assert_same_up_to(4000, record, replayed(record, tick, 4000))


def test_restoring_any_tick_reproduces_an_episode_with_interventions():
    session = arena()
    hero = session.spawn("conjurer", 300, 300)
    session.set_style(hero, "aggressive")
    session.run(9)
    session.set_order(session.spawn("ogre", 600, 300), Order(Task.FIGHT))
    session.spawn("gnawer", 500, 600, dead=True)
    session.run(30)
    with session.editing() as state:
        state.entities["hp"][hero] = 3
    session.run(41)
    record = session.record()
    assert set(record.tables["interventions"]["tick"]) == {8, 38}
    for tick in range(81):
        assert_same_up_to(80, record, replayed(record, tick, 80))


def test_drivers_dynamics_and_world_rules_called_alone_equal_the_fused_loop():
    engine = default_engine()
    fused, alone = (engine.begin_play(EpisodeSetup(3)) for _ in range(2))
    fused.run(300)
    state, cells, record = alone.state, alone.map.cells, fused.record()
    inputs, decisions, log = ACTIONS.empty(ENTITY_SLOTS), blank_decisions(), blank_log()
    for _ in range(300):
        choose_inputs(state, alone._drivers, engine.rules, cells, inputs)
        decide(state, inputs, decisions, blank_bodies(), engine.rules, cells, log)
        advance(state, inputs, decisions, engine.rules, record.maps.get, log)
    assert len(events(record, "hit")) and [rows.tobytes() for rows in state] == [rows.tobytes() for rows in fused.state]


def test_running_in_pieces_and_looking_at_the_record_change_nothing():
    def play(pieces):
        session = arena()
        session.start_match(["mage", "knight"], ["novice", "cautious"])
        for ticks in pieces:
            session.run(ticks)
            session.record()
        return session.record()

    assert_same_up_to(900, play([900]), play([1, 299, 0, 600]))


def test_running_until_an_event_stops_at_the_end_of_its_tick():
    session = arena(["....#"])
    hero = session.spawn("archer", 200, 32)
    session.set_order(hero, Order(Task.HOLD, move=4))
    assert session.run(100, Until(1 << Event.BLOCKED, hero))
    assert session.tick == 4
    assert not session.run(10, Until(1 << Event.DEATH))


def test_running_until_an_arrival_stops_on_the_next_map():
    session = default_engine().begin_play(EpisodeSetup(3))
    first = session.map
    assert session.run(9000, Until(1 << Event.ARRIVED))
    assert session.map.map_id == first.next_map_id
    assert events(session.record(), "arrived")["tick"].tolist() == [session.tick - 1] * 4


def test_input_that_compiled_code_would_index_with_is_refused():
    session = arena(["..#"])
    with pytest.raises(InputError, match=r"actions\.move"):
        session.step(np.array([(0, 0, 99, 0, 0)], ACTIONS.dtype))
    with pytest.raises(InputError, match="does not fit"):
        session.spawn("ogre", 150, 32)
    with pytest.raises(InputError, match=r"entities\.kind"), session.editing() as state:
        state.entities["kind"][5] = 200


def test_a_match_does_not_depend_on_the_one_before():
    fresh, used = (load_engine("iso", EngineOptions(map_pool=1)) for _ in range(2))

    def play(engine):
        session = arena(engine=engine)
        session.start_match(["archer"], ["explorer"])
        session.run(300)
        return session.record()

    play(used)
    assert_same_up_to(300, play(fresh), play(used))


@pytest.mark.slow
def test_matches_index_nothing_out_of_bounds():
    script = "from support.arenas import match\nfor seed in range(4): print(len(match(seed, 9000).maps))"
    checked = os.environ | {"NUMBA_BOUNDSCHECK": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    result = subprocess.run([sys.executable, "-c", script], env=checked, capture_output=True, text=True, check=True)
    assert result.stdout.split() == [str(len(match(seed, 9000).maps)) for seed in range(4)]


def test_a_map_plays_alike_however_its_array_is_laid_out():
    def played(lay_out):
        session = default_engine().begin(EpisodeSetup(5))
        session.load_map(replace(session.map, cells=lay_out(session.map.cells), pooled=False))
        hero = session.spawn("knight", *(64 * np.argwhere(session.map.cells["mark"] == Mark.START)[0, ::-1] + 32))
        session.set_order(hero, Order(Task.HOLD, move=3))
        session.run(200)
        return session.record()

    plain = played(np.copy)
    assert len(events(plain, "blocked"))
    assert_same_up_to(200, plain, played(lambda cells: np.repeat(cells, 2, axis=1)[:, ::2]))
