"""What a recipe may set for ViZDoom, in its `[rules]`."""

from dataclasses import dataclass, fields

from ..errors import InputError, unknown_name
from ..protocol import EngineOptions
from .declaration import LEVELS, NAME

QUICK_LEVELS = tuple(f"map{number:02}" for number in (1, 2, 4, 5, 7, 13, 16, 17, 19, 29, 32, 6, 24, 14, 21))
"""Those that load soonest, which counts when episodes are short."""
_HELD_OUT_ONE_IN = 6
_FOR_ANY_ENGINE = ("seed", "rules", "map_pool")
_RECIPE_KEYS = {"imported": "`maps` and `art`"}


@dataclass(frozen=True)
class Settings:
    levels: tuple[str, ...] = QUICK_LEVELS
    skill: int = 3

    def levels_of(self, split: str) -> tuple[str, ...]:
        """Val and test get the last ones. Fewer than three cannot be dealt out, and are shared."""
        if len(self.levels) < 3:
            return self.levels
        each = max(1, len(self.levels) // _HELD_OUT_ONE_IN)
        parts = {"train": slice(-2 * each), "val": slice(-2 * each, -each), "test": slice(-each, None)}
        if split not in parts:
            raise unknown_name("split", split, parts)
        return self.levels[parts[split]]


def read_settings(options: EngineOptions) -> Settings:
    usual = EngineOptions()
    for option in fields(options):
        if option.name not in _FOR_ANY_ENGINE and getattr(options, option.name) != getattr(usual, option.name):
            raise InputError(
                f"The engine {NAME} plays its own levels with its own art, and has no use for "
                f"{_RECIPE_KEYS.get(option.name, f'`{option.name}`')}. Leave that out; `levels` under [rules] "
                "chooses among its levels."
            )
    for name in options.rules:
        if name not in vars(Settings()):
            raise unknown_name(f"rule of {NAME}", name, vars(Settings()))
    skill = options.rules.get("skill", Settings.skill)
    if type(skill) is not int or not 1 <= skill <= 5:
        raise InputError(f"rules.skill is {skill!r}; give a whole number from 1 to 5.")
    return Settings(_levels(options.rules.get("levels", Settings.levels)), skill)


def _levels(given: object) -> tuple[str, ...]:
    names = [given] if isinstance(given, str) else given
    if not isinstance(names, list | tuple) or not names:
        raise InputError(f'rules.levels is {given!r}; give a list of levels, as in ["map01", "map02", "map04"].')
    for name in names:
        if name not in LEVELS:
            raise unknown_name("level", name, LEVELS)
    return tuple(dict.fromkeys(names))
