"""The isometric stage's verbs, each checked against the record that it leaves."""

from dataclasses import replace

import numpy as np
import pytest

from isoloom.datasets.verification.shard_check import replay
from isoloom.engine_bridge.iso.declaration import VOCABULARY
from isoloom.engine_bridge.registry import load_engine
from isoloom.scenarios import DIRECTIONS, HERO_CLASSES, Direction, HeroClass, Moments, Spot, Stage, scenario
from isoloom.scenarios.failures import NoMomentError, ScenarioError
from isoloom.scenarios.finding import find_scenario
from support.staging import ARENA, FEW_MAPS, episode_of, on_stage, play, shared_engine, track


@scenario(strata={"direction": DIRECTIONS, "hero": HERO_CLASSES})
def wall_push(stage: Stage, direction: Direction, hero: HeroClass) -> Moments:
    """A hero keeps walking into a wall."""
    player = stage.spawn_hero(hero, at=stage.spot_facing_wall(direction))
    player.hold(direction)
    stage.run(seconds=3)
    return stage.events("blocked", source=player)


def arena_hero(stage, hero="archer", **details):
    stage.bystanders(0)
    return stage.spawn_hero(hero, at=stage.draw_map(ARENA)["A"], **details)


def test_four_lines_give_a_full_stop_in_every_direction_and_all_else_varies():
    episodes = [episode_of(wall_push, seed, stratum=stratum) for seed, stratum in enumerate(wall_push.cells())]
    stops = [track(one.record, 0, one.moments[0].start_tick, one.moments[0].start_tick + 2) for one in episodes]
    assert all(len({(row["x"], row["y"]) for row in stop}) == 1 for stop in stops)
    assert sum(episode.attempt for episode in episodes) <= 2
    assert len({level.environment for one in episodes for level in one.record.maps.values()}) == 3
    assert len({len(one.record.at("entities", 0)) for one in episodes}) >= 4
    assert len({(stop["x"][0], stop["y"][0]) for stop in stops}) == 40 and len({stop["hp"][0] for stop in stops}) > 20
    assert len({one.moments[0].start_tick - one.segments[0].start_tick for one in episodes}) > 15


@pytest.mark.parametrize("segment_ticks", [32, 300])
def test_the_warm_up_ends_with_everyone_as_placed_and_no_order_begun(segment_ticks):
    def act(stage):
        player = stage.spawn_hero("archer", facing="e", hp=17, cooldowns={"tumble": 20, "skill_1": 0})
        fallen, wolf, ogre = stage.spawn_hero(hp=0), stage.spawn("wolf"), stage.spawn("ogre")
        ogre.attack(player)
        placed, opening = [actor.position for actor in (player, fallen, wolf, ogre)], stage.tick
        stage.run(ticks=0)
        assert stage.tick == opening and placed == [actor.position for actor in (player, fallen, wolf, ogre)]
        return player.hp, player.cooldown_1, player.cooldown_3, fallen.alive, wolf.expires_at - opening

    paced = 0
    for seed in range(12):
        state, episode = on_stage(act, seed, segment_ticks=segment_ticks)
        assert state == (17, 0, 20, False, 300) and episode.record.ticks >= segment_ticks
        paced += len(set(track(episode.record, 0)["x"])) > 1
    assert paced >= 4


def test_bystanders_harm_nobody_and_stay_out_of_the_authors_events():
    def act(stage):
        stage.bystanders(12)
        stage.spawn_hero(at=stage.draw_map(ARENA)["A"])
        stage.run(seconds=8)
        return stage.events()

    events, episode = on_stage(act)
    assert len(episode.record.at("entities", 0)) == 13 and events == [] and not len(episode.record.tables["effects"])
    assert len(set(track(episode.record, 4)["x"])) > 3 and len(episode.record.between("events", 100, 10**6))


