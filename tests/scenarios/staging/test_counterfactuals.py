import numpy as np
import pytest

import support.painting_engine  # noqa: F401
from isoloom.engine_bridge.iso.declaration import MOVES
from isoloom.scenarios import scenario
from isoloom.scenarios.failures import NoMomentError, ScenarioError
from isoloom.scenarios.finding import find_scenario
from support.painting_engine import SCENARIO
from support.staging import ARENA, episode_of, on_stage, play, shared_engine, track


def walker(stage):
    stage.bystanders(0)
    return stage.spawn_hero("archer", at=stage.draw_map(ARENA)["A"])


def same_rows(one, other, start, stop, tables=("world", "entities", "effects", "actions", "events")):
    return all(
        one.between(name, start, stop).tobytes() == other.between(name, start, stop).tobytes() for name in tables
    )


def test_a_what_if_gives_the_other_future_and_records_nothing():
    def late_start(stage, asks):
        player = walker(stage)
        stage.run(ticks=1)
        start = stage.tick
        player.hold("se")
        stage.run(ticks=10)
        inputs = (
            {},
            {"move": "sw"},
            {"delay": 3},
            {"inputs": lambda tick: {"move": "nw"} if tick < start + 2 else None},
        )
        futures = [stage.what_if(start, player, **other).state(player) for other in inputs * asks]
        return [(future.x - 480, future.y - 480) for future in futures]

    moved, asked = on_stage(lambda stage: late_start(stage, 1))
    _, unasked = on_stage(lambda stage: late_start(stage, 0))
    assert moved == [(0, 0), (0, 100), (70, 0), (60, 0)]
    assert same_rows(asked.record, unasked.record, 0, 10**6)


def test_a_what_if_that_changes_nothing_repeats_the_record_with_its_spawns():
    def act(stage):
        player = walker(stage)
        player.fight("aggressive")
        stage.run(ticks=5)
        stage.spawn("gnawer").fight()
        stage.run(ticks=60)
        return stage.what_if(3, player, lambda tick: None).record, stage.record

    (again, record), _ = on_stage(act)
    assert len(record.tables["interventions"]) and same_rows(again, record, 0, 10**6)


@pytest.mark.parametrize("name", ["wall_push", "two_witnesses", "full_roster_combat", "boss_portal", SCENARIO])
def test_branches_share_the_past_and_differ_by_one_players_input(name):
    declared = find_scenario(name)
    for seed, stratum in enumerate(declared.cells()[::-4]):
        parent, *branches = play(declared, seed, stratum=stratum, split="val", forks=2).episodes
        assert len(branches) == 2 and len({parent.episode_id, *(branch.episode_id for branch in branches)}) == 3
        assert sum(len(one.segments) for one in (parent, *branches)) == declared.segments_per_episode(forks=2)
        for branch in branches:
            fork, (moment,) = branch.fork_tick, branch.moments
            parted = moment.start_tick + moment.ticks - 1
            assert (branch.parent_id, branch.split, moment.label, moment.start_tick) == (
                parent.episode_id,
                "val",
                "fork",
                fork,
            )
            assert same_rows(parent.record, branch.record, 0, fork, parent.record.tables)
            assert same_rows(parent.record, branch.record, 0, parted, ["entities"])
            assert not same_rows(parent.record, branch.record, parted, parted + 1, ["entities"])
            for own, its in zip(parent.segments, branch.segments, strict=False):
                assert (own.player, own.start_tick) == (its.player, its.start_tick)
                assert its.start_tick <= fork < parted < its.start_tick + its.ticks <= branch.record.ticks
            for other in set(parent.record.players) - {branch.fork_player}:
                own, its = (one.record.between("actions", fork, branch.record.ticks) for one in (parent, branch))
                assert np.array_equal(own[own["entity_id"] == other], its[its["entity_id"] == other])


def test_a_branch_replays_from_its_own_actions():
    declared = find_scenario("stratified_skills")
    record = play(declared, stratum=declared.cells()[50], forks=1).episodes[1].record
    session = shared_engine().restore(record, 0)
    for tick in range(record.ticks):
        session.step(record.at("actions", tick))
    assert same_rows(session.record(), record, 0, 10**6)


def test_an_author_chooses_the_futures():
    @scenario(forks=2)
    def crossroads(stage):
        player, start = walker(stage), stage.tick
        player.hold("se")
        stage.run(ticks=6)
        stage.fork(start, player, move="sw")
        stage.fork(start, player, move="ne")
        return stage.moment(start + 4, subjects=player)

    parent, *branches = play(crossroads).episodes
    for branch, move, dy in zip(branches, ("sw", "ne"), (10, -10), strict=True):
        assert set(np.diff(track(branch.record, 0, branch.fork_tick)["y"])) == {dy}
        assert MOVES[branch.record.at("actions", branch.fork_tick)["move"][0]] == move
        assert parent.segments[0].start_tick <= branch.fork_tick


def forking(stage, spawns=False, **other):
    player, start = walker(stage), stage.tick
    player.hold("se")
    stage.run(ticks=3)
    if spawns:
        stage.spawn("ogre")
    stage.fork(start, player, **other)
    return stage.moment(start, subjects=player)


def test_a_fork_that_changes_nothing_is_rejected():
    with pytest.raises(NoMomentError, match="a fork changed nothing"):
        play(scenario(forks=1)(lambda stage: forking(stage, move="se")))


@pytest.mark.parametrize(
    ("forks", "details", "message"),
    [
        (0, {"move": "n"}, r"@scenario\(forks=1\)"),
        (1, {"move": "north"}, "Unknown move 'north'"),
        (1, {"mvoe": "n"}, "Did you mean 'move'"),
        (1, {"move": "n", "delay": 2}, "one kind of other input"),
        (1, {"inputs": lambda tick: "n"}, "An input is a dict"),
        (1, {"move": "n", "spawns": True}, "Fork after the last"),
    ],
)
def test_a_bad_fork_is_explained(forks, details, message):
    with pytest.raises(ScenarioError, match=message):
        play(scenario(forks=forks)(lambda stage: forking(stage, **details)))


def test_an_engine_that_cannot_restore_says_so():
    declared = find_scenario(SCENARIO)
    with pytest.raises(ScenarioError, match="cannot restore a past tick"):
        episode_of(declared, stratum=declared.cells()[0], forks=1, engine=shared_engine("painting-film-only"))
