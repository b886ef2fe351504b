"""Keeps two drivers from writing one dataset, with neither locks nor conditional writes.

Each driver writes a claim under a name of its own and then lists the claims. Of two that start together, at least one
sees the other. A holder rewrites its claim every few seconds, so a dead one's is known by no longer changing, with no
need for clocks to agree; on the holder's own machine it is known at once.
A claim also tells how far its holder has come, for `isoloom info`.
"""

import contextlib
import dataclasses
import hashlib
import json
import os
import secrets
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ..datasets.storage.faults import MissingFileError, UnreachableError
from ..datasets.storage.store import Store
from ..engine_bridge.errors import IsoloomError


@dataclasses.dataclass(frozen=True)
class ProcessName:
    host: str
    pid: int
    pid_space: str | None
    """Equal for two processes exactly when pids mean the same to both; None where the system does not say."""
    started: str | None
    """Tells this process from a later one that is given the same pid."""

    @classmethod
    def current(cls) -> "ProcessName":
        status = _status(os.getpid())
        return cls(socket.gethostname(), os.getpid(), _pid_space(), status[1] if status else None)

    def is_running(self) -> bool | None:
        """None if that cannot be seen from here."""
        if self.pid_space is None or (self.host, self.pid_space) != (socket.gethostname(), _pid_space()):
            return None
        if status := _status(self.pid):
            return status[0] not in "ZX" and status[1] == self.started
        try:
            os.getpgid(self.pid)
        except ProcessLookupError:
            return False
        return None  # another user's, and hidden from us


def _pid_space() -> str | None:
    try:
        if os.readlink("/proc/self") != str(os.getpid()):
            return None
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip() + os.readlink("/proc/self/ns/pid")
    except OSError:
        return None


def _status(pid: int) -> tuple[str, str] | None:
    """The process's state letter and start time."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None
    return fields[0], fields[19]


LEASE_FOLDER = "_meta/leases"
EXPIRY_SECONDS = 15.0
RECORDING = "Recording"

_BEATS_TO_EXPIRY = 5
_LOOKS_TO_EXPIRY = 30
_RELEASE_SECONDS = 5.0
_WHOLE_DATASET = "whole"


class Progress(NamedTuple):
    stage: str
    unit: str
    done: int
    total: int
    per_second: float
    """Since the stage began; 0 until something is done."""


class Claim(NamedTuple):
    process: ProcessName | None
    held: bool
    """False while its driver is still looking for rivals."""
    content: bytes
    written_at: float = 0.0
    """By its own machine's clock."""
    progress: Progress | None = None


class Lease:
    def __init__(
        self,
        store: Store,
        part: tuple[int, int] | None,
        plan: str,
        expiry: float,
        progress: Callable[[], Progress | None] = lambda: None,
    ) -> None:
        self._store = store
        self._progress = progress
        self._expiry = expiry
        # A claim's name alone says whom it excludes, so that a thousand parts need not read each other's.
        self._team = hashlib.sha256(f"{part[1]} {plan}".encode()).hexdigest()[:16] if part else _WHOLE_DATASET
        self._share = str(part[0]) if part else _WHOLE_DATASET
        self._key = f"{LEASE_FOLDER}/{self._team}.{self._share}.{secrets.token_hex(8)}.json"
        self._beats = 0
        self._renewed_at = 0.0
        self._lost = False
        self._renewing = threading.Lock()

    def check(self) -> None:
        """Raise if another driver has taken over, as it may while this one is suspended or cut off."""
        if self._is_lapsing():
            self._renew()
        if self._lost:
            raise IsoloomError(
                f"Another command took over {self._store.uri} while this one was suspended or cut off, so this one "
                "stops. What it finished is kept."
            )

    def acquire(self, notify: Callable[[str], object]) -> None:
        first_seen: dict[str, tuple[bytes, int]] = {}
        look = 0
        while rivals := self._claim_and_look():
            for key, claim in rivals.items():
                content, since = first_seen.setdefault(key, (claim.content, look))
                self._contest(key, claim, changed=content != claim.content, expired=look - since >= _LOOKS_TO_EXPIRY)
            if look == 2:
                notify(f"{self._store.uri} was in use. Waiting up to {self._expiry:g} s to see whether it still is.")
            # Counting looks, not seconds, keeps an outage of the store from making a live claim seem stale.
            time.sleep(self._expiry / _LOOKS_TO_EXPIRY if look else 0)
            look += 1
        self._write(held=True)

    def keep_until(self, released: threading.Event) -> None:
        try:
            while not released.wait(self._expiry / _BEATS_TO_EXPIRY):
                with contextlib.suppress(IsoloomError):  # `check` reports a fault that lasts
                    self._renew()
            self.withdraw()
        except Exception:
            # In an outage this thread can outlast the run, and Python then shuts its libraries down under it.
            if not released.is_set():
                raise

    def withdraw(self) -> None:
        with contextlib.suppress(IsoloomError):  # a claim that stays behind merely expires
            self._store.delete(self._key)

    def _claim_and_look(self) -> dict[str, Claim]:
        self._write(held=False)
        return {key: claim for key in self._rival_keys() if (claim := _read_claim(self._store, key))}

    def _contest(self, key: str, claim: Claim, changed: bool, expired: bool) -> None:
        """Clear a dead rival's claim, or give way to a live one. Of two that are starting, the lower name stays."""
        running = claim.process.is_running() if claim.process else None
        if running is False or (running is None and expired and not changed):
            self._store.delete(key)
        elif (running or changed) and (claim.held or key < self._key or expired):
            raise IsoloomError(self._refusal(key, claim))

    def _refusal(self, key: str, claim: Claim) -> str:
        who = f"process {claim.process.pid} on {claim.process.host}" if claim.process else "another process"
        team, share = _team_and_share(key)
        if team != _WHOLE_DATASET:
            who += f", which records part {share}"
            if self._team not in (team, _WHOLE_DATASET):
                who += " of another recipe or another number of parts"
        return f"{self._store.uri} is being written by {who}. Wait for it to end, or stop it, then run this again."

    def _rival_keys(self) -> list[str]:
        def is_rival(team: str, share: str) -> bool:
            return team != self._team or share == self._share

        keys = self._store.list(LEASE_FOLDER)
        return [key for key in keys if key != self._key and key.endswith(".json") and is_rival(*_team_and_share(key))]

    def _is_lapsing(self) -> bool:
        # The wall clock, unlike the monotonic one, goes on while a machine sleeps.
        return abs(time.time() - self._renewed_at) > self._expiry / 2

    def _renew(self) -> None:
        with self._renewing:
            self._lost = self._lost or not self._store.exists(self._key)
            if self._lost:
                return
            last_renewal = self._renewed_at
            self._write(held=True)
            # After a long silence, a rival may have cleared the claim between that look and this write.
            if abs(time.time() - last_renewal) > self._expiry / 2 and self._rival_keys():
                self._lost = True

    def _write(self, held: bool) -> None:
        began = time.time()
        self._beats += 1
        record = {"process": dataclasses.asdict(ProcessName.current()), "held": held, "beat": self._beats}
        record |= {"written_at": began, "progress": self._progress()}
        try:
            self._store.write(self._key, json.dumps(record).encode())
        except MissingFileError:  # the holder swept the store's temporary files just then
            self._store.write(self._key, json.dumps(record).encode())
        self._renewed_at = began


