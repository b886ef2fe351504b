"""What holds for every pool, and then for the local Ray pool. They share one Ray."""

import gc
import itertools
import os
from functools import partial

import pytest

from isoloom.capture.pool import open_pool
from isoloom.capture.pool.cores import allotted_cores
from isoloom.datasets.storage.faults import DiskFullError
from isoloom.engine_bridge.cache import COMPILING, watching_compilation
from isoloom.engine_bridge.errors import InputError
from support import pool_tasks
from support.pool_tasks import attempts, behave
from support.processes import wait_until_gone

HANG_SECONDS = 2


@pytest.fixture(scope="module")
def ray_pool():
    with open_pool(min(2, allotted_cores()), "local", hang_seconds=HANG_SECONDS) as pool:
        yield pool


@pytest.fixture(params=["in-process", "ray"])
def pool(request):
    if request.param == "ray":
        yield request.getfixturevalue("ray_pool")
    else:
        with open_pool(0, hang_seconds=HANG_SECONDS) as pool:
            yield pool


def outcomes_of(pool, folder, *names, **options):
    outcomes = list(pool.run(partial(behave, folder), names, **options))
    assert sorted(outcome.task for outcome in outcomes) == sorted(names)
    return {outcome.task: outcome for outcome in outcomes}


def test_each_task_gives_its_value_once(pool):
    assert sorted(pool.map(abs, range(0, -200, -1))) == list(range(200))


def test_tasks_are_drawn_only_as_workers_need_them(pool):
    endless = itertools.count()
    values = pool.map(abs, endless)
    assert len(list(itertools.islice(values, 50))) == 50
    values.close()
    assert next(endless) <= 50 + 2 * pool.workers


def test_a_verdict_comes_back_intact_and_is_not_retried(pool, tmp_path):
    outcomes = outcomes_of(pool, tmp_path, "verdict", "odd", "fine")
    error = outcomes["verdict"].failure.error
    assert (type(error), str(error)) == (InputError, "Line 3 of your file is wrong.")
    assert str(outcomes["odd"].failure.error) == "this against that"
    assert len(attempts(tmp_path, "verdict")) == 1
    assert outcomes["fine"].value == "fine"


def test_other_errors_are_retried_and_then_reported_with_their_traceback(pool, tmp_path):
    outcomes = outcomes_of(pool, tmp_path, "bug", "io", "exit", "bug_once", "io_once")
    for name, tries in [("bug", 2), ("exit", 2), ("io", 3)]:
        assert outcomes[name].failure.attempts == len(attempts(tmp_path, name)) == tries
    assert "ZeroDivisionError" in str(outcomes["bug"].failure.error)
    assert "pool_tasks.py" in outcomes["bug"].failure.details
    assert [outcomes[name].value for name in ("bug_once", "io_once")] == ["bug_once", "io_once"]


def test_map_raises_the_error_of_a_failed_task(pool, tmp_path):
    with pytest.raises(InputError, match="Line 3"):
        list(pool.map(partial(behave, tmp_path), ["verdict"]))


def test_progress_counts_only_work_that_was_kept(pool, tmp_path):
    amounts = []
    outcomes_of(pool, tmp_path, "fine", "bug_once", "bug", on_progress=amounts.append)
    assert sum(amounts) == 20


def test_a_full_disk_ends_the_run_instead_of_failing_every_task(pool, tmp_path):
    with pytest.raises(DiskFullError):
        list(pool.run(partial(behave, tmp_path), itertools.repeat("full")))


def test_a_silent_task_is_retried_while_a_slow_one_that_reports_is_left_alone(pool, tmp_path):
    outcomes = outcomes_of(pool, tmp_path, "hang_once", "creep")
    assert not any(outcome.failure for outcome in outcomes.values())
    assert [len(attempts(tmp_path, name)) for name in ("hang_once", "creep")] == [2, 1]


@pytest.mark.slow
def test_a_task_that_always_hangs_is_given_up_with_the_place_where_it_stuck(pool, tmp_path):
    failure = outcomes_of(pool, tmp_path, "hang")["hang"].failure
    assert (failure.kind, failure.attempts) == ("hang", 3)
    assert "_sleep_for_ever" in failure.details
    assert f"{4 * HANG_SECONDS} seconds" in str(failure.error)


def test_a_killed_worker_is_replaced_and_a_task_that_always_kills_is_given_up(ray_pool, tmp_path):
    outcomes = outcomes_of(ray_pool, tmp_path, "die_once", "die")
    assert outcomes["die_once"].value == "die_once"
    assert (outcomes["die"].failure.kind, len(attempts(tmp_path, "die"))) == ("crash", 3)


@pytest.mark.slow
def test_a_frozen_worker_is_ended_and_its_task_redone(ray_pool, tmp_path):
    assert outcomes_of(ray_pool, tmp_path, "freeze_once")["freeze_once"].value == "freeze_once"
    wait_until_gone(attempts(tmp_path, "freeze_once")[:1])


def test_actors_live_across_runs_and_get_each_runs_context_once(ray_pool, tmp_path):
    context, pids = pool_tasks.CountedContext(tmp_path), set()
    until_all_have_worked = itertools.takewhile(lambda _: len(pids) < ray_pool.workers, itertools.count())
    for pid in ray_pool.map(context, itertools.chain(until_all_have_worked, range(20))):
        pids.add(pid)
    assert os.getpid() not in pids
    assert sorted(attempts(tmp_path, "unpickled")) == sorted(pids)
    assert set(ray_pool.map(context, range(20))) == pids


def test_one_worker_compiles_for_its_machine_and_all_warm_up(ray_pool, tmp_path):
    warm_up = partial(pool_tasks.compile_slowly, tmp_path)
    pids = set(ray_pool.map(pool_tasks.CountedContext(tmp_path), range(20), warm_up=warm_up))
    assert len(attempts(tmp_path, "compiled")) == 1
    assert pids <= set(attempts(tmp_path, "warmed"))


def test_a_failed_warm_up_ends_the_run(pool, tmp_path):
    with pytest.raises(InputError, match="Line 3"):
        list(pool.run(abs, itertools.count(), warm_up=partial(behave, tmp_path, "verdict")))


def test_libraries_on_a_worker_use_one_thread(ray_pool):
    assert list(ray_pool.map(pool_tasks.thread_counts, [None])) == [(1, 1, 1)]


@pytest.mark.parametrize("first_to_arrive", ["the kill", "the dropped handle"])
def test_leaving_a_run_early_stops_its_tasks(ray_pool, tmp_path, monkeypatch, first_to_arrive):
    def leave_once_started(_amount):
        raise KeyboardInterrupt

    if first_to_arrive == "the dropped handle":
        monkeypatch.setattr("ray.kill", lambda _handle: None)
    with pytest.raises(KeyboardInterrupt):
        outcomes_of(ray_pool, tmp_path, "hang", on_progress=leave_once_started)
    gc.collect()
    wait_until_gone(attempts(tmp_path, "hang"))
    assert list(ray_pool.map(abs, [-1])) == [1]


def test_the_driver_hears_of_a_compile_on_a_worker(pool, tmp_path):
    with watching_compilation((tmp_path / "heard").write_text):
        list(pool.map(pool_tasks.compile_until_heard, [tmp_path / "heard"]))
    assert (tmp_path / "heard").read_text() == COMPILING
