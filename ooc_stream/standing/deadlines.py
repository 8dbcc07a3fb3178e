"""Nothing waits for ever: when each wait ends, and the fact that ends it."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, Self

from ooc_stream.messages import Action
from ooc_stream.messages.outcome import Outcome
from ooc_stream.settings import Settings
from ooc_stream.standing.facts import FAILURE, Appealed, AppealLapsed, Reported, ReportsLapsed, ReviewLapsed
from ooc_stream.standing.fold import Standing

Lapse = ReviewLapsed | AppealLapsed | ReportsLapsed

_OPENED_BY: dict[type, type] = {AppealLapsed: Appealed, ReportsLapsed: Reported}


class Deadlines(NamedTuple):
    """In seconds."""

    review: float
    appeal: float
    undecided: Action | None
    """What becomes of a review that nobody decides, if the team has chosen."""

    @classmethod
    def of(cls, settings: Settings) -> Self:
        record, kafka = settings.record, settings.kafka
        review = min(record.review_time, kafka.trace_retention) if kafka.traces else record.review_time
        return cls(review.total_seconds(), record.appeal_time.total_seconds(), record.undecided)

    def lapses(self, standing: Standing, not_before: float = 0) -> list[Lapse]:
        """What will happen if nobody decides, the earliest first. No clock starts before `not_before`."""
        found: list[Lapse] = []
        if standing.undecided and standing.judged:
            at = max(standing.since, not_before) + self.review
            found.append(ReviewLapsed(f"late-{standing.judged.id}", at, standing.text_hash, self.undecided))
        if standing.appeal:
            found.append(AppealLapsed(f"late-{standing.appeal.filed.id}", standing.appeal.filed.deadline))
        if standing.reports_since:
            found.append(ReportsLapsed(f"late-reports-{standing.reports_since}", standing.reports_since + self.review))
        return sorted(found, key=lambda lapse: lapse.at)

    def facts_after(self, lapse: Lapse, steps: Sequence[Standing]) -> int:
        """How many of the last facts follow it. If it is noticed late, it must not end a later appeal or report."""
        for place, (before, step) in enumerate(pairwise(steps), 1):
            opens_anew = type(step.cause) is _OPENED_BY.get(type(lapse))
            if opens_anew and step.cause.at > lapse.at and lapse in self.lapses(before):
                return len(steps) - place
        return 0


def lapse_told(outcome: Outcome) -> Lapse | None:
    """The lapse that caused it, if one did. No other message tells of that."""
    cause, at = outcome.cause_id, outcome.at.timestamp()
    if cause.startswith(f"late-{outcome.verdict_id or FAILURE}"):
        return ReviewLapsed(cause, at, outcome.text_hash, outcome.action)
    return AppealLapsed(cause, at) if cause.startswith("late-") and outcome.appeal else None
