"""The questions that an audit asks of a row: was it flagged, was it flagged for this category, was it removed?

Each gives the row as a `Judged`, or None if the row has no answer.
"""

from collections.abc import Callable

from ooc_stream.audit.rows import Observation
from ooc_stream.figures.quality import Judged

Question = Callable[[Observation], Judged | None]

_OTHER = "\nother"
"""The answer that is not the positive one. No label has a line break."""


def verdict(row: Observation) -> Judged | None:
    return Judged(row.prediction, row.label, row.stratum, review=row.action == "review") if row.judged else None


def rejudged(row: Observation) -> Judged | None:
    return Judged(row.rejudged_as, row.label, row.stratum) if row.rejudged else verdict(row)


def baseline(row: Observation) -> Judged | None:
    review = row.baseline_action == "review"
    return Judged(row.baseline, row.label, row.stratum, review=review) if row.baseline else None


def incumbent(row: Observation) -> Judged | None:
    return Judged(row.incumbent, row.label, row.stratum) if row.incumbent else None


def only(question: Question, where: Callable[[Observation], object]) -> Question:
    return lambda row: question(row) if where(row) else None


def action(name: str, positive: str, unprotected: bool) -> Question:
    def ask(row: Observation) -> Judged | None:
        taken = row.baseline_action if unprotected else row.action
        if not taken and (unprotected or row.prediction or not row.judged):
            return None
        said = taken and (positive if taken == name else _OTHER)
        label = row.label and (positive if row.label == positive else _OTHER)
        return Judged(said, label, row.stratum, review=taken == "review")

    return ask


def category(name: str, positive: str, unprotected: bool, by_category: bool) -> Question:
    """With `by_category`, rows are compared where the labels agree on this category, and otherwise within S."""

    def ask(row: Observation) -> Judged | None:
        flagged, taken = (row.baseline_categories, row.baseline_action) if unprotected else (row.categories, row.action)
        if flagged is None and (unprotected or row.prediction or not row.judged):
            return None
        said = None if flagged is None else positive if name in flagged else _OTHER
        review = said == positive and taken == "review"
        if not by_category:
            return Judged(said, None, row.stratum, review=review)
        if row.true_categories is None and row.label in (None, positive):
            return None  # A negative label says that no category holds, but a positive one does not say which.
        label, stratum = (positive, name) if name in (row.true_categories or ()) else (_OTHER, f"not {name}")
        return Judged(said, label, stratum, review=review)

    return ask