def _read_claim(store: Store, key: str) -> Claim | None:
    try:
        content = store.read(key)
    except MissingFileError:
        return None
    try:
        record = json.loads(content)
        progress = Progress(*record["progress"]) if record.get("progress") else None
        written_at = float(record.get("written_at", 0))
        return Claim(ProcessName(**record["process"]), bool(record["held"]), content, written_at, progress)
    except (ValueError, KeyError, TypeError, AttributeError):
        return Claim(None, True, content)


def live_claims(store: Store, expiry: float = EXPIRY_SECONDS) -> dict[str, Claim]:
    """Those whose holders are at work, by key. One from another machine is watched until it changes, for two beats."""

    def read(keys: list[str]) -> dict[str, Claim]:
        claims = zip(keys, store.each(partial(_read_claim, store), keys), strict=True)
        return {key: claim for key, claim in claims if claim and claim.held}

    live, watched = {}, {}
    for key, claim in read([key for key in store.list(LEASE_FOLDER) if key.endswith(".json")]).items():
        running = claim.process.is_running() if claim.process else False
        if running and abs(time.time() - claim.written_at) < expiry / 2:
            live[key] = claim
        elif running is not False:  # It is elsewhere or suspended, or the claim was copied along with a dataset.
            watched[key] = claim.content
    for _ in range(2 * _LOOKS_TO_EXPIRY // _BEATS_TO_EXPIRY):
        if watched:
            time.sleep(expiry / _LOOKS_TO_EXPIRY)
            claims = read(list(watched))
            live |= {key: claim for key, claim in claims.items() if claim.content != watched[key]}
            watched = {key: watched[key] for key in claims.keys() - live.keys()}
    return live


def running(store: Store, unrecorded: int) -> dict[str, Any] | None:
    """What the live writers are doing, together; None if there are none. `unrecorded` is in segments."""
    claims = live_claims(store)
    if not claims:
        return None
    stages = [claim.progress for claim in claims.values() if claim.progress]
    stage = max((each.stage for each in stages), key=[each.stage for each in stages].count, default=None)
    stages = [each for each in stages if each.stage == stage]
    rate = sum(each.per_second for each in stages)
    # Parts end when the slowest does, and those that have not begun must be recorded too.
    left = [(each.total - each.done) / each.per_second for each in stages if each.per_second]
    if rate and stage == RECORDING and any(_team_and_share(key)[0] != _WHOLE_DATASET for key in claims):
        left.append(unrecorded / rate)
    return {
        "writers": len(claims),
        "stage": stage,
        "unit": stages[0].unit if stages else None,
        "done": sum(each.done for each in stages) if stages else None,
        "total": sum(each.total for each in stages) if stages else None,
        "per_second": rate or None,
        "seconds_left": max(0.0, *left) if left else None,
    }


def _team_and_share(key: str) -> tuple[str, str]:
    team, share, *_ = key.rpartition("/")[2].split(".")
    return team, share


def _print_to_stderr(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextlib.contextmanager
def hold_lease(
    store: Store,
    part: tuple[int, int] | None = None,
    plan: str = "",
    *,
    expiry: float = EXPIRY_SECONDS,
    notify: Callable[[str], object] = _print_to_stderr,
    progress: Callable[[], Progress | None] = lambda: None,
) -> Iterator[Lease]:
    """Be the dataset's only writer, or that of one part (index, count) beside other parts of the same `plan`."""
    lease, released = Lease(store, part, plan, expiry, progress), threading.Event()
    try:
        lease.acquire(notify)
    except BaseException as error:
        if not isinstance(error, UnreachableError):
            lease.withdraw()
        raise
    keeper = threading.Thread(target=lease.keep_until, args=[released], name="isoloom-lease", daemon=True)
    keeper.start()
    try:
        yield lease
    finally:
        released.set()
        keeper.join(_RELEASE_SECONDS)
