"""`--record`: adds each match to a dataset that has no plan, as one episode in a shard of its own."""

import contextlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from ...capture.lease import Lease, hold_lease
from ...datasets.storage.commits import ShardLabel
from ...datasets.storage.creation import create_dataset
from ...datasets.storage.episode_data import EpisodeInfo
from ...datasets.storage.files.store import Store
from ...datasets.storage.ledger import finish, read_ledger, write_index
from ...datasets.storage.manifest import Manifest, check_destination, holds_dataset, read_manifest
from ...datasets.storage.writing.shard_writer import ShardWriter
from ...engine_bridge.errors import InputError, IsoloomError
from ...engine_bridge.iso.geometry import VIEW_HEIGHT, VIEW_WIDTH
from ...engine_bridge.protocol import EpisodeSetup
from ...engine_bridge.seeds import stable_id
from ...scenarios.episodes import stratum_label
from ..terminal.output import note, warn
from .game import Game
from .reel import Reel
from .seats import DRIVERS, Seat
from .settings import Settings

SCENARIO = "served_match"
SPLIT_TURNS = ("train", "test", "val", *("train",) * 7)
"""A recipe's usual shares, in an order that soon gives something to train on and something to test on."""
_DIFFERENCES = {"learned": "the simulator or the policies", "imported": "the maps or the art"}


class Recording:
    def __init__(self, store: Store, manifest: Manifest, lease: Lease, game: Game, split: str | None) -> None:
        self._store, self._manifest, self._lease, self._game, self._split = store, manifest, lease, game, split
        self.next_number = max((shard.summary.stop for shard in read_ledger(store).shards.values()), default=0)
        self._writer = ThreadPoolExecutor(1, "isoloom-recording")
        self._unstored: list[Reel] = []

    def split_of(self, number: int) -> str:
        return self._game.split_for(self._split or SPLIT_TURNS[number % len(SPLIT_TURNS)])

    def begin(self, number: int, setup: EpisodeSetup, seats: Sequence[Seat]) -> Reel:
        stratum = {
            "players": "+".join(kind for kind in DRIVERS if any(seat.played_by == kind for seat in seats)),
            "learned": "+".join(part for part, is_learned in self._game.learned.items() if is_learned) or "none",
        }
        episode_id = stable_id("episode", SCENARIO, setup.seed)
        info = EpisodeInfo(episode_id, SCENARIO, SCENARIO, stratum_label(stratum), setup.seed, setup.split, number)
        return Reel(info, seats, self._writer)

    def store(self, reel: Reel) -> None:
        """Returns at once."""
        self._writer.submit(self._store_all, [reel])

    def close(self) -> None:
        """Waits until all is stored."""
        self._writer.shutdown()
        self._store_all([])
        if self._unstored:
            numbers = ", ".join(str(reel.info.index) for reel in self._unstored)
            raise IsoloomError(f"These matches could not be stored in {self._store.uri}: {numbers}.")

    def _store_all(self, reels: list[Reel]) -> None:
        """One that fails, as when the storage is out of reach, is tried again after each match and at the end."""
        self._unstored += reels
        for reel in list(self._unstored):
            try:
                ticks = self._commit(reel)
            except Exception as error:
                with contextlib.suppress(OSError):
                    warn(f"Match {reel.info.index} is not stored yet. {error}")
                continue
            self._unstored.remove(reel)
            with contextlib.suppress(OSError):  # The terminal may be gone, which is why the server is stopping.
                reel.close()
                note(f"Stored match {reel.info.index} ({ticks:,} ticks, {reel.info.split}) in {self._store.uri}.")

    def _commit(self, reel: Reel) -> int:
        episode, number = reel.episode(self._manifest.segment_ticks), reel.info.index
        if episode is None:
            return 0
        self._lease.check()
        label = ShardLabel(f"{SCENARIO}-{number:08d}", SCENARIO, number, number + 1)
        with ShardWriter(self._store, self._manifest, label) as writer:
            writer.add(episode)
            writer.commit()
        write_index(self._store)
        return episode.record.ticks


def check_recordable(store: Store, game: Game) -> None:
    """Refuse, without touching it, a place that this game's matches cannot be added to."""
    check_destination(store)
    if not holds_dataset(store):
        return
    manifest = read_manifest(store)
    if manifest.entries:
        raise InputError(f"{store.uri} was recorded from a recipe. Record matches into a new folder.")
    # The models may have moved: `learned` knows them by their weights.
    before, now = (vars(options) | {"models": None} for options in (manifest.engine_options, game.options))
    changed = [name for name in now if before[name] != now[name]]
    if changed or manifest.spec != game.engine.spec:
        what = ", ".join(_DIFFERENCES.get(name, f"`{name}`") for name in changed) or "the game's version"
        raise InputError(
            f"{store.uri} holds another world's matches: it differs in {what}. A dataset is of one world, so that "
            "it can be replayed. Serve that world, or record into a new folder."
        )
    if damage := list(read_ledger(store).damaged.values()):
        raise IsoloomError(f"{damage[0]} Record into a new folder meanwhile.")


@contextlib.contextmanager
def open_recording(store: Store, game: Game, settings: Settings) -> Iterator[Recording]:
    with hold_lease(store) as lease:
        check_recordable(store, game)
        if not (holds_dataset(store) and read_manifest(store).assets):
            create_dataset(store, game.engine, game.options, (VIEW_WIDTH, VIEW_HEIGHT), command=settings.command)
        # With no plan, nothing is ever missing.
        recording = Recording(store, finish(store, complete=True), lease, game, settings.split)
        with contextlib.closing(recording):
            yield recording
