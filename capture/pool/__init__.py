"""Runs per-shard work in this process or on long-lived Ray actors, behind one interface."""

import contextlib
import os
import socket
import sys
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from urllib.parse import urlsplit

from ...engine_bridge.errors import InputError
from ...engine_bridge.progress import report_progress
from .cores import local_workers
from .in_process import InProcessPool
from .interface import HANG_SECONDS, Outcome, Pool, TaskFailure
from .ray_pool import RayPool

__all__ = ["Outcome", "Pool", "TaskFailure", "open_pool", "report_progress"]


_CONNECT_SECONDS = 10
_RAY_ADVICE = "`pip install ray` has it for Python 3.11 to 3.14, but not for Intel Macs."


def _print_to_stderr(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextlib.contextmanager
def open_pool(
    workers: int | None = None,
    address: str | None = None,
    *,
    gpus: int = 0,
    hang_seconds: float = HANG_SECONDS,
    notify: Callable[[str], object] = _print_to_stderr,
) -> Iterator[Pool]:
    """A pool of workers: this process if `workers` is 0, else the Ray cluster at `address`, else a private local Ray.

    By default it takes every allotted core, or the whole cluster. Ray is not started until there is work.
    With `gpus`, each worker gets a GPU of its own: one of that many on this machine, or of the cluster's if it has any.
    """
    if workers is not None and workers < 0:
        raise InputError(f"--workers must be 0 or more, not {workers}.")
    if not hang_seconds > 0:
        raise InputError(f"--hang-seconds must be more than 0, not {hang_seconds:g}.")
    has_ray = find_spec("ray") is not None
    if workers is None and not address and not os.environ.get("RAY_ADDRESS") and not has_ray:
        notify(f"Working in one process, since Ray is not installed. {_RAY_ADVICE}")
        workers = 0
    if workers == 0:
        if address:
            raise InputError("--workers 0 works in this process, so it cannot use --address. Leave one of them out.")
        yield InProcessPool(hang_seconds)
        return
    if not has_ray:
        raise InputError(f"Workers need Ray. {_RAY_ADVICE} Or work in one process with --workers 0.")
    address = _cluster_address(address)
    if address is None:
        workers = local_workers(workers)
        workers = min(workers, gpus or workers)
    with contextlib.ExitStack() as cleanup:
        yield RayPool(workers, address, gpus, hang_seconds, notify, cleanup)


def _cluster_address(option: str | None) -> str | None:
    address = option or os.environ.get("RAY_ADDRESS") or "local"
    if address == "local":
        return "auto" if _caller_started_ray() else None
    if address != "auto":
        _require_reachable(address, "--address" if option else "RAY_ADDRESS")
    return address


def _caller_started_ray() -> bool:
    ray = sys.modules.get("ray")
    return ray is not None and bool(ray.is_initialized())


def _require_reachable(address: str, source: str) -> None:
    """Ray would keep trying a wrong address for many minutes."""
    advice = "Give the head node's HOST:PORT (6379 by default) or `auto` on a node of the cluster"
    if "://" in address:
        scheme = address.partition("://")[0]
        raise InputError(
            f"{source} is a {scheme}:// address, which a driver cannot use. {advice}, "
            "or send the command there with `ray job submit`."
        )
    try:
        parts = urlsplit(f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not host or not port:
        raise InputError(f"{source} {address!r} is not a Ray address. {advice}.")
    try:
        socket.create_connection((host, port), _CONNECT_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise InputError(f"No Ray cluster answers at {address}, from {source} ({error}). {advice}.") from None
