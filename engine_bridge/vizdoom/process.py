"""Starts ViZDoom's game process so that nothing of it outlives us, and reads its shared memory.

Left alone, the game writes into the current folder, and a killed parent leaves it waiting for ever, with its shared
memory. Here its folder and its names in /dev/shm last only while it starts; what is mapped by then stays usable.

ViZDoom's Python objects cost more than playing the tick does, so objects and the screen are read straight from memory.
That layout is private: it is compared with the public answer when the game starts, and used only if the two agree.
"""

import contextlib
import ctypes
import mmap
import os
import shlex
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Callable, Iterator
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import IsoloomError
from ..records import Rows
from .assets import installed_folder

SAME_IN_ANY_EPISODE = "+movebob 0 +r_drawfuzz 0"
"""The weapon's sway and the shimmer of invisible things go on from whatever was drawn before, in any episode."""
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


def closing_with(owner: object, game: Any) -> Callable[[], object]:
    """Close a `DoomGame` when its owner goes, or when the result is called."""
    return weakref.finalize(owner, _close, game, os.getpid())


def _close(game: Any, starter: int) -> None:
    if os.getpid() == starter:
        game.close()
    else:
        # A fork must never free its copy: that ends the parent's game, and waits for a thread that the fork lacks.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(game))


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


_NUMBERS = ("x", "y", "z", "angle", "pitch", "roll", "velocity_x", "velocity_y", "velocity_z")
OBJECT = np.dtype(
    [("id", "<u4"), ("sector", "<i4"), *((name, "<f8") for name in _NUMBERS), ("category", "S128"), ("name", "S128")]
)
_ATTRIBUTES = attrgetter("id", "sector_id", "position_x", "position_y", "position_z", *_NUMBERS[3:], "category", "name")
_LABEL = np.dtype({"names": ["id"], "formats": ["<u4"], "offsets": [20], "itemsize": 352})
_LABEL_COUNT, _LABELS, _OBJECT_COUNT, _OBJECTS = 3_156, 3_160, 93_272, 93_280


class Sighting(NamedTuple):
    objects: Rows
    """Of `OBJECT`, valid until the next tick."""
    in_view: NDArray[np.uint32]


class ObjectReader:
    def __init__(self, game: Any, memory: mmap.mmap) -> None:
        self._game, self._memory = game, memory
        self.is_direct = self._layout_holds()

    def read(self) -> Sighting:
        return self._from_memory() if self.is_direct else self._from_python()

    def _layout_holds(self) -> bool:
        try:
            direct, public = self._from_memory(), self._from_python()
        except ValueError:
            return False
        return all(map(np.array_equal, direct, public))

    def _from_memory(self) -> Sighting:
        labels = self._table(_LABEL, _LABEL_COUNT, _LABELS)
        return Sighting(self._table(OBJECT, _OBJECT_COUNT, _OBJECTS), labels["id"].copy())

    def _table(self, dtype: np.dtype[Any], count_at: int, rows_at: int) -> Rows:
        count = int.from_bytes(self._memory[count_at : count_at + 4], "little")
        return np.frombuffer(self._memory, dtype, count, rows_at)

    def _from_python(self) -> Sighting:
        state = self._game.get_state()
        objects = np.array(list(map(_ATTRIBUTES, state.objects)), OBJECT)
        return Sighting(objects, np.array([label.object_id for label in state.labels], np.uint32))


def find_screen(game: Any, memory: mmap.mmap) -> NDArray[np.uint8] | None:
    """The screen where the game draws it, last in its memory or just before the labels; None if it is not there."""
    public = game.get_state().screen_buffer
    last_two = np.frombuffer(memory, np.uint8)[-2 * public.size :].reshape(2, *public.shape)
    return next((direct for direct in last_two[::-1] if np.ptp(public) and np.array_equal(direct, public)), None)
