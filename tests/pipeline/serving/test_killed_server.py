"""What a server leaves when it is killed, and what the next one makes of it."""

import asyncio
import os
import shutil
import subprocess
import sys
from pathlib import Path

import aiohttp
import duckdb
import numpy as np
import pytest

from isoloom.datasets.reader import open_dataset
from isoloom.datasets.storage.shard_writer import ShardWriter
from isoloom.datasets.verification.shard_check import replay
from isoloom.engine_bridge.iso.codes import Event
from isoloom.engine_bridge.iso.engine import IsoEngine
from isoloom.engine_bridge.iso.geometry import TICK_RATE
from isoloom.engine_bridge.protocol import EpisodeSetup
from isoloom.pipeline.serving import parts as match_parts
from isoloom.pipeline.serving.match import Match
from isoloom.pipeline.serving.parts import join_parts
from isoloom.pipeline.serving.recording import Recording
from isoloom.pipeline.serving.seats import Seat, with_companions
from support.served import FEW_MAPS, Client, in_event_loop, recorded_match, served_with
from support.small_datasets import run_cli

TICKS = 340


@pytest.fixture(autouse=True)
def game_time_only(monkeypatch):
    monkeypatch.setattr(match_parts, "monotonic", lambda: 0.0)


def as_bytes(tables):
    return {name: rows.tobytes() for name, rows in tables.items()}


async def serve_nobody(data):
    async with served_with(record=str(data)):
        pass


def test_a_kill_after_any_write_leaves_a_sound_dataset_that_the_next_server_makes_whole(tmp_path, monkeypatch):
    data, copies = tmp_path / "data", []

    def and_copy(change):
        def wrapped(*paths, **options):
            change(*paths, **options)
            # One table stands for all, whose files come and go one after another.
            if Path(paths[-1]).parent in (data / "_meta/commits", data / "events"):
                others = shutil.ignore_patterns("leases", "tmp")
                copies.append(shutil.copytree(data, tmp_path / str(len(copies)), ignore=others))

        return wrapped

    with monkeypatch.context() as patches:
        for name in ("replace", "unlink"):
            patches.setattr(os, name, and_copy(getattr(os, name)))
        recorded_match(data, TICKS)
    (whole,) = open_dataset(data).episodes()
    lengths = [open_dataset(copy).totals().ticks for copy in copies]
    assert len(copies) == 14 and lengths == sorted(lengths) and set(lengths) == {0, 160, 320, TICKS}
    for copy, ticks in zip(copies, lengths, strict=True):
        run_cli("verify", copy, "--replay", "--workers", 0)
        assert open_dataset(copy).totals().segments == ticks // 32
        asyncio.run(serve_nobody(copy))
        assert open_dataset(copy).complete
        if ticks:
            counted = duckdb.sql(f"SELECT count(*), count(DISTINCT tick) FROM '{copy}/world/*.parquet'").fetchall()
            assert counted == [(ticks + 1, ticks + 1)]
            (episode,) = open_dataset(copy).episodes()
            assert episode.rows("entities").tobytes() == whole.record().between("entities", 0, ticks + 1).tobytes()
        if ticks == TICKS:
            assert open_dataset(copy).fingerprint == open_dataset(data).fingerprint


def test_a_long_match_costs_the_same_at_every_part_and_ends_as_one_episode(tmp_path, monkeypatch):
    add, written = ShardWriter.add, []
    monkeypatch.setattr(ShardWriter, "add", lambda writer, one: written.append(one.record.ticks) or add(writer, one))
    match = recorded_match(tmp_path / "data", 1600)
    assert written[-1] == 1600 and len(written) == 11 and np.median(written) == 160 and max(written[:-1]) <= 320
    (episode,) = open_dataset(tmp_path / "data").episodes()
    assert [seat.measurements for seat in episode.moments()] == [seat.score() for seat in match.seats]
    assert [path.name for path in (tmp_path / "data/entities").iterdir()] == ["served_match-00000000.parquet"]
    run_cli("verify", tmp_path / "data", "--replay", "--workers", 0)


def test_every_part_that_can_stand_alone_replays_through_deaths_spawns_summons_and_a_portal():
    engine, parts = IsoEngine(FEW_MAPS), []
    seats = with_companions([Seat("Ada", "conjurer", "human", is_connected=False)], 0)
    match = Match(engine.begin(EpisodeSetup(3)), seats, 10_000, 10_000)
    recorder = match_parts.MatchRecorder(32, lambda make: parts.append(make()))
    recorder.add(match.latest)
    while not match.latest.state.world["area"][0]:
        recorder.add(match.advance())
        recorder.add(match.advance())
        recorder.flush()
    fights = [join_parts(parts[first : first + 50]) for first in range(0, len(parts), 7)]
    assert {part.can_count_from_zero for part in fights} == {True, False}
    for record in (part.record() for part in fights if part.can_count_from_zero):
        assert as_bytes(replay(engine, record, EpisodeSetup(0)).tables) == as_bytes(record.tables)
    whole = join_parts(parts).tables
    assert {Event.DEATH, Event.SPAWN, Event.ARRIVED} <= set(whole["events"]["kind"])
    assert (whole["entities"]["expires_at"] > 0).any()


@pytest.mark.slow
def test_the_parts_of_a_match_in_a_learned_world_replay(tmp_path, monkeypatch, pinned_models):
    monkeypatch.setattr(Recording, "_join", lambda *_: None)
    monkeypatch.setattr(match_parts, "PART_SECONDS", 1)
    recorded_match(tmp_path / "data", 322, models=str(pinned_models), options=FEW_MAPS)
    assert open_dataset(tmp_path / "data").totals().ticks == 322
    run_cli("verify", tmp_path / "data", "--replay", "--workers", 0)


@pytest.mark.slow
@in_event_loop
async def test_sigkill_loses_at_most_ten_seconds(tmp_path):
    data = tmp_path / "data"
    arguments = ["serve", "--port", "0", "--no-video", "--no-browser", "--json", "--record", str(data)]
    with subprocess.Popen(
        [Path(sys.executable).with_name("isoloom"), *arguments], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            url = next(line for line in server.stdout if "http" in line).split('"url": "')[1].split('"')[0]
            async with aiohttp.ClientSession() as http, http.ws_connect(f"{url}play") as socket:
                person = Client(socket)
                await person.join()
                await person.send("start")
                while (seen := (await person.expect("state"))["tick"]) < 13 * TICK_RATE:
                    pass
                server.kill()
        finally:
            server.kill()
    assert run_cli("info", data, "--json").json["ticks"] >= seen - 10 * TICK_RATE
    run_cli("verify", data, "--replay", "--workers", 0)
    run_cli("tokenize", data, "--workers", 0)
    run_cli("audit", data, "--workers", 0)
    async with served_with(record=str(data), options=open_dataset(data).manifest.engine_options) as served:
        await served.play(40, *await served.start_match("Ada"))
    assert [episode.index for episode in open_dataset(data).episodes()] == [0, 1]
    run_cli("verify", data, "--replay", "--workers", 0)
