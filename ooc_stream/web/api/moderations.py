"""OpenAI's `/v1/moderations`, as its SDK's `types/moderation.py` describes it."""

from typing import Any, Literal, NotRequired

import orjson
from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from ooc_stream.messages import Action, Item
from ooc_stream.settings.serve import ServeSettings
from ooc_stream.web.api.exchange import Answer, Call, Refusal, Route, require_short
from ooc_stream.web.api.judge import Judge, new_id
from ooc_stream.web.api.keeper import Keeper
from ooc_stream.web.api.scores import OPENAI, Score, Translation

_TYPES = {429: "rate_limit_error", 500: "server_error", 502: "server_error", 503: "server_error"}


class Part(BaseModel):
    type: str = Field(description='Only "text" can be judged.')
    text: str | None = None


class ModerationRequest(BaseModel):
    input: str | list[str] | list[Part] = Field(description="Each string gets a result. Parts get one together.")
    model: str | None = Field(None, max_length=256, description="It is echoed, and chooses nothing.")


class Particulars(TypedDict):
    """What OpenAI's protocol has no place for."""

    id: str
    action: Action | None
    reason: str | None
    unprotected: bool


class Moderation(TypedDict):
    """`categories` and `category_scores` lack what the predictor does not score."""

    flagged: bool
    categories: dict[str, bool]
    category_scores: dict[str, float]
    category_applied_input_types: dict[str, list[Literal["text"]]]
    ooc: NotRequired[Particulars]


class ModerationResponse(TypedDict):
    id: str
    model: str
    results: list[Moderation]


class Moderations:
    def __init__(self, judge: Judge, keeper: Keeper, settings: ServeSettings) -> None:
        self._judge, self._keeper, self._max_batch = judge, keeper, settings.max_batch
        self._translation = Translation(OPENAI, settings.openai, judge.policy, settings.review_score, rest="harassment")
        summary = "Verdicts as OpenAI's moderation endpoint gives them."
        self.routes = [Route("/v1/moderations", summary, self._answer, ModerationRequest, ModerationResponse)]

    @staticmethod
    def error(refusal: Refusal) -> dict[str, Any]:
        kind = _TYPES.get(refusal.status, "invalid_request_error")
        return {"message": refusal.message, "type": kind, "param": None, "code": refusal.code}

    async def _answer(self, call: Call) -> bytes:
        if isinstance(given := call.fields.get("input"), list) and len(given) > self._max_batch:
            raise Refusal(413, "batch_too_large", f"input has {len(given):,} texts; the limit is {self._max_batch:,}.")
        request, name = call.read(ModerationRequest), new_id("modr")
        texts = _texts(request.input)
        # A blank text has nothing to flag, and a guardrail must not fail on an empty message.
        items = {
            index: Item(id=f"{name}-{index}" if len(texts) > 1 else name, text=text)
            for index, text in enumerate(texts)
            if text.strip()
        }
        judged = await self._judge.judge(call, [*items.values()])
        answers = dict(zip(items, await self._keeper.settle(call, judged), strict=True))
        results = [self._result(answers.get(index)) for index in range(len(texts))]
        return orjson.dumps(ModerationResponse(id=name, model=request.model or "ooc-stream", results=results))

    def _result(self, answer: Answer | None) -> Moderation:
        known = self._judge.categories or frozenset()
        scores = self._translation.scores(answer, known) if answer else dict.fromkeys(OPENAI, Score(0.0, False))
        result = Moderation(
            flagged=False,
            categories={name: score.flagged for name, score in scores.items()},
            category_scores={name: score.value for name, score in scores.items()},
            category_applied_input_types={name: ["text"] if answer and name in scores else [] for name in OPENAI},
        )
        if answer:
            verdict = answer.trace.verdict
            result["flagged"] = verdict.action != "allow"
            result["ooc"] = Particulars(
                id=verdict.id, action=verdict.action, reason=verdict.reason, unprotected=verdict.unprotected
            )
        return result


def _texts(given: str | list[str] | list[Part]) -> list[str]:
    entries = [given] if isinstance(given, str) else given
    if not entries:
        raise Refusal(400, "invalid_request", "input is an empty list; give at least one text.")
    texts = [entry for entry in entries if isinstance(entry, str)]
    if parts := [entry for entry in entries if isinstance(entry, Part)]:
        if any(part.type != "text" or part.text is None for part in parts):
            raise Refusal(400, "unsupported_input", 'Only text can be judged: each part needs type "text" and a text.')
        texts = ["\n".join(part.text or "" for part in parts)]
    for text in texts:
        require_short(text)
    return texts
