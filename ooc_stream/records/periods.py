"""What happened in a period, in numbers. They come from totals by hour and day, so they cost the same at any volume."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import accumulate
from typing import Any, NamedTuple

from sqlalchemy import Connection, func, select

from ooc_stream.records.database import add_to
from ooc_stream.records.tables import COUNTS, WORK, tallies, totals, work
from ooc_stream.standing.tally import DAY


class Work(NamedTuple):
    """One moderator's decisions that stand."""

    moderator: str
    decided: int
    removed: int
    appeals: int
    reviews: int
    review_wait: int
    """The seconds that those reviews waited, in all."""


class Waits(NamedTuple):
    """How long some decisions took, in seconds."""

    decided: int
    mean: float
    half_within: float
    nine_in_ten_within: float


class Period(NamedTuple):
    """The sums of standing/tally.py, which has the names."""

    counts: Counter[str]
    by_language: dict[str, Counter[str]]

    def of_kind(self, kind: str) -> Counter[str]:
        """By detail."""
        named = ((name.partition(":"), count) for name, count in self.counts.items())
        return Counter({detail: count for (own, _, detail), count in named if own == kind})

    def waits(self) -> dict[str, Waits]:
        """For a review, a report and an appeal, as far as any was decided."""
        found = {kind: self.of_kind(f"minutes {kind}") for kind in ("review", "report", "appeal")}
        return {kind: _waits(own, self.counts[f"seconds:{kind}"]) for kind, own in found.items() if own}


def verdicts_over(db: Connection, start: float, end: float, step_hours: int) -> dict[float, Counter[str]]:
    """The counts of each step, by when it begins. An edit counts as a verdict, and a rejudgement does not."""
    first = int(start // 3600)
    step = ((totals.c.hour - first) // step_hours).label("step")
    sums = select(step, *(func.sum(totals.c[name]) for name in COUNTS))
    rows = db.execute(sums.where(totals.c.hour >= first, totals.c.hour < end / 3600).group_by("step"))
    return {
        (first + int(number) * step_hours) * 3600: Counter(dict(zip(COUNTS, map(int, counts), strict=True)))
        for number, *counts in rows
    }


def count_decision(db: Connection, row: Mapping[Any, Any], sign: int) -> None:
    """Of a row of `decisions`, as it comes to stand or is undone."""
    review = row["occasion"] == "review"
    amounts = 1, row["action"] == "remove", row["occasion"] == "appeal", review, review * round(row["waited"])
    key = {"day": int(row["at"] // DAY), "moderator": row["moderator"]}
    add_to(db, work, [key | {name: sign * amount for name, amount in zip(WORK, amounts, strict=True)}])


def work_over(db: Connection, start: float, end: float) -> list[Work]:
    """Of the days that begin in the period."""
    sums = select(work.c.moderator, *(func.sum(work.c[name]) for name in WORK)).group_by(work.c.moderator)
    rows = db.execute(sums.where(work.c.day >= start / DAY, work.c.day < end / DAY))
    found = (Work(moderator, *map(int, counts)) for moderator, *counts in rows)
    return sorted((each for each in found if each.decided), key=lambda each: (-each.decided, each.moderator))


def over(db: Connection, start: float, end: float) -> Period:
    """Of the days that begin in the period."""
    keys = tallies.c.language, tallies.c.name
    sums = select(*keys, func.sum(tallies.c["count"])).where(tallies.c.day >= start / DAY, tallies.c.day < end / DAY)
    by_language: dict[str, Counter[str]] = defaultdict(Counter)
    for language, name, count in db.execute(sums.group_by(*keys)):
        if count:
            by_language[language][name] = int(count)
    return Period(sum(by_language.values(), Counter()), dict(by_language))


def first_tally(db: Connection) -> float | None:
    """When `over` begins to count verdicts, which is later than the record if an earlier release began that."""
    day = db.scalar(select(tallies.c.day).where(tallies.c.name.startswith("judged:")).order_by(tallies.c.day).limit(1))
    return None if day is None else float(day * DAY)


def first_hour(db: Connection) -> float | None:
    """When the record begins."""
    hour = db.scalar(select(func.min(totals.c.hour)))
    return None if hour is None else float(hour * 3600)


def _waits(by_minutes: Counter[str], seconds: int) -> Waits:
    limits, decided = sorted(map(int, by_minutes)), by_minutes.total()
    reached = list(accumulate(by_minutes[str(limit)] for limit in limits))
    half, most = (60 * limits[bisect_left(reached, share * decided)] for share in (0.5, 0.9))
    return Waits(decided, seconds / decided, half, most)
