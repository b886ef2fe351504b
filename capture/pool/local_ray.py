"""Starts a private Ray that talks only to loopback. This module holds all our use of Ray's private API.

Left alone, a head node finds its own address by way of a public DNS server, listens on that address, and asks cloud
metadata services about the host. `ray.init` has no option against any of these.
"""

import contextlib
import functools
import logging
import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from unittest import mock

from ...engine_bridge.errors import IsoloomError
from .clean_up import cleaning_up
from .cores import ONE_THREAD

# The first asks the metadata services. The others serve autoscaling and log forwarding, and only slow the start.
UNWANTED_SERVICES = ("start_api_server", "start_monitor", "start_log_monitor")

_SYSTEM_CONFIG = {
    # Ray's daemons die with the driver, even under SIGKILL. This is how soon their workers follow.
    "raylet_death_check_interval_milliseconds": 100,
    # Ray would lower the workers' priority, and any other busy process would then starve them.
    "worker_niceness": 0,
}
_OBJECT_STORE_BYTES = 256 << 20
_LONGEST_TEMPORARY_ROOT = 20  # Ray's sockets go below it, and a socket's path may have 107 bytes


@functools.cache
def loopback_environment() -> dict[str, str]:
    """Variables for Ray and its children. Ray remembers the first token that it reads, so a process keeps to one."""
    return {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "disabled",
        "RAY_AUTH_TOKEN": os.environ.get("RAY_AUTH_TOKEN") or secrets.token_hex(32),
        "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1",  # or Ray would report a SIGTERM as a crash
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # under `uv run`, Ray would copy the folder and install it again
    }


@contextlib.contextmanager
def loopback_only(unwanted: tuple[str, ...] = UNWANTED_SERVICES) -> Iterator[None]:
    """Ray nodes started in this block stay on loopback, even if Ray was imported before."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(_environment(loopback_environment()))
        from ray._private import node, ray_constants

        stack.enter_context(mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
        for service in unwanted:
            stack.enter_context(mock.patch.object(node.Node, service, lambda *_, **__: None))
        yield


@contextlib.contextmanager
def without_rays_handlers() -> Iterator[None]:
    """Ray would take over SIGTERM and report it as a crash, and print its news on stdout, which is for results."""

    def log(data: dict[str, list[str]], ignore_prefix: bool) -> None:
        logging.getLogger(__name__).info("Ray: %s", "\n".join(data["lines"]))

    with (
        _environment({"RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1"}),  # Ray reads it when it is imported, just below.
        mock.patch("ray._private.worker.print_to_stdstream", log),
        mock.patch("ray._private.utils.set_sigterm_handler", lambda _: None),
    ):
        yield


@contextlib.contextmanager
def local_ray(cores: int, gpus: int = 0, meanwhile: Callable[[], object] | None = None) -> Iterator[None]:
    """Run a one-node Ray for the length of the block, and leave no process or file of it behind.

    `meanwhile` is called while Ray's daemons start, which this process would otherwise spend asleep.
    """
    root = tempfile.gettempdir() if len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_TEMPORARY_ROOT else "/tmp"
    with loopback_only(), without_rays_handlers(), contextlib.ExitStack() as cleanup:
        import ray

        folder = tempfile.mkdtemp(prefix="isoloom-", dir=root)

        def once_launched() -> None:
            if meanwhile:
                cleanup.enter_context(cleaning_up(folder))  # A first compile is long enough to be killed in.
                meanwhile()

        try:
            with _after_launch(once_launched):
                _start(cores, gpus, folder)
        finally:  # also when a signal cuts the start short, and Ray has lost track of its processes
            cleanup.enter_context(cleaning_up(folder))
            cleanup.callback(ray.shutdown, wait_for_processes=True)
        yield


class _NotRaysError(BaseException):
    """Carries an error out through `ray.init`, whose own errors are reworded."""


@contextlib.contextmanager
def _after_launch(work: Callable[[], None]) -> Iterator[None]:
    from ray._private.node import Node

    launch: Callable[[Node], None] = Node.start_ray_processes

    def launch_and_work(node: Node) -> None:
        launch(node)
        try:
            work()
        except Exception as error:
            raise _NotRaysError(error) from None

    try:
        with (
            mock.patch.object(Node, "start_ray_processes", launch_and_work),
            # With no dashboard, neither this process nor the node's agent need import its libraries.
            mock.patch("ray._private.utils.get_dashboard_dependency_error", ImportError),
        ):
            yield
    except _NotRaysError as carrier:
        raise carrier.args[0] from carrier.args[0].__cause__


def _start(cores: int, gpus: int, folder: str) -> None:
    import ray

    for_workers = ONE_THREAD | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    try:
        # A signal to the job's group would end the daemons too, and Ray then ends this process before it has tidied.
        apart = functools.partial(subprocess.Popen, process_group=0)
        with _environment(for_workers), mock.patch("ray._private.services.ConsolePopen", apart):
            ray.init(
                address="local",
                num_cpus=cores,
                num_gpus=gpus,
                resources={"TPU": 0},
                object_store_memory=_OBJECT_STORE_BYTES,
                include_dashboard=False,
                log_to_driver=False,
                logging_level=logging.ERROR,
                _temp_dir=folder,
                _system_config=_SYSTEM_CONFIG,
            )
    except Exception as error:  # Ray raises many kinds here, plain Exception among them
        raise IsoloomError(f"Ray could not start: {error}\nTo work without it, pass --workers 0.") from error


@contextlib.contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
