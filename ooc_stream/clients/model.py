"""The two kinds of call: a request that a language model replies to, and a question that a predictor scores."""

import re
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

from ooc_stream.messages.reasons import Cause
from ooc_stream.policy.actions import Policy
from ooc_stream.policy.task import Task

if TYPE_CHECKING:
    import numpy as np

_HARMLESS = "Reply with the word OK."

Alternatives = tuple[tuple[str, float], ...]
"""The likeliest tokens at one place, with their probabilities."""


class Request(NamedTuple):
    system: str
    user: str
    max_tokens: int
    temperature: float = 0.0
    choices: tuple[str, ...] = ()
    """The answers that the prompt asks for, if it asks for one of a few."""
    weigh: bool = False
    """Whether the probabilities of the choices are wanted."""
    draw: str = ""
    """Tells apart requests with one prompt that must each be sampled anew."""
    template: dict[str, Any] | None = None
    """Arguments for the model's own chat template."""
    in_parts: bool = False
    """Whether the user's message goes as a list of parts, which some chat templates need."""
    examples: tuple[tuple[str, str], ...] = ()
    """Worked examples, which go before the user's message as earlier turns: each a question and its answer."""

    @property
    def messages(self) -> list[dict[str, Any]]:
        turns: list[tuple[str, Any]] = [("system", self.system)] if self.system else []
        for asked, answer in self.examples:
            turns += [("user", asked), ("assistant", answer)]
        turns.append(("user", [{"type": "text", "text": self.user}] if self.in_parts else self.user))
        return [{"role": role, "content": content} for role, content in turns]

    @property
    def prompt(self) -> str:
        """All that the model reads, to measure it by."""
        return "".join([self.system, *map("".join, self.examples), self.user])

    @property
    def key(self) -> tuple[object, ...]:
        return tuple(self)

    @property
    def tokens(self) -> float:
        """A guess at the most that it can use."""
        return len(self.prompt) / 4 + self.max_tokens

    def harmless(self) -> "Request":
        return self._replace(user=_HARMLESS, max_tokens=min(self.max_tokens, 256), choices=(), examples=())


class Reply(NamedTuple):
    text: str = ""
    void: Cause | None = None
    first_tokens: Alternatives = ()
    """The likeliest starts of the answer with their probabilities, where the model gives them."""
    calls: int = 1
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cost: float = 0.0
    later_tokens: tuple[tuple[int, Alternatives], ...] = ()
    """The same for each later token, by where in the text it starts."""
    served: str = ""
    """The model that answered, if the server names another than was asked for, such as a dated snapshot."""

    def after(self, start: int) -> "Reply":
        """The rest of the text, as if the answer began there."""
        begun = [self.first_tokens, *(likeliest for at, likeliest in self.later_tokens if at <= start)]
        known = not start or len(begun) > 1
        return Reply(self.text[start:], self.void, begun[-1] if known else ())

    @property
    def size(self) -> int:
        """About how many bytes it takes to remember."""
        return 2 * len(self.text) + 150 * len(self.first_tokens) * (1 + len(self.later_tokens))


class Question(NamedTuple):
    text: str
    task: Task
    weigh: bool = True
    """Whether a language model is asked for its probabilities, or only for its answer."""
    again: bool = False
    """Whether the last answer about this text was of no use."""
    draw: str = ""
    """Tells apart questions that must each be asked anew."""
    parent: str | None = None
    """The text that this one answers, as context."""
    counted: tuple[str, ...] = ()
    """The categories that the policy names. With none, all count."""
    features: bool = False
    """Whether the predictor's hidden state is wanted, if it has one."""
    languages: tuple[str, ...] = ()
    """The text's ISO 639 codes, if they are known. A classifier that cannot read one gives a void prediction."""
    aside: bool = False
    """Whether this asks only for a second opinion on a text that passes, which is not worth a download."""
    policy: Policy | None = None
    """What the scores are for, so that a predictor may save work where that cannot change the action."""

    @property
    def key(self) -> tuple[object, ...]:
        return self.text, self.task.version, *self[2:-1]

    @property
    def tokens(self) -> float:
        return (len(self.text) + len(self.parent or "")) / 4

    def harmless(self) -> "Question":
        return self._replace(text=_HARMLESS, parent=None, languages=())


class Prediction(NamedTuple):
    scores: dict[str, float] = {}  # noqa: RUF012
    """The probability of each category. A lone probability has the task's positive label as its category."""
    void: Cause | None = None
    label: str | None = None
    """A language model's own answer, which counts where a task has more than two labels."""
    calls: int = 1
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cost: float = 0.0
    features: "np.ndarray | None" = None
    """The mean hidden state over all layers and the text's tokens, from the pass that gave the scores."""
    served: str = ""
    """As a reply's."""

    @classmethod
    def of(cls, scores: dict[str, float] | None, *replies: Reply, label: str | None = None) -> "Prediction":
        """What was read from these replies, and what they cost. With no scores, the last one was of no use."""
        void = None if scores else replies[-1].void or "unreadable"
        spent = zip(
            *((each.calls, each.prompt_tokens, each.completion_tokens, each.cost) for each in replies), strict=True
        )
        calls, read, written, cost = map(sum, spent)
        return cls(scores or {}, void, label, calls, read, written, cost, served=replies[-1].served)

    @property
    def size(self) -> int:
        return 100 * len(self.scores) + (0 if self.features is None else self.features.nbytes)


def served_as(answer: Any, asked: str | None) -> str:
    """The model that a server's answer names, unless it is the one asked for or looks like no name."""
    name = answer.get("model")
    return name if isinstance(name, str) and name != asked and re.fullmatch(r"[\w.:/@+-]{1,200}", name) else ""


Q = TypeVar("Q", Request, Question)
A = TypeVar("A", Reply, Prediction)


class Model(Protocol):
    name: str

    async def complete(self, request: Request) -> Reply:
        """Waits out outages. Raises `ItemFailed` if this request keeps failing while others pass."""
        ...
