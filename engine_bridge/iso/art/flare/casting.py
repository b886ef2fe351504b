"""Which of Flare's figures plays each kind."""

from collections.abc import Mapping
from typing import NamedTuple


class Role(NamedTuple):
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

ROLES = {
    "archer": Role(body="female", gear=_LEATHER | {"off": "longbow"}, attack="shoot", cast="shoot"),
    "conjurer": Role(body="female", gear=_robes("_alt1", "staff"), attack="cast"),
    "brawler": Role(body="male", gear=_BARE | {"main": "battle_axe"}, cast="swing"),
    "knight": Role(body="male", gear=_PLATE | {"main": "longsword", "off": "shield"}, cast="swing"),
    "mage": Role(body="male", gear=_robes("_alt2", "greatstaff"), attack="cast"),
    "squire": Role(body="male", gear=_CHAIN | {"main": "shortsword", "off": "buckler"}, scale=0.9),
    "scout": Role(body="female", gear=_CLOTH | {"off": "slingshot"}, attack="shoot", scale=0.9),
    "wolf": Role(("ice_ant",), scale=0.75),
    "gnawer": Role(("goblin",)),
    "bone_guard": Role(("skeleton",)),
    "spitter": Role(("fire_ant",), attack="shoot"),
    "ogre": Role(("minotaur",)),
    "hexer": Role(("skeleton_mage",), attack="cast"),
    "elder_bark": Role(("wyvern_adult",)),
    "grave_warden": Role(("skeleton_knight_boss", "zombie"), scale=1.25),
    "cinder_colossus": Role(("wyvern_fire",), attack="shoot", scale=1.25),
}
