"""The server's end of a video worker.

It keeps the process busy with the newest ticks, for the links that can take a frame, and replaces it if it dies.
"""

import asyncio
import contextlib
import logging
import os
import pickle
import sys
from typing import Any

from ....engine_bridge.errors import IsoloomError
from .jobs import LENGTH, Feed, Job, Picture, Ready, Setup, packed
from .links import Link

JOB_SECONDS = 60
"""A worker that takes longer over one job has hung."""
START_SECONDS = 1800
"""Enough to compile the kernels and load a large model."""

LONGEST_PAUSE = 30.0
_log = logging.getLogger(__name__)


class WorkerLost(IsoloomError):
    """The process died or hung."""


class WorkerProcess:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._process: asyncio.subprocess.Process | None = None

    async def start(self) -> Ready:
        threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(self._setup.threads))
        self._process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", f"{__package__}.frame_worker"),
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

    async def draw(self, job: Job) -> dict[int, list[Picture]]:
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


class Scheduler:
    """One worker's. It has one job out at a time, so ticks that pass meanwhile are skipped, and never encoded."""

    def __init__(self, setup: Setup) -> None:
        self._process = WorkerProcess(setup)
        self._is_learned = setup.renderer is not None
        self._links: dict[Feed, list[Link]] = {}
        self._maps_sent: dict[Feed, frozenset[int]] = {}
        self._woken = asyncio.Event()
        self._task: asyncio.Task[None] | None = None
        self._pause = 0.0

    async def start(self) -> None:
        self.ready: Ready = await self._process.start()
        self._task = asyncio.create_task(self._keep_working())

    async def close(self) -> None:
        if self._task is not None:
            self._task.cancel()
            await asyncio.wait([self._task])
        await self._process.stop()

    @property
    def load(self) -> int:
        return sum(map(len, self._links.values()))

    def add(self, feed: Feed, link: Link) -> None:
        self._links.setdefault(feed, []).append(link)
        link.on_capacity = self.wake
        self.wake()

    def remove(self, feed: Feed, link: Link) -> None:
        self._links[feed].remove(link)
        if not self._links[feed]:
            del self._links[feed]
            self._maps_sent.pop(feed, None)

    def wake(self) -> None:
        self._woken.set()

    async def _keep_working(self) -> None:
        while True:
            await self._woken.wait()
            self._woken.clear()
            try:
                for feed, links in self._batches():
                    await self._draw(feed, links)
            except IsoloomError as error:
                await self._replace_process(error)

    def _batches(self) -> list[tuple[Feed, list[Link]]]:
        """A CPU gains nothing by drawing learned views together, and each would wait for all."""
        if self._is_learned and self.ready.device == "cpu":
            return [(feed, [link]) for feed, links in self._links.items() for link in links]
        return list(self._links.items())

    async def _draw(self, feed: Feed, batch: list[Link]) -> None:
        links = [link for link in batch if link in self._links.get(feed, ())]
        views = tuple(link.view_of(feed.ticks[-1].number) for link in links) if feed.ticks else ()
        if not any(view.wanted for view in views):
            return
        watching = {each.broadcast_id: frozenset(link.view_id for link in its) for each, its in self._links.items()}
        job = feed.job(views, watching, self._maps_sent.get(feed, ()))
        self._maps_sent[feed] = frozenset(job.levels)
        pictures = await self._process.draw(job)
        self._pause = 0.0
        for link in links:
            link.deliver(pictures.get(link.view_id, []))

    async def _replace_process(self, error: IsoloomError) -> None:
        """A new worker's encoders begin with key frames, so the links carry on as they were."""
        while True:
            _log.warning("%s Starting another; the matches go on.", error)
            await self._process.stop()
            await asyncio.sleep(self._pause)
            self._pause = min(2 * self._pause + 1, LONGEST_PAUSE)
            try:
                await self._process.start()
            except (IsoloomError, OSError) as another:
                error = IsoloomError(str(another))
            else:
                self._maps_sent.clear()
                return self.wake()
