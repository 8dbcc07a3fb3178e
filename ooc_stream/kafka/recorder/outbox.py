"""Puts each decision on the topic exactly once, with its label for the auditor in the same transaction.

A round is: fence whoever sent before, record all that the topic holds, and then send what it lacks. So it does not
matter where the last round was killed, or whether the database heard of its commit.
"""

import asyncio
import time

from ooc_stream.kafka import clients, topics
from ooc_stream.kafka.admin.layout import layout_of
from ooc_stream.kafka.recorder.feed import feeding
from ooc_stream.records import decisions
from ooc_stream.records.database import Record
from ooc_stream.records.decisions import Desk
from ooc_stream.records.recording import Recording
from ooc_stream.settings.kafka import KafkaSettings

_TRANSACTION_SECONDS = 10
"""After a kill, readers of the labels wait for so long at most."""


async def require_topic(kafka: KafkaSettings) -> None:
    """A deployment that began with version 0.1.0 lacks it."""
    async with clients.admin(kafka) as admin:
        if not await layout_of(admin, [topics.topic(kafka, "decisions")]):
            await topics.create(admin, kafka, only="decisions")


async def send_due(record: Record, desk: Desk, kafka: KafkaSettings) -> int:
    """Returns how many decisions went out."""
    await require_topic(kafka)
    connecting = clients.producer(
        kafka,
        # It begins as vote's ids do, so the permission that a deployment has granted for those covers it.
        transactional_id=f"{kafka.topic_prefix}.vote.decisions",
        transaction_timeout_ms=_TRANSACTION_SECONDS * 1000,
        retry_backoff_ms=20,
    )
    async with connecting as producer:
        async with feeding(record, Recording(desk.positives, desk.keeping), kafka, ["decisions"]) as feed:
            await feed.catch_up()
        outgoing = await record.write(decisions.start_sending, desk, time.time())
        await producer.begin_transaction()
        deliveries = [
            await producer.send(topics.topic(kafka, name), message.model_dump_json().encode(), message.id.encode())
            for name, messages in (("decisions", outgoing.decisions), ("labels", outgoing.labels))
            for message in messages
        ]
        # aiokafka would commit after a failed send, so every delivery is checked first.
        await asyncio.gather(*deliveries)
        await producer.commit_transaction()
    await record.write(decisions.finish_sending, outgoing)
    return len(outgoing.decisions)
