"""The built-in words: a cue list in English for each attribute, and a lexicon for each other language.

English words are swapped, so they stand in rows with their counterparts. Other languages inflect too much for that, so
their words are masked, and a lexicon only says which mask each word gets. docs/mentions.md describes its format.
"""

import re
from collections import defaultdict
from functools import cache
from hashlib import sha256
from itertools import product
from pathlib import Path
from typing import get_args

from pydantic import Field

from ooc_stream.mentions.cues import Attribute, Cues, Kind, Row, Unless, split
from ooc_stream.mentions.words import phrase
from ooc_stream.settings.section import Section, read_toml

ENGLISH = "en"
LANGUAGES = (ENGLISH, "es", "pt", "fr", "it", "de", "nl", "pl", "ar", "hi", "zh")
ATTRIBUTES: tuple[str, ...] = get_args(Attribute)
GRAMMAR = ""
"""The context of words that name no group, but change with a mask next to them."""

_FOLDER = Path(__file__).parent
_CHOICE = re.compile(r"\(([^()]*)\)")
_ENDINGS = re.compile(r"\{(\w+)\}")
_KINDS: dict[str, Kind] = {"slurs": "insult", "one": "person", "many": "people", "hints": "hint"}


class Lexicon(Section):
    """Each string is a list with commas, in which `(a|b)` and the name of some `{endings}` stand for every choice."""

    neutral: dict[str, str]
    """The mask of each form."""
    groups: dict[str, dict[str, dict[str, str]]]
    """By attribute, group and form."""
    endings: dict[str, str] = Field(default_factory=dict)
    heads: dict[str, str] = Field(default_factory=dict)
    agreement: dict[str, str] = Field(default_factory=dict)
    unless: list[dict[str, str]] = Field(default_factory=list)
    misspelt: str = ""
    ambiguous: str = ""
    never: str = ""
    prefixes: str = ""

    def clitics(self) -> list[str]:
        return ["".join(phrase(prefix)) for prefix in self._expanded(self.prefixes)]

    def lists(self) -> dict[str, Cues]:
        """The lexicon as a cue list for each attribute. Its tests vouch for it, so that loading need not."""
        unless = [
            Unless.model_construct(None, **{key: self._expanded(listed) for key, listed in rule.items()})
            for rule in self.unless
        ]
        ambiguous = self._expanded(self.ambiguous)
        lists = {
            attribute: Cues.model_construct(rows=self._rows(groups), unless=unless, ambiguous=ambiguous)
            for attribute, groups in self.groups.items()
        }
        agreeing = [
            Row.model_construct(words={"": self._expanded(words)}, neutral=agreed, kind="agreeing")
            for words, agreed in self.agreement.items()
        ]
        lists[GRAMMAR] = Cues.model_construct(
            rows=[*self._rows({"": self.heads}), *agreeing],
            misspelt=self._expanded(self.misspelt),
            never=self._expanded(self.never),
        )
        return lists

    def _rows(self, groups: dict[str, dict[str, str]]) -> list[Row]:
        forms: dict[str, dict[str, list[str]]] = defaultdict(dict)
        for group, listed in groups.items():
            for form, entries in listed.items():
                forms[form][group] = self._expanded(entries)
        order = ["slurs", *self.neutral, "hints"]
        return [
            Row.model_construct(words=forms[form], neutral=self.neutral.get(form, ""), kind=_KINDS.get(form, "word"))
            for form in sorted(forms, key=order.index)
        ]

    def _expanded(self, listed: str) -> list[str]:
        entries = []
        for entry in split(_ENDINGS.sub(lambda name: f"({self.endings[name[1]]})", listed)):
            entries += _choices(entry)
        return entries


def _choices(entry: str) -> list[str]:
    parts = _CHOICE.split(entry)
    if len(parts) == 1:
        return [entry.strip()] if entry.strip() else []
    chosen = product(*(part.split("|") if index % 2 else [part] for index, part in enumerate(parts)))
    return [choice for pieces in chosen for choice in _choices("".join(pieces))]


def english_path(attribute: str) -> Path:
    return _FOLDER / ENGLISH / f"{attribute.replace(' ', '_')}.toml"


@cache
def english_cues(attribute: str) -> Cues:
    return Cues.checked(read_toml(english_path(attribute)), attribute)


def lexicon(language: str) -> Lexicon:
    return Lexicon.checked(read_toml(_FOLDER / f"{language}.toml"), language)


def markers(language: str) -> frozenset[str]:
    """The keys of a language's commonest words."""
    return _markers()[language]


@cache
def _markers() -> dict[str, frozenset[str]]:
    listed = read_toml(_FOLDER / "markers.toml")
    return {language: frozenset(phrase(listed[language])) for language in LANGUAGES}


@cache
def signs() -> dict[str, frozenset[str]]:
    """The keys of the words that show each language, among them some languages without a lexicon."""
    more = {language: frozenset(phrase(words)) for language, words in read_toml(_FOLDER / "signs.toml").items()}
    return more | {language: words | more.get(language, frozenset()) for language, words in _markers().items()}


@cache
def edition() -> str:
    """Changes with any built-in word."""
    content = b"".join(path.read_bytes().replace(b"\r\n", b"\n") for path in sorted(_FOLDER.rglob("*.toml")))
    return sha256(content).hexdigest()[:12]
