"""A comment's history as the pages tell it. It only puts standings into words, and works none out."""

from typing import NamedTuple

from ooc_stream.messages import Action, Trace
from ooc_stream.records.history import Act, Comment
from ooc_stream.reports.words import counted
from ooc_stream.standing.facts import (
    Appealed,
    AppealLapsed,
    Decided,
    Judged,
    Reported,
    ReportsLapsed,
    ReviewLapsed,
    Undone,
)
from ooc_stream.standing.fold import Standing
from ooc_stream.standing.outcomes import untold

_MOST_LINES = 50
_MOST_EARLIER = 10
_MOST_ADDED = 5
_OCCASIONS = {"review": "in review", "sample": "in a spot check", "appeal": "on a second look"}


class Line(NamedTuple):
    step: Standing
    action: Action | None
    """What the fact itself said, which need not be what stood after it."""
    words: str
    decision: Decided | None = None
    act: Act | None = None
    """If it was decided in this console."""


def lines(comment: Comment) -> list[Line]:
    """One for each of the latest facts, the oldest first."""
    pairs = list(zip([None, *comment.steps], comment.steps, strict=False))
    return [_line(comment, before, step) for before, step in pairs[-_MOST_LINES:]]


def earlier_decisions(comment: Comment) -> list[Standing]:
    """The latest of those that no longer stand, the newest first. An author may appeal against any of them."""
    told = [step for _, step in untold(comment.item, comment.task, comment.steps, None)]
    return [step for step in reversed(told[:-1]) if step.action != "review"][:_MOST_EARLIER]


def removed_wording(comment: Comment) -> Standing | None:
    """The last removal of another text than the present one."""
    present = comment.standing.text_hash
    last_of_each = {step.text_hash: step for step in comment.steps if step.text_hash != present}.values()
    return max((step for step in last_of_each if step.action == "remove"), key=lambda step: step.since, default=None)


def words_added(comment: Comment, first: Appealed) -> list[str]:
    """Of the latest appeals that joined this one."""
    joined = (step.cause for step in comment.steps if step.appeal and step.appeal.filed == first)
    words = dict.fromkeys(each.words for each in joined if isinstance(each, Appealed))
    return [each for each in words if each and each != first.words][-_MOST_ADDED:]


def trace_of(comment: Comment, text_hash: str) -> Trace | None:
    return next((case.trace for case in comment.cases if case.trace and case.verdict.text_hash == text_hash), None)


def _line(comment: Comment, before: Standing | None, step: Standing) -> Line:
    match fact := step.cause:
        case Judged():
            return _verdict_line(fact, before, step)
        case Decided():
            act = next((act for act in comment.acts if act.decision.decision_id == fact.id), None)
            words = [_OCCASIONS[act.decision.occasion] if act and not fact.on_site else "in the site's own tools"]
            if step.decision != fact:
                words.append("on another wording")
            elif before and before.appeal and step.answered:
                words = [f"on appeal: the decision is {step.answered.result}"]
            return Line(step, fact.action, ", ".join(words), fact, None if fact.on_site else act)
        case Undone():
            return Line(step, None, "A decision was undone")
        case Appealed():
            return Line(step, None, "The author appealed" + " again" * bool(before and before.appeal))
        case Reported():
            return Line(step, None, f"Users sent {counted(fact.reports, 'report')}")
        case ReviewLapsed() if step.basis == "deadline":
            return Line(step, step.action, "when the time for a review ran out")
        case ReviewLapsed():
            return Line(step, None, "The time for a review ran out, and that changed nothing")
        case AppealLapsed():
            return Line(step, None, "Nobody answered the appeal in time, so the decision stays")
        case ReportsLapsed():
            return Line(step, None, "Nobody decided on the reports in time")


def _verdict_line(fact: Judged, before: Standing | None, step: Standing) -> Line:
    if fact.failed:
        return Line(step, None, "It could not be judged")
    if step.judged != fact:
        return Line(step, None, "A verdict on an older wording came late, and changed nothing")
    edited = before and before.text_hash not in ("", step.text_hash)
    when = "after an edit" if edited else "when it was judged again" if before and before.judged else ""
    if step.basis == "verdict":
        return Line(step, fact.action, f"automatically{', ' * bool(when)}{when}")
    stands = {"decision": "a person's decision stands", "edit": "a person must see it first"}
    advice = f"The model would {fact.action} it {when}".strip()
    return Line(step, None, f"{advice}, but {stands.get(step.basis, 'the time for a review is over')}")
