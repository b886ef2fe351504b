"""What playing a scenario gives, as plain data. Importing this compiles nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, TypeAlias

from ..engine_bridge.protocol import EngineOptions
from ..engine_bridge.records import EpisodeRecord
from ..engine_bridge.seeds import stable_id
from ..engine_bridge.visibility import HIDDEN_BELOW

StratumValue: TypeAlias = str | int | float | bool
Stratum: TypeAlias = Mapping[str, StratumValue]
"""One value for each of a scenario's axes."""

NO_STRATA = "all"
"""The label of the only stratum of a scenario that has no axes."""
SHARED = "shared"
"""As a `fixed_map_split`: episodes on a fixed map keep the split that they were dealt."""
FORK_MOMENT = "fork"
DEFAULT_SEGMENT_TICKS = 32
MAX_ATTEMPTS = 100


def attempt_seed(episode_seed: int, attempt: int) -> int:
    """What the engine is given for one attempt at an episode."""
    return stable_id("attempt", episode_seed, attempt)


def stratum_label(stratum: Stratum) -> str:
    """The stored name of a stratum, such as `direction=ne,hero=mage`. No value holds a comma."""
    return ",".join(f"{axis}={value}" for axis, value in stratum.items()) or NO_STRATA


def parse_stratum_label(label: str) -> dict[str, str]:
    """The axes and values that a label names, all as text."""
    parts = [part.partition("=") for part in label.split(",")]
    return {axis: value for axis, sign, value in parts if sign}


@dataclass(frozen=True)
class EpisodeRequest:
    """Everything besides the scenario that decides an episode."""

    seed: int
    """This episode's own seed. Its ids and each attempt's seed follow from it."""
    stratum: Stratum = field(default_factory=dict)
    parameters: Mapping[str, Any] = field(default_factory=dict)
    """Overrides of the scenario's defaults."""
    split: str = "train"
    segment_ticks: int = DEFAULT_SEGMENT_TICKS
    forks: int = 0
    """Branches to record besides those that the scenario declares."""
    fixed_map_split: str = "train"
    """Where an episode on a map that the scenario drew goes: a split, or `SHARED`."""
    options: EngineOptions = field(default_factory=EngineOptions)
    """What the engine was built from."""
    entry: str = ""
    index: int = 0
    """Its place in a dataset. These two only label it."""
    clip_ticks: int = 0
    """Play goes on for this many ticks from the start of each moment, or of each segment that has none."""
    least_kept_ticks: int = 0
    """For a search: ordinary play goes on for so long, as if the scenario had more windows."""
    engine: str = ""
    """The engine's name, for playing it again elsewhere."""
    min_visible: float = HIDDEN_BELOW
    """The share of a moment's subject that scenery must leave in sight."""


@dataclass(frozen=True)
class RecordedMoment:
    """A span from cause to outcome, covering states `start_tick` to `start_tick + ticks - 1`."""

    moment_id: int
    start_tick: int
    ticks: int
    subjects: Sequence[int] = ()
    """Entity ids."""
    witnesses: Sequence[int] = ()
    """The players who have every subject on screen throughout."""
    label: str = ""
    """An event's kind, the author's name for it, or `FORK_MOMENT`."""
    measurements: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Cut:
    """Where a segment lies: consecutive ticks of one episode, seen by one player."""

    segment_id: int
    player: int
    start_tick: int
    ticks: int
    group_id: int
    """Shared by the views of the same ticks of the same episode."""
    moment_id: int | None = None
    """None for ordinary play, which is cut without regard to events."""


@dataclass(frozen=True)
class EpisodeInfo:
    """Which episode this is. A dataset's `episodes` table says what each field means."""

    episode_id: int
    entry: str
    scenario: str
    stratum: str
    seed: int
    split: str
    index: int
    attempt: int = 0
    parent_id: int | None = None
    fork_tick: int | None = None

    def identity(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(EpisodeInfo)}


@dataclass(frozen=True, eq=False, kw_only=True)
class PlayedEpisode(EpisodeInfo):
    """An episode with all its rows, as it is played and as it is handed to storage."""

    record: EpisodeRecord
    moments: Sequence[RecordedMoment] = ()
    segments: Sequence[Cut] = ()
    fork_player: int | None = None
    """In a branch, whose input differs from the parent's. It is not stored."""

    def row(self) -> dict[str, Any]:
        """Of the `episodes` table."""
        record = self.record
        return self.identity() | {"ticks": record.ticks, "players": record.players, "map_ids": sorted(record.maps)}


@dataclass(frozen=True, eq=False)
class Played:
    """The result of one request."""

    episodes: tuple[PlayedEpisode, ...]
    """The accepted attempt, then its branches."""
    rejections: Mapping[str, int]
    """The attempts before it, counted by cause."""

    def keep(self, segments: int) -> "Played":
        """Only the first so many segments, with their moments and episodes. Groups come one after another."""
        kept = []
        for episode in self.episodes:
            if segments <= 0:
                break
            first = episode.segments[:segments]
            held = {segment.moment_id for segment in first}
            moments = tuple(moment for moment in episode.moments if moment.moment_id in held)
            kept.append(replace(episode, segments=first, moments=moments))
            segments -= len(first)
        return replace(self, episodes=tuple(kept))
