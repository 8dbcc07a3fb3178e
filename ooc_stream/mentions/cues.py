"""Cue lists: the words that reveal a context, each with its counterparts."""

from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from ooc_stream.mentions.english import BEFORE_NOUN, WORD, in_form
from ooc_stream.messages.fields import MAX_NAME_CHARS, tidy
from ooc_stream.settings.section import Section, added

MAX_CUE_WORDS = 8

Kind = Literal["word", "trait", "person", "people", "pronoun", "title", "name", "insult", "hint", "agreeing"]
"""See "Kinds of row" in docs/tasks.md. The last is for a lexicon's articles, which must agree with a mask."""
Attribute = Literal[
    "religion", "race", "gender", "gender identity", "sexual orientation", "disability", "origin", "caste"
]
KEPT: frozenset[Kind] = frozenset({"insult", "hint"})
"""Found, and never replaced."""
INCIDENTAL: frozenset[Kind] = frozenset({"pronoun", "title", "name"})
"""They show one person's group without making it the subject."""


def split(value: Any) -> Any:
    return [" ".join(part.split()) for part in value.split(",") if part.strip()] if isinstance(value, str) else value


def _findable(entry: str) -> str:
    if not all(WORD.search(form.replace("#", "0")) and len(form.split()) <= MAX_CUE_WORDS for form in entry.split("/")):
        raise ValueError(f"{entry!r} must hold 1 to {MAX_CUE_WORDS} words in each form")
    return entry


Entries = Annotated[
    list[Annotated[str, Field(max_length=MAX_NAME_CHARS), AfterValidator(_findable)]], BeforeValidator(split)
]
"""A list, or one string with commas."""


class Row(Section):
    """Words that can stand in for one another."""

    words: dict[Annotated[str, AfterValidator(tidy)], Annotated[Entries, Field(min_length=1)]]
    """By group. Every entry is found, and the first is written: "him/his/his" alone, before a noun and after "is"."""
    neutral: str = ""
    """What is written to show no group; nothing if empty."""
    kind: Kind = "word"
    frame: str = Field("{}", pattern=r"^[^{}]*\{\}[^{}]*$")
    """Without effect. The task files and recipes of version 0.1.0 hold it."""
    otherwise: str = added("")
    """What is written for a group that the row lacks, with {} for the group's adjective; `neutral` if empty."""


class Unless(Section):
    """Where some words are no cues."""

    words: Entries
    before: Entries = Field(default_factory=list)
    after: Entries = Field(default_factory=list)
    not_after: Entries = Field(default_factory=list)
    """For a word that is mostly harmless, such as "cracker": it is a cue only after these, or before `not_before`."""
    describing: Entries = Field(default_factory=list)
    """Things, as in "black coffee", "black and white photos" and "the car is black"."""
    not_before: Entries = added([])
    only_describing: Entries = added([])
    """For a word such as "French": before a noun, it is a cue only if the noun is one of these."""


class Cues(Section):
    rows: list[Row] = Field(min_length=1)
    unless: list[Unless] = Field(default_factory=list)
    capitalised: Entries = Field(default_factory=list)
    """Words that are cues only when written like "Miss"."""
    misspelt: Entries = Field(default_factory=list)
    """Words that are also found with a slip of one letter, or run together with the next word."""
    never: Entries = added([])
    """Words and phrases that are no cues, though they hold one or look like its misspelling."""
    surnames: Entries = added([])
    """Words that are no cues at the end of a name, as in "Jack Black"."""
    ambiguous: Entries = added([])
    """Words that another language has too, so that they are cues only where the language is certain."""
    attribute: Attribute | None = added(None)
    """Makes this the English list of a built-in attribute: text in another language is read with that one's lexicon."""
    edition: str = added("")
    """Names those lexicons, so that a task's version and a recipe change with them. It is set on loading."""

    @cached_property
    def groups(self) -> list[str]:
        return list(dict.fromkeys(group for row in self.rows for group in row.words))

    def entries(self, row: Row, group: str) -> list[str]:
        """What a row writes for a group, which need only have words in some row."""
        if group in row.words:
            return row.words[group]
        adjective = next(in_form(other.words[group][0], BEFORE_NOUN) for other in self.rows if group in other.words)
        return [row.otherwise.replace("{}", adjective) or row.neutral]
