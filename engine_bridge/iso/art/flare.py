"""Makes an art pack from the sprites of the game Flare, which the user supplies, with Flare's credits."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from ...credits import Credit
from ...errors import InputError, unknown_name
from ..geometry import CELL_WIDTH, DIRECTIONS, TICK_RATE
from .drawings import FIGURE, PHASES, Drawing, reach_of, spread
from .flare_files import Animation, AnimationSet, Mods, text_lines, unreadable, whole_numbers
from .folder import save_pack
from .pack_index import TALLEST_FIGURE
from .sheets import Sprite


class Costume(NamedTuple):
    """A creature, or a hero's body with gear on it."""

    creatures: tuple[str, ...] = ()
    """The first that is installed is taken."""
    body: str = ""
    gear: Mapping[str, str] = {}
    """By Flare's name for the layer."""
    attack: str = "swing"
    cast: str = "cast"
    scale: float = 1.0


def _outfit(head: str, chest: str, hands: str, legs: str, feet: str, **held: str) -> dict[str, str]:
    return {"head": head, "chest": chest, "hands": hands, "legs": legs, "feet": feet, **held}


def _robes(shade: str, main: str) -> dict[str, str]:
    return _outfit(*(f"mage_{part}{shade}" for part in ("hood", "vest", "sleeves", "skirt", "boots")), main=main)


_LEATHER = _outfit("leather_hood", "leather_chest", "leather_gloves", "leather_pants", "leather_boots")
_PLATE = _outfit("plate_helm", "plate_cuirass", "plate_gauntlets", "plate_greaves", "plate_boots")
_CHAIN = _outfit("chain_coif", "chain_cuirass", "chain_gloves", "chain_greaves", "chain_boots")
_CLOTH = _outfit("head_long", "cloth_shirt", "cloth_gloves", "cloth_pants", "cloth_sandals")
_BARE = _LEATHER | {"head": "head_bald", "chest": "default_chest"}

COSTUMES = {
    "archer": Costume(body="female", gear=_LEATHER | {"off": "longbow"}, attack="shoot", cast="shoot"),
    "conjurer": Costume(body="female", gear=_robes("_alt1", "staff"), attack="cast"),
    "brawler": Costume(body="male", gear=_BARE | {"main": "battle_axe"}, cast="swing"),
    "knight": Costume(body="male", gear=_PLATE | {"main": "longsword", "off": "shield"}, cast="swing"),
    "mage": Costume(body="male", gear=_robes("_alt2", "greatstaff"), attack="cast"),
    "squire": Costume(body="male", gear=_CHAIN | {"main": "shortsword", "off": "buckler"}, scale=0.9),
    "scout": Costume(body="female", gear=_CLOTH | {"off": "slingshot"}, attack="shoot", scale=0.9),
    "wolf": Costume(("ice_ant",), scale=0.75),
    "gnawer": Costume(("goblin",)),
    "bone_guard": Costume(("skeleton",)),
    "spitter": Costume(("fire_ant",), attack="shoot"),
    "ogre": Costume(("minotaur",)),
    "hexer": Costume(("skeleton_mage",), attack="cast"),
    "elder_bark": Costume(("wyvern_adult",)),
    "grave_warden": Costume(("skeleton_knight_boss", "zombie"), scale=1.25),
    "cinder_colossus": Costume(("wyvern_fire",), attack="shoot", scale=1.25),
}


_CREATURES = "animations/enemies"
_FIRST_DIRECTION = DIRECTIONS.index("w")
"""Flare counts its directions clockwise too, but from the left of the screen."""
_NO_SHADOW = Drawing(np.zeros((1, 1, 1, 1, 4), np.uint8), (0, 0), {}, {})
_MOST_PIXELS = 1 << 27
_SHADOW_ALPHA = 112


