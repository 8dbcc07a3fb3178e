"""Forgetting, as commands do it: asks for it, deletes what no worker may be there to delete, and hides the rest.

Kafka can delete a single record only from a compacted topic, and takes its time over that. So a command that shows
records must itself leave out those of a forgotten id.
"""

import asyncio
import json
from collections.abc import Collection
from contextlib import suppress
from typing import Any, Self

from aiokafka import ConsumerRecord

from ooc_stream.errors import BadInput
from ooc_stream.kafka import clients
from ooc_stream.kafka.publishing import publishing
from ooc_stream.kafka.reading import Skipped, partition_of, readable, reader_of, scan, standing
from ooc_stream.kafka.state.traces import find_traces
from ooc_stream.kafka.topics import group, partition_counts, topic
from ooc_stream.messages import DeadLetter, Forget, Label, Trace, read_record
from ooc_stream.messages.inputs import id_in
from ooc_stream.messages.tokens import stem_for, stem_of
from ooc_stream.messages.wrappers import may_hold
from ooc_stream.method.ledger import Entry
from ooc_stream.runtime.bus import Out, to_ledger
from ooc_stream.settings import Settings
from ooc_stream.settings.kafka import KafkaSettings

_WITHOUT_TEXT = frozenset({"verdicts", "outcomes", "ledger", "recipes", "trace-index"})
_WITH_EXAMPLES = frozenset({"audit", "alerts"})


async def forget(settings: Settings, ids: Collection[str], patience: float) -> set[str]:
    """Returns the ids that vote has not confirmed within `patience` seconds."""
    kafka, unconfirmed = settings.kafka, {item_id.encode() for item_id in ids}
    counts = await partition_counts(kafka)
    async with reader_of(kafka, "ledger", range(counts["ledger"])) as (reader, parts):
        for part, end in (await reader.end_offsets(parts)).items():
            reader.seek(part, end)
        await _request(settings, ids)
        with suppress(TimeoutError):
            async with asyncio.timeout(patience):
                while unconfirmed:
                    record = await reader.getone()
                    if record.key in unconfirmed and (entry := Skipped().read(Entry, record)) and entry.forgotten:
                        unconfirmed.remove(record.key)
    await _delete(kafka, ids)
    for shadow in await shadows_of(kafka):
        await _request(settings.model_copy(update={"kafka": shadow}), ids)
        await _delete(shadow, ids)
    return {key.decode() for key in unconfirmed}


async def forgotten_ids(kafka: KafkaSettings, counts: dict[str, int]) -> set[str]:
    """Every id that someone has asked to forget, whether or not a worker has come to the request."""
    ids: set[str] = set()
    for name in ("items", "labels"):
        records = scan(kafka, name, range(counts[name]))
        ids |= {request.id async for record in records if (request := request_to_forget(record.value))}
    async for record in scan(kafka, "ledger", range(counts["ledger"])):
        if b"forgotten" in (record.value or b"") and (entry := Skipped().read(Entry, record)) and entry.forgotten:
            ids.add((record.key or b"").decode(errors="replace"))
    if kafka.shadow_of:
        followed = kafka.model_copy(update={"topic_prefix": kafka.shadow_of, "shadow_of": None})
        ids |= await forgotten_ids(followed, await partition_counts(followed) | {"items": 0})
    return ids


async def remembered_traces(kafka: KafkaSettings, ids: Collection[str]) -> list[Trace]:
    """As `find_traces`. A shadow whose workers have stopped has not heard of later requests, so they are looked up."""
    counts = await partition_counts(kafka)
    forgotten = await forgotten_ids(kafka, counts) if kafka.shadow_of else set()
    return [trace for _, trace in await find_traces(kafka, counts["traces"], set(ids) - forgotten)]


