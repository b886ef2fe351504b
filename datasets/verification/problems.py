"""What verifying finds."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

from ..storage.files.faults import DamagedFileError

Kind: TypeAlias = Literal["manifest", "asset", "bookkeeping", "rows", "frames", "output", "stray"]
"""What is damaged, which decides how it is mended."""


@dataclass(frozen=True, order=True)
class Problem:
    file: str
    problem: str
    kind: Kind
    shard: str = ""
    record: str = ""
    """For a derived output, the record that committed it."""


class Problems(list[Problem]):
    @contextlib.contextmanager
    def noting(self, kind: Kind, shard: str = "", record: str = "") -> Iterator[None]:
        """Turn the damage that a block runs into, if any, into a problem."""
        try:
            yield
        except DamagedFileError as error:
            self.append(Problem(error.key, error.problem, kind, shard, record))
