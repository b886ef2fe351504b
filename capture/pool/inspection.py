"""The questions put to a node before it may work: has it the driver's versions, and does it see the driver's files?"""

import contextlib
import secrets
from typing import NamedTuple

from ...datasets.storage.files.store import Store
from ...datasets.storage.manifest import MANIFEST
from ...engine_bridge.errors import IsoloomError
from .versions import differences

_PROBE_PREFIX = "_meta/probe-"


class Witness(NamedTuple):
    """A file that a node can read only if it shares the store."""

    store: Store
    name: str
    content: bytes

    def is_seen(self) -> bool:
        return self.store.exists(self.name) and self.store.read(self.name) == self.content

    def remove(self) -> None:
        if self.name.startswith(_PROBE_PREFIX):
            with contextlib.suppress(OSError, IsoloomError):
                self.store.delete(self.name)


def place_witness(store: Store) -> Witness:
    """A new file with a random name; in a dataset that may only be read, its manifest."""
    token = secrets.token_hex(8)
    probe = Witness(store, _PROBE_PREFIX + token, token.encode())
    try:
        store.write(probe.name, probe.content)
    except (OSError, IsoloomError):
        if not store.exists(MANIFEST):
            raise
        return Witness(store, MANIFEST, store.read(MANIFEST))
    return probe


def objection(drivers_versions: dict[str, str], witnesses: list[Witness]) -> str | None:
    """Runs on a node. Says why it may not work, as the rest of a sentence that starts with its name."""
    if found := differences(drivers_versions):
        return f"has other versions than the driver: {'; '.join(found)}. Install the same ones on every node."
    for witness in witnesses:
        try:
            if not witness.is_seen():
                return (
                    f"does not see the driver's files at {witness.store.uri}. "
                    "Use a folder that every node mounts at the same path, or an s3:// address."
                )
        except (OSError, IsoloomError) as error:
            return f"cannot read {witness.store.uri} ({error}). Give every node the access that the driver has."
    return None
