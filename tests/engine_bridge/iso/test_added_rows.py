"""Kinds and skills that rules add: how they play, how they look, and which declarations are refused."""

import numpy as np
import pytest

from isoloom.datasets.corpora.simulator import Tokenizer
from isoloom.engine_bridge.errors import InputError
from isoloom.engine_bridge.iso.art.sheets import read_pack
from isoloom.engine_bridge.iso.drivers.memory import Order, Task
from isoloom.engine_bridge.iso.rewards import outcomes
from isoloom.engine_bridge.iso.rulebook import build_rules
from isoloom.engine_bridge.iso.state import STATE_TABLES, state_from_rows
from isoloom.engine_bridge.iso.tokens.samples import SlotSamples, next_state, samples_at
from isoloom.engine_bridge.protocol import EpisodeSetup
from isoloom.scenarios import scenario
from support.added_rows import BARREL, barrel_engine, engine_with
from support.arenas import arena, default_engine, events, history, now, press


def kill(session, *entities):
    with session.editing() as state:
        state.entities["hp"][list(map(session.slot_of, entities))] = 0


def played(engine, ticks=400):
    session = engine.begin_play(EpisodeSetup(3))
    session.run(ticks)
    return session.record()


def test_added_rows_change_no_row_pixel_or_class_of_a_match():
    engine = engine_with({"imp": {"like": "gnawer"}, "king": {"like": "elder_bark"}, "page": {"like": "squire"}})
    usual, record = played(default_engine()), played(engine)
    assert all(np.array_equal(usual.tables[name], rows) for name, rows in record.tables.items())
    tick = int(record.tables["effects"]["tick"][-1])
    cameras = [each.camera(each.make_art(), (640, 480)) for each in (default_engine(), engine)]
    assert np.array_equal(*(next(camera.film(record, 0, [tick])).pixels for camera in cameras))
    assert np.array_equal(*(next(camera.layers(record, 0, [tick])).classes for camera in cameras))


def test_a_blast_comes_a_windup_after_the_death_and_strikes_every_side_once():
    session = arena(engine=barrel_engine())
    hero, barrel = session.spawn("knight", 300, 400), session.spawn("barrel", 400, 400)
    ogre, near, far = (
        session.spawn(*each) for each in (("ogre", 400, 300), ("barrel", 500, 400), ("barrel", 600, 400))
    )
    spared, corpse = session.spawn("barrel", 800, 400), session.spawn("barrel", 800, 460, dead=True)
    kill(session, barrel)
    session.run(120)
    deaths = events(session.record(), "broken")[["tick", "source_id", "target_id"]].tolist()
    assert deaths == [(0, -1, barrel), (11, barrel, near), (22, near, far)]
    assert (now(session, hero)["hp"], now(session, ogre)["hp"], now(session, spared)["hp"]) == (220, 80, 10)
    assert corpse not in session.record().tables["effects"]["owner_id"]


@pytest.mark.parametrize(("target", "is_rewarded"), [("barrel", False), ("gate", False), ("imp", True)])
def test_only_blows_at_the_living_are_rewarded_or_kill(target, is_rewarded):
    session = arena(engine=engine_with({"gate": {"like": "door", "hp": 9}, "imp": {"like": "gnawer", "hp": 9}}))
    hero, struck = session.spawn("archer", 160, 416), session.spawn(target, 416, 416)
    press(session, hero, "se", "attack", ticks=40)
    record = session.record()
    assert now(session, struck)["hp"] == 0 and len(events(record, "death")) == is_rewarded
    total = outcomes(record.tables.__getitem__, hero, range(record.ticks)).rewards.sum()
    assert total > 1 if is_rewarded else total == 0


def test_a_broken_object_is_no_corpse_to_cross():
    session = arena(engine=barrel_engine())
    hero, ogre = session.spawn("archer", 200, 400), session.spawn("ogre", 400, 400, dead=True)
    session.spawn("barrel", 300, 400, dead=True)
    press(session, hero, "se", ticks=40)
    assert events(session.record(), "corpse_crossed")["target_id"].tolist() == [ogre]


def test_tokens_and_labels_alone_give_each_next_state_of_a_chain():
    engine = barrel_engine()
    session = arena(engine=engine)
    hero = session.spawn("archer", 200, 400)
    session.set_order(session.spawn("ogre", 500, 480), Order(Task.FIGHT))
    for x in (400, 500, 600):
        session.spawn("barrel", x, 400)
    press(session, hero, "se", "attack", ticks=70)
    record = session.record()
    tables = Tokenizer(engine).recorded(record, 0, 70)
    batch = samples_at(SlotSamples().unpack(tables), np.arange(70), 1)
    assert len(events(record, "broken")) == 3
    for tick in range(70):
        rebuilt = next_state({name: rows[tick] for name, rows in batch.items()}, engine.rules, record.maps.__getitem__)
        recorded = state_from_rows(*(record.at(table.name, tick + 1) for table in STATE_TABLES))
        assert all(map(np.array_equal, rebuilt, recorded)), tick


def test_more_barrels_than_corpses_are_kept_all_go_off():
    session = arena(engine=barrel_engine())
    barrels = [session.spawn("barrel", 50 + 60 * place, 100) for place in range(12)]
    kill(session, *barrels)
    session.run(40)
    assert sorted({*session.record().tables["effects"]["owner_id"].tolist()}) == barrels
    assert len(session.record().at("entities", 40)) == 8


