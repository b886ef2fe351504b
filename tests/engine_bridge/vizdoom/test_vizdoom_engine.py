"""The ViZDoom engine, stepped by hand."""

import numpy as np
import pytest

from isoloom.engine_bridge.errors import InputError, IsoloomError
from isoloom.engine_bridge.protocol import EngineOptions, EpisodeSetup
from isoloom.engine_bridge.records import SPLITS
from isoloom.engine_bridge.registry import load_engine
from isoloom.engine_bridge.vizdoom.assets import level_map
from isoloom.engine_bridge.vizdoom.declaration import ACTIONS, INTERVENTIONS, LEVELS, SPEC, UNIT
from isoloom.engine_bridge.vizdoom.process import ObjectReader
from isoloom.scenarios.staging.timeline import Timeline

pytest.importorskip("vizdoom")

SIZE = (160, 120)
FIRST_LEVEL = EngineOptions(rules={"levels": ["map01"]})
"""It begins at (-192, -192), facing east down a corridor."""


@pytest.fixture(scope="module")
def engine():
    return load_engine("vizdoom", FIRST_LEVEL)


@pytest.fixture(scope="module")
def camera(engine):
    return engine.camera(engine.make_art(), SIZE)


def row(table, **values):
    rows = table.empty(1)
    for column in table.fields:
        if column.name in values:
            value = values[column.name]
            rows[column.name] = SPEC.vocabulary[column.enum].index(value) if column.enum else value
    return rows


def play(session, ticks, **keys):
    for _ in range(ticks):
        session.step(row(ACTIONS, **keys))
    return session.record()


def command(session, **values):
    session.step(ACTIONS.empty())
    session.intervene(row(INTERVENTIONS, **values))


def path_of(record):
    entities = record.tables["entities"]
    return entities[entities["entity_id"] == 0]


def content(record):
    return {name: rows.tobytes() for name, rows in record.tables.items()}


def frames(camera, record, ticks):
    return [frame.pixels.copy() for frame in camera.film(record, 0, ticks)]


@pytest.mark.parametrize(("keys", "column"), [({"turn": 900}, "angle"), ({"move": "forward"}, "x")])
@pytest.mark.parametrize("tick", [0, 7])
def test_an_action_first_shows_in_the_next_state_and_frame(engine, camera, keys, column, tick):
    idle, session = play(engine.begin(EpisodeSetup(1)), 9), engine.begin(EpisodeSetup(1))
    play(session, tick)
    play(session, 1, **keys)
    moved = play(session, 8 - tick)
    assert (path_of(moved)[column] != path_of(idle)[column]).tolist() == [now > tick for now in range(10)]
    pairs = zip(frames(camera, moved, range(10)), frames(camera, idle, range(10)), strict=True)
    assert [not np.array_equal(*pair) for pair in pairs] == [now > tick for now in range(10)]


def test_the_player_turns_by_exactly_what_its_action_says(engine):
    session, turns = engine.begin(EpisodeSetup(1)), [1, -1, 2, 0, 181, -182, 12_345, -32_767, 32_767, -32_768]
    for turn in turns:
        session.step(row(ACTIONS, turn=turn))
    assert (np.diff(path_of(session.record())["angle"]).astype(np.int32) >> 16).tolist() == turns


def test_an_episode_is_the_same_whatever_the_game_did_before_or_does_meanwhile(engine, camera):
    def episode(engine, between=lambda: None):
        session = engine.begin(EpisodeSetup(5))
        command(session, command="summon", kind="Spectre")
        play(session, 20, strafe="left", turn=40)
        between()
        return play(session, 20, attack=1, move="back")

    def another():
        session = engine.begin(EpisodeSetup(6))
        command(session, command="give", kind="Chaingun")
        command(session, command="summon", kind="Spectre")
        frames(camera, play(session, 50, move="forward", run=1), range(20))

    fresh = load_engine("vizdoom", FIRST_LEVEL)
    alone = episode(fresh)
    every_frame = frames(fresh.camera(fresh.make_art(), SIZE), alone, range(42))
    another()
    interrupted = episode(engine, another)
    assert content(interrupted) == content(alone)
    assert np.array_equal(frames(camera, interrupted, [5, 6, 40]), [every_frame[tick] for tick in (5, 6, 40)])


def test_an_intervention_after_the_record_was_read_still_joins_its_tick(engine):
    session = engine.begin(EpisodeSetup(1))
    play(session, 3)
    session.intervene(row(INTERVENTIONS, command="warp", x=-150, y=-190))
    assert (path_of(session.record())["x"] / UNIT).tolist() == [-192, -192, -192, -150]
    assert session.record().tables["interventions"]["tick"].tolist() == [2]


def test_the_public_interface_gives_the_same_rows_as_shared_memory(engine, camera, monkeypatch):
    def fight(engine):
        session = engine.begin(EpisodeSetup(2))
        command(session, command="summon", kind="DoomImp")
        return play(session, 60, attack=1)

    direct = fight(engine)
    pixels = frames(camera, direct, [30])
    assert engine._game._reader.is_direct and engine._game._screen is not None and camera._game._screen is not None
    monkeypatch.setattr(ObjectReader, "_layout_holds", lambda self: False)
    assert content(fight(load_engine("vizdoom", FIRST_LEVEL))) == content(direct)
    monkeypatch.setattr("isoloom.engine_bridge.vizdoom.game.find_screen", lambda game, memory: None)
    assert np.array_equal(frames(engine.camera(engine.make_art(), SIZE), direct, [30]), pixels)


