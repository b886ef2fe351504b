"""Reduces colours to a palette by median cut, in integers, so that every machine gets the same one."""

import heapq

import numpy as np
from numpy.typing import NDArray

_COARSE = np.uint32(0xF8FCFCFC)


def reduce_colours(packed: NDArray[np.uint32], count: int) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """A [256, 4] palette with at most `count` colours, and the index of each of these packed RGBA pixels."""
    palette = np.zeros((256, 4), np.uint8)
    distinct, which, uses = np.unique(packed & _COARSE, return_inverse=True, return_counts=True)
    colours = distinct.astype("<u4").view(np.uint8).reshape(-1, 4).astype(np.int64)
    colours[:, 3] = colours[:, 3] * 255 // 248
    # The square root keeps a rare accent, such as an eye, from being merged into a common colour.
    weights = np.sqrt(uses).astype(np.int64)
    index = np.zeros(len(distinct), np.uint8)
    for number, members in enumerate(_cut(colours, weights, count) if len(distinct) else []):
        total = weights[members].sum()
        palette[number] = ((colours[members] * weights[members, None]).sum(0) + total // 2) // total
        index[members] = number
    # Nearly opaque counts as opaque, which is quicker to draw and hides the ground from the frame codec.
    palette[palette[:, 3] >= 240, 3] = 255
    return palette, index[which]


def _cut(colours: NDArray[np.int64], weights: NDArray[np.int64], count: int) -> list[NDArray[np.intp]]:
    """Split the group with the largest error at its mean, along its widest channel, until there are enough."""
    groups: list[tuple[int, int, NDArray[np.intp], NDArray[np.bool_]]] = []

    def add(members: NDArray[np.intp]) -> None:
        own, weight = colours[members], weights[members]
        offsets = own - weight @ own // weight.sum()
        errors = weight @ (offsets * offsets)
        heapq.heappush(groups, (-int(errors.sum()), int(members[0]), members, offsets[:, errors.argmax()] > 0))

    add(np.arange(len(colours)))
    while len(groups) < count and groups[0][0] < 0:
        _, _, members, upper = heapq.heappop(groups)
        add(members[upper])
        add(members[~upper])
    return [members for _, _, members, _ in groups]
