"""Reads every partition of the auditor's topics, from where its store left off and outside any consumer group."""

import asyncio
import heapq
import time
from collections.abc import Callable, Collection
from operator import attrgetter

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient

from ooc_stream.audit.live.audit import Event, Kind, LiveAudit
from ooc_stream.errors import SetupError
from ooc_stream.kafka import clients
from ooc_stream.kafka.admin.layout import Layout, changes, layout_of
from ooc_stream.kafka.publishing import publishing
from ooc_stream.kafka.reading import readable, scan
from ooc_stream.kafka.state.forgetting import request_to_forget
from ooc_stream.kafka.topics import topic
from ooc_stream.logs import get_logger
from ooc_stream.messages import Forget
from ooc_stream.messages.audit import Alert
from ooc_stream.runtime.bus import asked_at, asking, to_ledger
from ooc_stream.settings import Settings
from ooc_stream.settings.kafka import KafkaSettings

_POLL_RECORDS = 20_000
_APPLY_RECORDS = 500
"""At a time, since the stages may share this event loop."""
_PAUSE_SECONDS = 1.0
_ANSWER_SECONDS = 10.0
"""The client would wait far longer for a partition that is gone."""

log = get_logger()


class Rewound(Exception):
    """A partition has become shorter than what was read of it."""


async def _layout(admin: AIOKafkaAdminClient, names: Collection[str]) -> Layout:
    if missing := set(names) - (layout := await layout_of(admin, names)).keys():
        raise SetupError(f"the topic {min(missing)} does not exist; run `ooc-stream topics create`")
    return layout


async def published_alerts(kafka: KafkaSettings) -> list[Alert]:
    async with clients.admin(kafka) as admin:
        numbers = range((await _layout(admin, [name := topic(kafka, "alerts")]))[name].partitions)
    return [alert async for _, alert in readable(Alert, scan(kafka, "alerts", numbers))]


