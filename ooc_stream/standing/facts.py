"""The facts of a comment's history. Times are seconds since 1970, and each fact's `id` names it for good."""

import uuid
from typing import NamedTuple

from ooc_stream.messages import Action, Verdict, text_hash
from ooc_stream.messages.event import Event
from ooc_stream.messages.reasons import Review

FAILURE = "dead-letter-"
"""Begins the `verdict_id` of what stands in for a verdict, when a text could not be judged."""


class Judged(NamedTuple):
    """A verdict on a first text or an edit, a rejudgement, or a failure to judge."""

    id: str
    at: float
    action: Action
    verdict: Verdict

    @property
    def failed(self) -> bool:
        return self.id.startswith(FAILURE)


class Decided(NamedTuple):
    id: str
    at: float
    action: Action
    moderator: str | None
    text_hash: str = ""
    """Empty for whichever text is the comment's latest."""
    rule: str | None = None
    on_site: bool = False
    """It was made in the site's own tools, which may know a text that we do not."""
    blind: bool = False
    """It was a spot check, served in its turn."""


class Undone(NamedTuple):
    id: str
    at: float
    decision_id: str


class Appealed(NamedTuple):
    id: str
    at: float
    deadline: float
    words: str | None = None


class Reported(NamedTuple):
    id: str
    at: float
    reports: int = 1
    """Of a run of them, which has the first one's id and time."""


class ReviewLapsed(NamedTuple):
    """Nobody decided on a text in time."""

    id: str
    at: float
    text_hash: str
    action: Action | None
    """What the team had chosen for that case, if anything."""


class AppealLapsed(NamedTuple):
    id: str
    at: float


class ReportsLapsed(NamedTuple):
    id: str
    at: float


Fact = Judged | Decided | Undone | Appealed | Reported | ReviewLapsed | AppealLapsed | ReportsLapsed


def findings(verdict: Verdict) -> list[str]:
    """What the model held against a text: its categories, or else its label.

    A cry for help is no offence. Scores in a language that the model cannot read are a guess, unless that language is
    only a part of an English text.
    """
    guessed = verdict.reason == Review.LANGUAGE and verdict.language != "en"
    if guessed or verdict.reason == Review.SELF_HARM or verdict.action == "allow":
        return []
    return verdict.flagged_categories or [label for label in [verdict.prediction] if label]


def id_of(event: Event) -> str:
    """The id of the fact that it becomes. A repeat gets the same, if the site has named it."""
    return text_hash(repr((event.id, event.kind, event.event_id or uuid.uuid4().hex)))
