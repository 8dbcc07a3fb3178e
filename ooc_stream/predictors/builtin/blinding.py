"""What the built-in model reads of a text: no group's name, and no disguised spelling. Training reads the same."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from ooc_stream import mentions
from ooc_stream.mentions.finder import Hit
from ooc_stream.mentions.languages import UNDETERMINED
from ooc_stream.mentions.lexicons import ENGLISH
from ooc_stream.mentions.marking import mark
from ooc_stream.mentions.markup import prose

_SHORT_CHARS = 500
"""About one window. Up to here both encoders read all of a mixed text."""
_LINK = re.compile(r"\b(?:https?://[\w-]+\.|www\.)\S+|<url>|@url\b", re.IGNORECASE)
_HANDLES = re.compile(r"(?<![\w@])(?:RT )?(?:@\w{2,}:?\s*)+")
_HASHTAG = re.compile(r"#(\w+)")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_NOT_PROSE = str.maketrans("`_\u2019\u2018\u201c\u201d", "  ''\"\"")
"""Signs of code and typeset quotes, which it was trained without."""
_STRETCHED = re.compile(r"(\S)\1{2,}")
_SPACED = re.compile(r"(?<![\w'])[^\W\d_]([ .*-])(?:[a-z]\1)+[a-z](?![\w'])")
_DISGUISED = re.compile(
    r"(?<=[a-z])[013457@$!]{1,2}(?=[a-z])|(?<![\w$])[013457$](?=[a-z]{3})|(?<=[a-z])[$]+|(?<=[a-z]{3})3\b"
)
_LETTERS = str.maketrans("013457@$!", "oieastasi")


class Blinded(NamedTuple):
    text: str
    readable: bool
    english: bool
    """Whether most of it is English, or too short to tell."""
    foreign: str
    """What the encoder for other languages reads: nothing, the text, or the foreign passages of a long English one."""


def blinded(text: str) -> Blinded:
    text = _HANDLES.sub("@user ", _LINK.sub("url", mentions.plain(text)))
    text = _HASHTAG.sub(lambda tag: "#" + _HUMP.sub(" ", tag[1]), text).translate(_NOT_PROSE)
    # The model reads every word, so no group may stay in one. A second search is needed only for what is not prose.
    reading = mentions.read_all(text) if "\0" in prose(text.replace("@user", "user")) else mentions.read(text)
    english = reading.language in (ENGLISH, UNDETERMINED)
    whole = respelt(mark(text, reading.hits))
    foreign = "" if reading.languages <= {ENGLISH, UNDETERMINED} else whole
    if foreign and english and len(text) > _SHORT_CHARS:
        # Each takes along the sign that ends it.
        foreign = " ".join(_marked_part(text, reading.hits, start, end + 1) for start, end in reading.foreign)
    return Blinded(whole, reading.readable, english, foreign)


def _marked_part(text: str, hits: Sequence[Hit], start: int, end: int) -> str:
    first, last = (bisect_left(hits, at, key=lambda hit: hit.start) for at in (start, end))
    own = [hit._replace(start=hit.start - start, end=hit.end - start) for hit in hits[first:last]]
    return respelt(mark(text[start : max([end, *(hit.end + 1 for hit in hits[first:last])])], own))


def respelt(text: str) -> str:
    """In lower case, with "k i l l", "k1ll" and "killll" as "kill"."""
    text = _SPACED.sub(lambda run: run[0][::2], text.lower())
    return _STRETCHED.sub(r"\1\1", _DISGUISED.sub(lambda signs: signs[0].translate(_LETTERS), text))
