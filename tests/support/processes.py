"""Waiting for things that other processes do."""

import http.client
import os
import socket
import time

import psutil
import pytest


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


def status_for_another_user(port, path="/"):
    """The HTTP status that a connection of the user `nobody` gets."""
    if os.geteuid():
        pytest.skip("Only root can act as another user.")
    connection = http.client.HTTPConnection("127.0.0.1", port)
    os.seteuid(65534)
    try:
        connection.sock = socket.socket()  # A socket belongs to whoever made it.
    finally:
        os.seteuid(0)
    connection.sock.connect(("127.0.0.1", port))
    connection.request("GET", path)
    status = connection.getresponse().status
    connection.close()
    return status
