"""The topics: their names, how long each keeps what, and their creation."""

import asyncio
from datetime import timedelta
from typing import NamedTuple

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import (
    ClusterAuthorizationFailedError,
    InvalidConfigurationError,
    InvalidReplicationFactorError,
    KafkaError,
    PolicyViolationError,
    TopicAlreadyExistsError,
    TopicAuthorizationFailedError,
    for_code,
)

from ooc_stream.errors import SetupError
from ooc_stream.kafka import clients
from ooc_stream.messages.fields import MAX_RECORD_BYTES
from ooc_stream.runtime.bus import INPUTS
from ooc_stream.settings.kafka import KafkaSettings

QUEUES = tuple(name for names in INPUTS.values() for name in names if name != "items")
"""The stages' own inputs. `items` is the users'."""

OPTIONAL = ("decisions", "outcomes", "events")
"""Earlier releases lacked these, so the stages run without them, and the recorder creates them if it may."""

_SINGLE = ("audit", "alerts", "recipes")
_IN_STEP = ("vote", "verdicts", "ledger", "traces", "trace-index", "dead-letters")


def topic(kafka: KafkaSettings, name: str) -> str:
    """The full name of a topic that this deployment reads or writes. A shadow reads another's items."""
    return f"{kafka.shadow_of if name == 'items' and kafka.shadow_of else kafka.topic_prefix}.{name}"


def group(kafka: KafkaSettings, stage: str) -> str:
    return f"{kafka.topic_prefix}.{stage}"


def configurations(kafka: KafkaSettings, optional: bool = False) -> dict[str, dict[str, str]]:
    """Of the topics that the stages need, and with `optional` also of those that only the recorder does."""
    # A queue never expires by time, or an outage would delete the backlog; workers delete what is committed.
    queue = {"retention.ms": "-1", "segment.ms": milliseconds(kafka.queue_segment_age)}
    day = milliseconds(timedelta(days=1))
    log = {"retention.ms": milliseconds(kafka.retention), "segment.ms": day}
    table = {"cleanup.policy": "compact,delete", "max.compaction.lag.ms": day}
    # Our clock, not the publisher's, says in what order edits and labels came.
    stamped = {"message.timestamp.type": "LogAppendTime"}
    own = dict.fromkeys(QUEUES, queue) | {
        "items": log | stamped | {"retention.ms": milliseconds(kafka.items_retention)},
        "labels": log | stamped,
        "verdicts": log,
        "audit": log,
        "alerts": log,
        "recipes": {"cleanup.policy": "compact"},
        "ledger": table | {"retention.ms": milliseconds(kafka.ledger_horizon)},
        "dead-letters": table | {"retention.ms": milliseconds(kafka.ledger_horizon)},
        "traces": table | {"retention.ms": milliseconds(kafka.trace_retention)},
        "trace-index": log | {"retention.ms": milliseconds(kafka.trace_retention)},
    }
    own |= {"decisions": log, "outcomes": log, "events": log | stamped} if optional else {}
    common = {"cleanup.policy": "delete", "retention.bytes": "-1", "max.message.bytes": str(kafka.max_message_bytes)}
    return {name: common | config for name, config in own.items()}


def least_message_bytes(kafka: KafkaSettings) -> int:
    """With less, the dead letter of a large item could not hold it whole. Users may choose that."""
    return min(kafka.max_message_bytes, 2 * MAX_RECORD_BYTES)


class Created(NamedTuple):
    names: list[str]
    notes: list[str]
    """Where they are less than was asked for."""


async def create(admin: AIOKafkaAdminClient, kafka: KafkaSettings, only: str | None = None) -> Created:
    """Creates the topics that are missing."""
    existing = await admin.describe_topics()
    # Brokers that are down are left out of the cluster's list, but not out of their partitions' replicas.
    brokers = {each["node_id"] for each in (await admin.describe_cluster())["brokers"]}
    brokers |= {replica for each in existing for part in each["partitions"] for replica in part["replicas"]}
    there = {each["topic"] for each in existing} | ({topic(kafka, "items")} if kafka.shadow_of else set())
    configs = configurations(kafka, optional=True)
    missing = {topic(kafka, name): name for name in ([only] if only else configs) if topic(kafka, name) not in there}
    replicas, size, names = kafka.replication_factor or 3, kafka.max_message_bytes, []
    while missing:
        own = {"min.insync.replicas": str(max(1, replicas - 1)), "max.message.bytes": str(size)}
        wanted = [
            NewTopic(full, 1 if name in _SINGLE else kafka.partitions, replicas, None, configs[name] | own)
            for full, name in missing.items()
        ]
        refusal = None
        for full, code, *message in (await admin.create_topics(wanted, timeout_ms=30_000)).topic_errors:
            if code and for_code(code) is not TopicAlreadyExistsError:
                refusal = full, for_code(code), "".join(filter(None, message)) or for_code(code).__name__
            else:
                names += [] if code else [full]
                del missing[full]
        if refusal:
            full, error, words = refusal
            too_large = error in (PolicyViolationError, InvalidConfigurationError) and "segment" not in words
            if error is InvalidReplicationFactorError and len(brokers) == 1 < replicas and not kafka.replication_factor:
                replicas = 1
            elif too_large and size // 2 >= least_message_bytes(kafka):
                size //= 2
            else:
                raise SetupError(f"Kafka refused to create {full} ({words.rstrip('.')}); {_cure(error, words)}")
    # The controller answers before the brokers have heard.
    while not set(names) <= set(await admin.list_topics()):
        await asyncio.sleep(0.05)
    notes = []
    if names and replicas < 3:
        notes.append(f"the new topics have {replicas} of the 3 replicas that it takes to lose a broker safely")
    if size < kafka.max_message_bytes:
        notes.append(f"the brokers take records of {size:,} bytes; an item that grows larger becomes a dead letter")
    return Created(names, notes)


def _cure(error: type[KafkaError], words: str) -> str:
    if error is InvalidReplicationFactorError or "replica" in words.lower():
        return "start the brokers that are down, or choose replication_factor under [kafka]"
    if error in (TopicAuthorizationFailedError, ClusterAuthorizationFailedError):
        return "grant this user Create on the topics that start with topic_prefix"
    if "segment" in words:
        return "set queue_segment_age under [kafka] to the least segment.ms that your service allows"
    return "if your service caps max.message.bytes, set max_message_bytes under [kafka] to that cap"


async def require(admin: AIOKafkaAdminClient, kafka: KafkaSettings) -> dict[str, int]:
    """The partition count of each topic, by its short name. Asking for all topics cannot auto-create one."""
    found = {entry["topic"]: len(entry["partitions"]) for entry in await admin.describe_topics()}
    for name in configurations(kafka):
        if topic(kafka, name) not in found:
            raise SetupError(
                f"the topic {topic(kafka, name)} does not exist, or this user may not describe it; "
                "run `ooc-stream topics create`"
            )
    names = [name for name in configurations(kafka, optional=True) if topic(kafka, name) in found]
    counts = {name: found[topic(kafka, name)] for name in names}
    if len({counts[name] for name in _IN_STEP}) > 1:
        raise SetupError(f"the topics {', '.join(_IN_STEP)} need equal partition counts")
    return counts


async def partition_counts(kafka: KafkaSettings) -> dict[str, int]:
    """As `require`, for a caller that has no other use for an admin client."""
    async with clients.admin(kafka) as admin:
        return await require(admin, kafka)


def milliseconds(duration: timedelta) -> str:
    return str(int(duration.total_seconds() * 1000))
