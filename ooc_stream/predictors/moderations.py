"""A server's `/moderations` endpoint as the predictor."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ooc_stream.clients.failures import Failure, TurnedAway
from ooc_stream.clients.model import Prediction, Question, served_as
from ooc_stream.errors import ItemFailed
from ooc_stream.predictors.classifier import Classifier
from ooc_stream.predictors.labels import harms, is_about_abuse
from ooc_stream.settings.model import ModelSettings

if TYPE_CHECKING:
    from ooc_stream.clients.endpoint import Endpoint

_FLAGGED, _PASSED = 0.5, 0.49
_TOPICS = frozenset({"health", "financial", "law", "pii"})
"""Mistral flags advice and personal details, which are no abuse."""


class Moderations(Classifier):
    remote = True

    def __init__(self, settings: ModelSettings, connect: Callable[[], "Endpoint"]) -> None:
        self._settings, self._endpoint = settings, connect()

    async def send(self, question: Question) -> Prediction:
        settings = self._settings
        body = {"input": question.text} | ({"model": settings.name} if settings.name else {}) | settings.extra_body
        try:
            answer = await self._endpoint.post("/moderations", body)
            scores = (result := answer["results"][0])["category_scores"]
            if missing := [name for name in settings.moderation_categories if name not in scores]:
                raise Failure(f"the endpoint scores no category {missing[0]!r}", "correct moderation_categories")
            chosen = settings.moderation_categories or scores
            found = {name: float(scores[name]) for name in chosen if scores[name] is not None}
            if not found or not all(0 <= score <= 1 for score in found.values()):
                raise ValueError
            found = _as_decided(found, result, has_thresholds=bool(question.counted))
        except TurnedAway as refusal:
            raise ItemFailed(f"the classifier turned the text away ({refusal.void})") from None
        except (LookupError, TypeError, ValueError, AttributeError):
            raise self._endpoint.not_an_answer() from None
        named = [*question.counted, *settings.moderation_categories]
        if not named and is_about_abuse(question.task):
            found = {name: score for name, score in found.items() if name not in _TOPICS}
        return Prediction(harms(found, named), served=served_as(answer, settings.name))


def _as_decided(scores: dict[str, float], result: Any, has_thresholds: bool) -> dict[str, float]:
    """A provider's scores are no probabilities: it has its own threshold for each category, and says what it flags.

    So a flagged category scores at least 0.5. One that it passes scores less, unless the user has set thresholds.
    """
    flags = dict(result.get("categories") or {})
    given = {name: score for name, score in result["category_scores"].items() if score is not None}
    if result.get("flagged") is True and not any(map(flags.get, given)):
        flags[max(given, key=given.__getitem__)] = True
    decided = dict(scores)
    for name, score in scores.items():
        if flags.get(name) is True:
            decided[name] = max(score, _FLAGGED)
        elif flags.get(name) is False and score >= _FLAGGED and not has_thresholds:
            decided[name] = _PASSED
    return decided
