"""A slotted text: how it is written in an envelope, and read back.

- It is a plain string. Outside the slots every character is kept; the text's own opening marker is written as an
  empty slot.
- A slot never records the group that it held. It records a row of the cue list and a role: the first group of a
  context to appear is role 0, the next role 1. Form, capital and "a" or "an" come from the text round it.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple
from urllib.parse import quote, unquote

from ooc_stream.mentions import english
from ooc_stream.mentions.cues import Kind

FOUND = -1
"""The row of words that a model found."""

_OPEN, _CLOSE = "\u27e6", "\u27e7"
_SLOT = re.compile(rf"{_OPEN}([^{_OPEN}{_CLOSE}:]+:-?\d+:\d+:\d+:[CU]?:[aA]?){_CLOSE}")


class Slot(NamedTuple):
    context: str
    row: int = FOUND
    role: int = 0
    person: int = 0
    """Tells one name from another, and likewise the words that a model found."""
    case: str = ""
    """U for upper case; C for a capital that neither the group nor the start of a sentence accounts for."""
    article: str = ""

    def __str__(self) -> str:
        return _OPEN + ":".join([quote(self.context), *map(str, self[1:])]) + _CLOSE


class Cut(NamedTuple):
    start: int
    end: int
    replacement: Slot | str
    in_english: bool = True
    """Only in English is an "a" before a slot an article."""


class Place(NamedTuple):
    slot: Slot
    form: int
    opens_sentence: bool


class Template(NamedTuple):
    """Pieces of text, with a slot between each two."""

    pieces: list[str]
    slots: list[Slot]

    @classmethod
    def read(cls, slotted: str) -> "Template":
        parts = _SLOT.split(slotted)
        slots = [
            Slot(unquote(context), int(row), int(role), int(person), case, article)
            for context, row, role, person, case, article in (part.split(":") for part in parts[1::2])
        ]
        return cls([piece.replace(_OPEN + _CLOSE, _OPEN) for piece in parts[::2]], slots)

    def __str__(self) -> str:
        escaped = (piece.replace(_OPEN, _OPEN + _CLOSE) for piece in self.pieces)
        return "".join(f"{piece}{slot}" for piece, slot in zip(escaped, [*self.slots, ""], strict=True))

    @property
    def gaps(self) -> list[int]:
        """The `person` of each different span that a model found, in the text's order."""
        return list(dict.fromkeys(slot.person for slot in self.slots if slot.row == FOUND))

    def append(self, text: str, cuts: Iterable[Cut]) -> None:
        """Appends a text, with cuts that are in order."""
        done, parts = 0, []
        for start, end, replacement, in_english in cuts:
            parts.append(text[done:start])
            done = end
            if isinstance(replacement, str):
                parts.append(replacement)
                continue
            piece, parts = "".join(parts), []
            if in_english and (article := english.article_ending(piece)):
                piece, replacement = piece[: article.start()], replacement._replace(article=article[1])
            self.pieces.append(piece)
            self.slots.append(replacement)
        self.pieces.append("".join([*parts, text[done:]]))

    def places(self, kind: Callable[[Slot], Kind]) -> Iterator[Place]:
        for index, slot in enumerate(self.slots):
            before, after = self.pieces[index : index + 2]
            opens = english.opens_sentence(before, len(before)) and bool(before.strip(" ") or not index)
            if after == " " and index + 1 < len(self.slots):
                after = " a" if self.slots[index + 1].article else " noun"
            yield Place(slot, english.form_between(before + slot.article, after, kind(slot) == "trait"), opens)
