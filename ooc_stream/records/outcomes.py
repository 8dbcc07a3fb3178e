"""The outcomes: what a site is told of each comment, and which of its receivers have yet to hear it.

An outcome is stored in the transaction that finds it due, with one row of `deliveries` for the topic and for each
webhook. Sequence numbers follow the clock, so they go on rising in a record that was begun afresh.
"""

import time
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from pydantic import Field
from sqlalchemy import Connection, func, select

from ooc_stream.messages import Trace
from ooc_stream.messages.outcome import Outcome
from ooc_stream.messages.statement import Statement
from ooc_stream.records import history, tables
from ooc_stream.records.database import in_parts, insert, number_of, set_number
from ooc_stream.records.history import History
from ooc_stream.records.tables import deliveries, outcomes, receivers
from ooc_stream.records.terms import Terms
from ooc_stream.records.tokens import item_named
from ooc_stream.standing.fold import Standing, fold
from ooc_stream.standing.outcomes import closing, outcome_of, untold

TOPIC = "topic"

_SEQUENCE = "the last outcome"
_AWAITED = "the first outcome that a webhook lacked"
_TOLD_TO = "the time of the last outcome from before a restore"
_LONGEST_PAUSE_SECONDS = 30


class Sent(Outcome):
    """As the topic has it."""

    first_awaited: int | None = Field(None, exclude=True)
    """What `first_awaited` gave when this was sent."""


def statement(
    terms: Terms, item: str, standing: Standing, steps: Sequence[Standing] = (), language: str | None = None
) -> Statement:
    decided_at = standing.decision.at if standing.decision else standing.since
    return terms.letters.about(standing, item, decided_at + terms.appeal_window, steps, language)


def tell(db: Connection, terms: Terms, folded: Sequence[tuple[History, list[Standing]]], now: float) -> int:
    """Stores the outcomes that these histories call for, and returns how many."""
    # An erased outcome is gone as soon as it is delivered, so what follows must not depend on it.
    last = _last(db, {each.item for each, _ in folded}, erased_too=False)
    news = [
        _explained(terms, outcome, step)
        for each, steps in folded
        for outcome, step in untold(each.item, each.task, steps, last.get((each.item, each.task)) or _old(terms, each))
    ]
    _store(db, news, now)
    return len(news)


def latest(db: Connection, terms: Terms, name: str, task: str | None = None) -> Outcome | None:
    """By a comment's id or `clientToken`. One that has not changed since the upgrade has the sequence number 0."""
    item = item_named(db, name)
    last = _last(db, [item], erased_too=False)
    for each in history.histories(db, terms, [item]):
        if task in (None, each.task) and (found := last.get((item, each.task)) or _old(terms, each)):
            return _with_metadata(db, terms, [found], time.time())[0]
    return None


def erase(db: Connection, ids: Collection[str], now: float) -> None:
    """Of forgotten ids. What a receiver has yet to hear still goes out, without its reasons, and is then deleted."""
    _store(db, [end for told in _last(db, ids).values() if (end := closing(told, now))], now)
    for rows in history.rows_by_item(db, outcomes, ids).values():
        for row in rows:
            bare = Outcome.model_validate_json(row.body).model_dump_json(exclude={"statement", "categories", "reason"})
            db.execute(outcomes.update().filter_by(sequence=row.sequence).values(erased=True, body=bare))
    _drop_erased(db)


def seen_on_topic(db: Connection, seen: Sequence[Outcome], gone: Collection[str]) -> set[str]:
    """They are this record's own, or else it is being rebuilt or is a second one. Returns the ids to look at again."""
    known = {
        row.sequence: row for rows in history.rows_by_item(db, outcomes, {o.id for o in seen}).values() for row in rows
    }
    own = {each.sequence for each in seen if (row := known.get(each.sequence)) and row.item == each.id}
    delivered(db, TOPIC, own)
    others = [each for each in seen if each.sequence not in own and each.id not in gone]
    if not others:
        return set()
    unsent = history.rows_by_item(db, deliveries, {each.id for each in others}, deliveries.c.receiver == TOPIC)
    # What this record was about to say of them is said already, or is said again with a higher number.
    for part in in_parts(row.sequence for rows in unsent.values() for row in rows):
        for table in (deliveries, outcomes):
            db.execute(table.delete().where(table.c.sequence.in_(part)))
    db.execute(insert(db, outcomes).on_conflict_do_nothing(), [_row(each) for each in others])
    set_number(db, _SEQUENCE, max(number_of(db, _SEQUENCE), *(each.sequence for each in others)))
    return set(unsent)


