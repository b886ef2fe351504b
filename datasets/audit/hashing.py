"""64-bit hashes of many rows at once. They find repeated content; they do not resist an adversary."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Hashes: TypeAlias = NDArray[np.uint64]

_ODD = np.uint64(0x9E3779B97F4A7C15)
_STIRS = (np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB))


def hash_columns(first: NDArray[Any], *others: NDArray[Any]) -> Hashes:
    """One hash for each row of these equally long integer columns."""
    hashes = first.astype(np.uint64)
    hashes += _ODD
    for column in others:
        hashes *= _ODD
        np.add(hashes, column, out=hashes, dtype=np.uint64, casting="unsafe")
    for stir in _STIRS:
        hashes ^= hashes >> np.uint64(31)
        hashes *= stir
    hashes ^= hashes >> np.uint64(31)
    return hashes


def hash_fields(rows: NDArray[Any], names: Iterable[str]) -> Hashes:
    return hash_columns(*(rows[name] for name in names))


def sum_by(groups: NDArray[Any], hashes: Hashes, count: int) -> Hashes:
    """For each of `count` groups, a hash of its rows that does not depend on their order."""
    sums = np.zeros(count, np.uint64)
    np.add.at(sums, groups, hashes)
    return sums


def signed(hashes: Hashes) -> list[int]:
    """As numbers that JSON and SQLite both hold."""
    numbers: list[int] = hashes.view(np.int64).tolist()
    return numbers