def test_events_tell_of_shots_hits_a_death_a_pickup_and_a_miss(engine):
    session = engine.begin(EpisodeSetup(3))
    command(session, command="summon", kind="Zombieman")
    victim = int(session.record().at("entities", 1)["entity_id"][-1])
    play(session, 100, attack=1)
    told = Timeline(engine, play(session, 30, move="forward"))
    (death,), world = told.events("death", target=victim), told.record.tables["world"]
    assert [told.state(victim, death.tick + later).dead for later in (0, 1)] == [0, 1]
    assert sum(hit.amount for hit in told.events("hit", target=victim)) >= 20  # Its health.
    shots = [shot.tick for shot in told.events("shot")]
    assert shots == np.flatnonzero(np.diff(world["bullets"]) < 0).tolist()
    assert [event.tick for event in told.events(["hit", "miss"])] == shots and told.events("miss")
    pickup = told.events("pickup")[0]
    assert told.state(pickup.target_id, pickup.tick).kind == "Clip"
    assert world["bullets"][pickup.tick + 1] > world["bullets"][pickup.tick]


def test_only_an_obstacle_blocks_and_not_starting_or_reversing(engine):
    session = engine.begin(EpisodeSetup(1))
    play(session, 8, move="forward", run=1)
    assert not Timeline(engine, play(session, 8, move="back")).events("blocked")
    record = play(session, 50, move="back")
    blocked, x = [event.tick for event in Timeline(engine, record).events("blocked")], path_of(record)["x"]
    assert blocked == list(range(blocked[0], record.ticks))
    assert x[blocked[0] - 1] - x[blocked[0]] > UNIT > np.ptp(x[blocked[0] + 3 :])


def test_after_the_player_dies_the_last_state_and_frame_repeat(engine, camera):
    session = engine.begin(EpisodeSetup(1))
    command(session, command="summon", kind="Cyberdemon", angle=180)
    record = play(session, 250, turn=1)
    (end,) = Timeline(engine, record).events("end")
    assert record.tables["world"]["over"].tolist() == [tick > end.tick for tick in range(252)]
    assert np.array_equal(*frames(camera, record, [end.tick, 251]))
    assert len(play(engine.begin(EpisodeSetup(1)), 2).tables["events"]) == 0


def test_a_record_that_does_not_replay_is_not_filmed(engine, camera):
    record = play(engine.begin(EpisodeSetup(1)), 6, move="forward")
    record.tables["actions"]["move"][2] = 0
    with pytest.raises(IsoloomError, match="differently the second time"):
        frames(camera, record, [5])


def test_another_version_of_the_game_is_not_filmed_with(engine):
    with pytest.raises(IsoloomError, match="another ViZDoom"):
        engine.camera(engine.make_art().replace(b'"1.', b'"0.'), SIZE)


def test_each_split_has_levels_of_its_own():
    engine = load_engine("vizdoom")
    pool = {level.map_id: level.split for level in engine.map_pool()}
    assert [list(pool.values()).count(split) for split in SPLITS] == [11, 2, 2]
    for split in SPLITS:
        assert [pool[map_id] for map_id in engine.begin(EpisodeSetup(9, split)).record().maps] == [split]


@pytest.mark.parametrize("level", ["map01", "deathmatch"])
def test_a_map_has_the_lines_that_vizdoom_reports(level, tmp_path, monkeypatch):
    import vizdoom

    monkeypatch.chdir(tmp_path)
    game = vizdoom.DoomGame()
    game.load_config(f"{vizdoom.scenarios_path}/{'deathmatch' if level == LEVELS[-1] else 'freedoom2'}.cfg")
    game.set_window_visible(False)
    game.set_audio_buffer_enabled(False)
    game.set_sectors_info_enabled(True)
    game.init()
    reported = [line for sector in game.get_state().sectors for line in sector.lines]
    game.close()
    ours = {tuple(line[:4]): line[4] for line in level_map(level, "train").cells[0].tolist()}
    theirs = {tuple(map(round, (line.x1, line.y1, line.x2, line.y2))): line.is_blocking for line in reported}
    assert ours.keys() == theirs.keys()
    assert {SPEC.vocabulary["barrier"][ours[ends]] for ends, blocks in theirs.items() if blocks} == {"wall"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rules": {"level": "map01"}}, "Did you mean 'levels'"),
        ({"rules": {"levels": ["map1"]}}, "Unknown level 'map1'"),
        ({"rules": {"levels": [["map01"]]}}, "Unknown level"),
        ({"rules": {"levels": []}}, "give a list of levels"),
        ({"rules": {"skill": 6}}, "from 1 to 5"),
        ({"rules": {"skill": True}}, "from 1 to 5"),
        ({"holdout_environment": "crypt"}, "no use for `holdout_environment`"),
    ],
)
def test_options_that_it_cannot_follow_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        load_engine("vizdoom", EngineOptions(**options))
