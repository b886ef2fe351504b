import asyncio
import json
import signal
import socket
import subprocess
import sys

import aiohttp
import pytest

from isoloom.capture.recipes.loading import game_of
from isoloom.datasets.reader import open_dataset
from isoloom.engine_bridge.iso.imports.importing import import_content
from isoloom.engine_bridge.protocol import EngineOptions
from support.served import BOT_FILE, Client, in_event_loop, served_with
from support.small_datasets import run_cli
from support.tiled_maps import write_map

WITHOUT_TORCH_OR_RAY = (
    "import sys; sys.modules.update(torch=None, safetensors=None, ray=None);"
    "from isoloom.pipeline.cli import main; main(prog_name='isoloom')"
)


def start_server(*arguments):
    command = [sys.executable, "-c", WITHOUT_TORCH_OR_RAY, "serve", "--port", "0", "--no-video", "--json", *arguments]
    server = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True)
    lines = [server.stdout.readline()]
    while lines[-1] not in ("}\n", ""):
        lines.append(server.stdout.readline())
    return server, json.loads("".join(lines))


@pytest.mark.parametrize(
    "stop", [signal.SIGTERM, *(pytest.param(each, marks=pytest.mark.slow) for each in (signal.SIGINT, signal.SIGHUP))]
)
@in_event_loop
async def test_a_stopped_server_tells_its_players_and_stores_their_match(tmp_path, stop):
    data = tmp_path / "data"
    server, ready = start_server("--record", data, "--map", write_map(tmp_path / "level"))
    with server:
        try:
            async with aiohttp.ClientSession() as http:
                person = Client(await http.ws_connect(ready["url"] + "play"))
                await person.join()
                await person.send("start")
                while (await person.expect("state"))["tick"] < 3:
                    pass
                server.send_signal(stop)
                over = await person.expect("over", reason="stopped")
                assert await person.close_code() == 1001
            assert await asyncio.to_thread(server.wait) == 0
        finally:
            server.kill()
    assert (ready["learned"], person.latest["map"]["width"], person.latest["map"]["height"]) == ([], 24, 20)
    assert [episode.ticks for episode in open_dataset(data).episodes()] == [over["ticks"]]
    run_cli("verify", data, "--replay", "--workers", 0)


@in_event_loop
async def test_the_example_bot_runs_as_a_script_with_the_printed_link():
    async with served_with(token=True, minutes=0.002) as served:
        served.clock.let_go()
        bot = await asyncio.create_subprocess_exec(
            sys.executable, BOT_FILE, served.server.url, "Robo", "archer", stdout=subprocess.PIPE
        )
        lines = (await bot.communicate())[0].decode().splitlines()
    assert (bot.returncode, lines[:2]) == (0, ["Area 1 after 4 ticks.", "Robo: 0 kills, 0 deaths"])


@in_event_loop
async def test_matches_on_an_imported_map_stay_in_its_split_across_runs(tmp_path):
    level, data = write_map(tmp_path / "level"), tmp_path / "data"
    for _ in range(2):
        async with served_with(options=EngineOptions(imported=import_content([level])), record=str(data)) as served:
            await served.play(1, (await served.start_match("Ada"))[0])
    assert [episode.split for episode in open_dataset(data).episodes()] == ["train", "train"]
    arguments = ("serve", "--port", 0, "--record", data)
    refusals = [
        await asyncio.to_thread(run_cli, *arguments, *more, status=2)
        for more in ((), ("--recipe", data, "--split", "test"))
    ]
    assert "differs in the maps or the art" in refusals[0].stderr
    assert "None of these maps is in the test split" in refusals[1].stderr


@in_event_loop
async def test_a_recipes_rules_and_the_splits_of_its_maps_are_served(tmp_path):
    write_map(tmp_path / "level")
    recipe, data = tmp_path / "game.toml", tmp_path / "data"
    recipe.write_text('maps = ["level/map.tmx"]\nfixed_map_split = "test"\nrules.kinds.mage.hp = 77\n')
    for source in (recipe, data):
        async with served_with(options=game_of(source)[1], record=str(data)) as served:
            state = await served.play(1, (await served.start_match("Ada"))[0])
        assert state["entities"][0]["max_hp"] == 77
    assert [episode.split for episode in open_dataset(data).episodes()] == ["test", "test"]


@pytest.mark.parametrize(("asked", "played"), [(None, "train"), ("test", "test")])
@in_event_loop
async def test_a_splits_maps_can_be_played_without_recording(asked, played):
    async with served_with(split=asked) as served:
        await served.play(1, (await served.start_match("Ada"))[0])
        assert served.clock.matches[0].latest.level.split == played


@pytest.mark.slow
def test_no_kernel_is_compiled_or_loaded_once_the_game_is_ready():
    script = """
from numba.core.event import install_recorder
from isoloom.engine_bridge.protocol import EngineOptions, EpisodeSetup
from isoloom.pipeline.serving import game, match, messages, seats
ready = game.Game(EngineOptions(map_pool=1), None)
ready.warm_up()
with install_recorder("numba:compiler_lock") as compiler:
    playing = match.Match(ready.engine.begin(EpisodeSetup(1)), seats.with_companions([], 0), 18_000, 18_000)
    while not messages.area_of(playing.advance().state):
        messages.state(playing)
    ready.map_fields(playing.latest.level.map_id)
print(len(compiler.buffer))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "0\n"


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is in use" in run_cli("serve", "--port", port, status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--models", "missing"], "There is no folder 'missing'"),
        (["--models", ""], "There is no folder ''"),
        (["--models", "."], "holds no simulator, policies or renderer"),
        *((["--minutes", minutes], "--minutes is") for minutes in ("0", "-1", "nan", "inf", "61")),
        (["--record", ""], "Give a folder"),
        (["--map", "missing.tmx"], "missing.tmx"),
        (["--art", "missing"], "missing"),
        (["--map", "a.tmx", "--recipe", "quickstart"], "one or the other"),
        (["--recipe", "vizdoom"], "only iso can be served"),
        (["--recipe", "quikstart"], "quickstart"),
    ],
)
def test_bad_options_are_refused_with_the_cause(tmp_path, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    assert words in run_cli("serve", "--port", 0, *arguments, status=2).stderr
    assert not list(tmp_path.iterdir())


def test_a_dataset_with_a_plan_is_not_recorded_into(small_dataset):
    assert "recorded from a recipe" in run_cli("serve", "--port", 0, "--record", small_dataset, status=2).stderr


@pytest.mark.parametrize(("package", "extra"), [("aiohttp", "serve"), ("aiortc", "serve"), ("torch", "torch")])
def test_a_missing_extra_gives_its_install_command(tmp_path, monkeypatch, package, extra):
    (tmp_path / "renderer").mkdir()
    (tmp_path / "renderer/model.safetensors").touch()
    monkeypatch.setitem(sys.modules, package, None)
    assert f'pip install ".[{extra}]"' in run_cli("serve", "--port", 0, "--models", tmp_path, status=1).stderr
