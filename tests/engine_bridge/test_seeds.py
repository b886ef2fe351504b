import hashlib
import json

import pytest

from isoloom.engine_bridge.iso.codes import Event
from isoloom.engine_bridge.seeds import stable_id


@pytest.mark.parametrize("parts", [(), (-(2**70), 'fr"üh'), (True, None, 0.5, Event.HIT), ({"b": [1, 2], "a": ()}, 3)])
def test_an_id_is_a_hash_of_its_parts_as_compact_json(parts):
    text = json.dumps(parts, sort_keys=True, separators=(",", ":")).encode()
    assert stable_id(*parts) == int.from_bytes(hashlib.blake2b(text, digest_size=8).digest(), "little") >> 1
