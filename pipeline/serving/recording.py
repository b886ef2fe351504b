"""`--record`: adds each match to a dataset that has no plan, as one episode in a shard of its own.

While a match runs, each few seconds of it are committed as a short episode, so a killed server leaves an ordinary
dataset. These parts are joined when the match ends, or else by the next server, and the whole supersedes them.
"""

import contextlib
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial

from ...capture.lease import Lease, hold_lease
from ...datasets.reader import open_unlisted
from ...datasets.storage.commits import ShardLabel
from ...datasets.storage.creation import create_dataset
from ...datasets.storage.ledger import finish, read_ledger, remove_shards
from ...datasets.storage.manifest import Manifest, check_destination, holds_dataset, read_manifest, refuse_copy
from ...datasets.storage.shard_writer import ShardWriter
from ...datasets.storage.store import Store
from ...datasets.verification.shard_check import replay
from ...engine_bridge.errors import InputError, IsoloomError
from ...engine_bridge.iso.geometry import VIEW_HEIGHT, VIEW_WIDTH
from ...engine_bridge.protocol import EpisodeSetup
from ...engine_bridge.seeds import stable_id
from ...scenarios.episodes import EpisodeInfo, parse_stratum_label, stratum_label
from ..console import note, warn
from .game import Game
from .parts import MatchRecorder, Part, join_parts
from .seats import DRIVERS
from .settings import ServerSettings

SCENARIO = "served_match"
SPLIT_TURNS = ("train", "test", "val", *("train",) * 7)
"""A recipe's usual shares, in an order that soon gives something to train on and something to test on."""
_CACHE_BYTES = 16 << 20
_DIFFERENCES = {"learned": "the simulator or the policies", "imported": "the maps or the art"}


@dataclass(eq=False)
class _OpenMatch:
    """A match that is not yet stored as one episode."""

    info: EpisodeInfo
    """Without the stratum, which depends on who joins."""
    learned: str
    stored: dict[int, int] = field(default_factory=dict)
    """The ticks at which each committed part starts and stops, in order."""
    unstored: list[Part] = field(default_factory=list)
    is_failing: bool = False


class Recording:
    """One thread stores parts and another joins them, so that the end of a long match holds up no other's parts."""

    def __init__(self, store: Store, manifest: Manifest, lease: Lease, game: Game, split: str | None) -> None:
        self._store, self._manifest, self._lease, self._game, self._split = store, manifest, lease, game, split
        self.next_number = max((shard.summary.stop for shard in read_ledger(store).shards.values()), default=0)
        self._reader = open_unlisted(store, cache_bytes=_CACHE_BYTES)
        self._storer, self._joiner = (ThreadPoolExecutor(1, "isoloom-recording") for _ in range(2))
        self._running: dict[MatchRecorder, _OpenMatch] = {}
        self._ended: list[_OpenMatch] = []
        self._writing: set[_OpenMatch] = set()
        """While there are any, the dataset is incomplete, so that files with no commit yet are no damage."""
        self._bookkeeping = threading.Lock()

    def split_of(self, number: int) -> str:
        return self._game.split_for(self._split or SPLIT_TURNS[number % len(SPLIT_TURNS)])

    def begin(self, number: int, setup: EpisodeSetup) -> MatchRecorder:
        learned = "+".join(part for part, is_learned in self._game.learned.items() if is_learned) or "none"
        match = _OpenMatch(_match_info(number, setup.seed, setup.split), learned)
        ticks = self._manifest.segment_ticks
        recorder = MatchRecorder(ticks, lambda make_part: self._storer.submit(self._add, match, make_part))
        self._running[recorder] = match
        return recorder

    def end(self, recorder: MatchRecorder) -> None:
        """Returns at once."""
        recorder.flush()
        self._storer.submit(self._joiner.submit, self._join_all, [self._running.pop(recorder)])

    def join_leftovers(self) -> None:
        """Join the parts that a killed server left."""
        parts = defaultdict[int, dict[int, int]](dict)
        for summary in (shard.summary for shard in read_ledger(self._store).current()):
            if span := summary.name.partition("+")[2]:
                start, stop = map(int, span.split("-"))
                parts[summary.first][start] = stop
        for number, stored in parts.items():
            # Where a part was discarded as damaged, the others stay as they are.
            if list(stored) == [0, *stored.values()][:-1]:
                with _warning(f"Match {number} stays in parts."):
                    (first,) = self._reader.shard(_shard_name(number, 0, stored[0])).episodes()
                    learned = parse_stratum_label(first.stratum)["learned"]
                    self._join(_OpenMatch(_match_info(number, first.seed, first.split), learned, stored))
        self._writing.clear()
        self._finish()

    def close(self) -> None:
        """Waits until all is stored."""
        self._storer.shutdown()
        self._joiner.shutdown()
        self._join_all([])
        if self._ended:
            numbers = ", ".join(str(match.info.index) for match in self._ended)
            raise IsoloomError(
                f"These matches could not be stored whole in {self._store.uri}: {numbers}. Any parts of them that "
                "were stored are kept."
            )

    def _add(self, match: _OpenMatch, make_part: Callable[[], Part]) -> None:
        """What fails, as when the storage is out of reach, stays in memory and goes with the next part."""
        was_failing, match.is_failing = match.is_failing, True
        with _warning(None if was_failing else f"The latest ticks of match {match.info.index} are not stored yet."):
            match.unstored.append(make_part())
            self._store_part(match)
            match.is_failing = False

    def _store_part(self, match: _OpenMatch) -> None:
        self._open(match)
        part, shorter = join_parts(match.unstored), []
        if not self._replays_alone(part):
            start = max(match.stored)
            shorter.append(_shard_name(match.info.index, start, match.stored[start]))
            part = join_parts([self._read(match, start), part])
        self._commit(match, part, _shard_name(match.info.index, part.start, part.stop))
        match.stored[part.start], match.unstored = part.stop, []
        if shorter:
            with self._bookkeeping:
                remove_shards(self._store, shorter)

    def _replays_alone(self, part: Part) -> bool:
        """A learned simulator remembers a few steps, and may decide otherwise in a replay that lacks them."""
        if not (part.start and part.can_count_from_zero and (ticks := self._game.remembered_ticks)):
            return part.can_count_from_zero
        record = part.record()
        again = replay(self._game.engine, replace(record, ticks=min(ticks, record.ticks)), EpisodeSetup(0))
        return again.ticks == ticks and all(
            again.between(table.name, 0, ticks + table.is_state).tobytes()
            == record.between(table.name, 0, ticks + table.is_state).tobytes()
            for table in self._manifest.spec.tables
        )

    def _join_all(self, matches: list[_OpenMatch]) -> None:
        """One that fails is tried again after each match and at the end."""
        self._ended += matches
        for match in list(self._ended):
            with _warning(f"Match {match.info.index} is not stored whole yet."):
                self._join(match)
                self._ended.remove(match)

    def _join(self, match: _OpenMatch) -> None:
        parts = [*self._store.each(partial(self._read, match), match.stored), *match.unstored]
        if not parts:
            return
        self._open(match)
        number, ticks = match.info.index, parts[-1].stop
        self._commit(match, join_parts(parts), _shard_name(number))
        names, match.stored, match.unstored = [_shard_name(number, *span) for span in match.stored.items()], {}, []
        with self._bookkeeping:
            self._writing.remove(match)
            if self._writing:
                remove_shards(self._store, names)
            else:
                self._finish()
        with contextlib.suppress(OSError):  # The terminal may be gone, which is why the server is stopping.
            note(f"Stored match {number} ({ticks:,} ticks, {match.info.split}) in {self._store.uri}.")

    def _open(self, match: _OpenMatch) -> None:
        self._lease.check()
        if match not in self._writing:
            with self._bookkeeping:
                if not self._writing:
                    finish(self._store, complete=False)
                self._writing.add(match)

    def _finish(self) -> None:
        # With no plan, nothing is ever missing. But a complete dataset would drop a shard whose record is damaged.
        finish(self._store, complete=not read_ledger(self._store).damaged)

    def _read(self, match: _OpenMatch, start: int) -> Part:
        (episode,) = self._reader.shard(_shard_name(match.info.index, start, match.stored[start])).episodes()
        return Part.from_episode(episode, start)

    def _commit(self, match: _OpenMatch, part: Part, name: str) -> None:
        label = ShardLabel(name, SCENARIO, match.info.index, match.info.index + 1)
        played_by = {score["played_by"] for score in part.scores.values()}
        stratum = {"players": "+".join(kind for kind in DRIVERS if kind in played_by), "learned": match.learned}
        info = replace(match.info, stratum=stratum_label(stratum))
        with ShardWriter(self._store, self._manifest, label) as writer:
            writer.add(part.episode(info, self._manifest.segment_ticks))
            writer.commit()


