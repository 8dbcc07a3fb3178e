"""Who is at work on the record: the recorder on duty, and the moderators who have signed in."""

from sqlalchemy import Connection, select

from ooc_stream.records.tables import recorder, sessions


def claim_duty(db: Connection, holder: str, spare: bool, now: float, until: float, read_to: float) -> bool:
    """One recorder works at a time. That only saves work: two would do no harm. A spare gives way to any other."""
    if row := db.execute(select(recorder)).first():
        if row.holder != holder and row.until > now and (spare or not row.spare):
            return False
        db.execute(recorder.delete())
    row_now = {"holder": holder, "spare": spare, "until": until, "read_to": max(read_to, row.read_to if row else 0)}
    db.execute(recorder.insert(), row_now)
    return True


def leave_duty(db: Connection, holder: str) -> None:
    db.execute(recorder.update().filter_by(holder=holder).values(until=0))


def lease(db: Connection) -> tuple[str, float]:
    """Who last claimed duty, and until when."""
    row = db.execute(select(recorder)).first()
    return (row.holder, row.until) if row else ("", 0)


def read_to(db: Connection) -> float:
    """The record has all that the topics had at this time."""
    return db.scalar(select(recorder.c.read_to)) or 0.0


def sign_in(db: Connection, digest: str, moderator: str, proof: str, until: float) -> None:
    db.execute(sessions.insert(), {"digest": digest, "moderator": moderator, "proof": proof, "until": until})


def sign_out(db: Connection, digest: str) -> None:
    db.execute(sessions.delete().filter_by(digest=digest))


def session(db: Connection, digest: str, now: float) -> tuple[str, str] | None:
    """Its moderator and proof."""
    row = db.execute(select(sessions).where(sessions.c.digest == digest, sessions.c.until > now)).first()
    return (row.moderator, row.proof) if row else None
