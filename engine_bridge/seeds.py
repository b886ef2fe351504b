"""Ids and seeds that follow from their inputs alone, in any process and on any machine."""

import hashlib
import json


def stable_id(*parts: object) -> int:
    """A non-negative 63-bit number for these JSON-serializable parts."""
    text = json.dumps(parts, sort_keys=True, separators=(",", ":"))
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "little") >> 1
