import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from support.ray_cluster import ray_cluster
from support.small_datasets import ISOLOOM

pytestmark = pytest.mark.slow


def test_a_submitted_job_records_on_its_cluster_but_not_into_a_folder_that_ray_deletes(recipe, data):
    pytest.importorskip("aiohttp_cors", reason="the job server needs isoloom[cluster]")
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        port = reserved.getsockname()[1]
    recipe.close_gate()
    with ray_cluster(head_cores=1, job_server_port=port) as cluster:
        submit = [Path(sys.executable).with_name("ray"), "job", "submit", "--address", f"http://127.0.0.1:{port}"]
        job = [*ISOLOOM, "capture", recipe.path.name, "--out", data]
        with subprocess.Popen([*submit, "--working-dir", recipe.path.parent, "--", *job]) as submission:
            try:
                worker = psutil.Process(recipe.held()[0])
                assert f"--gcs-address={cluster.address}" in worker.parent().cmdline()
            finally:
                recipe.open_gate()
        assert submission.returncode == 0
        relative = [*submit, "--working-dir", recipe.path.parent, "--", *job[:-1], "data"]
        assert "Ray deletes" in subprocess.run(relative, capture_output=True, text=True).stdout
    recipe.assert_recorded(data)
