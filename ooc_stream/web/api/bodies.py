"""Reads a request's body. Whatever is sent, no more than the limit is kept or inflated."""

import asyncio
import zlib

from aiohttp import web
from aiohttp.http import HttpProcessingError

from ooc_stream.errors import BadInput
from ooc_stream.messages.fields import MAX_RECORD_BYTES
from ooc_stream.web.api.exchange import Refusal

_UPLOAD_SECONDS = 10
_WINDOW_BITS = {"gzip": 31, "x-gzip": 31, "deflate": 15}
_GARBLED = "the body is cut short, or is not encoded as its headers say"


async def read_body(request: web.Request) -> bytes:
    encoding = request.headers.get("Content-Encoding", "identity").strip().lower()
    if encoding != "identity" and encoding not in _WINDOW_BITS:
        raise Refusal(415, "unsupported_encoding", "Send the body as it is, or with Content-Encoding: gzip.")
    if (request.content_length or 0) > MAX_RECORD_BYTES:
        raise _too_large()
    try:
        if request.content.is_eof():
            body = await request.read()
        else:
            async with asyncio.timeout(_UPLOAD_SECONDS):
                body = await request.read()
    except web.HTTPRequestEntityTooLarge:
        raise _too_large() from None
    except TimeoutError:
        raise Refusal(408, "body_too_slow", f"The body did not arrive within {_UPLOAD_SECONDS} seconds.") from None
    except (web.RequestPayloadError, HttpProcessingError, ConnectionError):
        raise BadInput(_GARBLED) from None
    return body if encoding == "identity" else _inflated(body, _WINDOW_BITS[encoding])


def _inflated(body: bytes, window_bits: int) -> bytes:
    inflater = zlib.decompressobj(window_bits)
    try:
        body = inflater.decompress(body, MAX_RECORD_BYTES + 1)
    except zlib.error:
        raise BadInput(_GARBLED) from None
    if len(body) > MAX_RECORD_BYTES:
        raise _too_large()
    if not inflater.eof or inflater.unused_data:
        raise BadInput(_GARBLED)
    return body


def _too_large() -> Refusal:
    return Refusal(413, "body_too_large", f"The body is over the limit of {MAX_RECORD_BYTES:,} bytes.")