def recover(
    db: Connection, seen: Sequence[Sent], gone: Collection[str], erased: Collection[str], now: float
) -> set[str]:
    """As `seen_on_topic`, for a record that may be older than the topic, and that sends nothing until it is level.

    The ids in `gone` were forgotten, and those in `erased` have had no text since. Their outcomes count too, or this
    record would end a wait that has long ended. The webhooks get again all that they are not known to have accepted.
    """
    known = {sequence for part in in_parts(each.sequence for each in seen) for sequence in _stored(db, part)}
    changed, others = seen_on_topic(db, seen, ()), [each for each in seen if each.sequence not in known]
    if times := [int(each.at.timestamp() * 1000) for each in others if each.id not in gone]:
        set_number(db, _TOLD_TO, max(number_of(db, _TOLD_TO), *times))
    if firsts := [each.first_awaited for each in others if each.first_awaited]:
        set_number(db, _AWAITED, first := max(number_of(db, _AWAITED), *firsts))
        keys = db.scalars(select(receivers.c.key)).all()
        db.execute(deliveries.delete().where(deliveries.c.receiver.in_(keys), deliveries.c.sequence < first))
        _await(db, keys, [each for each in others if each.first_awaited and each.sequence >= first])
    erase(db, erased, now)
    return changed


def told_to(db: Connection) -> float:
    """The record of which this one is a backup was still at work at this time. It is 0 if there was no restore."""
    return number_of(db, _TOLD_TO) / 1000


def first_awaited(db: Connection) -> int | None:
    """Every webhook has accepted all outcomes with a lower sequence number. None if there is no webhook."""
    following = number_of(db, _SEQUENCE) + 1
    return min((_first_for(db, key) or following for key in db.scalars(select(receivers.c.key)).all()), default=None)


def enrol(db: Connection, keys: Collection[str]) -> None:
    """Sets the webhooks. A new one starts with the next outcome, or with what one that it replaces had yet to hear."""
    known = set(db.scalars(select(receivers.c.key)))
    new = sorted(set(keys) - known)
    for number, key in enumerate(sorted(known - set(keys))):
        if number < len(new):
            db.execute(deliveries.update().filter_by(receiver=key).values(receiver=new[number], due=0, tries=0))
        db.execute(deliveries.delete().filter_by(receiver=key))
        db.execute(receivers.delete().filter_by(key=key))
    for key in new:
        db.execute(receivers.insert(), {"key": key})


def due(db: Connection, terms: Terms, receiver: str, count: int, now: float) -> list[Outcome]:
    """The oldest first. A webhook gets none while an earlier one of its id is undelivered."""
    first = select(deliveries.c.sequence).where(deliveries.c.receiver == receiver)
    if receiver != TOPIC:
        earlier = deliveries.alias()
        same = earlier.c.item == deliveries.c.item, earlier.c.receiver == receiver
        blocked = select(earlier.c.item).where(*same, earlier.c.sequence < deliveries.c.sequence).exists()
        first = first.where(deliveries.c.due <= now, ~blocked)
    numbers = db.scalars(first.order_by(deliveries.c.sequence).limit(count)).all()
    rows = db.execute(select(outcomes).where(outcomes.c.sequence.in_(numbers)).order_by(outcomes.c.sequence))
    return _with_metadata(db, terms, [Outcome.model_validate_json(row.body) for row in rows], now)


def delivered(db: Connection, receiver: str, numbers: Iterable[int]) -> None:
    for part in in_parts(numbers):
        db.execute(deliveries.delete().where(deliveries.c.receiver == receiver, deliveries.c.sequence.in_(part)))
        _drop_erased(db)


