"""How a game's spaces become tables, and its observations and actions become rows and back."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from operator import getitem
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from ..errors import InputError
from ..records import TICK, Field, Rows, TableSpec
from .game import Game

EVENT_KINDS = ("reward", "penalty", "terminated", "truncated")
MOST_COLUMNS = 512
"""An array of an observation with more numbers than this goes into the table `observations`."""
MOST_NUMBERS = 1 << 17
_SHORTEST_PICTURE_SIDE = 32
_MOST_KEYS = 256

_WHO = Field("entity_id", "i4", "The agent's place among the game's agents")
_PART = Field("part", "u2", "Which part of the observation", "part")
REWARDS = TableSpec(
    "rewards",
    "tick and agent in the game",
    (
        TICK,
        _WHO,
        Field("reward", "f8", "What this tick's step earned"),
        Field("terminated", "u1", "1 if the step ended the game for this agent"),
        Field("truncated", "u1", "1 if the game's time ran out with the step"),
    ),
)
EVENTS = TableSpec(
    "events",
    "reward other than 0, or end",
    (
        TICK,
        Field("kind", "u1", "What happened", "event"),
        Field("source_id", "i4", "The agent"),
        Field("target_id", "i4", "Always -1"),
        Field("amount", "f8", "The step's reward"),
    ),
)
WORLD = TableSpec(
    "world",
    "tick",
    (TICK, Field("seed", "u4", "What the game was reset with"), Field("over", "u1", "1 once the game has ended")),
    is_state=True,
)
OBSERVATIONS = TableSpec(
    "observations",
    "number other than 0 in a large array of an observation",
    (TICK, _WHO, _PART, Field("index", "i4", "Its place in the flattened array"), Field("value", "f8", "The number")),
    is_state=True,
)
TEXTS = TableSpec(
    "texts",
    "character of an observed text, on the ticks when that changes",
    (TICK, _WHO, _PART, Field("index", "i4", "Its place"), Field("character", "i4", "Its code point; 0 ends the text")),
    is_state=True,
)
_AGENT_FIELDS = (
    TICK,
    _WHO,
    Field("agent", "u2", "The game's name for it", "agent"),
    Field("to_move", "u1", "1 if the next step takes its action"),
)
PICTURE = Field("picture", "i8", "A hash of the picture that it observes, which is its frame")


class Part(NamedTuple):
    """An array, a number or a text within a space."""

    name: str
    path: tuple[Any, ...]
    space: Any

    def within(self, value: Any) -> Any:
        return reduce(getitem, self.path, value)

    @property
    def is_text(self) -> bool:
        return self.space.dtype is not None and self.space.dtype.kind == "U"

    @property
    def is_picture(self) -> bool:
        shape = self.space.shape
        is_grid = isinstance(self.space, spaces.Box) and len(shape) > 1 and min(shape[:2]) >= _SHORTEST_PICTURE_SIDE
        return (
            is_grid and self.space.dtype == np.uint8 and shape[2:] in ((), (1,), (3,)) and self.space.high.max() > 127
        )

    @property
    def key(self) -> str:
        """Agents share the columns of parts that have one name and as many axes."""
        return f"{self.name}/{len(self.space.shape)}"

    @property
    def dtype(self) -> np.dtype[Any]:
        if isinstance(self.space, spaces.Discrete | spaces.MultiDiscrete):
            sizes = self.space.n if isinstance(self.space, spaces.Discrete) else self.space.nvec
            return np.dtype("i2" if np.max(np.abs(self.space.start) + sizes) < 1 << 15 else "i8")
        return np.dtype({"b1": "u1", "f2": "f4"}.get(self.space.dtype.str[1:], self.space.dtype))


def parts_of(space: Any, name: str, path: tuple[Any, ...] = ()) -> Iterator[Part]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, inner in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from parts_of(inner, f"{name}_{re.sub('[^a-z0-9]+', '_', str(key).lower())}", (*path, key))
        return
    part = Part(name, path, space)
    is_array = isinstance(space, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary)
    if not is_array and not (part.is_text and name.startswith("obs")):
        raise InputError(
            f"The game's `{name}` is a {type(space).__name__} space, which cannot be recorded. Wrap the game so that "
            "it has only Box, Discrete, MultiDiscrete and MultiBinary spaces, alone or in a Dict or a Tuple."
        )
    yield part


class Block:
    """A table with a column for each number of some parts. Its rows can also be seen with an array for each part."""

    def __init__(self, name: str, row: str, first: Sequence[Field], parts: Iterable[Part], enum: str | None) -> None:
        merged: dict[str, tuple[np.dtype[Any], tuple[int, ...]]] = {}
        for part in parts:
            dtype, shape = merged.get(part.key, (part.dtype, part.space.shape))
            merged[part.key] = np.result_type(dtype, part.dtype), tuple(map(max, shape, part.space.shape))
        columns = [
            Field("_".join([key.partition("/")[0], *map(str, place)]), dtype.str[1:], "As the game has it", enum)
            for key, (dtype, shape) in merged.items()
            for place in np.ndindex(shape)
        ]
        if len({column.name for column in columns}) < len(columns):
            raise InputError("Two keys of the game's spaces differ only in case or punctuation. Rename one.")
        self.table = TableSpec(name, row, (*first, *columns), is_state=name == "entities")
        self.by_part = np.dtype([*((each.name, each.dtype) for each in first), *((k, *v) for k, v in merged.items())])

    @staticmethod
    def cells(rows: Rows, row: int, part: Part) -> NDArray[Any]:
        """A view of one part, in rows of `by_part`."""
        place: Any = (row, *map(slice, part.space.shape), ...)
        cells: NDArray[Any] = rows[part.key][place]
        return cells


class Observed(NamedTuple):
    """One agent's observation, by where each part is kept."""

    picture: Part | None
    small: list[Part]
    large: list[Part]
    texts: list[Part]

    @classmethod
    def of(cls, space: Any) -> "Observed":
        parts = list(parts_of(space, "obs"))
        picture = next((part for part in parts if part.is_picture), None)
        arrays = [(part, math.prod(part.space.shape)) for part in parts if part is not picture and not part.is_text]
        if (count := sum(size for _, size in arrays)) > MOST_NUMBERS:
            raise InputError(
                f"Besides a picture, the game's observation has {count:,} numbers; the limit is {MOST_NUMBERS:,}. "
                "Wrap the game so that it has fewer."
            )
        small = [part for part, size in arrays if size <= MOST_COLUMNS]
        large = [part for part, size in arrays if size > MOST_COLUMNS]
        return cls(picture, small, large, [part for part in parts if part.is_text])


