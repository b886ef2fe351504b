"""Doors and walls that break: their rules, the drivers' paths, and all that is made from a record of them."""

import functools

import numpy as np
import pytest

from isoloom.datasets.corpora.simulator import Tokenizer
from isoloom.engine_bridge.errors import InputError
from isoloom.engine_bridge.iso.drivers.memory import Order, Task
from isoloom.engine_bridge.iso.imports.importing import import_content
from isoloom.engine_bridge.iso.learned_session import LearnedSession
from isoloom.engine_bridge.iso.prefix.drawing import draw_pair
from isoloom.engine_bridge.iso.prefix.live import recorded_prefixes
from isoloom.engine_bridge.iso.rulebook import HERO_CLASSES
from isoloom.engine_bridge.iso.state import STATE_TABLES, state_from_rows
from isoloom.engine_bridge.iso.tokens.samples import next_state
from isoloom.engine_bridge.protocol import EngineOptions, EpisodeSetup
from isoloom.engine_bridge.registry import load_engine
from isoloom.pipeline.simulator.iso.scene import read_scene
from isoloom.scenarios import scenario
from support.arenas import arena, default_engine, events, history, now, press
from support.imported_maps import cells_in, engine_on
from support.staging import episode_of
from support.tiled_maps import PILLAR, object_layer, properties, sample_document, write_map
from support.tokens import by_slot, true_prediction

RULES = {"kinds": {"door": {"like": "door"}, "cracked_wall": {"like": "cracked_wall"}}}
ONE_GAP = ["....#....", "....#....", ".........", "....#....", "....#...."]
TWO_GAPS = [*ONE_GAP, "....#....", "........."]
X, Y = 4 * 64 + 32, 2 * 64 + 32


@functools.cache
def engine():
    return load_engine("iso", EngineOptions(map_pool=2, rules=RULES))


def barred(kind, rows=ONE_GAP, **details):
    session = arena(rows, engine())
    return session, session.spawn(kind, X + 9, Y - 20, **details)


def who(session, kind):
    return events(session.record(), kind)[["source_id", "target_id"]].tolist()


def test_a_game_without_them_names_none_of_their_words():
    plain, own = default_engine().spec.vocabulary, engine().spec.vocabulary
    assert own["event"] == (*plain["event"], "opened", "shut", "broken") and own["mark"] == (*plain["mark"], "door")


@pytest.mark.parametrize("hero_class", HERO_CLASSES)
@pytest.mark.parametrize("aside", [0, -25])
def test_a_hero_opens_a_door_by_walking_and_shuts_it_with_a_blow(hero_class, aside):
    session, door = barred("door")
    assert now(session, door)[["x", "y", "facing"]].tolist() == (X, Y, 3)
    hero = session.spawn(hero_class, X - 100, Y + aside)
    while now(session, hero)["x"] < X + 50 and session.tick < 40:
        press(session, hero, "se")
    assert now(session, hero)["x"] >= X + 50 and who(session, "opened") == [(hero, door)]
    press(session, hero, "nw", "attack")
    session.run(20)
    assert who(session, "shut") == [(hero, door)] and now(session, door)["hp"] == now(session, door)["max_hp"]
    assert not any(who(session, kind) for kind in ("death", "respawn", "corpse_crossed", "hit"))


def test_a_door_stops_creatures_and_waits_to_shut_until_its_cell_is_clear():
    session, door = barred("door")
    ogre = session.spawn("ogre", X - 100, Y)
    press(session, ogre, "se", ticks=30)
    assert now(session, ogre)["x"] <= X - 54 and not who(session, "opened")
    with session.editing() as state:
        state.entities["hp"][session.slot_of(door)] = 0
    press(session, ogre, "se", ticks=10)
    with session.editing() as state:
        state.entities["expires_at"][session.slot_of(door)] = session.tick
    press(session, ogre, "se", ticks=30)
    (shut,), path = events(session.record(), "shut"), history(session.record(), ogre)
    assert path["x"][shut["tick"]] < X + 54 <= path["x"][shut["tick"] + 1]


@pytest.mark.parametrize("button", ["attack", "skill_1"])
def test_no_shot_passes_a_shut_door_and_all_pass_an_open_one(button):
    for start in range(X - 190, X - 120, 7):
        for is_open in (False, True):
            session, door = barred("door", dead=is_open)
            archer, ogre = session.spawn("archer", start, Y + 13), session.spawn("ogre", X + 60, Y)
            press(session, archer, "se", button)
            session.run(40)
            assert {target for _, target in who(session, "hit")} == {ogre if is_open else door}


