"""Our own protocol: an item in and a verdict out, a site's events in, and a comment's outcome out."""

from typing import Any, Literal

import orjson
from pydantic import BaseModel, Field

from ooc_stream.messages import Item, Verdict, validate
from ooc_stream.messages.event import Event
from ooc_stream.messages.fields import Id, Name, blank_is_absent
from ooc_stream.messages.outcome import Basis, Outcome
from ooc_stream.web.api.exchange import Call, Refusal, Route, require_short
from ooc_stream.web.api.judge import Judge, new_id
from ooc_stream.web.api.keeper import Keeper


class VerdictRequest(Item):
    """A text to judge."""

    id: Id = Field(default_factory=lambda: new_id("item"), description="A new one is made if it is absent.")
    do_not_store: bool | None = Field(None, alias="doNotStore", description="Keeps it out of every topic.")


class VerdictAnswer(Verdict):
    """A verdict, with the action that stands for its text."""

    basis: Basis | None = Field(None, description="As in an outcome. Absent if the action is the verdict's own.")
    by: Literal["model", "person"] | None = Field(None, description="Present if `basis` is.")


class Accepted(BaseModel):
    event_id: str = Field(description="Yours, or a new one. Send it with a repeat, and the event counts once.")


class _Sought(BaseModel):
    id: Id
    task: Name = None


class Verdicts:
    def __init__(self, judge: Judge, keeper: Keeper) -> None:
        self._judge, self._keeper = judge, keeper
        self.routes = [
            Route("/v1/verdicts", "The verdict on an item.", self._answer, VerdictRequest, VerdictAnswer),
            Route("/v1/events", "A decision, an appeal or a report from the site.", self._take, Event, Accepted, 202),
            Route("/v1/outcomes/{id}", "What stands for a comment now.", self._outcome, None, Outcome),
        ]

    @staticmethod
    def error(refusal: Refusal) -> dict[str, Any]:
        return {"code": refusal.code, "message": refusal.message}

    async def _answer(self, call: Call) -> bytes:
        if call.asks("forget"):
            raise Refusal(400, "invalid_request", "This route only judges. To forget an item, run `ooc-stream forget`.")
        fields = call.fields
        require_short(fields.get("text"))
        if "id" in fields and blank_is_absent(fields["id"]) is None:
            del fields["id"]
        item = validate(VerdictRequest, fields)
        judged = await self._judge.judge(call, [item])
        [(trace, basis)] = await self._keeper.settle(call, judged, named="id" in item.model_fields_set)
        if basis == "verdict":
            return Verdict.__pydantic_serializer__.to_json(trace.verdict)
        by: Literal["model", "person"] = "person" if basis == "decision" else "model"
        return VerdictAnswer(**dict(trace.verdict), basis=basis, by=by).model_dump_json().encode()

    async def _take(self, call: Call) -> bytes:
        return orjson.dumps({"event_id": await self._keeper.tell(validate(Event, call.fields))})

    async def _outcome(self, call: Call) -> bytes:
        sought = validate(_Sought, call.fields)
        if not (outcome := await self._keeper.outcome(sought.id, sought.task)):
            cause = "No comment with this id or clientToken has an outcome. One follows its verdict by about a second."
            raise Refusal(404, "unknown_id", cause)
        call.headers["Cache-Control"] = "no-store"
        return outcome.model_dump_json().encode()
