"""A real Ray cluster of several nodes on loopback, which a test can grow and shrink."""

import contextlib
import os
import tempfile
from functools import partial
from pathlib import Path
from unittest import mock

import psutil

from isoloom.capture.pool.local_ray import UNWANTED_SERVICES, loopback_only

TESTS = Path(__file__).parents[1]

# Ray would take half a minute to declare a node dead. A dead one refuses connections, so a slow one is still safe.
_QUICK_HEALTH_CHECKS = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 400}


class RayCluster:
    def __init__(self, cluster):
        self._cluster = cluster

    @property
    def address(self):
        return self._cluster.address

    def add_node(self, cores=1, first_on_path=None, folder=None, **options):
        """A node whose workers can import the tests' support, and start in `folder`."""
        from ray._private import services

        # A driver may be running in this process, so its own working folder must not change.
        start_there = partial(services.start_ray_process, cwd=folder or TESTS)
        path = [first_on_path, TESTS, os.environ.get("PYTHONPATH")]
        with (
            mock.patch.dict(os.environ, PYTHONPATH=os.pathsep.join(str(part) for part in path if part)),
            mock.patch.object(services, "start_ray_process", start_there),
        ):
            return self._cluster.add_node(num_cpus=cores, resources={"TPU": 0}, **options)

    def remove_node(self, node):
        """As a pre-emption does: every process of the node ends at once."""
        raylet = psutil.Process(node.all_processes["raylet"][0].process.pid)
        for process in [*raylet.children(recursive=True), raylet]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        self._cluster.remove_node(node, allow_graceful=False)

    @contextlib.contextmanager
    def extra_node(self, **options):
        node = self.add_node(**options)
        try:
            yield node
        finally:
            if node in self._cluster.worker_nodes:
                self.remove_node(node)
            self._cluster.wait_for_nodes(timeout=120)


@contextlib.contextmanager
def ray_cluster(head_cores=1, job_server_port=None):
    """Processes started inside the block inherit the cluster's token and its loopback settings."""
    unwanted = tuple(name for name in UNWANTED_SERVICES if not (job_server_port and name == "start_api_server"))
    with tempfile.TemporaryDirectory(prefix="ray", dir="/tmp", ignore_cleanup_errors=True) as folder:
        variables = {"RAY_TMPDIR": folder}
        if job_server_port:
            # With this file in its home, the job server does not ask cloud metadata services about the host.
            Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
            variables["HOME"] = folder
        with loopback_only(unwanted), mock.patch.dict(os.environ, variables):
            from ray.cluster_utils import Cluster

            cluster = Cluster()
            try:
                nodes = RayCluster(cluster)
                nodes.add_node(
                    head_cores,
                    include_dashboard=bool(job_server_port),
                    dashboard_host="127.0.0.1",
                    dashboard_port=job_server_port,
                    _system_config=_QUICK_HEALTH_CHECKS | {"worker_niceness": 0},
                )
                yield nodes
            finally:
                cluster.shutdown()