class Screen:
    """Keeps the text and groups of forgotten ids out of what is shown of one topic."""

    def __init__(self, name: str, forgotten: set[str]) -> None:
        self._name, self._forgotten = name, forgotten | set(filter(None, map(stem_of, forgotten)))

    @classmethod
    async def of(cls, kafka: KafkaSettings, name: str, counts: dict[str, int]) -> Self:
        return cls(name, set() if name in _WITHOUT_TEXT else await forgotten_ids(kafka, counts))

    def shown(self, record: ConsumerRecord) -> bytes | None:
        value: bytes | None = record.value
        if request := request_to_forget(value):
            self._forgotten.add(request.id)
            # The record may be a whole item with `forget` added.
            return request.model_dump_json().encode()
        if value is None or not self._forgotten:
            return value
        if self._name in _WITH_EXAMPLES:
            with suppress(ValueError, RecursionError):
                return json.dumps(json.loads(value, object_hook=self._without_examples), separators=(",", ":")).encode()
        return value if self._forgotten.isdisjoint(self._owners(record)) else None

    def _owners(self, record: ConsumerRecord) -> list[str | None]:
        key = (record.key or b"").decode(errors="replace")
        if self._name == "dead-letters" and (letter := Skipped().read(DeadLetter, record)):
            return [_owner(letter)] if letter.record else []
        if self._name in ("traces", "dead-letters"):
            return [key.partition(":")[2]]
        owner = id_in(record.value) or key
        return [owner, stem_for(owner)] if self._name == "events" else [owner]

    def _without_examples(self, fields: dict[str, Any]) -> dict[str, Any]:
        """An example in an alert ties its id to the alert's group."""
        if isinstance(examples := fields.get("examples"), list):
            fields["examples"] = [each for each in examples if str(each) not in self._forgotten]
        return fields


def request_to_forget(value: bytes | None) -> Forget | None:
    """None for any other record. Most bare JSON can be passed over without being decoded."""
    if value and may_hold(value, b"forget"):
        with suppress(BadInput):
            if isinstance(request := read_record(Label, value), Forget):
                return request
    return None


def _owner(letter: DeadLetter) -> str | None:
    """Version 0.1.0 gave a broken record's dead letter no id unless that was the record's first key."""
    return letter.id or id_in(letter.record)


async def _request(settings: Settings, ids: Collection[str]) -> None:
    async with publishing(settings) as publish:
        for item_id in ids:
            value = Forget(id=item_id, forget=True).model_dump_json().encode()
            # A shadow that starts later hears of it through the items. The other copies need not wait behind a backlog.
            if not settings.kafka.shadow_of:
                await publish(Out("items", item_id, value))
            await publish(Out("labels", item_id, value))
            await publish(to_ledger(item_id, Forget, value))


async def _delete(kafka: KafkaSettings, ids: Collection[str]) -> None:
    """Deletes the traces and dead letters that vote has not: it may be stopped, or not know whose they are."""
    counts = await partition_counts(kafka)
    doomed = [
        ("traces", key, partition_of(trace.verdict.id, counts["traces"]))
        for key, trace in await find_traces(kafka, counts["traces"], ids)
    ]
    async for record, letter in readable(DeadLetter, standing(kafka, "dead-letters", range(counts["dead-letters"]))):
        if letter.record and _owner(letter) in ids:
            doomed.append(("dead-letters", record.key, record.partition))
    if doomed:
        async with clients.producer(kafka) as producer:
            sent = [await producer.send(topic(kafka, name), None, key, number) for name, key, number in doomed]
            await asyncio.gather(*sent)


async def shadows_of(kafka: KafkaSettings) -> list[KafkaSettings]:
    """The other deployments whose intake has read our items, and whose topics still exist."""
    items, found = topic(kafka, "items"), []
    async with clients.admin(kafka) as admin:
        existing = set(await admin.list_topics())
        for name, *_ in await admin.list_consumer_groups():
            shadow = kafka.model_copy(update={"topic_prefix": name.rpartition(".")[0], "shadow_of": kafka.topic_prefix})
            if group(kafka, "s-proxy") != name == group(shadow, "s-proxy") and topic(shadow, "traces") in existing:
                commits = await admin.list_consumer_group_offsets(name)
                if any(part.topic == items and offset >= 0 for part, (offset, _) in commits.items()):
                    found.append(shadow)
    return found
