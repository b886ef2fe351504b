"""The three things that we need from aiortc and aioice and that they keep private. Tests check each."""

import contextvars
from collections.abc import Callable

from aioice import ice
from aiortc import RTCRtpSender

_addresses: contextvars.ContextVar[list[str] | None] = contextvars.ContextVar("ice_addresses", default=None)
_every_address = ice.get_host_addresses


def gather_only_on(addresses: list[str] | None) -> None:
    """For this task and those that it starts. Left alone (None), aioice binds every interface but loopback."""
    ice.get_host_addresses = _chosen_addresses
    _addresses.set(addresses)


def on_key_frame_request(sender: RTCRtpSender, listener: Callable[[], None]) -> None:
    """aiortc would pass the request only to its own encoder, which a track of packets does not use."""
    sender._send_keyframe = listener  # type: ignore[method-assign]


def last_rtp_timestamp(sender: RTCRtpSender) -> int:
    return int(vars(sender)["_RTCRtpSender__rtp_timestamp"])


def _chosen_addresses(use_ipv4: bool, use_ipv6: bool) -> list[str]:
    return _addresses.get() or _every_address(use_ipv4, use_ipv6)
