"""How a deployment stands: each stage's workers and backlog, and how near unjudged items are to expiring."""

import time
from typing import Any, NamedTuple

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient

from ooc_stream.kafka import clients, topics
from ooc_stream.kafka.admin.inspection import kept_for, read_configs
from ooc_stream.kafka.backlog import Backlog, StageBacklog
from ooc_stream.kafka.reading import scan
from ooc_stream.runtime.bus import INPUTS
from ooc_stream.settings.kafka import KafkaSettings

NEAR_EXPIRY = 0.5
"""The share of the retention from which we warn. The alert rule has the same."""


class Expiry(NamedTuple):
    retention_seconds: float | None
    retention_used: float
    """The share of it that the oldest unjudged item has waited."""
    expired_unjudged: int


async def status_of(kafka: KafkaSettings) -> dict[str, Any]:
    async with clients.admin(kafka) as admin, clients.reader(kafka, fetch_max_wait_ms=50) as reader:
        counts = await topics.require(admin, kafka)
        stages, backlogs = {}, await Backlog(kafka, counts, admin, reader).of(INPUTS)
        for stage, each in backlogs.items():
            [described] = await admin.describe_consumer_groups([topics.group(kafka, stage)])
            stages[stage] = {
                "workers": len(described.groups[0][5]),
                "lag": each.waiting + each.in_flight,
                "in_flight": each.in_flight,
                "oldest_seconds": await _age(reader, each.oldest),
            }
        expiry = await expiry_of_items(admin, reader, kafka, backlogs["s-proxy"])
    letters = scan(kafka, "dead-letters", range(counts["dead-letters"]))
    alive = {each.key: each.value is not None async for each in letters}
    return {"stages": stages, "dead_letters": sum(alive.values()), "items": expiry._asdict()}


async def expiry_of_items(
    admin: AIOKafkaAdminClient, reader: AIOKafkaConsumer, kafka: KafkaSettings, intake: StageBacklog
) -> Expiry:
    items = topics.topic(kafka, "items")
    kept = kept_for((await read_configs(admin, [items])).get(items, {}))
    if kept is None:
        return Expiry(None, 0.0, intake.expired)
    age = await _age(reader, {part: offset for part, offset in intake.oldest.items() if part.topic == items})
    return Expiry(kept.total_seconds(), round((age or 0) / max(kept.total_seconds(), 0.001), 3), intake.expired)


async def _age(reader: AIOKafkaConsumer, oldest: dict[TopicPartition, int]) -> float | None:
    """How long the oldest unfinished record has been in its topic. A publisher's clock may be ahead, or give none."""
    times = []
    for part, offset in oldest.items():
        reader.assign([part])
        reader.seek(part, offset)
        times += [record.timestamp for record in (await reader.getmany(timeout_ms=2000, max_records=1)).get(part, [])]
    times = [each for each in times if each and each > 0]
    return max(0.0, round(time.time() - min(times) / 1000, 1)) if times else None
