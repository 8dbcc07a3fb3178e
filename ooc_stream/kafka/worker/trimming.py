"""Deletes users' text where Kafka's own retention would not, or not on time.

Deleting only hides a record. Its bytes go with its segment file, and Kafka neither removes nor compacts the segment
that it is writing, which it closes only when a record comes after `segment.ms`. So idle partitions get empty records.
"""

import asyncio
import time
from collections.abc import Callable

from aiokafka import TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, RecordsToDelete
from aiokafka.errors import TopicAuthorizationFailedError

from ooc_stream import metrics
from ooc_stream.kafka import clients
from ooc_stream.kafka.admin.inspection import read_configs
from ooc_stream.kafka.reading import reader_of
from ooc_stream.kafka.topics import topic
from ooc_stream.logs import get_logger, whereabouts
from ooc_stream.messages import Stage
from ooc_stream.settings.kafka import KafkaSettings

FILLER_KEY = b"ooc-filler"
_FAR_BEHIND = 10_000
_LONGEST_IDLE_SECONDS = 3600

log = get_logger()


class Trimmer:
    """Looks after the partitions that one stage of one process owns."""

    def __init__(self, stage: Stage, kafka: KafkaSettings, admin: AIOKafkaAdminClient) -> None:
        self._stage, self._kafka, self._admin = stage, kafka, admin
        self._ends: dict[TopicPartition, tuple[int, float]] = {}
        """Each partition's end, and since when it has stood there."""

    async def run(self, commits: Callable[[], dict[TopicPartition, int]]) -> None:
        failing = metrics.TRIM_FAILING.labels(self._stage)
        while True:
            await asyncio.sleep(self._kafka.trim_interval.total_seconds())
            try:
                await self._trim(commits())
                failing.set(False)
            except Exception as error:  # While a broker is away, the admin client fails in ways of all kinds.
                refused = isinstance(error, TopicAuthorizationFailedError)
                fix = "grant Delete and Write on this stage's topics" if refused else "run `ooc-stream check`"
                log.warning("not_trimmed", stage=self._stage, cause=whereabouts(error), fix=fix)
                failing.set(True)

    async def _trim(self, committed: dict[TopicPartition, int]) -> None:
        kafka, items = self._kafka, topic(self._kafka, "items")
        queues = {part: offset for part, offset in committed.items() if part.topic != items}
        await self._delete_before(queues)
        with_text = list(queues)
        if self._stage == "vote" and (numbers := [part.partition for part in committed]):
            await self._expire(numbers)
            with_text += [TopicPartition(topic(kafka, name), n) for name in ("traces", "dead-letters") for n in numbers]
        if with_text:
            await self._fill_idle(with_text)
        if kafka.trim_items and not kafka.shadow_of:
            await self._trim_items({part: offset for part, offset in committed.items() if part.topic == items})

    async def _trim_items(self, judged: dict[TopicPartition, int]) -> None:
        """A group that has committed anywhere in the topic keeps all that it has yet to read, in every partition."""
        limits, items = dict(judged), topic(self._kafka, "items")
        for name, *_ in await self._admin.list_consumer_groups() if judged else ():
            commits = await self._admin.list_consumer_group_offsets(name)
            if theirs := {part: at for part, (at, _) in commits.items() if part.topic == items and at >= 0}:
                limits = {part: min(limit, theirs.get(part, 0)) for part, limit in limits.items()}
                if (behind := sum(max(0, at - theirs.get(part, 0)) for part, at in judged.items())) > _FAR_BEHIND:
                    log.warning("items_kept_for_another_group", group=name, items=behind)
        await self._delete_before(limits)

    async def _expire(self, partitions: list[int]) -> None:
        """Compaction merges old segments with new ones, and Kafka then counts their age from the newest record."""
        kafka = self._kafka
        kept = {"traces": kafka.trace_retention, "dead-letters": kafka.ledger_horizon, "ledger": kafka.ledger_horizon}
        for name, retention in kept.items():
            async with reader_of(kafka, name, partitions) as (reader, parts):
                ends = await reader.end_offsets(parts)
                cutoff = max(0, int((time.time() - retention.total_seconds()) * 1000))
                young = await reader.offsets_for_times(dict.fromkeys(parts, cutoff))
            await self._delete_before({part: first.offset if first else ends[part] for part, first in young.items()})

    async def _fill_idle(self, parts: list[TopicPartition]) -> None:
        kafka, now, idle = self._kafka, time.monotonic(), []
        configs = await read_configs(self._admin, list({part.topic for part in parts}))
        async with clients.reader(kafka) as reader:
            ends = await reader.end_offsets(parts)
        for part, end in ends.items():
            if self._ends.get(part, (None, now))[0] != end:
                self._ends[part] = end, now
            config = configs.get(part.topic, {})
            ages = [int(config[key]) / 1000 for key in ("segment.ms", "max.compaction.lag.ms") if key in config]
            segment_seconds = min(ages, default=kafka.queue_segment_age.total_seconds())
            if end and now - self._ends[part][1] > min(segment_seconds / 10, _LONGEST_IDLE_SECONDS):
                idle.append(part)
        if idle:
            async with clients.producer(kafka) as producer:
                await asyncio.gather(*(producer.send_and_wait(name, None, FILLER_KEY, number) for name, number in idle))

    async def _delete_before(self, limits: dict[TopicPartition, int]) -> None:
        if limits:
            await self._admin.delete_records({part: RecordsToDelete(offset) for part, offset in limits.items()})
