"""Draws the pictures of `pictures.md` and the README's clip with the real engine: `python docs/make_pictures.py`."""

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from isoloom.engine_bridge.iso.art.pack import default_art
from isoloom.engine_bridge.iso.codes import ANIM_PHASES, Anim
from isoloom.engine_bridge.iso.drivers.memory import Order, Task
from isoloom.engine_bridge.iso.engine import IsoEngine
from isoloom.engine_bridge.iso.geometry import CELL, DIRECTIONS, FOCUS_X, FOCUS_Y, camera_corner, to_plane
from isoloom.engine_bridge.iso.looks import ENVIRONMENTS, LOOKS, THEMES
from isoloom.engine_bridge.iso.picture.camera import IsoCamera
from isoloom.engine_bridge.iso.picture.minimap import minimap
from isoloom.engine_bridge.iso.picture.window import visible
from isoloom.engine_bridge.iso.rulebook import BOSSES, HERO_CLASSES, KINDS, PORTAL_EFFECT, SKILLS
from isoloom.engine_bridge.iso.session import IsoSession
from isoloom.engine_bridge.iso.state import CELLS, EFFECTS, PORTAL_OPENING_TICKS
from isoloom.engine_bridge.protocol import EngineOptions, EpisodeSetup, Pixels
from isoloom.engine_bridge.records import EpisodeRecord, MapRecord, Rows
from isoloom.pipeline.previews.clips import write_clip

IMAGES = Path(__file__).with_name("images")
ENGINE, CAMERA = IsoEngine(EngineOptions()), IsoCamera(default_art())
MIDDLE = 16 * CELL
MATCHES, MATCH_TICKS, CLIP_TICKS = 40, 1500, 66


class Scene(NamedTuple):
    score: float
    record: EpisodeRecord
    tick: int


def matches(environment: str) -> Iterator[EpisodeRecord]:
    for seed in range(MATCHES):
        session = ENGINE.begin(EpisodeSetup(seed))
        session.load_map(ENGINE.pool_map("train", environment, seed))
        session.start_match([HERO_CLASSES[(seed + seat) % 5] for seat in range(4)], ["aggressive", "cautious"] * 2)
        session.run(MATCH_TICKS)
        yield session.record()


@functools.cache
def liveliest(environment: str) -> Scene:
    """The best stretch of some matches, as the first hero sees it."""
    scenes = []
    for record in matches(environment):
        score = np.convolve(action_score(record, environment) + scenery_score(record), np.ones(CLIP_TICKS), "valid")
        start = int(score.argmax())
        scenes.append(Scene(score[start], record, start))
    return max(scenes, key=lambda scene: scene.score)


