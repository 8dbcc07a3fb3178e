"""Gives one answer for one text of an id, lets people's decisions stand, and has each answer recorded.

A comment's history is the record's, followed by what this process has lately answered and been told, which the record
may not have yet. Nothing is awaited between reading that memory and adding to it, so requests that overlap agree.
A request that cannot be recorded, or checked against a record that exists, is refused.
"""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from cachetools import TTLCache

from ooc_stream.messages import Label, Place, Trace, Verdict
from ooc_stream.messages.event import Event
from ooc_stream.messages.outcome import Outcome
from ooc_stream.messages.place import Sighting
from ooc_stream.method.recipe import Recipe
from ooc_stream.standing import facts
from ooc_stream.standing.facts import Decided, Fact
from ooc_stream.standing.fold import standing_of
from ooc_stream.web.api.exchange import Answer, Call, Judged, Refusal
from ooc_stream.web.api.judge import new_id

if TYPE_CHECKING:
    from ooc_stream.kafka.outbox import Outbox
    from ooc_stream.web.api.history import History

_REMEMBERED = 10_000
_REMEMBERED_SECONDS = 3600
_FACTS_OF_A_COMMENT = 16


class _Lately(NamedTuple):
    facts: Sequence[Fact] = ()
    place: Place | None = None
    """Of the latest text."""


class Keeper:
    def __init__(self, recipes: dict[str, Recipe], outbox: "Outbox | None", history: "History | None") -> None:
        self._tasks = {name: recipe.task for name, recipe in recipes.items()}
        self._outbox, self._history = outbox, history
        self._lately: TTLCache[tuple[str, str], _Lately] = TTLCache(_REMEMBERED, _REMEMBERED_SECONDS)
        for trace in outbox.left_over(_REMEMBERED) if outbox else ():
            self._stand(trace, [], remember=True)

    def records(self, call: Call) -> bool:
        return not call.private and bool(self._outbox)

    async def settle(self, call: Call, judged: Sequence[Judged], named: bool = False) -> list[Answer]:
        """The answers, once they are safe on disk. `named` says that the caller chose the id, so it may have a past."""
        answers, messages, before = [], list[tuple[str, Trace | Label]](), dict[tuple[str, str], _Lately]()
        for trace, labels in judged:
            answer, item = Answer(trace), trace.verdict.id
            if named:
                recorded = await self._history.facts(item, trace.verdict.task) if self._history else []
                call.headers |= {"OOC-Checked": "false"} if recorded is None else {}
                # With no queue, nobody would ever decide what was late once, so its next request is judged anew.
                remember = not call.private and bool(self._outbox or not trace.verdict.unprotected)
                key = item, trace.verdict.task
                before[key] = self._lately.get(key, _Lately())
                answer, trace = self._stand(trace, recorded or [], remember)
            answers.append(answer)
            messages += [(item, trace), *((item, label) for label in labels)]
        if self._outbox and messages and not call.private and not await self._outbox.put(messages):
            self._lately.update(before)
            raise _not_saved("verdict")
        call.answers += answers
        return answers

    async def tell(self, event: Event) -> str:
        """Gives the event's id once it is safe on disk."""
        if not self._outbox:
            raise _needs_kafka()
        if event.task and event.task not in self._tasks:
            raise Refusal(400, "invalid_request", f"Unknown task. Use one of {', '.join(self._tasks)}.")
        # It may be sent twice, and must count once.
        event.event_id, now = event.event_id or new_id("event"), time.time()
        if not await self._outbox.put([(event.id, event)]):
            raise _not_saved("event")
        if event.kind == "decision" and event.action:
            name = facts.id_of(event)
            decided = Decided(name, now, event.action, event.moderator, event.text_hash or "", on_site=True)
            key = event.id, event.task or next(iter(self._tasks))
            lately = self._lately.get(key, _Lately())
            if not any(fact.id == decided.id for fact in lately.facts):
                self._lately[key] = lately._replace(facts=_with(lately.facts, decided))
        return event.event_id

    async def outcome(self, name: str, task: str | None) -> Outcome | None:
        if not self._history:
            raise _needs_kafka()
        return await self._history.outcome(name, task)

    def _stand(self, trace: Trace, recorded: Sequence[Fact], remember: bool) -> tuple[Answer, Trace]:
        """The answer, and the trace to record."""
        fresh, place = trace.verdict, trace.place
        lately = self._lately.get(key := (fresh.id, fresh.task), _Lately())
        if not (history := _joined(recorded, lately.facts)):
            if remember:
                self._lately[key] = _Lately([_fact(fresh, superseded=False)], place)
            return Answer(trace), trace
        standing = standing_of(history)
        latest = standing.judged if standing and standing.judged and not standing.judged.failed else None
        overtaken = bool(latest and not _follows(place, lately.place, latest.verdict))
        if latest and latest.verdict.text_hash == fresh.text_hash:
            own = {"metadata": fresh.metadata}
            verdict = latest.verdict.model_copy(update=own)
            # The ledger drops a repeat. Should it have forgotten the text, it publishes what was answered.
            own |= fresh.model_dump(include={"verdict_id", "decided_at", "revision", "replaces"})
            trace = trace.model_copy(update={"verdict": verdict.model_copy(update=own)})
        else:
            earlier = (each.verdict for each in history[::-1] if isinstance(each, facts.Judged) and not each.failed)
            same = next((each for each in earlier if each.text_hash == fresh.text_hash), None) if overtaken else None
            verdict = (same or fresh).model_copy(update={"metadata": fresh.metadata, "superseded": overtaken})
            standing = standing_of([*history, _fact(verdict, superseded=False)])
            lately = lately if same else lately._replace(facts=_with(lately.facts, _fact(verdict, overtaken)))
        if remember:
            self._lately[key] = lately if overtaken else lately._replace(place=place)
        assert standing and standing.basis != "unjudged"
        if standing.basis != "verdict":
            task, action = self._tasks[fresh.task], standing.action
            verdict.prediction = {"allow": task.negative, "remove": task.positive}.get(action)
            verdict.action, verdict.status = action, "needs_review" if action == "review" else "decided"
        return Answer(trace.model_copy(update={"verdict": verdict}), standing.basis), trace


