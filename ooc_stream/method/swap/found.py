"""Slots for the words that a model found. Its answer is not trusted: what could carry the text's meaning stays."""

from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import NamedTuple

from ooc_stream.mentions.english import ARTICLES, BE, among
from ooc_stream.mentions.words import Phrase, Words
from ooc_stream.method.swap.template import Cut, Slot, Template

MAX_SPAN_WORDS = 4
MAX_SPAN_CHARS = 40
MAX_SPANS = 16
MAX_SPAN_SHARE = 1 / 4
"""The most that a model may hide of a text's words."""


class Limits(NamedTuple):
    kept: frozenset[str]
    """Words that are never hidden."""
    empty: frozenset[str]
    """Words that show nothing by themselves."""
    listed: Container[str]
    """The contexts that have a cue list."""


def extended(template: Template, spans: Mapping[str, Sequence[str]], limits: Limits) -> Template:
    if not (wanted := _plausible(spans, limits)):
        return template
    pieces = [Words.of(piece) for piece in template.pieces]
    found = [list(_occurrences(words, wanted, limits)) for words in pieces]
    # A span goes everywhere or nowhere, and the model's first answers go first.
    allowance = MAX_SPAN_SHARE * (1 + sum(len(words.keys) for words in pieces) + len(template.slots))
    counts = Counter(span for piece in found for *_, span in piece)
    taken: dict[Phrase, Slot] = {}
    for span in wanted:
        if (cost := len(span) * counts[span]) <= allowance:
            allowance -= cost
            taken[span] = Slot(wanted[span], person=len(taken))
    result = Template([], [])
    for index, (words, piece) in enumerate(zip(pieces, found, strict=True)):
        result.append(words.text, [Cut(start, end, taken[span]) for start, end, span in piece if span in taken])
        result.slots.extend(template.slots[index : index + 1])
    return result


def spelt(words: Words) -> list[str]:
    return [words.text[start:end].lower() for start, end in words.spans]


def _plausible(spans: Mapping[str, Sequence[str]], limits: Limits) -> dict[Phrase, str]:
    wanted: dict[Phrase, str] = {}
    for name, listed in spans.items():
        for span in listed[:MAX_SPANS]:
            words = spelt(Words.of(span)) if len(span) <= MAX_SPAN_CHARS else []
            while words and words[0] in ARTICLES:
                del words[0]
            meant = len(words) <= MAX_SPAN_WORDS and not limits.empty.issuperset(words)
            negates = not {"not", "no", "never", "t"}.isdisjoint(words) and name in limits.listed
            if meant and not negates and not any(among(word, limits.kept) for word in words):
                wanted.setdefault(tuple(words), name)
    return wanted


def _occurrences(words: Words, wanted: Mapping[Phrase, str], limits: Limits) -> Iterator[tuple[int, int, Phrase]]:
    lower = spelt(words)
    firsts = {span[0] for span in wanted}
    stop = 0
    for start, first in enumerate(lower):
        if first not in firsts or start < stop:
            continue
        for length in range(min(MAX_SPAN_WORDS, len(lower) - start), 0, -1):
            span = tuple(lower[start : start + length])
            if span not in wanted or not words.joined(start, start + length):
                continue
            # In "they are leeches" the last word is what is said of a group, and no list of abuse is complete.
            said = words.written(start)[0].islower() and not BE.isdisjoint(lower[max(start - 2, 0) : start])
            if not (said and wanted[span] in limits.listed):
                stop = start + length
                yield words.spans[start][0], words.spans[stop - 1][1], span
                break
