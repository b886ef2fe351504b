"""Searches a dataset for a situation, with progress, and writes its page."""

from pathlib import Path
from typing import Any

from ...datasets.reader import open_dataset
from ...datasets.situations.counting import Counts
from ...datasets.situations.query import Query, misspellings, read_situation
from ...datasets.situations.search import search
from ...engine_bridge.errors import InputError, redact
from ..console import progress_bar, warn

_SHARDS_A_STEP = 24
_CACHE_BYTES = 16 << 20
"""Nothing is read twice, beyond one batch's catalogues."""


def find_situation(data: str, where: str, out: str | None) -> dict[str, Any]:
    situation, dataset = read_situation(where), open_dataset(data, cache_bytes=_CACHE_BYTES)
    page = None if out is None else Path(out).expanduser().absolute()
    if out and "://" in out:
        raise InputError(f"The page is a local file, so it cannot be {redact(out)}. Give a name such as found.html.")
    if page:
        from ...datasets.situations.page import check_page_path, write_page  # Only pictures need OpenCV.

        check_page_path(page)
    query = Query(situation, dataset.spec)
    if not dataset.complete:
        warn("The dataset is incomplete, so these counts are of what it holds so far.")
    counts = Counts(dataset, query)
    with progress_bar("Searching", len(dataset.shards)) as advance:
        for first in range(0, len(dataset.shards), _SHARDS_A_STEP):
            shards = dataset.shards[first : first + _SHARDS_A_STEP]
            for found in search(query, *shards):
                counts.add(found)
            advance(len(shards))
    if page:
        write_page(counts, page)
    report = counts.report()
    for hint in () if report["moments"] else misspellings(situation, dataset.spec):
        warn(hint)
    return report | {"page": page and str(page)}
