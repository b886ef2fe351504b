"""A loopback TCP proxy that holds back what a client sends, so that every request takes that much longer."""

import asyncio
import contextlib
import multiprocessing
import socket
from collections.abc import Iterator

HOST = "127.0.0.1"
_READ_BYTES = 1 << 20


@contextlib.contextmanager
def delayed_port(port: int, seconds: float) -> Iterator[int]:
    """A port that leads to `port`, served by a process of its own."""
    with socket.create_server((HOST, 0), backlog=256) as listener:
        process = multiprocessing.get_context("fork").Process(
            target=_serve, args=(listener, port, seconds), daemon=True
        )
        process.start()
        try:
            yield listener.getsockname()[1]
        finally:
            process.kill()
            process.join()


def _serve(listener: socket.socket, port: int, seconds: float) -> None:
    async def connect(client_reader: asyncio.StreamReader, client_writer: asyncio.StreamWriter) -> None:
        server_reader, server_writer = await asyncio.open_connection(HOST, port, limit=_READ_BYTES)
        await asyncio.gather(_relay(client_reader, server_writer, seconds), _relay(server_reader, client_writer, 0))

    async def run() -> None:
        await (await asyncio.start_server(connect, sock=listener)).serve_forever()

    asyncio.run(run())


async def _relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, seconds: float) -> None:
    with contextlib.closing(writer), contextlib.suppress(ConnectionError):
        while data := await reader.read(_READ_BYTES):
            await asyncio.sleep(seconds)
            writer.write(data)
            await writer.drain()
