"""The manual's commands for clusters, and a small recipe on the real game that can be held half-way on any host."""

import json
import shutil

from isoloom.engine_bridge.cache import cache_folder
from support.doc_pages import blocks_of
from support.processes import wait_until
from support.small_datasets import run_cli, write_recipe

_FILES = {
    "recipe.toml": """
resolution = [160, 120]
segment_ticks = 64
map_pool = 2
min_visible = 0
splits = { train = 1.0 }
mix = [
    { name = "first", scenario = "stroll.py", segments = 32 },
    { name = "second", scenario = "stroll.py", segments = 32, frames = "on-demand" },
]
""",
    "stroll.py": """
from isoloom.scenarios import scenario
from turnstile import pass_through

@scenario(strata={"hero": ["archer", "knight"]})
def stroll(stage, hero):
    pass_through()
    player = stage.spawn_hero(hero, at=stage.spot_in_open(room=1))
    player.wander()
    stage.run(ticks=40)
    return stage.moment(stage.tick - 4, subjects=[player])
""",
    # A shard has 8 episodes, so a process is held in the middle of its second.
    "turnstile.py": """
import os, time
from pathlib import Path

def pass_through():
    if Path("/gate/closed").exists():
        with open(f"/gate/episodes-{os.getpid()}", "a") as episodes:
            episodes.write(".")
            if episodes.tell() > 10:
                Path(f"/gate/held-{os.getpid()}").touch()
                while Path("/gate/closed").exists():
                    time.sleep(0.1)
""",
}


def documented(words):
    """The one shell block of the manual's page that has these words."""
    (block,) = [block for block in blocks_of("docs/cluster.md") if block.language == "sh" and words in block.text]
    return block.text


def documented_line(words):
    (line,) = [line for line in documented(words).replace("\\\n", "").splitlines() if words in line]
    return line


def write_project(folder):
    for name, text in _FILES.items():
        write_recipe(folder, text, name)


class Reference:
    """What one process makes of the recipe."""

    def __init__(self, folder):
        write_project(folder)
        run_cli("run", folder / "recipe.toml", "--out", folder / "data", "--workers", 0)
        self._facts = run_cli("info", folder / "data", "--json").json

    def lend_cache(self, host):
        """A copy, to spare each host a minute of compiling."""
        shutil.copytree(cache_folder(), host.path(".cache/isoloom"))

    def assert_equals(self, host, data):
        host.run(f"isoloom verify {data} --workers 0")
        facts = json.loads(host.run(f"isoloom info {data} --json"))
        for key in ("fingerprint", "complete", "corpora"):
            assert facts[key] == self._facts[key]


def close_gate(host):
    shutil.rmtree(host.path("/gate"), ignore_errors=True)
    host.write("/gate/closed", "")


def open_gate(host):
    host.path("/gate/closed").unlink(missing_ok=True)


def wait_at_gate(host, check=lambda: None):
    """Until one of its processes has committed a shard and is held in the next. `check` may end the wait by raising."""
    wait_until(lambda: check() or any(host.path("/gate").glob("held-*")), f"{host.name} is at the gate", 600)
