"""Folds a word to the key that it is looked up by: case, accents, and invisible or look-alike letters are ignored."""

from collections.abc import Callable
from functools import lru_cache
from unicodedata import normalize

import regex
from anyascii import anyascii

AGES = range(16, 120)
AGE = "#"
"""The key of every number in `AGES`."""

# Generic accents and Arabic vowel marks are "Inherited"; the vowel signs of Hindi are not, and must stay.
_SILENT = regex.compile(r"[\p{Inherited}\p{Default_Ignorable_Code_Point}\p{Cf}\N{ARABIC TATWEEL}\u093c]")
_LATIN = regex.compile(r"[\p{Latin}\p{So}]")
_ASCII_LETTER = regex.compile("[a-z]")
# Letters that writers of Arabic and Hindi use for one another.
_VARIANTS = str.maketrans("\u0649\u06cc\u0629\u06a9\u0671\u0901", "\u064a\u064a\u0647\u0643\u0627\u0902")
_LEET = str.maketrans("0134578", "oieastb")


class Table(dict[int, str]):
    """A table for `str.translate` that works each character out when it first meets it."""

    def __init__(self, replacement: Callable[[str], str]) -> None:
        self._replacement = replacement

    def __missing__(self, code: int) -> str:
        return self.setdefault(code, self._replacement(chr(code)))


def _plain(character: str) -> str:
    letters = _SILENT.sub("", normalize("NFKD", character).casefold()).translate(_VARIANTS)
    return _LATIN.sub(lambda letter: anyascii(letter[0]).lower(), letters)


def _look_alike(letter: str) -> str:
    # Unicode's table takes a while to read, and few texts need it.
    from confusable_homoglyphs.confusables import confusables_data

    twins = (twin["c"] for case in (letter, letter.upper()) for twin in confusables_data.get(case, ()))
    return letter if letter.isascii() else next((t.lower() for t in twins if t.isascii() and len(t) == 1), letter)


_PLAIN, _LOOK_ALIKES = Table(_plain), Table(_look_alike)


@lru_cache(maxsize=1 << 15)
def fold(word: str) -> str:
    key = word.lower() if word.isascii() else word.translate(_PLAIN)
    # Only beside Latin letters is a Cyrillic or Greek one a disguise.
    if not key.isascii() and _ASCII_LETTER.search(key):
        key = key.translate(_LOOK_ALIKES)
    if key.isdecimal():
        return AGE if len(key) <= 3 and int(key) in AGES else key
    is_leet = not key.isalpha() and len(key) > 2 and (key[0].isalpha() or (len(key) > 4 and key[1].isalpha()))
    return key.translate(_LEET) if is_leet else key


def offsets(word: str) -> list[int]:
    """For each letter of a word's key, and for its end, the place in the word."""
    return [*(at for at, character in enumerate(word) for _ in _PLAIN[ord(character)]), len(word)]
