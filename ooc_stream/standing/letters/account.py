"""The facts that a letter rests on, as a standing gives them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from ooc_stream.messages import Action, Verdict
from ooc_stream.standing.facts import findings
from ooc_stream.standing.fold import Standing


@dataclass(frozen=True, kw_only=True)
class Account:
    """What the history says of one text of a comment. Times are in seconds."""

    id: str
    language: str | None
    written_at: float | None
    """When this text first came, which a rejudgement does not move. None if only the site has seen it."""
    action: Action
    decided_at: float
    by: Literal["model", "person", "deadline", "edit"]
    """`edit` is for a text that is held because a person removed an earlier one."""
    model_action: Action | None
    """None if the model could not judge it."""
    reason: str | None = None
    categories: Collection[str] = ()
    """Those that the model flagged."""
    same_for_all_groups: bool = False
    rule: str | None = None
    """The one that the moderator gave."""
    reported: bool = False
    replaces: Action | None = None
    """What had been decided on this text before, if that was different."""
    appeal: Literal["open", "upheld", "reversed", "expired"] | None = None
    appeal_until: float | None = None
    edited_since: bool = False


def account_of(standing: Standing, item: str, appeal_until: float | None, steps: Sequence[Standing] = ()) -> Account:
    """`steps` are the comment's whole history, where the letter is not written as the standing comes about."""
    decision = standing.decision
    # A rejudgement is no part of how a person came to decide before it.
    judged = next((step.judged for step in steps if step.cause == decision), None) or standing.judged
    verdict = judged.verdict if judged else None
    by: Literal["model", "person", "deadline", "edit"] = "person" if decision else "model"
    if standing.basis == "deadline" or standing.basis == "edit":
        by = standing.basis
    return Account(
        id=item,
        language=verdict.language if verdict else None,
        written_at=standing.written_at if judged else None,
        action=standing.action,
        decided_at=decision.at if decision else standing.since,
        by=by,
        model_action=judged.action if judged and not judged.failed else None,
        reason=verdict.reason if verdict else None,
        categories=findings(verdict) if verdict else (),
        same_for_all_groups=bool(verdict and same_for_all_groups(verdict)),
        rule=decision.rule if decision else None,
        reported=standing.reported,
        replaces=standing.replaces,
        appeal=_appeal(standing),
        appeal_until=appeal_until,
        edited_since=bool(steps) and steps[-1].written_at != standing.written_at,
    )


def same_for_all_groups(verdict: Verdict) -> bool:
    """Whether other groups were really tried, and every one got the answer that the text itself got."""
    swapped = [vote for vote in verdict.votes if vote.contexts and vote.prediction]
    given = {(vote.prediction, vote.action) for vote in swapped}
    given |= {(verdict.baseline, verdict.baseline_action)} if verdict.baseline else set()
    return bool(swapped) and len(given) == 1


def _appeal(standing: Standing) -> Literal["open", "upheld", "reversed", "expired"] | None:
    if standing.appeal:
        return "open"
    answered = standing.answered
    # Where the comment was only waiting, there was no decision to keep or to change, and the first can be appealed.
    return answered.result if answered and (answered.against != "review" or answered.result == "expired") else None
