"""What the console publishes: a moderator's decision."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from ooc_stream.messages.envelope import Action
from ooc_stream.messages.fields import Id, Message

Occasion = Literal["review", "sample", "appeal", "undo"]


class Decision(Message):
    """A person's decision on one verdict. Take its `action` if `verdict_id` is the latest that you have for the id."""

    id: Id
    decision_id: Id
    task: Id
    verdict_id: Id
    text_hash: str
    revision: int | None = None
    action: Action = Field(description="`allow` or `remove`. An undo gives what stood before, which may be `review`.")
    label: str | None = Field(None, description="The task's label that the moderator chose.")
    rule: str | None = Field(None, description="The team's rule that the moderator applied.")
    moderator: Id
    occasion: Occasion = Field(description="From the queue as a `review` or an audit `sample`, an `appeal`, an `undo`.")
    undoes: str | None = Field(None, description="The `decision_id` that this takes back.")
    superseded: bool = Field(False, description="The id has had a later verdict, so this is not to be acted on.")
    decided_at: datetime
    metadata: Any = Field(None, description="The item's own, unless it has expired or was forgotten.")