def test_a_policy_drives_tick_by_tick_until_it_gets_an_order():
    script = [{"move": "se"}, None, {"move": "n", "button": "skill_3"}, {"button": "attack"}]

    def act(stage):
        player, start = arena_hero(stage), stage.tick
        player.drive(lambda me: script[stage.tick - start])
        stage.run(ticks=4)
        player.hold("w")
        stage.run(ticks=1)
        return start

    start, episode = on_stage(act)
    rows = episode.record.between("actions", start, start + 5)
    assert [tuple(VOCABULARY[name][row[name]] for name in ("move", "button", "driver")) for row in rows] == [
        ("se", "none", "callback"),
        ("none", "none", "callback"),
        ("n", "skill_3", "callback"),
        ("none", "attack", "callback"),
        ("w", "none", "order"),
    ]


def test_a_wait_for_several_kinds_of_event_stops_at_the_first():
    @scenario()
    def waiting(stage):
        arena_hero(stage).cast()
        event = stage.run_until(["death", "cast"])
        assert (event.kind, stage.tick) == ("cast", event.tick + 1)
        return event

    assert episode_of(waiting).moments[0].label == "cast"


@pytest.mark.parametrize("name", ["hp", "health", "speed", "position", "hold"])
def test_an_assignment_to_an_actor_is_refused_rather_than_ignored(name):
    with pytest.raises(ScenarioError, match=f"An actor's {name} cannot be assigned"):
        play(scenario()(lambda stage: setattr(arena_hero(stage), name, 3)))


def test_a_shot_can_be_followed_from_the_press_to_the_death():
    def act(stage):
        player = arena_hero(stage, facing="n")
        target = stage.spawn("ogre", at=player.position.toward("se", 4), hp=5)
        press = stage.tick
        player.cast(toward=target)
        (shot,) = stage.run_until(lambda: stage.projectiles(owner=player))
        assert (shot.kind, shot.facing, stage.tick - press) == ("arrow", "se", player.rules_of().windup + 1)
        death = stage.run_until("death", target=target)
        assert death.tick + 1 == stage.tick and death.source_id == player and not stage.projectiles()
        return press, stage.cause_of(death), stage.traced(death).start, stage.state(target, death.tick).hp, target.hp

    (press, *found), _ = on_stage(act)
    assert found == [press, press, 5, 0]


def test_late_spawns_and_edits_are_interventions_that_replay():
    def act(stage):
        player = arena_hero(stage)
        stage.run(ticks=3)
        stage.spawn("hexer", hp=9).fight()
        player.set(hp=40, cooldowns=7)
        stage.run(ticks=40)

    record = on_stage(act)[1].record
    session = shared_engine().restore(record, 0)
    for tick in range(record.ticks):
        session.step(record.at("actions", tick))
        session.intervene(record.at("interventions", tick))
    assert track(record, 4)["hp"][0] == 9 and 40 in track(record, 0)["hp"]
    assert all(session.record().tables[name].tobytes() == rows.tobytes() for name, rows in record.tables.items())


def test_four_players_see_one_death_on_one_tick():
    @scenario(views=4, whole_groups=True)
    def watched(stage):
        stage.bystanders(0)
        victim = stage.spawn("ogre", at=stage.draw_map(ARENA)["A"], hp=1)
        for side in ("ne", "se", "sw", "nw"):
            stage.spawn_hero(at=victim.position.toward(side, 3))
        stage.run(ticks=4)
        victim.set(hp=0)
        return stage.run_until("death").seen_by(4)

    episode, engine = episode_of(watched), shared_engine()
    (moment,), record = episode.moments, episode.record
    assert moment.witnesses == (0, 1, 2, 3) and len({(one.group_id, one.start_tick) for one in episode.segments}) == 1
    # Each view is drawn again from a record in which the ogre lives on; they part on the tick of its death.
    spared = record.tables["entities"].copy()
    after = (spared["entity_id"] == 4) & (spared["died_at"] >= 0)
    for name in set(spared.dtype.names) - {"tick"}:
        spared[name][after] = track(record, 4, moment.start_tick)[name][0]
    other, camera = (
        replace(record, tables={**record.tables, "entities": spared}),
        engine.camera(engine.make_art(), (320, 240)),
    )
    ticks = [moment.start_tick - 1, moment.start_tick, moment.start_tick + 1]
    for player in range(4):
        views = [[frame.pixels.copy() for frame in camera.film(one, player, ticks)] for one in (record, other)]
        assert [np.array_equal(*pair) for pair in zip(*views, strict=True)] == [True, True, False]


