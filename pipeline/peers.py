"""Tells who is at the other end of a loopback connection, which every user of a shared machine can open."""

import contextlib
import os
from pathlib import Path


def is_another_user(peer_port: int, own_port: int) -> bool:
    """False for root, who could read anything anyway, and where the system does not say: only Linux does."""
    for table in ("tcp", "tcp6"):
        with contextlib.suppress(OSError):
            for line in Path("/proc/net", table).read_text().splitlines()[1:]:
                _, local, remote, _, _, _, _, user, *_ = line.split()
                is_the_peer = local.endswith(f":{peer_port:04X}") and remote.endswith(f":{own_port:04X}")
                if is_the_peer and int(user) not in (0, os.getuid()):
                    return True
    return False
