"""Finds the cues of one language's lists, with a dictionary look-up for each word, so in time linear in the text."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from enum import IntEnum
from typing import NamedTuple

from ooc_stream.mentions import english
from ooc_stream.mentions.cues import INCIDENTAL, Cues, Kind, Row
from ooc_stream.mentions.english import BE, FUNCTION_WORDS, TITLES, among
from ooc_stream.mentions.folding import AGE
from ooc_stream.mentions.spelling import Speller, misspellings
from ooc_stream.mentions.words import Phrase, Words, phrase

_LIST_JOINT = re.compile(r"\s?[-,/&]?\s?")
_CLAN = re.compile(r"\b[ODod]['\u2019]\Z")
_PASSED_OVER = frozenset({"and", "or", "red", "blue", "green", "grey", "gray", "yellow", "pink"})
_NOUNS = frozenset({"trait", "person", "people", "insult"})
_REACH = 4
_DISTINCTIVE = 5
"""From this many letters, a word is seldom another language's, or part of another word, by chance."""


class Doubt(IntEnum):
    """How far a passage is from being in a finder's language."""

    NONE = 0
    UNSURE = 1
    FOREIGN = 2
    """It is in another language, and may have borrowed a word."""


class Hit(NamedTuple):
    start: int
    end: int
    context: str
    row: int
    kind: Kind
    groups: frozenset[str]
    """The groups that the words may stand for: several, for a word such as "temple"."""
    neutral: str
    swappable: bool
    """Whether `row` is a row of the context's own list. If not, it is from a lexicon that can only mask."""
    in_english: bool
    age: int | None = None


class _Unless(NamedTuple):
    words: frozenset[str]
    before: frozenset[str]
    after: frozenset[str]
    not_before: frozenset[str]
    not_after: frozenset[str]
    things: frozenset[str]
    people: frozenset[str]

    def holds(self, words: Words, start: int, stop: int) -> bool:
        previous, following = words.previous(start), words.following(stop)
        if previous in self.after or among(following, self.before):
            return True
        if (self.not_after or self.not_before) and not (
            previous in self.not_after or among(following, self.not_before)
        ):
            return True
        if self.people and english.may_be_noun(following) and not among(following, self.people):
            return True
        return bool(self.things) and among(self._described(words, start, stop), self.things)

    def _described(self, words: Words, start: int, stop: int) -> str:
        """The noun that follows, past other colours; failing that, the one before "is"."""
        keys = words.keys
        for index in range(stop, min(stop + _REACH, len(keys))):
            if not _LIST_JOINT.fullmatch(words.gap(index)):
                break
            if keys[index] not in _PASSED_OVER and keys[index] not in self.words:
                if keys[index] in FUNCTION_WORDS or "," in words.gap(index) or keys[index - 1] in ("and", "or"):
                    break
                return keys[index]
        for index in range(start - 1, max(start - 2 - _REACH, -1), -1):
            if keys[index] not in BE and keys[index] not in _PASSED_OVER and keys[index] not in self.words:
                return keys[index] if not BE.isdisjoint(keys[index:start]) else ""
        return ""


class Entry(NamedTuple):
    context: str
    row: int
    kind: Kind
    groups: frozenset[str]
    neutral: str
    stands: Doubt
    """The most doubt under which it is still a cue."""
    capitalised: bool
    abbreviated: bool
    surname: bool
    rules: tuple[_Unless, ...]


