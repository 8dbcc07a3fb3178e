"""The recorder, the commands that read its record, and the decisions' way out, on real Kafka."""

import csv
import io
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException

import pytest

from ooc_stream.kafka import clients, topics
from ooc_stream.kafka.publishing import publishing
from ooc_stream.runtime.bus import Out
from ooc_stream.settings import Settings
from tests.support.deployment import Deployment, comments, fetch
from tests.support.moderation import Visitor, trace
from tests.support.postgres import Postgres, programs
from tests.support.processes import ROOT, eventually, free_port
from tests.support.tools import unavailable


@pytest.fixture
def deployment(processes, kafka, model_server):
    console = {"port": free_port(), "undo_time": "1ms"}
    with Deployment(processes, kafka, model_server.url, console=console) as running:
        yield running


def start_console(deployment):
    console = deployment.processes.start("console", env=deployment.environment())
    return console, Visitor(console.wait_for("started")["url"])


def publish_keyed(deployment, topic, records):
    """A compacted topic takes no record without a key."""

    async def send():
        async with publishing(Settings(kafka=deployment.kafka)) as publish:
            for number, record in enumerate(records):
                await publish(
                    Out(topic, f"{number}:", json.dumps(record).encode() if isinstance(record, dict) else record)
                )

    deployment.call(send())


def judged(deployment, *traces):
    deployment.publish([each.verdict.model_dump_json().encode() for each in traces], "verdicts")
    publish_keyed(deployment, "traces", [each.model_dump_json().encode() for each in traces])


def exported(deployment):
    sheet = deployment.command("review", "export")
    assert sheet.returncode == 0, sheet.stderr
    return {row["id"]: row for row in csv.DictReader(io.StringIO(sheet.stdout.lstrip("\ufeff")))}


async def delete(kafka, *names):
    async with clients.admin(kafka) as admin:
        await admin.delete_topics(full := [topics.topic(kafka, name) for name in names])
        while set(full) & set(await admin.list_topics()):
            pass


def test_a_deployment_without_the_new_topic_records_decides_and_forgets(deployment, tmp_path):
    deployment.call(delete(deployment.kafka, "decisions"))
    worker = deployment.start("all")
    items = [each | {"metadata": {"author": f"user {each['id']}"}} for each in comments(12)]
    deployment.publish(items)
    waiting = {each["id"] for each in deployment.verdicts(12) if each["action"] == "review" or each["audit_sample"]}
    assert len(waiting) > 2 and f"user {min(waiting)}" in exported(deployment)[min(waiting)]["metadata"]

    console, moderator = start_console(deployment)
    assert "Allowed" in moderator.decide(moderator.post("/review/take"), "allow").text
    worker.wait_until(lambda: worker.events("decisions_sent") or console.events("decisions_sent"))
    [decision] = deployment.read("decisions")
    assert (decision["action"], decision["metadata"]) == ("allow", {"author": f"user {decision['id']}"})
    eventually(lambda: [each["counts"].get("labels_from_queue") for each in deployment.read("audit")[-1:]] == [1])
    assert deployment.read("audit")[-1]["overall"]["rows"] == 0
    assert "ooc_decision_delay_seconds" in fetch(worker, "/metrics")

    labelled, forgotten, *rest = sorted(waiting - {decision["id"]})
    deployment.publish([{"id": labelled, "label": "toxic"}], "labels")
    deployment.publish([{"id": forgotten, "forget": True}])
    assert set(exported(deployment)) == set(rest)
    assert "deleted on request" in moderator.get(f"/item?id={forgotten}").text
    secret = next(each["text"] for each in items if each["id"] == forgotten).encode()
    eventually(lambda: not any(secret in file.read_bytes() for file in (tmp_path / "store").glob("record-*")))

    # The record outlasts the topics, and the commands answer from it.
    assert worker.stop() == 0
    deployment.call(delete(deployment.kafka, "verdicts", "traces", "labels"))
    assert deployment.command("topics", "create").returncode == 0
    assert json.loads(deployment.command("explain", labelled, "--json").stdout)["verdict"]["id"] == labelled
    judged(deployment, trace("after"))
    assert set(exported(deployment)) == {*rest, "after"}


