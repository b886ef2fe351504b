"""What a ViZDoom dataset holds: its tables, and the names of the objects in Freedoom's levels.

The order of the names is stored, so add only at the end.
"""

from ..annotations import Annotations, Key
from ..protocol import Abilities, EngineSpec
from ..records import TICK, Field, TableSpec

OTHER = "other"

_KINDS = """
DoomPlayer
Zombieman ShotgunGuy ChaingunGuy DoomImp Demon Spectre LostSoul Cacodemon HellKnight BaronOfHell Arachnotron
PainElemental Revenant Fatso Archvile SpiderMastermind Cyberdemon WolfensteinSS CommanderKeen BossBrain
MarineChainsawVzd
Rocket PlasmaBall BFGBall BFGExtra DoomImpBall CacodemonBall BaronBall ArachnotronPlasma RevenantTracer
RevenantTracerSmoke FatShot ArchvileFire SpawnShot SpawnFire RocketSmokeTrail BulletPuff Blood TeleportFog ItemFog
Chainsaw Pistol Shotgun SuperShotgun Chaingun RocketLauncher PlasmaRifle BFG9000
Clip ClipBox Shell ShellBox RocketAmmo RocketBox Cell CellPack Backpack
HealthBonus Stimpack Medikit Soulsphere ArmorBonus GreenArmor BlueArmor
Megasphere InvulnerabilitySphere BlurSphere RadSuit Infrared Allmap Berserk
BlueCard YellowCard RedCard BlueSkull YellowSkull RedSkull
ExplosiveBarrel BurningBarrel TechLamp TechLamp2 TechPillar Column Candlestick Candelabra EvilEye FloatingSkull
TallGreenColumn ShortGreenColumn TallRedColumn ShortRedColumn SkullColumn HeartColumn Stalagtite TorchTree BigTree
BlueTorch GreenTorch RedTorch ShortBlueTorch ShortGreenTorch ShortRedTorch
DeadMarine GibbedMarine GibbedMarineExtra Gibs RealGibs ColonGibs SmallBloodPool BrainStem BloodyTwitch NonsolidTwitch
Meat2 Meat3 Meat4 Meat5 NonsolidMeat2 NonsolidMeat3 NonsolidMeat4 NonsolidMeat5
HeadOnAStick HeadsOnAStick HeadCandles DeadStick LiveStick
HangNoGuts HangBNoBrain HangTLookingDown HangTLookingUp HangTSkull HangTNoBrain
"""
_CATEGORIES = """
Self Player Monster Weapon Ammo Health Armor Powerup Key Explosive SFX Hazard Decoration LightSource Vegetation Gore
Gibs
"""

KINDS = (OTHER, *_KINDS.split())
CATEGORIES = (OTHER, *_CATEGORIES.split())
PICKUPS = ("Weapon", "Ammo", "Health", "Armor", "Powerup", "Key")
"""The categories that the player collects by touching."""

_DEAD = "dead"
_KIND_CODES = {name.lower(): code for code, name in enumerate(KINDS)}
_CATEGORY_CODES = {name: code for code, name in enumerate(CATEGORIES)}


def classify(name: str, category: str) -> tuple[int, int, bool]:
    """The codes of an object's kind and category, and whether it is dead, which ViZDoom puts in front of its name."""
    name = name.lower()
    kind = _KIND_CODES.get(name) or _KIND_CODES.get(name.removeprefix(_DEAD), 0)
    return kind, _CATEGORY_CODES.get(category, 0), name.startswith(_DEAD)


NAME = "vizdoom"
PLAYER = 0
UNIT = 1 << 16
"""Stored steps in one map unit: the game's own fixed point."""
FULL_TURN = 1 << 16
"""Steps of `actions.turn` in a circle."""
FULL_ANGLE = 1 << 32
"""Steps of `entities.angle` in a circle."""

ARENA = "deathmatch"
LEVELS = (*(f"map{number:02}" for number in range(1, 33)), ARENA)
MOVES = ("none", "forward", "back")
STRAFES = ("none", "left", "right")
SLOTS = ("none", "melee", "pistol", "shotgun", "chaingun", "rocket_launcher", "plasma_rifle", "bfg")
"""The weapons, by their number keys."""
EVENT_KINDS = ("blocked", "shot", "hit", "miss", "hurt", "death", "pickup", "end")
COMMANDS = ("warp", "summon", "give")
BARRIERS = ("none", "ledge", "wall")

_ENTITY_ID = Field("entity_id", "i4", "0 is the player; the others count up as they appear")

