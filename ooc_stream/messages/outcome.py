"""What a site is told: what to do with a comment now, and why."""

from datetime import datetime
from typing import Any, Literal

from pydantic import AwareDatetime, BaseModel, Field

from ooc_stream.messages.envelope import Action
from ooc_stream.messages.fields import Message
from ooc_stream.messages.statement import Statement

Basis = Literal["verdict", "decision", "edit", "failure", "deadline", "forgotten"]
AppealResult = Literal["upheld", "reversed", "expired"]


class AnsweredAppeal(BaseModel):
    appealed_at: datetime
    deadline: datetime
    result: AppealResult = Field(
        description="The decision was `upheld` or `reversed`, or the appeal `expired` and the decision stays."
    )


class Outcome(Message):
    """One change of a comment's standing. Take its `action` if its `sequence` is the highest that you have seen."""

    id: str
    sequence: int = Field(
        ge=0, lt=2**53, description="It rises with each change of this id, not by one, and needs 64 bits."
    )
    action: Action = Field(description="`review` means that the comment waits for a person; another outcome follows.")
    by: Literal["model", "person"] = Field(description="`model` for all that no person decided.")
    text_hash: str = Field(description="The text that it is about. Empty if the site decided before we had a text.")
    basis: Basis = Field(
        description="A model's `verdict`; a person's `decision`; an `edit` of what a person removed; a `failure` to "
        "judge it; the `deadline`, which passed with nobody deciding; or it was `forgotten` while it waited."
    )
    reason: str | None = Field(None, description="Why the model did not decide, such as `contested`.")
    categories: list[str] = Field(default_factory=list, description="Those that the model flagged.")
    rule: str | None = Field(None, description="The rule that the moderator applied.")
    moderator: str | None = Field(None, description="Who decided. It is for your team, and not for the author.")
    appeal: AnsweredAppeal | None = Field(None, description="The appeal that this outcome answers.")
    statement: Statement | None = Field(
        None, description="What to tell the author: with a removal, its reversal, and the answer to an appeal."
    )
    task: str
    verdict_id: str | None = Field(None, description="The latest verdict on the text.")
    revision: int | None = None
    cause_id: str = Field(description="The verdict, decision or event that made this change.")
    at: AwareDatetime
    metadata: Any = Field(None, description="The item's own, unless it has expired or was forgotten.")
