"""What must not come back with a record from a backup."""

from sqlalchemy import Connection

from ooc_stream.records import tables


def sign_everyone_out(db: Connection) -> None:
    """No topic says who has signed out since the backup."""
    db.execute(tables.sessions.delete())


def drop_what_topics_cannot_confirm(db: Connection) -> None:
    """For a record so old that the topics have lost a part of what came next.

    Any of its comments may have been forgotten then, any wait ended, and any message sent. So the texts, the queue and
    the unsent messages go, and the histories stay.
    """
    for table in (tables.traces, tables.labels, tables.examples, tables.queue, tables.unsettled, tables.deliveries):
        db.execute(table.delete())
    db.execute(tables.events.update().where(tables.events.c.words.is_not(None)).values(words=None))
    decisions = tables.decisions
    db.execute(decisions.update().where(decisions.c.delivery.in_(["waiting", "sending"])).values(delivery="sent"))
    db.execute(decisions.update().where(decisions.c.turn.is_not(None)).values(turn=None))


def note_level(db: Connection, read_to: float) -> None:
    """The recorder whose turn it was at the backup is gone, and the next need not wait for it."""
    db.execute(tables.recorder.update().values(until=0, read_to=read_to))
