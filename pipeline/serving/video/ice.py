"""Which addresses WebRTC may bind and talk to."""

import ipaddress
import re
from collections.abc import Sequence
from dataclasses import asdict

from aiortc import RTCConfiguration, RTCIceServer

from ....engine_bridge.errors import InputError

_SERVER = re.compile(
    r"(?P<scheme>stun|turns?):(?:(?P<user>.+):(?P<password>[^:]+)@)?"
    r"(?P<place>[A-Za-z0-9.-]+(?::(?P<port>[0-9]{1,5}))?(?P<transport>\?transport=(?:udp|tcp))?)"
)


class IcePolicy:
    def __init__(self, host: str, servers: Sequence[str] = ()) -> None:
        self._servers = [_parsed(server) for server in servers]
        self._binds_everywhere = bool(servers) and host in ("", "0.0.0.0", "::")

    def addresses(self, reached_at: str) -> list[str] | None:
        """Where to bind UDP for a client whose socket came to this address of ours; None for every interface."""
        return None if self._binds_everywhere else [reached_at]

    @property
    def configuration(self) -> RTCConfiguration:
        # Given no list, aiortc would call a public STUN server.
        return RTCConfiguration(iceServers=list(self._servers))

    def for_browser(self) -> list[dict[str, str]]:
        names = ("urls", "username", "credential")
        return [{name: asdict(server)[name] for name in names if asdict(server)[name]} for server in self._servers]

    def screened(self, offer: str) -> str:
        """The offer without the candidates that we will not call.

        A client's own checks tell us its address, so none is needed, unless ICE servers are to get us through NAT.
        Even then a name would have to be looked up, for `.local` by multicast.
        """
        return "".join(f"{line}\r\n" for line in offer.splitlines() if self._may_stay(line))

    def _may_stay(self, line: str) -> bool:
        if line.startswith("a=end-of-candidates"):
            return False
        if not line.startswith("a=candidate"):
            return True
        try:
            return bool(self._servers) and ipaddress.ip_address(line.split()[4]).is_global
        except (IndexError, ValueError):
            return False


def _parsed(text: str) -> RTCIceServer:
    found = _SERVER.fullmatch(text)
    is_stun = bool(found and found["scheme"] == "stun")
    if (
        not found
        or is_stun == bool(found["user"])
        or (is_stun and found["transport"])
        or not 0 < int(found["port"] or 1) < 2**16
    ):
        shown = re.sub(r":.*@", ":…@", text)
        raise InputError(f"{shown!r} is no ICE server. Give stun:HOST[:PORT] or turn:USER:PASSWORD@HOST[:PORT].")
    return RTCIceServer(f"{found['scheme']}:{found['place']}", found["user"], found["password"])
