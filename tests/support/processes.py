"""Waiting for things that other processes do."""

import time

import psutil


def wait_until(condition, what, seconds=240):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting until {what}."
        time.sleep(0.05)
    return value


def is_running(process):
    try:
        process = psutil.Process(process) if isinstance(process, int) else process
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_until_gone(processes, seconds=30):
    wait_until(lambda: not any(map(is_running, processes)), f"these have ended: {processes}", seconds)