def test_the_console_records_by_itself_what_any_release_wrote_and_skips_junk(deployment):
    names = {"verdict": "verdicts", "trace": "traces", "label": "labels", "report": "audit", "alert": "alerts"}
    old = {name: json.loads((ROOT / "tests/fixtures/format-1" / f"{name}.json").read_text()) for name in names}
    foreign = {"id": "foreign", "status": "decided", "prediction": "toxic", "text": "secret"}
    for name, topic in names.items():
        publish_keyed(deployment, topic, [b"secret junk", b"[]", old[name], *[foreign] * (name == "verdict")])
    console, visitor = start_console(deployment)
    eventually(lambda: "still being filled" not in visitor.get("/").text)
    assert "was removed automatically" in visitor.get("/item?id=foreign").text
    assert old["trace"]["text"] in visitor.get(f"/item?id={old['trace']['verdict']['id']}").text
    for path in ("/", "/queue", "/alerts", f"/alerts/{old['alert']['alert_id']}", "/audit", "/report?from=2020-01-01"):
        assert visitor.get(path).status == 200, path
    assert console.events("unreadable_records_skipped") and "secret" not in console.stderr
    assert console.stop() == 0


def test_a_record_that_is_out_of_reach_stops_no_stage(deployment):
    worker = deployment.start("all", record={"url": f"postgresql://jo:s3cret@127.0.0.1:{free_port()}/none"})
    deployment.publish(comments(2))
    deployment.verdicts(2)
    assert "check the server" in worker.wait_for("recorder_failing")["cause"] and "s3cret" not in worker.stderr
    assert all(json.loads(fetch(worker, "/readyz")).values()) and worker.stop() == 0


def test_a_decision_that_kafka_has_is_not_sent_again_though_the_record_never_heard_so(deployment, tmp_path):
    deployment.settings["console"]["undo_time"] = "2s"
    judged(deployment, trace("a"), trace("b"))
    console, moderator = start_console(deployment)
    moderator.decide(eventually(lambda: (page := moderator.post("/review/take")).form("/decide") and page), "remove")
    console.suspend()
    shutil.copytree(tmp_path / "store", tmp_path / "before")
    console.resume()
    deployment.wait_for("decisions", 1)
    console.kill()
    deployment.settings["record"] = {"folder": tmp_path / "before"}
    start_console(deployment)
    moderator.decide(moderator.get("/review"), "allow")
    eventually(lambda: "allow" in [each["action"] for each in deployment.read("decisions")])
    assert sorted(each["id"] for each in deployment.read("decisions")) == ["a", "b"]


def test_kills_of_the_console_the_recorder_and_the_database_lose_and_double_no_decision(deployment):
    if not programs():
        unavailable("PostgreSQL is not installed")
    ids = [f"c{number}" for number in range(60)]
    judged(deployment, *map(trace, ids))
    confirmed, allowed = [], [0]

    def until_answered(request):
        def attempt():
            try:
                return (page := request()).status == 200 and page
            except (OSError, HTTPException):
                return None

        return eventually(attempt)

    def shift(moderator):
        """As a person would, it sends the same form again until it gets an answer."""
        while len(confirmed) < len(ids):
            eventually(lambda: len(confirmed) < allowed[0] or len(confirmed) >= len(ids))
            if (page := until_answered(lambda: moderator.post("/review/take"))).form("/decide"):
                answer = until_answered(lambda page=page: moderator.decide(page, "remove"))
                confirmed.append(answer.url.partition("done=")[2])

    with Postgres() as database, ThreadPoolExecutor() as threads:
        deployment.settings["record"] = {"url": database.url}
        recorder, (console, visitor) = deployment.start("recorder"), start_console(deployment)
        moderators = [Visitor(visitor.url) for _ in range(3)]
        for name, moderator in zip(("Ana", "Ben", "Chen"), moderators, strict=True):
            moderator.post("/sign-in", {"name": name})
        shifts = [threads.submit(shift, moderator) for moderator in moderators]
        for victim in ("console", "recorder", "database"):
            # Each is killed in the middle of a burst, once some of that has reached Kafka.
            allowed[0] += 8
            deployment.wait_for("decisions", allowed[0] - 7)
            allowed[0] += 12
            eventually(lambda: len(confirmed) >= allowed[0] - 9)
            if victim == "console":
                console.kill()
                console, _ = start_console(deployment)
            elif victim == "recorder":
                recorder.kill()
                recorder = deployment.start("recorder")
            else:
                database.kill()
                database.start()
        for each in shifts:
            each.result()
        deployment.wait_for("decisions", len(ids))
        eventually(lambda: all("· passed on" in visitor.get(f"/item?id={item}").text for item in ids))
        assert console.stop() == recorder.stop() == 0
    published = deployment.read("decisions")
    assert sorted(each["decision_id"] for each in published) == sorted(confirmed)
    assert sorted(each["id"] for each in published) == sorted(each["id"] for each in deployment.read("labels"))
    assert sorted(each["id"] for each in published) == sorted(ids)
    assert {each["moderator"] for each in published} == {"Ana", "Ben", "Chen"}
