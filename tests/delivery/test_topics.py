"""Topics as others make, change and restrict them."""

import json
import re
import time

import pytest
from aiokafka.admin import NewPartitions, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.protocol.admin import CreateAclsRequest
from aiokafka.record.default_records import _DefaultRecordBatchBuilderPy

from ooc_stream.errors import SetupError
from ooc_stream.kafka import clients, topics
from ooc_stream.kafka.admin.inspection import read_configs
from ooc_stream.settings.kafka import KafkaSettings
from tests.support.deployment import Deployment, comments, fetch
from tests.support.processes import eventually

PLAIN = "Plain comment {}."


def alter(deployment, **changes):
    """Each topic gets our own settings, with these changes."""
    kafka, ours = deployment.kafka, topics.configurations(deployment.kafka)
    resources = [
        ConfigResource(ConfigResourceType.TOPIC, topics.topic(kafka, name), ours[name] | own)
        for name, own in changes.items()
    ]
    deployment.admin(lambda admin: admin.alter_configs(resources))
    wanted = {each.name: each.configs for each in resources}

    def in_force():
        found = deployment.admin(lambda admin: read_configs(admin, list(wanted)))
        return all(own.items() <= found[name].items() for name, own in wanted.items())

    eventually(in_force)


def metric(worker, name):
    return [float(value) for value in re.findall(rf"^{name}(?:{{.*}})? (\S+)$", fetch(worker, "/metrics"), re.M)]


def send(deployment, item, *, odd_header=False, **options):
    """Three records in one compressed batch, with the item in the middle."""

    class RawName(str):
        def encode(self, *_):
            return b"\xff\xfe"

    async def write():
        async with clients.producer(deployment.kafka) as producer:
            batch = producer.create_batch()
            batch._builder = _DefaultRecordBatchBuilderPy(2, 1, False, -1, -1, -1, 1 << 20)
            for suffix in ("-before", "", "-after"):
                value = json.dumps(item | {"id": item["id"] + suffix}).encode()
                headers = [(RawName(), b"v")] if odd_header and not suffix else []
                batch.append(key=None, value=value, timestamp=options.get("timestamp"), headers=headers)
            await (await producer.send_batch(batch, topics.topic(deployment.kafka, "items"), partition=0))

    deployment.call(write())


def test_odd_records_are_judged_and_their_text_leaves_our_disks_but_not_the_users_topic(deployment, broker, kafka):
    def on_disk():
        found = set()
        for file in (broker.folder / "data").glob(f"{kafka.topic_prefix}.*/*.log*"):
            try:
                found |= (
                    {file.parent.name.partition(".")[2].rpartition("-")[0]} if b"zebra" in file.read_bytes() else set()
                )
            except FileNotFoundError:
                return None
        return found

    soon = {"segment.ms": "1000"}
    alter(
        deployment,
        items={"message.timestamp.type": "CreateTime"},
        traces={"max.compaction.lag.ms": "1000"},
        **dict.fromkeys(topics.QUEUES, soon),
    )
    send(deployment, {"id": "odd", "text": "Plain."}, odd_header=True, timestamp=int(time.time() + 1800) * 1000)
    assert json.loads(deployment.command("status", "--json").stdout)["stages"]["s-proxy"]["oldest_seconds"] == 0
    deployment.publish([{"id": "secret", "text": "Muslims saw a zebra."}])
    worker = deployment.start(
        "s-proxy", "abduct", "act", "predict", "vote", "auditor", kafka={"trim_interval": "300ms"}
    )
    assert {each["id"] for each in deployment.verdicts(4)} == {"odd-before", "odd", "odd-after", "secret"}
    assert min(metric(worker, "ooc_verdict_seconds_sum") + metric(worker, "ooc_oldest_item_age_seconds")) >= 0
    assert "odd-after" in deployment.command("tail", "items").stdout

    eventually(lambda: "traces" in (on_disk() or ()))
    deployment.publish([{"id": "secret", "forget": True}])
    worker.wait_until(lambda: on_disk() == {"items"})
    assert len(deployment.records("items")) == 5


def test_items_may_gain_partitions_or_be_recreated_under_running_workers(deployment, kafka):
    items = topics.topic(kafka, "items")
    worker = deployment.start("s-proxy", "vote")
    deployment.publish(comments(3, text=PLAIN))
    deployment.verdicts(3)
    deployment.admin(lambda admin: admin.create_partitions({items: NewPartitions(4)}))
    worker.wait_for("topics_changed", changes=[f"{items} went from 3 to 4 partitions"])
    deployment.publish(comments(1, 3, PLAIN), partition=3)
    deployment.verdicts(4)
    deployment.drained()

    # The new topic is longer than the old one before the worker looks, so that its offsets give nothing away.
    worker.suspend()
    deployment.admin(lambda admin: admin.delete_topics([items]))
    eventually(lambda: items not in deployment.admin(lambda admin: admin.list_topics()))
    deployment.admin(lambda admin: admin.create_topics([NewTopic(items, 4, 1)]))
    eventually(lambda: items in deployment.admin(lambda admin: admin.list_topics()))
    deployment.publish(comments(6, 4, PLAIN))
    worker.resume()
    worker.wait_for("topics_changed", changes=[f"{items} was recreated"])
    assert sorted(each["id"] for each in deployment.verdicts(10)) == [f"c{number}" for number in range(10)]


