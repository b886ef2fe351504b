import contextlib
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from isoloom.capture.lease import (
    LEASE_FOLDER,
    RECORDING,
    Lease,
    ProcessName,
    Progress,
    hold_lease,
    live_claims,
    running,
)
from isoloom.datasets.storage.store import Store
from isoloom.engine_bridge.errors import IsoloomError


@pytest.fixture(params=["local", pytest.param("s3", marks=pytest.mark.slow)])
def store(request, tmp_path):
    return Store(request.getfixturevalue("s3_uri") if request.param == "s3" else tmp_path / "data")


@pytest.fixture
def other_machines(monkeypatch):
    """No driver can look at another's process."""
    monkeypatch.setattr(ProcessName, "is_running", lambda _: None)


def silent_holder(store, expiry=1.0):
    """A driver that took the lease and then was suspended."""
    lease = Lease(store, None, "", expiry)
    lease.acquire(print)
    return lease


def test_parts_on_other_machines_add_their_rates_and_a_silent_one_does_not_count(store, other_machines):
    def part(index, *counts):
        return hold_lease(store, (index, 4), "a", expiry=1, progress=lambda: Progress(RECORDING, "segments", *counts))

    with part(0, 40, 100, 2.0), part(1, 20, 100, 1.0):
        facts = running(store, unrecorded=340)
        assert [facts[key] for key in ("writers", "done", "total", "per_second")] == [2, 60, 200, 3]
        assert facts["seconds_left"] == pytest.approx(340 / 3)
        assert running(store, unrecorded=140)["seconds_left"] == 80
    assert running(store, unrecorded=140) is None
    silent_holder(store)
    assert store.list(LEASE_FOLDER) and live_claims(store, expiry=0.3) == {}


def test_a_writer_that_is_suspended_on_this_machine_is_not_at_work(store):
    silent_holder(store)
    assert len(live_claims(store, expiry=600)) == 1
    assert live_claims(store, expiry=1e-6) == {}


def test_the_lease_excludes_others_until_it_is_released(store):
    with hold_lease(store) as lease:
        with pytest.raises(IsoloomError, match="being written by process"), hold_lease(store):
            pass
        lease.check()
    with hold_lease(store):
        assert len(store.list(LEASE_FOLDER)) == 1
    assert not store.list(LEASE_FOLDER)


@pytest.mark.parametrize(
    ("part", "plan", "allowed"),
    [((1, 4), "a", True), ((0, 4), "a", False), ((1, 5), "a", False), ((1, 4), "b", False), (None, "a", False)],
)
def test_only_other_parts_of_the_same_plan_may_run_beside_a_part(store, part, plan, allowed):
    expected = contextlib.nullcontext() if allowed else pytest.raises(IsoloomError, match="records part 0")
    with hold_lease(store, (0, 4), "a"), expected, hold_lease(store, part, plan):
        assert len(store.list(LEASE_FOLDER)) == 2


@pytest.mark.usefixtures("other_machines")
def test_a_holder_on_another_machine_is_known_by_its_heartbeat(store):
    with hold_lease(store, expiry=1), pytest.raises(IsoloomError, match="being written"), hold_lease(store):
        pass


@pytest.mark.usefixtures("other_machines")
def test_a_silent_holder_is_replaced_and_stops_when_it_wakes_even_if_its_successor_has_left(store):
    sleeper, notices = silent_holder(store), []
    with hold_lease(store, expiry=1, notify=notices.append):
        assert "Waiting up to 1 s" in notices[0]
    with pytest.raises(IsoloomError, match="took over"):
        sleeper.check()


def test_a_holder_that_was_silent_but_not_replaced_goes_on(store):
    sleeper = silent_holder(store, expiry=0.1)
    time.sleep(0.2)
    sleeper.check()
    with pytest.raises(IsoloomError, match="being written"), hold_lease(store, expiry=0.1):
        pass


def test_a_claim_whose_pid_now_belongs_to_another_process_is_cleared_at_once(store):
    claim = {"process": vars(replace(ProcessName.current(), started="0")), "held": True}
    store.write(f"{LEASE_FOLDER}/whole.whole.0.json", json.dumps(claim).encode())
    with hold_lease(store, notify=pytest.fail):
        assert len(store.list(LEASE_FOLDER)) == 1


@pytest.mark.parametrize("name", ["whole.whole.0.json", "notes.json"])
def test_a_damaged_claim_expires(store, name):
    store.write(f"{LEASE_FOLDER}/{name}", b"\xff{")
    with hold_lease(store, expiry=0.3):
        assert len(store.list(LEASE_FOLDER)) == 1


@pytest.mark.parametrize("round_number", range(5))
def test_of_drivers_that_start_together_exactly_one_gets_the_lease(store, round_number):
    together, decided = threading.Barrier(6), threading.Barrier(6)

    def drive(_):
        together.wait()
        with contextlib.suppress(IsoloomError), hold_lease(store):
            decided.wait()
            return True
        decided.wait()
        return False

    with ThreadPoolExecutor(6) as threads:
        assert sum(threads.map(drive, range(6))) == 1
