"""Junk, wrong clocks, long texts, a recreated topic and a change of model, as workers on real Kafka meet them."""

import asyncio
import json
import re
import time

from aiokafka.admin import NewTopic

from ooc_stream.kafka import clients, topics
from tests.support.deployment import STAGES, Deployment, comments, fetch
from tests.support.processes import ROOT


def send(deployment, records):
    """Each is a topic, a value, a key and a time, for partition 0."""

    async def publish():
        async with clients.producer(deployment.kafka) as producer:
            for name, value, key, at in records:
                await producer.send_and_wait(topics.topic(deployment.kafka, name), value, key, 0, at)

    deployment.call(publish())


def recreate_items(deployment):
    """As a user might, so that the publishers' own times are kept."""
    kafka = deployment.kafka
    name = topics.topic(kafka, "items")
    config = topics.configurations(kafka)["items"] | {"message.timestamp.type": "CreateTime"}
    config |= {"message.timestamp.after.max.ms": str(2**63 - 1)}

    async def recreate():
        async with clients.admin(kafka) as admin:
            await admin.delete_topics([name])
            while (await admin.create_topics([NewTopic(name, 1, 1, None, config)])).topic_errors[0][1]:
                await asyncio.sleep(0.1)
            while name not in await admin.list_topics():
                await asyncio.sleep(0.1)

    deployment.call(recreate())


def test_a_deployment_outlives_junk_a_recreated_topic_and_wrong_clocks(processes, broker, make_kafka, model_server):
    with Deployment(processes, make_kafka(broker, partitions=1), model_server.url) as deployment:
        worker = deployment.start("s-proxy", "vote")
        deployment.publish([*comments(5, text="Plain {}."), {"id": "dead", "text": " "}])
        deployment.verdicts(5)
        deployment.wait_for("dead-letters", 1)
        assert worker.stop() == 0

        keys = {"ledger": b"c0", "traces": b"0:c0", "dead-letters": b"junk", "trace-index": b"0-99999"}
        junk = [(value, key) for value in (b"SECRET!!", b'{"id": "SECRET"}') for key in (None, b"\xff")]
        send(deployment, [(name, value, key or keys[name], None) for name in keys for value, key in junk])
        recreate_items(deployment)
        now = int(time.time() * 1000)
        clocks = {"c4": now, "c0": now, "backfill": now - 400 * 86_400_000, "seconds": now // 1000, "zero": 0}
        clocks |= {"microseconds": now * 1000, "future": now + 86_400_000}
        items = [{"id": name, "text": "Plain 0.", "label": 0} for name in clocks]
        send(deployment, [("items", json.dumps(each).encode(), None, clocks[each["id"]]) for each in items])
        worker = deployment.start("s-proxy", "vote", worker={"deadline": "1h"})
        deployment.verdicts(5 + 6)
        deployment.drained()
        # The ledger still knows that c0 has had this text's verdict.
        found = sorted((each["id"], each["status"], each["superseded"]) for each in deployment.read("verdicts")[5:])
        assert found == [(name, "decided", False) for name in sorted(clocks) if name != "c0"]
        assert 0 < float(re.search(r"ooc_verdict_seconds_sum (\S+)", fetch(worker, "/metrics"))[1]) < 6 * 120
        assert worker.wait_for("unreadable_records_skipped")["count"] == 4
        assert re.search(r'ooc_skipped_records_total\{topic=".*ledger"\} 4', fetch(worker, "/metrics"))

        for command, shown in ((["explain", "c0"], "Plain 0."), (["replay", "--list"], "dead")):
            ran = deployment.command(*command)
            assert ran.returncode == 0 and shown in ran.stdout and "SECRET" not in ran.stdout + ran.stderr
            assert ran.events("unreadable_records_skipped", count=4)


def test_items_begun_with_a_language_model_are_dead_letters_that_a_classifier_replays(deployment, tmp_path):
    worker = deployment.start("s-proxy")
    deployment.publish(comments(3))
    version = deployment.wait_for("abduct", 3)[0]["recipe"]
    assert worker.stop() == 0
    send(deployment, [("recipes", b"junk", version.encode(), None)])

    (tmp_path / "lenient.py").write_text("def score(texts):\n    return [0.1] * len(texts)\n")
    del deployment.settings["model"]
    worker = deployment.start(stages={"predict": {"classifier": "lenient:score"}})
    assert all("replay it" in each["cause"] for each in deployment.wait_for("dead-letters", 3))
    assert deployment.command("replay").returncode == 0
    assert {each["action"] for each in deployment.verdicts(3)} == {"allow"}

    # The worst texts that we know of take a second each. This task has no backup, whose time would hide theirs.
    assert worker.stop() == 0
    usual = (ROOT / "ooc_stream/tasks/toxic_comments.toml").read_text()
    (task := tmp_path / "voting.toml").write_text(f'contested = "vote"\n{usual}')
    worker = deployment.start(task=task, stages={"predict": {"classifier": "lenient:score"}})
    deployment.publish(comments(6, start=3, text="{} " + "he " * 33_000))
    slowest = 0
    while len(deployment.records("verdicts")) < 9:
        asked = time.monotonic()
        fetch(worker, "/healthz")
        slowest = max(slowest, time.monotonic() - asked)
        time.sleep(0.05)
    busy = float(re.search(r'ooc_stage_seconds_sum\{stage="abduct"\} (\S+)', fetch(worker, "/metrics"))[1])
    assert slowest < busy / 10


def test_a_forgotten_text_is_hidden_from_every_command_and_leaves_a_stopped_shadow(
    deployment, processes, broker, make_kafka, model_server
):
    kafka = make_kafka(broker, shadow_of=deployment.kafka.topic_prefix)
    with Deployment(processes, kafka, model_server.url) as shadow:
        workers = [deployment.start(*STAGES), shadow.start("s-proxy", "vote")]
        secret = {"text": "SECRET words.", "groups": {"religion": "SECRET"}}
        broken = b'{"text": "SECRET and cut", "id": "a", "meta'
        named = {"id": "a", "text": "SECRET of Muslims."}
        deployment.publish([{"id": "a"} | secret, broken, named, {"id": "b"} | secret])
        deployment.publish([{"id": "stays", "text": "Muslims stay.", "label": 0}, {"id": "stays", "text": "Stays."}])
        deployment.verdicts(5)
        shadow.verdicts(3)
        assert shadow.wait_for("dead-letters", 1)[0]["id"] == "a"
        assert workers[1].stop() == 0
        assert deployment.command("forget", "a").returncode == 0
        deployment.publish([{"id": "b", "Forget": "true"}])
        deployment.drained()
        deployment.publish([{"groups": ["muslim"], "examples": ["a", "stays", "b"]}], "alerts")
        assert json.loads(deployment.command("tail", "alerts").stdout)["examples"] == ["stays"]

        for side in (deployment, shadow):
            for name in ("traces", "dead-letters"):
                last = {each.key: each.value for each in side.records(name) if each.key.endswith(b":a")}
                assert last and not any(last.values())
        commands = [(deployment, "tail", name) for name in ("items", "labels", "act", "traces", "dead-letters")]
        commands += [(shadow, "tail", "traces"), (shadow, "explain", "b")]
        for side, *command in commands:
            shown = side.command(*command).stdout
            assert "secret" not in shown.lower() and '"record"' not in shown
            assert ("stays" in shown) == (command[1] not in ("dead-letters", "b"))
