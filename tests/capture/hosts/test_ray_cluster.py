"""The manual's Ray cluster on separate hosts: a head, two workers, an S3 server, and a laptop that submits jobs."""

import re
import secrets
import shlex
import time
from pathlib import Path

import pytest

from support.host_runs import close_gate, documented_line, open_gate, wait_at_gate, write_project
from support.hosts import Network, require
from support.processes import wait_until
from support.s3_server import ACCESS_KEY, REGION, SECRET_KEY, weed_command, weed_identities

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]

DATA = "s3://bucket/corpus"
MAKE_BUCKET = """
import os, time
from pyarrow import fs
s3 = fs.S3FileSystem(endpoint_override=os.environ["AWS_ENDPOINT_URL"], allow_bucket_creation=True)
while True:
    try:
        s3.create_dir("bucket")
        s3.open_output_stream("bucket/ready").close()
        break
    except OSError:
        time.sleep(0.5)
"""


class Cluster:
    def __init__(self, network):
        self.storage, self.head, *self.workers, self.laptop = network.hosts.values()
        self.data, self._token = DATA, secrets.token_hex(32)
        for host in network.hosts.values():
            host.environment |= {
                "AWS_ACCESS_KEY_ID": ACCESS_KEY,
                "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
                "AWS_ENDPOINT_URL": f"http://{self.storage.address}:8333",
                "AWS_REGION": REGION,
            }
        for worker in self.workers:
            worker.environment["RAY_OVERRIDE_RESOURCES"] = '{"CPU": 1}'  # however many this machine has

    def start(self):
        self.storage.write("/tmp/s3.json", weed_identities())
        self.storage.start(shlex.join(weed_command(Path("/tmp"), self.storage.address, {"s3.port": 8333})))
        self.head.run(self.typed("ray start --head"))
        self.storage.run(shlex.join(["python", "-c", MAKE_BUCKET]))

    def typed(self, words, token=None):
        """The manual's command that has these words, with its blanks filled in, after the one that sets the token."""
        script = f"{documented_line('export RAY_AUTH_TOKEN')}\ncd project\n{documented_line(words)}"
        return (
            script.replace("HEAD", self.head.address).replace("SECRET", token or self._token).replace(DATA, self.data)
        )

    def join(self, worker):
        worker.run(self.typed("ray start --address"))

    def run(self):
        """On the head, which alone has the scenario's file."""
        return self.head.start(self.typed("corpus --address auto"))

    def submit(self):
        """From the laptop. Gives the job's id, and a command that follows its log."""
        job = re.search(r"raysubmit_\w+", self.laptop.run(self.typed("ray job submit")))[0]
        return job, self.laptop.start(self.typed("ray job logs").replace("JOB", job))

    def status(self, job):
        return self.laptop.run(self.typed("ray job logs").replace("logs", "status").replace("--follow JOB", job))

    def wait_half_way(self, command):
        for worker in self.workers:
            wait_at_gate(worker, command.require_running)

    def open_gates(self):
        for worker in self.workers:
            open_gate(worker)


@pytest.fixture(scope="module")
def _cluster(request, tmp_path_factory):
    require("weed")
    pytest.importorskip("aiohttp_cors", reason="the job server needs isoloom[cluster]")
    reference = request.getfixturevalue("reference")
    with Network(tmp_path_factory.mktemp("hosts"), ["storage", "head", "one", "two", "laptop"]) as network:
        cluster = Cluster(network)
        for host in (cluster.head, *cluster.workers, cluster.laptop):
            host.path("project").mkdir()
            reference.lend_cache(host)
        for host in (cluster.head, cluster.laptop):
            write_project(host.path("project"))
        cluster.start()
        yield cluster


@pytest.fixture
def cluster(_cluster):
    """With both workers in it, their gates closed, and a dataset of its own to record."""
    _cluster.data = f"{DATA}-{secrets.token_hex(4)}"
    for worker in _cluster.workers:
        worker.reconnect() if worker.is_on else worker.boot()
        close_gate(worker)
        if not worker.processes("raylet/raylet"):
            _cluster.join(worker)
    yield _cluster
    for driver in _cluster.head.processes("bin/isoloom run"):
        driver.kill()


def test_a_job_needs_the_token(cluster):
    refusal = cluster.laptop.run(cluster.typed("ray job submit", token="another"), status=1)
    assert "authentication" in refusal.lower()


def test_a_job_whose_driver_is_killed_leaves_no_worker_and_resumes(cluster, reference):
    job, log = cluster.submit()
    cluster.wait_half_way(log)
    assert all(worker.processes("ray::Worker") for worker in cluster.workers)
    for driver in cluster.head.processes("bin/isoloom run"):
        driver.kill()
    wait_until(lambda: not any(worker.processes("ray::Worker") for worker in cluster.workers), "the workers have ended")
    log.finish()
    assert "failed" in cluster.status(job)

    cluster.open_gates()
    job, log = cluster.submit()
    assert "Kept 16 segments in 2 shards" in log.finish()
    assert "succeeded" in cluster.status(job), log.output
    reference.assert_equals(cluster.laptop, cluster.data)


def test_a_run_bears_a_network_that_drops_packets(cluster, reference):
    require("nft")
    hosts = (cluster.storage, cluster.head, *cluster.workers)
    rule = "iifname eth0 numgen random mod 100 < 5 counter drop"
    cluster.open_gates()
    try:
        for host in hosts:
            host.run(f"nft 'table ip loss {{ chain input {{ type filter hook input priority 0; {rule}; }}; }}'")
        output = cluster.run().finish()
        assert all(int(re.search(r"packets (\d+)", host.run("nft list ruleset"))[1]) for host in hosts)
    finally:
        for host in hosts:
            host.run("nft flush ruleset")
    assert "Traceback" not in output
    reference.assert_equals(cluster.laptop, cluster.data)


def test_a_worker_that_is_cut_off_returns_to_the_same_job(cluster, reference):
    one, two = cluster.workers
    job, log = cluster.submit()
    cluster.wait_half_way(log)

    # Until Ray gives it up. Meanwhile it finishes its shard, and is still trying to store that when it is back.
    two.cut_off()
    open_gate(two)
    wait_until(lambda: log.require_running() or re.search(r"Node two .* has left", log.output), "it is given up")
    two.reconnect()
    wait_until(lambda: not two.processes("raylet/raylet") and not two.processes("ray::"), "its Ray has ended")
    close_gate(two)
    cluster.join(two)
    wait_at_gate(two, log.require_running)

    # The other only for a moment.
    one.cut_off()
    open_gate(one)
    time.sleep(8)
    one.reconnect()
    open_gate(two)

    output = log.finish()
    assert "succeeded" in cluster.status(job), output
    assert "Node one" not in output and "Traceback" not in output
    reference.assert_equals(cluster.laptop, cluster.data)


def test_a_run_outlasts_a_host_that_loses_power_and_uses_it_when_it_is_back(cluster, reference):
    _, two = cluster.workers
    run = cluster.run()
    cluster.wait_half_way(run)
    two.kill()
    wait_until(lambda: run.require_running() or re.search(r"Node two .* has left", run.output), "it is given up")
    two.boot()
    close_gate(two)
    cluster.join(two)
    wait_at_gate(two, run.require_running)
    cluster.open_gates()
    assert "Traceback" not in run.finish()
    reference.assert_equals(cluster.laptop, cluster.data)
