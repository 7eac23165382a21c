"""A proxy on loopback that makes a near server seem far."""

import asyncio
import contextlib
import threading
from collections.abc import Iterator


async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, delay: float) -> None:
    """Each piece is held for the same time, so a long body is late once, and not slow."""
    loop = asyncio.get_running_loop()
    with contextlib.suppress(ConnectionError):
        while piece := await reader.read(1 << 20):
            loop.call_later(delay, writer.write, piece) if delay else writer.write(piece)
    loop.call_later(delay, writer.close)


@contextlib.contextmanager
def delayed(address: str, seconds: float) -> Iterator[str]:
    """The URL of a proxy that adds `seconds` to each request to `address`."""

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        host, port = address.split(":")
        replies, requests = await asyncio.open_connection(host, int(port))
        await asyncio.gather(relay(reader, requests, seconds), relay(replies, writer, 0))

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(serve, "127.0.0.1", 0, backlog=1024))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    finally:
        loop.call_soon_threadsafe(server.close)
