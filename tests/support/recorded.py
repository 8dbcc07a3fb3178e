"""Records that a test fills, for the commands that would otherwise bring them up to date from Kafka."""

import time
from contextlib import ExitStack, asynccontextmanager, closing, contextmanager

from ooc_stream.kafka.recorder.lookup import terms_of
from ooc_stream.records.database import Record
from ooc_stream.records.recording import Recording
from ooc_stream.settings import Settings


@contextmanager
def recorded(folder, monkeypatch, **arrivals):
    """Each keyword is a deployment's topic prefix."""
    with ExitStack() as exits:
        records = {prefix: exits.enter_context(closing(Record.in_file(folder / prefix))) for prefix in arrivals}
        for prefix, record in records.items():
            record.migrate()
            with record.writing() as db:
                Recording(terms_of(Settings())).add(db, arrivals[prefix], time.time())

        @asynccontextmanager
        async def at_hand(settings, *_):
            yield records[settings.kafka.topic_prefix], 0

        for module in "recorded", "comparison":
            monkeypatch.setattr(f"ooc_stream.study.{module}.at_hand", at_hand)
        yield
