"""Adds events, outcomes and deadlines. It rewrites no large table, and no outcome is sent for what was there."""

import json
import time
from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, Text, text

revision, down_revision = "2", "1"


def _column(name: str, kind: Any, nullable: bool = False, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=nullable, **options)


def upgrade() -> None:
    _add_columns()
    _add_tables()
    _keep_lone_traces()
    op.execute("update decisions set news = true where delivery in ('waiting', 'sending')")
    op.execute("update queue set why = case when review then 'review' else 'sample' end")
    # The recorder gives these their deadlines, and keeps the removed texts for an appeal.
    op.execute(
        "insert into unsettled (item, at) select item, 0 from (select item from queue union select item from decisions "
        "union select item from verdicts where action <> 'allow') as eventful"
    )
    op.execute(
        f"insert into positions (stream, next) select 'upgraded at', {int(time.time())} "
        "where exists (select 1 from verdicts)"
    )


def _add_columns() -> None:
    for table in ("verdicts", "decisions"):
        op.add_column(table, _column("news", Boolean, nullable=True))
    op.create_index("ix_decisions_own", "decisions", ["moderator", "number"])
    op.add_column("traces", _column("kept_from", Double, server_default="0"))
    op.create_index("ix_traces_kept", "traces", ["kept_from", "at"])
    op.add_column("queue", _column("why", Text, server_default="review"))
    op.add_column("queue", _column("reports", BigInteger, server_default="0"))
    op.add_column("queue", _column("decider", Text, nullable=True))
    op.add_column("queue", _column("due", Double, nullable=True))
    op.create_index("ix_queue_due", "queue", ["due"])
    op.create_index("ix_queue_why", "queue", ["why", "at"])


def _add_tables() -> None:
    op.create_table(
        "events",
        _column("number", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
        *(_column(name, Text) for name in ("item", "task", "event_id", "kind")),
        _column("at", Double, index=True),
        _column("news", Boolean),
        *(_column(name, Text, nullable=True) for name in ("words", "text_hash", "action")),
        _column("deadline", Double, nullable=True),
    )
    op.create_index("ix_events_item", "events", ["item", "task", "event_id"], unique=True)
    worded = text("words is not null")
    op.create_index("ix_events_worded", "events", ["at"], sqlite_where=worded, postgresql_where=worded)
    op.create_table("unsettled", _column("item", Text, primary_key=True), _column("at", Double, index=True))
    op.create_table(
        "outcomes",
        _column("sequence", BigInteger().with_variant(Integer, "sqlite"), primary_key=True, autoincrement=False),
        _column("item", Text, index=True),
        _column("task", Text),
        _column("at", Double, index=True),
        _column("erased", Boolean, index=True),
        _column("body", Text),
    )
    op.create_table("receivers", _column("key", Text, primary_key=True))
    op.create_table(
        "deliveries",
        _column("receiver", Text, primary_key=True),
        _column("sequence", BigInteger, primary_key=True),
        _column("item", Text),
        _column("due", Double),
        _column("tries", Integer),
    )
    op.create_index("ix_deliveries_item", "deliveries", ["item", "receiver", "sequence"])
    op.create_table(
        "counted", *(_column(name, Text, primary_key=True) for name in ("item", "task")), _column("body", Text)
    )
    op.create_table(
        "tallies",
        _column("day", BigInteger, primary_key=True),
        *(_column(name, Text, primary_key=True) for name in ("language", "name")),
        _column("count", BigInteger),
    )


def _keep_lone_traces() -> None:
    """A short retention deleted verdicts whose traces stayed, and a history is now read from the verdicts alone."""
    db = op.get_bind()
    lone = text(
        "select item, task, verdict_id, at, body from traces where at < coalesce((select min(at) from verdicts), 1e18) "
        "and not exists (select 1 from verdicts where verdicts.item = traces.item) order by number"
    )
    added = text(
        "insert into verdicts (item, task, verdict_id, at, action, body) "
        "values (:item, :task, :verdict_id, :at, :action, :body)"
    )
    for row in db.execute(lone).mappings().all():
        verdict = json.loads(row["body"])["verdict"] | {"metadata": None}
        db.execute(added, {**row, "action": verdict.get("action") or "review", "body": json.dumps(verdict)})
