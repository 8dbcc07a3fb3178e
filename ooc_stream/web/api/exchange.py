"""What every protocol is given and gives back: a call, and an answer or a refusal."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

from ooc_stream.messages import Label, Trace
from ooc_stream.messages.fields import MAX_TEXT_CHARS, describe
from ooc_stream.messages.outcome import Basis

M = TypeVar("M", bound=BaseModel)

_BOOLEAN: TypeAdapter[bool | None] = TypeAdapter(bool | None)


class Refusal(Exception):
    """Each protocol gives it its own shape. The message holds no text and no key."""

    def __init__(self, status: int, code: str, message: str) -> None:
        self.status, self.code, self.message = status, code, message


class Reply(NamedTuple):
    status: int
    body: bytes
    headers: dict[str, str]


class Judged(NamedTuple):
    trace: Trace
    labels: list[Label]
    """What the item told the auditor."""


class Answer(NamedTuple):
    trace: Trace
    """Its verdict has the action that stands."""
    basis: Basis = "verdict"


@dataclass(slots=True)
class Allowance:
    """The time that a request has been given, and how its texts have fared."""

    due: float
    """On the monotonic clock."""
    bulky: bool
    window: asyncio.Semaphore
    """Lets its texts into the pipeline a few at a time."""
    in_time: int = 0
    late: bool = False


@dataclass(slots=True)
class Call:
    fields: dict[str, Any]
    client: Hashable
    """Those who have the same key and address are one client."""
    allowance: Allowance | None = None
    answers: list[Answer] = field(default_factory=list)
    headers: dict[str, str] = field(default_factory=dict)
    """For the answer."""
    private: bool = field(init=False)
    """Whether nothing of it may be stored."""

    def __post_init__(self) -> None:
        self.private = self.asks("doNotStore")

    def asks(self, name: str) -> bool:
        """Under any spelling of the field, since to overlook one would store what must not be stored."""
        wanted = name.lower()
        given = [value for key, value in self.fields.items() if key.strip().replace("_", "").lower() == wanted]
        try:
            return any(map(_BOOLEAN.validate_python, given))
        except ValidationError:
            raise Refusal(400, "invalid_request", f"{name} must be true or false.") from None

    def read(self, kind: type[M]) -> M:
        try:
            return kind.model_validate(self.fields)
        except ValidationError as error:
            raise Refusal(400, "invalid_request", describe(error, keys=False)) from None


class Route(NamedTuple):
    path: str
    summary: str
    answer: Callable[[Call], Awaitable[bytes]]
    request: Any
    response: Any
    """The two bodies' types, for the documents. A route with no request is a GET, whose fields are in its URL."""
    status: int = 200


def require_short(text: object) -> None:
    if isinstance(text, str) and len(text) > MAX_TEXT_CHARS:
        raise Refusal(413, "text_too_long", f"The text has {len(text):,} characters; the limit is {MAX_TEXT_CHARS:,}.")