def action_score(record: EpisodeRecord, environment: str) -> Rows:
    """For each tick: a boss, many kinds, monsters and wide effects, and bodies that do not hide each other."""
    entities, effects = record.tables["entities"], record.tables["effects"]
    seen = entities[visible(record, 0, entities) & (entities["hp"] > 0)]
    shown = effects[visible(record, 0, effects)]
    x, y = to_plane(seen["x"].astype(int), seen["y"].astype(int))
    is_boss = seen["kind"] == KINDS.index(BOSSES[environment])
    score = -100.0 * (record.tables["world"]["area"] > 0)
    np.add.at(score, np.unique(seen[["tick", "kind"]])["tick"], 1)
    np.add.at(score, np.unique(seen["tick"].astype(int) << 32 | (x // 64 & 0xFFFF) << 16 | y // 64) >> 32, 1.5)
    np.add.at(score, seen["tick"], seen["team"] + 6 * is_boss - 1.2)
    np.add.at(score, shown["tick"], 0.6 + ENGINE.rules.skills["radius"][shown["kind"]] / 60)
    return score


def scenery_score(record: EpisodeRecord) -> Rows:
    """For each tick: room around the hero, and liquid and cliffs but no void in view."""
    cells = record.maps[int(record.tables["world"]["map_id"][0])].cells

    def share(of: Rows, side: int) -> Rows:
        return cv2.blur(of.astype(float), (side, side))

    liquid = np.isin(cells["ground"], [LOOKS.index(f"{name}/{theme.liquid}") for name, theme in THEMES.items()])
    faces = cells["floor"] > np.minimum(np.roll(cells["floor"], -1, 0), np.roll(cells["floor"], -1, 1))
    score = 40 * (np.minimum(share(liquid, 11), 0.12) + np.minimum(share(faces, 11), 0.12))
    score -= 20 * share(cells["ground"] == 0, 13) + 25 * share(cells["block"] > 0, 5)
    hero = record.tables["entities"][record.tables["entities"]["entity_id"] == 0]
    return score[hero["y"] // CELL, hero["x"] // CELL]


def fight(environment: str) -> Iterator[Pixels]:
    """The camera stands still here, since a GIF stores every pixel that moves."""
    _, record, start = liveliest(environment)
    rows = record.between("entities", start, start + CLIP_TICKS)
    rows = rows[visible(record, 0, rows) & (rows["skill"] > 0)]
    left, top = camera_corner(int(np.mean(rows["x"])), int(np.mean(rows["y"])))
    cells = record.maps[int(record.at("world", start)["map_id"][0])].cells
    for tick in range(start, start + CLIP_TICKS, 2):
        state = record.at("entities", tick), record.at("effects", tick)
        yield CAMERA.draw(cells, (0, 0), (left, top - int(np.mean(rows["z"]))), 0, *state).pixels


def environments() -> Pixels:
    tiles = []
    for environment in ENVIRONMENTS:
        _, record, start = liveliest(environment)
        tick = start + int(action_score(record, environment)[start : start + CLIP_TICKS].argmax())
        cells = record.maps[int(record.at("world", tick)["map_id"][0])].cells
        view = labelled(next(CAMERA.film(record, 0, [tick])).pixels, environment)
        tiles.append(np.vstack([view, labelled(minimap(default_art(), cells, 640).pixels, "")]))
    return grid(tiles, 3)


def arena(environment: str) -> IsoSession:
    cells = np.zeros((32, 32), CELLS.dtype)
    cells["ground"], cells["light"] = LOOKS.index(f"{environment}/{THEMES[environment].grounds[0]}"), 255
    session = ENGINE.begin(EpisodeSetup(0))
    session.load_map(MapRecord(1, environment, "train", cells, 1, pooled=False))
    return session


def close_up(session: IsoSession, entities: Rows, effects: Rows, left: int, right: int, up: int, down: int) -> Pixels:
    frame = CAMERA.draw(session.map.cells, (0, 0), camera_corner(MIDDLE, MIDDLE), -1, entities, effects)
    return frame.pixels[FOCUS_Y - up : FOCUS_Y + down, FOCUS_X - left : FOCUS_X + right]


def kinds() -> Pixels:
    """Each kind idle, walking, attacking, casting, hit and dead."""
    strips = []
    for kind in KINDS[1:]:
        session = arena("meadow")
        session.spawn(kind, MIDDLE, MIDDLE)
        rows = np.repeat(session.record().at("entities", 0), len(Anim))
        rows["anim_mode"], rows["anim_phase"] = list(Anim), (0, 4, 3, 3, 3, ANIM_PHASES[Anim.DEATH] - 1)
        rows["facing"] = [DIRECTIONS.index(facing) for facing in ("s", "e", "se", "sw", "nw", "se")]
        rows["x"] += np.arange(-250, 251, 100, dtype=np.int16)
        rows["y"] -= np.arange(-250, 251, 100, dtype=np.int16)
        rows["hp"] = 0
        height = (132, 36) if KINDS.index(kind) in tall_kinds() else (92, 24)
        strips.append(labelled(close_up(session, rows, EFFECTS.empty(), 315, 315, *height), kind))
    return grid(sorted(strips, key=len), 2)


def tall_kinds() -> list[int]:
    return np.flatnonzero(ENGINE.rules.kinds["radius"] > 20).tolist()


def skills() -> Pixels:
    """Each skill as its user casts it, a little after its release."""
    tiles = []
    for code, kind in enumerate(KINDS):
        for button, skill in enumerate(ENGINE.rules.kinds["skills"][code]):
            if skill:
                session, row = (
                    arena("caldera" if kind in ("conjurer", "elder_bark") else "meadow"),
                    ENGINE.rules.skills[skill],
                )
                age = 12 if row["lifetime"] > 60 else 70 // row["speed"] if row["speed"] else row["lifetime"] // 3
                back = (row["offset"] + age * (row["speed"] + 2 * row["dash"]) + row["cone"] * row["radius"]) // 3
                user = session.spawn(kind, MIDDLE - back, MIDDLE + back, DIRECTIONS.index("e"))
                session.set_order(user, Order(Task.HOLD, button=button))
                session.run(row["windup"] + 1 + age)
                state = (session.record().at(table, session.tick) for table in ("entities", "effects"))
                tiles.append(labelled(close_up(session, *state, 105, 105, 122, 52), SKILLS[skill]))
    portal = EFFECTS.empty(1)
    portal["kind"], portal["x"], portal["y"], portal["age"] = PORTAL_EFFECT, MIDDLE, MIDDLE, PORTAL_OPENING_TICKS
    session = arena("meadow")
    tiles.append(labelled(close_up(session, session.state.entities, portal, 105, 105, 122, 52), "portal"))
    return grid(tiles, 6)


def layers() -> Pixels:
    """A frame, and its depth, classes and instances."""
    record = next(matches("meadow"))
    tick = int(action_score(record, "meadow").argmax())
    depth, classes, instances = next(CAMERA.layers(record, 0, [tick]))
    colours = np.random.default_rng(0).integers(40, 255, (1021, 3), np.uint8)
    colours[-1] = 0
    nearness = cv2.normalize(-depth, np.empty(0), 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    shaded = np.asarray(cv2.applyColorMap(nearness, cv2.COLORMAP_MAGMA)[..., ::-1], np.uint8)
    frame = next(CAMERA.film(record, 0, [tick])).pixels
    return grid([frame, shaded, colours[classes], colours[np.where(instances < 0, -1, instances % 1019)]], 2)


def labelled(picture: Pixels, text: str) -> Pixels:
    picture = cv2.copyMakeBorder(picture, 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    for offset, colour in ((1, (0, 0, 0)), (0, (255, 255, 255))):
        cv2.putText(picture, text, (6 + offset, 17 + offset), cv2.FONT_HERSHEY_SIMPLEX, 0.45, colour, 1, cv2.LINE_AA)
    return picture


def grid(tiles: Sequence[Pixels], across: int) -> Pixels:
    padded = [*tiles, *[np.zeros_like(tiles[-1])] * (-len(tiles) % across)]
    return np.vstack([np.hstack(padded[first : first + across]) for first in range(0, len(padded), across)])


def main() -> None:
    for sheet in (environments, kinds, skills):
        Image.fromarray(sheet()).quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=3).save(
            IMAGES / f"{sheet.__name__}.png", optimize=True
        )
    Image.fromarray(layers()).save(IMAGES / "layers.jpg", quality=80)
    write_clip(IMAGES / "hero.gif", (frame for environment in ENVIRONMENTS for frame in fight(environment)), fps=15)


if __name__ == "__main__":
    main()
