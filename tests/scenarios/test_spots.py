"""A search gives a place where the figure fits, or an error that names the limit."""

import pytest

from isoloom.scenarios import DIRECTIONS, scenario
from isoloom.scenarios.failures import NoMomentError
from support.staging import ARENA, episode_of, on_stage

SEARCHES = {
    "open": lambda stage: stage.spot_in_open(room=0),
    "wall": lambda stage: stage.spot_facing_wall(stage.random.choice(DIRECTIONS), cells=stage.random.uniform(0, 0.9)),
    "corner": lambda stage: stage.spot_in_corner(),
    "gap": lambda stage: stage.spot_at_gap(),
    "cliff": lambda stage: stage.spot_on_cliff_edge(cells=0, below=stage.random.random() < 0.5),
    "near": lambda stage: stage.spot_near(stage.spawn_hero(), 0.95),
    "out_of_sight": lambda stage: stage.spot_out_of_sight(stage.spawn_hero(), room=0),
    "cover": lambda stage: stage.spot_behind_cover("gnawer"),
}


@pytest.mark.parametrize("kind", ["mage", "elder_bark"])
@pytest.mark.parametrize("search", SEARCHES)
def test_a_narrow_and_a_wide_figure_fit_at_once_at_the_tightest_spots(search, kind):
    def act(stage):
        spot = SEARCHES[search](stage)
        actor = stage.spawn(kind, at=spot)
        stage.spawn_hero(at=stage.spot_in_open(room=0))
        return actor.x, actor.y, actor.radius, actor.distance_to(spot)

    for seed in range(4):
        (x, y, radius, moved), episode = on_stage(act, seed)
        (level,) = episode.record.maps.values()
        under = level.cells[(y - radius) // 64 : (y + radius - 1) // 64 + 1, (x - radius) // 64 :][
            :, : (x + radius - 1) // 64 - (x - radius) // 64 + 1
        ]
        assert episode.attempt == 0 and moved < 0.8
        assert not under["block"].any() and under["floor"].max() - under["floor"].min() <= 1


@pytest.mark.parametrize(
    ("search", "limit"),
    [
        (lambda stage: stage.spot_in_open(room=5, facing="se", ahead=10), "allows room=5, ahead=2 at most"),
        (lambda stage: stage.spot_near(stage.spawn_hero(), 0.3), "that takes 0.95 cells or more"),
        (lambda stage: stage.spot_behind_cover("ogre"), "no cover for the ogre. Cover leaves under 25%"),
        (lambda stage: stage.spawn("ogre", at=stage.spot_facing_wall("ne", 1).ahead(0.8)), "must be 0.38 cells from"),
    ],
)
def test_a_search_that_cannot_succeed_names_the_limit(search, limit):
    with pytest.raises(NoMomentError, match=limit):
        on_stage(lambda stage: (stage.draw_map(ARENA, "crypt"), search(stage)))


def test_a_spot_near_someone_is_not_beyond_a_shut_door():
    found = []

    @scenario(rules={"kinds": {"door": {"like": "door"}}})
    def corridor(stage):
        spots = stage.draw_map("#########\n#...#...#\n#..AD...#\n#...#...#\n#########")
        door, hero = stage.spawn("door", at=spots["D"]), stage.spawn_hero(at=spots["A"])
        found[:] = [{stage.spot_near(place, 2).x > door.x for _ in range(40)} for place in (hero, door)]
        return stage.ordinary_play()

    episode_of(corridor)
    assert found == [{False}, {False, True}]


def test_a_spot_out_of_sight_is_vacant():
    def act(stage):
        hero = stage.spawn_hero()
        return [stage.spawn("ogre", at=stage.spot_out_of_sight(hero, room=0)).id for _ in range(6)]

    assert [on_stage(act, seed)[1].attempt for seed in range(3)] == [0, 0, 0]
