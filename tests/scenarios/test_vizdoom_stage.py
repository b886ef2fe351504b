"""The ViZDoom stage and its built-in scenarios, checked against the recorded rows."""

import cmath
import math

import numpy as np
import pytest

from isoloom.engine_bridge.registry import load_engine
from isoloom.scenarios import scenario
from isoloom.scenarios.episodes import EpisodeRequest
from isoloom.scenarios.failures import ScenarioError
from isoloom.scenarios.finding import find_scenario
from isoloom.scenarios.playing import play_episode
from isoloom.scenarios.staging.timeline import Timeline
from isoloom.scenarios.vizdoom import MONSTERS, WEAPONS, Place
from support.small_datasets import run_cli

pytest.importorskip("vizdoom")

HEADINGS = {"forward": 1, "left": 1j, "back": -1, "right": -1j}


@pytest.fixture(scope="module")
def engine():
    return load_engine("vizdoom")


def episodes(engine, name):
    found = find_scenario(name)
    for seed, stratum in enumerate(found.cells()):
        (episode,) = play_episode(engine, found, EpisodeRequest(seed, stratum)).episodes
        assert episode.segments[0].start_tick > episode.record.tables["interventions"]["tick"].max()
        yield stratum, episode.moments[0], Timeline(engine, episode.record)


def point(state):
    return complex(state.x, state.y) / 65536


def facing(state):
    return cmath.rect(1, math.tau * state.angle / 2**32)


def perform(engine, function):
    return play_episode(engine, scenario(engine="vizdoom", name="case")(function), EpisodeRequest(4)).episodes[0]


def test_a_wall_push_holds_its_key_beside_a_wall_and_gets_nowhere(engine):
    levels = set()
    for stratum, moment, told in episodes(engine, "vizdoom_wall_push"):
        start, end = moment.start_tick, moment.start_tick + moment.ticks - 1
        key = {"move" if stratum["key"] in ("forward", "back") else "strafe": stratum["key"]}
        assert set(range(start, end)) <= set(told.rows("actions", run=stratum["pace"] == "run", **key)["tick"])
        first, last = told.state(0, start + 1), told.state(0, end)
        ((level_id, level),) = told.record.maps.items()
        walls = level.cells[level.cells["barrier"] == engine.spec.vocabulary["barrier"].index("wall")]
        ends = [walls[f"x{end}"] + 1j * walls[f"y{end}"].astype(float) for end in "12"]
        on_walls = np.linspace(*ends, 200).ravel()
        nearest = on_walls[np.abs(on_walls - point(last)).argmin()] - point(last)
        assert abs(nearest) < 26
        # Free, it would cover over 15 units in this time from a standstill.
        assert ((point(last) - point(first)) / (facing(last) * HEADINGS[stratum["key"]])).real < 15
        levels.add(level_id)
    assert len(levels) > 3


def test_a_missed_shot_spends_ammunition_and_passes_a_visible_monster_on_its_side(engine):
    kinds = set()
    for stratum, moment, told in episodes(engine, "vizdoom_missed_shot"):
        end = moment.start_tick + moment.ticks - 1
        before, after = told.record.tables["world"][[moment.start_tick, end]]
        assert engine.spec.vocabulary["slot"][after["weapon"]] == stratum["weapon"]
        assert after["bullets"] + after["shells"] < before["bullets"] + before["shells"]
        assert after["damage_dealt"] == before["damage_dealt"]
        me, monster = (told.state(subject, end) for subject in moment.subjects)
        assert monster.visible and monster.category == "Monster" and not monster.dead
        assert (((point(monster) - point(me)) / facing(me)).imag < 0) == (stratum["side"] == "left")
        kinds.add(monster.kind)
    assert len(kinds) > 1


@pytest.mark.parametrize(
    "kind", ["ExplosiveBarrel", "Medikit", *(pytest.param(kind, marks=pytest.mark.slow) for kind in MONSTERS)]
)
def test_what_is_spawned_stands_where_and_faces_as_asked(engine, kind):
    def case(stage):
        spot = stage.spot_in_open(ahead=260)
        stage.place(spot.turned(40))
        wanted = spot.ahead(200).turned(75)
        found = stage.where(stage.spawn(kind, wanted))
        assert found.distance_to(wanted) < 1.5 and abs(found.bearing_to(wanted.ahead(1e6))) < 1
        assert stage.where().distance_to(spot) < 1.5 and stage.where().angle == pytest.approx(
            spot.turned(40).angle, 1e-3
        )
        return stage.ordinary_play()

    assert perform(engine, case).segments[0].start_tick == 2


@pytest.mark.parametrize("weapon", WEAPONS)
def test_an_armed_player_can_fire_that_weapon(engine, weapon):
    def case(stage):
        stage.place(stage.spot_in_open(ahead=300))
        stage.arm(weapon)
        stage.hold(attack=True)
        shot = stage.run_until("shot", ticks=12)
        stage.hold()
        return shot

    episode = perform(engine, case)
    held = episode.record.tables["world"]["weapon"][episode.moments[0].start_tick]
    assert engine.spec.vocabulary["slot"][held] == weapon


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda stage: stage.hold("forwards"), "Did you mean 'forward'"),
        (lambda stage: stage.hold(turn=math.nan), "give a finite number"),
        (lambda stage: stage.place((1, 2)), "Expected a Place"),
        (lambda stage: stage.place(Place(1e9, 0)), "from -32,000 to 32,000"),
        (lambda stage: stage.spawn("Demon; quit", stage.where()), "Unknown kind that can be spawned"),
        (lambda stage: stage.where().distance_to(stage.player), "Expected a Place"),
        (lambda stage: stage.hold(atack=True), "Did you mean 'attack'"),
        (lambda stage: stage.arm("sword"), "Unknown weapon"),
        (lambda stage: stage.aim(10**6), "is not in the world"),
        (lambda stage: stage.run(ticks=2) or stage.what_if(0, stage.player), "cannot"),
    ],
)
def test_a_mistake_is_named(engine, mistake, message):
    with pytest.raises(ScenarioError, match=message):
        perform(engine, mistake)


def test_the_scenarios_are_listed_and_can_be_previewed(tmp_path):
    listed = {one["name"]: one["engine"] for one in run_cli("scenario", "list", "--json").json["scenarios"]}
    assert listed["vizdoom_wall_push"] == listed["vizdoom_missed_shot"] == listed["vizdoom_play"] == "vizdoom"
    run_cli("scenario", "preview", "vizdoom_missed_shot", "--episodes", 1, "--out", tmp_path / "sheet.png")
    assert (tmp_path / "sheet.png").stat().st_size > 50_000


@pytest.mark.slow
@pytest.mark.parametrize("name", ["vizdoom_wall_push", "vizdoom_missed_shot"])
def test_a_built_in_scenario_passes_its_strict_check(name):
    assert run_cli("scenario", "check", name, "--strict", "--json").json["deterministic"]