def test_topics_with_the_brokers_defaults_are_refused_with_the_cure(processes, kafka, model_server):
    kafka = kafka.model_copy(update={"topic_prefix": f"by-hand-{kafka.topic_prefix}"})
    with Deployment(processes, kafka, model_server.url) as deployment:
        names = [topics.topic(kafka, name) for name in topics.configurations(kafka)]
        deployment.admin(lambda admin: admin.create_topics([NewTopic(name, 1, 1) for name in names]))
        refused = deployment.command("worker", "all")
        assert refused.returncode == 2
        cures = dict(re.findall(r"^  \S+\.(\S+) .*; set (\S+)$", refused.stderr, re.M))
        assert "items" not in cures
        assert cures["act"] == "max.message.bytes=16777216,retention.ms=-1,segment.ms=600000"
        assert "retention.ms=2592000000" in cures["ledger"] and "cleanup.policy=[compact,delete]" in cures["traces"]

        cured = [
            ConfigResource(
                ConfigResourceType.TOPIC,
                topics.topic(kafka, name),
                {key: value.strip("[]") for key, value in re.findall(r"([\w.]+)=(\[.*?\]|[^,]+)", cure)},
            )
            for name, cure in cures.items()
        ]
        deployment.admin(lambda admin: admin.alter_configs(cured))
        eventually(lambda: deployment.command("topics", "create").returncode == 0)
        noted = deployment.command("check").stdout
        assert re.search(r"verdicts.*expire sooner.*=2592000000", noted) and re.search(r"labels.*segment.ms", noted)
        alter(deployment, ledger={"cleanup.policy": "compact"})
        assert "ledger would never expire" in deployment.command("worker", "vote").stderr


def test_items_that_near_their_retention_are_told_and_small_topics_give_dead_letters(deployment):
    alter(
        deployment,
        items={"retention.ms": "3600000", "message.timestamp.type": "CreateTime"},
        abduct={"max.message.bytes": "1000000"},
        ledger={"retention.bytes": "1000000000"},
    )
    send(deployment, comments(1)[0], timestamp=int(time.time() - 2700) * 1000)
    assert re.search(r"waited 7\d% of the retention", deployment.command("status").stdout)
    deployment.publish([{"id": "large", "text": "Muslims met.", "metadata": {"note": "x" * 990_000}}], partition=1)
    worker = deployment.start("s-proxy", "vote", kafka={"max_message_bytes": 1_000_000})
    assert any("retention.bytes=-1" in each["note"] for each in worker.events("topic_settings"))
    assert worker.wait_for("items_expiring")["retention_used"] > 0.7
    assert metric(worker, "ooc_items_retention_used_ratio")[0] > 0.7
    [letter] = deployment.wait_for("dead-letters", 1)
    assert (letter["id"], letter["truncated"]) == ("large", True)


def test_missing_permissions_are_named(processes, broker, make_kafka, model_server):
    kafka = make_kafka(broker)
    topic, transactional_id, prefixed, deny, allow = 2, 5, 4, 2, 3
    everything, delete, describe, describe_configs = 2, 6, 8, 10
    with Deployment(processes, kafka, model_server.url) as deployment:
        for resource, operation, permission in [
            (topic, everything, allow),
            (topic, delete, deny),
            (topic, describe_configs, deny),
            (transactional_id, describe, allow),
        ]:
            acl = CreateAclsRequest(
                resource, kafka.topic_prefix, prefixed, "User:moderator", "*", operation, permission
            )
            deployment.admin(lambda admin, acl=acl: admin._send_request(acl))
        restricted = broker.secured["PLAIN"] | {"trim_interval": "200ms"}
        checked, vote = (deployment.command(*words, kafka=restricted) for words in (["check"], ["worker", "vote"]))
        assert checked.returncode == 1 and "grant this user Delete" in checked.stdout
        assert vote.returncode == 2
        assert all(f"transactional id {kafka.topic_prefix}.vote.0" in said for said in (checked.stdout, vote.stderr))
        worker = deployment.start("act", kafka=restricted)
        assert "DescribeConfigs" in worker.wait_for("topic_settings")["note"]
        worker.wait_until(lambda: metric(worker, "ooc_trim_failing") == [1])


class Cluster:
    """Answers as a controller does, with a policy on the size of records."""

    def __init__(self, up, registered, cap=1 << 30):
        self.up, self.registered, self.cap, self.made = up, registered, cap, {}

    async def describe_topics(self):
        return [{"topic": "theirs", "partitions": [{"replicas": list(range(self.registered))}]}]

    async def describe_cluster(self):
        return {"brokers": [{"node_id": number} for number in range(self.up)]}

    async def list_topics(self):
        return list(self.made)

    async def create_topics(self, wanted, **_):
        self.topic_errors = []
        for each in wanted:
            if each.replication_factor > self.up:
                self.topic_errors.append((each.name, 38, "Replication factor larger than available brokers."))
            elif int(each.topic_configs["max.message.bytes"]) > self.cap:
                self.topic_errors.append((each.name, 44, f"max.message.bytes exceeds the limit of {self.cap}"))
            else:
                self.topic_errors.append((each.name, 0, None))
                self.made[each.name] = each
        return self


@pytest.mark.parametrize(
    ("cluster", "cure"),
    [
        (Cluster(2, 3), "replication_factor"),
        (Cluster(1, 3), "replication_factor"),
        (Cluster(3, 3, 1 << 20), "max_message_bytes"),
    ],
)
async def test_topics_are_never_made_weaker_unasked(cluster, cure):
    with pytest.raises(SetupError, match=cure):
        await topics.create(cluster, KafkaSettings())
    assert not cluster.made


async def test_topics_fit_under_a_cap_on_the_size_of_records():
    created = await topics.create(cluster := Cluster(3, 3, 8 << 20), KafkaSettings())
    made = {
        (each.replication_factor, each.topic_configs["min.insync.replicas"], each.topic_configs["max.message.bytes"])
        for each in cluster.made.values()
    }
    assert made == {(3, "2", "8388608")} and "8,388,608" in created.notes[0]
