"""Every command, with the real game, on a dataset that is only ever in object storage."""

import contextlib
import io
import json
import tarfile
import urllib.request

import pytest

from isoloom.datasets.storage.store import Store
from support.gated_runs import Driver
from support.processes import wait_until
from support.ray_cluster import ray_cluster
from support.s3_server import SECRET_KEY
from support.small_datasets import SMALL_RECIPE, run_cli, write_recipe


@pytest.fixture(params=["in-process", pytest.param("cluster", marks=pytest.mark.slow)])
def workers(request, small_dataset):
    if request.param == "in-process":
        yield ("--workers", 0)
    else:
        with ray_cluster(head_cores=1) as cluster, cluster.extra_node():
            yield ("--address", cluster.address)


def test_every_command_works_on_s3_and_no_secret_gets_out(workers, small_dataset, s3_server, tmp_path):
    data, clips = (s3_server.uri(f"{tmp_path.name}/{name}") for name in ("data", "clips"))
    store, recipe, printed = Store(data), write_recipe(tmp_path, SMALL_RECIPE), []

    def run(*arguments, status=0):
        ran = run_cli(*arguments, "--json", status=status)
        printed.extend([ran.stdout, ran.stderr])
        return ran.json

    fingerprint = run("info", small_dataset)["fingerprint"]
    assert run("capture", recipe, "--out", data, *workers)["fingerprint"] == fingerprint
    run("tokenize", data, *workers)
    run("audit", data, "--against", small_dataset, *workers)
    assert run("run", recipe, "--out", data, *workers)["recorded"]["shards"] == 0
    assert run("run", recipe, "--out", data, "--dry-run")["free_bytes"] is None
    for key in store.list("corpora"):
        assert store.read(key) == (small_dataset / key).read_bytes(), key
    assert fingerprint in store.read("audit/report.html").decode()

    store.delete(lost := min(store.list("frames")))
    assert lost in json.dumps(run("verify", data, *workers, status=1))
    run("verify", data, "--repair", *workers)
    run("verify", data, "--replay", *workers)
    assert store.read(lost) == (small_dataset / lost).read_bytes()
    assert run("info", data)["fingerprint"] == fingerprint

    run("export", data, "--format", "webdataset", "--scenario", "wall_push", "--out", clips, *workers)
    archives = [Store(clips).read(key) for key in Store(clips).list() if key.endswith(".tar")]
    assert len({name.partition(".")[0] for archive in archives for name in members(archive)}) == 20

    with contextlib.ExitStack() as stack:
        viewer = Driver(stack, ["view", data, "--no-browser", "--json"])
        printed.append(wait_until(lambda: viewer.printed().endswith("}\n") and viewer.printed(), "the viewer is up"))
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(json.loads(printed[-1])["url"] + "api/dataset") as reply:
            printed.append(reply.read().decode())
    assert "wall_push" in printed[-1]

    stored = [store.read(key).decode() for key in store.list() if key.endswith((".json", ".html"))]
    assert not any(SECRET_KEY in text for text in printed + stored)


def members(archive):
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        return tar.getnames()
