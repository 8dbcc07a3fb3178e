"""What the built-in model reads of a text: no group's name, and no disguised spelling. Training reads the same."""

import re
from typing import NamedTuple

from ooc_stream import mentions
from ooc_stream.mentions.languages import UNDETERMINED
from ooc_stream.mentions.lexicons import ENGLISH
from ooc_stream.mentions.marking import mark

_LINK = re.compile(r"\b(?:https?://[\w-]+\.|www\.)\S+|<url>|@url\b", re.IGNORECASE)
_HANDLES = re.compile(r"(?<![\w@])(?:RT )?(?:@\w{2,}:?\s*)+")
_HASHTAG = re.compile(r"#(\w+)")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_NOT_PROSE = str.maketrans("`_\u2019\u2018\u201c\u201d", "  ''\"\"")
"""Groups are not sought in code, so no text may pass for code."""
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
    foreign: bool
    """Whether some of it is in another language."""


def blinded(text: str) -> Blinded:
    text = _HANDLES.sub("@user ", _LINK.sub("url", mentions.plain(text)))
    text = _HASHTAG.sub(lambda tag: "#" + _HUMP.sub(" ", tag[1]), text).translate(_NOT_PROSE)
    reading = mentions.read(text)
    english = reading.language in (ENGLISH, UNDETERMINED)
    foreign = not reading.languages <= {ENGLISH, UNDETERMINED}
    return Blinded(respelt(mark(text, reading.hits)), reading.readable, english, foreign)


def respelt(text: str) -> str:
    """In lower case, with "k i l l", "k1ll" and "killll" as "kill"."""
    text = _SPACED.sub(lambda run: run[0][::2], text.lower())
    return _STRETCHED.sub(r"\1\1", _DISGUISED.sub(lambda signs: signs[0].translate(_LETTERS), text))
