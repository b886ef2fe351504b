"""Keeps a worker to the one core that it reserved. Ray itself limits only OpenMP."""

import os
import sys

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
