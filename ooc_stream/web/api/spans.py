"""Divides a comment into the sentences that Perspective's `spanAnnotations` scores."""

import re
from math import ceil
from typing import NamedTuple

_END = re.compile(r"""[.!?…؟।]["'”’)\]]{0,3}(?=\s)|[。！？][」』）]?(?![。！？])|\n""")  # noqa: RUF001


class Span(NamedTuple):
    text: str
    begin: int
    end: int
    """In UTF-16 code units, as Perspective counts."""


def whole(text: str) -> Span:
    return Span(text, 0, _units(text))


def sentences(text: str, most: int) -> list[Span]:
    """Without the space between them. If there are too many, neighbours share a span."""
    ends = [*(found.end() for found in _END.finditer(text)), len(text)]
    ends = [end for start, end in zip([0, *ends], ends, strict=False) if text[start:end].strip()]
    step, spans, start, units = ceil(len(ends) / most), [], 0, 0
    for end in ends[::-step][::-1]:
        piece = text[start:end]
        sentence, begin = piece.strip(), units + len(piece) - len(piece.lstrip())
        spans.append(Span(sentence, begin, begin + _units(sentence)))
        start, units = end, units + _units(piece)
    return spans


def _units(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2
