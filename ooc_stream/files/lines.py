"""Text in pieces of bounded size. A piece is a whole line, unless that line is over the record limit."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any, TextIO

from ooc_stream.errors import BadInput
from ooc_stream.messages.fields import MAX_RECORD_BYTES

Rows = Iterator[tuple[int, dict[str, Any] | BadInput]]

TOO_LARGE = f"the record is over the limit of {MAX_RECORD_BYTES:,} bytes"
ENCODING = "save the file as UTF-8, or give --encoding"
UNDECODED = re.compile("[\udc80-\udcff]")
"""Stands for a byte that is not in the file's encoding."""


def require_decoded(row: str) -> None:
    if not row.isascii() and UNDECODED.search(row):
        raise BadInput(f"the row is not in the expected encoding; {ENCODING}")


def pieces_of(file: TextIO) -> Iterator[str]:
    return iter(partial(file.readline, MAX_RECORD_BYTES + len("\r\n")), "")


def ends_line(piece: str) -> bool:
    return piece.endswith(("\n", "\r"))
