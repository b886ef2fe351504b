import asyncio
import json
import shutil
from dataclasses import replace

import duckdb
import pytest

from isoloom.datasets.reader import open_dataset
from isoloom.datasets.storage.shard_writer import ShardWriter
from isoloom.engine_bridge.errors import InputError, IsoloomError
from isoloom.engine_bridge.protocol import EngineOptions
from isoloom.pipeline.serving.server import open_server
from support.s3_server import SECRET_KEY
from support.served import (
    UNHURRIED,
    entity,
    example_bot,
    in_event_loop,
    in_step_with_bots,
    served_with,
    settings_for,
)
from support.small_datasets import run_cli

NAME = '<b>=1+1"\\ 李'


def query(data, text):
    tables = {name: f"'{data}/{name}/*.parquet'" for name in ("episodes", "actions", "events", "moments", "segments")}
    return duckdb.sql(text.format(**tables)).fetchall()


async def play_briefly(data, ticks=70, **changes):
    """A person walks, in a match that the server's end cuts short. Returns the last state that they saw."""
    async with served_with(record=str(data), **changes) as served:
        (person,) = await served.start_match(NAME)
        await person.hold("down")
        return await served.play(ticks, person)


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    data = tmp_path_factory.mktemp("played") / "data"
    return data, asyncio.run(play_briefly(data))


@pytest.fixture
def played_copy(played, tmp_path):
    return shutil.copytree(played[0], tmp_path / "data")


