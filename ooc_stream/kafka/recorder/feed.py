"""Brings a record up to the ends of some topics, from the positions that it has stored, outside any consumer group."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Collection, Iterable
from contextlib import asynccontextmanager

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient

from ooc_stream.errors import BadInput
from ooc_stream.kafka import clients
from ooc_stream.kafka.admin.layout import layout_of
from ooc_stream.kafka.reading import Skipped
from ooc_stream.kafka.recorder.arrivals import arrival
from ooc_stream.kafka.topics import topic
from ooc_stream.messages import Forget
from ooc_stream.records.database import Record, Unreachable, in_parts, set_number
from ooc_stream.records.recording import Arrival, Erasing, Recording, Tombstone, positions
from ooc_stream.settings.kafka import KafkaSettings

_BATCH = 500
"""Records in one transaction. A moderator's decision may have to wait for it."""


class Feed:
    def __init__(
        self,
        record: Record,
        recording: Recording,
        names: dict[str, str],
        admin: AIOKafkaAdminClient,
        reader: AIOKafkaConsumer,
    ) -> None:
        self._record, self._recording, self._names = record, recording, names
        self._admin, self._reader = admin, reader
        self._streams: dict[TopicPartition, str] = {}
        """Each partition's name in the record. It has the topic's id, so a recreated topic is read from its start."""
        self._reached: dict[str, int] = {}
        self._erased = False
        self._generation = record.generation
        self.skipped = 0

    async def behind(self) -> int:
        """About how many records there are to read."""
        return sum(end - start for start, end in (await self._stretches()).values())

    async def catch_up(self, progress: Callable[[], None] = lambda: None, only: Collection[str] = ()) -> None:
        """Of all its topics, or only of those that are named."""
        stretches, skipped = await self._stretches(), Skipped()
        stretches = {part: each for part, each in stretches.items() if not only or self._names[part.topic] in only}
        for part, (start, _) in stretches.items():
            self._reader.seek(part, start)
        ends, waiting = {part: end for part, (_, end) in stretches.items()}, []
        async for records in clients.read_until(self._reader, ends):
            waiting += _last_of_each_hour(records) if records and self._names[records[0].topic] == "audit" else records
            if len(waiting) >= _BATCH:
                for batch in in_parts(waiting):
                    await asyncio.to_thread(self._store, batch, skipped)
                    progress()
                waiting = []
        if waiting:
            await asyncio.to_thread(self._store, waiting, skipped)
        self._reached |= {self._streams[part]: end for part, end in ends.items()}
        skipped.report()
        if self._erased:
            self._erased = not await asyncio.to_thread(self._record.scrub)

    async def _stretches(self) -> dict[TopicPartition, tuple[int, int]]:
        """The offsets to read in each partition that has any. A topic that is missing has none."""
        reader, streams = self._reader, dict[TopicPartition, str]()
        for name, (count, topic_id) in (await layout_of(self._admin, self._names)).items():
            streams |= {TopicPartition(name, number): f"{name} {number} {topic_id}" for number in range(count)}
        if not streams:
            return {}
        if streams != self._streams:
            self._streams = streams
            reader.assign(list(streams))
        # The positions come first, since another recorder may move them past any end that was read before.
        stored = await self._record.read(positions)
        self._require_same_record()
        ends, starts = await reader.end_offsets(list(streams)), {}
        # A verdict and its trace are committed one after the other, and its outcome needs both.
        moved = {self._names[part.topic] for part, end in ends.items() if end > self._reached.get(streams[part], 0)}
        if "verdicts" in moved and "traces" in self._names.values():
            ends |= await reader.end_offsets([part for part in streams if self._names[part.topic] == "traces"])
        for part, stream in streams.items():
            starts[part] = max(stored.get(stream, 0), self._reached.get(stream, 0))
            if starts[part] > ends[part]:  # The brokers have lost records, and new ones will get their offsets.
                await self._record.write(set_number, stream, 0)
                starts[part] = self._reached[stream] = 0
        if not (unread := [part for part in streams if starts[part] < ends[part]]):
            return {}
        firsts = await reader.beginning_offsets(unread)
        if texts := [part for part in unread if not starts[part] and self._names[part.topic] == "traces"]:
            oldest = max(0, int((time.time() - self._recording.terms.keeping.texts) * 1000))
            for part, young in (await reader.offsets_for_times(dict.fromkeys(texts, oldest))).items():
                firsts[part] = min(young.offset, ends[part]) if young else ends[part]
        return {part: (max(starts[part], firsts[part]), ends[part]) for part in unread}

    def _store(self, records: Iterable[ConsumerRecord], skipped: Skipped) -> None:
        now, main_task = time.time(), self._recording.terms.main_task
        arrivals: dict[str, dict[int, Arrival]] = {}
        following: dict[str, int] = {}
        erased = False
        for record in records:
            stream, name = self._streams[TopicPartition(record.topic, record.partition)], self._names[record.topic]
            following[stream], own = record.offset + 1, arrivals.setdefault(stream, {})
            try:
                if found := arrival(name, record, main_task, now):
                    own[record.offset] = found
                    erased |= isinstance(found.message, Forget | Tombstone)
            except BadInput:
                skipped.add(record)
                self.skipped += 1
        if erased:
            self._record.free_room()
        elif isinstance(self._recording, Erasing):
            return
        with self._record.writing() as db:
            self._require_same_record()
            for stream, own in arrivals.items():
                self._recording.advance(db, stream, own, following[stream], now)
        self._erased |= erased

    def _require_same_record(self) -> None:
        if self._record.generation != self._generation:
            raise Unreachable(f"{self._record.place} was deleted or replaced, so the topics are read again")


def _last_of_each_hour(reports: list[ConsumerRecord]) -> list[ConsumerRecord]:
    """The auditor writes a large report every few seconds, and the record would keep no other."""
    last = {(each.key, (each.timestamp or 0) // 3_600_000): each for each in reports}
    return sorted(last.values(), key=lambda each: each.offset)


@asynccontextmanager
async def feeding(
    record: Record, recording: Recording, kafka: KafkaSettings, names: Iterable[str]
) -> AsyncIterator[Feed]:
    full = {topic(kafka, name): name for name in names if name != "traces" or recording.terms.keeping.texts}
    if kafka.shadow_of not in (None, kafka.topic_prefix) and "labels" in full.values():
        # A shadow learns there of requests to forget. The labels themselves are the other deployment's to keep.
        full[f"{kafka.shadow_of}.labels"] = "items"
    async with clients.admin(kafka) as admin, clients.reader(kafka, fetch_max_wait_ms=100) as reader:
        yield Feed(record, recording, full, admin, reader)
