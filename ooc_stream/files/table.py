"""CSV and TSV: finds the header and the separator, and reads the rows below."""

import csv
from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from ooc_stream.errors import BadInput
from ooc_stream.files.columns import Columns
from ooc_stream.files.lines import ENCODING, TOO_LARGE, UNDECODED, Rows, ends_line, require_decoded
from ooc_stream.messages.fields import MAX_RECORD_BYTES

MAX_TITLE_LINES = 50


class Header(NamedTuple):
    line: int
    names: list[str]
    separator: str
    padded: bool
    """A space follows each separator, and is no part of a cell."""


def find_header(pieces: Iterator[str], first: int, score: Callable[[list[str]], int], tabs: bool) -> Header:
    """The first line to which `score` gives more than 0, with the separator that scores best."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))  # No reader has a limit of its own.
    seen = ""
    for number, line in enumerate(islice(pieces, MAX_TITLE_LINES + 1), first):
        if len(line) > MAX_RECORD_BYTES:
            raise BadInput(f"line {number}: {TOO_LARGE}")
        seen = seen or line
        splits = {
            separator: next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            for separator in ("\t,;|" if tabs else ",;\t|")
        }
        separator, names = max(splits.items(), key=lambda split: (score(split[1]), len(split[1])))
        if score(names):
            if UNDECODED.search(line):
                raise BadInput(f"line {number} is not in the expected encoding; {ENCODING}")
            padded = line.count(f"{separator} ") >= len(names) - 1 > 0
            while not names[-1].strip():
                names.pop()
            return Header(number, names, separator, padded)
    if UNDECODED.search(seen) or "\0" in seen:
        raise BadInput(f"it is not text in the expected encoding; {ENCODING}")
    raise BadInput(
        "no header line names the columns (such as id, text, label); add one, or give --text-column and the like"
    )


def read_table(pieces: Iterator[str], header: Header, columns: Columns) -> Rows:
    width = len(header.names)
    for number, lines, cells in _records(pieces, header):
        try:
            if isinstance(cells, BadInput):
                raise cells
            whole = "".join(cells)
            if not whole.strip():
                continue
            require_decoded(whole)
            if len(cells) != width and (len(cells) < width or "".join(cells[width:]).strip()):
                raise BadInput(
                    f"the row has {len(cells)} cells and the header has {width}; "
                    f"a text that holds {header.separator!r} or a line break needs double quotes"
                )
            # Files joined end to end repeat their header.
            if cells[1:width] != header.names[1:] or cells[0].lstrip("\ufeff") != header.names[0] or width == 1:
                yield number, columns.shape(cells)
        except BadInput as error:
            yield number, BadInput(f"{error}; it runs to line {number + lines - 1}") if lines > 1 else error


def _records(pieces: Iterator[str], header: Header) -> Iterator[tuple[int, int, list[str] | BadInput]]:
    """Each record's first line, its number of lines, and its cells.

    A stray quote swallows the lines after it, so those are read again, but only once: time stays linear.
    """
    held: list[str] = []
    again: deque[str] = deque()
    number, reread_until = header.line + 1, 0

    def following() -> str:
        return again.popleft() if again else next(pieces, "")

    def feed() -> Iterator[str]:
        size = 0
        while line := following():
            size = len(line) + (size if held else 0)
            held.append(line)
            if size > MAX_RECORD_BYTES:
                raise OverflowError
            yield line

    while True:
        try:
            for cells in csv.reader(feed(), delimiter=header.separator, skipinitialspace=header.padded, strict=True):
                yield number, len(held), cells
                number += len(held)
                held.clear()
            return
        except OverflowError:
            # What is left of its text must not be taken for rows.
            piece, quotes, lines = held[-1], "".join(held).count('"'), len(held)
            while (not ends_line(piece) or quotes % 2) and (later := following()):
                lines, piece, quotes = lines + ends_line(piece), later, quotes + later.count('"')
            yield number, lines, BadInput(TOO_LARGE)
        except csv.Error:
            lines = len(held)
            if lines > 1 and number >= reread_until:
                again.extendleft(reversed(held[1:]))
                lines, reread_until = 1, number + lines
            if lines == 1 and header.separator == "\t":
                # Many programs write TSV with no quoting at all.
                yield number, lines, held[0].rstrip("\r\n").split("\t")
            else:
                cause = 'a quote is not closed, or text follows it (write a quote inside a cell as "")'
                yield number, lines, BadInput(cause)
        number += lines
        held.clear()
