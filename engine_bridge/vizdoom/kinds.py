"""The names that ViZDoom gives to the objects in Freedoom's levels. Their order is stored, so add only at the end."""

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
