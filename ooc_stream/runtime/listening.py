"""Opens an HTTP port on which a client that stalls holds nobody up.

- A request's headers must arrive within seconds of their first byte, and then its body. aiohttp has one time limit for
  that and for a connection at rest, which has to outlast a proxy's.
- When connections or half-sent bodies run short of room, the one that has waited longest is closed, and not the newest.
- No body is inflated, since aiohttp would go on inflating one that was refused. A handler that wants to does it itself.
"""

import asyncio
import resource
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from math import inf
from typing import Any, cast

from aiohttp import web

from ooc_stream.errors import SetupError

_HEADER_SECONDS = 10.0
_BODY_SECONDS = 15.0
_SWEEP_SECONDS = 1.0
_ARRIVING_BYTES = 64 << 20
"""Of all the requests that are not yet whole."""
_MOST_CONNECTIONS = 10_000

_Handler = Callable[[Any], Awaitable[web.StreamResponse]]


@asynccontextmanager
async def listening(app: web.Application, host: str, port: int, **options: Any) -> AsyncIterator[str]:
    """Gives the URL. `options` are those of aiohttp's `AppRunner`."""
    # No access log: a URL may hold a key.
    runner = web.AppRunner(app, access_log=None, auto_decompress=False, **options)
    await runner.setup()
    assert runner.server
    server, lobby = runner.server, _Lobby()
    server.request_handler = partial(_handle, server.request_handler)
    sweeping = asyncio.create_task(lobby.sweep())
    try:
        try:
            accepting = await asyncio.get_running_loop().create_server(
                lambda: _Connection(server(), lobby), host, port, backlog=1024
            )
        except OSError as error:
            raise SetupError(f"cannot listen on {host}:{port} ({error.strerror}); choose another with --port") from None
        try:
            yield f"http://{f'[{host}]' if ':' in host else host}:{accepting.sockets[0].getsockname()[1]}"
        finally:
            accepting.close()
    finally:
        await runner.cleanup()
        sweeping.cancel()


async def _handle(handler: _Handler, request: web.BaseRequest) -> web.StreamResponse:
    if not request.transport:
        return await handler(request)
    connection = cast(_Connection, request.transport.get_protocol())
    connection.due = time.monotonic() + _BODY_SECONDS
    connection.handling = True
    request.content.on_eof(connection.arrived)
    try:
        return await handler(request)
    finally:
        connection.answered()


class _Lobby:
    """The connections that the server is waiting for, with the one that has waited longest first."""

    def __init__(self) -> None:
        self.waiting: dict[_Connection, None] = {}
        self.open = self.bytes = 0
        files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self._most = _MOST_CONNECTIONS if files == resource.RLIM_INFINITY else min(_MOST_CONNECTIONS, files * 3 // 4)

    def make_room(self) -> None:
        while self.open > self._most and self.waiting:
            next(iter(self.waiting)).drop()
        while self.bytes > _ARRIVING_BYTES:
            next(each for each in self.waiting if each.bytes).drop()

    async def sweep(self) -> None:
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            now = time.monotonic()
            for overdue in [each for each in self.waiting if each.due < now]:
                overdue.drop()


class _Connection(asyncio.Protocol):
    """Passes everything on to aiohttp's protocol, and keeps the lobby told."""

    def __init__(self, inner: asyncio.Protocol, lobby: _Lobby) -> None:
        self._inner, self._lobby = inner, lobby
        self._transport: asyncio.Transport | None = None
        self.due = inf
        self.bytes = 0
        self.handling = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._inner.connection_made(transport)
        self.due = time.monotonic() + _HEADER_SECONDS
        self._lobby.open += 1
        self._lobby.waiting[self] = None
        self._lobby.make_room()

    def data_received(self, data: bytes) -> None:
        if self in (lobby := self._lobby).waiting:
            if self.due == inf:
                self._leave()
                self.due, lobby.waiting[self] = time.monotonic() + _HEADER_SECONDS, None
            self.bytes += len(data)
            lobby.bytes += len(data)
        self._inner.data_received(data)
        lobby.make_room()

    def arrived(self) -> None:
        """The request is whole, so from here on it is the client who waits."""
        if self.handling:
            self._leave()
        else:
            self.answered()

    def answered(self) -> None:
        self._leave()
        self.due, self.handling = inf, False
        if self._transport:
            self._lobby.waiting[self] = None

    def drop(self) -> None:
        if transport := self._gone():
            transport.abort()

    def connection_lost(self, error: Exception | None) -> None:
        self._gone()
        self._inner.connection_lost(error)

    def eof_received(self) -> bool | None:
        return self._inner.eof_received()

    def pause_writing(self) -> None:
        self._inner.pause_writing()

    def resume_writing(self) -> None:
        self._inner.resume_writing()

    def _leave(self) -> None:
        self._lobby.waiting.pop(self, None)
        self._lobby.bytes -= self.bytes
        self.bytes = 0

    def _gone(self) -> asyncio.Transport | None:
        self._leave()
        transport, self._transport = self._transport, None
        self._lobby.open -= bool(transport)
        return transport
