"""Finds a comment by the `clientToken` of its request to Perspective's route."""

from collections.abc import Iterable

from sqlalchemy import Connection, select

from ooc_stream.messages.tokens import id_range
from ooc_stream.records.tables import verdicts


def item_named(db: Connection, name: str) -> str:
    """The id of the latest comment with this token. A name that is a comment's id, or is unknown, stays as it is."""
    own = select(verdicts.c.item).where(verdicts.c.item == name).limit(1)
    by_token = select(verdicts.c.item).where(verdicts.c.item.between(*id_range(name))).order_by(verdicts.c.at.desc())
    return str(db.scalar(own) or db.scalar(by_token.limit(1)) or name)


def items_named(db: Connection, names: Iterable[str]) -> set[str]:
    """The ids of all the comments that had any of these as their token. A comment's own id is taken for no token."""
    ids, tokens = select(verdicts.c.item), (name for name in names if item_named(db, name) != name)
    return {item for token in tokens for item in db.scalars(ids.where(verdicts.c.item.between(*id_range(token))))}