class Finder:
    def __init__(
        self, lists: Mapping[str, Cues], common: Collection[str], prefixes: Iterable[str] = (), foreign: bool = False
    ) -> None:
        """`common` holds the language's commonest words, and `prefixes` the clitics that join a word's start."""
        self._foreign = foreign
        self.entries: dict[Phrase, list[Entry]] = {}
        for context, cues in lists.items():
            for words, entry in self._listed(context, cues).items():
                self.entries.setdefault(words, []).append(entry)
        for context, cues in lists.items():
            for words in map(phrase, cues.never):
                # A lexicon gives one `never` for all its attributes, with its words that have no context.
                self.entries[words] = [
                    other for other in self.entries.get(words, ()) if context not in ("", other.context)
                ]
        nouns = [
            words[0]
            for words, entries in self.entries.items()
            if len(words) == 1 and any(own.context and own.kind in _NOUNS and not own.rules for own in entries)
        ]
        cores = {}
        for words in dict.fromkeys(phrase(entry) for cues in lists.values() for entry in cues.misspelt):
            if entries := self.entries.get(words):
                # A slip is too often another language's word, as "queres" is.
                slipped = [entry._replace(stands=min(entry.stands, Doubt.UNSURE)) for entry in entries]
                for slip in misspellings(words):
                    if " ".join(slip) not in common:
                        self.entries.setdefault(slip, slipped)
                if len(words) == 1:
                    cores[words[0]] = len(words[0]) >= _DISTINCTIVE and not entries[0].rules
        lengths = defaultdict(set)
        for words in self.entries:
            lengths[words[0]].add(len(words))
        self._lengths = {first: sorted(found, reverse=True) for first, found in lengths.items()}
        known = dict.fromkeys(word for words in self.entries for word in words)
        self._speller = Speller(known, nouns, cores, common, prefixes, english=not foreign)

    def hits(self, words: Words, doubt: Doubt, in_english: bool) -> list[Hit]:
        """From left to right, the longest first. Two overlap only where the same words are in two lists."""
        # Mended by the rules of a language that it may not be in, too many a word becomes a cue.
        words = words if doubt and self._foreign else self._speller.mend(words)
        keys, lengths = words.keys, self._lengths
        hits: list[Hit] = []
        done = 0
        for start in [index for index, key in enumerate(keys) if key in lengths]:
            for length in lengths[keys[start]] if start >= done else ():
                stop = start + length
                entries = self.entries.get(tuple(keys[start:stop]))
                if entries is None or stop > len(keys) or (length > 1 and not words.joined(start, stop)):
                    continue
                found = [
                    self._hit(entry, words, start, stop, in_english)
                    for entry in entries
                    if doubt <= entry.stands and self._is_cue(entry, words, start, stop)
                ]
                if found or not entries:
                    hits += found
                    done = stop
                    break
        return hits

    def _listed(self, context: str, cues: Cues) -> dict[Phrase, Entry]:
        capitalised, ambiguous, surnames = (
            set(map(phrase, listed)) for listed in (cues.capitalised, cues.ambiguous, cues.surnames)
        )
        rules: dict[str, tuple[_Unless, ...]] = defaultdict(tuple)
        for unless in cues.unless:
            beside = (unless.before, unless.after, unless.not_before, unless.not_after)
            lists = (unless.words, *beside, unless.describing, unless.only_describing)
            rule = _Unless(*(frozenset(" ".join(phrase(entry)) for entry in listed) for listed in lists))
            for spelt in rule.words:
                rules[spelt] += (rule,)
        entries: dict[Phrase, Entry] = {}
        for number, group, form in _forms(cues):
            words, row = phrase(form), cues.rows[number]
            if known := entries.get(words):
                if known.row == number:
                    entries[words] = known._replace(groups=known.groups | {group})
            elif words:
                name = row.kind == "name"
                entries[words] = Entry(
                    context,
                    number,
                    row.kind,
                    frozenset({group}),
                    row.neutral,
                    Doubt.NONE if words in ambiguous or not context else self._stands(row, form),
                    capitalised=name or words in capitalised,
                    abbreviated=form.endswith("."),
                    surname=words in surnames,
                    rules=rules.get("name" if name else " ".join(words), ()),
                )
        return entries

    def _stands(self, row: Row, form: str) -> Doubt:
        if self._foreign:
            return Doubt.UNSURE if len(form) >= _DISTINCTIVE else Doubt.NONE
        if row.kind == "people" or (row.kind == "insult" and len(form) >= _DISTINCTIVE):
            return Doubt.FOREIGN
        return Doubt.NONE if row.kind in INCIDENTAL else Doubt.UNSURE

    def _is_cue(self, entry: Entry, words: Words, start: int, stop: int) -> bool:
        if entry.capitalised and (not (first := words.written(start))[0].isupper() or first.isupper()):
            return False
        if entry.rules and any(rule.holds(words, start, stop) for rule in entry.rules):
            return False
        return not ((entry.surname or entry.kind == "name") and self._ends_a_name(entry, words, start, stop))

    def _hit(self, entry: Entry, words: Words, start: int, stop: int, in_english: bool) -> Hit:
        end = words.spans[stop - 1][1]
        end += entry.abbreviated and words.text.startswith(".", end)
        keys = words.keys[start:stop]
        end += "lgb" in keys[-1] and words.text.startswith("+", end)  # As in "LGBTQ+".
        age = int("".join(filter(str.isdecimal, words.written(start + keys.index(AGE)))) or 0) if AGE in keys else None
        return Hit(words.spans[start][0], end, *entry[:5], not self._foreign, in_english, age)

    def _ends_a_name(self, entry: Entry, words: Words, start: int, stop: int) -> bool:
        """As in "Dr. Kim", "Mary James", "O'Neil" and "Jack Black"."""
        at = words.spans[start][0]
        if _CLAN.search(words.text, max(at - 2, 0), at):
            return True
        previous = words.previous(start)
        goes_on = stop < len(words.keys) and words.gap(stop) == " " and words.written(stop).istitle()
        if not previous or goes_on or not words.written(start).istitle():
            return False
        if previous in TITLES or not words.written(start - 1).istitle():
            return previous in TITLES
        if before := self.entries.get((previous,)):
            return before[0].kind == "name"
        opens = english.opens_sentence(words.text, words.spans[start - 1][0])
        return entry.surname and not opens and previous not in FUNCTION_WORDS


def _forms(cues: Cues) -> Iterator[tuple[int, str, str]]:
    """Each row's number, group and form. A trait implies more: "Hindu" gives "Hindu person" and "Hindus"."""
    listed = [
        (number, group, form)
        for number, row in enumerate(cues.rows)
        for group, entries in row.words.items()
        for form in "/".join(entries).split("/")
    ]
    yield from listed
    plural = next((number for number, row in enumerate(cues.rows) if row.kind == "people"), None)
    for number, group, form in listed:
        if cues.rows[number].kind == "trait" and not form.endswith(english.PERSON):
            yield from ((number, group, form + person) for person in english.PERSON)
            if plural is not None:
                yield from ((plural, group, form + ending) for ending in english.PLURALS)
