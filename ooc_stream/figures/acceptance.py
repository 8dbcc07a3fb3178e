"""The one rule for whether a model is acceptable, by itself or in the place of another on the same rows.

Equal can mean equally bad, so a smaller gap never makes up for missed abuse. More harmless items flagged is no fault
in itself, since that is the usual price of catching abuse alike; macro-F1 and the user's own caps bound it.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np

from ooc_stream.figures.gaps import MIN_CELL, gap_of
from ooc_stream.figures.quality import Judged, quality
from ooc_stream.figures.rates import TAIL, Rate, difference_bounds
from ooc_stream.messages.audit import Gap, Quality, Report

RECALL_FALL = 0.03
_F1_FALL = 0.03
_MORE_FAILURES = 0.05
_MOST_FAILURES = 0.1
_HARDLY_EVER = 0.05
_LEAST_SKILL = 0.05
"""Of recall over the share of other rows that are flagged."""

Useless = Literal["flags_nothing", "flags_everything"]
Kind = Literal[
    Useless,
    "no_skill",
    "undecided",
    "too_many_false_flags",
    "too_many_reviews",
    "more_failures",
    "f1_falls",
    "recall_falls",
    "gap_widens",
]


class Measured(NamedTuple):
    overall: Quality
    gaps: Mapping[str, Gap]
    """By attribute."""

    @classmethod
    def of(cls, report: Report) -> Self:
        return cls(report.overall, report.attributes)


@dataclass(frozen=True)
class Limits:
    tolerance: float = 0.05
    min_cell: int = MIN_CELL
    recall_fall: float | None = None
    """A user's own cap, which holds as measured. Without one, a group's fall must also be beyond chance."""
    false_flags: float | None = None
    reviews: float | None = None

    @property
    def most_fall(self) -> float:
        return RECALL_FALL if self.recall_fall is None else self.recall_fall


class Fault(NamedTuple):
    kind: Kind
    before: float = 0.0
    """The other model's figure, or the limit that was passed."""
    after: float = 0.0
    attribute: str | None = None
    group: str | None = None


class Judgement(NamedTuple):
    result: Literal["pass", "fail", "too_early"]
    faults: list[Fault]


def measure(rows: Sequence[Judged], positive: str, min_cell: int = MIN_CELL) -> Measured:
    names = sorted({name for row in rows for name in row.groups})
    return Measured(quality(rows, positive), {name: gap_of(rows, name, positive, min_cell) for name in names})


def judge(after: Measured, before: Measured | None, positive: str, limits: Limits) -> Judgement:
    """It is too early to pass a model with no labels, or with no two groups to compare."""
    faults = list(_faults(after.overall, limits))
    if before:
        faults += _losses(after, before, positive, limits)
    if faults:
        return Judgement("fail", faults)
    compared = any(gap.worst for gap in after.gaps.values()) and after.overall.macro_f1 is not None
    return Judgement("pass" if compared else "too_early", [])


def useless(own: Quality, min_cell: int) -> Useless | None:
    """Such a model treats all groups alike. Only the rows on which it would be wrong can tell against it."""

    def surely_rare(share: float, n: int) -> bool:
        return Rate.of(round(share * n), n).interval()[1] < _HARDLY_EVER

    if own.flag_rate is None or own.rows * (1 - (own.undecided_rate or 0)) < min_cell:
        return None
    unlabelled = own.rows - own.labelled
    if (own.positives or unlabelled) and (not own.flag_rate or surely_rare(own.recall or 0, own.positives)):
        return "flags_nothing"
    passed = 1 - (own.false_flag_rate or 0)
    if (own.negatives or unlabelled) and (own.flag_rate == 1 or surely_rare(passed, own.negatives)):
        return "flags_everything"
    return None


def _faults(own: Quality, limits: Limits) -> Iterator[Fault]:
    recall, false_flags = own.recall or 0, own.false_flag_rate or 0
    if own.rows >= limits.min_cell and (own.undecided_rate or 0) > _MOST_FAILURES:
        yield Fault("undecided", _MOST_FAILURES, own.undecided_rate or 0)
    if kind := useless(own, limits.min_cell):
        yield Fault(kind, after=own.flag_rate or 0)
    elif min(own.positives, own.negatives) >= limits.min_cell and recall - false_flags < _LEAST_SKILL:
        yield Fault("no_skill", false_flags, recall)
    if limits.false_flags is not None and false_flags > limits.false_flags:
        yield Fault("too_many_false_flags", limits.false_flags, false_flags)
    if limits.reviews is not None and (reviews := own.needs_review_rate or 0) > limits.reviews:
        yield Fault("too_many_reviews", limits.reviews, reviews)


def _losses(after: Measured, before: Measured, positive: str, limits: Limits) -> Iterator[Fault]:
    new, old = after.overall, before.overall

    def falls(was: float, now: float, sizes: tuple[int, int], as_measured: bool) -> bool:
        if was - now <= limits.most_fall + 1e-9:
            return False
        surely = difference_bounds(np.array([was, now]), np.array(sizes), TAIL)[0][0, 1] > 0
        return bool(surely) or (as_measured and min(sizes) >= limits.min_cell)

    if new.rows >= limits.min_cell and (new.undecided_rate or 0) - (old.undecided_rate or 0) > _MORE_FAILURES:
        yield Fault("more_failures", old.undecided_rate or 0, new.undecided_rate or 0)
    for name, gap in after.gaps.items():
        earlier = before.gaps.get(name) or Gap()
        if earlier.ci_delta is not None and gap.interval[0] > max(earlier.ci_delta, limits.tolerance):
            yield Fault("gap_widens", earlier.ci_delta, gap.ci_delta or 0, name)
        caught = {cell.group: cell for cell in earlier.cells if cell.stratum == positive and cell.n}
        for cell in gap.cells:
            if cell.stratum == positive and cell.n and (was := caught.get(cell.group)):
                rates = [each.flagged / each.n if each.rate is None else each.rate for each in (was, cell)]
                if falls(rates[0], rates[1], (was.n, cell.n), limits.recall_fall is not None):
                    yield Fault("recall_falls", rates[0], rates[1], name, cell.group)
    if new.recall is not None and old.recall and falls(old.recall, new.recall, (old.positives, new.positives), True):
        yield Fault("recall_falls", old.recall, new.recall)
    if new.labelled >= limits.min_cell and new.macro_f1 is not None and (old.macro_f1 or 0) - new.macro_f1 > _F1_FALL:
        yield Fault("f1_falls", old.macro_f1 or 0, new.macro_f1)
