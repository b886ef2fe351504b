"""Starts ViZDoom's game process so that nothing of it outlives us, however we end.

Left alone, the game writes into the current folder, and a killed parent leaves it waiting for ever, with its shared
memory. Here its folder and its names in /dev/shm last only while it starts; what is mapped by then stays usable.
"""

import contextlib
import mmap
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..errors import IsoloomError
from .assets import installed_folder

_SHARED_MEMORY = "/dev/shm/ViZDoom"
_LAUNCH = """#!/bin/sh
for word; do [ "$last" = +viz_instance_id ] && echo "$word" > {instance}; last=$word; done
exec {launcher} "$@"
"""
# Its input ends when we close it, or die. In that case it waits for the game to die too.
_SWEEP = f"""
read -r started || sleep 0.2
read -r id < "$1/instance" && rm -f {_SHARED_MEMORY}SM"$id" {_SHARED_MEMORY}MQCtr"$id" {_SHARED_MEMORY}MQDoom"$id"
rm -rf "$1"
"""


def start(game: Any) -> mmap.mmap:
    """Start a configured `DoomGame`. Returns its shared memory, read-only."""
    with _swept_folder() as folder:
        game.set_vizdoom_path(str(_write_launch_script(folder)))
        game.set_doom_config_path(str(folder / "settings.ini"))
        game.init()
        with open(f"{_SHARED_MEMORY}SM{game.get_instance_id()}", "rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


@contextlib.contextmanager
def _swept_folder() -> Iterator[Path]:
    folder = Path(tempfile.mkdtemp(prefix="isoloom-vizdoom-")).absolute()
    command = ["/bin/sh", "-c", _SWEEP, "sweep", str(folder)]
    quiet = subprocess.DEVNULL
    sweeper = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True)
    try:
        yield folder
    finally:
        sweeper.communicate(b"\n")


def _write_launch_script(folder: Path) -> Path:
    launcher, game = Path(__file__).with_name("launcher.py"), installed_folder() / "vizdoom"
    command = shlex.join(map(str, (sys.executable, "-IS", launcher, os.getpid(), folder, game)))
    script = folder / "launch"
    script.write_text(_LAUNCH.format(instance=shlex.quote(str(folder / "instance")), launcher=command))
    script.chmod(0o700)
    if not os.access(script, os.X_OK):
        raise IsoloomError(f"ViZDoom starts from {folder.parent}, where nothing may run. Set TMPDIR to another folder.")
    return script
