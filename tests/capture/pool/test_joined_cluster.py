"""The pool on a cluster whose nodes come and go. The head has no CPUs, as is usual under an autoscaler."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from importlib import import_module
from pathlib import Path

import pytest

from isoloom.capture.pool import open_pool
from isoloom.datasets.storage.store import Store
from isoloom.engine_bridge.errors import InputError
from support.pool_tasks import attempts, wait_at_gate
from support.processes import wait_until
from support.ray_cluster import ray_cluster

# It leads to each process's own working folder, so nodes that start elsewhere have other files at the same path.
PER_NODE_PATH = "/proc/self/cwd/data"
needs_proc = pytest.mark.skipif(not Path("/proc/self/cwd").exists(), reason="needs /proc")


@pytest.fixture(scope="module")
def cluster():
    with ray_cluster(head_cores=0) as cluster:
        yield cluster


@pytest.fixture
def notices():
    return []


@pytest.fixture
def pool(cluster, notices):
    with open_pool(address=cluster.address, notify=notices.append) as pool:
        assert pool.workers == 0
        yield pool


@pytest.fixture
def start(cluster, pool, tmp_path):
    """Runs tasks in the background that wait for the gate to open. The future gives each task's node."""
    with ThreadPoolExecutor(1) as thread:
        yield lambda *names: thread.submit(lambda: dict(pool.map(partial(wait_at_gate, tmp_path), names)))
        (tmp_path / "open").touch()
        if not wait([thread.submit(int)], 5).done:
            with cluster.extra_node(folder=tmp_path):  # a failed test has left tasks with no node
                thread.shutdown()


def edited_copy_of_the_package(folder):
    for name in ("engine_bridge", "scenarios", "datasets", "capture", "pipeline"):
        shutil.copytree(next(iter(import_module(f"isoloom.{name}").__path__)), folder / "isoloom" / name)
    with open(folder / "isoloom/engine_bridge/seeds.py", "a") as source:
        source.write("EDITED = True\n")
    return folder


def unplaced_actors():
    """The demand that an autoscaler reads."""
    import ray._private.state

    return sum(actor["State"] == "PENDING_CREATION" for actor in ray._private.state.actors().values())


@pytest.mark.slow
def test_waiting_work_shows_as_demand_and_spreads_to_nodes_that_join(cluster, start, tmp_path):
    nodes_used = start("a", "b", "c")
    wait_until(lambda: unplaced_actors() == 3, "three actors wait for a node")
    with cluster.extra_node() as first, cluster.extra_node() as second:
        wait_until(lambda: attempts(tmp_path, "a") and attempts(tmp_path, "b"), "both nodes work")
        (tmp_path / "open").touch()
        assert set(nodes_used.result(240).values()) == {first.node_id, second.node_id}
        wait_until(lambda: unplaced_actors() == 0, "the demand is withdrawn")


@pytest.mark.slow
def test_losing_more_nodes_than_a_task_has_attempts_does_not_fail_it(cluster, start, tmp_path):
    nodes_used = start("a")
    for losses in range(3):
        with cluster.extra_node():
            wait_until(lambda losses=losses: len(attempts(tmp_path, "a")) > losses, "the task runs on the new node")
    (tmp_path / "open").touch()
    with cluster.extra_node() as last:
        assert nodes_used.result(240) == {"a": last.node_id}


@pytest.mark.slow
def test_workers_that_want_gpus_get_one_each_and_make_do_where_there_are_none(cluster):
    def devices():
        with open_pool(address=cluster.address, gpus=1) as pool:
            return pool.workers, set(pool.map(os.getenv, ["CUDA_VISIBLE_DEVICES"] * 4))

    with cluster.extra_node():
        assert devices()[0] == 1
        with cluster.extra_node(cores=2, num_gpus=1):
            assert devices() == (1, {"0"})


def test_a_node_with_edited_source_is_refused_before_any_work(cluster, tmp_path):
    with (
        cluster.extra_node(first_on_path=edited_copy_of_the_package(tmp_path)) as node,
        open_pool(address=cluster.address) as pool,
        pytest.raises(InputError, match=f"{node.node_id[:8]}.* isoloom's source is .* on the node"),
    ):
        list(pool.map(partial(wait_at_gate, tmp_path), ["a"]))
    assert not attempts(tmp_path, "a")


@pytest.mark.slow
def test_a_node_that_cannot_import_the_package_is_refused(cluster, tmp_path):
    (tmp_path / "isoloom").mkdir()
    (tmp_path / "isoloom/__init__.py").write_text("raise ImportError('No module named isoloom')")
    with (
        cluster.extra_node(first_on_path=tmp_path),
        open_pool(address=cluster.address) as pool,
        pytest.raises(InputError, match="cannot run this isoloom"),
    ):
        list(pool.map(abs, [1]))


@needs_proc
def test_a_path_that_a_node_does_not_share_is_refused_and_left_empty(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with cluster.extra_node(), open_pool(address=cluster.address) as pool:
        pool.require_shared(Store(tmp_path / "shared"))
        with pytest.raises(InputError, match=f"does not see the driver's files at {PER_NODE_PATH}"):
            pool.require_shared(Store(PER_NODE_PATH))
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


@needs_proc
@pytest.mark.slow
def test_latecomers_that_are_unfit_are_left_out_while_the_run_goes_on(
    cluster, pool, start, notices, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    edited = edited_copy_of_the_package(tmp_path / "edited")
    with cluster.extra_node(folder=tmp_path) as fit:
        pool.require_shared(Store(PER_NODE_PATH))
        nodes_used = start("a", "b", "c")
        wait_until(lambda: attempts(tmp_path, "a"), "work has begun")
        with cluster.extra_node(), cluster.extra_node(folder=tmp_path, first_on_path=edited):
            wait_until(lambda: sum("Leaving out node" in notice for notice in notices) == 2, "both are left out")
            (tmp_path / "open").touch()
            assert nodes_used.result(240) == dict.fromkeys("abc", fit.node_id)
    assert all(any(reason in notice for notice in notices) for reason in ("does not see", "other versions"))
