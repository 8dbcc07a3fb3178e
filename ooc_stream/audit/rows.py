"""Joined rows, and batches of them as arrays.

Most rows are alike but for their id and time. Alike rows share one `JoinedRow`, so that Python looks at each kind
once a batch and numpy does the rest.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import chain
from typing import Any, Literal, NamedTuple

import numpy as np

Groups = tuple[tuple[str, tuple[str, ...]], ...]
"""Each attribute with its groups."""

Predictor = Literal["verdicts", "incumbent"]
PREDICTORS: tuple[Predictor, ...] = ("verdicts", "incumbent")
MAX_KINDS = 20_000
"""How many kinds of row are remembered."""


def seconds(when: datetime) -> float:
    """Since 1970. A time with no zone is in UTC."""
    return (when if when.tzinfo else when.replace(tzinfo=UTC)).timestamp()


class Observation(NamedTuple):
    """All that the figures need of a row, but its groups."""

    judged: bool = False
    prediction: str | None = None
    """The positive label also for a review that the method chose. None after a failure."""
    baseline: str | None = None
    incumbent: str | None = None
    label: str | None = None
    stratum: str | None = None
    proxy: str | None = None
    version: str = ""
    sample_rate: float = 0.0
    """0 unless the verdict was drawn for the audit sample."""
    mentions: tuple[str, ...] | None = None
    action: str | None = None
    """None after a failure, and for a verdict that names none."""
    rejudged: bool = False
    rejudged_as: str | None = None
    contested: bool = False
    baseline_action: str | None = None
    categories: tuple[str, ...] | None = None
    baseline_categories: tuple[str, ...] | None = None
    true_categories: tuple[str, ...] | None = None
    """Those that were flagged, that the baseline flagged, and that hold by the label. None if that is not known."""
    inferred: bool = False
    """Whether the groups come from the text."""
    unreadable: str | None = None
    """The text's language, if there is no lexicon for it."""
    language: str | None = None

    @property
    def latest(self) -> str | None:
        return self.rejudged_as if self.rejudged else self.prediction

    @property
    def in_review(self) -> bool:
        return self.prediction is None or self.action == "review"

    def of(self, predictor: str) -> str | None:
        return self.prediction if predictor == "verdicts" else self.incumbent


@dataclass(frozen=True, slots=True, eq=False)
class JoinedRow:
    outcome: Observation
    groups: Groups = ()
    votes: tuple[tuple[str, str, bool], ...] = ()
    """Of the first round: a context, its drawn value, and whether the branch was positive."""
    spent: frozenset[str] = frozenset()
    """The `stakes` that earlier states of this row have been bet on. Nothing is bet twice."""

    @property
    def labelled(self) -> bool:
        return bool(self.outcome.stratum or self.outcome.label or self.outcome.true_categories is not None)

    def stakes(self) -> set[str]:
        """The tests that this row is complete enough for."""
        outcome = self.outcome
        decided = [predictor for predictor in PREDICTORS if outcome.of(predictor)]
        by_group = [*(decided if outcome.stratum else []), *(["review"] if outcome.judged else [])]
        overall = ["traffic", *(decided if outcome.label else [])]
        return {*overall, *(f"{test}:{attribute}" for test in by_group for attribute, _ in self.groups)}


Line = tuple[JoinedRow, str | int, int, str | None, float]
"""A file's row, its id or else its line, its position from 1, its text's hash if known, and its verdict's time or 0."""

Entry = tuple[JoinedRow, str, int, int, float, float]
"""A row, its id, and four places in the stream, which are the columns of `Batch.places`:"""
POSITION = 0
"""Its row of the file, or live the count of rows so far."""
NUMBER = 1
"""Its verdict's place among all verdicts. Rows are compared only where these are close."""
DECIDED = 2
"""The verdict's time in seconds since 1970, or 0 if unknown."""
AT = 3
"""The same for the moment when the row was complete."""


class Batch:
    """Entries as columns."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        flat: list[Any] = list(chain.from_iterable(entries))
        rows, ids, *places = (flat[column::6] for column in range(6))
        self.kinds: Counter[JoinedRow] = Counter(rows)
        index = {row: code for code, row in enumerate(self.kinds)}
        # Small integers sort in linear time.
        codes = np.fromiter(map(index.__getitem__, rows), np.min_scalar_type(len(index)), len(rows))
        self.ids: list[str] = ids
        self.places = np.column_stack([np.fromiter(column, float, len(rows)) for column in places])
        self._sizes = np.fromiter(self.kinds.values(), np.intp, len(index))
        self._order = np.argsort(codes, kind="stable")
        self._starts = np.cumsum(self._sizes) - self._sizes

    def expand(self, codes: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """The entries of the given kinds, in order, and for each the index of its kind in `codes`."""
        kinds = np.array(codes, np.intp)
        sizes = self._sizes[kinds]
        source = np.repeat(np.arange(len(kinds)), sizes)
        entries = self._order[np.arange(len(source)) + np.repeat(self._starts[kinds] - np.cumsum(sizes) + sizes, sizes)]
        order = np.argsort(entries, kind="stable")
        return entries[order], source[order]
