"""The right to write a dataset, with the workers that do it."""

import contextlib
from collections.abc import Iterator

from ...capture.lease import Lease, Progress, hold_lease
from ...capture.pool import Pool, open_pool
from ...capture.pool.interface import HANG_SECONDS
from ...datasets.storage.store import Store
from ...datasets.storage.strays import STRAYS
from ..console import current_bar, note, warn


def current_progress() -> Progress | None:
    if (bar := current_bar()) is None:
        return None
    title, pace = bar
    return Progress(title, pace.unit, int(pace.done), int(pace.total), float(pace.rate))


@contextlib.contextmanager
def writing(
    store: Store,
    workers: int | None,
    address: str | None,
    hang_seconds: float | None = None,
    part: tuple[int, int] | None = None,
    plan: str = "",
) -> Iterator[tuple[Pool, Lease]]:
    """Bad options are refused before the folder is touched, and the workers end before the lease is given up."""
    with (
        contextlib.ExitStack() as held,
        open_pool(workers, address, hang_seconds=hang_seconds or HANG_SECONDS, notify=note) as pool,
    ):
        lease = held.enter_context(hold_lease(store, part, plan, notify=note, progress=current_progress))
        pool.require_shared(store)
        earlier = store.list(STRAYS)
        yield pool, lease
        if moved := sorted(store.list(STRAYS).keys() - earlier.keys()):
            warn(
                f"{len(moved):,} file(s) that are no part of the dataset lay among its own, and were moved to "
                f"{store.location(STRAYS)}. The first is {moved[0].removeprefix(f'{STRAYS}/')}."
            )
