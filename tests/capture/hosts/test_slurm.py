"""The manual's job arrays under a real Slurm: a controller and two nodes, which share only /shared."""

import re
import secrets

import pytest

from isoloom.capture.pool.cores import allotted_cores
from support.host_runs import close_gate, documented, open_gate, wait_at_gate, write_project
from support.hosts import Network, require
from support.processes import wait_until

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]

DATA = "/shared/corpus"
# The nodes claim the room that the manual asks for. No plugin here touches this machine's control groups.
CONFIGURATION = """
ClusterName=tests
SlurmctldHost=login
SlurmUser=root
AuthInfo=cred_expire=10
StateSaveLocation=/var/spool/controller
SlurmdSpoolDir=/var/spool/node
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=2
MessageTimeout=60
MinJobAge=3600
NodeName=one,two CPUs=32 RealMemory=65536
PartitionName=all Nodes=ALL Default=YES LLN=YES
"""


class Slurm:
    def __init__(self, network):
        self.login, *self.nodes = network.hosts.values()
        self._shared, key = network.shared, secrets.token_hex(64)
        write_project(self._shared)
        for host in network.hosts.values():
            host.write("/etc/slurm/slurm.conf", CONFIGURATION)
            host.write("/etc/slurm/cgroup.conf", "CgroupPlugin=cgroup/v1")  # or slurmd would look for them
            host.write("/etc/munge/munge.key", key)
            host.run("mkdir -p /run/munge /var/{log,lib}/munge /var/spool/{controller,node}; munged --force")
            host.start("slurmctld -D" if host is self.login else "slurmd -D")
        self.login.run("""timeout 120 sh -c 'until sinfo --noheader --format %D,%t | grep 2,idle; do sleep 1; done'""")

    def submit(self, script):
        self.login.run(f"cd /shared\n{script}")

    def jobs(self):
        """Each job's fields, in the order of submission and then of task."""
        lines = self.login.run("scontrol --oneliner show job").splitlines()
        jobs = [dict(re.findall(r"(\w+)=(\S*)", line)) for line in lines]
        return sorted(jobs, key=lambda job: (int(job.get("ArrayJobId", job["JobId"])), job.get("ArrayTaskId")))

    def log(self, job):
        return (self._shared / job["StdOut"].removeprefix("/shared/")).read_text()

    def finish(self):
        self.login.run('while [ -n "$(squeue --noheader)" ]; do sleep 1; done')
        for job in (jobs := self.jobs()):
            assert job["JobState"] == "COMPLETED", self.log(job)
            assert "Traceback" not in self.log(job)
        return jobs


@pytest.fixture
def slurm(request, tmp_path):
    require("slurmctld", "slurmd", "sbatch", "munged")
    reference = request.getfixturevalue("reference")
    (tmp_path / "shared").mkdir()
    with Network(tmp_path, ["login", "one", "two"], shared=tmp_path / "shared") as network:
        for host in network.hosts.values():
            reference.lend_cache(host)
        yield Slurm(network)


def test_an_array_whose_node_fails_is_requeued_and_a_last_job_finishes_the_dataset(slurm, reference):
    _, two = slurm.nodes
    close_gate(two)
    slurm.submit(documented("--cpus-per-task 1 ").replace("0-255", "0-2").replace("/256", "/3"))
    wait_at_gate(two)
    two.kill()
    slurm.login.run("scontrol update NodeName=two State=DOWN Reason=power")  # as Slurm would after five minutes

    *tasks, last = slurm.finish()
    requeued = [task for task in tasks if task["Restarts"] == "1"]
    assert len(tasks) == 3 and requeued
    assert any("Kept 8 segments in 1 shards" in slurm.log(task) for task in requeued)
    assert "nothing is left to record" in slurm.log(last)
    reference.assert_equals(slurm.login, DATA)


def test_a_task_with_workers_that_is_requeued_leaves_nothing_on_its_node_and_resumes(slurm, reference):
    if allotted_cores() < 2:
        pytest.skip("needs two cores")
    _, two = slurm.nodes
    before = set(two.path("/tmp").iterdir())
    close_gate(two)
    script = documented("$SLURM_CPUS_PER_TASK").replace("0-15", "0-1").replace("/16", "/2")
    slurm.submit(script.replace("--cpus-per-task 16", "--cpus-per-task 2"))
    wait_at_gate(two)
    assert two.processes("raylet/raylet")
    (held,) = [job for job in slurm.jobs() if job["NodeList"] == "two"]
    name = f"{held['ArrayJobId']}_{held['ArrayTaskId']}"
    slurm.login.run(f"scontrol requeuehold {name}")
    wait_until(lambda: not two.processes("slurmstepd") and not two.processes("ray"), "the task has ended", 90)
    assert set(two.path("/tmp").iterdir()) == before
    open_gate(two)
    slurm.login.run(f"scontrol release {name}")

    (requeued,) = [task for task in slurm.finish() if task["Restarts"] == "1"]
    assert re.search(r"Stopped(?s:.*)Kept \d+ segments", slurm.log(requeued))
    assert "nothing is left to record" in slurm.login.run(f"isoloom run /shared/recipe.toml --out {DATA} --workers 0")
    reference.assert_equals(slurm.login, DATA)
