"""The record's tables as they are today. A change here needs a file in migrations/versions.

Times are seconds since 1970, and a `body` is a message's JSON. Only `traces` holds a comment's text and metadata, only
`events` the words of an appeal or a report, and only `labels` an item's groups. `news` is null in the rows from before
there were outcomes.

A query adds 0 or "" to a column to keep SQLite from choosing its index over that of `item`.
"""

from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, MetaData, Table, Text, TypeDecorator, text

schema = MetaData()

SITE = "(the site)"
"""The moderator of a decision from the site that names none."""
UPGRADED = "upgraded at"
"""The row of `positions` that says when a record of version 0.2.0 began to keep outcomes."""


class Name(TypeDecorator[str]):
    """Someone else's string. PostgreSQL refuses U+0000, so that is written with U+FFFF, which is no character."""

    impl, cache_ok = Text, True

    def process_bind_param(self, value: str | None, dialect: Any) -> str | None:
        return value and value.replace("\uffff", "\uffff1").replace("\0", "\uffff0")

    def process_result_value(self, value: str | None, dialect: Any) -> str | None:
        return value and value.replace("\uffff0", "\0").replace("\uffff1", "\uffff")


def _column(name: str, kind: Any, nullable: bool = False, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=nullable, **options)


def _number(name: str = "number", **options: Any) -> Column[Any]:
    return _column(name, BigInteger().with_variant(Integer, "sqlite"), primary_key=True, **options)


def _names(*names: str, **options: Any) -> list[Column[Any]]:
    return [_column(name, Name, **options) for name in names]


def _per_verdict(table: str, *columns: Column[Any] | Index) -> Table:
    return Table(
        table,
        schema,
        _number(),
        *_names("item", "task", "verdict_id"),
        _column("at", Double, index=True),
        *columns,
        _column("body", Text),
        Index(f"ix_{table}_item", "item", "task", "verdict_id", unique=True),
    )


verdicts = _per_verdict("verdicts", _column("action", Text), _column("news", Boolean, nullable=True))
traces = _per_verdict(
    "traces", _column("kept_from", Double, server_default="0"), Index("ix_traces_kept", "kept_from", "at")
)
"""`kept_from` is when the text was removed, or far ahead while it waits, and otherwise 0."""

_WORDED = text("words is not null")
events = Table(
    "events",
    schema,
    _number(),
    *_names("item", "task", "event_id"),
    _column("kind", Text),
    _column("at", Double, index=True),
    _column("news", Boolean),
    *_names("words", "text_hash", "action", nullable=True),
    _column("deadline", Double, nullable=True),
    Index("ix_events_item", "item", "task", "event_id", unique=True),
    Index("ix_events_worded", "at", sqlite_where=_WORDED, postgresql_where=_WORDED),
)

unsettled = Table("unsettled", schema, *_names("item", primary_key=True), _column("at", Double, index=True))

outcomes = Table(
    "outcomes",
    schema,
    _number("sequence", autoincrement=False),
    *_names("item", index=True),
    *_names("task"),
    _column("at", Double, index=True),
    _column("erased", Boolean, index=True),
    _column("body", Text),
)

receivers = Table("receivers", schema, _column("key", Text, primary_key=True))

deliveries = Table(
    "deliveries",
    schema,
    _column("receiver", Text, primary_key=True),
    _column("sequence", BigInteger, primary_key=True),
    *_names("item"),
    _column("due", Double),
    _column("tries", Integer),
    Index("ix_deliveries_item", "item", "receiver", "sequence"),
)

labels = Table(
    "labels",
    schema,
    *_names("item", "digest", primary_key=True),
    _column("at", Double, index=True),
    _column("body", Text),
)

queue = Table(
    "queue",
    schema,
    *_names("item", "task", primary_key=True),
    *_names("verdict_id", "text_hash"),
    _column("at", Double),
    _column("review", Boolean),
    _column("sample", Boolean),
    _column("urgency", Double),
    _column("labelled", Boolean),
    _column("seat", Text, nullable=True, index=True),
    _column("held_until", Double),
    _column("in_turn", Boolean),
    _column("skipped_by", Text, nullable=True, index=True),
    _column("why", Text, server_default="review"),
    _column("reports", BigInteger, server_default="0"),
    *_names("decider", nullable=True),
    _column("due", Double, nullable=True, index=True),
    Index("ix_queue_why", "why", "at"),
    Index("ix_queue_reviews", "review", "urgency"),
    Index("ix_queue_samples", "sample", "at"),
    Index("ix_queue_ages", "review", "at"),
)

decisions = Table(
    "decisions",
    schema,
    _number(),
    *_names("decision_id", unique=True, index=True),
    *_names("item", index=True),
    *_names("task", "verdict_id", "moderator"),
    _column("at", Double, index=True),
    _column("action", Text),
    _column("occasion", Text),
    _column("waited", Double),
    _column("stands", Boolean),
    _column("delivery", Text, index=True),
    _column("due", Double),
    _column("turn", Double, nullable=True, index=True),
    _column("body", Text),
    _column("news", Boolean, nullable=True),
    Index("ix_decisions_own", "moderator", "number"),
)

COUNTS = ("allow", "review", "remove", "contested", "spared", "caught")
totals = Table(
    "totals",
    schema,
    _column("hour", BigInteger, primary_key=True),
    *_names("task", primary_key=True),
    *(_column(name, BigInteger) for name in COUNTS),
)

WORK = ("decided", "removed", "appeals", "reviews", "review_wait")
work = Table(
    "work",
    schema,
    _column("day", BigInteger, primary_key=True),
    *_names("moderator", primary_key=True),
    *(_column(name, BigInteger) for name in WORK),
)

tallies = Table(
    "tallies",
    schema,
    _column("day", BigInteger, primary_key=True),
    *_names("language", "name", primary_key=True),
    _column("count", BigInteger),
)

counted = Table("counted", schema, *_names("item", "task", primary_key=True), _column("body", Text))
"""What each comment's history has added to `tallies`."""

reports = Table(
    "reports",
    schema,
    *_names("task", primary_key=True),
    _column("day", BigInteger, primary_key=True),
    _column("at", Double),
    _column("body", Text),
)

gaps = Table(
    "gaps",
    schema,
    *_names("task", primary_key=True),
    _column("hour", BigInteger, primary_key=True),
    _column("at", Double),
    _column("body", Text),
)

incidents = Table(
    "incidents",
    schema,
    *_names("alert_id", primary_key=True),
    *_names("task"),
    *_names("key", index=True),
    _column("began", Double, index=True),
    _column("ended", Double, nullable=True),
    *_names("resolution_id", nullable=True, index=True),
    _column("body", Text),
    _column("resolution", Text, nullable=True),
)

examples = Table(
    "examples", schema, *_names("alert_id", primary_key=True), *_names("item", primary_key=True, index=True)
)

forgotten = Table("forgotten", schema, _column("digest", Text, primary_key=True), _column("at", Double, index=True))

positions = Table("positions", schema, _column("stream", Text, primary_key=True), _column("next", BigInteger))

recorder = Table(
    "recorder",
    schema,
    _column("holder", Text, primary_key=True),
    _column("spare", Boolean),
    _column("until", Double),
    _column("read_to", Double),
)

sessions = Table(
    "sessions",
    schema,
    _column("digest", Text, primary_key=True),
    *_names("moderator"),
    _column("proof", Text),
    _column("until", Double),
)
