"""What one comment's history adds to the period report.

The record keeps the difference between a history's tally before and after each new fact. So an undone decision takes
back all that it had added, and the sums hold no id and outlast `forget`.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from ooc_stream.standing.facts import (
    Appealed,
    AppealLapsed,
    Decided,
    Reported,
    ReportsLapsed,
    ReviewLapsed,
    Undone,
)
from ooc_stream.standing.fold import Standing

DAY = 86400
NO_LANGUAGE = "und"

_MINUTES = (1, 5, 15, 30, 60, 120, 240, 480, 1440, 2 * 1440, 4 * 1440, 7 * 1440, 14 * 1440, 30 * 1440, 3650 * 1440)
"""A wait is counted under the first of these that it does not exceed."""

_Counts = Iterator[tuple[str, int]]


def tally(steps: Sequence[Standing]) -> Counter[tuple[int, str, str]]:
    """By day, language and name. A name is a kind and a detail, such as `appeal:reversed`.

    The record adds `judged:ACTION` itself, for the first verdict on each text.
    """
    undone = {step.cause.decision_id for step in steps if isinstance(step.cause, Undone)}
    counts = Counter[tuple[int, str, str]]()
    for before, step in zip([None, *steps], steps, strict=False):
        if step.cause.id not in undone:
            language = (step.verdict and step.verdict.language) or NO_LANGUAGE
            for name, count in _counts(before, step):
                counts[int(step.cause.at // DAY), language, name] += count
    return counts


def _counts(before: Standing | None, step: Standing) -> _Counts:
    match step.cause:
        case Reported():
            yield "report:received", step.reports - (before.reports if before else 0)
        case Appealed() if not (before and before.appeal):
            yield "appeal:received", 1
        case Decided() if step.cause == step.decision:
            yield from _of_decision(before, step, step.cause)
        case ReviewLapsed() if before and before.undecided and not step.undecided:
            yield "review:expired", 1
        case AppealLapsed() if before and before.appeal:
            yield "appeal:expired", 1
        case ReportsLapsed() if before and before.reports:
            yield "report:expired", 1


def _of_decision(before: Standing | None, step: Standing, decision: Decided) -> _Counts:
    # To keep a comment down, as on an appeal, is no second removal.
    if decision.action == "remove" and not (before and before.decision and before.action == "remove"):
        yield f"rule:{decision.rule or ''}", 1
    if not before:
        return
    if before.undecided:
        yield from _wait("review", decision.at - before.since)
    elif before.action not in ("review", decision.action):
        yield f"reversed:{before.by}", 1
    if before.appeal and step.answered:
        yield f"appeal:{step.answered.result}", 1
        yield from _wait("appeal", decision.at - before.appeal.filed.at)
    if before.reports_since:
        yield f"report:{decision.action}", 1
        yield from _wait("report", decision.at - before.reports_since)
    if before.basis == "verdict" and before.action != "review":
        yield f"{'checked' if decision.blind else 'questioned'}:{before.action} {decision.action}", 1


def _wait(kind: str, seconds: float) -> _Counts:
    yield f"minutes {kind}:{next((limit for limit in _MINUTES if seconds <= 60 * limit), _MINUTES[-1])}", 1
    yield f"seconds:{kind}", round(max(seconds, 0))
