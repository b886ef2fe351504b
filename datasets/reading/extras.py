"""What a clip has on request, besides frames and actions. Loaders and exports both get it here."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray

from ...engine_bridge.annotations import Annotations, Caption, Flags, Key, Layers, Outcomes, View, annotations_of
from ...engine_bridge.errors import InputError
from ...engine_bridge.protocol import Size
from ...engine_bridge.records import NOBODY, Rows, TableSpec
from ...engine_bridge.seeds import stable_id
from ...engine_bridge.tokens.layout import Arrays
from .cutting import Draw
from .dataset import Dataset
from .episode import Window, true_or_false

IMAGES = {"depth": (np.float32, 0), "classes": (np.uint8, 0), "instances": (np.int32, NOBODY)}
"""The type of each of `Layers`, and its value where there is no picture."""
STATE = "state_"
"""Precedes a table's name."""
_REWARDS = "rewards"


@dataclass(frozen=True)
class Extras:
    cameras: bool = False
    """`cameras int32[views, T, 2]`: each frame's top-left corner, in its own pixels, on a plane fixed to the world."""
    keys: bool = False
    """`keys bool[views, T, keys]`: the keys that are down from this frame up to the next. `key_names` names them."""
    state: bool = False
    """`state_<table> [T, rows, fields]` for every state table. `state_fields[table]` names the fields, and the first
    is 1 where there is a row. Our game's rows keep their slots. Other engines' are padded to the batch's most."""
    rewards: bool = False
    """`rewards float32[views, T]`, `terminated` and `truncated`: what the frame's actions led to. An episode's last
    action is `truncated`."""
    captions: bool = False
    """`caption`, which is text about the view of `player`, and `phrases`. That is a list of all that happens, each
    with `start` and `end` (frames, both included), `text`, `kind`, `source_id` and `target_id`. A loader gives the
    list as JSON text, so that samples can be batched."""
    depth: bool = False
    """`depth float32[views, T, H, W]`: the distance along the view, in cells."""
    classes: bool = False
    """`classes uint8[views, T, H, W]`: a kind, a skill's effect, a sort of terrain or a prop. `class_names` names
    them."""
    instances: bool = False
    """`instances int32[views, T, H, W]`: an `entity_id`, or -1 for nothing. An effect is 10,000,000 + `effect_id`,
    and a prop is 20,000,000 + 1,000 × its cell's y + x."""

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            true_or_false(name, value)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(name for name, value in asdict(self).items() if value)

    @cached_property
    def images(self) -> tuple[str, ...]:
        return tuple(name for name in self.names if name in IMAGES)


