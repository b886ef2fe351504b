import asyncio
import json
import shutil
import signal
import socket
import subprocess

import aiohttp
import pytest
from filelock import FileLock

from isoloom.datasets.reader import open_dataset
from isoloom.pipeline import demo
from isoloom.pipeline.demo import Budget, open_budget, save_budget
from support.small_datasets import ISOLOOM, run_cli


def test_training_gets_what_recording_leaves_but_at_least_half():
    assert 25 < Budget(30, 1, recording_minutes=2).training_minutes < 28
    assert Budget(30, 1, recording_minutes=45).training_minutes == 15


def test_a_resumed_demo_keeps_its_dataset_and_its_minutes_unless_given_others(tmp_path):
    first = open_budget(tmp_path, 8)
    save_budget(tmp_path, first)
    assert open_budget(tmp_path, None) == first
    assert open_budget(tmp_path, 60) == Budget(60, first.scale)
    assert open_budget(tmp_path / "new", None).minutes == 30


@pytest.mark.parametrize("minutes", ["0", "-1", "nan", "inf"])
def test_impossible_minutes_are_refused_before_anything_is_written(tmp_path, minutes):
    assert "above 0" in run_cli("demo", "--out", tmp_path / "demo", "--minutes", minutes, status=2).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("models/mine.txt", "", "no demo made"),
        ("demo.json", "{", "is damaged"),
        ("demo.json", "[]", "is damaged"),
        ("demo.json", '{"format_version": 2}', "Upgrade isoloom"),
    ],
)
def test_a_folder_that_is_not_a_demos_is_left_as_it_is(tmp_path, name, content, message):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text(content)
    assert message in run_cli("demo", "--out", tmp_path, "--port", 0, status=2).stderr
    assert (tmp_path / name).read_text() == content
    assert not (tmp_path / "data").exists()


def test_a_port_in_use_is_named_before_anything_is_trained(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "is in use" in run_cli("demo", "--out", tmp_path, "--port", taken.getsockname()[1], status=2).stderr
    assert not list(tmp_path.iterdir())


def test_two_demos_do_not_build_in_one_folder(tmp_path):
    with FileLock(tmp_path / ".lock"):
        assert "Another demo" in run_cli("demo", "--out", tmp_path, "--port", 0, status=1).stderr


def test_a_recording_that_another_recipe_began_goes_on_by_that_one(small_dataset, tmp_path, monkeypatch):
    save_budget(tmp_path, Budget(1, 0.25))
    before = open_dataset(shutil.copytree(small_dataset, tmp_path / "data")).fingerprint
    monkeypatch.setattr(demo, "train_every_model", lambda request, _: [request.preset])
    assert demo.build_demo(tmp_path, None, 0, "cpu") == ["sprites"]
    assert open_dataset(tmp_path / "data").fingerprint == before
    (tmp_path / "models/codec").mkdir(parents=True)
    assert demo.build_demo(tmp_path, None, 0, "cpu") == ["tiny"]


async def learned_parts_and_a_tick(url):
    async with aiohttp.ClientSession() as session, session.ws_connect(f"{url.rstrip('/')}/play") as socket:
        hello = await socket.receive_json()
        await socket.send_json({"type": "join", "protocol": 1, "name": "Ada", "class": "mage"})
        await socket.send_json({"type": "start"})
        async for message in socket:
            if (state := message.json())["type"] == "state" and state["tick"] > 30:
                return hello["learned"], state
    raise AssertionError("The server closed the match.")


@pytest.mark.slow
def test_a_demo_that_is_stopped_resumes_and_serves_a_fully_learned_world(tmp_path):
    command = [*ISOLOOM, "demo", "--out", tmp_path, "--port", "0", "--workers", "0", "--no-browser", "--json"]
    with subprocess.Popen([*command, "--minutes", "0.3"], stderr=subprocess.PIPE, text=True) as first:
        next(line for line in first.stderr if line.startswith("policies"))
        first.send_signal(signal.SIGTERM)
        assert "Traceback" not in first.stderr.read()
    assert first.returncode == 143
    simulator = (tmp_path / "models/simulator/model.safetensors").read_bytes()

    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as second:
        try:
            ready = json.loads("".join(iter(lambda: second.stdout.readline() or "}\n", "}\n")) + "}")
            learned, state = asyncio.run(learned_parts_and_a_tick(ready["url"]))
        finally:
            second.terminate()
    assert learned == {"simulator": True, "policies": True, "renderer": True}
    assert len(state["entities"]) >= 20
    assert (tmp_path / "models/simulator/model.safetensors").read_bytes() == simulator