def import_flare(folder: Path, out: Path, chosen: Mapping[str, str]) -> tuple[list[str], Credit]:
    """Write the pack, and return its sheets' names and its credit. `chosen` gives some kinds other creatures."""
    mods, costumes = Mods(folder), dict(COSTUMES)
    for kind, creature in chosen.items():
        if kind not in costumes:
            raise unknown_name("kind", kind, costumes)
        if creature not in mods.names(_CREATURES):
            raise unknown_name("creature", creature, mods.names(_CREATURES))
        costumes[kind] = Costume((creature,), attack=costumes[kind].attack, cast=costumes[kind].cast)
    credit = _credit(mods)
    return save_pack(out, _drawings(mods, costumes), (credit,)), credit


def _drawings(mods: Mods, costumes: Mapping[str, Costume]) -> Iterator[tuple[str, Drawing]]:
    scale = CELL_WIDTH / _cell_width(mods)
    for kind, costume in costumes.items():
        drawing = _resized(_figure(mods, costume), scale * costume.scale)
        yield f"kind/{kind}", drawing._replace(properties={"height": _stature(drawing)})
        yield f"shadow/{kind}", _NO_SHADOW  # Flare's shadows are part of its sprites.


def _cell_width(mods: Mods) -> int:
    for line in reversed(mods.lines("engine/tileset_config.txt")):
        if line.key == "tile_size":
            if (width := whole_numbers(line, 2)[0]) < 16:
                raise unreadable(line, "at least 16 wide")
            return width
    return CELL_WIDTH


def _figure(mods: Mods, costume: Costume) -> Drawing:
    layers = _layers(mods, costume)
    lead = layers[0][0]
    sources = {
        "idle": lead.first_of("stance"),
        "walk": lead.first_of("run", "stance"),
        "attack": lead.first_of(costume.attack, "swing", "cast", "shoot", "stance"),
        "cast": lead.first_of(costume.cast, "cast", "swing", "shoot", "stance"),
        "hit": lead.first_of("hit", "stance"),
        "death": lead.first_of("die"),
    }
    played = {
        mode: [(name, frame) for frame in timeline(mode, lead.animations[name])] for mode, name in sources.items()
    }
    poses = list(dict.fromkeys(pose for sequence in played.values() for pose in sequence))
    directions = [(facing - _FIRST_DIRECTION) % 8 for facing in range(8)]
    stacks = [[layer.sprite(*pose, way) for layer in layers[way]] for way in directions for pose in poses]
    pixels, anchor = _flattened(stacks, lead.name)
    animations = {mode: [poses.index(pose) for pose in sequence] for mode, sequence in played.items()}
    return Drawing(pixels.reshape(8, len(poses), *pixels.shape[1:]), anchor, animations, {})


def _layers(mods: Mods, costume: Costume) -> list[list[AnimationSet]]:
    """For each of Flare's directions, what to draw from back to front."""
    if costume.creatures:
        creature = next((each for each in costume.creatures if each in mods.names(_CREATURES)), costume.creatures[-1])
        return [[AnimationSet(mods, f"{_CREATURES}/{creature}.txt")]] * 8
    gear = {
        layer: AnimationSet(mods, f"animations/avatar/{costume.body}/{item}.txt")
        for layer, item in costume.gear.items()
    }
    orders = {
        whole_numbers(line, 1)[0]: [name.strip() for name in line.value.split(",")[1:]]
        for line in mods.lines("engine/hero_layers.txt")
        if line.key == "layer"
    }
    if not all(gear.keys() <= set(orders.get(direction, ())) for direction in range(8)):
        raise InputError(f"{mods.file('engine/hero_layers.txt')} lacks a direction or a layer. Install Flare again.")
    return [[gear[name] for name in orders[direction] if name in gear] for direction in range(8)]


def _flattened(stacks: Sequence[Sequence[Sprite]], name: str) -> tuple[NDArray[np.uint8], tuple[int, int]]:
    """Each stack as one frame, all of one size, and their anchor."""
    anchors = np.array([sprite.anchor for stack in stacks for sprite in stack])
    sizes = np.array([sprite.pixels.shape[1::-1] for stack in stacks for sprite in stack])
    x, y = anchors.max(0, initial=0).tolist()
    right, down = (sizes - anchors).max(0, initial=1).tolist()
    if len(stacks) * (x + right) * (y + down) > _MOST_PIXELS:
        raise InputError(f"The frames of Flare's {name} are too large. Choose another creature with --kind.")
    frames = np.zeros((len(stacks), y + down, x + right, 4), np.uint8)
    for frame, stack in zip(frames, stacks, strict=True):
        for pixels, (column, row) in stack:
            below = frame[y - row :, x - column :][: pixels.shape[0], : pixels.shape[1]]
            below[:] = pixels + (below * (255 - pixels[..., 3:].astype(np.uint16)) + 127) // 255
            _lighten_shadow(below)
    return frames, (x, y)


