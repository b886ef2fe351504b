"""Runs the small networks of a live world on one thread."""

import contextlib
from collections.abc import Iterator

import torch


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """A replay must round as the recording did, on any number of cores.

    More threads also crawl on a busy machine, and hang in a process that was forked after they had run.
    """
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
