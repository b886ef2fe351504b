"""Keeps to the allotted cores: Ray would count every core of the machine, and limits only OpenMP's threads."""

import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from ...engine_bridge.errors import InputError

WORKER_MEMORY = 1 << 30

_CGROUPS = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")


def local_workers(requested: int | None) -> int:
    """The requested number if the machine has the cores for it; by default, as many as cores and memory allow."""
    cores = allotted_cores()
    if requested is None:
        return max(1, min(cores, allotted_memory() // WORKER_MEMORY))
    if requested > cores:
        raise InputError(
            f"--workers {requested} asks for more than the {cores} core{'s' * (cores != 1)} that this process may use. "
            f"Ask for at most {cores}, leave the option out, or join a cluster with --address."
        )
    return requested


def allotted_cores() -> int:
    """The least of the CPU affinity, the control groups' quotas and Slurm's allocation."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for group in _groups("cpu"):
        quota = _numbers(group / "cpu.max") or _numbers(group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us")
        if len(quota) == 2:
            limits.append(math.ceil(quota[0] / quota[1]))
    slurm = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE", "")
    if slurm.isdecimal():
        limits.append(int(slurm))
    return max(1, min(limits))


def allotted_memory() -> int:
    """Bytes: the least of the machine's memory and the control groups' limits."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for group in _groups("memory"):
        limits += _numbers(group / "memory.max") + _numbers(group / "memory.limit_in_bytes")
    return min(limits)


def _groups(controller: str) -> Iterator[Path]:
    """This process's control group and its ancestors, in either version of the hierarchy."""
    for line in _text(_MEMBERSHIP).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(path.lstrip("/"))
            yield from (_CGROUPS / controllers / folder for folder in (group, *group.parents))


def _numbers(*files: Path) -> list[int]:
    """The numbers in these files; none if they say that there is no limit."""
    words = [word for file in files for word in _text(file).split()]
    return [int(word) for word in words] if all(word.isdecimal() for word in words) else []


def _text(file: Path) -> str:
    try:
        return file.read_text()
    except OSError:
        return ""


ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"
)


def limit_library_threads() -> None:
    """Libraries that load later read the variables; those already loaded are told directly."""
    os.environ.update(ONE_THREAD)
    if cv2 := sys.modules.get("cv2"):
        cv2.setNumThreads(0)
    if pyarrow := sys.modules.get("pyarrow"):
        pyarrow.set_cpu_count(1)
