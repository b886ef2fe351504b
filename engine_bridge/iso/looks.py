"""The environments, and the names of everything that a map's cells can look like."""

from typing import NamedTuple


class Theme(NamedTuple):
    """One environment's looks. Each is drawn in the art pack under the name `<environment>/<look>`."""

    grounds: tuple[str, ...]
    """Variants of plain ground, which sit side by side without a seam."""
    paths: tuple[str, ...]
    liquid: str
    """Ground that stops walkers but not shots."""
    ramp: str
    walls: tuple[str, ...]
    """Props that fill their cell and stop everything."""
    solids: tuple[str, ...]
    """Free-standing props that stop everything."""
    decorations: tuple[str, ...]
    """Low props that stop nothing."""

    def looks(self) -> tuple[str, ...]:
        return (*self.grounds, *self.paths, self.liquid, self.ramp, *self.walls, *self.solids, *self.decorations)


def _variants(stem: str, count: int) -> tuple[str, ...]:
    return tuple(f"{stem}_{number}" for number in range(count))


THEMES = {
    "meadow": Theme(
        _variants("grass", 4), _variants("dirt", 2), "water", "ramp",
        ("crag_0", "crag_1"), ("pine", "oak", "boulder"), ("flowers", "tall_grass", "mushrooms"),
    ),
    "crypt": Theme(
        _variants("flagstone", 4), _variants("mosaic", 2), "slime", "ramp",
        ("wall_0", "wall_1"), ("pillar", "tomb", "brazier"), ("rubble", "candles", "moss"),
    ),
    "caldera": Theme(
        _variants("ash", 4), _variants("cinders", 2), "lava", "ramp",
        ("basalt_0", "basalt_1"), ("spire", "crystal", "burnt_tree"), ("embers", "pebbles", "vent"),
    ),
}  # fmt: skip
ENVIRONMENTS = tuple(THEMES)

LOOKS = ("none", *(f"{environment}/{look}" for environment, theme in THEMES.items() for look in theme.looks()))


def look_class(look: str) -> str:
    """Its class in a mask: the part that a ground plays, or a prop's name without its variant."""
    environment, _, name = look.partition("/")
    if environment not in THEMES:
        return "nothing"
    theme = THEMES[environment]
    grounds = {"ground": theme.grounds, "path": theme.paths, "liquid": (theme.liquid,), "ramp": (theme.ramp,)}
    return next((part for part, names in grounds.items() if name in names), name.rstrip("_0123456789"))


SCENERY_CLASSES = tuple(
    dict.fromkeys(("nothing", "ground", "path", "liquid", "ramp", "cliff", "marker", "prop", *map(look_class, LOOKS)))
)
"""`marker` is a health bar, a ring or the stars of a stun. `prop` is one from an imported map."""
