import os
import socket
import subprocess
import sys

import pytest

from isoloom.capture.pool import cores as allotment
from isoloom.capture.pool import open_pool
from isoloom.engine_bridge.errors import InputError
from support.processes import wait_until_gone

GIB = 1 << 30


def python(code, **options):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True, **options).stdout


@pytest.fixture(autouse=True)
def no_scheduler(monkeypatch):
    for name in ("RAY_ADDRESS", "SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


def test_in_process_work_needs_no_ray_and_asking_for_workers_says_how_to_get_it():
    printed = python(
        "import sys; sys.modules['ray'] = None\n"
        "from isoloom.capture.pool import open_pool\n"
        "with open_pool(0) as pool: print(list(pool.map(abs, [-2])))\n"
        "with open_pool(notify=print) as pool: print(list(pool.map(abs, [-3])))\n"
        "try: open_pool(1).__enter__()\n"
        "except Exception as error: print(error)"
    )
    assert printed.startswith("[2]\nWorking in one process")
    assert "[3]\nWorkers need Ray" in printed
    assert "pip install ray" in printed


def test_a_run_with_nothing_to_do_does_not_start_ray():
    printed = python(
        "import sys; from isoloom.capture.pool import open_pool\n"
        "with open_pool(1) as pool: print(list(pool.map(abs, [])), 'ray' in sys.modules)"
    )
    assert printed == "[] False\n"


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_pinned_to_one_core_the_default_is_one_worker_and_two_are_refused():
    printed = python(
        "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\n"
        "from isoloom.capture.pool import open_pool\n"
        "with open_pool() as pool: print(pool.workers)\n"
        "try: open_pool(2).__enter__()\n"
        "except Exception as error: print(type(error).__name__, error)"
    )
    assert printed.startswith("1\nInputError --workers 2 asks for more than the 1 core ")


@pytest.mark.parametrize(
    ("membership", "files", "slurm", "workers"),
    [
        ("0::/job/step", {"job/step/cpu.max": "max 100000", "job/memory.max": "max"}, "", 64),
        ("0::/job/step", {"job/step/cpu.max": "max 100000", "job/cpu.max": "250000 100000"}, "", 3),
        ("0::/", {"cpu.max": "10000 100000"}, "", 1),
        ("0::/job", {"job/memory.max": str(5 * GIB)}, "", 5),
        ("0::/job", {"job/memory.max": "1000"}, "", 1),
        ("2:cpu,cpuacct:/a", {"cpu,cpuacct/cpu.cfs_quota_us": "400", "cpu,cpuacct/cpu.cfs_period_us": "100"}, "", 4),
        ("2:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, "", 64),
        ("4:memory:/a", {"memory/a/memory.limit_in_bytes": str(7 * GIB)}, "", 7),
        ("", {}, "6", 6),
    ],
)
def test_the_default_follows_control_groups_and_slurm(tmp_path, monkeypatch, membership, files, slurm, workers):
    for name, text in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(allotment, "_CGROUPS", tmp_path)
    monkeypatch.setattr(allotment, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)), raising=False)
    monkeypatch.setattr(os, "sysconf", lambda _: 1 << 20)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", slurm)
    assert allotment.local_workers(None) == workers


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"workers": -1}, "0 or more"),
        ({"workers": 0, "address": "auto"}, "Leave one of them out"),
        ({"hang_seconds": 0}, "more than 0"),
        ({"hang_seconds": float("nan")}, "more than 0"),
        ({"address": "127.0.0.1"}, "HOST:PORT"),
        ({"address": "127.0.0.1:port"}, "HOST:PORT"),
        ({"address": "ray://127.0.0.1:{port}"}, "ray job submit"),
        ({"address": "127.0.0.1:{port}"}, "No Ray cluster answers"),
    ],
)
def test_impossible_options_are_refused_at_once(options, message, closed_port):
    options = {name: value.format(port=closed_port) if name == "address" else value for name, value in options.items()}
    with pytest.raises(InputError, match=message), open_pool(**options):
        pass


def test_an_address_from_the_environment_is_named_as_such_and_yields_to_in_process_work(monkeypatch, closed_port):
    monkeypatch.setenv("RAY_ADDRESS", f"127.0.0.1:{closed_port}")
    with pytest.raises(InputError, match="RAY_ADDRESS"), open_pool():
        pass
    with open_pool(0) as pool:
        assert list(pool.map(abs, [-1])) == [1]


def test_work_that_fails_while_ray_starts_keeps_its_error_and_leaves_no_process():
    printed = python(
        "import psutil\n"
        "from isoloom.capture.pool import open_pool\n"
        "from isoloom.engine_bridge.errors import InputError\n"
        "started = []\n"
        "def work():\n"
        "    started.extend(psutil.Process().children(recursive=True))\n"
        "    raise InputError('No such art.')\n"
        "try:\n"
        "    with open_pool(1) as pool: pool.start_during(work)\n"
        "except InputError as error: print(error, *(child.pid for child in started), sep='\\n')"
    )
    message, *daemons = printed.splitlines()
    assert message == "No such art."
    assert len(daemons) >= 2
    wait_until_gone(list(map(int, daemons)))