WORLD = TableSpec(
    "world",
    "tick",
    (
        TICK,
        Field("level", "u1", "The level", "level"),
        Field("map_id", "i8", "Its row of `maps`"),
        Field("seed", "u4", "ViZDoom's seed"),
        Field("over", "u1", "1 once the player has died or left the level; the last state then repeats"),
        Field("same_picture", "u1", "1 if the view at 160×120 is exactly that of the tick before"),
        Field("health", "i2", "The player's"),
        Field("armor", "i2", "The player's"),
        Field("weapon", "u1", "The weapon in hand", "slot"),
        Field("attack_ready", "u1", "1 if it can fire"),
        Field("on_ground", "u1", "1 unless the player is falling"),
        Field("bullets", "i2", "Ammunition"),
        Field("shells", "i2", "Ammunition"),
        Field("rockets", "i2", "Ammunition"),
        Field("cells", "i2", "Ammunition"),
        Field("damage_dealt", "i4", "By the player, so far"),
        Field("damage_taken", "i4", "By the player, so far"),
    ),
    is_state=True,
)
ENTITIES = TableSpec(
    "entities",
    "tick and object, seen or not",
    (
        TICK,
        _ENTITY_ID,
        Field("kind", "u1", "ViZDoom's name for it", "kind"),
        Field("category", "u1", "ViZDoom's category for it", "category"),
        Field("dead", "u1", "1 for a corpse"),
        Field("visible", "u1", "1 if it is the player, or shows in ViZDoom's labels at 160×120"),
        Field("x", "i4", "East, in 65,536ths of a map unit"),
        Field("y", "i4", "North"),
        Field("z", "i4", "Up"),
        Field("velocity_x", "i4", "In a tick"),
        Field("velocity_y", "i4", "In a tick"),
        Field("velocity_z", "i4", "In a tick"),
        Field("angle", "u4", "Leftwards from east; a circle is 2³²"),
        Field("sector", "i4", "The part of the level that it stands in"),
    ),
    is_state=True,
)
ACTIONS = TableSpec(
    "actions",
    "tick",
    (
        TICK,
        _ENTITY_ID,
        Field("move", "u1", "Along the view", "move"),
        Field("strafe", "u1", "Across the view", "strafe"),
        Field("turn", "i2", "Leftwards; a circle is 65,536"),
        Field("run", "u1", "1 while held"),
        Field("attack", "u1", "1 while held"),
        Field("use", "u1", "1 while held; it opens doors"),
        Field("select", "u1", "The weapon key that is held", "slot"),
    ),
)
EVENTS = TableSpec(
    "events",
    "event",
    (
        TICK,
        Field("kind", "u1", "What happened", "event"),
        Field("source_id", "i4", "Who did it, or -1"),
        Field("target_id", "i4", "To whom, or -1"),
        Field("amount", "i4", "Damage, or ammunition spent"),
    ),
)
INTERVENTIONS = TableSpec(
    "interventions",
    "console command",
    (
        TICK,
        Field("command", "u1", "What is done", "command"),
        Field("kind", "u1", "What is summoned or given", "kind"),
        Field("x", "i2", "Where the player warps to, in map units"),
        Field("y", "i2", "Where the player warps to, in map units"),
        Field("angle", "i2", "Degrees that a summoned object faces to the right of the player"),
    ),
)
LINES = TableSpec(
    "cells",
    "line of the level as it begins; a map is one row of them",
    (
        Field("x1", "i2", "One end, in map units"),
        Field("y1", "i2", "One end"),
        Field("x2", "i2", "The other end"),
        Field("y2", "i2", "The other end"),
        Field("barrier", "u1", "A `wall` stops walking both ways, and a `ledge` upwards", "barrier"),
        Field("light", "u1", "Of its darker side"),
    ),
)

SPEC = EngineSpec(
    name=NAME,
    rules_version=1,
    picture_version=1,
    tick_rate=35,
    # ViZDoom's saved games do not restore exactly, and it draws only the state that it has played up to.
    abilities=Abilities(restore=False, draw_from_state=False, deterministic=True),
    tables=(WORLD, ENTITIES, ACTIONS, EVENTS, INTERVENTIONS),
    vocabulary={
        "level": LEVELS,
        "kind": KINDS,
        "category": CATEGORIES,
        "move": MOVES,
        "strafe": STRAFES,
        "slot": SLOTS,
        "event": EVENT_KINDS,
        "command": COMMANDS,
        "barrier": BARRIERS,
    },
    map_cells=LINES,
)

ANNOTATIONS = Annotations(
    keys={
        **{name: Key("move", [name]) for name in MOVES[1:]},
        **{f"strafe_{name}": Key("strafe", [name]) for name in STRAFES[1:]},
        "turn_left": Key("turn", range(1, FULL_TURN)),
        "turn_right": Key("turn", range(-FULL_TURN, 0)),
        **{name: Key(name, range(1, 256)) for name in ("run", "attack", "use")},
        **{name: Key("select", [name]) for name in SLOTS[1:]},
    },
    has_camera=False,
)
