"""Splits a text into words. In a script without spaces, each character is a word."""

import re
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

import regex

from ooc_stream.mentions.english import TITLES
from ooc_stream.mentions.folding import AGE, AGES, fold
from ooc_stream.mentions.markup import prose

Phrase = tuple[str, ...]
Span = tuple[int, int]

MAX_WORD_CHARS = 100
"""A longer run of letters is taken in parts."""

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER, _SILENT = r"\p{Alphabetic}\p{Nd}", r"\p{M}\p{Cf}"
_WORD = regex.compile(
    rf"([[{_LETTER}]--[{_UNSPACED}]][[{_LETTER}{_SILENT}]--[{_UNSPACED}]]{{0,{MAX_WORD_CHARS - 1}}}"
    rf"|[[{_UNSPACED}]&&[{_LETTER}]][{_SILENT}]{{0,8}})",
    regex.VERSION1,
)
_ASCII_WORD = re.compile(f"([A-Za-z0-9]{{1,{MAX_WORD_CHARS}}})")
"""The same, and faster, for a text with no letter `_BEYOND_ASCII`."""
_BEYOND_ASCII = regex.compile(rf"[[{_LETTER}{_SILENT}]--\p{{ASCII}}]", regex.VERSION1)
_HUMP = regex.compile(r"\p{Lu}?\P{Lu}+|\p{Lu}+(?!\p{Ll})")
_JOINT = re.compile(r"\s{1,2}|\+ |[-_'\u2019\u2010-\u2013]?")
_ABBREVIATIONS = TITLES | {"st", "mt", "col", "gov", "rep", "sen"}


class Words(NamedTuple):
    text: str
    keys: list[str]
    spans: list[Span]

    @classmethod
    def of(cls, text: str) -> "Words":
        """The words of a text's prose."""
        return _split(text, prose(text))

    @classmethod
    def all_of(cls, text: str) -> "Words":
        return _split(text, text)

    def written(self, index: int) -> str:
        start, end = self.spans[index]
        return self.text[start:end]

    def gap(self, index: int) -> str:
        """What lies between a word and the one before it."""
        return self.text[self.spans[index - 1][1] : self.spans[index][0]]

    def joined(self, start: int, stop: int) -> bool:
        return all(_JOINT.fullmatch(self.gap(index)) for index in range(start + 1, stop))

    def previous(self, index: int) -> str:
        """The word that leads straight into this one, if any."""
        if not index:
            return ""
        word = self.keys[index - 1]
        abbreviated = word in _ABBREVIATIONS and self.gap(index) in (".", ". ")
        return word if abbreviated or self.joined(index - 1, index + 1) else ""

    def following(self, stop: int) -> str:
        """The word at `stop`, if the one before leads straight into it."""
        return self.keys[stop] if stop < len(self.keys) and self.joined(stop - 1, stop + 1) else ""

    def part(self, start: int, stop: int) -> "Words":
        return Words(self.text, self.keys[start:stop], self.spans[start:stop])


def phrase(entry: str) -> Phrase:
    """How an entry of a list is looked up."""
    if entry.isascii() and entry.isalpha():
        return (entry.lower(),)
    entry = entry.replace(AGE, str(AGES[0]))
    return tuple(_split(entry, entry).keys)


def _split(text: str, readable: str) -> Words:
    plain = readable.isascii() or not _BEYOND_ASCII.search(readable)
    gaps_and_words = _ASCII_WORD.split(readable.lower()) if plain else _WORD.split(readable)
    ends = list(accumulate(map(len, gaps_and_words)))
    found, spans = gaps_and_words[1::2], list(zip(ends[::2], ends[1::2], strict=False))
    if "#" in readable:
        spans = [part for span in spans for part in _parts(readable, span)]
        found = [text[start:end] for start, end in spans]
    elif plain and "".join(found).isalpha():
        return Words(text, found, spans)
    return Words(text, list(map(fold, found)), spans)


def _parts(text: str, span: Span) -> Iterator[Span]:
    """A hashtag such as #BanIslam is split at its capitals."""
    if text[span[0] - 1 : span[0]] == "#":
        yield from (hump.span() for hump in _HUMP.finditer(text, *span))
    else:
        yield span
