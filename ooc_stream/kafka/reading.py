"""Reads a topic as it stands now, outside any consumer group."""

from collections import Counter
from collections.abc import AsyncIterable, AsyncIterator, Iterable
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.partitioner import DefaultPartitioner
from pydantic import BaseModel, ValidationError

from ooc_stream import metrics
from ooc_stream.kafka import clients
from ooc_stream.kafka.topics import topic
from ooc_stream.logs import get_logger
from ooc_stream.settings.kafka import KafkaSettings

M = TypeVar("M", bound=BaseModel)

log = get_logger()


def partition_of(key: str, count: int) -> int:
    """Where Kafka's usual partitioner puts a key."""
    numbers = list(range(count))
    number: int = DefaultPartitioner()(key.encode(), numbers, numbers)
    return number


@asynccontextmanager
async def reader_of(
    kafka: KafkaSettings, name: str, partitions: Iterable[int], **options: Any
) -> AsyncIterator[tuple[AIOKafkaConsumer, list[TopicPartition]]]:
    parts = [TopicPartition(topic(kafka, name), number) for number in partitions]
    async with clients.reader(kafka, fetch_max_wait_ms=50, **options) as reader:
        reader.assign(parts)
        yield reader, parts


async def scan(
    kafka: KafkaSettings, name: str, partitions: Iterable[int], since: float | None = None
) -> AsyncIterator[ConsumerRecord]:
    """Every committed record, or those from the time `since`, in order within each partition."""
    async with reader_of(kafka, name, partitions) as (reader, parts):
        ends = await reader.end_offsets(parts)
        if since is not None:
            for part, found in (
                await reader.offsets_for_times(dict.fromkeys(parts, max(0, int(since * 1000))))
            ).items():
                reader.seek(part, found.offset if found else ends[part])
        async for records in clients.read_until(reader, ends):
            for record in records:
                yield record


async def standing(
    kafka: KafkaSettings, name: str, partitions: Iterable[int], since: float | None = None
) -> AsyncIterator[ConsumerRecord]:
    """As `scan`, without what a tombstone has deleted, though compaction may not have removed it yet."""
    deleted: dict[bytes, int] = {}
    seen: dict[int, int] = {}
    async for record in scan(kafka, name, partitions := list(partitions), since):
        seen[record.partition] = record.offset
        if record.value is None:
            deleted[record.key] = record.offset
    async for record in scan(kafka, name, partitions, since):
        if deleted.get(record.key, -1) < record.offset <= seen.get(record.partition, -1):
            yield record


class Skipped:
    """Counts the records that are not what their topic should hold. Anyone who may write to a topic can leave one."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._first: dict[str, str] = {}

    def add(self, record: ConsumerRecord) -> None:
        self.add_at(record.topic, record.partition, record.offset)

    def add_at(self, name: str, partition: int, offset: int) -> None:
        self._counts[name] += 1
        self._first.setdefault(name, f"partition {partition}, offset {offset}")

    def read(self, kind: type[M], record: ConsumerRecord) -> M | None:
        """The record's message. None for a tombstone, and for junk, which is counted."""
        if record.value is not None:
            try:
                return kind.model_validate_json(record.value)
            except ValidationError:
                self.add(record)
        return None

    def report(self) -> None:
        """Says where they are, and never what they hold."""
        for name, count in self._counts.items():
            metrics.SKIPPED.labels(name).inc(count)
            log.warning("unreadable_records_skipped", topic=name, count=count, first=self._first[name])


async def readable(kind: type[M], records: AsyncIterable[ConsumerRecord]) -> AsyncIterator[tuple[ConsumerRecord, M]]:
    """The records of `scan` or `standing` that hold a `kind`, each with its message. The others are counted."""
    skipped = Skipped()
    async for record in records:
        if (message := skipped.read(kind, record)) is not None:
            yield record, message
    skipped.report()
