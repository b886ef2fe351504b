"""Attempts, moments and segments, on the painting engine: none of it needs the isometric one."""

import collections
import pickle

import pytest

import support.painting_engine  # noqa: F401
from isoloom.scenarios import scenario
from isoloom.scenarios.episodes import MAX_ATTEMPTS
from isoloom.scenarios.failures import NoMomentError, ScenarioError
from isoloom.scenarios.tools.checking import content_digest
from support.staging import episode_of, play


def painting(**options):
    return scenario(engine="painting", **options)


@painting()
def short_moment(stage):
    stage.run(ticks=41)
    return stage.moment(37, subjects=0, kind="late").measure(size=2)


def test_a_moment_falls_at_every_offset_that_holds_it_about_equally_often():
    episodes = [episode_of(short_moment, seed, segment_ticks=12) for seed in range(200)]
    starts = collections.Counter(episode.segments[0].start_tick for episode in episodes)
    assert sorted(starts) == [30, 32, 34, 36] and min(starts.values()) > 30
    assert all(episode.record.ticks == max(41, episode.segments[0].start_tick + 12) for episode in episodes)
    moment = episodes[0].moments[0]
    assert (moment.label, moment.start_tick, moment.ticks, moment.measurements) == ("late", 37, 5, {"size": 2.0})


@pytest.mark.parametrize(("start", "end", "fits"), [(10, 17, True), (11, 17, True), (11, 18, False), (10, 18, False)])
def test_a_moment_too_long_for_its_segment_says_so(start, end, fits):
    @painting()
    def spanning(stage):
        stage.run(ticks=20)
        return stage.moment(start, end)

    if fits:
        assert episode_of(spanning, segment_ticks=8).segments[0].start_tick == 10
    else:
        with pytest.raises(
            NoMomentError, match=f"too long for a segment of 8 ticks. The moment lasts {end - start + 1}"
        ):
            play(spanning, segment_ticks=8)


def test_several_windows_never_overlap_and_views_of_one_form_a_group():
    @painting(windows=3, views=2)
    def crowded(stage):
        stage.run(ticks=60)
        return (stage.moment(tick, tick + 1) for tick in range(10, 55))

    for seed in range(20):
        episode = episode_of(crowded, seed, segment_ticks=8)
        groups = collections.defaultdict(list)
        for segment in episode.segments:
            groups[segment.group_id, segment.moment_id, segment.start_tick].append(segment.player)
        assert list(groups.values()) == [[0, 1]] * 3 and len({one.segment_id for one in episode.segments}) == 6
        assert len({tick for _, _, start in groups for tick in range(start, start + 8)}) == 24


@pytest.mark.parametrize(("ticks", "starts"), [(0, [0, 8]), (37, [20, 28])])
def test_ordinary_play_tiles_the_end_and_has_no_moments(ticks, starts):
    @painting(windows=2)
    def ordinary(stage):
        stage.run(ticks=ticks)
        return stage.ordinary_play()

    episode = episode_of(ordinary, segment_ticks=8)
    assert [(one.start_tick, one.moment_id) for one in episode.segments] == [(start, None) for start in starts]
    assert episode.moments == () and episode.record.ticks == max(ticks, 16)


def test_rejections_are_counted_by_cause_even_under_an_authors_except():
    causes = []

    @painting()
    def picky(stage):
        roll = stage.random.random()
        if roll < 0.9:
            causes.append("low" if roll < 0.5 else "its moment did not happen")
        try:
            stage.require(roll >= 0.5, "low")
        except Exception:
            pytest.fail("A rejection was caught.")
        return [] if roll < 0.9 else stage.moment(0)

    played = play(picky, seed=4)
    assert played.rejections == collections.Counter(causes) and played.episodes[0].attempt == len(causes) > 2


