"""The rows of each pass."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from random import Random

from ooc_stream.mentions import LANGUAGES
from ooc_stream.predictors.builtin import CATEGORIES
from ooc_stream.predictors.builtin.blinding import blinded
from training import english, foreign, written
from training.rows import Row, misspelt, padded, together

_MISSPELT, _PAIRED = 0.12, 0.25
_LATIN = ("es", "it", "pt", "fr", "de", "nl", "pl")
_THIN = ("es", "it", "hi", "nl", "es", "it")
"""These have no real comments to learn from, so their written examples are drawn again."""


def english_rows(data: Path, work: Path, random: Random) -> list[Row]:
    rows = english.rows(data, work / "teacher.jsonl", random)
    rows += [row for row in rows if row.source == "measuring_hate_more"]
    # A short text in another language may be taken for English.
    rows += [row for language in _LATIN for row in _written(language, 2, random) if len(row.text) < 45]
    return [*rows, *_written("en", 80, random)]


def multilingual_rows(data: Path, work: Path, random: Random) -> list[Row]:
    """The encoder carries over what it learns in English, where the labels are many."""
    rows = [row for row in english.rows(data, work / "teacher.jsonl", random) if len(row.text) < 220]
    rows = [row for row in rows if random.random() < (0.6 if row.source == "measuring_hate_more" else 0.2)]
    rows += foreign.rows(data, random)
    for language in [*LANGUAGES, *_THIN]:
        rows += _written(language, 20 if language == "en" else 10, random)
    return rows


def _written(language: str, draws: int, random: Random) -> Iterator[Row]:
    rows = [
        Row(text, "written", dict.fromkeys(CATEGORIES, 0.0) | written.KINDS[kind])
        for kind, text in written.examples(language, draws, random)
    ]
    yield from rows
    yield from (together(*random.sample(rows, 2), random) for _ in range(int(_PAIRED * len(rows))))


def varied(rows: list[Row], random: Random, padded_share: float) -> list[Row]:
    """As the model reads them: blinded, and some padded or misspelt."""
    rows = [replace(row, text=blinded(row.text).text) for row in rows]
    padding = [row for row in rows if row.harmless and 20 < len(row.text) < 110 and "[" not in row.text]
    found = []
    for row in rows:
        is_written = row.source == "written"
        if len(row.text) < 120 and random.random() < padded_share * (2 if is_written else 1):
            row = padded(row, padding, random)
        found.append(misspelt(row, random) if random.random() < _MISSPELT * (2 if is_written else 1) else row)
    return found
