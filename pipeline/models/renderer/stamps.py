"""Learned patches of features, and the sheet on which they are added up.

A stamp holds features times a positive weight, and the weight. Dividing a sheet's sums by the summed weights then acts
as a soft depth buffer, which needs no drawing order.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

STRIP = 8
"""Stamps are added in horizontal runs of this many points, which costs far less than point by point."""
_WEIGHT_RATE = 8.0
"""Log-weights must travel much further than features, at the same learning rate."""
_LOG_WEIGHTS = (-20.0, 16.0)
_GREY = 0.35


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
