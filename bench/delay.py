"""A loopback proxy that puts a server at a distance, and counts what passes."""

import asyncio
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

BITMAPS = re.compile(rb"(?is)PUT \S+\.bitmaps.*?\r\ncontent-length: (\d+)")


@dataclass
class Link:
    """A proxy's port, and its counts since the last reset."""

    seconds: float
    server_port: int
    port: int = 0
    trips: int = 0
    waiting: int = 0
    most_at_once: int = 0
    bitmap_bytes: int = 0  # of the deletion vectors that were sent to S3

    def reset(self) -> None:
        self.trips = self.most_at_once = self.bitmap_bytes = 0

    async def serve(self, from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        loop, is_waiting = asyncio.get_running_loop(), False
        delayed: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()
        connected = loop.time() + self.seconds  # the handshake of TCP is a round trip too

        async def receive() -> None:
            nonlocal is_waiting
            with suppress(OSError):
                while data := await from_client.read(1 << 20):
                    if not is_waiting:
                        is_waiting, self.trips, self.waiting = True, self.trips + 1, self.waiting + 1
                        self.most_at_once = max(self.most_at_once, self.waiting)
                    if put := BITMAPS.match(data):
                        self.bitmap_bytes += int(put[1])
                    delayed.put_nowait((max(loop.time(), connected) + self.seconds, data))
            delayed.put_nowait((0, b""))

        async def forward() -> None:
            with suppress(OSError):
                while (next_up := await delayed.get())[1]:
                    await asyncio.sleep(next_up[0] - loop.time())
                    to_server.write(next_up[1])
                    await to_server.drain()
            to_server.close()

        async def reply() -> None:
            nonlocal is_waiting
            with suppress(OSError):
                while data := await from_server.read(1 << 20):
                    is_waiting, self.waiting = False, self.waiting - is_waiting
                    to_client.write(data)
                    await to_client.drain()
            to_client.close()

        from_server, to_server = await asyncio.open_connection("127.0.0.1", self.server_port)
        with suppress(asyncio.CancelledError):
            await asyncio.gather(receive(), forward(), reply())
        self.waiting -= is_waiting


@contextmanager
def delaying(server_port: int, seconds: float) -> Iterator[Link]:
    """Adds some seconds to each round trip to a port of this machine. It does not limit the bandwidth."""
    link, started, ended = Link(seconds, server_port), threading.Event(), threading.Event()

    async def run() -> None:
        server = await asyncio.start_server(link.serve, "127.0.0.1", 0, backlog=1024)
        link.port = server.sockets[0].getsockname()[1]
        started.set()
        await asyncio.to_thread(ended.wait)
        server.close()

    thread = threading.Thread(target=asyncio.run, args=[run()], daemon=True)
    thread.start()
    started.wait()
    try:
        yield link
    finally:
        ended.set()
        thread.join()
