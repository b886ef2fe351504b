"""Shows an art pack as the compositor draws it: a match in each environment, and every figure that it replaces."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from ...engine_bridge.iso.art.added import added_art
from ...engine_bridge.iso.art.folder import ArtPack
from ...engine_bridge.iso.codes import ANIM_PHASES, Anim
from ...engine_bridge.iso.engine import IsoEngine
from ...engine_bridge.iso.geometry import CELL, DIRECTIONS, FOCUS_Y, TICK_RATE, camera_corner
from ...engine_bridge.iso.imports.content import Content
from ...engine_bridge.iso.looks import ENVIRONMENTS, LOOKS, THEMES
from ...engine_bridge.iso.picture.camera import IsoCamera
from ...engine_bridge.iso.rulebook import HERO_CLASSES, KINDS, MONSTERS
from ...engine_bridge.iso.state import CELLS, EFFECTS
from ...engine_bridge.protocol import EngineOptions, EpisodeSetup, Pixels
from ...engine_bridge.records import EpisodeRecord, Rows
from ...scenarios.tools.previews import SHEET_SUFFIXES, write_picture
from .clips import write_clip

_MATCH_TICKS, _CLIP_TICKS = 600, 120
_MIDDLE = 16 * CELL
_ACROSS = np.arange(-256, 257, 128)
"""Where five figures stand in a frame, in pixels from its middle."""
_SOUTH_EAST = DIRECTIONS.index("se")
_POSES = (
    *((name, Anim.IDLE, 0, facing) for facing, name in enumerate(DIRECTIONS)),
    ("walk", Anim.WALK, 0, _SOUTH_EAST),
    ("wind-up", Anim.ATTACK, 2, _SOUTH_EAST),
    ("attack", Anim.ATTACK, 5, _SOUTH_EAST),
    ("cast", Anim.CAST, 5, _SOUTH_EAST),
    ("hit", Anim.HIT, 3, _SOUTH_EAST),
    ("falling", Anim.DEATH, 8, _SOUTH_EAST),
    ("dead", Anim.DEATH, ANIM_PHASES[Anim.DEATH] - 1, _SOUTH_EAST),
)
"""Caption, mode, phase and facing. They fill three frames, as the three environments do."""


def write_art_preview(path: Path, pack: ArtPack) -> None:
    """A picture or a clip, as the name says. A clip has the matches alone."""
    new = [name.removeprefix("kind/") for name in pack.replaced if name.startswith("kind/")]
    new = [kind for kind in new if kind not in KINDS]
    added = added_art(Content(added_sheets=pack.added), {"kinds": {kind: {"like": MONSTERS[0]} for kind in new}})
    camera, matches, kinds = IsoCamera(b"".join([pack.art, *added.values()])), list(_matches()), (*KINDS, *new)
    if path.suffix.lower() not in SHEET_SUFFIXES:
        films = (camera.film(record, 0, _around(_busiest(record))) for record in matches)
        write_clip(path, (frame.pixels for film in films for frame in film), TICK_RATE // 2)
        return
    views = [next(camera.film(record, 0, [_busiest(record)])).pixels for record in matches]
    anybody = matches[0].at("entities", 0)[:1]
    strips = [_strip(camera, kind, code, anybody) for code, kind in enumerate(kinds) if f"kind/{kind}" in pack.replaced]
    write_picture(path, np.vstack([np.hstack(views), *strips]))


def _matches() -> Iterator[EpisodeRecord]:
    engine = IsoEngine(EngineOptions())
    engine.warm_up()
    for seed, environment in enumerate(ENVIRONMENTS):
        session = engine.begin(EpisodeSetup(seed))
        session.load_map(engine.pool_map("train", environment, seed))
        session.start_match((HERO_CLASSES * 2)[seed : seed + 4], ["aggressive"] * 4)
        session.run(_MATCH_TICKS)
        yield session.record()


def _busiest(record: EpisodeRecord) -> int:
    """The tick with the most effects."""
    return int(np.bincount(record.tables["effects"]["tick"], minlength=1).argmax())


def _around(tick: int) -> range:
    start = min(max(tick - _CLIP_TICKS // 2, 0), _MATCH_TICKS - _CLIP_TICKS)
    return range(start, start + _CLIP_TICKS, 2)


def _strip(camera: IsoCamera, kind: str, code: int, anybody: Rows) -> Pixels:
    cells = np.zeros((32, 32), CELLS.dtype)
    cells["ground"], cells["light"] = LOOKS.index(f"meadow/{THEMES['meadow'].grounds[0]}"), 255
    captions, modes, phases, facings = zip(*_POSES, strict=True)
    rows = np.repeat(anybody, len(_POSES))
    rows["kind"], rows["anim_mode"], rows["anim_phase"], rows["facing"] = code, modes, phases, facings
    rows["x"], rows["y"], rows["z"] = (
        np.resize(_MIDDLE + _ACROSS, len(rows)),
        np.resize(_MIDDLE - _ACROSS, len(rows)),
        0,
    )
    rows["hp"][rows["anim_mode"] == Anim.DEATH] = 0
    corner = camera_corner(_MIDDLE, _MIDDLE)
    groups = np.split(rows, len(rows) // len(_ACROSS))
    frames = [camera.draw(cells, (0, 0), corner, -1, group, EFFECTS.empty()).pixels for group in groups]
    strip = np.hstack(frames)[FOCUS_Y - 128 : FOCUS_Y + 48].copy()
    for place, caption in enumerate([f"{kind}: {captions[0]}", *captions[1:]]):
        cv2.putText(strip, caption, (128 * place + 4, 170), cv2.FONT_HERSHEY_SIMPLEX, 0.4, (255,) * 3, 1, cv2.LINE_AA)
    return strip
