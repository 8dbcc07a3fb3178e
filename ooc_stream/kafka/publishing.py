"""Publishes a command's records in order, and fails unless the brokers have every one."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from aiokafka.errors import KafkaError

from ooc_stream.errors import Stuck
from ooc_stream.kafka import clients
from ooc_stream.kafka.topics import topic
from ooc_stream.runtime.bus import Out
from ooc_stream.settings import Settings


@asynccontextmanager
async def publishing(settings: Settings) -> AsyncIterator[Callable[[Out], Awaitable[None]]]:
    kafka, patience = settings.kafka, settings.worker.stuck_timeout.total_seconds()
    deliveries: deque[asyncio.Future[object]] = deque()
    acknowledged = 0

    async def confirm(keep: int) -> None:
        nonlocal acknowledged
        while deliveries and (len(deliveries) > keep or deliveries[0].done()):
            delivery = deliveries.popleft()
            await (delivery if delivery.done() else asyncio.wait_for(delivery, patience))
            acknowledged += 1

    async def publish(out: Out) -> None:
        name = topic(kafka, out.topic)
        deliveries.append(await producer.send(name, out.value, out.key.encode(), headers=list(out.headers)))
        if len(deliveries) > 10_000:
            await confirm(keep=5000)

    async with clients.producer(kafka, enable_idempotence=True, linger_ms=5) as producer:
        try:
            yield publish
            await confirm(keep=0)
        except (KafkaError, TimeoutError) as error:
            raise Stuck(
                f"Kafka stopped taking records after the first {acknowledged:,} ({type(error).__name__}); "
                "check the brokers and run this again, since repeats are harmless"
            ) from None
