"""Keeps one worker process busy with the newest ticks, for the links that have room, and replaces it if it dies."""

import asyncio
import logging

from ....engine_bridge.errors import IsoloomError
from .feed import Feed
from .jobs import Job, Ready, Setup
from .links import Link
from .process import WorkerProcess

LONGEST_PAUSE = 30.0
_log = logging.getLogger(__name__)


class Painter:
    """It has one job out at a time, so ticks that pass meanwhile are skipped, and never encoded."""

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
        link.on_room = self.wake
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
                    await self._paint(feed, links)
            except IsoloomError as error:
                await self._replace_process(error)

    def _batches(self) -> list[tuple[Feed, list[Link]]]:
        """A CPU gains nothing by drawing learned views together, and each would wait for all."""
        if self._is_learned and self.ready.device == "cpu":
            return [(feed, [link]) for feed, links in self._links.items() for link in links]
        return list(self._links.items())

    async def _paint(self, feed: Feed, batch: list[Link]) -> None:
        links = [link for link in batch if link in self._links.get(feed, ())]
        views = tuple(link.view_of(feed.ticks[-1].number) for link in links) if feed.ticks else ()
        if not any(view.wanted for view in views):
            return
        sent, self._maps_sent[feed] = self._maps_sent.get(feed, frozenset()), frozenset(feed.levels)
        levels = {map_id: None if map_id in sent else level for map_id, level in feed.levels.items()}
        watching = {each.broadcast_id: frozenset(link.view_id for link in its) for each, its in self._links.items()}
        pictures = await self._process.paint(Job(feed.broadcast_id, feed.ticks, levels, views, watching))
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
