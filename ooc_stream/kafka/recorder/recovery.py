"""Brings a record level with topics that may have moved on without it, as they have for one from a backup.

Nothing tells a restored record from one that was only stopped. So a recorder does this whenever it takes up duty, and
sends nothing until then: what waits in the record may have been sent, overruled or forgotten since.
"""

import time
from collections.abc import Callable

from ooc_stream.kafka.recorder.arrivals import TOPICS
from ooc_stream.kafka.recorder.feed import feeding
from ooc_stream.records import decisions
from ooc_stream.records.database import Record
from ooc_stream.records.recording import Recording
from ooc_stream.records.terms import Terms
from ooc_stream.settings.kafka import KafkaSettings

_IN_TURN = ("items", "labels"), ("verdicts", "traces", "dead-letters"), TOPICS
"""The requests to forget come first. Then come the texts, which say whether an event or an outcome is on a new one."""


async def recover(
    record: Record, terms: Terms, kafka: KafkaSettings, progress: Callable[[], None] = lambda: None
) -> None:
    async with feeding(record, Recording(terms, recovering=True), kafka, TOPICS) as feed:
        for names in _IN_TURN:
            await feed.catch_up(progress, names)
    await record.write(decisions.withdraw_as_before, time.time())
