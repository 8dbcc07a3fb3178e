"""Clients that stall, on the port that `serve` and the console share the code of."""

import asyncio
import gzip
from contextlib import AsyncExitStack, suppress
from urllib.parse import urlsplit

import pytest
from aiohttp import web

from ooc_stream.runtime import listening as module

HALF_HEADER = b"POST / HTTP/1.1\r\nHost: a\r\nContent-Le"


def request(body, length=None, extra=""):
    return f"POST / HTTP/1.1\r\nHost: a\r\n{extra}Content-Length: {length or len(body)}\r\n\r\n".encode() + body


class Line:
    def __init__(self, reader, writer):
        self.reader, self.send = reader, writer.write

    async def ask(self, body=b"abc", **options):
        self.send(request(body, **options))
        return await self.answer()

    async def answer(self):
        return int((await self.reader.readuntil(b" bytes")).split()[-2])

    async def closed(self):
        with suppress(ConnectionError):
            assert await self.reader.read() == b""


@pytest.fixture
async def start(monkeypatch):
    async def count(request):
        return web.Response(text=f"{len(await request.read())} bytes")

    async with AsyncExitStack() as exits:

        async def start(**limits):
            for name, value in ({"SWEEP_SECONDS": 0.01} | limits).items():
                monkeypatch.setattr(module, f"_{name}", value)
            (app := web.Application()).router.add_post("/", count)
            url = await exits.enter_async_context(module.listening(app, "127.0.0.1", 0, shutdown_timeout=0.01))

            async def connect(first=b""):
                reader, writer = await asyncio.open_connection("127.0.0.1", urlsplit(url).port)
                exits.callback(writer.close)
                writer.write(first)
                return Line(reader, writer)

            return connect

        yield start


async def test_a_request_that_stalls_is_closed_and_a_connection_at_rest_is_not(start, monkeypatch):
    connect = await start()
    resting, second = await connect(), await connect()
    assert (await resting.ask(), await second.ask()) == (3, 3)
    monkeypatch.setattr(module, "_HEADER_SECONDS", 0.05), monkeypatch.setattr(module, "_BODY_SECONDS", 0.05)
    second.send(HALF_HEADER)
    for stalled in (second, *[await connect(first) for first in (b"", HALF_HEADER, request(b"a", 100))]):
        await stalled.closed()
    monkeypatch.undo()
    assert await resting.ask() == 3


async def test_when_connections_run_out_the_one_that_has_stalled_longest_makes_room(start):
    connect = await start(MOST_CONNECTIONS=3, HEADER_SECONDS=3600)
    oldest, *_ = [await connect(HALF_HEADER) for _ in range(3)]
    assert await (await connect()).ask() == 3
    await oldest.closed()


async def test_when_half_sent_bodies_fill_their_room_the_oldest_makes_room(start):
    connect = await start(ARRIVING_BYTES=10_000, BODY_SECONDS=3600)
    oldest = await connect(request(b"a" * 6000, 7000))
    assert await (await connect()).ask() == 3
    assert await (await connect()).ask(b"a" * 6000) == 6000
    await oldest.closed()


async def test_no_body_is_inflated(start):
    line, packed = await (await start())(), gzip.compress(b" " * 2**22)
    assert await line.ask(packed, extra="Content-Encoding: gzip\r\n") == len(packed)
