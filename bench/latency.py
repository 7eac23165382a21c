"""A proxy on loopback that makes a near server seem far."""

import asyncio
import contextlib
import multiprocessing
import socket
from collections.abc import Iterator


async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, delay: float) -> None:
    """Each piece is held for the same time, so a long body is late once, and not slow."""
    loop = asyncio.get_running_loop()
    with contextlib.suppress(ConnectionError):
        while piece := await reader.read(1 << 20):
            loop.call_later(delay, writer.write, piece) if delay else writer.write(piece)
    loop.call_later(delay, writer.close)


async def proxy(listener: socket.socket, address: str, seconds: float) -> None:
    tasks = set()  # the loop's own references to them are weak

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        tasks.add(asyncio.current_task())
        host, port = address.split(":")
        replies, requests = await asyncio.open_connection(host, int(port))
        await asyncio.gather(relay(reader, requests, seconds), relay(replies, writer, 0))

    server = await asyncio.start_server(serve, sock=listener, backlog=1024)
    await server.serve_forever()


def run_proxy(listener: socket.socket, address: str, seconds: float) -> None:
    asyncio.run(proxy(listener, address, seconds))


@contextlib.contextmanager
def delayed(address: str, seconds: float) -> Iterator[str]:
    """The URL of a proxy that adds `seconds` to each request to `address`."""
    # asyncio turns Nagle's delay off only for a socket that names its protocol.
    with socket.socket(proto=socket.IPPROTO_TCP) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.listen()
        # A thread would starve: delta-rs holds Python's lock while it waits for some replies.
        process = multiprocessing.get_context("spawn").Process(
            target=run_proxy, args=(listener, address, seconds)
        )
        process.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            process.kill()
            process.join()