@in_event_loop
async def test_bots_play_through_boss_portal_and_next_area_and_the_recording_is_an_ordinary_dataset(tmp_path):
    def until_well_into_the_next_area(match):
        for _ in in_step_with_bots(match):
            if match.latest.state.world["area"][0]:
                match.ticks = min(match.ticks, match.latest.number + 64)
            yield

    data, play = tmp_path / "data", example_bot()
    settings = settings_for(record=str(data), limits=replace(UNHURRIED, messages_a_second=1e6))
    async with open_server(settings, until_well_into_the_next_area) as server:
        bots = []
        for hero_class in ("mage", "archer", "brawler", "conjurer"):
            bots.append(asyncio.create_task(play(server.url, hero_class, hero_class, start=False)))
            while len(server.lobby._waiting) < len(bots) < 4:
                await asyncio.sleep(0.01)
        over, *_ = await asyncio.gather(*bots)

    assert over["area"] == 1 and [player["played_by"] for player in over["players"]] == ["bot"] * 4
    story = "SELECT kind::text FROM {events} WHERE kind::text SIMILAR TO 'portal.*|arrived' ORDER BY tick"
    assert [kind for (kind,) in query(data, story)] == [
        *("portal_opening", "portal_opened", "portal_entered"),
        *["arrived"] * 4,
    ]
    assert query(data, "SELECT ticks, len(map_ids), stratum FROM {episodes}") == [
        (over["ticks"], 2, "players=bot,learned=none")
    ]
    assert query(data, "SELECT DISTINCT driver FROM {actions} WHERE entity_id < 4") == [("callback",)]
    run_cli("verify", data, "--replay", "--workers", 0)
    run_cli("tokenize", data, "--workers", 0)
    run_cli("audit", data, "--check", "--workers", 0)
    assert run_cli("info", data, "--json").json["segments"] == 4 * (over["ticks"] // 32)


def test_a_recording_holds_what_the_player_saw_and_says_who_played(played):
    data, seen = played
    (episode,) = open_dataset(data).episodes()
    rows = episode.record().at("entities", seen["tick"])
    assert rows[["entity_id", "x", "y", "hp"]].tolist() == [
        (one["id"], one["x"], one["y"], one["hp"]) for one in seen["entities"]
    ]
    assert entity(seen, 0)["facing"] == "s"
    inputs = "SELECT DISTINCT entity_id, move FROM {actions} WHERE driver = 'human'"
    assert query(data, inputs) == [(0, "s")]
    seats = [json.loads(text) for (text,) in query(data, "SELECT measurements FROM {moments} ORDER BY subjects")]
    assert [seat["played_by"] for seat in seats] == ["human", "companion", "companion", "companion"]
    assert seats[0]["name"] == NAME
    assert query(data, "SELECT player, start_tick FROM {segments} WHERE start_tick < 64") == [(0, 0), (0, 32)]
    assert episode.clip(0, 1, 0, frames=True).frames.any()


@in_event_loop
async def test_the_buttons_that_are_stored_are_those_that_were_pressed_and_at_their_ticks(tmp_path):
    presses = {0: "skill_1", 2: "attack", 30: "skill_1", 31: "skill_2", 70: "attack"}
    async with served_with(record=str(tmp_path / "data")) as served:
        (person,) = await served.start_match("Ada")
        for tick in range(100):
            if tick in presses:
                await person.hold(presses[tick])
                await person.hold()
            state = await served.play(1, person)
            if tick == 29:
                assert state["players"][0]["cooldowns"][0] > 0
    stored = "SELECT tick, button FROM {actions} WHERE driver = 'human' AND button != 'none'"
    assert dict(query(tmp_path / "data", stored)) == presses
    run_cli("verify", tmp_path / "data", "--replay", "--workers", 0)


@in_event_loop
async def test_nothing_that_a_stand_in_did_is_shown_or_stored_as_the_persons(tmp_path):
    data = tmp_path / "data"
    async with served_with(record=str(data)) as served:
        ada, grace = await served.start_match("Ada", "Grace")
        await served.play(40, ada)
        await grace.send("leave")
        await grace.hold()
        await ada.hold("down")
        shown = (await served.play(900, ada))["players"][1]
    assert query(data, "SELECT count(*) > 0 FROM {events} WHERE kind = 'death' AND source_id = 1") == [(True,)]
    (stored,) = query(data, "SELECT measurements FROM {moments} WHERE subjects = [1]")
    for score in (shown, json.loads(*stored)):
        assert [score[name] for name in ("name", "kills", "deaths", "disconnects", "left")] == ["Grace", 0, 0, 0, True]
    assert query(data, "SELECT start_tick, ticks FROM {segments} WHERE player = 1") == [(0, 32)]


@in_event_loop
async def test_later_servers_add_to_the_dataset_in_the_next_splits(played_copy):
    await play_briefly(played_copy)
    await play_briefly(played_copy, split="train")
    episodes = query(played_copy, "SELECT index, split, seed FROM {episodes} ORDER BY index")
    assert [row[:2] for row in episodes] == [(0, "train"), (1, "test"), (2, "train")]
    assert len({seed for *_, seed in episodes}) == 3
    run_cli("verify", played_copy, "--replay", "--workers", 0)
    assert open_dataset(played_copy).complete


@in_event_loop
async def test_a_match_that_could_not_be_stored_is_tried_again_and_named_if_that_fails(played_copy, monkeypatch):
    commit, faults = ShardWriter.commit, []

    def flaky(writer):
        if faults:
            raise faults.pop()
        return commit(writer)

    monkeypatch.setattr(ShardWriter, "commit", flaky)
    faults.append(IsoloomError("The storage is out of reach."))
    await play_briefly(played_copy, 2)
    assert len(open_dataset(played_copy).shards) == 2
    faults += [IsoloomError("The disk is full.")] * 3
    with pytest.raises(IsoloomError, match=r"could not be stored whole in .*: 2\."):
        await play_briefly(played_copy, 2)


@in_event_loop
async def test_a_place_that_cannot_take_these_matches_is_refused_untouched(played_copy, tmp_path):
    def listing():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    before = listing()
    with pytest.raises(InputError, match="another world's matches: it differs in `rules`"):
        await play_briefly(played_copy, options=EngineOptions(map_pool=1, rules={"kinds": {"mage": {"hp": 5}}}))
    with pytest.raises(InputError, match="not an isoloom dataset"):
        await play_briefly(tmp_path)
    assert listing() == before
    (commit,) = (played_copy / "_meta/commits").iterdir()
    commit.write_bytes(commit.read_bytes()[:-9])
    before = listing()
    with pytest.raises(IsoloomError, match=commit.name):
        await play_briefly(played_copy)
    assert listing() == before


@pytest.mark.slow
@in_event_loop
async def test_matches_are_recorded_to_s3_and_its_secret_is_never_shown(s3_uri, capsys):
    seen = [await play_briefly(s3_uri, ticks) for ticks in (40, 33)]
    assert [
        episode.ticks >= state["tick"] for episode, state in zip(open_dataset(s3_uri).episodes(), seen, strict=True)
    ] == [True] * 2
    run_cli("verify", s3_uri, "--replay", "--workers", 0)
    said = capsys.readouterr().err
    assert "Stored match 1" in said and SECRET_KEY not in said


@in_event_loop
async def test_two_servers_cannot_record_into_one_dataset(played_copy):
    async with served_with(record=str(played_copy)):
        with pytest.raises(IsoloomError, match="is being written by process"):
            await play_briefly(played_copy)