def test_only_players_who_see_the_moment_are_its_witnesses():
    def apart(stage, needed=1):
        far = stage.spawn_hero()
        near = stage.spawn_hero(at=stage.spot_out_of_sight(far))
        ogre = stage.spawn("ogre", at=stage.spot_near(near, 1.2))
        assert near.sees(ogre) and not far.sees(near) and not near.sees(far)
        return stage.moment(stage.tick, subjects=ogre).seen_by(needed)

    episode = episode_of(apart)
    assert episode.moments[0].witnesses == (1,) and episode.segments[0].player == 1
    with pytest.raises(NoMomentError, match="fewer than 2 players see its moment"):
        play(apart, parameters={"needed": 2})


def test_a_drawing_becomes_cells():
    def act(stage):
        spots = stage.draw_map("#o~.S\n.>1>2\n11B11", "crypt")
        stage.spawn_hero(at=spots["S"])
        return spots

    spots, episode = on_stage(act)
    (level,) = episode.record.maps.values()
    assert spots == {"S": Spot(288, 32), "B": Spot(160, 160)} and (level.environment, level.pooled) == ("crypt", False)
    assert level.cells["block"][0].tolist() == [2, 2, 1, 0, 0]
    assert level.cells["floor"].tolist() == [[0] * 5, [0, 1, 2, 3, 4], [2] * 5]


@pytest.mark.parametrize(("rule", "split"), [("train", "train"), ("test", "test"), ("shared", "val")])
def test_a_drawn_map_goes_to_train_unless_the_recipe_says_otherwise(rule, split):
    episode = on_stage(arena_hero, split="val", fixed_map_split=rule)[1]
    (level,) = episode.record.maps.values()
    assert episode.split == level.split == shared_engine().pool.find(level.next_map_id).split == split


def test_a_held_out_environment_appears_in_the_test_split_only():
    options = replace(FEW_MAPS, holdout_environment="crypt", map_pool=4)
    engine, seen = load_engine("iso", options), set()
    for declared in map(find_scenario, ("boss_portal", "cliff_edge", "wall_push")):
        for seed, stratum in enumerate(declared.cells()[-15:]):
            episode = episode_of(declared, seed, stratum=stratum, engine=engine, options=options)
            seen |= {(level.environment, level.split, episode.split) for level in episode.record.maps.values()}
    assert {split for environment, _, split in seen if environment == "crypt"} == {"test"}
    assert all(own == its for _, own, its in seen)


def test_scenarios_follow_overridden_rules():
    options = replace(FEW_MAPS, map_pool=1, rules={"kinds": {"archer": {"speed": 20, "skills": ["chop", "rally"]}}})

    def act(stage):
        player = arena_hero(stage)
        player.hold("se")
        stage.run(ticks=3)
        return player.skills, player.rules_of("skill_1").name, stage.rules_of("archer").speed, player.x - 480

    assert on_stage(act, engine=load_engine("iso", options))[0] == (("chop", "rally"), "rally", 20, 60)


