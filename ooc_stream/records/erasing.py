"""Forgets ids, and lets go of what has been kept for long enough."""

from collections.abc import Collection, Mapping
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, select, tuple_

from ooc_stream.messages import Trace, text_hash
from ooc_stream.messages.tokens import stem_of
from ooc_stream.records import history, outcomes, tables
from ooc_stream.records.database import in_parts, insert
from ooc_stream.records.terms import Keeping

AT_ONCE = 1000

_HISTORY = (tables.verdicts, tables.decisions, tables.events, tables.outcomes)


def forget(db: Connection, ids: Collection[str], now: float) -> None:
    forget_as_asked(db, dict.fromkeys(ids, now), now)


def forget_as_asked(db: Connection, asked: Mapping[str, float], now: float) -> None:
    """Each id is given with the time of its request. A text that was published after that is a new one, and stays.

    Decisions stay too, as the moderators' own acts; they hold no text and no group. So do the totals. A site's
    decision that names no text goes, or it would pass for one on the next.
    """
    known = forgotten_among(db, asked)
    asked = {item: at for item, at in asked.items() if at > known.get(item, 0)}
    for part in in_parts(asked):
        rows = (row for own in history.rows_by_item(db, tables.traces, part).values() for row in own)
        new = [row for row in rows if is_new(Trace.model_validate_json(row.body), row.at, asked[row.item])]
        for table in (tables.traces, tables.verdicts):
            spared = table.c.verdict_id.in_([row.verdict_id for row in new])
            db.execute(table.delete().where(table.c.item.in_(part), ~spared))
        for table in (tables.labels, tables.examples, tables.events, tables.counted):
            db.execute(table.delete().where(table.c.item.in_(part)))
        decisions = tables.decisions.c
        unpinned = decisions.delivery + "" == "site", decisions.verdict_id == history.NO_VERDICT
        db.execute(tables.decisions.delete().where(decisions.item.in_(part), *unpinned))
        ended = set(part) - {row.item for row in new}
        for table in (tables.queue, tables.unsettled):
            db.execute(table.delete().where(table.c.item.in_(ended)))
        outcomes.erase(db, ended, now)
        noted = insert(db, tables.forgotten)
        noted = noted.on_conflict_do_update(index_elements=["digest"], set_={"at": noted.excluded.at})
        names = {name: asked[item] for item in sorted(part, key=asked.__getitem__) for name in (item, stem_of(item))}
        db.execute(noted, [{"digest": text_hash(name), "at": at} for name, at in names.items() if name])


def is_new(trace: Trace, at: float, asked: float) -> bool:
    """Whether a text was published after a request to forget its id. `at` is when its trace was."""
    return min(trace.place.time_ms / 1000, at) > asked


def forgotten_among(db: Connection, ids: Collection[str]) -> dict[str, float]:
    """With the time of each one's latest request."""
    digests, table = {text_hash(item): item for item in ids}, tables.forgotten
    rows = (row for part in in_parts(digests) for row in db.execute(select(table).where(table.c.digest.in_(part))))
    return {digests[row.digest]: row.at for row in rows}


def expire(db: Connection, keeping: Keeping, now: float) -> int:
    """Deletes a part of what is too old, so that other writers get their turn, and returns how many rows."""
    queue, traces, events = tables.queue, tables.traces, tables.events
    unappealable = select(traces.c.number).where(traces.c.kept_from.between(1, now - keeping.removed_texts))
    count = db.execute(
        traces.update().where(traces.c.number.in_(unappealable.limit(AT_ONCE))).values(kept_from=0)
    ).rowcount
    worded = select(events.c.number).where(events.c.words.is_not(None), events.c.at <= now - keeping.texts)
    worded = worded.where(~_has(queue, events)).limit(AT_ONCE)
    count += db.execute(events.update().where(events.c.number.in_(worded)).values(words=None)).rowcount
    for table, old in (
        (queue, ~queue.c.review & (queue.c.at <= now - keeping.texts)),
        (traces, (traces.c.kept_from == 0) & (traces.c.at <= now - keeping.texts) & ~_has(tables.unsettled, traces)),
        (tables.labels, tables.labels.c.at <= now - keeping.labels),
        (tables.forgotten, tables.forgotten.c.at <= now - keeping.requests_to_forget),
        (tables.sessions, tables.sessions.c.until <= now),
    ):
        doomed = select(*table.primary_key).where(old).limit(AT_ONCE)
        count += db.execute(table.delete().where(tuple_(*table.primary_key).in_(doomed))).rowcount
    return count + _expire_histories(db, now - keeping.verdicts)


def _expire_histories(db: Connection, cutoff: float) -> int:
    """A history goes whole or not at all, since a verdict that outlived a person's decision would overrule it."""
    count, decisions = 0, tables.decisions
    for table in _HISTORY if cutoff > 0 else ():
        young = [_has(other := each.alias(), table, other.c.at + 0 > cutoff) for each in _HISTORY]
        busy = [_has(each, table) for each in (tables.queue, tables.traces, tables.unsettled, tables.deliveries)]
        busy.append(_has(other := decisions.alias(), table, (other.c.delivery + "").in_(["waiting", "sending"])))
        old = select(table.c.item).where(table.c.at <= cutoff, *(~each for each in young + busy)).limit(AT_ONCE)
        for part in in_parts(set(db.scalars(old))):
            for each in (*_HISTORY, tables.counted):
                count += db.execute(each.delete().where(each.c.item.in_(part))).rowcount
    return count


def _has(table: Any, outer: Table, *conditions: ColumnElement[bool]) -> ColumnElement[bool]:
    """Whether `table` has a row about the id of the outer query's row."""
    return select(table.c.item).where(table.c.item == outer.c.item, *conditions).exists()
