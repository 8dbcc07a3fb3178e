"""Nothing lost, one verdict an item, and no call paid twice: on real Kafka, with real processes."""

import asyncio
import json
import threading
import time
from collections import Counter

import pytest

from ooc_stream.kafka import clients, topics
from ooc_stream.runtime.offsets import read_commit
from tests.support.deployment import Deployment, comments, fetch
from tests.support.processes import eventually


class Hold:
    """A script that keeps the chosen calls open until it is released."""

    def __init__(self, chosen):
        self.chosen, self.released, self.held = chosen, threading.Event(), 0

    async def __call__(self, call):
        if self.chosen(call):
            self.held += 1
            while not self.released.is_set():
                await asyncio.sleep(0.02)


def once_each(deployment, items):
    deployment.verdicts(len(items))
    deployment.drained()
    verdicts = deployment.read("verdicts")
    assert Counter(verdict["id"] for verdict in verdicts) == Counter(item["id"] for item in items)
    return verdicts


def test_a_slow_first_record_comes_again_after_a_kill_and_the_rest_are_not_paid_again(deployment, model_server):
    model_server.script = hold = Hold(lambda call: "slow" in call.text)
    items = [{"id": "first", "text": "a slow one"}, *comments(300, text="Plain comment {}.")]
    deployment.publish(items)
    worker = deployment.start()
    deployment.verdicts(300)
    eventually(lambda: read_commit(*deployment.commits("s-proxy", "items")[0]) == ([0], 301))
    worker.kill()
    hold.released.set()
    deployment.start()
    once_each(deployment, items)
    assert model_server.calls_about("slow") == 2
    assert model_server.calls_about("Plain comment") == 300


def test_hundreds_of_items_are_in_flight_in_one_partition_and_sigterm_drains_them(deployment, model_server):
    model_server.script = hold = Hold(lambda call: True)
    items = comments(700, text="Plain comment {}.")
    deployment.publish(items)
    worker = deployment.start("s-proxy")
    eventually(lambda: hold.held == 256)
    worker.popen.terminate()
    eventually(lambda: _not_ready(worker))
    hold.released.set()
    assert worker.wait() == 0
    assert model_server.total < 700
    deployment.start()
    once_each(deployment, items)
    assert model_server.total == 700


def _not_ready(worker):
    try:
        fetch(worker, "/readyz")
    except OSError:
        return True
    return False


def test_calls_open_through_a_rebalance_with_every_slot_full_are_kept_if_their_partition_comes_back(
    processes, broker, make_kafka, model_server
):
    kafka = make_kafka(broker, partitions=2)
    with Deployment(processes, kafka, model_server.url, worker={"max_in_flight": 8}) as deployment:
        model_server.script = hold = Hold(lambda call: True)
        items = comments(4, text="Left {}.") + comments(4, start=4, text="Right {}.")
        deployment.publish(items[:4], partition=0)
        deployment.publish(items[4:], partition=1)
        first = deployment.start("s-proxy")
        eventually(lambda: hold.held == 8)
        # The calls take 30 seconds, which outlasts the session and the rebalance's drain.
        answer_at = time.monotonic() + 30
        second = deployment.start("s-proxy")
        eventually(lambda: hold.held == 12)
        time.sleep(max(0, answer_at - time.monotonic()))
        hold.released.set()
        deployment.start("vote")
        deployment.verdicts(8)
        kept = "Left" if "items:0" in first.events("assigned")[-1]["partitions"] else "Right"
        assert model_server.calls_about(kept) == 4
        assert (len(first.events("assigned")), len(second.events("assigned"))) == (2, 1)
        once_each(deployment, items)


def test_aborted_items_gaps_and_null_values_get_no_verdict_and_commits_pass_them(deployment, kafka):
    async def write():
        name = topics.topic(kafka, "items")
        async with clients.producer(kafka, transactional_id=name) as producer:
            for number, commit in enumerate([True, False, True, False]):
                await producer.begin_transaction()
                await producer.send_and_wait(name, json.dumps(comments(1, number)[0]).encode(), partition=0)
                await producer.send_and_wait(name, None, b"gone", partition=0)
                await (producer.commit_transaction() if commit else producer.abort_transaction())

    deployment.call(write())
    deployment.start()
    once_each(deployment, comments(1, 0) + comments(1, 2))
    assert deployment.commits("s-proxy", "items")[0].offset == 12
    assert not deployment.read("dead-letters")


def test_repeats_get_one_verdict_and_a_reverted_edit_ends_on_its_first_text(deployment, model_server):
    model_server.script = hold = Hold(lambda call: "kind" in call.text)
    worker = deployment.start()
    rude, kind = {"id": "x", "text": "You idiot."}, {"id": "x", "text": "How kind."}
    deployment.publish([rude, rude, kind, rude])
    deployment.verdicts(1)
    eventually(lambda: read_commit(*deployment.commits("s-proxy", "items")[0]) == ([2], 4))
    eventually(lambda: sum(commit.offset for commit in deployment.commits("vote", "vote").values()) == 3)
    hold.released.set()
    shown = [(each["prediction"], each["superseded"]) for each in deployment.verdicts(2)]
    assert shown == [("toxic", False), ("non-toxic", True)]

    # A new process knows all this from the ledger alone.
    assert worker.stop() == 0
    deployment.start()
    deployment.publish([rude])
    deployment.drained()
    deployment.publish([kind])
    deployment.drained()
    assert [(each["prediction"], each["superseded"]) for each in deployment.read("verdicts")] == [
        *shown,
        ("non-toxic", False),
    ]


