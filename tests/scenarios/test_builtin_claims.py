"""Each built-in scenario's claim, recomputed from positions, state, inputs and maps. No test here reads an event."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from isoloom.engine_bridge.iso.declaration import VOCABULARY
from isoloom.scenarios.episodes import parse_stratum_label
from isoloom.scenarios.finding import built_in_names, find_scenario
from support.staging import episode_of, shared_engine, track

STEPS = dict(n=(-1, -1), ne=(0, -1), e=(1, -1), se=(1, 0), s=(1, 1), sw=(0, 1), w=(-1, 1), nw=(-1, 0))  # noqa: C408
KINDS, SKILLS = VOCABULARY["kind"], VOCABULARY["skill"]
MONSTERS = {"gnawer", "bone_guard", "spitter", "ogre", "hexer"}
BOSSES = {"meadow": "elder_bark", "crypt": "grave_warden", "caldera": "cinder_colossus"}
CLAIMS = {}


def claim(function):
    CLAIMS[function.__name__] = function
    return function


class Scene:
    """An episode without its events, around its first moment or segment."""

    def __init__(self, episode):
        tables = {name: rows for name, rows in episode.record.tables.items() if name != "events"}
        self.record, self.segments = replace(episode.record, tables=tables), episode.segments
        self.stratum = parse_stratum_label(episode.stratum)
        span = episode.moments[0] if episode.moments else episode.segments[0]
        self.start, self.end = span.start_tick, span.start_tick + span.ticks - 1
        self.subjects = getattr(span, "subjects", ())
        self.player = episode.segments[0].player
        self.map = self.record.maps[int(self.record.at("world", self.start)["map_id"][0])]
        self.rules = shared_engine().rules

    def path(self, entity):
        return track(self.record, entity, self.start, self.end + 1)

    def at(self, entity, tick):
        return track(self.record, entity, tick, tick + 1)[0]

    def kind(self, entity):
        return KINDS[self.at(entity, self.start)["kind"]]

    def radius(self, row):
        return int(self.rules.kinds["radius"][row["kind"]])

    def held(self, entity, tick):
        actions = self.record.at("actions", tick)
        return VOCABULARY["move"][actions["move"][actions["entity_id"] == entity][0]]

    def cells_under(self, row, dx=0, dy=0):
        x, y, radius = int(row["x"]) + dx, int(row["y"]) + dy, self.radius(row)
        corners = itertools.product((y - radius, y + radius - 1), (x - radius, x + radius - 1))
        return np.array([self.map.cells[down // 64, across // 64] for down, across in corners])

    def walled(self, row, dx, dy):
        return bool((self.cells_under(row, dx, dy)["block"] == 2).any())

    def bodies_at(self, row, dx, dy, tick):
        """The living others that this body would overlap after that step, before or after they take theirs."""
        return {
            int(other["entity_id"])
            for other in self.record.between("entities", tick, tick + 2)
            if other["entity_id"] != row["entity_id"] and other["hp"] > 0
            if max(abs(other["x"] - row["x"] - dx), abs(other["y"] - row["y"] - dy))
            < self.radius(row) + self.radius(other)
        }

    def step_of(self, row, direction):
        speed = int(self.rules.kinds["speed"][row["kind"]])
        dx, dy = STEPS[direction]
        length = round(speed / np.hypot(dx, dy))
        return dx * length, dy * length

    def stands_still(self, entity, tick):
        return place(self.at(entity, tick)) == place(self.at(entity, tick + 1))

    def on_screen(self, player, entity, tick):
        hero, other = self.at(player, tick), self.at(entity, tick)
        dx, dy = int(other["x"]) - int(hero["x"]), int(other["y"]) - int(hero["y"])
        return 0 <= 320 + (dx - dy) / 2 < 640 and 0 <= 280 + (dx + dy) / 4 - int(other["z"]) < 480

    def effects_of(self, owner, start=None):
        rows = self.record.between("effects", self.start if start is None else start, self.end + 1)
        return rows[rows["owner_id"] == owner]

    def population(self, tick):
        rows = self.record.at("entities", tick)
        return int(((rows["slot"] >= 4) & (rows["hp"] > 0) & (rows["kind"] != KINDS.index("wolf"))).sum())


def place(row):
    return int(row["x"]), int(row["y"])


@claim
def wall_push(scene):
    hero, direction = scene.at(0, scene.start), scene.stratum["direction"]
    dx, dy = scene.step_of(hero, direction)
    assert scene.kind(0) == scene.stratum["hero"] and scene.held(0, scene.start) == direction
    assert scene.stands_still(0, scene.start) and scene.walled(hero, dx, dy)
    assert not (dx and dy) or (scene.walled(hero, dx, 0) and scene.walled(hero, 0, dy))


@claim
def narrow_gap(scene):
    path, (dx, dy) = scene.path(0), STEPS[scene.stratum["direction"]]
    cells = dict.fromkeys((x // 64, y // 64) for x, y in map(place, path))
    blocks = scene.map.cells["block"]
    gaps = [(x, y) for x, y in cells if blocks[y + dx, x + dy] and blocks[y - dx, x - dy]]
    along = [(x - gaps[0][0] * 64 - 32) * dx + (y - gaps[0][1] * 64 - 32) * dy for x, y in map(place, path)]
    assert along[0] < -32 <= 32 <= along[-1]
    rightward = (int(path["y"][-1]) - int(path["y"][0])) * dx - (int(path["x"][-1]) - int(path["x"][0])) * dy
    assert np.sign(rightward) == {"centred": 0, "from_left": 1, "from_right": -1}[scene.stratum["approach"]]


@claim
def whiffed_attack(scene):
    hero, monster = scene.subjects
    effects = scene.effects_of(hero)
    basic = scene.rules.kinds["skills"][KINDS.index(scene.stratum["hero"])][1]
    assert scene.kind(monster) in MONSTERS and set(effects["kind"]) == {basic} and not effects["landed"].any()
    assert len(set(track(scene.record, monster)["hp"])) == 1
    has_moved = len(set(map(place, track(scene.record, monster)))) > 1
    assert has_moved == (scene.stratum["reason"] == "target_moved")


@claim
def stratified_skills(scene):
    button = int(scene.stratum["skill"][-1]) + 1
    skill = scene.rules.kinds["skills"][KINDS.index(scene.stratum["hero"])][button]
    facing, path, effects = VOCABULARY["direction"].index(scene.stratum["facing"]), scene.path(0), scene.effects_of(0)
    assert path["skill"][0] == 0 and set(path["skill"][1:]) == {skill} and set(path["facing"][1:]) == {facing}
    assert ((effects["kind"] == skill) & (effects["facing"] == facing) & (effects["age"] == 0)).any()


@claim
def corpse_traversal(scene):
    walker, corpse = map(scene.path, scene.subjects)
    assert KINDS[corpse["kind"][0]] == scene.stratum["corpse"] and not corpse["hp"].any() and scene.player == 0
    inside = np.maximum(abs(walker["x"] - corpse["x"]), abs(walker["y"] - corpse["y"])) <= scene.radius(corpse[0])
    assert not inside[0] and inside[1:-1].all() and inside.any() and not inside[-1]
    assert len({(b[0] - a[0], b[1] - a[1]) for a, b in itertools.pairwise(map(place, walker))}) == 1


@claim
def solo_movement(scene):
    assert set(scene.record.tables["entities"]["entity_id"]) == {0} and not len(scene.record.tables["effects"])
    assert (scene.kind(0), scene.map.environment) == (scene.stratum["hero"], scene.stratum["environment"])
    assert len(set(map(place, track(scene.record, 0, scene.start)))) > 20


@claim
def full_roster_combat(scene):
    stop = max(segment.start_tick + segment.ticks for segment in scene.segments)
    assert {segment.player for segment in scene.segments} == {0, 1, 2, 3}
    assert scene.map.environment == scene.stratum["environment"]
    assert np.median([scene.population(tick) for tick in range(scene.start, stop)]) == 16
    rows = scene.record.between("entities", scene.start, stop + 1)
    assert ((rows["damage"] > 0) & ((rows["slot"] < 4) | np.isin(rows["hit_by"], range(4)))).any()


@claim
def long_play(scene):
    assert scene.end - scene.start + 1 >= 60 * 30 and len(scene.record.players) == 4
    assert scene.record.between("world", scene.start, scene.end + 1)["tick"].tolist() == [
        *range(scene.start, scene.end + 1)
    ]
    assert np.median([scene.population(tick) for tick in range(scene.start, scene.end, 30)]) == 16
    assert not len(scene.record.tables["interventions"])


@claim
def behind_cover(scene):
    """test_visibility.py counts its pixels."""
    (walker,), path = scene.subjects, scene.path(scene.subjects[0])
    assert (walker == scene.player) == (scene.stratum["figure"] == "own_hero")
    assert (scene.kind(walker) in MONSTERS) == (scene.stratum["figure"] == "monster")
    standing = np.count_nonzero((np.diff(path["x"]) == 0) & (np.diff(path["y"]) == 0))
    assert standing >= 8 if scene.stratum["then"] == "waits" else standing == 0
    assert all(scene.on_screen(scene.player, walker, tick) for tick in path["tick"])


@claim
def boss_portal(scene):
    everyone = scene.record.at("entities", 0)
    boss = int(everyone["entity_id"][everyone["kind"] == KINDS.index(BOSSES[scene.stratum["environment"]])][0])
    before, after = (scene.record.at("world", tick)[0] for tick in (scene.end - 1, scene.end))
    portal = [VOCABULARY["portal"][world["portal"]] for world in (before, after)]
    phase, last = scene.stratum["phase"], scene.at(scene.subjects[-1], scene.end)
    if phase == "fight":
        assert last["slot"] < 4 and last["damage"] > 0 and scene.at(boss, scene.end - 1)["hp"] > 0
        assert scene.effects_of(boss)["landed"].any()
    elif phase == "boss_death":
        assert scene.at(boss, scene.end - 1)["hp"] > 0 == scene.at(boss, scene.end)["hp"]
    elif phase == "portal_opening":
        assert portal == ["opening", "open"] and SKILLS.index("portal") in scene.effects_of(boss)["kind"]
    elif phase == "entry":
        gate = scene.effects_of(boss)[scene.effects_of(boss)["kind"] == SKILLS.index("portal")][-1]
        assert portal == ["open", "entered"] and np.abs(np.subtract(place(last), place(gate))).max() <= 40
    else:
        assert after["map_id"] == scene.map.next_map_id != before["map_id"] and after["area"] == before["area"] + 1


@claim
def cliff_edge(scene):
    hero, direction = scene.at(0, scene.start), scene.stratum["direction"]
    ahead = scene.cells_under(hero, *scene.step_of(hero, direction))
    rise = ahead["floor"].astype(int) - int(scene.cells_under(hero)["floor"][0])
    assert scene.held(0, scene.start) == direction and scene.stands_still(0, scene.start) and not ahead["block"].any()
    assert rise.min() <= -2 if scene.stratum["side"] == "top" else rise.max() >= 2


@claim
def corner_trap(scene):
    tick, (corner_x, corner_y) = scene.end - 1, STEPS[scene.stratum["corner"]]
    hero = scene.at(0, tick)
    dx, dy = scene.step_of(hero, scene.held(0, tick))
    assert scene.walled(hero, 32 * corner_x, 0) and scene.walled(hero, 0, 32 * corner_y)
    assert (np.sign(dx), np.sign(dy)) == (-corner_x, -corner_y) and scene.stands_still(0, tick)
    assert scene.bodies_at(hero, dx, 0, tick) and scene.bodies_at(hero, 0, dy, tick)


@claim
def crowd_jam(scene):
    assert len(scene.subjects) >= 3
    for monster in scene.subjects:
        row = scene.at(monster, scene.start)
        assert scene.kind(monster) in MONSTERS and scene.stands_still(monster, scene.start)
        assert scene.bodies_at(row, *scene.step_of(row, scene.held(monster, scene.start)), scene.start)


@claim
def shot_into_wall(scene):
    *flight, burst = scene.effects_of(0)
    dx, dy = STEPS[scene.stratum["direction"]]
    length = round(scene.rules.skills["speed"][burst["kind"]] / np.hypot(dx, dy))
    assert burst["fade"] == 1 and place(burst) == place(flight[-1]) != place(flight[0]) and not burst["landed"]
    assert scene.map.cells["block"][(burst["y"] + dy * length) // 64, (burst["x"] + dx * length) // 64] == 2


@claim
def knockback_into_wall(scene):
    thrown, (dx, dy) = scene.subjects[1], STEPS[scene.stratum["direction"]]
    last = scene.at(thrown, scene.end - 1)
    assert (scene.kind(thrown) in MONSTERS) == (scene.stratum["victim"] == "monster")
    assert scene.path(thrown)["damage"][1] > 0 and last["knockback"] > 0
    assert scene.stands_still(thrown, scene.end - 1) and scene.walled(last, 14 * dx, 14 * dy)


@claim
def simultaneous_kills(scene):
    victims = [scene.path(victim)[-2:] for victim in scene.subjects[1:]]
    assert len(victims) == int(scene.stratum["victims"])
    assert all(before["hp"] > 0 == after["hp"] and after["hit_by"] == 0 for before, after in victims)
    assert {SKILLS[kind] for kind in scene.effects_of(0)["kind"]} == {scene.stratum["skill"]}


@claim
def death_and_respawn(scene):
    path = scene.path(0)
    assert path["hp"][0] > 0 and not path["hp"][1:-1].any() and path["hp"][-1] == path["max_hp"][-1]
    assert scene.kind(int(path["hit_by"][1])) in MONSTERS


@claim
def offscreen_fight(scene):
    assert {scene.kind(fighter) for fighter in scene.subjects} == set(scene.stratum.values())
    assert scene.at(scene.subjects[1], scene.end)["damage"] > 0
    for fighter, tick in itertools.product(scene.subjects, range(scene.start, scene.end + 1)):
        assert not scene.on_screen(0, fighter, tick)


@claim
def leave_and_return(scene):
    (monster,), path = scene.subjects, scene.path(scene.subjects[0])
    assert scene.on_screen(0, monster, scene.start) and scene.on_screen(0, monster, scene.end)
    if scene.stratum["change"] == "killed":
        changes = path["tick"][1:][np.diff(path["hp"]) != 0]
        assert path["hp"][0] > 0 == path["hp"][-1]
    else:
        changes = path["tick"][1:][(np.diff(path["x"]) != 0) | (np.diff(path["y"]) != 0)]
        assert np.hypot(*np.subtract(place(path[0]), place(path[-1]))) > 48
    assert not any(scene.on_screen(0, monster, tick) for tick in changes)


@claim
def two_witnesses(scene):
    victim = scene.at(scene.subjects[1], scene.end)
    assert victim["damage"] > 0 and (victim["hp"] == 0) == (scene.stratum["event"] == "death")
    assert [(one.player, one.start_tick) for one in scene.segments] == [
        (one, scene.segments[0].start_tick) for one in (0, 1)
    ]
    assert all(scene.on_screen(player, subject, scene.end) for player in (0, 1) for subject in scene.subjects)


@claim
def barrel_chain(scene):
    kegs = [scene.at(keg, scene.end) for keg in scene.subjects]
    assert len(kegs) == int(scene.stratum["barrels"]) and not any(keg["hp"] for keg in kegs)
    assert [keg["hit_by"] for keg in kegs] == [scene.player, *scene.subjects[:-1]]
    assert set(np.diff([keg["died_at"] for keg in kegs])) == {7} and kegs[0]["died_at"] == scene.start + 1
    assert set(scene.record.between("effects", scene.start, scene.end + 1)["owner_id"]) >= set(scene.subjects)


def only_change(scene):
    """The tick of the first state that shows it."""
    path = scene.path(scene.subjects[0])
    (tick,) = path["tick"][1:][np.diff(path["hp"] > 0)]
    assert (path["hp"][-1] > 0) == (scene.stratum["change"] == "shut")
    assert np.count_nonzero(scene.map.cells["block"][path["y"][0] // 64 - 1 :, path["x"][0] // 64 - 1 :][:3, :3]) >= 2
    return tick


@claim
def door_seen_again(scene):
    seen = [scene.on_screen(0, scene.subjects[0], tick) for tick in range(only_change(scene), scene.end + 1)]
    assert seen[0] and not all(seen) and seen[-1]


@claim
def changed_by_another(scene):
    (thing,), tick = scene.subjects, only_change(scene)
    assert [scene.on_screen(1, thing, each) for each in (scene.start, tick, scene.end)] == [True, False, True]
    assert scene.on_screen(0, thing, tick) and {one.player for one in scene.segments} == {0, 1}


@claim
def close_quarters(scene):
    bodies = scene.record.at("entities", scene.start)
    assert max(np.ptp(bodies["x"]), np.ptp(bodies["y"])) < 8 * 64
    actions = scene.record.between("actions", scene.start, scene.end)
    assert np.mean(np.diff(actions["move"][actions["entity_id"] == scene.player].astype(int)) != 0) > 0.2


def test_close_quarters_has_a_crowd_wherever_there_is_room():
    declared = find_scenario("close_quarters")
    episodes = [episode_of(declared, seed, stratum=stratum) for seed, stratum in enumerate(declared.cells() * 5)]
    assert np.median([len(episode.record.at("entities", 0)) for episode in episodes]) >= 6


@pytest.mark.parametrize("name", built_in_names())
def test_the_claim_holds_in_every_stratum(name):
    declared = find_scenario(name)
    strata = declared.cells()
    for seed, stratum in enumerate(strata * (1 if name == "long_play" else max(1, 30 // len(strata)))):
        CLAIMS[name](Scene(episode_of(declared, seed, stratum=stratum)))