def test_a_scenario_rigged_never_to_show_its_moment_stops_and_names_the_stratum():
    @painting(strata={"side": ["left", "right"]})
    def rigged(stage, side):
        stage.run(ticks=3)
        return stage.events("met", source=1)

    with pytest.raises(NoMomentError, match="scenario rigged, stratum side=right, seed 7") as raised:
        play(rigged, 7, stratum={"side": "right"})
    copied = pickle.loads(pickle.dumps(raised.value))
    assert (copied.stratum, copied.rejections) == ("side=right", {"its moment did not happen": MAX_ATTEMPTS})


def test_an_episode_follows_from_its_request_alone():
    @painting()
    def greedy(stage, lengths=[5, 9]):  # noqa: B006
        stage.run(ticks=lengths.pop())
        return stage.moment(0)

    first, other, again = (content_digest(play(greedy, seed)) for seed in (1, 2, 1))
    assert first == again != other


def test_keeping_fewer_segments_drops_later_moments_and_branches():
    @painting(windows=2, views=2)
    def twice(stage):
        stage.run(ticks=60)
        return stage.moment(20, 21), stage.moment(50, 51)

    played = play(twice, segment_ticks=8, forks=1)
    shapes = {
        count: [(len(one.segments), len(one.moments)) for one in played.keep(count).episodes] for count in (1, 4, 5)
    }
    assert shapes == {1: [(1, 1)], 4: [(4, 2)], 5: [(4, 2), (1, 1)]}


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda stage: 3, "returns moments.* not int"),
        (lambda stage: None, "it returned None"),
        (lambda stage: stage.moment(0, 5), "end by the current tick, 0"),
        (lambda stage: stage.moment(0, subjects=9), "no entity in the episode has that id"),
        (lambda stage: stage.moment(0).seen_by(3), "fewer than 3 players see its moment"),
        (lambda stage: stage.moment(0).viewed_from(5), "entity 5 is no player"),
        (lambda stage: stage.moment(0).measure(size=float("nan")), "finite number"),
        (lambda stage: stage.events("blockd"), "Did you mean 'blocked'"),
        (lambda stage: stage.events(sauce=1), "column of events 'sauce'"),
        (lambda stage: stage.run(), "either seconds= or ticks="),
        (lambda stage: stage.run(-1), "seconds is -1"),
        (lambda stage: stage.run(seconds=10**8), "past its limit of 20,000 ticks"),
        (lambda stage: stage.step([1]), "rows of the actions table"),
        (lambda stage: stage.run_untill("met"), "Did you mean 'run_until'"),
        (lambda stage: exit(), "SystemExit"),
        (lambda stage: stage.require(lambda: False), "is a function, which is always true"),
        (lambda stage: stage.require(hit.amount for hit in []), "is a generator, which is always true"),
        (lambda stage: stage.require("it missed", False), "then its cause as text"),
        (lambda stage: stage.require(False, cause="it missed"), "100 × it missed"),
        (lambda stage: stage.run_until(stage.tick > 3), "or a function such as"),
        (lambda stage: stage.run_until(lambda: stage.events), "is a function, which is always true"),
        (lambda stage: setattr(stage, "split", "test"), "split can only be read"),
        (lambda stage: setattr(stage, "segment_ticks", 64), "segment_ticks can only be read"),
        (lambda stage: setattr(stage, "run", 3), "run is called, not assigned"),
    ],
)
def test_a_slip_is_named_with_the_authors_file(act, message):
    with pytest.raises(ScenarioError, match=rf"(?s)test_playing\.py, line \d+: .*{message}"):
        play(painting()(act))


@pytest.mark.parametrize("ticks", [0, 7])
def test_an_endless_scenario_hits_its_tick_limit(ticks):
    @painting(tick_limit=300)
    def endless(stage):
        while True:
            stage.run(ticks=ticks)

    with pytest.raises(ScenarioError, match=r"past its limit of 300 ticks.*\n +stage.run\(ticks=ticks\)"):
        play(endless)


def test_subjects_may_be_given_one_by_one_or_in_lists():
    about = painting()(lambda stage: stage.moment(0).about([1, 0], 1).viewed_from([1]))
    episode = episode_of(about)
    assert (episode.moments[0].subjects, episode.segments[0].player) == ((1, 0), 1)
