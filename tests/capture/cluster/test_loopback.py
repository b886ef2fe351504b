"""By default Ray contacts outside addresses. Ours must not."""

import ipaddress
import re
import subprocess

import pytest

from isoloom.capture.pool.local_ray import UNWANTED_SERVICES, loopback_only, without_rays_handlers
from support.namespaces import OWN_NETWORK, works
from support.small_datasets import ISOLOOM

TRACE = ("strace", "--follow-forks", "--seccomp-bpf", "--trace=bind,connect,sendto,sendmsg,sendmmsg")


def test_the_private_parts_of_ray_that_we_replace_exist():
    with loopback_only(unwanted=()), without_rays_handlers():
        from ray._private import node, services

        assert all(callable(getattr(node.Node, name)) for name in UNWANTED_SERVICES)
        assert services.get_node_ip_address() in ("127.0.0.1", "::1")


def test_a_local_run_opens_no_socket_beyond_loopback_and_writes_no_token(recipe, data, tmp_path, monkeypatch):
    # With a network of its own, a run that did try would reach nothing.
    confined = OWN_NETWORK if works(*OWN_NETWORK, "true") else ()
    if not works(*confined, *TRACE, "true"):
        pytest.skip("needs strace")
    monkeypatch.setenv("HOME", str(tmp_path))
    log = tmp_path / "calls.log"
    command = [*ISOLOOM, "capture", recipe.path, "--out", data, "--workers", "1"]
    subprocess.run([*confined, *TRACE, "-o", log, *command], check=True, capture_output=True)
    found = set(re.findall(r'inet_(?:addr\(|pton\(AF_INET6, )"([^"]+)"', log.read_text()))
    addresses = {ipaddress.ip_address(text.removeprefix("::ffff:")) for text in found}
    assert addresses
    assert all(address.is_loopback for address in addresses), found
    assert not (tmp_path / ".ray").exists()
    recipe.assert_recorded(data)
