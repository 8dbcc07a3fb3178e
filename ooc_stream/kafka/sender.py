"""Publishes records and waits until the brokers have them."""

import asyncio
import time
from zlib import crc32

from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError, MessageSizeTooLargeError, TopicAuthorizationFailedError

from ooc_stream.errors import ItemFailed, SetupError, Stuck
from ooc_stream.kafka.topics import topic
from ooc_stream.messages import DeadLetter
from ooc_stream.messages.fields import Message
from ooc_stream.runtime.bus import Out
from ooc_stream.settings import Settings
from ooc_stream.settings.kafka import MAX_MESSAGE_BYTES

_BY_TEXT = frozenset({"abduct", "rounds", "act", "predict"})
"""Nobody else needs to find a key in these, so they skip aiokafka's murmur2, which is written in Python."""


def pack(message: Message, limit: int = MAX_MESSAGE_BYTES) -> bytes:
    value = message.__pydantic_serializer__.to_json(message)
    # A trace is a little larger than its envelope, and must fit too.
    if len(value) <= limit * 0.9:
        return value
    if isinstance(message, DeadLetter) and message.record:
        half = message.record[: len(message.record) // 2]
        return pack(message.model_copy(update={"record": half, "truncated": True}), limit)
    raise ItemFailed(f"with its branches the item has {len(value):,} bytes, and the topics take {limit:,} a record")


class TooLarge(SetupError):
    """The topic will not take this record, though it may take others."""


class Sender:
    """The producer is not idempotent: one that is stays broken after a long outage, and vote drops copies anyway."""

    def __init__(self, producer: AIOKafkaProducer, settings: Settings, partitions: dict[str, int]) -> None:
        self._producer, self._partitions = producer, partitions
        self._names = {name: topic(settings.kafka, name) for name in partitions}
        self._patience = settings.worker.stuck_timeout.total_seconds()

    async def send(self, out: Out) -> None:
        name, key = self._names[out.topic], out.key.encode()
        partition = crc32(key) % self._partitions[out.topic] if out.topic in _BY_TEXT else None
        started = time.monotonic()
        while True:
            try:
                await (await self._producer.send(name, out.value, key, partition, headers=list(out.headers)))
                return
            except MessageSizeTooLargeError:
                raise TooLarge(f"{name} refused a record; raise its max.message.bytes") from None
            except TopicAuthorizationFailedError:
                raise SetupError(f"Kafka does not let this user write to {name}; grant Write on it") from None
            except KafkaError as error:
                if time.monotonic() - started > self._patience:
                    raise Stuck(f"cannot write to {name} ({type(error).__name__}); check the brokers") from None
                await asyncio.sleep(0.25)
