"""Puts each decision and each outcome on its topic exactly once. A decision's label goes in the same transaction.

A sender first fences whoever sent before, then records all that the topic holds, and then sends what it lacks. So it
does not matter where the last one was killed, or whether the database heard of its commit.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager

from ooc_stream.kafka import clients, topics
from ooc_stream.kafka.admin.layout import layout_of
from ooc_stream.kafka.recorder.arrivals import AWAITED_HEADER
from ooc_stream.kafka.recorder.feed import feeding
from ooc_stream.messages import Label
from ooc_stream.messages.decision import Decision
from ooc_stream.messages.outcome import Outcome
from ooc_stream.records import decisions, outcomes
from ooc_stream.records.database import Record
from ooc_stream.records.recording import Recording
from ooc_stream.records.terms import Terms
from ooc_stream.runtime.bus import Headers
from ooc_stream.settings.kafka import KafkaSettings

_TRANSACTION_SECONDS = 10
"""After a kill, the topics' readers wait for so long at most."""
_AT_ONCE = 500

Send = Callable[[Mapping[str, Sequence[Decision | Label | Outcome]], Headers], Awaitable[None]]


async def require_topic(kafka: KafkaSettings, name: str) -> None:
    """A deployment that began with an earlier release lacks it."""
    async with clients.admin(kafka) as admin:
        if not await layout_of(admin, [topics.topic(kafka, name)]):
            await topics.create(admin, kafka, only=name)


async def send_decisions(record: Record, terms: Terms, kafka: KafkaSettings) -> int:
    """Returns how many went out."""
    async with sending(record, terms, kafka, "decisions") as send:
        outgoing = await record.write(decisions.start_sending, terms, time.time())
        await send({"decisions": outgoing.decisions, "labels": outgoing.labels}, ())
    await record.write(decisions.finish_sending, outgoing)
    return len(outgoing.decisions)


async def send_outcomes(record: Record, terms: Terms, send: Send) -> int:
    """Sends a part of those that wait, and returns how many."""
    if due := await record.read(outcomes.due, terms, outcomes.TOPIC, _AT_ONCE, time.time()):
        awaited = await record.read(outcomes.first_awaited)
        await send({"outcomes": due}, [(AWAITED_HEADER, b"%d" % awaited)] if awaited else ())
        await record.write(outcomes.delivered, outcomes.TOPIC, [each.sequence for each in due])
    return len(due)


@asynccontextmanager
async def sending(record: Record, terms: Terms, kafka: KafkaSettings, name: str) -> AsyncIterator[Send]:
    """Takes over as the one sender of a topic. Each call of what it gives is one transaction."""

    async def send(batches: Mapping[str, Sequence[Decision | Label | Outcome]], headers: Headers) -> None:
        await producer.begin_transaction()
        deliveries = [
            await producer.send(
                topics.topic(kafka, name),
                message.model_dump_json().encode(),
                message.id.encode(),
                headers=list(headers),
            )
            for name, messages in batches.items()
            for message in messages
        ]
        # aiokafka would commit after a failed send, so every delivery is checked first.
        await asyncio.gather(*deliveries)
        await producer.commit_transaction()

    await require_topic(kafka, name)
    connecting = clients.producer(
        kafka,
        # It begins as vote's ids do, so the permission that a deployment has granted for those covers it.
        transactional_id=f"{kafka.topic_prefix}.vote.{name}",
        transaction_timeout_ms=_TRANSACTION_SECONDS * 1000,
        retry_backoff_ms=20,
    )
    async with connecting as producer:
        async with feeding(record, Recording(terms), kafka, [name]) as feed:
            await feed.catch_up()
        yield send