def put_off(db: Connection, receiver: str, numbers: Collection[int], now: float) -> None:
    """For longer each time, so that an outcome which a receiver always refuses holds up only its own id."""
    own = deliveries.c.receiver == receiver
    for row in db.execute(select(deliveries).where(own, deliveries.c.sequence.in_(numbers))).all():
        later = {"tries": row.tries + 1, "due": now + min(2 ** min(row.tries, 16), _LONGEST_PAUSE_SECONDS)}
        db.execute(deliveries.update().where(own, deliveries.c.sequence == row.sequence).values(later))


def oldest_undelivered(db: Connection, receiver: str) -> float | None:
    """When it was stored."""
    number = _first_for(db, receiver)
    return None if number is None else number / 1000


def _first_for(db: Connection, receiver: str) -> int | None:
    number: int | None = db.scalar(select(func.min(deliveries.c.sequence)).where(deliveries.c.receiver == receiver))
    return number


def _stored(db: Connection, numbers: Sequence[int]) -> Iterable[int]:
    return db.scalars(select(outcomes.c.sequence).where(outcomes.c.sequence.in_(numbers)))


def _last(db: Connection, ids: Collection[str], erased_too: bool = True) -> dict[tuple[str, str], Outcome]:
    rows = (row for own in history.rows_by_item(db, outcomes, ids).values() for row in own)
    last = {(row.item, row.task): row.body for row in rows if erased_too or not row.erased}
    return {key: Outcome.model_validate_json(body) for key, body in last.items()}


def _old(terms: Terms, each: History) -> Outcome | None:
    """What stood when the record was upgraded. The site learnt that from the verdicts and the decisions."""
    steps = fold(fact for fact in each.facts if fact.id in each.old) if each.old else []
    outcome = outcome_of(each.item, each.task, steps[-1]) if steps else None
    return outcome and _explained(terms, outcome, steps[-1])


def _explained(terms: Terms, outcome: Outcome, step: Standing) -> Outcome:
    if outcome.action == "remove" or outcome.appeal or step.replaces == "remove":
        outcome.statement = statement(terms, outcome.id, step)
    return outcome


def _store(db: Connection, news: Sequence[Outcome], now: float) -> None:
    if not news:
        return
    for number, outcome in enumerate(news, max(number_of(db, _SEQUENCE) + 1, int(now * 1000))):
        outcome.sequence = number
    set_number(db, _SEQUENCE, news[-1].sequence)
    db.execute(outcomes.insert(), [_row(each) for each in news])
    _await(db, [TOPIC, *db.scalars(select(receivers.c.key))], news)


def _await(db: Connection, keys: Sequence[str], news: Sequence[Outcome]) -> None:
    fresh = {"due": 0, "tries": 0}
    if rows := [{"receiver": key, "sequence": each.sequence, "item": each.id} | fresh for key in keys for each in news]:
        db.execute(insert(db, deliveries).on_conflict_do_nothing(), rows)


def _row(outcome: Outcome) -> dict[str, Any]:
    body = outcome.model_dump_json(exclude={"metadata"}, exclude_defaults=True)
    about = {"sequence": outcome.sequence, "item": outcome.id, "task": outcome.task}
    return about | {"at": outcome.at.timestamp(), "erased": False, "body": body}


def _with_metadata(db: Connection, terms: Terms, found: list[Outcome], now: float) -> list[Outcome]:
    """The metadata may name a person, so it lies only with the text."""
    traces = history.rows_by_item(db, tables.traces, {each.id for each in found}, history.readable(terms.keeping, now))
    for each in found:
        own = [row for row in traces[each.id] if row.task == each.task]
        if body := next((row.body for row in reversed(own) if each.verdict_id in (None, row.verdict_id)), None):
            each.metadata = Trace.model_validate_json(body).verdict.metadata
    return found


def _drop_erased(db: Connection) -> None:
    awaited = select(deliveries.c.item).where(deliveries.c.item == outcomes.c.item).exists()
    db.execute(outcomes.delete().where(outcomes.c.erased, ~awaited))