def test_a_broken_wall_lets_walkers_through_and_outlasts_every_corpse():
    session, wall = barred("cracked_wall")
    hero = session.spawn("brawler", X - 200, Y)
    session.set_order(hero, Order(Task.ATTACK, target_id=wall))
    session.run(200)
    assert who(session, "broken") == [(hero, wall)] and not who(session, "death")
    for _ in range(10):
        session.spawn("gnawer", 40, 40, dead=True)
    press(session, hero, "se", ticks=20)
    assert now(session, hero)["x"] > X + 64 and now(session, wall)["hp"] == 0 and len(who(session, "despawn")) == 2


@pytest.mark.parametrize(
    ("kind", "walker", "goes_round"),
    [("door", "knight", False), ("door", "ogre", True), ("cracked_wall", "knight", True)],
)
def test_paths_go_round_what_the_walker_cannot_open_until_it_is_open(kind, walker, goes_round):
    session, barrier = barred(kind, TWO_GAPS)
    walker = session.spawn(walker, X + 150, Y - 90)

    def crossing(x):
        start = session.tick
        session.set_order(walker, Order(Task.WALK_TO, x=x, y=Y - 90))
        session.run(400)
        path = history(session.record(), walker)[start:]
        assert abs(path["x"][-1] - x) < 16
        return int(path["y"][abs(path["x"] - X).argmin()]) // 64

    assert [crossing(X - 150), crossing(X + 150)] == [6 if goes_round else 2] * 2
    with session.editing() as state:
        state.entities["hp"][session.slot_of(barrier)] = 0
    assert crossing(X - 150) == 2


def test_a_monster_does_not_shoot_at_a_hero_behind_a_shut_door():
    for is_open in (False, True):
        session, _ = barred("door", dead=is_open)
        session.spawn("knight", X - 100, Y)
        session.set_order(session.spawn("spitter", X + 100, Y), Order(Task.FIGHT))
        session.run(100)
        assert bool(who(session, "cast")) == is_open


@scenario(rules=RULES)
def everything(stage):
    spots = stage.draw_map("#########\n#...#...#\n#.A.D.B.#\n#...#...#\n#.E.W...#\n#########")
    stage.bystanders(0)
    player, door = stage.spawn_hero("archer", at=spots["A"]), stage.spawn("door", at=spots["D"])
    wall = stage.spawn("cracked_wall", at=spots["W"], hp=20)
    stage.spawn_hero("mage", at=spots["E"]).attack(wall)
    player.walk_to(spots["D"].toward("se", 1))
    stage.run(ticks=40)
    player.cast("attack", door)
    stage.run_until("shut", source=player)
    door.open()
    stage.run_until("opened")
    door.shut()
    stage.run_until("shut")
    stage.require(door.alive and not wall.alive, "they did not change")
    stage.run(ticks=4)
    return stage.ordinary_play()


@pytest.fixture(scope="module")
def record():
    return episode_of(everything, engine=engine(), segment_ticks=8).record


def state_at(record, tick):
    return state_from_rows(*(record.at(table.name, tick) for table in STATE_TABLES))


def test_it_replays_from_any_tick_and_each_state_follows_from_the_tokens(record):
    assert [len(events(record, kind)) for kind in ("opened", "shut", "broken")] == [2, 2, 1]
    batch = by_slot(Tokenizer(engine()).recorded(record, 0, record.ticks))
    for tick in range(record.ticks):
        session, edits = engine().restore(record, tick), record.at("interventions", tick)
        session.step(record.at("actions", tick))
        session.intervene(edits)
        sample = {name: values[tick] for name, values in batch.items()}
        expected = [rows.tobytes() for rows in state_at(record, tick + 1)]
        assert [rows.tobytes() for rows in session.state] == expected
        if not len(edits):
            rebuilt = next_state(sample, engine().rules, record.maps.__getitem__)
            assert [rows.tobytes() for rows in rebuilt] == expected


@pytest.mark.slow
def test_a_learned_world_works_doors_and_keeps_them_in_place_whatever_its_network_says(record, monkeypatch):
    from isoloom.pipeline.world import dynamics
    from isoloom.pipeline.world.live_tokens import LiveTokens

    def oracle(network, sample, rules):
        tick = int(sample.steps["tick"][0])
        scene = read_scene(Tokenizer(engine()).batch(record, tick, tick + 1), rules)
        prediction = true_prediction(scene, np.zeros(len(scene.contacts.body), bool))
        prediction.outcomes["facing"][scene.bodies.now["slot"] >= 4] = 0
        return prediction

    monkeypatch.setattr(dynamics, "predict", oracle)
    learned = dynamics.LearnedDynamics(None, LiveTokens(engine(), 4), engine().rules)
    world = state_at(record, 0), engine().rules, record.maps.get, 0, None, engine().spec.vocabulary
    session, last = LearnedSession(learned, None, *world), int(record.tables["interventions"]["tick"][0])
    for tick in range(last):
        session.step(record.at("actions", tick))
    assert session.record().tables["entities"].tobytes() == record.between("entities", 0, last + 1).tobytes()
    assert who(session, "opened") and who(session, "broken")


