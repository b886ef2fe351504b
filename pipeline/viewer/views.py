"""Players' views as pictures for the page, whichever way the dataset keeps its frames."""

import base64
from typing import Any

import cv2

from ...datasets.reader import Dataset, Episode
from ...engine_bridge.protocol import Pixels

_JPEG_QUALITY = 92
_LOSSLESS_BYTES = 320 * 240 * 3


def view(dataset: Dataset, episode: Episode, player: int, tick: int) -> dict[str, Any]:
    """A stored frame where there is one; otherwise one drawn from state, if the engine can do that."""
    covered = (each.player == player and 0 <= tick - each.start_tick < each.ticks for each in episode.segments())
    stored = episode.shard.frame_mode == "stored" and any(covered)
    if not stored and not dataset.spec.abilities.draw_from_state:
        return {"player": player, "missing": "No frame is stored for this tick, and the engine cannot draw one."}
    frames = episode.clip(tick, 1, player, frames=True).frames
    assert frames is not None
    return {"player": player, "source": "stored" if stored else "drawn from state", "image": picture_url(frames[0, 0])}


def picture_url(pixels: Pixels) -> str:
    """Small pictures are sent exactly. Large ones would take too long to play."""
    colours = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    kind, options = (
        ("png", ()) if pixels.size <= _LOSSLESS_BYTES else ("jpeg", (cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY))
    )
    return f"data:image/{kind};base64,{base64.b64encode(cv2.imencode(f'.{kind}', colours, options)[1].data).decode()}"
