"""The game that a server hosts: its engine and art, with whichever models were found, ready before anyone joins.

The lobby's pictures of the hero classes are cut from that art.
"""

import functools
import operator
import threading
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ...engine_bridge.added_rows import common_rules
from ...engine_bridge.errors import InputError
from ...engine_bridge.extras import require_extra
from ...engine_bridge.iso.art.sheets import Sheet, read_pack
from ...engine_bridge.iso.codes import Portal
from ...engine_bridge.iso.engine import IsoEngine
from ...engine_bridge.iso.geometry import DIRECTIONS
from ...engine_bridge.iso.imports.pool import ImportedPool
from ...engine_bridge.iso.rulebook import HERO_CLASSES
from ...engine_bridge.learned import PARTS, WEIGHTS, identify, learned_rules, parts_in, rules_to_play
from ...engine_bridge.protocol import EngineOptions, EpisodeSetup
from ..console import note, warn
from ..world.engine import LearnedEngine
from . import messages
from .match import Match
from .seats import Seat, with_companions

RENDERER = "renderer"
WARM_UP_TICKS = 16
_MAPS_KEPT = 16

_FACING = DIRECTIONS.index("se")
_reading = threading.Lock()


class Game:
    def __init__(self, options: EngineOptions, models: str | None, is_drawn: bool = True) -> None:
        found = [] if models is None else [part for part in _parts_of(models) if is_drawn or part != RENDERER]
        self.learned = {part: part in found for part in (*PARTS, RENDERER)}
        folder = Path(models or "").resolve()
        self._renderer = folder if self.learned[RENDERER] else None
        self.options = replace(options, learned={}, models=None)
        if parts := [part for part in found if part in PARTS]:
            rules, digests = _rules_for(folder, parts[0], options.rules), identify(folder, dict.fromkeys(parts, ""))
            self.options = replace(options, rules=rules, learned=digests, models=str(folder))
        self.engine = LearnedEngine(self.options) if parts else IsoEngine(self.options)
        self.map_fields = functools.lru_cache(_MAPS_KEPT)(self._map_fields)

    @functools.cached_property
    def art(self) -> bytes:
        return self.engine.make_art()

    @functools.cached_property
    def sprites(self) -> bytes | None:
        """The art that the renderer learned, if it is a sprite renderer."""
        if not self._renderer:
            return None
        from ..renderer.iso.sprites.drawing import is_sprites, learned_art
        from ..training.checkpoints import read_card

        card = read_card(self._renderer, RENDERER)
        return learned_art(self._renderer, card.within(self.engine.spec.vocabulary)) if is_sprites(card) else None

    @property
    def renderer(self) -> Path | None:
        """The models folder, if its renderer is a flow model."""
        return None if self.sprites else self._renderer

    @functools.cached_property
    def remembered_ticks(self) -> int:
        """How many steps before a state bear on what follows it."""
        if not self.learned["simulator"]:
            return 0
        from ..simulator.stored import load_simulator

        return load_simulator(str(self.options.models)).network.shape.history - 1

    def split_for(self, wanted: str) -> str:
        """An imported map belongs to one split, and takes its matches there."""
        pool = self.engine.pool
        return pool.home(wanted) if isinstance(pool, ImportedPool) else wanted

    def check_split(self, split: str) -> None:
        if self.split_for(split) != split:
            raise InputError(
                f"None of these maps is in the {split} split. Give one `split` in a recipe, with --recipe."
            )

    def warm_up(self) -> None:
        """Load the models and compile all that a tick may call, so that no match waits for either."""
        if self.options.learned:
            import torch

            # The networks are so small that more threads would only take turns with the other matches and the video.
            torch.set_num_threads(1)
            _ = self.remembered_ticks
        if self._renderer:
            self._check_tiles(self._renderer)
        self.engine.warm_up()
        seats = with_companions([Seat("", "mage", "bot")], 0)
        match = Match(self.engine.begin(EpisodeSetup(0)), seats, WARM_UP_TICKS, WARM_UP_TICKS)
        match.session.state.world["portal"] = Portal.ENTERED  # Arriving in an area has kernels of its own.
        self.map_fields(match.latest.level.map_id)
        while not match.ending:
            match.advance()
            messages.state(match)

    def _check_tiles(self, models: Path) -> None:
        from ..training.checkpoints import read_card

        card = read_card(models, RENDERER)
        try:
            card.require_vocabulary(self.engine.spec.vocabulary)
        except InputError:
            raise InputError(
                f"The renderer in {models} was trained on other tiles than these maps have. Serve the maps of its "
                "training data, with --recipe DATA, or train one on these."
            ) from None

    def _map_fields(self, map_id: int) -> dict[str, Any]:
        """Asking for these ahead of time also leaves the map itself ready in the engine's pool."""
        return messages.map_fields(self.engine.pool.find(map_id), self.art)


def _rules_for(models: Path, part: str, asked: Mapping[str, Any]) -> Mapping[str, Any]:
    """Unless others are asked for, a model plays by the rules that it learned."""
    rules, learned = rules_to_play(asked, models, [part]), learned_rules(models, [part])
    if operator.ne(*common_rules(rules, learned)):
        warn(f"The {part} in {models} learned other rules than the recipe's, and may not follow these.")
    elif rules != asked:
        note(f"Playing by the changed rules that the {part} in {models} learned.")
    return rules


def _parts_of(models: str) -> list[str]:
    folder = Path(models)
    advice = "Give the folder that `isoloom train all DATA --out MODELS` wrote, or leave --models out."
    if not models or not folder.is_dir():
        raise InputError(f"There is no folder {models!r}. {advice}")
    found = parts_in(folder) + [RENDERER] * (folder / RENDERER / WEIGHTS).is_file()
    if not found:
        raise InputError(f"{models} holds no simulator, policies or renderer. {advice}")
    require_extra("torch", "--models")
    return found


def portrait_png(art: bytes, hero_class: str) -> bytes:
    """The hero standing, on nothing. The first call reads the whole pack, and others wait for it."""
    with _reading:
        return _portraits(art)[hero_class]


@functools.lru_cache(maxsize=1)
def _portraits(art: bytes) -> dict[str, bytes]:
    sheets = read_pack(art)
    return {name: _png(sheets.get(f"kind/{name}")) for name in HERO_CLASSES}


def _png(sheet: Sheet | None) -> bytes:
    pixels = np.zeros((1, 1, 4), np.uint8) if sheet is None else _standing(sheet)
    straight = cv2.cvtColor(pixels, cv2.COLOR_mRGBA2RGBA)
    return cv2.imencode(".png", cv2.cvtColor(straight, cv2.COLOR_RGBA2BGRA))[1].tobytes()


def _standing(sheet: Sheet) -> NDArray[np.uint8]:
    sprite = _FACING % sheet.facings * sheet.frames + next(iter(sheet.animations.get("idle", ())), 0)
    first_run = int(sheet.run_counts[:sprite].sum())
    rows, columns, lengths = sheet.runs[first_run:][: sheet.run_counts[sprite]].astype(np.int64).T
    if not len(rows):
        return np.zeros((1, 1, 4), np.uint8)
    counted = np.arange(lengths.sum())
    y, x = np.repeat(rows, lengths), np.repeat(columns - np.cumsum(lengths) + lengths, lengths) + counted
    pixels = np.zeros((np.ptp(y) + 1, np.ptp(x) + 1, 4), np.uint8)
    pixels[y - y.min(), x - x.min()] = sheet.palette[sheet.pixels[int(sheet.runs[:first_run, 2].sum()) + counted]]
    return pixels