def _lighten_shadow(pixels: NDArray[np.uint8]) -> None:
    """Keep it under half opaque, however many layers cast it, so that it stays out of the figure's mask and box."""
    red, green, blue, alpha = np.moveaxis(pixels, -1, 0)
    alpha[((red | green | blue) < 8) & (alpha > _SHADOW_ALPHA) & (alpha < 240)] = _SHADOW_ALPHA


def _resized(drawing: Drawing, scale: float) -> Drawing:
    """By this scale, or less if it would reach too far."""
    margin = 2  # For rounding, and the blur of resizing.
    scale = min(
        scale, *((limit - margin) / max(own, 1) for limit, own in zip(FIGURE.reach, reach_of(drawing), strict=True))
    )
    if scale == 1:
        return drawing
    facings, frames, height, width, _ = drawing.pixels.shape
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    resized = np.array(
        [cv2.resize(each, size, interpolation=method) for row in drawing.pixels for each in row], np.uint8
    )
    anchor = round(drawing.anchor[0] * size[0] / width), round(drawing.anchor[1] * size[1] / height)
    return drawing._replace(pixels=resized.reshape(facings, frames, *resized.shape[1:]), anchor=anchor)


def _stature(drawing: Drawing) -> int:
    """How far above its feet it usually ends when it stands, leaving out what is held to the side."""
    x, y = drawing.anchor
    solid = drawing.pixels[:, drawing.animations["idle"][0], :, max(x - 8, 0) : x + 9, 3].max(2) >= 128
    return int(np.clip(np.median(y - solid.argmax(1)), 0, TALLEST_FIGURE))


def _credit(mods: Mods) -> Credit:
    artists = dict.fromkeys(name for path in mods.versions("cutscenes/credits.txt") for name in _visual_artists(path))
    notice = [
        "Licence: https://creativecommons.org/licenses/by-sa/3.0/",
        "Changes: the sprites were combined, resized, retimed and reduced in colour.",
        *([f"Flare's credits name these visual artists: {', '.join(artists)}."] if artists else []),
    ]
    return Credit(
        work="Creature and hero sprites of the game Flare",
        authors="Clint Bellanger and the Flare contributors",
        licence="CC-BY-SA 3.0 or later",
        source="https://github.com/flareteam/flare-game",
        notice="\n".join(notice),
    )


def _visual_artists(path: Path) -> Iterator[str]:
    """Flare's credits are a scroll of headings, each with its names between the next two separators."""
    blocks: list[list[str]] = [[]]
    for _, text in text_lines(path):
        if text.startswith("separator"):
            blocks.append([])
        elif text.startswith("text="):
            blocks[-1].append(text.removeprefix("text="))
    for heading, names in pairwise(blocks):
        if any("Visual Artist" in line for line in heading):
            yield from names


def timeline(mode: str, animation: Animation) -> list[int]:
    """The frame to show in each of the mode's phases."""
    frames, phases = list(range(animation.frames)), PHASES[mode]
    if mode in ("attack", "cast") and len(frames) > 1:
        # A skill takes effect a third of the way through. Flare's do on the active frame, by default the middle one.
        active = animation.active_frame if 0 < animation.active_frame < len(frames) else len(frames) // 2
        return spread(frames[:active], phases // 3) + spread(frames[active:], phases - phases // 3)
    if mode == "death":
        falling = min(max(round(animation.milliseconds * TICK_RATE / 1000), 1), phases)
        return spread(frames, falling) + frames[-1:] * (phases - falling)
    return spread(frames + frames[-2:0:-1] if animation.back_and_forth else frames, phases)