def crowd(stage):
    centre = arena_hero(stage).position
    for place in range(40):
        stage.spawn("gnawer", at=centre.toward("se", place % 10 - 5).toward("sw", 1 + place // 10))


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda stage: stage.spawn("ogr"), "Did you mean 'ogre'"),
        (lambda stage: stage.spawn_hero("ogre"), "Unknown hero class"),
        (lambda stage: stage.spawn_hero("mage", hp=10**6), "from 0 to 120"),
        (lambda stage: stage.spawn_hero("mage", cooldowns={"tumble": 3}), "Unknown skill of the mage"),
        (lambda stage: stage.spawn_hero(cooldowns=-1), "cooldown is -1"),
        (lambda stage: stage.spawn_hero(at=(3, 4)), "Expected a spot or an actor"),
        (lambda stage: stage.spawn_hero(at=Spot(10**30, 0)), "A spot's x"),
        (lambda stage: stage.spawn_hero(at=Spot(-70_000, 70_000)), "does not fit at its spot"),
        (lambda stage: stage.spawn("ogre", at=Spot(-70_000, 70_000), hp=0), "does not fit at its spot"),
        (lambda stage: stage.spawn_hero(facing="up"), "Unknown direction 'up'"),
        (lambda stage: [stage.spawn_hero() for _ in range(5)], "holds 4 heroes"),
        (crowd, "32 others"),
        (lambda stage: (stage.spawn_hero(), stage.run(1), stage.spawn_hero()), "Spawn every hero before"),
        (lambda stage: (stage.spawn_hero(), stage.use_map("crypt")), "Choose the map once"),
        (lambda stage: stage.use_map("cript"), "Did you mean 'crypt'"),
        (lambda stage: stage.spawn("ogre") and stage.ordinary_play(), "Spawn a hero for each view"),
        (lambda stage: stage.spawn_hero().hold(3), "Unknown direction 3"),
        (lambda stage: stage.spawn_hero().attack("ogre"), "Expected an actor"),
        (lambda stage: stage.spawn_hero().walk_to(Spot(-64, 9000)), "a walk leads off the map"),
        (lambda stage: stage.spawn_hero().health, "attribute of an actor 'health'"),
        (lambda stage: stage.spawn("ogre").cast("skill_2"), "Unknown skill of the ogre"),
        (lambda stage: stage.spawn("ogre").fight("novice"), "Only heroes have styles"),
        (lambda stage: (stage.spawn_hero().drive(lambda me: {"move": 99}), stage.run(1)), "Unknown move 99"),
        (lambda stage: (stage.spawn_hero().drive(lambda me: stage.run(1)), stage.run(1)), "cannot run the stage"),
        (lambda stage: stage.run_until("deth"), "Did you mean 'death'"),
        (lambda stage: stage.spot_at_gap("n"), "Choose from: ne, nw, se, sw"),
        (lambda stage: stage.spot_in_open(room=50), "room is 50"),
        (lambda stage: stage.spot_facing_wall("n", cells=1e9), "cells is"),
        (lambda stage: (stage.draw_map(ARENA), stage.spot_at_gap()), "the map has no gap"),
        (lambda stage: stage.start_match(["mage"] * 5), "1 to 4 classes"),
        (lambda stage: setattr(stage.spawn_hero(), "hp", 3), "Use actor.set("),
        (lambda stage: (setattr(stage, "bystanders", 0), stage.run(1)), "stage.bystanders(0)"),
        (lambda stage: stage.populate(300), "population is 300"),
        (lambda stage: stage.draw_map("." * 501), "501 by 1 cells; the limit is 500"),
        (lambda stage: stage.draw_map("...\n.."), "Row 2 of the map has 2 cells"),
        (lambda stage: stage.draw_map("..?"), "unknown sign '?'"),
        (lambda stage: stage.draw_map("A.A"), "marks two cells"),
        (lambda stage: stage.draw_map("..>"), "ramp in row 1, column 3"),
    ],
)
def test_bad_arguments_never_reach_the_engine(act, message):
    with pytest.raises(ScenarioError) as raised:
        play(scenario(act))
    assert message in str(raised.value) and "test_stage.py, line" in str(raised.value)


@pytest.mark.parametrize("after_a_run", [False, True])
def test_a_status_that_is_set_lasts_its_ticks_from_then_on_and_replays(after_a_run):
    def act(stage):
        player = arena_hero(stage)
        stunned, thrown = (stage.spawn("gnawer", at=player.position.toward(way, 3)) for way in ("ne", "sw"))
        if after_a_run:
            stage.run(ticks=3)
        start = stage.tick
        player.set(slow=10)
        stunned.set(stun=5)
        thrown.set(knockback=4, knock_direction="nw")
        player.hold("se")
        stunned.hold("se")
        stage.run(ticks=20)
        return start, player.speed, (player.id, stunned.id, thrown.id)

    (start, speed, ids), episode = on_stage(act)
    slowed, stunned, thrown = (np.diff(track(episode.record, one, start, start + 13)["x"]) for one in ids)
    assert slowed.tolist() == [speed // 2] * 10 + [speed] * 2
    assert (stunned > 0).tolist() == [False] * 5 + [True] * 7 and (thrown < 0).tolist() == [True] * 4 + [False] * 8
    again = replay(shared_engine(), episode.record, None)
    assert again.tables["entities"].tobytes() == episode.record.tables["entities"].tobytes()
