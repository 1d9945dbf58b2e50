"""A loopback proxy that can cut the network between servers, with no firewall."""

import asyncio
import threading
from contextlib import contextmanager, suppress

from tests.services.servers import HOST


class Proxy:
    """Passes connections to its own `port` on to another. Use it in a `with` block."""

    def __init__(self, target):
        self._target, self._cuts, self._links = target, [], set()

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        starting = asyncio.start_server(self._link, HOST, 0)
        self._server = asyncio.run_coroutine_threadsafe(starting, self._loop).result()
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    @contextmanager
    def cutting(self, is_cut):
        """Connections from the addresses that `is_cut` picks fall silent, as in a real cut."""
        self._cuts.append(is_cut)
        try:
            yield
        finally:
            self._cuts.remove(is_cut)

    async def _stop(self):
        self._server.close()
        for link in self._links:
            link.cancel()
        await asyncio.gather(*self._links, return_exceptions=True)

    async def _link(self, near_reader, near_writer):
        self._links.add(link := asyncio.current_task())
        source, writers = near_writer.get_extra_info("peername")[0], [near_writer]
        with suppress(OSError, asyncio.CancelledError):
            far_reader, far_writer = await asyncio.open_connection(HOST, self._target)
            writers.append(far_writer)
            await asyncio.gather(
                self._pass_on(source, near_reader, far_writer),
                self._pass_on(source, far_reader, near_writer),
            )
        for writer in writers:
            writer.close()
        self._links.discard(link)

    async def _pass_on(self, source, reader, writer):
        with suppress(OSError):
            while data := await reader.read(1 << 18):
                while any(is_cut(source) for is_cut in list(self._cuts)):
                    await asyncio.sleep(0.02)
                writer.write(data)
                await writer.drain()
        writer.close()


class SwitchingProxy(Proxy):
    """Keeps its clients' sockets open when it is sent to another server, as managed Redis does."""

    def switch_to(self, target):
        self._target = target

    async def _link(self, near_reader, near_writer):
        self._links.add(asyncio.current_task())
        target, writers, replies = None, [near_writer], []
        with suppress(OSError, asyncio.CancelledError):
            while data := await near_reader.read(1 << 18):
                if target != self._target:
                    target = self._target
                    far_reader, far_writer = await asyncio.open_connection(HOST, target)
                    writers.append(far_writer)
                    replies.append(
                        asyncio.create_task(self._pass_on(HOST, far_reader, near_writer))
                    )
                far_writer.write(data)
        for writer in writers:
            writer.close()
        await asyncio.gather(*replies, return_exceptions=True)
