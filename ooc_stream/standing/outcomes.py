"""Which standings a site is told of, and in what message."""

from collections.abc import Sequence
from datetime import UTC, datetime

from ooc_stream.messages.outcome import AnsweredAppeal, Outcome
from ooc_stream.standing.fold import Standing


def outcome_of(item: str, task: str, standing: Standing) -> Outcome | None:
    """Without its sequence, statement and metadata. None for a comment of which there is nothing to tell."""
    if standing.basis == "unjudged":
        return None
    verdict, decision, appeal = standing.verdict, standing.decision, None
    if (answered := standing.answered) and answered.result:
        times = {"appealed_at": _time(answered.filed.at), "deadline": _time(answered.filed.deadline)}
        appeal = AnsweredAppeal(**times, result=answered.result)
    return Outcome(
        id=item,
        sequence=0,
        action=standing.action,
        by=standing.by,
        text_hash=standing.text_hash,
        basis=standing.basis,
        reason=verdict.reason if verdict else None,
        categories=verdict.flagged_categories if verdict else [],
        rule=decision.rule if decision else None,
        moderator=decision.moderator if decision else None,
        appeal=appeal,
        task=task,
        verdict_id=verdict.verdict_id if verdict and standing.judged and not standing.judged.failed else None,
        revision=verdict.revision if verdict else None,
        cause_id=standing.cause.id,
        at=_time(standing.cause.at),
    )


def is_news(told: Outcome | None, outcome: Outcome) -> bool:
    """A site that sends each outcome back as its own decision must not set off another, so a rule left out is none."""
    return (
        told is None
        or (told.action, told.basis, told.text_hash) != (outcome.action, outcome.basis, outcome.text_hash)
        or outcome.rule not in (None, told.rule)
        or outcome.appeal not in (None, told.appeal)
    )


def untold(item: str, task: str, steps: Sequence[Standing], told: Outcome | None) -> list[tuple[Outcome, Standing]]:
    """The changes since the last outcome, in order.

    A fact may reach the record late, or expire, and so rewrite the steps before that outcome. Those are not told again,
    but the present standing always is if it differs.
    """
    causes = [step.cause.id for step in steps]
    if told and told.cause_id not in causes and _knows_more(told, steps[-1]):
        return []
    start = 0 if not told else causes.index(told.cause_id) + 1 if told.cause_id in causes else len(steps)
    news = []
    for step in steps[min(start, len(steps) - 1) :]:
        if (outcome := outcome_of(item, task, step)) and is_news(told, outcome):
            news.append((told := outcome, step))
    return news


def closing(told: Outcome, now: float) -> Outcome | None:
    """Ends the wait of a comment that was forgotten. Nobody can read it any more, so it stays down."""
    ended = {"action": "remove", "basis": "forgotten", "cause_id": f"forgotten-{told.sequence}", "at": _time(now)}
    kept = told.model_dump(include={"id", "sequence", "by", "text_hash", "task", "revision"})
    return Outcome.model_validate(kept | ended) if told.action == "review" else None


def _knows_more(told: Outcome, standing: Standing) -> bool:
    """Of an outcome whose cause this history lacks, since another record told it or this one was rebuilt."""
    overruled = told.by == "person" != standing.by and told.text_hash == standing.text_hash
    return overruled or (told.basis != "forgotten" and told.at > _time(standing.cause.at))


def _time(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
