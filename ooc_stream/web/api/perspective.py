"""Perspective's protocol, with its own wording for errors, since clients match on it.

The source is `2-api/methods.md` and `limits.md` in https://github.com/conversationai/perspectiveapi. An answer's body
has no field of our own, as some clients refuse those that they do not know.
"""

from collections.abc import Collection
from typing import Annotated, Any, NotRequired

import orjson
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel
from typing_extensions import TypedDict

from ooc_stream.messages import Item, text_hash
from ooc_stream.messages.event import Event
from ooc_stream.messages.fields import MAX_TEXT_CHARS
from ooc_stream.messages.tokens import id_for
from ooc_stream.settings.model import BUILTIN
from ooc_stream.settings.serve import ServeSettings
from ooc_stream.web.api import spans
from ooc_stream.web.api.exchange import Answer, Call, Refusal, Route
from ooc_stream.web.api.judge import Judge, new_id
from ooc_stream.web.api.keeper import Keeper
from ooc_stream.web.api.scores import PERSPECTIVE, PERSPECTIVE_FROM_BUILT_IN, Translation

_STATUSES = {
    403: "PERMISSION_DENIED", 404: "NOT_FOUND", 408: "DEADLINE_EXCEEDED", 429: "RESOURCE_EXHAUSTED", 500: "INTERNAL",
    502: "INTERNAL", 503: "UNAVAILABLE",
}  # fmt: skip
_KEY_STATUSES = {"missing_api_key": 403, "invalid_api_key": 400}
_ERROR = "type.googleapis.com/google.commentanalyzer.v1alpha1.Error"
_MOST_SPANS = 32

_Token = Annotated[str, Field(max_length=1024)]


class _Proto(BaseModel):
    """Google's JSON may spell a name either way, and takes null for a field that is absent."""

    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, fields: Any) -> Any:
        if isinstance(fields, dict):
            return {name: value for name, value in fields.items() if value is not None}
        return {} if fields is None else fields


class TextEntry(_Proto):
    text: str = ""


class ArticleAndParentComment(_Proto):
    parent_comment: TextEntry = TextEntry()


class Context(_Proto):
    entries: list[TextEntry] = Field([], max_length=1000)
    article_and_parent_comment: ArticleAndParentComment = ArticleAndParentComment()


class _AboutComment(_Proto):
    comment: TextEntry = TextEntry()
    languages: Annotated[
        list[_Token], Field(max_length=64), BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
    ] = []
    client_token: _Token = ""
    community_id: _Token = ""

    def item(self, item_id: str | None = None, **fields: Any) -> Item:
        """Without an id, the token and the text make one."""
        if not (text := self.comment.text).strip():
            raise Refusal(400, "COMMENT_EMPTY", "Comment must be non-empty.")
        if len(text) > MAX_TEXT_CHARS:
            raise Refusal(400, "COMMENT_TOO_LONG", f"Comment text too long. It may have {MAX_TEXT_CHARS:,} characters.")
        known = {"clientToken": self.client_token, "communityId": self.community_id}
        metadata = {name: value for name, value in known.items() if value}
        item_id = item_id or id_for(self.client_token, text)
        return Item(id=item_id, text=text, metadata=metadata or None, **fields)


class AttributeParameters(_Proto):
    score_type: _Token = "PROBABILITY"
    score_threshold: float = 0.0


class AnalyzeCommentRequest(_AboutComment):
    requested_attributes: dict[_Token, AttributeParameters] = Field({}, max_length=100)
    context: Context = Field(Context(), description="The parent comment, or else the last entry, is the item's parent.")
    do_not_store: bool = Field(False, description="Keeps the comment and its verdict out of every topic.")
    drop_unsupported_attributes: bool = False
    span_annotations: bool = Field(False, description="Scores each sentence too.")


class SuggestedValue(_Proto):
    value: float = Field(0.0, ge=0, le=1)


class SuggestedScores(_Proto):
    summary_score: SuggestedValue | None = None


class SuggestCommentScoreRequest(_AboutComment):
    attribute_scores: dict[_Token, SuggestedScores] = Field({}, max_length=100)


class Score(TypedDict):
    value: float
    type: str


class SpanScore(TypedDict):
    begin: int
    end: int
    score: Score


class AttributeScores(TypedDict):
    summaryScore: Score
    spanScores: list[SpanScore]


class AnalyzeCommentResponse(TypedDict):
    attributeScores: dict[str, AttributeScores]
    languages: list[str]
    detectedLanguages: list[str]
    clientToken: NotRequired[str]


class SuggestCommentScoreResponse(TypedDict):
    clientToken: NotRequired[str]


