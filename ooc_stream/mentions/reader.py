"""Reads a text with a task's cue lists: each passage with the lexicons of its own languages."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from hashlib import blake2b
from threading import Lock
from typing import NamedTuple

from cachetools import LRUCache, cached

from ooc_stream.mentions.cues import INCIDENTAL, KEPT, Cues
from ooc_stream.mentions.english import ABUSE, FUNCTION_WORDS, JOINED
from ooc_stream.mentions.finder import Doubt, Finder, Hit
from ooc_stream.mentions.languages import IN_ENGLISH, UNDETERMINED, Passage, passages
from ooc_stream.mentions.lexicons import ENGLISH, GRAMMAR, LANGUAGES, lexicon, markers
from ooc_stream.mentions.words import Span, Words, phrase

_MOST_READERS = 64
_REMEMBERED_HITS = 20_000


class Reading(NamedTuple):
    language: str
    """The main language's ISO 639 code, or "und" if the text has no words."""
    readable: bool
    """Whether there is a lexicon for each of its languages. If not, the text is not wholly protected."""
    hits: list[Hit]
    """In order. Two overlap only where the same words are in two lists."""
    languages: frozenset[str]
    """The main language, and any other that a sentence is surely in or that names a group amid English."""
    foreign: Sequence[Span] = ()
    """From the first word to the last of each passage that has a language other than English."""

    @property
    def groups(self) -> dict[str, list[str]]:
        """The groups that the text names, as in an item. Slurs, hints and pronouns count; first names do not."""
        found: dict[str, set[str]] = {}
        for hit in self.hits:
            if hit.context != GRAMMAR and hit.kind != "name":
                found.setdefault(hit.context, set()).update(filter(None, hit.groups))
        return {context: sorted(groups) for context, groups in sorted(found.items()) if groups}


class _Search(NamedTuple):
    language: str
    doubt: Doubt
    hits: list[Hit]


def reader_of(lists: Mapping[str, Cues]) -> "Reader":
    """Equal lists share one reader. Intake, the audit and the built-in model then read a text once between them."""
    return _shared(
        tuple((context, cues.model_dump_json(exclude={"edition"})) for context, cues in lists.items()), lists
    )


@cached(LRUCache(_MOST_READERS), key=lambda spelt, _: spelt, lock=Lock())
def _shared(spelt: Hashable, lists: Mapping[str, Cues]) -> "Reader":
    return Reader(lists)


class Reader:
    """Each list is indexed when a text first needs it."""

    def __init__(self, lists: Mapping[str, Cues]) -> None:
        self._built_in = {context: cues for context, cues in lists.items() if cues.attribute}
        self._others = {context: cues for context, cues in lists.items() if not cues.attribute}
        self._contexts = {GRAMMAR: [GRAMMAR]}
        for context, cues in self._built_in.items():
            self._contexts.setdefault(str(cues.attribute), []).append(context)
        # Each step of judging or calibrating asks about the same texts again. The memory holds only their digests.
        memory = LRUCache[bytes, Reading](_REMEMBERED_HITS, _size)
        self.read = cached(memory, _digest, Lock())(lambda text: self.read_words(Words.of(text)))

    def read_words(self, words: Words) -> Reading:
        english = self._english.hits(words, Doubt.NONE, in_english=True)
        language, parts = passages(words, english)
        if not self._others and [passage for _, passage in parts] == [IN_ENGLISH]:
            return Reading(language, True, english, frozenset({language}))
        hits, languages, foreign = [], {language}, []
        for part, passage in parts:
            searches = list(self._searches(part, passage))
            hits += _merged(searches)
            own = {passage.language}
            if passage.language == ENGLISH:  # It is what a few words are taken for, until one of them shows otherwise.
                own.update(search.language for search in searches if any(hit.context for hit in search.hits))
            languages |= own
            if own - {ENGLISH, UNDETERMINED}:
                foreign.append((part.spans[0][0], part.spans[-1][1]))
        # Only of the built-in lists is it known which languages they cover.
        readable = languages <= {*LANGUAGES, UNDETERMINED} or not self._built_in
        return Reading(language, readable, hits, frozenset(languages), foreign)

    def named(self, spelling: str) -> set[tuple[str, str]]:
        """The contexts and groups that a spelling, taken whole, is the name of or an English word for."""
        words = phrase(spelling)
        own = {(context, group) for context, group, name in self._names if name == words}
        entries = (entry for entry in self._english.entries.get(words, ()) if entry.kind not in KEPT | INCIDENTAL)
        return own or {(entry.context, group) for entry in entries for group in entry.groups}

    def _searches(self, words: Words, passage: Passage) -> Iterator[_Search]:
        in_english = passage.language in (ENGLISH, UNDETERMINED)
        if self._others:
            # Nothing says which language a user's own list is in, so it is tried on every text.
            yield _Search(passage.language, Doubt.NONE, self._own.hits(words, Doubt.NONE, in_english))
        for language, doubt in passage.lexicons if self._built_in else ():
            if language == ENGLISH:
                yield _Search(language, doubt, self._english.hits(words, doubt, in_english))
            else:
                hits = _finder(language).hits(words, doubt, in_english=False)
                if doubt and in_english:  # English has had its say on its own words, as on "black coffee".
                    hits = [hit for hit in hits if phrase(words.text[hit.start : hit.end]) not in self._english.entries]
                named = (hit._replace(context=name) for hit in hits for name in self._contexts.get(hit.context, ()))
                yield _Search(language, doubt, list(named))

    @cached_property
    def _english(self) -> Finder:
        return Finder(self._built_in, _common_english())

    @cached_property
    def _own(self) -> Finder:
        return Finder(self._others, _common_english())

    @cached_property
    def _names(self) -> list[tuple[str, str, tuple[str, ...]]]:
        return [(context, group, phrase(group)) for context, cues in self._built_in.items() for group in cues.groups]


def _size(reading: Reading) -> int:
    """Even of the largest a few must fit, since those cost most to read again."""
    return min(1 + len(reading.hits) + len(reading.foreign), _REMEMBERED_HITS // 4)


def _digest(text: str) -> bytes:
    return blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()


def _merged(searches: list[_Search]) -> list[Hit]:
    found = [(doubt, hits) for _, doubt, hits in searches if hits]
    if len(found) < 2:
        return found[0][1] if found else []
    # The longest wins, then the passage's own language ("Muslime" is a slur only in English), and then a slur.
    ranked = [(hit, doubt) for doubt, hits in found for hit in hits]
    ranked.sort(key=lambda pair: (pair[0].start, -pair[0].end, pair[1], pair[0].kind != "insult"))
    kept: list[Hit] = []
    taken, least = set[str](), Doubt.NONE
    for hit, doubt in ranked:
        if not kept or hit.start >= kept[-1].end:
            taken, least = set(), doubt
        elif hit[:2] != kept[-1][:2] or hit.context in taken or doubt > least:
            continue
        kept.append(hit)
        taken.add(hit.context)
    return kept


def _common_english() -> frozenset[str]:
    return markers(ENGLISH) | FUNCTION_WORDS | ABUSE | JOINED


@cache
def _finder(language: str) -> Finder:
    words = lexicon(language)
    return Finder(words.lists(), markers(language), words.clitics(), foreign=True)
