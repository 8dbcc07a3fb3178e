"""Takes the topics' messages into the record.

Adding a message twice changes nothing, and the order between topics does not matter. The positions are stored with
what was read, so any number of recorders may feed one record, and a kill loses nothing.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import Connection, Table, select

from ooc_stream.messages import Action, DeadLetter, Forget, Label, Trace, Verdict, text_hash
from ooc_stream.messages.audit import Alert, Report
from ooc_stream.messages.decision import Decision
from ooc_stream.messages.event import Event
from ooc_stream.messages.fields import Message
from ooc_stream.messages.outcome import Outcome
from ooc_stream.messages.tokens import stem_for
from ooc_stream.records import audits, decisions, erasing, events, failures, outcomes, settling, tables
from ooc_stream.records.database import add_to, insert, number_of, set_number
from ooc_stream.records.history import action_of, rows_by_item
from ooc_stream.records.outcomes import Sent
from ooc_stream.records.terms import Terms
from ooc_stream.records.tokens import item_named
from ooc_stream.standing.deadlines import lapse_told
from ooc_stream.standing.facts import FAILURE
from ooc_stream.standing.tally import DAY, NO_LANGUAGE

M = TypeVar("M")


class Tombstone(Message):
    """Vote has deleted an id's traces so far, because it was asked to forget them."""

    id: str


Recordable = Verdict | Trace | DeadLetter | Label | Forget | Tombstone | Decision | Event | Outcome | Report | Alert


class Arrival(NamedTuple):
    message: Recordable
    at: float
    """When its topic got it; of a request to forget, when that was first made."""


