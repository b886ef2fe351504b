"""Whatever dies on a real cluster, the dataset equals the one recorded in-process."""

import contextlib
import os
import shutil
import signal
import subprocess

import psutil
import pytest

from support.gated_runs import commits
from support.processes import wait_until, wait_until_gone
from support.ray_cluster import ray_cluster


@pytest.fixture(scope="module")
def cluster(_gated_recipe):
    with ray_cluster(head_cores=0) as cluster:
        yield cluster


def test_two_nodes_record_a_scenario_that_only_the_driver_has(cluster, recipe, start, data, tmp_path):
    drivers_folder = shutil.copytree(recipe.path.parent, tmp_path / "driver")
    recipe.close_gate()
    driver = start(data, "--address", cluster.address, path=drivers_folder / recipe.path.name)
    # The nodes share this machine's disk, so the files go before any node can look for them.
    wait_until((data / "manifest.json").exists, "the driver has read the recipe")
    shutil.rmtree(drivers_folder)
    with cluster.extra_node(), cluster.extra_node():
        raylets = {psutil.Process(pid).ppid() for pid in recipe.held(2)}
        recipe.open_gate()
        driver.finish()
    assert len(raylets) == 2
    recipe.assert_recorded(data)


@pytest.mark.slow
def test_a_killed_actors_shard_is_redone_and_the_loss_is_mentioned(cluster, recipe, start, data):
    recipe.close_gate()
    with cluster.extra_node():
        driver = start(data, "--address", cluster.address)
        os.kill(recipe.held()[0], signal.SIGKILL)
        recipe.open_gate()
        ran = driver.finish()
    assert "A worker died" in ran.stderr
    assert ran.json["failures"] == []
    recipe.assert_recorded(data)


@pytest.mark.slow
def test_a_node_that_joins_is_put_to_work_and_one_that_leaves_loses_nothing(cluster, recipe, start, anywhere):
    recipe.close_gate()
    with cluster.extra_node() as first:
        driver = start(anywhere, "--address", cluster.address)
        recipe.held(1)
        with cluster.extra_node():
            newcomer = recipe.held(2)[1]
            cluster.remove_node(first)
            recipe.open_gate()
            driver.finish()
    assert recipe.episodes()[-1] == newcomer
    recipe.assert_recorded(anywhere)


@pytest.mark.slow
def test_an_actor_paused_past_its_timeout_is_replaced_and_waking_it_changes_nothing(cluster, recipe, start, data):
    recipe.close_gate()
    with cluster.extra_node(cores=2):
        driver = start(data, "--address", cluster.address, "--hang-seconds", 4)
        sleeper = psutil.Process(recipe.held()[0])
        sleeper.suspend()
        recipe.open_gate()
        assert "A worker hung" in driver.finish().stderr
        with contextlib.suppress(psutil.NoSuchProcess):
            sleeper.resume()
        wait_until_gone([sleeper])
    recipe.assert_recorded(data)


@pytest.mark.slow
def test_a_killed_driver_takes_its_actors_along_and_the_rerun_keeps_their_work(cluster, recipe, start, data):
    recipe.close_gate()
    with cluster.extra_node():
        driver = start(data, "--address", cluster.address)
        actors = recipe.held()
        driver.kill()
        wait_until_gone(actors, seconds=15)
        kept = len(commits(data))
        recipe.open_gate()
        assert start(data, "--address", cluster.address).finish().json["kept"]["shards"] == kept > 0
    recipe.assert_recorded(data)


@pytest.mark.slow
def test_a_run_outlasts_a_restart_of_the_s3_server(cluster, recipe, start, s3_server, s3_uri):
    recipe.close_gate()
    with cluster.extra_node():
        driver = start(s3_uri, "--address", cluster.address)
        recipe.held()
        s3_server.stop()
        recipe.open_gate()
        # The third shard ends with the 24th episode, and then has nowhere to go.
        wait_until(lambda: len(recipe.episodes()) >= 24, "a shard meets the outage")
        with pytest.raises(subprocess.TimeoutExpired):
            driver.process.wait(3)
        s3_server.start()
        driver.finish()
    recipe.assert_recorded(s3_uri)


@pytest.mark.slow
def test_an_outage_that_lasts_ends_the_run_and_the_rerun_completes_it(recipe, start, s3_server, s3_uri, monkeypatch):
    monkeypatch.setenv("ISOLOOM_RETRY_SECONDS", "1")
    recipe.close_gate()
    driver = start(s3_uri, "--workers", 0)
    recipe.held()
    s3_server.stop()
    recipe.open_gate()
    assert "Could not reach" in driver.finish(status=1).stderr
    s3_server.start()
    start(s3_uri, "--workers", 0).finish()
    recipe.assert_recorded(s3_uri)
