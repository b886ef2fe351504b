"""What a hero is rewarded for, and when its run ends. Environments and recorded clips both go by this."""

from collections.abc import Callable, Mapping
from types import MappingProxyType

import numpy as np

from ..annotations import Outcomes
from ..records import Rows
from .codes import Event, Team

REWARDS: Mapping[str, float] = MappingProxyType(
    {"damage_dealt": 0.01, "damage_taken": -0.01, "kills": 1.0, "deaths": -2.0, "bosses": 5.0, "portals": 5.0}
)
"""The default weight of each count."""
_COUNTED = (Event.HIT, Event.DEATH, Event.PORTAL_OPENING, Event.PORTAL_ENTERED)


def objects_among(entities: Rows) -> Rows:
    return entities["entity_id"].compress(entities["team"] == Team.OBJECTS)


def counts_for(hero: int, events: Rows, objects: Rows) -> dict[str, int]:
    """Bosses and portals count for the whole party. Blows at objects earn nothing, as a door can be struck for ever."""
    events = events[~np.isin(events["target_id"], objects)] if len(objects) else events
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


def is_end(counts: Mapping[str, int]) -> bool:
    return bool(counts["deaths"] or counts["portals"])


def outcomes(rows: Callable[[str], Rows], hero: int, ticks: range) -> Outcomes:
    found = Outcomes(np.zeros(len(ticks), np.float32), np.zeros(len(ticks), np.bool_))
    events, objects = rows("events"), np.unique(objects_among(rows("entities")))
    events = events[np.isin(events["kind"], _COUNTED)]
    for tick in np.unique(events["tick"]).tolist():
        counts = counts_for(hero, events[events["tick"] == tick], objects)
        found.rewards[tick - ticks.start] = sum(REWARDS[name] * count for name, count in counts.items())
        found.terminated[tick - ticks.start] = is_end(counts)
    return found
