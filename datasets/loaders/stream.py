"""Makes an epoch's batches in order, reading ahead in threads within a bounded memory."""

import sys
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from ...engine_bridge.tokens.layout import Arrays
from .order import EpochOrder, Picks
from .source import Source, Writer

REMOTE_THREADS = 24
SAMPLES_AHEAD = 2 * REMOTE_THREADS


def stream_batches(source: Source[Any], order: EpochOrder, numbers: Iterable[int]) -> Iterator[Arrays]:
    """These batches of the epoch. Their window's blocks and the next window's are open, and no others."""
    threads = REMOTE_THREADS if source.remote else 1
    block_readers, sample_readers = ThreadPoolExecutor(threads), ThreadPoolExecutor(threads)
    try:
        planned = _with_blocks(source, order, numbers, block_readers)
        if source.reads_each_sample and source.remote:
            yield from _fetched_ahead(source, planned, sample_readers)
        else:
            for picks, opening in planned:
                yield source.gather({block: future.result() for block, future in opening.items()}, *picks)
    finally:
        if not sys.is_finalizing():  # By then the threads have ended, and `shutdown` would print a traceback.
            sample_readers.shutdown(cancel_futures=True)
            block_readers.shutdown(cancel_futures=True)


def _with_blocks(
    source: Source[Any], order: EpochOrder, numbers: Iterable[int], readers: ThreadPoolExecutor
) -> Iterator[tuple[Picks, dict[int, Future[Any]]]]:
    """Each batch's picks, with its blocks on their way."""
    opening: dict[int, Future[Any]] = {}
    current = range(0)
    for number in numbers:
        picks, windows = source.as_stored(order.batch(number)), order.windows_of(number)
        needed = list(dict.fromkeys(picks.blocks.tolist()))
        if windows != current:
            current = windows
            wanted = dict.fromkeys(needed + order.blocks_of(range(windows.start, windows.stop + 1)))
            opening = {block: opening.get(block) or readers.submit(source.open, block) for block in wanted}
        yield picks, {block: opening[block] for block in needed}


def _fetched_ahead(
    source: Source[Any], planned: Iterable[tuple[Picks, dict[int, Future[Any]]]], readers: ThreadPoolExecutor
) -> Iterator[Arrays]:
    """Keep enough samples in flight to hide the storage's latency, and decode them in this thread, in order."""

    def fetch(opening: Future[Any], place: int) -> Writer:
        return source.fetch(opening.result(), place)

    def decoded(picks: Picks, fetches: list[Future[Writer]]) -> Arrays:
        batch = source.blank_batch(picks.blocks)
        for row, future in enumerate(fetches):
            future.result()(batch, row)
        return batch

    waiting: deque[tuple[Picks, list[Future[Writer]]]] = deque()
    for picks, opening in planned:
        pairs = zip(picks.blocks.tolist(), picks.places.tolist(), strict=True)
        waiting.append((picks, [readers.submit(fetch, opening[block], place) for block, place in pairs]))
        if (len(waiting) - 1) * len(picks.blocks) >= SAMPLES_AHEAD:
            yield decoded(*waiting.popleft())
    while waiting:
        yield decoded(*waiting.popleft())
