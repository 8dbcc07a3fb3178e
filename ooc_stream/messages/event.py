"""What a site tells of a comment: a decision made in its own tools, an appeal, or a user's report."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from ooc_stream.messages.fields import Id, Message, Name, blank_is_absent, tidy

MAX_EVENT_CHARS = 10_000


def _word(value: Any) -> Any:
    return tidy(value) if isinstance(value, str) else value


_Optional = Annotated[Id | None, BeforeValidator(blank_is_absent)]


class Event(Message):
    """Something that a person did on the site. It may come before the comment's verdict."""

    id: Id = Field(description="The comment's id, or the `clientToken` of its request to Perspective's route.")
    kind: Annotated[Literal["decision", "appeal", "report"], BeforeValidator(_word)]
    action: Annotated[Literal["allow", "remove"] | None, BeforeValidator(_word)] = Field(
        None, description="What the moderator decided. A decision needs it."
    )
    moderator: _Optional = Field(None, description="Who decided. An appeal goes to someone else, where it can.")
    rule: _Optional = Field(None, description="The rule that the moderator applied, by its key under `[letters]`.")
    text: str | None = Field(
        None, max_length=MAX_EVENT_CHARS, description="The words of whoever appeals or reports; not the comment."
    )
    text_hash: Annotated[
        Annotated[str, Field(pattern="^[0-9a-f]{32}$")] | None, BeforeValidator(lambda value: _word(value) or None)
    ] = Field(None, description="The text that was decided on; the comment's latest if absent.")
    task: Name = Field(None, description="Needed only if the comment was judged in several tasks.")
    event_id: _Optional = Field(None, description="Your name for this event. A repeat of it counts once.")

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.kind == "decision" and not self.action:
            raise ValueError("a decision needs `action`, which is `allow` or `remove`")
        return self