@dataclass(frozen=True)
class Recording:
    terms: Terms
    queue_only: bool = False
    """For a record that lives as long as one command: it keeps no text but those that may wait for a person."""
    recovering: bool = False
    """For a record that may be older than the topics. It has read the other topics, and sends nothing meanwhile."""

    def advance(
        self, db: Connection, stream: str, arrivals: Mapping[int, Arrival], next_offset: int, now: float
    ) -> None:
        """Stores a stretch of one partition, by offset, but for what another recorder has stored meanwhile."""
        if next_offset > (start := number_of(db, stream)):
            self._store(db, [arrival for offset, arrival in arrivals.items() if offset >= start], now)
            set_number(db, stream, next_offset)

    def add(self, db: Connection, arrivals: Sequence[Arrival], now: float) -> None:
        """For a caller that has all there is to know, so that the queue and the outcomes can follow at once."""
        settling.settle(db, self.terms, self._store(db, arrivals, now), now, now)

    def _store(self, db: Connection, arrivals: Sequence[Arrival], now: float) -> set[str]:
        """Returns the ids whose standing may have changed."""
        requests = sorted(_of(Forget, arrivals), key=lambda request: request[1])
        erasing.forget_as_asked(db, {request.id: at for request, at in requests}, now)
        gone = erasing.forgotten_among(db, {item for message, _ in arrivals for item in _items(message)})
        for message, at in arrivals:
            match message:
                case Decision():
                    decisions.seen_on_topic(db, message)
                case Alert():
                    audits.add_alert(db, message, _earlier(at, message.at), gone)
                case Report():
                    audits.add_report(db, message, _earlier(at, message.at), gone)
        changed = {decision.id for decision, _ in _of(Decision, arrivals)}
        changed |= self._add_judgements(db, arrivals, gone, now)
        changed |= self._add_labels(db, _of(Label, arrivals), gone, now)
        changed |= self._add_events(db, _of(Event, arrivals))
        changed |= self._add_outcomes(db, arrivals, gone, now)
        settling.mark(db, changed, now)
        return changed

    def _add_judgements(
        self, db: Connection, arrivals: Sequence[Arrival], gone: Mapping[str, float], now: float
    ) -> set[str]:
        texts, verdicts, traces = self.terms.keeping.texts, list[tuple[Verdict, float]](), list[tuple[Trace, float]]()
        # A trace that was read before the request to forget, and that the request spared, is of a new text.
        spared = {row.verdict_id for own in rows_by_item(db, tables.traces, gone).values() for row in own}
        for message, at in arrivals:
            trace = failures.stand_in(message, self.terms) if isinstance(message, DeadLetter) else message
            if isinstance(message, Tombstone):
                traces = [each for each in traces if each[0].verdict.id != message.id]
                db.execute(tables.traces.delete().filter_by(item=message.id).where(tables.traces.c.at + 0 <= at))
            elif isinstance(message, Verdict):
                # Only its trace tells whether a forgotten id's verdict is on a new text.
                if message.id not in gone or message.verdict_id in spared or (not texts and at > gone[message.id]):
                    verdicts.append((message, _earlier(at, message.decided_at)))
            elif isinstance(trace, Trace):
                if (asked := gone.get(trace.verdict.id)) and not erasing.is_new(trace, at, asked):
                    continue
                if at > now - texts:
                    traces.append((trace, at))
                if asked or isinstance(message, DeadLetter):
                    verdicts.append((trace.verdict, _earlier(at, trace.verdict.decided_at)))
        kept = [(trace, at) for trace, at in traces if not self.queue_only or _may_wait(trace.verdict)]
        rows = [_row(trace.verdict, at, trace.model_dump_json(exclude_defaults=True)) for trace, at in kept]
        changed = {rows[index]["item"] for index in _insert_new(db, tables.traces, rows)}
        changed |= self._add_verdicts(db, verdicts)
        failures.put_in_order(db, changed)
        return changed

    def _add_verdicts(self, db: Connection, verdicts: list[tuple[Verdict, float]]) -> set[str]:
        upgraded = number_of(db, tables.UPGRADED) if verdicts else 0
        judged = [(verdict, action_of(verdict, self.terms.positives), at) for verdict, at in verdicts]
        rows = [
            # The metadata may name a person, so it stays with the text, and goes when that does.
            _row(verdict, at, verdict.model_dump_json(exclude={"metadata"}, exclude_defaults=True))
            | {"action": action, "news": at > upgraded or not _is_failure(verdict)}
            for verdict, action, at in judged
        ]
        new = [judged[index] for index in _insert_new(db, tables.verdicts, rows)]
        first = [each for each in new if not (each[0].superseded or each[0].replaces or _is_failure(each[0]))]
        _count(db, first)
        return {verdict.id for verdict, _, _ in new} | events.adopt(db, (verdict for verdict, _, _ in first))

    def _add_outcomes(
        self, db: Connection, arrivals: Sequence[Arrival], gone: Mapping[str, float], now: float
    ) -> set[str]:
        if not (self.recovering and (told := [outcome for outcome, _ in _of(Sent, arrivals)])):
            return outcomes.seen_on_topic(db, [outcome for outcome, _ in _of(Outcome, arrivals)], gone)
        lapsed = [(each, lapse) for each in told if (lapse := lapse_told(each)) and lapse.at > gone.get(each.id, 0)]
        for each, lapse in lapsed:
            events.add_lapse(db, each.id, each.task, lapse, news=True)
        forgotten = {each.id for each in told} & gone.keys()
        return {each.id for each, _ in lapsed} | outcomes.recover(
            db, told, gone, forgotten - events.among(db, tables.verdicts, forgotten), now
        )

    def _add_labels(
        self, db: Connection, labels: list[tuple[Label, float]], gone: Mapping[str, float], now: float
    ) -> set[str]:
        labels = [(label, at) for label, at in labels if label.id not in gone and at > now - self.terms.keeping.labels]
        bodies = [(label.id, at, label.model_dump_json(exclude_defaults=True)) for label, at in labels]
        if rows := [
            {"item": item, "digest": text_hash(f"{at} {body}"), "at": at, "body": body} for item, at, body in bodies
        ]:
            db.execute(insert(db, tables.labels).on_conflict_do_nothing(), rows)
        return {label.id for label, _ in labels if label.label}

    def _add_events(self, db: Connection, arrived: list[tuple[Event, float]]) -> set[str]:
        """An event about a forgotten id, or under its token, counts only once that has a new text."""
        ids = {name: item_named(db, name) for name in {event.id for event, _ in arrived}}
        noted = erasing.forgotten_among(db, [*ids.values(), *map(stem_for, ids)])
        gone = {item: at for name, item in ids.items() if (at := noted.get(item) or noted.get(stem_for(name)))}
        gone |= dict.fromkeys(gone.keys() - events.among(db, tables.verdicts, gone), float("inf"))
        named = [(event.model_copy(update={"id": ids[event.id]}), at) for event, at in arrived]
        events.add(db, self.terms, kept := [(event, at) for event, at in named if at > gone.get(event.id, 0)])
        return {event.id for event, _ in kept}


