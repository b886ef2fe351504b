"""Ids and seeds that follow from their inputs alone, in any process and on any machine."""

import hashlib
import json

_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def stable_id(*parts: object) -> int:
    """A non-negative 63-bit number for these JSON-serializable parts."""
    # The same text as `_encode(parts)`, which is slow to start.
    text = f"[{','.join([str(part) if type(part) is int else _encode(part) for part in parts])}]"
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "little") >> 1
