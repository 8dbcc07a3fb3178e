"""The recorder, the commands that read its record, and the decisions' way out, on real Kafka."""

import asyncio
import csv
import io
import json
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from operator import itemgetter

import pytest
from standardwebhooks import Webhook

from ooc_stream.kafka import clients, topics
from ooc_stream.kafka.publishing import publishing
from ooc_stream.kafka.recorder.service import RecorderService
from ooc_stream.policy.catalogue import load_tasks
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


def test_a_deployment_without_the_new_topics_records_decides_and_forgets(deployment, tmp_path):
    deployment.call(delete(deployment.kafka, "decisions", "outcomes", "events"))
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


@pytest.fixture
def receiver():
    """A webhook that checks each signature with the standard's own library, and turns away its first request."""
    secret, heard, refusals = "whsec_c2l4dGVlbiBieXRlcyEhIQ==", [], [503]

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            outcome = Webhook(secret).verify(self.rfile.read(int(self.headers["Content-Length"])), dict(self.headers))
            self.send_response(status := refusals.pop() if refusals else 204)
            heard.extend([outcome] * (status == 204))
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        urls = [f"http://127.0.0.1:{port}/s3cret" for port in (free_port(), server.server_port)]
        yield {"webhook_urls": urls, "webhook_secret": secret}, heard
        server.shutdown()


def test_a_site_hears_each_change_and_rejudge_overrules_nobody(deployment, receiver, tmp_path):
    (tmp_path / "models.py").write_text(
        "def harsh(texts): return [0.99] * len(texts)\ndef mild(texts): return [0.99 * ('vile' in t) for t in texts]"
    )
    deployment.settings |= {"record": receiver[0], "stages": {"predict": {"classifier": "models:harsh"}}}
    del deployment.settings["model"]

    def heard():
        return {each["sequence"]: each for each in list(receiver[1])}.values()

    def told(count):
        found = sorted(deployment.wait_for("outcomes", count), key=itemgetter("id"))
        eventually(lambda: len(heard()) >= count)
        assert sorted(heard(), key=itemgetter("id")) == found
        return [(each["id"], each["action"], each["basis"]) for each in found]

    recorder, stages = deployment.start("recorder"), deployment.start()
    texts = {"decided": "Good day.", "fair": "Good night.", "vile": "A vile remark.", "x": "Private words."}
    deployment.publish([*({"id": item, "text": text} for item, text in texts.items()), {"id": "dead", "text": " "}])
    bad = deployment.verdicts(4)[0]["recipe_version"]
    told(5)
    deployment.publish([b"junk", {"id": "decided", "kind": "decision", "action": "remove"}], "events")
    deployment.publish([{"id": "x", "forget": True}])
    deployment.wait_for("labels", 1)
    deployment.publish([{"id": "x", "text": "New words."}])
    assert told(7) == [
        ("dead", "review", "failure"),
        ("decided", "remove", "verdict"),
        ("decided", "remove", "decision"),
        *((item, "remove", "verdict") for item in ("fair", "vile", "x", "x")),
    ]
    assert 'receiver="webhook 1"' in fetch(recorder, "/metrics") and "s3cret" not in recorder.stderr
    assert "webhook 1" in recorder.wait_for("recorder_failing", part="webhook 1")["cause"]

    assert stages.stop() == 0
    deployment.settings["stages"]["predict"]["classifier"] = "models:mild"
    tried = deployment.command("rejudge", "--version", bad, "--since", "1h", "--dry-run")
    assert sorted(tried.stdout.splitlines()) == ["fair  remove -> allow", "x  remove -> allow"], tried.stderr
    assert "2 of 3 would change" in tried.stderr and "left 1 alone: a person" in tried.stderr
    assert not deployment.records("replays")
    assert "sent 3" in deployment.command("rejudge", "--version", bad).stderr
    deployment.start()
    assert [item for item, action, _ in told(9) if action == "allow"] == ["fair", "x"]
    assert len(receiver[1]) == 9

    # A record that is deleted is filled again from the topics, and tells the topic nothing twice.
    [file] = (tmp_path / "store").glob("record-*.sqlite")
    file.unlink()
    recorder.wait_for("record_replaced")
    deployment.publish([{"id": "decided", "text": "Good  day."}])
    assert (after := told(10))[3] == ("decided", "review", "edit") and len(after) == 10
    assert file.stat().st_mode & 0o777 == 0o600


def test_a_request_to_forget_is_met_on_a_disk_that_is_nearly_full(deployment, tmp_path, monkeypatch):
    settings = Settings.load(kafka=deployment.kafka, record={"folder": tmp_path})
    service, stop, usage = RecorderService(settings, load_tasks(settings).values()), asyncio.Event(), shutil.disk_usage

    def on_disk(words):
        """By another process, since closing the file in this one would drop the record's locks."""
        return not subprocess.run(["grep", "-rq", words, tmp_path]).returncode

    judged(deployment, trace("a", text="Private words"))
    with ThreadPoolExecutor() as threads:
        running = threads.submit(deployment.call, service.run(stop), None)
        try:
            eventually(lambda: service.ready and on_disk(b"Private words"))
            monkeypatch.setattr(shutil, "disk_usage", lambda path: usage(path)._replace(free=1000))
            eventually(lambda: not service.ready)
            deployment.publish([{"id": "a", "forget": True}])
            judged(deployment, trace("b", text="Later words"))
            eventually(lambda: not on_disk(b"Private words"))
            assert not list(tmp_path.glob("*reserve"))
            monkeypatch.undo()
            eventually(lambda: service.ready and on_disk(b"Later words"))
        finally:
            deployment.call(_set(stop))
            running.result()


async def _set(event):
    event.set()
