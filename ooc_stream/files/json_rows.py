"""JSON Lines, and JSON documents: an array of objects, or indented objects one after another. Both are streamed."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Any

import orjson

from ooc_stream.errors import BadInput
from ooc_stream.files.columns import with_exact_id
from ooc_stream.files.lines import TOO_LARGE, Rows, ends_line, require_decoded
from ooc_stream.messages import decode
from ooc_stream.messages.fields import MAX_NESTING, MAX_RECORD_BYTES

Shape = Callable[[dict[str, Any]], dict[str, Any]]

_SURELY_SMALL = MAX_RECORD_BYTES // 4
_LONG_NUMBER = re.compile(r"\d{19}")
_DOCUMENT = re.compile(r"\s*+(?:\[\s*+(?:[{\]]|$)|\{\s*+$)")
_BETWEEN = re.compile(r"[\s,]*")
_LIST_OF_ROWS = re.compile(r'"(\w{1,40})"\s*+:\s*+\[\s*+\{')
_OF_A_ROW = frozenset({"text", "label", "prediction", "groups", "categories", "incumbent", "metadata", "status"})
_STOPPED = "; the rest of the file was not read"


def opens_document(line: str) -> bool:
    return bool(_DOCUMENT.match(line))


def read_lines(pieces: Iterator[str], first: int, shape: Shape) -> Rows:
    for number, line in enumerate(pieces, first):
        if len(line) > MAX_RECORD_BYTES and not ends_line(line):
            yield number, BadInput(_too_large(line, alone=number == first))
            while not ends_line(line):
                line = next(pieces, "\n")
        elif not line.isspace():
            yield number, _row(line, shape)


def read_document(pieces: Iterator[str], line: int, shape: Shape) -> Rows:
    """Numbers the records, since all may share one line. After a fault in the syntax nothing can be trusted."""
    # Only finds where each record ends, so numbers of any length are left as they are.
    scanner = json.JSONDecoder(strict=False, parse_int=str)
    buffer, at, number, in_array = "", 0, 1, False
    ahead = chain(_blocks(pieces), [""])
    more = True
    while more or at < len(buffer):
        at = _BETWEEN.match(buffer, at).end()  # type: ignore[union-attr]
        if more and len(buffer) - at <= MAX_RECORD_BYTES:
            block = next(ahead)
            line += buffer.count("\n", 0, at)
            buffer, at, more = buffer[at:] + block, 0, bool(block)
        elif buffer.startswith("]" if in_array else "[", at):
            at, in_array = at + 1, not in_array
        elif at < len(buffer):
            try:
                end = scanner.raw_decode(buffer, at)[1]
            except json.JSONDecodeError as error:
                cut = more and (error.msg.startswith("Unterminated") or error.pos - at > MAX_RECORD_BYTES)
                line += buffer.count("\n", 0, error.pos)
                too_large = _too_large(buffer[at:], alone=number == 1 and not in_array)
                cause = too_large if cut else f"not JSON ({error.msg.lower()}, on line {line})"
                yield number, BadInput(cause + _STOPPED)
                return
            except RecursionError:
                yield number, BadInput(f"nested more than {MAX_NESTING} levels deep{_STOPPED}")
                return
            large = end - at > MAX_RECORD_BYTES and number == 1 and not in_array
            yield number, BadInput(_too_large(buffer[at:end], alone=True)) if large else _row(buffer[at:end], shape)
            at, number = end, number + 1
    if in_array:
        yield number, BadInput("the array is never closed, so the file may have been cut short")


def unless_wrapped(rows: Rows) -> Rows:
    """Refuses a file that is one object with its rows inside, as many exports are."""
    first = next(rows, None)
    ahead = [first] if first else []
    if first and isinstance(first[1], dict) and _OF_A_ROW.isdisjoint(first[1]):
        ahead += islice(rows, 1)
        if len(ahead) == 1 and (lists := list(_lists_of_objects(first[1]))):
            raise BadInput(_wrapped(max(lists)[1]))
    yield from ahead
    yield from rows


def _lists_of_objects(whole: dict[str, Any], depth: int = 3) -> Iterator[tuple[int, str]]:
    """The length and the path of each."""
    for key, value in whole.items():
        step = f".{key}" if key.isidentifier() else f".{json.dumps(key[:40])}"
        if isinstance(value, list) and value and isinstance(value[0], dict):
            yield len(value), step
        elif isinstance(value, dict) and depth:
            yield from ((length, step + path) for length, path in _lists_of_objects(value, depth - 1))


def _wrapped(path: str) -> str:
    return f"the rows lie in a list under {path}; save that list alone, as with jq '{path}' FILE > rows.json"


def _too_large(start: str, alone: bool) -> str:
    found = _LIST_OF_ROWS.search(start, 0, MAX_RECORD_BYTES) if alone else None
    return f"{TOO_LARGE}. Perhaps {_wrapped(f'.{found[1]}')}" if found else TOO_LARGE


def _blocks(pieces: Iterator[str]) -> Iterator[str]:
    block: list[str] = []
    size = 0
    for piece in pieces:
        block.append(piece)
        if (size := size + len(piece)) > MAX_RECORD_BYTES:
            yield "".join(block)
            block, size = [], 0
    yield "".join(block)


def _row(source: str, shape: Shape) -> dict[str, Any] | BadInput:
    try:
        row = orjson.loads(source) if len(source) < _SURELY_SMALL else None
    except orjson.JSONDecodeError:
        row = None
    try:
        # orjson rounds an integer of over 64 bits, which would change an id or the metadata.
        if type(row) is not dict or (
            (type(row.get("id")) not in (str, int) or "metadata" in row) and _LONG_NUMBER.search(source)
        ):
            require_decoded(source)
            row = decode(source.rstrip().encode())
        return with_exact_id(shape(row)) if isinstance(row, dict) else BadInput("expected a JSON object")
    except BadInput as error:
        return error
