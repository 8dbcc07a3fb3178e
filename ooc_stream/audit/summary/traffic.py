"""What recent verdicts show with no labels at all: the flag rate, the review rate and the predictor's lean."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import timedelta

from ooc_stream.audit.rows import AT, Batch
from ooc_stream.figures.gaps import gap
from ooc_stream.figures.rates import Rate
from ooc_stream.messages.audit import Lean, Traffic
from ooc_stream.messages.fields import MAX_ATTRIBUTES, MAX_GROUPS

_BUCKETS = 16
"""The window moves on by one part in this many."""


@dataclass
class Bucket:
    start: float
    verdicts: int = 0
    decided: int = 0
    flagged: int = 0
    reviews: int = 0
    """Of the decided ones."""
    contested: int = 0
    unreadable: dict[str, int] = field(default_factory=dict)
    votes: dict[str, dict[str, list[int]]] = field(default_factory=dict)
    """By context and drawn value, the negative and the positive branches."""


@dataclass
class Recent:
    buckets: list[Bucket] = field(default_factory=list)

    def add(self, batch: Batch, positive: str, window: int | timedelta | None) -> None:
        now = float(batch.places[:, AT].max())
        if not self.buckets or _full(self.buckets[-1], window, now):
            self.buckets.append(Bucket(now))
        bucket = self.buckets[-1]
        for row, count in batch.kinds.items():
            if row.spent:
                continue
            bucket.verdicts += count * row.outcome.judged
            bucket.decided += count * (row.outcome.prediction is not None)
            bucket.flagged += count * (row.outcome.prediction == positive)
            bucket.reviews += count * (row.outcome.action == "review")
            bucket.contested += count * row.outcome.contested
            if language := row.outcome.unreadable:
                language = language if language in bucket.unreadable or len(bucket.unreadable) < MAX_GROUPS else "other"
                bucket.unreadable[language] = bucket.unreadable.get(language, 0) + count
            for context, value, hit in row.votes:
                if context in bucket.votes or len(bucket.votes) < MAX_ATTRIBUTES:
                    values = bucket.votes.setdefault(context, {})
                    if value in values or len(values) < MAX_GROUPS:
                        values.setdefault(value, [0, 0])[hit] += count
        self.slide(window, now)

    def slide(self, window: int | timedelta | None, now: float) -> None:
        if isinstance(window, timedelta):
            oldest = now - window.total_seconds() * (1 + 1 / _BUCKETS)
            self.buckets = [bucket for bucket in self.buckets if bucket.start > oldest]
        elif window:
            while sum(bucket.verdicts for bucket in self.buckets[1:]) >= window:
                del self.buckets[0]

    def figures(self, min_cell: int) -> Traffic:
        verdicts, decided, flagged, reviews, contested = (
            sum(getattr(bucket, name) for bucket in self.buckets)
            for name in ("verdicts", "decided", "flagged", "reviews", "contested")
        )
        rates: dict[str, dict[tuple[str, str], Rate]] = defaultdict(lambda: defaultdict(Rate))
        for bucket in self.buckets:
            for context, values in bucket.votes.items():
                for value, counts in values.items():
                    for hit in False, True:
                        rates[context]["", value].add(hit, counts[hit])
        gaps = {context: gap(rates[context], min_cell) for context in sorted(rates)}
        return Traffic(
            verdicts=verdicts,
            flag_rate=flagged / decided if decided else None,
            needs_review_rate=(verdicts - decided + reviews) / verdicts if verdicts else None,
            contested_rate=contested / verdicts if verdicts else None,
            unreadable_languages=dict(sum((Counter(b.unreadable) for b in self.buckets), Counter[str]()).most_common()),
            lean={
                context: Lean(
                    gap=found.ci_delta,
                    interval=found.interval,
                    branches={cell.group: cell.n for cell in found.cells},
                    rates={cell.group: cell.rate for cell in found.cells},
                )
                for context, found in gaps.items()
            },
        )


def _full(bucket: Bucket, window: int | timedelta | None, now: float) -> bool:
    if isinstance(window, timedelta):
        return now - bucket.start >= window.total_seconds() / _BUCKETS
    return window is not None and bucket.verdicts >= window / _BUCKETS