def _match_info(number: int, seed: int, split: str) -> EpisodeInfo:
    return EpisodeInfo(stable_id("episode", SCENARIO, seed), SCENARIO, SCENARIO, "", seed, split, number)


def _shard_name(number: int, *span: int) -> str:
    """A whole match's; with the ticks at which it starts and stops, a part's."""
    return f"{SCENARIO}-{number:08d}" + ("+{:06d}-{:06d}".format(*span) if span else "")


@contextlib.contextmanager
def _warning(message: str | None) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if message:
            with contextlib.suppress(OSError):
                warn(f"{message} {error}")


def check_recordable(store: Store, game: Game) -> None:
    """Refuse, without touching it, a place that this game's matches cannot be added to."""
    check_destination(store)
    if not holds_dataset(store):
        return
    manifest = read_manifest(store)
    refuse_copy(store, manifest)
    if manifest.entries:
        raise InputError(f"{store.uri} was recorded from a recipe. Record matches into a new folder.")
    # The models may have moved: `learned` knows them by their weights.
    before, now = (vars(options) | {"models": None} for options in (manifest.engine_options, game.options))
    changed = [name for name in now if before[name] != now[name]]
    if changed or manifest.spec != game.engine.spec:
        what = ", ".join(_DIFFERENCES.get(name, f"`{name}`") for name in changed) or "the game's version"
        raise InputError(
            f"{store.uri} holds another world's matches: it differs in {what}. A dataset is of one world, so that "
            f"it can be replayed. Serve that world, with --recipe {store.uri} in place of --map and --art and with "
            "the same --models, or record into a new folder."
        )
    if damage := list(read_ledger(store).damaged.values()):
        raise IsoloomError(f"{damage[0]} Record into a new folder meanwhile.")


@contextlib.contextmanager
def open_recording(store: Store, game: Game, settings: ServerSettings) -> Iterator[Recording]:
    with hold_lease(store) as lease:
        check_recordable(store, game)
        if not (holds_dataset(store) and read_manifest(store).assets):
            create_dataset(store, game.engine, game.options, (VIEW_WIDTH, VIEW_HEIGHT), command=settings.command)
        with contextlib.closing(Recording(store, read_manifest(store), lease, game, settings.split)) as recording:
            recording.join_leftovers()
            yield recording
