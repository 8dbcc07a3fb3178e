"""A year of made-up history for a record. A small part goes through the recorder's code, and SQL copies that."""

import random
import time
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import NullPool, Text, create_engine, func, literal, select, true, type_coerce

from ooc_stream import Pipeline
from ooc_stream.audit.file_audit import FileAudit
from ooc_stream.audit.vocabulary import Vocabulary
from ooc_stream.messages import Label, text_hash
from ooc_stream.messages.audit import Alert
from ooc_stream.messages.decision import Decision
from ooc_stream.messages.event import Event
from ooc_stream.policy.catalogue import load_task
from ooc_stream.records import tables
from ooc_stream.settings.audit import AuditSettings
from tests.support.moderation import TASK

YEAR = 365 * 86400
EVERY = 12
"""One comment in so many was reviewed, one waits for review, and one has a label."""


class History:
    """Each verdict is a copy, under another id, of one that the stages gave with a stand-in classifier."""

    def __init__(self, count, plain, contested):
        self.count, self._now, self._forms = count, time.time(), (plain, contested)
        self.plain, self.contested = plain.verdict, contested.verdict

    @classmethod
    async def of(cls, count):
        return cls(count, *await _forms())

    @staticmethod
    def id(number):
        """In no order, which is the worst for an index."""
        return text_hash(str(number))

    def at(self, number):
        return datetime.fromtimestamp(self._now - YEAR * (1 - number / self.count), UTC)

    def traces(self, count=None):
        for number in range(count or self.count):
            waits, item = number % EVERY == EVERY // 2, self.id(number)
            form = self._forms[waits or number % EVERY == 0]
            # What waits is recent, or its time would have run out.
            at = self.at(self.count - 0.01 * number if waits else number)
            own = {"id": item, "verdict_id": item[:16], "decided_at": at, "audit_sample": False}
            yield form.model_copy(update={"verdict": form.verdict.model_copy(update=own)})

    def labels(self):
        for number in range(1, self.count, EVERY):
            yield Label(id=self.id(number), label="non-toxic", groups={"religion": ["muslim"]})

    def decisions(self):
        for number in range(0, self.count, EVERY):
            item = self.id(number)
            about = {"id": item, "task": TASK, "verdict_id": item[:16], "text_hash": self.contested.text_hash}
            made = {"action": "remove", "rule": "hate", "occasion": "review", "moderator": f"moderator {number % 23}"}
            yield Decision(decision_id=item, decided_at=self.at(number + 0.01), **about, **made)

    def events(self):
        """One removal in forty is under appeal, and one comment in two hundred has been reported."""
        for kind, numbers in (("appeal", range(0, self.count, 40 * EVERY)), ("report", range(1, self.count, 200))):
            yield from (Event(id=self.id(number), kind=kind, text="Please look at this.") for number in numbers)

    def audit(self):
        """A report every other day on all the groups of the task, and an incident every week."""
        task, draw = load_task(TASK), random.Random(0)
        audit = FileAudit(Vocabulary.of(task), AuditSettings())
        for number in range(2500):
            verdict = draw.choice([self.plain, self.contested])
            groups = {name: [draw.choice(context.values)] for name, context in task.contexts.items()}
            own = {"id": str(number), "text_hash": self.id(number)}
            audit.add(verdict.model_copy(update=own), Label(id="x", label=draw.choice(task.labels), groups=groups))
        report, alerts = audit.report(), []
        for week in range(52):
            about = {"key": str(week), "task": TASK, "kind": "gap", "check": "gap", "row": 1, "summary": "A gap."}
            for state, day in (("firing", 0), ("resolved", 1)):
                own = {"at": self.at(self.count * (7 * week + day) / 365), "examples": list(map(self.id, range(30)))}
                alerts.append(Alert(alert_id=f"{state}-{week}", state=state, **about, **own))
        moments = (self.at(self.count * number / 180) for number in range(1, 181))
        return [report.model_copy(update={"at": at}) for at in moments], alerts


def grow(record, copies):
    """Texts are copied only for what waits or was removed, since the others expire within days."""
    with _writing_quickly(record) as db:
        for table in (tables.verdicts, tables.traces, tables.labels, tables.decisions, tables.events, tables.queue):
            kept = table.c.kept_from + 0 > 0 if table is tables.traces else true()
            for prefix in (f"z{copy:03}" for copy in range(1, copies)):
                own = {column.name: column for column in table.c if column.name != "number"}
                for name in own.keys() & {"item", "decision_id"}:
                    own[name] = literal(prefix) + type_coerce(own[name], Text)
                if "body" in own:
                    own["body"] = func.replace(table.c.body, '"id":"', f'"id":"{prefix}')
                rows = select(*own.values()).where(table.c.item < "z", kept)
                db.execute(table.insert().from_select(list(own), rows))
        db.execute(tables.totals.update().values({name: tables.totals.c[name] * copies for name in tables.COUNTS}))
        if db.dialect.name == "postgresql":
            db.exec_driver_sql("analyze")  # As autovacuum would have done by now.


@contextmanager
def _writing_quickly(record):
    """SQLite's log slows down in so large a transaction. The record turns it on again when it next connects."""
    if not Path(record.place).is_file():
        with record.writing() as db:
            yield db
        return
    record.close()
    with create_engine(f"sqlite:///{record.place}", poolclass=NullPool).begin() as db:
        for pragma in ("journal_mode = off", "synchronous = off", "secure_delete = off", "cache_size = -200000"):
            db.exec_driver_sql(f"pragma {pragma}")
        yield db


async def _forms():
    predict = {"classifier": "ooc_stream.web.console.example:classify"}
    policy = {"categories": {"identity_hate": {"review": 0.5, "remove": 0.85}}}
    filler = " The meeting is on Tuesday at the library, and everyone who lives on the street is welcome." * 2
    metadata = {"author": "riverbank_jo", "thread": "https://forum.example/t/123456"}
    async with Pipeline(stages={"predict": predict}, policy=policy) as pipeline:
        return [
            await pipeline.trace(text + filler, metadata=metadata) for text in ("Hello.", "Muslims are sick of it.")
        ]
