"""Cuts a long text into windows, so that no abusive sentence is lost among many harmless ones."""

from collections.abc import Iterator

from tokenizers import Encoding

from ooc_stream.predictors.builtin import WINDOW

_ENDS = frozenset(".!?\n\u3002\uff01\uff1f\u0964\u061f")
_OVERLAP = 16
"""Tokens that are read twice where a window must end in the middle of a sentence."""


def windows(text: str, tokens: Encoding) -> Iterator[list[int]]:
    """Each has the text's opening and closing token. It ends with a sentence, if one ends in its second half."""
    if len(ids := tokens.ids) <= WINDOW:
        yield ids
        return
    opening, *body, closing = ids
    stops = {at for at, (_, end) in enumerate(tokens.offsets[1:-1], 1) if not _ENDS.isdisjoint(text[end - 1 : end + 1])}
    start, room = 0, WINDOW - 2
    while len(body) - start > room:
        stop = next((at for at in range(start + room, start + room // 2, -1) if at in stops), None)
        yield [opening, *body[start : stop or start + room], closing]
        start = stop or start + room - _OVERLAP
    yield [opening, *body[start:], closing]
