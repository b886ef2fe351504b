"""Scatters the prefix's fields onto the image grid: a learned stamp for each cell, entity and effect, where it stands.

The stamps start blank and learn from latents alone. They spare the transformer the work of finding where things are.

A stamp holds features times a positive weight, and the weight. Dividing a sheet's sums by the summed weights then acts
as a soft depth buffer, which needs no drawing order.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ....engine_bridge.iso.codes import Anim
from ....engine_bridge.iso.geometry import CELL_HEIGHT, CELL_WIDTH, DIRECTIONS, FLOOR_PIXELS, VIEW_HEIGHT, VIEW_WIDTH
from ....engine_bridge.iso.picture.window import BLOCK_CELLS, WINDOW_CELLS
from ....engine_bridge.iso.prefix import fields
from ....engine_bridge.iso.prefix.fields import PAIR, WINDOW_BLOCKS
from ....engine_bridge.tokens.layout import TokenArray
from ...training.vocabulary import Coded
from .prefix import Prefix, Words, named, token_range

STRIP = 8
"""Stamps are added in horizontal runs of this many points, which costs far less than point by point."""
_WEIGHT_RATE = 8.0
"""Log-weights must travel much further than features, at the same learning rate."""
_LOG_WEIGHTS = (-20.0, 16.0)
_GREY = 0.35

POINT = 4
"""Screen pixels along a side of one of the sketch's points. Cells then stand on whole points, a strip apart."""
SKETCH_WIDTH, SKETCH_HEIGHT = VIEW_WIDTH // POINT, VIEW_HEIGHT // POINT
_HALF_CELL = (CELL_WIDTH // 2 // POINT, CELL_HEIGHT // 2 // POINT)
_MARGIN_X, _MARGIN_Y = 12, 4
"""Both frames share one sheet of scenery, with room for the camera to move between them."""
_SHEET_ROWS, _SHEET_STRIPS = SKETCH_HEIGHT + 2 * _MARGIN_Y + 1, (SKETCH_WIDTH + 2 * _MARGIN_X) // STRIP + 1
_VOID_WEIGHT = 0.003
_NEARER_BY_FLOOR = 1.5
_PLACES, _FACINGS, _RAMPS = BLOCK_CELLS**2, len(DIRECTIONS), len(DIRECTIONS) // 2
_DROPS, _POSTURES, _STATUSES, _HEALTHS = 3, 3, 4, 3
_AGES = (2, 4, 6, 9, 13)
_STAGES = len(_AGES) + 2
_FALLEN_PHASE = 8


class Extent(NamedTuple):
    """A stamp's size in the sketch's points, around the spot where its owner stands."""

    width: int
    above: int
    below: int
    coarseness: int = 1
    """Points for each stored value, along each axis."""


class Stamps(nn.Module):
    """An item's stamp is the sum of one row from each table, so rare codes share what common ones have learned."""

    prior: Tensor

    def __init__(self, extent: Extent, counts: Sequence[int], channels: int, numbers: int, prior: Tensor) -> None:
        """`prior` is the log-weight [rows, columns] that stamps start with. An item's `numbers` scale its stamp."""
        super().__init__()
        self.extent, self._counts, self._shape = extent, counts, (len(prior), channels + 1, prior.shape[1])
        self.tables = nn.ModuleList(nn.Embedding(count, prior.numel() * (channels + 1)) for count in counts)
        self.gains = nn.Embedding(numbers, 2)
        self.register_buffer("prior", prior[:, None], persistent=False)
        for weight in self.parameters():
            nn.init.zeros_(weight)

    def distinct(self, codes: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """The different stamps [stamps, rows, channels + 1, columns] of these items, and which each item has."""
        key = torch.zeros_like(codes[0])
        for code, count in zip(codes, self._counts, strict=True):
            key = key * count + code
        keys, which = key.unique(return_inverse=True)  # type: ignore[no-untyped-call]
        rows = []
        for table, count in zip(self.tables[::-1], self._counts[::-1], strict=True):
            rows.append(table(keys % count))
            keys = keys // count
        features, logs = sum(rows[1:], rows[0]).view(-1, *self._shape).split([self._shape[1] - 1, 1], 2)
        weights = torch.add(self.prior, logs, alpha=_WEIGHT_RATE).clamp(*_LOG_WEIGHTS).exp()
        return torch.cat([(features + _GREY) * weights, weights], 2), which

    def gain(self, numbers: Tensor, light: Tensor | float = 1.0, nearness: Tensor | float = 0.0) -> Tensor:
        """[items, channels + 1]: a factor on each item's features, and one on its weight."""
        brightness, weight = (numbers @ self.gains.weight).unbind(1)
        weight = (weight + nearness).clamp(*_LOG_WEIGHTS).exp()
        return torch.stack([weight * brightness.exp() * light] * (self._shape[1] - 1) + [weight], 1)


def spots(extent: Extent) -> tuple[Tensor, Tensor]:
    """How far right [1, columns] and down [rows, 1] each stored value is from the spot."""
    step = extent.coarseness
    right = torch.arange(0, extent.width, step) + (step - extent.width) / 2
    down = torch.arange(-extent.above, extent.below, step) + step / 2
    return right[None], down[:, None]


def as_strips(stamps: Tensor) -> Tensor:
    """[n, rows, depth, columns] to [n, rows, strips, depth × 8]."""
    count, rows, depth, columns = stamps.shape
    return stamps.view(count, rows, depth, columns // STRIP, STRIP).transpose(2, 3).flatten(3)


class Sheets:
    """Sums of stamps: `count` sheets of `rows` by `strips` × 8 points."""

    def __init__(self, count: int, rows: int, strips: int, depth: int, device: torch.device) -> None:
        self._shape = (count, rows, strips, depth, STRIP)
        # One more run takes whatever falls outside.
        self._sums = torch.zeros(count * rows * strips + 1, depth * STRIP, device=device)

    def add(self, stamps: Tensor, sheet: Tensor, top: Tensor, first_strip: Tensor) -> None:
        """Add stamps, as `as_strips` gives them, each at its own place."""
        _, rows, strips, _, _ = self._shape
        row = top[:, None, None] + torch.arange(stamps.shape[1], device=top.device)[:, None]
        strip = first_strip[:, None, None] + torch.arange(stamps.shape[2], device=top.device)
        inside = ((row >= 0) & (row < rows)) & ((strip >= 0) & (strip < strips))
        runs = torch.where(inside, (sheet[:, None, None] * rows + row) * strips + strip, len(self._sums) - 1)
        self._sums.index_add_(0, runs.flatten(), stamps.flatten(0, 2))

    def add_between_points(self, stamps: Tensor, extent: Extent, sheet: Tensor, spot: Tensor) -> None:
        """Add stamps [n, rows, depth, columns] at spots [n, 2] that are not whole points, by linear interpolation."""
        left, top = spot[:, 0] - extent.width / 2, spot[:, 1] - extent.above
        first_strip, first_row = (left / STRIP).floor(), top.floor()
        count, rows, depth, columns = stamps.shape
        height, width = extent.above + extent.below + 1, extent.width + STRIP
        down = _resampling(top - first_row, height, rows, extent.coarseness)
        across = _resampling(left - first_strip * STRIP, width, columns, extent.coarseness)
        moved = (down @ stamps.flatten(2)).view(count, height * depth, columns) @ across.mT
        self.add(as_strips(moved.view(count, height, depth, width)), sheet, first_row.long(), first_strip.long())

    def totals(self) -> tuple[Tensor, Tensor]:
        """The weighted features [sheets, channels, rows, columns], and the weights [sheets, 1, rows, columns]."""
        sums = self._sums[:-1].view(self._shape).permute(0, 3, 1, 2, 4).flatten(3)
        features, weights = sums.split([self._shape[3] - 1, 1], 1)  # type: ignore[no-untyped-call]
        return features, weights


def _resampling(offsets: Tensor, points: int, stored: int, coarseness: int) -> Tensor:
    """[n, points, stored]: the share of each stored value in each point, for stamps that start at these offsets."""
    place = (torch.arange(points, device=offsets.device) + 0.5 - offsets[:, None]) / coarseness - 0.5
    return (1 - (place[:, :, None] - torch.arange(stored, device=offsets.device)).abs()).clamp(min=0)


_GROUND, _LEDGE, _PROP = Extent(24, 6, 6), Extent(24, 8, 16), Extent(24, 22, 6)
_ENTITY, _EFFECT = Extent(24, 26, 6), Extent(48, 20, 12, coarseness=2)


class Sketch(nn.Module):
    def __init__(self, vocabulary: Words, channels: int) -> None:
        super().__init__()
        looks, kinds, skills = (len(vocabulary[name]) for name in ("look", "kind", "skill"))
        self._depth = channels + 1
        self.ground = Stamps(_GROUND, (looks, looks * (_PLACES + _RAMPS)), channels, 2, _diamond(_GROUND))
        self.ledges = Stamps(_LEDGE, (looks * 4, _DROPS**2 * 4), channels, 2, _blob(_LEDGE, 6, 10, 10) - 1)
        self.props = Stamps(_PROP, (looks, looks * _PLACES), channels, 2, _blob(_PROP, -6, 9, 14) + 1)
        poses = (kinds * 2, kinds * _POSTURES * _FACINGS, kinds * _STATUSES, kinds * _HEALTHS, 2)
        self.entities = Stamps(_ENTITY, poses, channels, 2, _blob(_ENTITY, -7, 8, 14))
        self.effects = Stamps(
            _EFFECT, (skills * _STAGES, skills * _FACINGS), channels, 1, _blob(_EFFECT, -4, 30, 20) - 2
        )
        tables = {
            "ground": ("look", 2),
            "ledges": ("look", 1),
            "props": ("look", 2),
            "entities": ("kind", 4),
            "effects": ("skill", 2),
        }
        self.coded = {
            name: Coded(0, [(enum, len(self.get_parameter(name)) // len(vocabulary[enum]))])
            for stamps, (enum, count) in tables.items()
            for name in (f"{stamps}.tables.{number}.weight" for number in range(count))
        }

    def forward(self, prefix: Prefix) -> Tensor:
        """[views, 2, 120, 160, channels]"""
        camera = {name: values[:, 0] for name, values in named(fields.CAMERA, prefix).items()}
        scenery = self._scenery(prefix, camera["left"], camera["top"])
        sheets = Sheets(len(scenery), SKETCH_HEIGHT, SKETCH_WIDTH // STRIP, self._depth, scenery.device)
        self._add_entities(sheets, prefix, camera["player"])
        self._add_effects(sheets, prefix)
        features, weights = sheets.totals()
        return (
            ((scenery + features) / (1 + weights))
            .permute(0, 2, 3, 1)
            .reshape(-1, PAIR, SKETCH_HEIGHT, SKETCH_WIDTH, self._depth - 1)
        )

    def _scenery(self, prefix: Prefix, left: Tensor, top: Tensor) -> Tensor:
        """[views × 2, channels, 120, 160]"""
        cells = {name: _as_window(values) for name, values in named(fields.MAP, prefix).items()}
        along = torch.arange(WINDOW_CELLS, device=left.device)
        x, y = along[None, None], along[None, :, None]
        first_strip, first_row = left[:, :1] // (POINT * STRIP), top[:, :1] // POINT - _MARGIN_Y
        strip = x - y - first_strip[..., None]
        row = (x + y + 1) * _HALF_CELL[1] - cells["floor"] * (FLOOR_PIXELS // POINT) - first_row[..., None]
        place = (x % BLOCK_CELLS + y % BLOCK_CELLS * BLOCK_CELLS).expand_as(row)
        ground, prop = cells["ground"], cells["prop"]
        variant = torch.where(cells["ramp"] > 0, _PLACES + (cells["ramp"] - 1) // 2, place)
        drops, sides = _drops(cells["floor"])
        layers = (
            (self.ground, ground > 0, (ground, ground * (_PLACES + _RAMPS) + variant)),
            (self.ledges, (ground > 0) & (drops > 0), (ground * 4 + sides, drops)),
            (self.props, prop > 0, (prop, prop * _PLACES + place)),
        )
        sheets = Sheets(len(left), _SHEET_ROWS, _SHEET_STRIPS, self._depth, left.device)
        beside = (strip > -_GROUND.width // STRIP) & (strip < _SHEET_STRIPS)
        for stamps, exists, codes in layers:
            extent = stamps.extent
            at = (exists & beside & (row > -extent.below) & (row < _SHEET_ROWS + extent.above)).nonzero(as_tuple=True)
            distinct, which = stamps.distinct([code[at] for code in codes])
            floor, light = cells["floor"][at].float(), cells["light"][at] / 255
            gain = stamps.gain(torch.stack([floor / 2, 1 - light], 1), light, _NEARER_BY_FLOOR * floor)
            scaled = as_strips(distinct).index_select(0, which) * gain.repeat_interleave(STRIP, 1)[:, None, None]
            sheets.add(scaled, at[0], row[at] - extent.above, strip[at])
        features, weights = sheets.totals()
        corners = left / POINT - (first_strip * STRIP - _MARGIN_X), top / POINT - first_row
        return _views_of(features / (weights + _VOID_WEIGHT), *corners)

    def _add_entities(self, sheets: Sheets, prefix: Prefix, player: Tensor) -> None:
        rows, sheet, spot = _present(fields.ENTITIES, prefix)
        kind, mode, health = rows["kind"], rows["anim_mode"], rows["hp"] / rows["max_hp"].clamp(min=1)
        fallen = ((mode == Anim.DEATH) & (rows["anim_phase"] >= _FALLEN_PHASE)).long()
        posture = 2 * fallen + ((mode == Anim.ATTACK) | (mode == Anim.CAST))
        status = torch.stack([rows["damage"] > 0, mode == Anim.HIT, rows["slow"] > 0, kind > 0], 1).byte().argmax(1)
        codes = (
            kind * 2 + fallen,
            (kind * _POSTURES + posture) * _FACINGS + rows["facing"] % _FACINGS,
            kind * _STATUSES + status,
            kind * _HEALTHS + (health * (_HEALTHS - 1)).ceil().long().clamp(0, _HEALTHS - 1),
            (rows["slot"] == player.flatten()[sheet]).long(),
        )
        distinct, which = self.entities.distinct(codes)
        gain = self.entities.gain(torch.stack([health, (rows["stun"] > 0).float()], 1))
        sheets.add_between_points(distinct.index_select(0, which) * gain[:, None, :, None], _ENTITY, sheet, spot)

    def _add_effects(self, sheets: Sheets, prefix: Prefix) -> None:
        rows, sheet, spot = _present(fields.EFFECTS, prefix)
        kind, age = rows["kind"], rows["age"].contiguous()
        stage = torch.where(rows["fade"] > 0, _STAGES - 1, torch.bucketize(age, age.new_tensor(_AGES), right=True))
        distinct, which = self.effects.distinct((kind * _STAGES + stage, kind * _FACINGS + rows["facing"] % _FACINGS))
        gain = self.effects.gain(rows["fade"][:, None].float())
        sheets.add_between_points(distinct.index_select(0, which) * gain[:, None, :, None], _EFFECT, sheet, spot)


def _as_window(values: Tensor) -> Tensor:
    """A field of the map tokens as [views, y, x]."""
    blocks = values.reshape(-1, WINDOW_BLOCKS, WINDOW_BLOCKS, BLOCK_CELLS, BLOCK_CELLS)
    return blocks.transpose(2, 3).reshape(-1, WINDOW_CELLS, WINDOW_CELLS)


def _drops(floor: Tensor) -> tuple[Tensor, Tensor]:
    """For each cell, a code for how the ground falls away on its four sides, and one for its two near sides alone."""
    near_x, near_y, far_x, far_y = (
        ((floor - floor.roll(shift, axis)) // 2).clamp(0, _DROPS - 1) for shift in (-1, 1) for axis in (2, 1)
    )
    return (near_x * _DROPS + near_y) * 4 + (far_x > 0) * 2 + (far_y > 0), (near_x > 0) * 2 + (near_y > 0)


def _present(array: TokenArray, prefix: Prefix) -> tuple[dict[str, Tensor], Tensor, Tensor]:
    """The fields of the entities or effects of all frames, each one's frame, and its spot in points."""
    values = prefix[array.name]
    view, slot, tick = (values[..., array.names.index("kind")] > 0).nonzero(as_tuple=True)
    spot = prefix["positions"][view, token_range(array).start + slot, tick] / POINT
    return named(array, {array.name: values[view, slot, tick]}), view * PAIR + tick, spot


def _views_of(sheet: Tensor, left: Tensor, top: Tensor) -> Tensor:
    """Cut from each sheet the two frames with these corners [views, 2]."""
    x = (left[..., None] + torch.arange(SKETCH_WIDTH, device=left.device) + 0.5) * (2 / sheet.shape[3]) - 1
    y = (top[..., None] + torch.arange(SKETCH_HEIGHT, device=left.device) + 0.5) * (2 / sheet.shape[2]) - 1
    grid = torch.stack(torch.broadcast_tensors(x[:, :, None], y[..., None]), -1).flatten(1, 2)  # type: ignore[no-untyped-call]
    both = functional.grid_sample(sheet, grid, align_corners=False)
    return both.view(len(sheet), -1, PAIR, SKETCH_HEIGHT, SKETCH_WIDTH).transpose(1, 2).flatten(0, 1)


def _diamond(extent: Extent) -> Tensor:
    right, down = spots(extent)
    return (10 * (0.8 - right.abs() / _HALF_CELL[0] - down.abs() / _HALF_CELL[1])).clamp(-8, 0)


def _blob(extent: Extent, middle: float, across: float, tall: float) -> Tensor:
    right, down = spots(extent)
    return (-3 * ((right / across).square() + ((down - middle) / tall).square())).clamp(min=-5)
