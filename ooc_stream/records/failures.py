"""A text that could not be judged waits for a person. In the record a verdict of `review` stands in for its own."""

from collections.abc import Collection
from contextlib import suppress

from sqlalchemy import Connection

from ooc_stream.errors import BadInput
from ooc_stream.messages import DeadLetter, Item, Place, Trace, Verdict, decode, read_record, text_hash
from ooc_stream.messages.fields import MAX_TEXT_CHARS
from ooc_stream.messages.inputs import item_inside
from ooc_stream.messages.wrappers import DELETION
from ooc_stream.records import history, tables
from ooc_stream.records.terms import Terms
from ooc_stream.standing.facts import FAILURE


def stand_in(letter: DeadLetter, terms: Terms) -> Trace | None:
    """None if it names no comment, tells of a deleted one, or was a rejudgement, which leaves its verdict standing."""
    if not letter.id or letter.replaces or letter.cause.endswith(DELETION):
        return None
    item = _item_of(letter.id, letter.record)
    verdict = Verdict(
        id=letter.id,
        verdict_id=FAILURE + text_hash(repr(tuple(letter.place)))[:16],
        task=item.task if item.task in terms.positives else terms.main_task,
        action="review",
        status="needs_review",
        prediction=None,
        reason=f"{letter.stage}: {letter.cause}",
        text_hash=text_hash(item.text),
        revision=letter.place.revision,
        task_version="",
        decided_at=letter.failed_at,
        metadata=item.metadata,
    )
    return Trace(verdict=verdict, text=item.text[:MAX_TEXT_CHARS], parent=item.parent, place=letter.place, branches=[])


def put_in_order(db: Connection, ids: Collection[str]) -> None:
    """The ledger orders an id's verdicts, but not its failures: an edit may fail before the first text is judged."""
    verdicts = tables.verdicts
    failed = history.rows_by_item(db, verdicts, ids, verdicts.c.verdict_id.startswith(FAILURE))
    for item, rows in history.rows_by_item(db, tables.traces, list(failed)).items():
        traces = {(row.task, row.verdict_id): (Trace.model_validate_json(row.body).place, row.at) for row in rows}
        for row in failed[item]:
            if own := traces.get((row.task, row.verdict_id)):
                others = [(_order(place, own[0]), at) for (task, _), (place, at) in traces.items() if task == row.task]
                at = max([row.at, *(came + 0.001 for order, came in others if order < 0)])
                verdict = Verdict.model_validate_json(row.body)
                verdict.superseded |= any(order > 0 and came <= own[1] for order, came in others)
                body = verdict.model_dump_json(exclude_defaults=True)
                db.execute(verdicts.update().filter_by(number=row.number).values(at=at, body=body))


def _item_of(item_id: str, record: bytes) -> Item:
    """Where no text can be found, the record itself is the text: a person can often still read the comment in it."""
    with suppress(BadInput):
        if isinstance(item := read_record(Item, record), Item):
            return item
    with suppress(BadInput):
        if isinstance(text := (item_inside(decode(record, len(record))) or {}).get("text"), str):
            return Item.model_construct(id=item_id, text=text)
    return Item.model_construct(id=item_id, text=record.decode(errors="replace"))


def _order(ours: Place, theirs: Place) -> int:
    start = 1 if ours.revision is None or theirs.revision is None else 0
    return (ours[start:] > theirs[start:]) - (ours[start:] < theirs[start:])
