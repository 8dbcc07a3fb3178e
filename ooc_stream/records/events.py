"""Keeps what happens to a comment besides its verdicts: appeals, reports, the site's decisions, and deadlines."""

from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime
from itertools import product
from typing import Any

from sqlalchemy import Connection, Table, func, select

from ooc_stream.messages import Trace, Verdict
from ooc_stream.messages.decision import Decision
from ooc_stream.messages.event import Event
from ooc_stream.records import periods, tables
from ooc_stream.records.database import in_parts, insert
from ooc_stream.records.history import NO_VERDICT, History, rows_by_item
from ooc_stream.records.tables import decisions, events
from ooc_stream.records.terms import Terms
from ooc_stream.standing.deadlines import Lapse
from ooc_stream.standing.facts import AppealLapsed, Decided, ReviewLapsed, id_of
from ooc_stream.standing.fold import OVERTAKING_SECONDS, Standing

_BLANK = dict.fromkeys(("words", "deadline", "text_hash", "action"))
_TICK = 0.001
"""Kafka's times are no finer."""


def add(db: Connection, terms: Terms, arrived: Sequence[tuple[Event, float]]) -> None:
    """Their ids have been resolved. One whose `event_id` is known is left out."""
    ids, rows = {event.id for event, _ in arrived}, []
    made_here, latest = rows_by_item(db, decisions, ids, decisions.c.due > 0), _latest_times(db, ids)
    for event, at in arrived:
        # Events of one millisecond keep the topic's order, or a removal would answer the appeal against it.
        if at <= latest[event.id] < at + _TICK:
            at = latest[event.id] + _TICK / 1000
        name, latest[event.id] = id_of(event), at
        if event.kind == "decision":
            _add_decision(db, event, name, at)
            continue
        # A moderator who decided before it got here has not answered it.
        at = max([at, *(row.at + 0.001 for row in made_here[event.id])])
        deadline = at + terms.deadlines.appeal if event.kind == "appeal" else None
        words = event.text if terms.keeping.texts else None
        rows.append(_row(event.id, event.task or "", name, event.kind, at, words=words, deadline=deadline))
    if rows:
        db.execute(insert(db, events).on_conflict_do_nothing(), rows)


def add_lapse(db: Connection, item: str, task: str, lapse: Lapse, news: bool) -> None:
    kind, more = "appeal" if isinstance(lapse, AppealLapsed) else "reports", {}
    if isinstance(lapse, ReviewLapsed):
        kind, more = "review", {"text_hash": lapse.text_hash, "action": lapse.action}
    row = _row(item, task, lapse.id, f"{kind} lapse", lapse.at, news=news, **more)
    db.execute(insert(db, events).on_conflict_do_nothing(), row)


def add_reveal(db: Connection, item: str, task: str, now: float) -> None:
    db.execute(insert(db, events).on_conflict_do_nothing(), _row(item, task, "reveal", "reveal", now))


def pin(db: Connection, history: History, steps: Sequence[Standing]) -> None:
    """Notes which text each of the site's decisions was about, so that it never comes to stand for another."""
    for made in (act.decision for act in history.acts if act.delivery == "site"):
        about = (step for step in steps if isinstance(step.decision, Decided) and step.decision.id == made.decision_id)
        if made.verdict_id == NO_VERDICT and (verdict := next(filter(None, (step.verdict for step in about)), None)):
            known = {"task": history.task, "verdict_id": verdict.verdict_id}
            body = made.model_copy(update=known | {"text_hash": verdict.text_hash}).model_dump_json()
            db.execute(decisions.update().filter_by(decision_id=made.decision_id).values(**known, body=body))


def pin_to_held_up(db: Connection, ids: Collection[str]) -> None:
    """A decision that names no text is about one that was published before it, however long its verdict has taken."""
    unpinned = rows_by_item(
        db, decisions, ids, decisions.c.delivery + "" == "site", decisions.c.verdict_id == NO_VERDICT
    )
    for item, rows in rows_by_item(db, tables.traces, list(unpinned)).items():
        traces = [(Trace.model_validate_json(row.body), row.at) for row in rows]
        for row in unpinned[item]:
            made = Decision.model_validate_json(row.body)
            hashes = [
                trace.verdict.text_hash
                for trace, at in traces
                if trace.place.time_ms / 1000 <= row.at < at - OVERTAKING_SECONDS
                if not (trace.verdict.superseded or trace.verdict.replaces)
            ]
            if hashes and not made.text_hash:
                body = made.model_copy(update={"text_hash": hashes[-1]}).model_dump_json()
                db.execute(decisions.update().filter_by(number=row.number).values(body=body))


def report_words(db: Connection, item: str, count: int) -> list[str]:
    """The newest first."""
    worded = select(events.c.words).where(events.c.item == item, events.c.kind == "report", events.c.words != "")
    return list(db.scalars(worded.order_by(events.c.at.desc()).limit(count)))


def adopt(db: Connection, verdicts: Iterable[Verdict]) -> set[str]:
    """Gives each comment the events that came before it, under its `clientToken`. Returns those tokens."""
    named = {
        token.strip(): verdict.id
        for verdict in verdicts
        if isinstance(verdict.metadata, dict) and isinstance(token := verdict.metadata.get("clientToken"), str)
    }
    early = among(db, events, named) | among(db, decisions, named)
    early -= among(db, tables.verdicts, early)
    for token in early:
        db.execute(events.update().filter_by(item=token).values(item=named[token]))
        db.execute(tables.counted.update().filter_by(item=token).values(item=named[token]))
        for row in db.execute(select(decisions).filter_by(item=token)).all():
            body = Decision.model_validate_json(row.body).model_copy(update={"id": named[token]}).model_dump_json()
            db.execute(decisions.update().filter_by(number=row.number).values(item=named[token], body=body))
    return early


def among(db: Connection, table: Table, ids: Iterable[str]) -> set[str]:
    known = select(table.c.item).distinct()
    return {item for part in in_parts(ids) for item in db.scalars(known.where(table.c.item.in_(part)))}


def _latest_times(db: Connection, ids: Collection[str]) -> dict[str, float]:
    """Of each id's events and decisions; 0 if it has none."""
    latest = dict.fromkeys(ids, 0.0)
    for table, part in product((events, decisions), in_parts(ids)):
        own = select(table.c.item, func.max(table.c.at + 0)).where(table.c.item.in_(part)).group_by(table.c.item)
        latest |= {item: max(at, latest[item]) for item, at in db.execute(own)}
    return latest


def _row(item: str, task: str, name: str, kind: str, at: float, **more: Any) -> dict[str, Any]:
    return {"item": item, "task": task, "event_id": name, "kind": kind, "at": at, "news": True} | _BLANK | more


def _add_decision(db: Connection, event: Event, name: str, at: float) -> None:
    known = {"decision_id": name, "verdict_id": NO_VERDICT, "moderator": event.moderator or tables.SITE}
    known |= {"action": event.action or "review", "occasion": "review"}
    about = {"id": event.id, "task": event.task or NO_VERDICT, "text_hash": event.text_hash or "", "rule": event.rule}
    body = Decision.model_validate(known | about | {"decided_at": datetime.fromtimestamp(at, UTC)}).model_dump_json()
    row = known | {"item": event.id, "task": event.task or "", "at": at, "occasion": "site", "body": body}
    row_now = row | {"waited": 0, "stands": True, "delivery": "site", "due": 0, "news": True}
    if db.execute(insert(db, decisions).on_conflict_do_nothing().returning(decisions.c.number), row_now).first():
        periods.count_decision(db, row_now, 1)
