"""Google's batch format: HTTP requests as the parts of a `multipart/mixed` body, and their answers likewise.

The source is `BatchHttpRequest` in Google's Python client. It ends lines with a bare line feed, which aiohttp's reader
refuses, and it puts the key in each part, so this runs before any key is known and must be quick.
"""

import re
from collections.abc import Iterable
from email.message import Message
from http import HTTPStatus
from secrets import token_hex
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote

from aiohttp import web

from ooc_stream.errors import BadInput
from ooc_stream.web.api.exchange import Refusal, Reply

PATHS = ("/batch", "/batch/commentanalyzer/v1alpha1")
_MOST_PARTS = 1000
"""As at Google."""
_MOST_HEAD_BYTES = 4096
_BLANK_LINE = re.compile(rb"\r?\n\r?\n")
_FOLD = re.compile(r"\r?\n(?=[ \t])")
_HEADER = re.compile(r"^(content-id|authorization|x-goog-api-key):[ \t]*([ -~]*)", re.I | re.M)
_REQUEST_LINE = re.compile(r"([A-Z]+) +(?:https?://[^/\s]+)?(/[^\s?]*)(?:\?(\S*))?")
_MALFORMED = "a batch must be multipart/mixed, with a whole HTTP request in each part"


class Part(NamedTuple):
    content_id: str | None
    method: str
    path: str
    keys: list[str | None]
    """As `Access` takes them."""
    body: bytes


def read_parts(content_type: str, body: bytes) -> list[Part]:
    (header := Message())["Content-Type"] = content_type
    if header.get_content_type() != "multipart/mixed" or not (boundary := header.get_boundary()):
        raise BadInput(_MALFORMED)
    _, *pieces = (b"\n" + body).split(b"\n--" + boundary.encode(errors="replace"), _MOST_PARTS + 2)
    if len(pieces) > _MOST_PARTS + 1:
        raise Refusal(413, "batch_too_large", f"A batch may have {_MOST_PARTS:,} requests.")
    if len(pieces) < 2 or not pieces.pop().startswith(b"--"):
        raise BadInput(_MALFORMED)
    return list(map(_part, pieces))


def answer_parts(answers: Iterable[tuple[Part, Reply]]) -> web.Response:
    boundary, pieces = f"batch_{token_hex(16)}", []
    for part, (status, body, headers) in answers:
        lines = [f"--{boundary}", "Content-Type: application/http"]
        lines += [f"Content-ID: <response-{part.content_id.strip('<> ')}>"] if part.content_id else []
        lines += ["", f"HTTP/1.1 {status} {HTTPStatus(status).phrase}", "Content-Type: application/json; charset=UTF-8"]
        lines += [f"{name}: {value}" for name, value in headers.items()]
        pieces += ["\r\n".join([*lines, f"Content-Length: {len(body)}", "", ""]).encode(), body, b"\r\n"]
    whole = b"".join([*pieces, f"--{boundary}--\r\n".encode()])
    return web.Response(body=whole, headers={"Content-Type": f"multipart/mixed; boundary={boundary}"})


def _part(piece: bytes) -> Part:
    outer, request = _head_and_rest(piece)
    head, body = _head_and_rest(request)
    if not (line := _REQUEST_LINE.match(head)):
        raise BadInput(_MALFORMED)
    own, inner = ({name.lower(): value for name, value in _HEADER.findall(each)} for each in (outer, head))
    key = dict(parse_qsl(line[3] or "")).get("key")
    keys = [inner.get("authorization"), inner.get("x-goog-api-key"), key]
    return Part(own.get("content-id"), line[1], unquote(line[2]), keys, body.strip())


def _head_and_rest(message: bytes) -> tuple[str, bytes]:
    if not (blank := _BLANK_LINE.search(message, 0, _MOST_HEAD_BYTES)):
        raise BadInput(_MALFORMED)
    return _FOLD.sub("", message[: blank.start()].decode("latin-1")), message[blank.end() :]