class Columns:
    """The tables of one game. Lists are by `entity_id`."""

    def __init__(self, game: Game) -> None:
        self.agents = list(game.action_spaces)
        self.action_spaces = list(game.action_spaces.values())
        self.observed = [Observed.of(game.observation_spaces[agent]) for agent in self.agents]
        self.inputs = [list(parts_of(space, "action")) for space in self.action_spaces]
        self.observes_pictures = all(each.picture for each in self.observed)
        """If so, those are the frames. Otherwise the game is asked to draw."""
        if any(each.picture for each in self.observed) and not self.observes_pictures:
            raise InputError("Only some of the game's agents observe a picture. Wrap it so that all do, or none.")
        names = game.action_names
        is_named = self.action_spaces == [spaces.Discrete(len(set(names)) or 1)] and len(names) == len(set(names)) > 0
        inputs = (part for parts in self.inputs for part in parts)
        self.actions = Block(
            "actions", "tick and agent that moved", (TICK, _WHO), inputs, "action" if is_named else None
        )
        first = (*_AGENT_FIELDS, PICTURE) if self.observes_pictures else _AGENT_FIELDS
        small = (part for each in self.observed for part in each.small)
        self.entities = Block("entities", "tick and agent, with its observation", first, small, None)
        self.parts = tuple(dict.fromkeys(part.name for each in self.observed for part in (*each.large, *each.texts)))
        self.tables = (
            *(WORLD, self.entities.table, self.actions.table, REWARDS, EVENTS),
            *([OBSERVATIONS] if any(each.large for each in self.observed) else []),
            *([TEXTS] if any(each.texts for each in self.observed) else []),
        )
        words = {"agent": tuple(map(str, self.agents)), "event": EVENT_KINDS, "part": self.parts}
        words["key"] = _key_names(self.actions.table, [part for parts in self.inputs for part in parts])
        self.vocabulary = {name: each for name, each in (words | {"action": names * is_named}).items() if each}

    def action_rows(self, actions: Mapping[int, Any]) -> Rows:
        """From actions as the game takes them, by `entity_id`."""
        rows = np.zeros(len(actions), self.actions.by_part)
        rows["entity_id"] = list(actions)
        for row, (player, action) in enumerate(actions.items()):
            for part in self.inputs[player]:
                try:
                    given, cells = np.asarray(part.within(action)), Block.cells(rows, row, part)
                    cells[...] = given.reshape(cells.shape)
                    fits = (
                        np.isfinite(given).all() if cells.dtype.kind == "f" else (cells.ravel() == given.ravel()).all()
                    )
                except (TypeError, ValueError, LookupError):
                    fits = False
                if not fits:
                    raise self._misfit(player, action)
        return rows.view(self.actions.table.dtype)

    def action_of(self, row: Rows) -> Any:
        """One row's action, as the game takes it. A continuous one may lie out of bounds, which games clip."""
        player, by_part, values = int(row["entity_id"][0]), row.view(self.actions.by_part), []
        for part in self.inputs[player]:
            value = Block.cells(by_part, 0, part).astype(part.space.dtype)
            values.append(int(value) if isinstance(part.space, spaces.Discrete) else value)
            if not isinstance(part.space, spaces.Box) and values[-1] not in part.space:
                raise self._misfit(player, values[-1])
        return _assembled(self.action_spaces[player], iter(values))

    def _misfit(self, player: int, action: Any) -> InputError:
        return InputError(
            f"{action!r:.200} is no action of {self.agents[player]}. Give one of {self.action_spaces[player]}."
        )


def _key_names(actions: TableSpec, parts: Sequence[Part]) -> tuple[str, ...]:
    """`column=value` for each value of a discrete column; of a button, only for 1. None if any has too many."""
    values: dict[str, set[int]] = {column.name: set() for column in actions.fields[2:] if column.dtype[0] != "f"}
    for part, place in ((each, place) for each in parts for place in np.ndindex(each.space.shape)):
        space, column = part.space, "_".join([part.name, *map(str, place)])
        if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
            count = (space.n if isinstance(space, spaces.Discrete) else space.nvec)[place]
            choices = range(space.start[place], space.start[place] + min(count, _MOST_KEYS + 1))
        else:
            choices = range(2 * isinstance(space, spaces.MultiBinary))
        if column in values:
            values[column].update([1] if choices == range(2) and column != "action" else choices)
    if not all(0 < len(each) <= _MOST_KEYS for each in values.values()):
        return ()
    return tuple(f"{column}={value}" for column, each in values.items() for value in sorted(each))


def _assembled(space: Any, values: Iterator[Any]) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: _assembled(inner, values) for key, inner in space.items()}
    return tuple(_assembled(inner, values) for inner in space) if isinstance(space, spaces.Tuple) else next(values)
