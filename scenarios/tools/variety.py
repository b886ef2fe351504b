"""Measures how much a scenario's episodes differ from one another."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from ...engine_bridge.protocol import Engine
from ..episodes import Episode
from ..staging.timeline import Timeline

_STATE_FEATURES = {"place": ("x", "y"), "facing": ("facing",), "health": ("hp",), "kind": ("kind",)}


@dataclass
class Variety:
    """A tally over episodes, each judged by its first segment."""

    engine: Engine
    episodes: int = 0
    trajectories: set[tuple[str, bytes]] = field(default_factory=set)
    """By stratum, since strata differ from each other by design."""
    values: defaultdict[str, set[object]] = field(default_factory=lambda: defaultdict(set))

    def add(self, episode: Episode) -> None:
        self.episodes += 1
        self.trajectories.add((episode.stratum, _trajectory(self.engine, episode)))
        for feature, value in _features(self.engine, episode).items():
            self.values[feature].add(value)

    def never_varies(self) -> dict[str, str]:
        """Each feature that had one value in all episodes, and that value."""
        constant = {feature: values for feature, values in self.values.items() if len(values) == 1}
        return {feature: str(*values) for feature, values in constant.items()} if self.episodes > 1 else {}


def _trajectory(engine: Engine, episode: Episode) -> bytes:
    """The paths of all that is on screen, moved to a common origin and lined up on the moment's end.

    Lining up keeps the random offset in the segment from passing for variety.
    """
    segment, record = episode.segments[0], episode.record
    span = episode.moments[0] if episode.moments else segment
    stop = span.start_tick + span.ticks
    rows = record.between("entities", stop - segment.ticks, stop)
    rows = rows[engine.visible(record, segment.player, rows)]
    columns = [rows[name].astype(np.int64) for name in ("tick", "x", "y") if name in (rows.dtype.names or ())]
    return hashlib.sha256(b"".join((column - column[:1]).tobytes() for column in columns)).digest()


def _features(engine: Engine, episode: Episode) -> dict[str, object]:
    segment, record = episode.segments[0], episode.record
    moment = episode.moments[0] if episode.moments else None
    tick = moment.start_tick if moment else segment.start_tick
    rows = record.at("entities", tick)
    features: dict[str, object] = {"entities on screen": int(engine.visible(record, segment.player, rows).sum())}
    for level in list(record.maps.values())[:1]:
        features |= {"environment": level.environment, "map": hashlib.sha256(level.cells.tobytes()).hexdigest()[:8]}
    lead = next(iter(moment.subjects if moment else ()), segment.player)
    for state in (vars(one) for one in Timeline(engine, record).entities(tick) if one.entity_id == lead):
        for feature, names in _STATE_FEATURES.items():
            if all(name in state for name in names):
                features[feature] = ", ".join(str(state[name]) for name in names)
    if moment is not None:
        features |= {"tick of the moment": tick, "offset in the segment": tick - segment.start_tick}
        features |= {f"measurement {name}": value for name, value in moment.measurements.items()}
    return features