class Annotator:
    """Works out the extras of one dataset's clips. Making one refuses those that its engine cannot give."""

    def __init__(self, dataset: Dataset, extras: Extras) -> None:
        self._dataset, self._spec, self.extras = dataset, dataset.spec, extras
        self._states = [table for table in self._spec.tables if table.is_state and extras.state]
        self.state_fields = {table.name: _field_names(table) for table in self._states}
        self._keys = self._declared_keys() if extras.keys else {}
        self.key_names = tuple(self._keys)
        self.class_names = self._declared.classes if extras.images else ()
        for name in extras.names:
            if not self.can_give(name):
                raise InputError(
                    f"The engine {self._spec.name} gives no {name}, so leave that out. It has "
                    f"{', '.join(filter(self.can_give, asdict(extras)))}. To add more, see docs/engines.md."
                )

    @cached_property
    def controls(self) -> tuple[str, ...]:
        names = (each.name for each in self._spec.table("actions").fields)
        return self._declared.controls or tuple(name for name in names if name not in ("tick", "entity_id"))

    def series_layout(self) -> dict[str, tuple[type, tuple[int, ...]]]:
        """The type and the shape of what `series` gives for each frame, and of `cameras`."""
        layout: dict[str, tuple[type, tuple[int, ...]]] = {"cameras": (np.int32, (2,))} if self.extras.cameras else {}
        if self.extras.keys:
            layout["keys"] = np.bool_, (len(self._keys),)
        if self.extras.rewards:
            layout |= {"rewards": (np.float32, ()), "terminated": (np.bool_, ()), "truncated": (np.bool_, ())}
        return layout

    def blank_images(self, shape: tuple[int, ...], size: Size) -> Arrays:
        return {name: np.full((*shape, *size[::-1]), IMAGES[name][1], IMAGES[name][0]) for name in self.extras.images}

    def series(self, window: Window, player: int) -> Arrays:
        """Each frame's row sums up the player's ticks from that frame up to the next."""
        found: Arrays = {}
        steps, first = (len(window.ticks), window.ticks.step), window.ticks.start
        if self.extras.keys:
            rows = _own(window.spanned("actions"), player)
            down = np.zeros((steps[0] * steps[1], len(self._keys)), np.bool_)
            for number, (column, values) in enumerate(self._keys.values()):
                codes = rows[column].astype(np.int64)
                is_range = isinstance(values, range)
                held = (values.start <= codes) & (codes < values.stop) if is_range else np.isin(codes, values)
                down[rows["tick"] - first, number] = held
            found["keys"] = down.reshape(*steps, -1).max(1)
        if self.extras.rewards:
            ticks = range(first, first + steps[0] * steps[1])
            rewards, terminated = self._outcomes(window, player, ticks)
            truncated = (np.array(ticks) == window.episode.ticks - 1) & ~terminated
            if self._declared.outcomes is None:
                rows = _own(window.spanned(_REWARDS), player)
                truncated &= np.isin(ticks, rows["tick"])  # Not for a player who is already out.
                truncated[rows["tick"] - first] |= rows["truncated"] > 0
            found["rewards"] = rewards.reshape(steps).sum(1)
            found["terminated"], found["truncated"] = terminated.reshape(steps).max(1), truncated.reshape(steps).max(1)
        return found

    def state(self, window: Window) -> Arrays:
        """Each table as [frames, rows, fields]. Rows that are not there are zeros, and so is their `present`."""
        found: Arrays = {}
        for table in self._states:
            rows = window.spanned(table.name)
            frames, off_frame = np.divmod(rows["tick"] - window.ticks.start, window.ticks.step)
            rows, frames = rows[off_frame == 0], frames[off_frame == 0]
            slots = self._declared.slots.get(table.name, 0)
            places = rows["slot"] if slots else np.arange(len(rows)) - frames.searchsorted(frames)
            values = structured_to_unstructured(rows, _wide_type(table))
            values[:, 0] = 1
            shape = len(window.ticks), slots or int(places.max(initial=-1)) + 1, values.shape[1]
            found[STATE + table.name] = np.zeros(shape, values.dtype)
            found[STATE + table.name][frames, places] = values
        return found

    def caption(self, window: Window, player: int, moment: Flags, draw: Draw) -> Caption:
        def rows(table: str) -> Rows:
            spanned = window.spanned(table)
            return spanned[: spanned["tick"].searchsorted(window.ticks[-1], "right")]

        assert self._declared.caption
        seed = stable_id("caption", *draw, window.episode.episode_id, player, window.ticks.start)
        return self._declared.caption(View(rows, player, window.ticks, window.framing.shown, moment, seed))

    def images(self, window: Window, player: int) -> Iterator[dict[str, NDArray[Any]]]:
        """Those that were asked for, a frame at a time."""
        for layers in window.layers(player) if self.extras.images else ():
            found: dict[str, Any] = dict(zip(Layers._fields, layers, strict=True))
            yield {name: window.framing.fitted(found[name], IMAGES[name][1]) for name in self.extras.images}

    @property
    def _declared(self) -> Annotations:
        return annotations_of(self._dataset.engine())

    def can_give(self, name: str) -> bool:
        declared = self._declared
        if name in IMAGES:
            return bool(declared.classes)
        has_rewards = declared.outcomes or any(table.name == _REWARDS for table in self._spec.tables)
        given = {"cameras": declared.has_camera, "captions": declared.caption, "rewards": has_rewards, "state": True}
        return bool(self._declared_keys() if name == "keys" else given[name])

    def _declared_keys(self) -> Mapping[str, tuple[str, Any]]:
        """With codes for names."""
        enums = {
            each.name: self._spec.vocabulary[each.enum] for each in self._spec.table("actions").fields if each.enum
        }
        keys = self._declared.keys
        if keys is None:
            pairs = [(column, name) for column, names in enums.items() for name in names if name != "none"]
            keys = {f"{column}={name}": Key(column, [name]) for column, name in pairs}
        return {
            name: (column, values if isinstance(values, range) else [enums[column].index(each) for each in values])
            for name, (column, values) in keys.items()
        }

    def _outcomes(self, window: Window, player: int, ticks: range) -> Outcomes:
        if declared := self._declared.outcomes:
            return declared(window.spanned, player, ticks)
        rows = _own(window.spanned(_REWARDS), player)
        found = Outcomes(np.zeros(len(ticks), np.float32), np.zeros(len(ticks), np.bool_))
        found.rewards[rows["tick"] - ticks.start] = rows["reward"]
        found.terminated[rows["tick"] - ticks.start] = rows["terminated"]
        return found


def phrases_of(caption: Caption) -> list[dict[str, Any]]:
    return [phrase._asdict() for phrase in caption.phrases]


def _own(rows: Rows, player: int) -> Rows:
    own: Rows = rows[rows["entity_id"] == player]
    return own


def _wide_type(table: TableSpec) -> np.dtype[Any]:
    is_real = any(table.dtype[column.name].base.kind == "f" for column in table.fields)
    return np.dtype(np.float64 if is_real else np.int64)


def _field_names(table: TableSpec) -> tuple[str, ...]:
    """`present` stands where `tick` did. A column that holds an array has a name for each element."""
    names = ["present"]
    for column in table.fields[1:]:
        shape = table.dtype[column.name].shape
        names += [f"{column.name}_{at}" for at in range(int(np.prod(shape)))] if shape else [column.name]
    return tuple(names)