def test_frames_masks_and_depth_show_the_door_and_the_prefix_determines_them(record):
    camera, door = engine().camera(engine().make_art(), (640, 480)), events(record, "shut")["target_id"][0]
    ticks = range(record.ticks + 1 & ~1)
    frames = [frame.pixels.copy() for frame in camera.film(record, 0, ticks)]
    prefixes = recorded_prefixes(record, [0], 0, len(ticks) // 2)
    for pair in range(0, len(ticks) // 2, 2):
        drawn = draw_pair({name: values[0, pair] for name, values in prefixes.items()}, camera)
        assert np.array_equal(drawn, frames[2 * pair : 2 * pair + 2])
    tick = int(events(record, "shut")["tick"][0])
    before, after = camera.layers(record, 0, [tick, tick + 1])
    filled = (after.instances == door) & (before.instances == -1)
    assert filled.sum() > 200 and np.median(before.depth[filled] - after.depth[filled]) > 0.2
    assert {engine().annotations.classes[code] for code in after.classes[filled]} == {"door"}
    assert (frames[tick] != frames[tick + 1]).any(2)[filled].all()


def test_a_standing_wall_hides_a_figure_as_scenery_does_by_a_recount_of_its_pixels():
    camera, found = engine().camera(engine().make_art(), (640, 480)), []
    for is_broken in (True, False):
        session, _ = barred("cracked_wall", ["." * 9] * 5, dead=is_broken)
        session.spawn("knight", X + 100, Y - 100)
        gnawer, record = session.spawn("gnawer", X - 45, Y - 45), session.record()
        (layers,) = camera.layers(record, 0, [0])
        hidden = engine().sight.measure(record, (), history(record, gnawer)).behind_scenery[0]
        found.append(((layers.instances == gnawer).sum(), hidden))
    (whole, none), (left, hidden) = found
    assert none == 0 and hidden > 0.75 and hidden == pytest.approx(1 - left / whole, abs=0.02)


def map_with(tmp_path, *things):
    document = sample_document()
    objects = [{"id": 50 + number, "visible": True, **thing} for number, thing in enumerate(things)]
    return write_map(tmp_path, document=document | {"layers": [*document["layers"], object_layer("more", objects)]})


def test_tiled_objects_are_doors_on_arrival_too_and_their_tiles_are_not_drawn(tmp_path):
    path = map_with(
        tmp_path,
        {"type": "Door", "x": 14.5 * 32, "y": 8.5 * 32, "point": True},
        {"x": 11 * 32, "y": 13 * 32, "gid": PILLAR, "width": 64, "height": 80, "properties": properties(door=True)},
    )
    own, plain = engine_on(path), engine_on(path, names={"door": []})
    assert "door" not in plain.spec.vocabulary["kind"] and cells_in(plain)["prop"][12, 10]
    assert not cells_in(own)["prop"][12, 10]
    session = own.begin_play(EpisodeSetup(0))
    with session.editing() as state:
        state.world["portal"] = own.spec.vocabulary["portal"].index("entered")
    session.run(3)
    record = session.record()
    for tick, area in ((0, 0), (3, 1)):
        rows = record.at("entities", tick)
        doors = rows[rows["kind"] == own.spec.vocabulary["kind"].index("door")]
        assert record.at("world", tick)["area"] == area and doors["hp"].all()
        assert list(zip(doors["x"] // 64, doors["y"] // 64, strict=True)) == [(14, 8), (10, 12)]


def test_a_map_with_too_many_doors_is_refused(tmp_path):
    with pytest.raises(InputError, match="doors cover 13 cells, and the limit is 12"):
        engine_on(map_with(tmp_path, {"type": "door", "x": 64, "y": 11 * 32, "width": 13 * 32, "height": 32}))


def test_rows_that_would_undo_a_door_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"rules\.kinds\.gate fills a cell .* Leave out `radius`"):
        load_engine("iso", EngineOptions(rules={"kinds": {"gate": {"like": "door", "radius": 14}}}))
    imported = import_content([map_with(tmp_path, {"type": "door", "x": 64, "y": 64, "point": True})])
    with pytest.raises(InputError, match="The maps have doors"):
        load_engine("iso", EngineOptions(rules={"kinds": {"door": {"like": "ogre"}}}, imported=imported))
