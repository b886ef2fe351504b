"""Opens a trained sprite renderer, which is an art pack, and draws prefixes with it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .....engine_bridge.iso.art.sheets import read_pack, write_pack
from .....engine_bridge.iso.geometry import VIEW_HEIGHT, VIEW_WIDTH
from .....engine_bridge.iso.picture.camera import IsoCamera
from .....engine_bridge.iso.prefix import fields
from .....engine_bridge.iso.prefix.drawing import draw_pair
from ....training.checkpoints import Card, read_tensors
from ...presets import NAME, SPRITES
from .sheets import coded_for

ART = "art"
"""The model's one tensor: the bytes of the pack."""


def is_sprites(card: Card) -> bool:
    return bool(card.details.get("kind") == SPRITES)


def learned_art(models: str | Path, card: Card) -> bytes:
    """For the game that the card has been taken `within`."""
    return write_pack(coded_for(read_pack(read_tensors(models, NAME)[ART].numpy().tobytes()), card.vocabulary))


@dataclass(frozen=True)
class SpriteRenderer:
    """It keeps no history and draws no random numbers, so it is its own stream."""

    card: Card
    camera: IsoCamera
    codec = None
    size = VIEW_WIDTH, VIEW_HEIGHT

    def stream(self, views: int, seed: int = 0, graph: bool = True) -> "SpriteRenderer":
        return self

    def reset(self, views: Sequence[int] | None = None) -> None:
        return

    def draw(self, prefixes: Mapping[str, NDArray[Any]], pair: int = 0) -> NDArray[np.uint8]:
        views = range(len(prefixes["mask"]))
        pairs = ({array.name: prefixes[array.name][view, pair] for array in fields.PREFIX} for view in views)
        return np.stack([draw_pair(prefix, self.camera) for prefix in pairs])
