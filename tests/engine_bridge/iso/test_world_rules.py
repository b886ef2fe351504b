import numpy as np
import pytest

from isoloom.engine_bridge.iso.codes import Branch, Event, Role
from isoloom.engine_bridge.iso.drivers.memory import Order, Task
from isoloom.engine_bridge.iso.looks import ENVIRONMENTS
from isoloom.engine_bridge.iso.rulebook import BOSSES, KINDS
from isoloom.engine_bridge.protocol import EngineOptions
from isoloom.engine_bridge.registry import load_engine
from support.arenas import arena, default_engine, events, history, match, now, press

TEN_MINUTES = 18_000


def wound_fatally(session, entity_id):
    with session.editing() as state:
        state.entities["hp"][session.slot_of(entity_id)] = 0
    session.run(1)


def test_only_the_latest_eight_corpses_stay():
    session = arena()
    gnawers = [session.spawn("gnawer", 50 + 60 * place, 100) for place in range(11)]
    for gnawer in reversed(gnawers):
        wound_fatally(session, gnawer)
    assert session.record().at("entities", session.tick)["entity_id"].tolist() == gnawers[:8]


@pytest.mark.parametrize("wait", [0, 1])
def test_a_hero_respawns_whole_on_an_even_tick(wait):
    session = arena()
    hero = session.spawn("mage", 100, 100)
    session.run(wait)
    wound_fatally(session, hero)
    session.run(120)
    rows = history(session.record(), hero)
    assert rows["tick"][rows["hp"] == 0][-1] + 1 == events(session.record(), "respawn")["tick"][0] + 1 == 92
    assert rows["hp"][-1] == 120


def test_a_dead_boss_opens_a_portal_to_the_next_area_and_its_boss():
    session = arena()
    hero, boss = session.spawn("mage", 100, 100), session.spawn("elder_bark", 300, 100)
    wound_fatally(session, boss)
    session.set_order(hero, Order(Task.WALK_TO, x=300, y=100))
    session.run(100)
    record = session.record()
    phases = [events(record, kind)["tick"].tolist() for kind in ("portal_opening", "portal_opened", "portal_entered")]
    assert phases == [[0], [40], [41]]
    assert (events(record, "arrived")["tick"][0] + 1) % 2 == 0
    last = record.at("entities", 100)
    assert [KINDS[kind] for kind in last["kind"]] == ["mage", "elder_bark"]
    assert last["entity_id"][1] != boss


def test_running_out_of_effect_slots_is_a_recorded_event():
    rules = {"skills": {"chop": {"lifetime": 900, "windup": 1, "active": 1, "recovery": 1}}}
    session = arena(engine=load_engine("iso", EngineOptions(rules=rules)))
    hero = session.spawn("brawler", 100, 100)
    press(session, hero, button="attack", ticks=4 * 165)
    assert len(events(session.record(), "slots_full")) == 5
    assert now(session, hero)["hp"] > 0


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_a_ten_minute_match_keeps_its_roster_and_has_all_but_full_slots(seed):
    record = match(seed, TEN_MINUTES)
    rows = record.tables["entities"]
    roles = default_engine().rules.kinds["role"][rows["kind"]]
    assert (np.bincount(rows["tick"][roles == Role.HERO]) == 4).all()
    autonomous = np.bincount(rows["tick"][(rows["hp"] > 0) & (roles != Role.HERO) & (roles != Role.SUMMON)])
    assert autonomous.max() == 16
    assert (autonomous == 16).mean() > 0.99
    assert set(rows["branch"]) == set(Branch)
    assert set(record.tables["events"]["kind"]) == set(Event) - {
        Event.SLOTS_FULL,
        Event.OPENED,
        Event.SHUT,
        Event.BROKEN,
    }
    assert {0, 24, 48} <= set(rows["z"])
    bosses = rows[roles == Role.BOSS]
    places = record.tables["world"]["environment"][bosses["tick"]]
    assert {(ENVIRONMENTS[e], KINDS[k]) for e, k in set(zip(places, bosses["kind"], strict=True))} == set(
        BOSSES.items()
    )


def test_entity_ids_are_never_reused():
    rows = match(0, TEN_MINUTES).tables["entities"]
    rows = rows[np.argsort(rows["entity_id"], kind="stable")]
    same = np.diff(rows["entity_id"]) == 0
    assert (np.diff(rows["tick"])[same] == 1).all()
    assert (rows["kind"][1:] == rows["kind"][:-1])[same].all()
