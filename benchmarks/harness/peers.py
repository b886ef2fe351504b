"""The yardstick: ViZDoom's deathmatch at 640x480 under random input, stepped bare or recorded as JPEG in Parquet."""

import contextlib
import io
import itertools
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import vizdoom
from PIL import Image

KEY_HOLD = 8
ROWS_PER_GROUP = 16
SCHEMA = pa.schema({"frame": pa.binary(), "action": pa.list_(pa.float32()), "variables": pa.list_(pa.float32())})


@contextlib.contextmanager
def deathmatch() -> Iterator[Any]:
    # ViZDoom drops a settings file wherever it starts.
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        game = vizdoom.DoomGame()
        game.load_config(str(Path(vizdoom.scenarios_path, "deathmatch.cfg")))
        game.set_screen_format(vizdoom.ScreenFormat.RGB24)
        game.set_screen_resolution(vizdoom.ScreenResolution.RES_640X480)
        game.set_sound_enabled(False)
        game.set_window_visible(False)
        game.set_seed(1)
        game.init()
        with contextlib.closing(game):
            yield game


def ticks(game: Any, seconds: float) -> Iterator[tuple[Any, list[float]]]:
    random, buttons = np.random.default_rng(1), game.get_available_buttons()
    deadline = time.perf_counter() + seconds
    while time.perf_counter() < deadline:
        action = [float(vizdoom.is_binary_button(button) and random.random() < 0.5) for button in buttons]
        action[buttons.index(vizdoom.Button.TURN_LEFT_RIGHT_DELTA)] = random.uniform(-3, 3)
        for _ in range(KEY_HOLD):
            if game.is_episode_finished():
                game.new_episode()
            yield game.get_state(), action
            game.make_action(action, 1)


def write_parquet(played: Iterator[tuple[Any, list[float]]], path: Path, **image_options: Any) -> int:
    """A row for each tick, with its frame as Pillow saves it. Returns how many."""

    def image(pixels: Any) -> bytes:
        encoded = io.BytesIO()
        Image.fromarray(pixels).save(encoded, **image_options)
        return encoded.getvalue()

    frames = 0
    rows = (
        {"frame": image(state.screen_buffer), "action": action, "variables": state.game_variables.tolist()}
        for state, action in played
    )
    with pq.ParquetWriter(path, SCHEMA, compression="zstd") as writer:
        while group := list(itertools.islice(rows, ROWS_PER_GROUP)):
            writer.write_table(pa.Table.from_pylist(group, SCHEMA))
            frames += len(group)
    return frames


def vizdoom_stepping(seconds: float) -> float:
    """Ticks a second with nothing recorded; start-up is not timed."""
    with deathmatch() as game:
        start = time.perf_counter()
        return sum(1 for _ in ticks(game, seconds)) / (time.perf_counter() - start)


def vizdoom_jpeg_parquet(seconds: float) -> float:
    """Frames a second, written to a file; start-up is not timed."""
    with deathmatch() as game:
        start = time.perf_counter()
        frames = write_parquet(ticks(game, seconds), Path("frames.parquet"), format="JPEG", quality=85)
        return frames / (time.perf_counter() - start)