def test_a_vote_worker_that_is_suspended_past_its_session_writes_no_second_verdict(deployment):
    deployment.start("s-proxy")
    sleeper = deployment.start("vote")
    items = comments(3000, text="Plain comment {}.")
    deployment.publish(items, partition=None)
    eventually(lambda: deployment.records("verdicts"))
    sleeper.suspend()
    deployment.start("vote")
    deployment.verdicts(len(items))
    sleeper.resume()
    eventually(lambda: len(sleeper.events("assigned")) > 1 or not sleeper.running)
    deployment.publish(more := comments(60, start=3000, text="Plain comment {}."), partition=None)
    once_each(deployment, items + more)


def test_replicas_come_and_go_while_intake_is_paused(deployment):
    small = {"worker": {"max_backlog": 20, "max_in_flight": 16}}
    deployment.publish(items := comments(200), partition=None)
    stays = deployment.start("s-proxy", **small)
    eventually(lambda: 'ooc_paused{cause="backlog",stage="s-proxy"} 1.0' in fetch(stays, "/metrics"))
    for _ in range(2):
        assert deployment.start("s-proxy", **small).stop() == 0
    assert len(deployment.records("abduct")) <= 80
    deployment.start("abduct", "act", "predict", "vote")
    once_each(deployment, items)
    assert stays.running


def test_an_envelope_that_is_sent_again_is_not_paid_for_again(deployment, model_server):
    deployment.start(worker={"cache_megabytes": 0})
    deployment.publish(items := comments(1))
    [verdict] = once_each(deployment, items)
    for topic in ("abduct", "act", "predict"):
        first = deployment.records(topic)[0]
        deployment.publish([first.value], topic, first.partition)
    once_each(deployment, items)
    assert model_server.total == verdict["usage"]["calls"]


def test_stages_use_the_recipe_that_intake_used(deployment, model_server, tmp_path):
    task = """
        name = "forum"
        question = "Is this {}?"
        labels = ["fine", "rude"]
        positive = "rude"
        adjustment = "label"
        subject = "a post"
        contexts.religion = {{ description = "the religion named", values = ["muslim", "christian"] }}
    """
    for age in ("old", "new"):
        (tmp_path / f"{age}.toml").write_text(task.format(f"{age}-style rude"))
    intake = deployment.start("s-proxy", task="old.toml")
    later = deployment.start("abduct", "act", "predict", "vote", task="new.toml")
    deployment.publish(comments(3))
    assert {each["task_version"] for each in deployment.verdicts(3)} == {intake.wait_for("started")["tasks"]["forum"]}
    assert all("old-style" in call.user for call in model_server.recent if call.stage == "predict")
    assert model_server.calls["predict"] > 3 and later.events("other_recipe")


def test_text_is_deleted_once_processed_and_never_before(deployment, kafka):
    def kept(name):
        async def count():
            async with clients.reader(kafka) as reader:
                parts = [clients.TopicPartition(topics.topic(kafka, name), number) for number in range(3)]
                starts, ends = await reader.beginning_offsets(parts), await reader.end_offsets(parts)
                return sum(ends.values()) - sum(starts.values())

        return deployment.call(count())

    async def another_group_has_read(offset):
        async with clients.reader(kafka, group_id=f"{kafka.topic_prefix}-theirs") as other:
            other.assign([part := clients.TopicPartition(topics.topic(kafka, "items"), 0)])
            await other.commit({part: offset})

    quick = {"kafka": {"trim_interval": "200ms", "trim_items": True}}
    deployment.publish((items := comments(12))[:10])
    deployment.publish(items[10:], partition=1)  # The other group has yet to commit here.
    deployment.call(another_group_has_read(6))
    deployment.start("s-proxy", "abduct", **quick)
    deployment.wait_for("act", 12)
    eventually(lambda: (kept("items"), kept("abduct"), kept("act")) == (6, 0, 12))
    deployment.start("act", "predict", "vote", **quick)
    once_each(deployment, items)
    eventually(lambda: not any(map(kept, ["abduct", "rounds", "act", "predict", "vote"])))
    assert kept("items") == 6


@pytest.mark.parametrize("way", ["SCRAM-SHA-512", "PLAIN", "mTLS"])
def test_a_secured_cluster_with_compressed_input_works(processes, broker, make_kafka, model_server, way):
    with Deployment(processes, make_kafka(broker, **broker.secured[way]), model_server.url) as deployment:
        worker = deployment.start("s-proxy", "vote")
        for number, codec in enumerate(["gzip", "snappy", "lz4", "zstd"]):
            deployment.publish(comments(1, number, "Plain {}. " + "again " * 50), compression_type=codec)
        assert len(deployment.verdicts(4)) == 4
        assert "test-broker-password" not in worker.stderr


def test_a_wrong_password_gives_one_sentence_without_the_password(deployment, broker):
    refused = deployment.command("status", kafka=broker.secured["SCRAM-SHA-512"] | {"sasl_password": "hunter2"})
    assert refused.returncode == 2
    assert "credentials" in refused.stderr and "hunter2" not in refused.stderr and refused.stderr.count("\n") == 1