def _fact(verdict: Verdict, superseded: bool) -> facts.Judged:
    """Without the metadata, which may be large and may name a person."""
    kept = verdict.model_copy(update={"metadata": None, "superseded": superseded})
    return facts.Judged(verdict.verdict_id, verdict.decided_at.timestamp(), verdict.action or "review", kept)


def _with(known: Sequence[Fact], fact: Fact) -> Sequence[Fact]:
    return [*known, fact][-_FACTS_OF_A_COMMENT:]


def _joined(recorded: Sequence[Fact], lately: Sequence[Fact]) -> Sequence[Fact]:
    """The record has the last word on all that is no later than its own latest verdict or decision."""
    if not (recorded and lately):
        return recorded or lately
    known, read_to = {fact.id for fact in recorded}, {type(fact): fact.at for fact in recorded}
    pending = [fact for fact in lately if fact.id not in known and fact.at > read_to.get(type(fact), 0)]
    # Another process may have answered the same text first, and then the ledger has dropped ours.
    first, standing = next((fact for fact in pending if isinstance(fact, facts.Judged)), None), standing_of(recorded)
    if first and standing and standing.judged and standing.text_hash == first.verdict.text_hash:
        pending = pending if standing.judged.failed else [fact for fact in pending if fact is not first]
    return sorted([*recorded, *pending], key=lambda fact: fact.at) if pending else recorded


def _follows(place: Place, latest: Place | None, verdict: Verdict) -> bool:
    """As the ledger orders an id's texts. Of a text that only the record knows, the revision is all that counts."""
    if not latest or (latest.revision or 0) < (verdict.revision or 0):
        latest = Place(verdict.revision, 0, 0, -1)
    return Sighting(place, place.time_ms).follows(Sighting(latest, latest.time_ms))


def _not_saved(what: str) -> Refusal:
    return Refusal(503, "not_saved", f"The {what} could not be saved. Try again; the server's log says why.")


def _needs_kafka() -> Refusal:
    return Refusal(501, "not_recording", "This route needs Kafka. Set bootstrap_servers under [kafka], and restart.")
