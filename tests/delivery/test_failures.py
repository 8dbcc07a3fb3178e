"""The design's table of failures, as workers on real Kafka meet them."""

import base64
import json
import time
from argparse import Namespace

import psutil

from ooc_stream.cli import replay
from ooc_stream.messages.fields import MAX_RECORD_BYTES
from ooc_stream.settings import Settings
from tests.support.deployment import Deployment, comments, fetch
from tests.support.model_server import Fault
from tests.support.processes import eventually


def test_an_item_that_keeps_failing_is_dead_lettered_and_its_replay_keeps_its_place(deployment, model_server):
    model_server.script = lambda call: Fault(500) if "poison" in call.text and call.stage == "act" else None
    worker = deployment.start()
    poisoned = [
        {"id": name, "text": f"Muslims and poison in Leeds {name}", "metadata": {"k": 1}} for name in ("p", "edited")
    ]
    deployment.publish([*poisoned, *comments(5), {"id": "edited", "text": "Harmless now."}])
    assert "p" not in {each["id"] for each in deployment.verdicts(6)}
    letters = deployment.wait_for("dead-letters", 2)
    assert {(each["id"], each["stage"]) for each in letters} == {("p", "act"), ("edited", "act")}
    assert "HTTP 500" in letters[0]["cause"]
    assert json.loads(deployment.command("status", "--json").stdout)["dead_letters"] == 2

    model_server.script = None
    assert deployment.command("replay").returncode == 0
    replayed = {each["id"]: each for each in deployment.verdicts(8)[-8:] if each["metadata"]}
    assert {name: each["superseded"] for name, each in replayed.items()} == {"p": False, "edited": True}
    assert deployment.command("replay", "--list").stdout == ""
    assert "poison" not in worker.stderr and "hall" not in worker.stderr


def test_bad_records_are_dead_lettered_with_their_cause_and_half_an_emoji_is_judged(deployment):
    deployment.start()
    bad = [
        b"SECRET not json",
        b"[" * 100_000,
        b'{"id": "empty", "text": " "}',
        b'{"id": "task", "text": "SECRET", "task": "nope"}',
        b'{"id": "long", "text": "' + b"x" * 100_001 + b'"}',
        b'{"id": "huge", "text": "' + b"x" * MAX_RECORD_BYTES + b'"}',
    ]
    good = [rb'{"id": 1, "text": "you idiot \ud83d"}', b'\xef\xbb\xbf{"ID": 2.0, " Text": "you fool \xf0\x9f"}']
    deployment.publish(bad + good)
    assert {(each["id"], each["prediction"]) for each in deployment.verdicts(2)} == {("1", "toxic"), ("2", "toxic")}
    letters = {base64.urlsafe_b64decode(each["record"]): each for each in deployment.wait_for("dead-letters", len(bad))}
    assert [letters[record]["id"] for record in bad] == [None, None, "empty", "task", "long", "huge"]
    for record, words in zip(bad, ["not JSON", "nested", "empty", "unknown task", "100000", "limit"], strict=True):
        assert words in letters[record]["cause"] and "SECRET" not in letters[record]["cause"]


def test_a_failing_record_just_under_the_size_limit_fits_after_twenty_replays(deployment, kafka):
    deployment.start("s-proxy", "vote")
    record = b'{"id": "big", "note": "'.ljust(MAX_RECORD_BYTES - 10, b"\xff") + b'"}'
    deployment.publish([record])
    for count in range(1, 21):
        eventually(lambda count=count: len(deployment.read("dead-letters")) == count)
        assert deployment.call(replay.run(Namespace(ids=[], list=False), Settings(kafka=kafka))) == 0
    deployment.publish(comments(1, text="Plain {}."))
    assert deployment.verdicts(1)[0]["id"] == "c0"
    assert {base64.urlsafe_b64decode(each["record"]) for each in deployment.read("dead-letters")} == {record}


