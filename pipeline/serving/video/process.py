"""The server's end of a video worker's process."""

import asyncio
import contextlib
import os
import pickle
import sys
from typing import Any

from ....engine_bridge.errors import IsoloomError
from .jobs import LENGTH, Job, Picture, Ready, Setup, packed

JOB_SECONDS = 60
"""A worker that takes longer over one job has hung."""
START_SECONDS = 1800
"""Enough to compile the kernels and load a large model."""


class WorkerLost(IsoloomError):
    """The process died or hung."""


class WorkerProcess:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._process: asyncio.subprocess.Process | None = None

    async def start(self) -> Ready:
        threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(self._setup.threads))
        self._process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", __name__.rpartition(".")[0]),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            env=os.environ | threads,
            limit=2**20,
            process_group=0,  # Ctrl-C is for the server, which then ends its workers.
        )
        answer: Ready | IsoloomError = await self._ask(self._setup, START_SECONDS)
        if isinstance(answer, IsoloomError):
            raise answer
        return answer

    async def paint(self, job: Job) -> dict[int, list[Picture]]:
        pictures: dict[int, list[Picture]] = await self._ask(job, JOB_SECONDS)
        return pictures

    async def stop(self) -> None:
        if self._process is not None:
            if self._process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    self._process.kill()
            await self._process.communicate()
            self._process = None

    async def _ask(self, message: object, seconds: float) -> Any:
        process = self._process
        assert process and process.stdin and process.stdout
        try:
            async with asyncio.timeout(seconds):
                process.stdin.write(packed(message))
                (length,) = LENGTH.unpack(await process.stdout.readexactly(LENGTH.size))
                return pickle.loads(await process.stdout.readexactly(length))
        except TimeoutError:
            raise WorkerLost(f"A video worker gave no answer in {seconds} seconds.") from None
        except (asyncio.IncompleteReadError, ConnectionError):
            raise WorkerLost(f"A video worker ended with status {await process.wait()}.") from None