class Perspective:
    def __init__(self, judge: Judge, keeper: Keeper, settings: ServeSettings) -> None:
        self._judge, self._keeper = judge, keeper
        # An attribute with no score is an error, on which Coral publishes the comment.
        usual = PERSPECTIVE_FROM_BUILT_IN if judge.classifier == BUILTIN else PERSPECTIVE
        self._translation = Translation(usual, settings.perspective, judge.policy, settings.review_score, complete=True)
        analyze = "A comment's scores, as Perspective gives them.", self._analyze
        suggest = "A moderator's decision on a comment.", self._suggest
        self.routes = [
            Route("/v1alpha1/comments:analyze", *analyze, AnalyzeCommentRequest, AnalyzeCommentResponse),
            Route("/v1alpha1/comments:suggestscore", *suggest, SuggestCommentScoreRequest, SuggestCommentScoreResponse),
        ]

    @staticmethod
    def error(refusal: Refusal) -> dict[str, Any]:
        refusal.status = status = _KEY_STATUSES.get(refusal.code, refusal.status)
        error = {"code": status, "message": refusal.message, "status": _STATUSES.get(status, "INVALID_ARGUMENT")}
        detail = {"@type": _ERROR, "errorType": refusal.code if refusal.code.isupper() else "INVALID_REQUEST"}
        return error | ({"details": [detail]} if status == 400 else {})

    async def _analyze(self, call: Call) -> bytes:
        request = call.read(AnalyzeCommentRequest)
        item = request.item(None if request.client_token else new_id("comment"), parent=_parent(request.context))
        _require_probabilities(request)
        if self._judge.categories:
            self._require_attributes(request, self._translation.sources(self._judge.categories))
        parts = spans.sentences(item.text, _MOST_SPANS) if request.span_annotations else [spans.whole(item.text)]
        sentences = [Item(id=item.id, text=part.text) for part in parts] if len(parts) > 1 else []
        # Coral stops waiting after one deadline however long the comment is, and then publishes it.
        whole, *others = await self._judge.judge(call, [item, *sentences], one_deadline=not sentences)
        self._require_attributes(request, self._scores(Answer(whole.trace)))
        [answer] = await self._keeper.settle(call, [whole], named=bool(request.client_token))
        scores = self._scores(answer)
        by_part = [self._scores(Answer(each.trace)) for each in others] or [scores]
        detected = [answer.trace.verdict.language or "und"]
        response = AnalyzeCommentResponse(
            attributeScores={}, languages=request.languages or detected, detectedLanguages=detected
        )
        for name, asked in request.requested_attributes.items():
            if (own := self._attribute(name, scores)) in scores and scores[own] >= asked.score_threshold:
                response["attributeScores"][name] = AttributeScores(
                    summaryScore=_probability(scores[own]),
                    spanScores=[
                        SpanScore(begin=part.begin, end=part.end, score=_probability(found[own]))
                        for part, found in zip(parts, by_part, strict=True)
                        if own in found
                    ],
                )
        if request.client_token:
            response["clientToken"] = request.client_token
        return orjson.dumps(response)

    async def _suggest(self, call: Call) -> bytes:
        """The comment may be one that we have not seen, so it is judged too."""
        request, task = call.read(SuggestCommentScoreRequest), self._judge.task
        if not request.attribute_scores:
            raise Refusal(400, "invalid_request", "Missing attribute_scores.")
        removed = _is_removed(request)
        item = request.item(label=task.positive if removed else task.negative)
        if removed is not None and self._keeper.records(call):
            # First, so that the decision is kept even if the predictor fails.
            decided = {"action": "remove" if removed else "allow", "text_hash": text_hash(item.text)}
            await self._keeper.tell(Event.model_validate({"id": item.id, "kind": "decision"} | decided))
            [judged] = await self._judge.judge(call, [item])
            for label in judged.labels:
                # Sites send what their moderators found in a queue, which is no fair sample for the audit.
                label.from_queue = "worst_first"
            await self._keeper.settle(call, [judged], named=True)
        return orjson.dumps({"clientToken": request.client_token} if request.client_token else {})

    def _scores(self, answer: Answer) -> dict[str, float]:
        scores = self._translation.scores(answer, self._judge.categories or frozenset())
        return {name: score.value for name, score in scores.items()}

    def _require_attributes(self, request: AnalyzeCommentRequest, scored: Collection[str]) -> None:
        for name in () if request.drop_unsupported_attributes else request.requested_attributes:
            if self._attribute(name, scored) not in scored:
                cure = f"This server scores {', '.join(scored)}; others can be set under [serve.perspective]."
                raise Refusal(400, "invalid_request", f"Unknown requested attribute: {name[:64]}. {cure}")

    @staticmethod
    def _attribute(name: str, scored: Collection[str]) -> str:
        """Perspective had versions of an attribute, such as `TOXICITY@6` and `INSULT_EXPERIMENTAL`."""
        return name if name in scored else name.partition("@")[0].removesuffix("_EXPERIMENTAL")


def _probability(value: float) -> Score:
    return Score(value=value, type="PROBABILITY")


def _require_probabilities(request: AnalyzeCommentRequest) -> None:
    if not request.requested_attributes:
        raise Refusal(400, "NO_REQUESTED_ATTRIBUTES", "Missing requested_attributes")
    for name, asked in request.requested_attributes.items():
        if asked.score_type not in ("PROBABILITY", "SCORE_TYPE_UNSPECIFIED"):
            wording = f"Requested score type {asked.score_type[:64]} is not supported by attribute {name[:64]}"
            raise Refusal(400, "invalid_request", wording)


def _is_removed(request: SuggestCommentScoreRequest) -> bool | None:
    """None if it tells of no decision. Coral names the decision in place of an attribute, with a score of 1."""
    given = {
        name: own.summary_score.value >= 0.5 for name, own in request.attribute_scores.items() if own.summary_score
    }
    if given.get("DELETED") or given.get("APPROVED"):
        return given.get("DELETED", False)
    return given.get("TOXICITY")


def _parent(context: Context) -> str | None:
    """An entry may be a whole article, which is no reason to leave the comment unjudged."""
    text = context.article_and_parent_comment.parent_comment.text or (context.entries or [TextEntry()])[-1].text
    return text if len(text) <= MAX_TEXT_CHARS else None