def test_memory_stays_flat_when_half_of_a_hundred_thousand_items_fail(deployment):
    worker = deployment.start("s-proxy", "vote", worker={"cache_megabytes": 1, "max_backlog": 5000})
    sizes = []
    for start, count in ((0, 20_000), (20_000, 80_000)):
        # The good half share a few texts, so that the test server is spared.
        items = [{"id": n, "text": "" if n % 2 else f"Plain {n % 50}."} for n in range(start, start + count)]
        deployment.publish(items, partition=None, linger_ms=20)
        deployment.drained()
        sizes.append(psutil.Process(worker.pid).memory_info().rss)
    assert len(deployment.records("verdicts")) == len(deployment.records("dead-letters")) == 50_000
    assert sizes[1] - sizes[0] < 25 << 20


def test_an_outage_pauses_the_stage_and_loses_nothing(deployment, model_server):
    worker = deployment.start()
    for number, fault in enumerate([Fault.no_credit(), Fault.bad_key(), Fault(503)]):
        model_server.fault = fault
        deployment.publish(comments(20, start=20 * number))
        eventually(lambda number=number: len(worker.events("paused")) > number)
        assert 'ooc_paused{cause="endpoint",stage="s-proxy"} 1.0' in fetch(worker, "/metrics")
        model_server.fault = None
        assert {each["status"] for each in deployment.verdicts(20 * number + 20)} == {"decided"}
    assert "no credit" in worker.events("paused")[0]["cause"]
    assert len(worker.events("resumed")) == 3
    assert not deployment.read("dead-letters")


def test_a_minute_of_429s_is_waited_out_and_nothing_is_dead_lettered(deployment, model_server):
    worker, times = deployment.start(), []

    def script(call):
        times.append(time.monotonic())
        return Fault.rate_limit(retry_after=15) if times[-1] < times[0] + 60 else None

    model_server.script = script
    deployment.publish(comments(40))
    eventually(lambda: times and times[-1] >= times[0] + 60)
    assert {each["status"] for each in deployment.verdicts(40)} == {"decided"}
    # Each item may have called before the first answer came, and again after one wait. Then they go one at a time.
    assert sum(at < times[0] + 60 for at in times) <= 2 * 40 + 3
    assert worker.running and not deployment.read("dead-letters")


def test_a_predictor_that_answers_nonsense_pauses_its_stage(deployment, model_server):
    model_server.script = lambda call: "Bananas." if call.body["model"] == "judge" else None
    worker = deployment.start(stages={"predict": {"name": "judge"}})
    deployment.publish(comments(400), partition=None)
    assert "unreadable" in worker.wait_for("paused", stage="predict")["cause"]
    model_server.script = None
    assert sum(each["status"] == "needs_review" for each in deployment.verdicts(400)) < 40


def test_texts_that_a_filter_blocks_go_to_review_without_a_retry_or_a_pause(deployment, model_server):
    model_server.script = lambda call: Fault.blocked() if "vile" in call.text else None
    worker = deployment.start()
    deployment.publish(comments(100, text="Something vile {}."))
    assert {(each["prediction"], each["reason"]) for each in deployment.verdicts(100)} == {(None, "s-proxy: blocked")}
    assert model_server.calls_about("vile") == 100
    assert not worker.events("paused")


def test_a_worker_outlasts_a_broker_restart_and_exits_if_the_broker_stays_away(
    processes, own_broker, make_kafka, model_server
):
    with Deployment(processes, make_kafka(own_broker), model_server.url) as deployment:
        model_server.latency = 0.1
        patient = deployment.start()
        impatient = deployment.start("act", worker={"stuck_timeout": "3s"})
        deployment.publish(items := comments(400), partition=None)
        eventually(lambda: model_server.calls["act"] > 50)
        own_broker.kill()
        assert impatient.wait() == 2
        assert "check the brokers" in impatient.stderr and "Traceback" not in impatient.stderr
        own_broker.start()
        deployment.verdicts(len(items))
        deployment.drained()
        assert sorted(each["id"] for each in deployment.read("verdicts")) == sorted(each["id"] for each in items)
        assert patient.running
