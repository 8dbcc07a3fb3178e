"""Finds where a text names a group, and masks it. These functions use the built-in lexicons."""

from functools import cache

from ooc_stream.mentions import masking
from ooc_stream.mentions.lexicons import ATTRIBUTES, LANGUAGES, edition, english_cues
from ooc_stream.mentions.plaintext import plain
from ooc_stream.mentions.reader import Reader, Reading, reader_of
from ooc_stream.mentions.words import Words

__all__ = ["LANGUAGES", "Reading", "attributes", "edition", "group_named", "mask", "plain", "read", "read_all"]


def read(text: str) -> Reading:
    """The text's language, and the groups that it names. The hits are places in `plain(text)`."""
    return _reader().read(plain(text))


def read_all(text: str) -> Reading:
    """As `read`, but the hits include those in addresses, paths and code, such as `r/islam`."""
    # Such words are no sure sign of a language, so that is still told from the prose.
    return read(text)._replace(hits=_reader().read_words(Words.all_of(plain(text))).hits)


def mask(text: str) -> str:
    """The text's plain form, with neutral words for every group word. Slurs stay."""
    text = plain(text)
    return masking.mask(text, _reader().read(text).hits)


def attributes() -> dict[str, list[str]]:
    """The groups of each attribute."""
    return {attribute: english_cues(attribute).groups for attribute in ATTRIBUTES}


def group_named(spelling: str, attribute: str | None = None) -> tuple[str, str] | None:
    """The attribute and the group that a name such as "Muslims" or "islam" stands for, if there is just one."""
    named = _reader().named(spelling)
    if attribute in ATTRIBUTES:
        named = {found for found in named if found[0] == attribute}
    return named.pop() if len(named) == 1 else None


@cache
def _reader() -> Reader:
    return reader_of({attribute: english_cues(attribute) for attribute in ATTRIBUTES})
