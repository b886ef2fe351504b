"""What an agent is rewarded for, counted from a step's events."""

from collections.abc import Mapping
from types import MappingProxyType

from ...engine_bridge.errors import unknown_name
from ...engine_bridge.iso.codes import Event
from ...engine_bridge.records import Rows

REWARDS: Mapping[str, float] = MappingProxyType(
    {"damage_dealt": 0.01, "damage_taken": -0.01, "kills": 1.0, "deaths": -2.0, "bosses": 5.0, "portals": 5.0}
)
"""The default weight of each count."""


def weights_with(overrides: Mapping[str, float]) -> dict[str, float]:
    for name in overrides:
        if name not in REWARDS:
            raise unknown_name("reward", name, REWARDS)
    return {**REWARDS, **overrides}


def counts_for(hero: int, events: Rows) -> dict[str, int]:
    """Bosses and portals count for the whole party."""
    hits, deaths = events["kind"] == Event.HIT, events["kind"] == Event.DEATH
    did, suffered = events["source_id"] == hero, events["target_id"] == hero
    return {
        "damage_dealt": int(events["amount"][hits & did].sum()),
        "damage_taken": int(events["amount"][hits & suffered].sum()),
        "kills": int((deaths & did & ~suffered).sum()),
        "deaths": int((deaths & suffered).sum()),
        "bosses": int((events["kind"] == Event.PORTAL_OPENING).sum()),
        "portals": int((events["kind"] == Event.PORTAL_ENTERED).any()),
    }
