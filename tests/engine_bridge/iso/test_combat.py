import pytest

from isoloom.engine_bridge.errors import InputError
from isoloom.engine_bridge.iso.rulebook import KINDS, SKILLS
from isoloom.engine_bridge.protocol import EngineOptions
from isoloom.engine_bridge.registry import load_engine
from support.arenas import arena, branches, events, history, now, press


def cast_at_ogres(hero_class, button, places, rows=None, ticks=100):
    """A hero at (400, 400) uses a skill along x. Returns the session and the ogres' ids."""
    session = arena(rows) if rows else arena()
    hero = session.spawn(hero_class, 400, 400)
    ogres = [session.spawn("ogre", x, y) for x, y in places]
    press(session, hero, "se", button)
    session.run(ticks)
    return session, ogres


def harmed(session, ogres):
    return [bool(now(session, ogre)["hp"] < now(session, ogre)["max_hp"]) for ogre in ogres]


@pytest.mark.parametrize(
    ("hero_class", "button", "places", "expected"),
    [
        pytest.param("archer", "attack", [(550, 400), (650, 400), (550, 500)], [True, False, False], id="projectile"),
        pytest.param("archer", "skill_1", [(550, 400), (650, 400), (550, 500)], [True, True, False], id="piercing"),
        pytest.param("archer", "skill_2", [(550, 400), (520, 520), (520, 280)], [True, True, True], id="fan"),
        pytest.param("mage", "skill_1", [(500, 440), (300, 400), (400, 500)], [True, False, False], id="cone"),
        pytest.param("mage", "skill_2", [(500, 400), (300, 400), (400, 600)], [True, True, False], id="nova"),
        pytest.param("mage", "skill_3", [(550, 400), (340, 400)], [True, False], id="ground area"),
    ],
)
def test_a_skill_harms_those_inside_its_shape(hero_class, button, places, expected):
    assert harmed(*cast_at_ogres(hero_class, button, places)) == expected


def test_the_three_clocks_run_one_after_another_and_the_shot_leaves_after_the_wind_up():
    session, _ = cast_at_ogres("archer", "attack", [], ticks=14)
    record = session.record()
    clocks = history(record, 0)[["windup", "active", "recovery"]].tolist()
    assert clocks[1:9] == [(5, 2, 6), (4, 2, 6), (3, 2, 6), (2, 2, 6), (1, 2, 6), (0, 2, 6), (0, 1, 6), (0, 0, 6)]
    assert clocks[13:15] == [(0, 0, 1), (0, 0, 0)]
    assert record.tables["effects"]["tick"][0] == 6


def test_a_press_during_cooldown_is_recorded_and_does_nothing():
    session = arena()
    hero = session.spawn("archer", 400, 400)
    press(session, hero, button="skill_1", ticks=100)
    assert events(session.record(), "cast")["tick"].tolist() == [0, 91]
    assert session.record().tables["actions"]["button"].all()


def test_a_ground_area_strikes_again_and_again():
    session, _ = cast_at_ogres("mage", "skill_3", [(550, 400)])
    assert events(session.record(), "hit")["amount"].tolist() == [7] * 10


@pytest.mark.parametrize(("obstacle", "is_hit"), [("#", False), ("^", False), ("~", True)])
def test_walls_and_cliffs_stop_a_shot_and_water_does_not(obstacle, is_hit):
    session, ogres = cast_at_ogres("archer", "attack", [(680, 400)], [f"........{obstacle}....."] * 14)
    assert harmed(session, ogres) == [is_hit]
    assert len(events(session.record(), "miss")) == len(events(session.record(), "shot_blocked")) == (not is_hit)


def test_a_stun_roots_and_a_slow_halves_the_speed():
    session, (ogre,) = cast_at_ogres("knight", "skill_1", [(460, 400)], ticks=8)
    press(session, ogre, "se", "attack", ticks=5)
    assert branches(session, ogre)[-5:] == ["rooted"] * 5
    assert len(events(session.record(), "cast")) == 1
    session, (ogre,) = cast_at_ogres("mage", "skill_2", [(460, 400)], ticks=10)
    press(session, ogre, "se", ticks=10)
    assert now(session, ogre)["x"] == 460 + 10 * 3


def test_healing_reaches_allies_only_and_stops_at_full_health():
    session = arena()
    ids = [session.spawn(kind, 300 + 60 * place, 400) for place, kind in enumerate(("conjurer", "knight", "ogre"))]
    with session.editing() as state:
        state.entities["hp"][[session.slot_of(each) for each in ids]] = 130, 100, 100
    press(session, ids[0], button="skill_3")
    session.run(20)
    assert [now(session, each)["hp"] for each in ids] == [140, 135, 100]


def test_a_summon_appears_and_leaves_when_its_time_is_up():
    session, _ = cast_at_ogres("conjurer", "skill_1", [], ticks=400)
    rows = session.record().tables["entities"]
    assert (rows["kind"] == KINDS.index("wolf")).sum() == 300


def test_rules_are_rows_that_a_recipe_can_change():
    rules = {"kinds": {"knight": {"skills": ["arrow"]}}, "skills": {"arrow": {"damage": 50}}}
    session = arena(engine=load_engine("iso", EngineOptions(rules=rules)))
    hero, ogre = session.spawn("knight", 100, 400), session.spawn("ogre", 400, 400)
    press(session, hero, "se", "attack")
    session.run(30)
    assert now(session, ogre)["hp"] == 70
    assert events(session.record(), "hit")["skill"].tolist() == [SKILLS.index("arrow")]


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"kind": {}}, "Did you mean 'kinds'"),
        ({"kinds": {"archr": {}}}, "Did you mean 'archer'"),
        ({"kinds": {"archer": {"sped": 3}}}, "Did you mean 'speed'"),
        ({"kinds": {"archer": {"speed": 500}}}, "rules.kinds.archer.speed is 500; give a whole number from 0 to 24"),
        ({"kinds": {"archer": {"speed": "fast"}}}, "whole number"),
        ({"kinds": {"archer": {"skills": ["portal"]}}}, "Unknown skill"),
        ({"skills": {"arrow": 3}}, "must be a table"),
    ],
)
def test_a_bad_rule_is_refused_by_name(rules, message):
    with pytest.raises(InputError, match=message):
        load_engine("iso", EngineOptions(rules=rules))
