"""Draws and mutates the cases of the `provocation` scenario: its parameters, and the hero's sequence of keys."""

import copy
from random import Random
from typing import Any, TypeAlias

from .....engine_bridge.iso.codes import Button
from .....engine_bridge.iso.rulebook import HERO_CLASSES, MONSTERS

Case: TypeAlias = dict[str, Any]
SETTINGS = ("open", "wall", "corner", "gap", "cliff")
MOST_MONSTERS = 10
MOST_KEYS = 6


def random_case(random: Random) -> Case:
    return {
        "setting": random.choice(SETTINGS),
        "hero": random.choice(HERO_CLASSES),
        "monsters": [_monster(random) for _ in range(random.randint(0, MOST_MONSTERS))],
        "keys": [_key(random) for _ in range(random.randint(1, MOST_KEYS))],
    }


def mutated(case: Case, random: Random) -> Case:
    """A copy with one to three changes."""
    case = copy.deepcopy(case)
    for part in random.choices(("setting", "hero", "monsters", "keys"), (1, 1, 4, 4), k=random.randint(1, 3)):
        if part == "monsters":
            _vary(case[part], _monster(random), 0, MOST_MONSTERS, random)
        elif part == "keys":
            _vary(case[part], _key(random), 1, MOST_KEYS, random)
        else:
            case[part] = random_case(random)[part]
    return case


def _vary(members: list[list[Any]], fresh: list[Any], fewest: int, most: int, random: Random) -> None:
    """Add a member, drop one, or change one of a member's values."""
    roll = random.random()
    if not members or (roll < 0.35 and len(members) < most):
        members.insert(random.randint(0, len(members)), fresh)
    elif roll < 0.5 and len(members) > fewest:
        members.pop(random.randrange(len(members)))
    else:
        value = random.randrange(len(fresh))
        random.choice(members)[value] = fresh[value]


def _monster(random: Random) -> list[Any]:
    ahead, aside = (round(random.uniform(-2.2, 2.2), 1) for _ in range(2))
    return [random.choice((*MONSTERS, "boss")), ahead, aside, random.choice(("fight", "fight", "crowd", "stand"))]


def _key(random: Random) -> list[Any]:
    button = random.choice(Button.names()) if random.random() < 0.5 else "none"
    return [random.randint(-1, 7), button, random.randint(2, 12)]