class Erasing(Recording):
    """For a disk that is nearly full: it takes only the requests to forget, and leaves all else to be read later."""

    def advance(
        self, db: Connection, stream: str, arrivals: Mapping[int, Arrival], next_offset: int, now: float
    ) -> None:
        self._store(db, [each for each in arrivals.values() if isinstance(each.message, Forget)], now)


def positions(db: Connection) -> dict[str, int]:
    """The next offset to read in each partition."""
    return {row.stream: row.next for row in db.execute(select(tables.positions))}


def _of(kind: type[M], arrivals: Sequence[Arrival]) -> list[tuple[M, float]]:
    return [(message, at) for message, at in arrivals if isinstance(message, kind)]


def _count(db: Connection, judged: list[tuple[Verdict, Action, float]]) -> None:
    hours: dict[tuple[int, str], Counter[str]] = defaultdict(Counter)
    days = Counter[tuple[int, str, str]]()
    for verdict, action, at in judged:
        hours[int(at // 3600), verdict.task].update(_counted(verdict, action))
        days[int(at // DAY), verdict.language or NO_LANGUAGE, f"judged:{action}"] += 1
    if hours:
        zeros = dict.fromkeys(tables.COUNTS, 0)
        add_to(db, tables.totals, [{"hour": h, "task": t, **zeros, **counts} for (h, t), counts in hours.items()])
    settling.add_tallies(db, days)


def _counted(verdict: Verdict, action: Action) -> Iterable[str]:
    yield action
    if verdict.reason == "contested":
        yield "contested"
    if verdict.baseline_action == "remove" != action:
        yield "spared"
    if verdict.baseline_action == "allow" != action and verdict.score is not None:
        yield "caught"


def _is_failure(verdict: Verdict) -> bool:
    return verdict.verdict_id.startswith(FAILURE)


def _may_wait(verdict: Verdict) -> bool:
    return verdict.action == "review" or verdict.status == "needs_review" or verdict.audit_sample


def _earlier(at: float, own: datetime | None) -> float:
    """A message counts from its own time, which cannot have been after its topic got it."""
    seconds = own.replace(tzinfo=own.tzinfo or UTC).timestamp() if own else at
    return seconds if 0 < seconds < at else at


def _row(verdict: Verdict, at: float, body: str) -> dict[str, Any]:
    return {"item": verdict.id, "task": verdict.task, "verdict_id": verdict.verdict_id, "at": at, "body": body}


def _insert_new(db: Connection, table: Table, rows: list[dict[str, Any]]) -> list[int]:
    """The indices of the rows that were not there yet."""
    if not rows:
        return []
    names = "item", "task", "verdict_id"
    added = db.execute(insert(db, table).on_conflict_do_nothing().returning(*(table.c[name] for name in names)), rows)
    indices = {tuple(row[name] for name in names): index for index, row in reversed(list(enumerate(rows)))}
    return sorted(indices[tuple(key)] for key in added)


def _items(message: Recordable) -> Iterable[str]:
    match message:
        case Trace():
            return [message.verdict.id]
        case Alert():
            return message.examples
        case Report():
            return [item for alert in message.alerts for item in alert.examples]
    return [message.id or ""]
