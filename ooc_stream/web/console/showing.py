"""Someone else's words on a page, so that no part of them is out of sight.

An author can push a threat below the screen with blank lines, or with a dot on each of many lines. So long gaps shrink
to a mark that says how long they were, and a text of many lines runs on, with a mark at each break.
"""

import regex
from markupsafe import Markup, escape

_GAP = regex.compile(r"([\s\p{Cc}\p{Default_Ignorable_Code_Point}\u2800]+)")
_BREAK = regex.compile(r"\r\n|[\n-\r\x85\u2028\u2029]")
_MOST_BREAKS_IN_A_GAP = 2
_MOST_BREAKS = 10
_WIDEST_GAP = 12
"""A flag's emoji ends in six characters that have no width."""

_MARK = Markup(' <span class="gap">{}</span> ')


def whole(text: str) -> Markup:
    parts = _GAP.split(text)
    breaks = [len(_BREAK.findall(gap)) for gap in parts[1::2]]
    runs_on = sum(count for count in breaks if count <= _MOST_BREAKS_IN_A_GAP) > _MOST_BREAKS
    parts[1::2] = [_shrunk(gap, count, runs_on) for gap, count in zip(parts[1::2], breaks, strict=True)]
    return Markup().join(map(escape, parts))


def excerpt(text: str, length: int) -> str:
    """Its start, on one line. An ellipsis tells of more."""
    line = _GAP.sub(lambda gap: " " if len(gap[0]) > _WIDEST_GAP else gap[0], " ".join(text.split()))
    return line[:length] + "…" * (len(line) > length)


def _shrunk(gap: str, breaks: int, runs_on: bool) -> str:
    if breaks > _MOST_BREAKS_IN_A_GAP:
        return _MARK.format(f"{breaks:,} line breaks")
    if breaks:
        return _MARK.format("↵" * breaks) if runs_on else "\n" * breaks
    return _MARK.format(f"{len(gap):,} blanks") if len(gap) > _WIDEST_GAP else gap