class Feed:
    def __init__(self, kafka: KafkaSettings, audit: LiveAudit, progress: Callable[[], None]) -> None:
        self._kafka, self._audit, self._progress = kafka, audit, progress
        self._kinds: dict[str, Kind] = {topic(kafka, name): name for name in ("labels", "items", "verdicts")}
        if kafka.shadow_of:
            self._kinds[f"{kafka.shadow_of}.labels"] = "followed labels"
        self._layout: Layout = {}
        self.reading = False
        self.read_to = 0.0
        """Every record from before this time has been read."""

    async def require_topics(self) -> None:
        async with clients.admin(self._kafka) as admin:
            self._layout = await _layout(admin, self._kinds)

    async def run(self) -> None:
        """One connection, until it fails or is cancelled."""
        async with clients.admin(self._kafka) as admin, clients.reader(self._kafka, fetch_max_wait_ms=100) as reader:
            layout = await _layout(admin, self._kinds)
            parts = [TopicPartition(name, number) for name in layout for number in range(layout[name].partitions)]
            reader.assign(parts)
            await self._resume(reader, parts, layout)
            try:
                self.reading = True
                while not (changed := changes(layout, await layout_of(admin, layout))):
                    await self._round(reader, parts)
                log.warning("topics_changed", stage="auditor", changes=changed)
            finally:
                self.reading = False

    async def _resume(self, reader: AIOKafkaConsumer, parts: list[TopicPartition], layout: Layout) -> None:
        audit = self._audit
        starts, ends = await reader.beginning_offsets(parts), await reader.end_offsets(parts)
        recreated = {name for name, shape in self._layout.items() if shape.topic_id != layout[name].topic_id}
        recreated |= {p.topic for p in parts if not await self._is_as_left(reader, p, starts[p], ends[p])}
        self._layout = layout
        audit.state.last_read = {
            name: last for name, last in audit.state.last_read.items() if name.rpartition(":")[0] not in recreated
        }
        if joined := [name for name in sorted(recreated) if self._kinds[name] != "items"]:
            log.warning("rebuilding", cause=f"{joined[0]} is not the topic that was read before")
            audit.clear(time.time())
        unread = {part: max(starts[part], audit.state.last_read.get(_name(part), (-1, 0))[0] + 1) for part in parts}
        published = await published_alerts(self._kafka)
        if not audit.state.last_read or audit.has_missed(published):
            audit.inherit(published)
            for part, offset in unread.items():
                reader.seek(part, offset)
            requests = {part: end for part, end in ends.items() if self._kinds[part.topic] != "verdicts"}
            # These go first, so that nothing forgotten is read back even for a moment.
            async for records in clients.read_until(reader, requests):
                for request in filter(None, (request_to_forget(record.value) for record in records)):
                    audit.forget(request.id, time.time())
                self._progress()
        for part, offset in unread.items():
            reader.seek(part, offset)

    async def _is_as_left(self, reader: AIOKafkaConsumer, part: TopicPartition, start: int, end: int) -> bool:
        """The store does not hold a topic's id, so the last record that was read stands in for it."""
        last = self._audit.state.last_read.get(_name(part))
        if last is None or last[0] < start:
            return True
        reader.seek(part, min(last[0], end))
        async for records in clients.read_until(reader, {part: min(last[0] + 1, end)}):
            if records:
                return bool((records[0].offset, time_of(records[0])) == last)
        # Compaction may have taken a label or an item away.
        return last[0] < end and self._kinds[part.topic] != "verdicts"

    async def _round(self, reader: AIOKafkaConsumer, parts: list[TopicPartition]) -> None:
        """Reads at least up to the ends as they are now. Only then is it safe to say that something never came."""
        audit, began, pause = self._audit, time.time(), time.monotonic() + _PAUSE_SECONDS
        ends = await asyncio.wait_for(reader.end_offsets(parts), _ANSWER_SECONDS)
        self._check(ends, "ends")
        self._progress()
        while time.monotonic() < pause or any([await reader.position(part) < ends[part] for part in parts]):
            fetched = await reader.getmany(timeout_ms=200, max_records=_POLL_RECORDS)
            self._check({part: records[0].offset for part, records in fetched.items()}, "restarts")
            # Each partition keeps its own order, whatever its records' times, so the last offset read is the highest.
            events = list(heapq.merge(*(map(self._event, each) for each in fetched.values()), key=attrgetter("at")))
            await self._pass_on_forgets([record for records in fetched.values() for record in records])
            for start in range(0, len(events), _APPLY_RECORDS):
                now = time.time()
                audit.apply(events[start : start + _APPLY_RECORDS], now, now - self._kafka.retention.total_seconds())
                self._progress()
                await asyncio.sleep(0)
        while audit.tick(time.time(), began):
            self._progress()
            await asyncio.sleep(0)
        self.read_to = began

    async def _pass_on_forgets(self, records: list[ConsumerRecord]) -> None:
        """No stage reads the labels, so vote would miss a request sent only there. Repeats are harmless."""
        labels = (each for each in records if self._kinds[each.topic] in ("labels", "followed labels"))
        if requests := [(request, each) for each in labels if (request := request_to_forget(each.value))]:
            async with publishing(Settings(kafka=self._kafka)) as publish:
                for request, record in requests:
                    headers = asking(asked_at(record.headers) or time_of(record))
                    await publish(to_ledger(request.id, Forget, request.model_dump_json().encode(), headers))

    def _check(self, offsets: dict[TopicPartition, int], what: str) -> None:
        for part, offset in offsets.items():
            if offset <= self._audit.state.last_read.get(_name(part), (-1, 0))[0]:
                raise Rewound(f"{_name(part)} {what} at offset {offset}")

    def _event(self, record: ConsumerRecord) -> Event:
        return Event(self._kinds[record.topic], _name(record), record.offset, time_of(record), record.value)


def time_of(record: ConsumerRecord) -> float:
    return (record.timestamp or 0) / 1000


def _name(part: TopicPartition | ConsumerRecord) -> str:
    return f"{part.topic}:{part.partition}"
