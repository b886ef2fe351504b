"""One match on a real `isoloom serve`: ticks and frames a second, input-to-display latency, and the server's memory.

The clients share the machine with the server. They receive H.264 over WebRTC on loopback and decode every frame.
A light client's latency ends when the frame is decoded, so it lacks a browser's jitter buffer and the wait for the
screen. With --browser, the last client is headless Chromium on the real page, whose latency has both.
"""

import argparse
import asyncio
import contextlib
import json
import subprocess
import time
from typing import NamedTuple

import numpy as np
import psutil
from harness.players import BrowserPlayer, LightPlayer, Seen
from harness.watched_runs import ISOLOOM

LOOK_SECONDS = 1
PARTS = 10


class Look(NamedTuple):
    time: float
    megabytes: float
    server_cpu: float
    workers_cpu: float
    clients_cpu: float


async def keep_looking(server: psutil.Process, players: list, looks: list[Look]) -> None:
    while True:
        await asyncio.sleep(LOOK_SECONDS)
        if players[0].seen.frames or players[0].seen.size[0]:
            with contextlib.suppress(psutil.Error):
                looks.append(look_at(server))


def look_at(server: psutil.Process) -> Look:
    workers = server.children(recursive=True)
    clients = {psutil.Process(), *psutil.Process().children(recursive=True)} - {server, *workers}
    resident = sum(process.memory_info().rss for process in (server, *workers))
    seconds = [sum(sum(process.cpu_times()[:2]) for process in group) for group in ([server], workers, clients)]
    return Look(time.monotonic(), resident / 1e6, *seconds)


async def play(url: str, server: psutil.Process, players: list) -> list[Look]:
    looks: list[Look] = []
    looking = asyncio.create_task(keep_looking(server, players, looks))
    await asyncio.gather(*(player.play(url, len(players)) for player in players))
    looking.cancel()
    return looks


def rate(times: list[float]) -> dict:
    counts = np.bincount((np.array(times) - times[0]).astype(int))[:-1]
    return {"mean": round((len(times) - 1) / (times[-1] - times[0]), 2), "worst_second": int(counts.min())}


def milliseconds(latencies: list[float]) -> dict:
    median, p99 = np.percentile(latencies, [50, 99]) * 1000
    return {"median": round(median, 1), "p99": round(p99, 1), "inputs": len(latencies)}


def client_report(seen: Seen) -> dict:
    seconds = seen.frames[-1] - seen.frames[0]
    return {
        "client": seen.kind,
        "size": seen.size,
        "frames_per_second": rate(seen.frames),
        "latency_ms": milliseconds(seen.latencies),
        "megabits_per_second": seen.video_bytes and round(8 * seen.video_bytes / seconds / 1e6, 2),
    }


def match_report(seen: Seen) -> dict:
    (began, first), (ended, last) = seen.ticks[0], seen.ticks[-1]
    return {"ticks_per_second": round((last - first) / (ended - began), 2), "areas": seen.areas}


def machine_report(looks: list[Look]) -> dict:
    table = np.array(looks)
    memory = [round(float(np.median(part))) for part in np.array_split(table[:, 1], min(PARTS, len(table)))]
    # The last look may have come after a browser's processes had gone.
    cores = (table[-2, 2:] - table[0, 2:]) / (table[-2, 0] - table[0, 0])
    return {
        "memory_mb": {"by_tenth": memory, "peak": round(table[:, 1].max()), "growth": round(memory[-1] / memory[1], 3)},
        "cores_busy": dict(zip(("server", "video_workers", "clients"), cores.round(2).tolist(), strict=True)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10, help="0.1 at the least")
    parser.add_argument("--models", help="a folder of trained models")
    parser.add_argument("--clients", type=int, default=4, choices=range(1, 5))
    parser.add_argument("--browser", action="store_true", help="the last client is headless Chromium")
    options = parser.parse_args()
    players = [LightPlayer(number) for number in range(options.clients - options.browser)]
    players += [BrowserPlayer(len(players))] * options.browser
    minutes = max(options.minutes, 0.1)
    command = [*ISOLOOM, "serve", "--port=0", "--seed=1", "--json", "--no-browser", f"--minutes={minutes}"]
    with psutil.Popen(
        command + [f"--models={options.models}"] * bool(options.models), stdout=subprocess.PIPE
    ) as server:
        try:
            started = first_object(server.stdout)
            looks = asyncio.run(play(started["url"], server, players))
        finally:
            server.terminate()
    light = [latency for player in players if player.seen.kind == "aiortc" for latency in player.seen.latencies]
    report = {"minutes": minutes, "learned": started["learned"], **match_report(players[0].seen)}
    report |= {"latency_ms": milliseconds(light)} if light else {}
    report |= {"clients": [client_report(player.seen) for player in players], **machine_report(looks)}
    print(json.dumps(report, indent=2))


def first_object(lines) -> dict:
    text = b""
    for line in lines:
        text += line
        with contextlib.suppress(ValueError):
            return json.loads(text)
    raise SystemExit("The server did not start.")


if __name__ == "__main__":
    main()