def test_an_object_blocks_and_can_be_struck_but_neither_acts_nor_is_attacked():
    session = arena(engine=barrel_engine())
    hero, barrel = session.spawn("archer", 300, 400), session.spawn("barrel", 400, 400)
    session.set_order(barrel, Order(Task.FIGHT))
    press(session, hero, "se", ticks=12)
    assert events(session.record(), "blocked")["target_id"][-1] == barrel
    session.set_order(session.spawn("squire", 400, 460), Order(Task.FIGHT))
    session.run(60)
    assert not len(events(session.record(), "cast"))
    assert len({*history(session.record(), barrel)[["x", "y", "facing", "hp"]].tolist()}) == 1
    press(session, hero, "se", "attack", ticks=10)
    assert now(session, barrel)["hp"] == 0


def test_a_creature_s_last_skill_is_its_team_s_and_an_object_s_healing_is_the_heroes():
    kinds = {"slime": {"like": "ogre", "on_death": "split"}, "drop": {"like": "gnawer"}}
    skills = {"split": {"like": "call_wolf", "summons": "drop", "radius": 200, "damage": 5}}
    engine = engine_with(kinds | {"urn": BARREL | {"on_death": "mending_ring"}}, skills)
    session = arena(engine=engine)
    hero, friend = session.spawn("mage", 300, 400), session.spawn("hexer", 400, 480)
    with session.editing() as state:
        state.entities["hp"][hero] = 50
    kill(session, session.spawn("slime", 400, 400), session.spawn("urn", 300, 460))
    session.run(12)
    assert (now(session, hero)["hp"], now(session, friend)["hp"]) == (50 + 35 - 5, 45)
    assert engine.spec.vocabulary["kind"].index("drop") in session.state.entities["kind"]


def test_a_match_keeps_as_many_as_spawn_and_an_added_hero_can_play():
    engine = engine_with({"barrel": BARREL | {"spawns": 3}, "paladin": {"like": "knight", "speed": 20}})
    session, kinds = engine.begin(EpisodeSetup(1)), engine.spec.vocabulary["kind"]
    session.start_match(["paladin"], ["aggressive"])
    session.run(300)
    rows = session.record().at("entities", 300)
    living = [kinds[code] for code in rows["kind"][rows["hp"] > 0]]
    assert (living[0], living.count("barrel"), len(living)) == ("paladin", 3, 17)


@pytest.mark.parametrize("like", ["bone_guard", "gnawer", "ogre", "wolf", "knight", "cinder_colossus"])
def test_a_new_kind_has_another_colour_than_the_one_it_is_like(like):
    sheets = read_pack(engine_with({"mine": {"like": like}}).make_art())
    colours = [sheet.palette[sheet.pixels, :3].mean(0) for sheet in (sheets[f"kind/{like}"], sheets["kind/mine"])]
    assert np.abs(np.subtract(*(colour / colour.sum() for colour in colours))).sum() > 0.2


def test_masks_name_the_added_kind_and_skill():
    engine = barrel_engine()
    session = arena(engine=engine)
    session.spawn("mage", 200, 400)
    kill(session, session.spawn("barrel", 400, 400))
    session.run(14)
    layers = engine.camera(engine.make_art(), (640, 480)).layers(session.record(), 0, [1, 14])
    before, after = ({engine.annotations.classes[code] for code in np.unique(each.classes)} for each in layers)
    assert {"barrel", "mage"} <= before and after - before == {"blast"}


@pytest.mark.parametrize(
    ("kinds", "message"),
    [
        ({"barrel": {"hp": 5}}, "say which it is `like`"),
        ({"barrel": {"like": "bone_gard"}}, "Did you mean 'bone_guard'"),
        ({"barrel": {"like": ["ogre"]}}, "Unknown row for rules.kinds.barrel.like"),
        ({"ogre": {"like": "wolf"}}, "Leave out `like`"),
        ({"pillar": {"like": "wolf"}}, "already has a pillar"),
        ({"../x": {"like": "wolf"}}, "a-z, 0-9"),
        ({"a": {"like": "b"}, "b": {"like": "a"}}, "a is like b is like a"),
        ({"a": {"like": "wolf", "on_death": "blest"}}, "skill for rules.kinds.a.on_death"),
        ({"a": {"like": "wolf", "on_death": "slow_one"}}, "at most 22"),
        ({"a": {"like": "wolf", "passive": True, "skills": ["bite"]}}, "uses no skills"),
        ({"a": {"like": "wolf", "passive": "no"}}, "passive is 'no'"),
        ({"a": {"like": "wolf", "look": "crate"}}, "Unknown look"),
        ({"a": {"like": "wolf", "colour": "gren"}}, "Did you mean 'green'"),
        ({"a": {"like": "mage", "spawns": 1}}, "no match spawns"),
        ({"slow_one": {"like": "wolf"}}, "both a kind and a skill"),
        ({"wolf": {"passive": True}}, "Unknown column"),
        ({f"a{number}": {"like": "wolf"} for number in range(65)}, "the limit is 64"),
    ],
)
def test_a_bad_declaration_is_refused(kinds, message):
    with pytest.raises(InputError, match=message):
        build_rules({"kinds": kinds, "skills": {"slow_one": {"like": "bite", "windup": 23}}})


@pytest.mark.parametrize(
    "rules",
    [{"kinds": {"ogre": {"hp": 1}}}, {"kinds": {"a": {"like": "ogre", "spawns": 1}}}, {"barrel": {}}, ["kinds"]],
)
def test_a_scenario_may_only_add_rows_that_it_places(rules):
    with pytest.raises(InputError, match=r"^rules"):
        scenario(rules=rules)(lambda stage: None)
