"""The game's fixed enumerations. Kernels use the codes; datasets store the lower-case names."""

from enum import IntEnum, auto


class Code(IntEnum):
    """An enumeration that counts from zero."""

    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[int]) -> int:
        return count

    @classmethod
    def names(cls) -> tuple[str, ...]:
        return tuple(member.name.lower() for member in cls)


class Branch(Code):
    """How a step came out. Each is a displacement that follows from the entity's own state and action."""

    IDLE = auto()
    WALK = auto()
    SLIDE_X = auto()
    SLIDE_Y = auto()
    VEER_LEFT = auto()
    VEER_RIGHT = auto()
    BLOCKED_WALL = auto()
    BLOCKED_BODY = auto()
    ROOTED = auto()
    DASH = auto()
    DASH_BLOCKED = auto()
    KNOCKBACK = auto()
    KNOCKBACK_BLOCKED = auto()
    DEAD = auto()


class Anim(Code):
    IDLE = auto()
    WALK = auto()
    ATTACK = auto()
    CAST = auto()
    HIT = auto()
    DEATH = auto()


ANIM_PHASES = (24, 16, 12, 12, 6, 24)
"""Phases in each mode. Idle and walk loop, death holds its last, and attack and cast give a third to each clock."""


class Button(Code):
    NONE = auto()
    ATTACK = auto()
    SKILL_1 = auto()
    SKILL_2 = auto()
    SKILL_3 = auto()


class Team(Code):
    HEROES = auto()
    MONSTERS = auto()
    OBJECTS = auto()
    """Nobody's allies, so every harmful effect strikes them."""
    HAZARDS = auto()
    """Only effects: those that objects release, which strike other objects too."""


class Role(Code):
    NONE = auto()
    HERO = auto()
    MONSTER = auto()
    BOSS = auto()
    COMPANION = auto()
    SUMMON = auto()
    OBJECT = auto()


class Driver(Code):
    """Who chose an action."""

    NONE = auto()
    ORDER = auto()
    CALLBACK = auto()
    HUMAN = auto()
    POLICY = auto()
    MONSTER = auto()
    COMPANION = auto()
    AGGRESSIVE = auto()
    CAUTIOUS = auto()
    EXPLORER = auto()
    NOVICE = auto()
    RANDOM = auto()


HERO_STYLES = ("aggressive", "cautious", "explorer", "novice", "random")


class Event(Code):
    BLOCKED = auto()
    CAST = auto()
    HIT = auto()
    MISS = auto()
    HEAL = auto()
    SHOT_BLOCKED = auto()
    DEATH = auto()
    RESPAWN = auto()
    SPAWN = auto()
    DESPAWN = auto()
    CORPSE_CROSSED = auto()
    PORTAL_OPENING = auto()
    PORTAL_OPENED = auto()
    PORTAL_ENTERED = auto()
    ARRIVED = auto()
    SLOTS_FULL = auto()
    OPENED = auto()
    """Only a game with objects or barriers names this and the next two."""
    SHUT = auto()
    BROKEN = auto()


class Impact(Code):
    """What an effect met on its last step."""

    NONE = auto()
    STRUCK = auto()
    STOPPED_BY_BODY = auto()
    STOPPED_BY_WALL = auto()


class ClockStep(Code):
    """What one step does to an attack clock."""

    HOLD = auto()
    COUNT_DOWN = auto()
    LOAD = auto()
    CLEAR = auto()


class Portal(Code):
    CLOSED = auto()
    OPENING = auto()
    OPEN = auto()
    ENTERED = auto()


class Block(Code):
    """What a cell stops."""

    NOTHING = auto()
    WALKERS = auto()
    EVERYTHING = auto()


class Mark(Code):
    """What the world rules place on a cell."""

    NONE = auto()
    START = auto()
    LAIR = auto()
    BOSS = auto()
    DOOR = auto()
