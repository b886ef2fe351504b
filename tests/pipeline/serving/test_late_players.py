"""Taking a seat in a running match, and what the recording then says of who played."""

import duckdb
import pytest

from isoloom.datasets.reader import open_dataset
from isoloom.pipeline.serving import parts
from isoloom.pipeline.serving.recording import Recording
from support.served import entity, in_event_loop, served_with
from support.small_datasets import run_cli


async def onlooker(served):
    """A new client, and the seats of the first match that it is told of."""
    client = await served.connect()
    return client, (await client.expect("matches"))["matches"][0]["players"]


async def take(served, hero, name, **more):
    client, seats = await onlooker(served)
    await client.send("take_seat", protocol=1, name=name, seat_id=seats[hero]["seat_id"], **more)
    await client.expect("match", you=hero, name=name)
    return client


async def leave(client):
    await client.send("leave")
    await client.hold()


@in_event_loop
async def test_a_late_player_gets_a_companions_hero_as_it_is_even_on_a_full_server():
    async with served_with(matches=1) as served:
        (ada,) = await served.start_match("Ada")
        before = await served.play(5, ada)
        watcher, seats = await onlooker(served)
        assert [seat["open"] for seat in seats] == [False, True, True, True]
        assert watcher.latest["matches"]["matches"][0]["ticks_left"] == before["ticks_left"]
        bo = await take(served, 2, "Bo")
        await bo.expect("map")
        await bo.hold("up", seq=3)
        after = await served.play(1, ada)
        assert (entity(after, 2)["kind"], entity(after, 2)["facing"]) == (entity(before, 2)["kind"], "n")
        shown = [after["players"][2][name] for name in ("name", "played_by", "joined_at", "ack")]
        assert shown == ["Bo", "human", 5, 3]
        (listed,) = (await watcher.expect("matches"))["matches"]
        assert [seat["open"] for seat in listed["players"]] == [False, True, False, True]
        assert bo.latest["match"]["key"] not in str(watcher.latest)

        await leave(ada)
        assert (await served.play(2, bo))["players"][0]["left"]
        await leave(bo)
        served.clock.advance(1)
        await watcher.expect("matches", matches=[])


@in_event_loop
async def test_no_seat_is_taken_from_a_player_or_twice_and_one_can_be_taken_from_the_lobby():
    async with served_with() as served:
        ada, away = await served.start_match("Ada", "Away")
        eve, seats = await onlooker(served)
        await away.socket.close()
        assert not (await eve.expect("matches"))["matches"][0]["players"][1]["connected"]
        await take(served, 2, "Bo")
        await eve.join("Eve")
        for seat_id in [seat["seat_id"] for seat in seats[:3]] + ["", "é"]:
            await eve.send("take_seat", protocol=1, name="Eve", seat_id=seat_id)
            await eve.expect("error", code="seat_taken")
        await ada.send("take_seat", protocol=1, name="Ada", seat_id=seats[3]["seat_id"])
        await ada.expect("error", code="not_now")
        await eve.send("take_seat", protocol=1, name="Eve", seat_id=seats[3]["seat_id"])
        await eve.expect("match", you=3)
        await ada.send("leave")
        await ada.join()
        await ada.expect("lobby", players=[{"name": "Ada", "class": "mage"}])


@pytest.mark.parametrize("is_killed", [False, True])
@in_event_loop
async def test_the_recording_says_who_had_each_hero_at_every_tick(tmp_path, monkeypatch, is_killed):
    """Seats change hands at tick 0, within a part, where a part ends, and twice between two ticks."""
    data = tmp_path / "data"
    monkeypatch.setattr(parts, "monotonic", lambda: 0.0)
    with monkeypatch.context() as patches:
        if is_killed:
            patches.setattr(Recording, "_join", lambda *_: None)
        async with served_with(record=str(data), minutes=400 / 1800) as served:
            (ada,) = await served.start_match("Ada")
            await take(served, 1, "Bo")
            await served.play(50, ada)
            cy = await take(served, 2, "Cy")
            await served.play(50, ada)
            await leave(cy)
            await served.play(60, ada)
            await leave(await take(served, 2, "Never"))
            await take(served, 2, "Robo", bot=True)
            await served.play(170, ada)
            await take(served, 3, "Cy")
            served.clock.advance(70)
            over = await ada.expect("over")
    if is_killed:
        assert len(list(open_dataset(data).episodes())) > 1
        run_cli("verify", data, "--replay", "--workers", 0)
        async with served_with(record=str(data)):
            pass
    played = f"""
        SELECT entity_id, measurements ->> 'name', driver::text, min(tick), max(tick) + 1, count(*)
        FROM '{data}/actions/*.parquet' a JOIN '{data}/moments/*.parquet' m ON a.episode_id = m.episode_id
            AND subjects[1] = entity_id AND tick >= start_tick AND tick < start_tick + ticks
        WHERE driver IN ('human', 'callback') GROUP BY ALL ORDER BY 1, 4
    """
    assert duckdb.sql(played).fetchall() == [
        (0, "Ada", "human", 0, 400, 400),
        (1, "Bo", "human", 0, 400, 400),
        (2, "Cy", "human", 50, 100, 50),
        (2, "Robo", "callback", 160, 400, 240),
        (3, "Cy", "human", 330, 400, 70),
    ]
    (episode,) = open_dataset(data).episodes()
    seats = episode.moments()
    assert [(*seat.subjects, seat.start_tick, seat.ticks, seat.measurements["played_by"]) for seat in seats] == [
        *[(0, 0, 400, "human"), (1, 0, 400, "human")],
        *[(2, 0, 50, "companion"), (2, 50, 110, "human"), (2, 160, 240, "bot")],
        *[(3, 0, 330, "companion"), (3, 330, 70, "human")],
    ]
    for seat in (seat for seat in seats if seat.start_tick + seat.ticks == 400):
        assert seat.measurements.items() <= over["players"][seat.subjects[0]].items()
    assert episode.stratum == "players=human+bot,learned=none"
    assert duckdb.sql(f"SELECT start_tick FROM '{data}/segments/*.parquet' WHERE player = 3").fetchall() == [(352,)]
    run_cli("verify", data, "--replay", "--workers", 0)
