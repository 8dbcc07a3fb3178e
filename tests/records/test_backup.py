"""Backups that are taken while all runs, and restored beside topics that have moved on; on real Kafka."""

import json
import sqlite3
import subprocess
import threading
import time
from collections import Counter
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import psycopg
import pytest

from ooc_stream.audit.live.store import Store
from ooc_stream.cli.main import execute
from ooc_stream.kafka.state.files import state_file
from ooc_stream.records import decisions, outcomes, presence, queue
from ooc_stream.records.database import Record
from ooc_stream.records.recording import Recording
from ooc_stream.settings import Settings
from tests.audit.streams import rows
from tests.audit.test_audit_service import Site
from tests.records.test_recorder import judged
from tests.support.deployment import Deployment
from tests.support.moderation import TASK, Visitor, arrivals, desk, trace
from tests.support.postgres import programs
from tests.support.processes import eventually

DAY = 86400


@pytest.fixture
def webhook():
    """It refuses every outcome while it is `down`."""
    site = SimpleNamespace(down=False, heard=[])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            outcome, down = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), site.down
            site.heard.extend([] if down else [outcome])
            self.send_response(503 if down else 204)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        site.settings = {"webhook_urls": [f"http://127.0.0.1:{server.server_port}"], "webhook_secret": "s3cret"}
        yield site
        server.shutdown()


@pytest.fixture
def command(capfd, monkeypatch):
    """Runs one in this process, with a deployment's settings. Gives its status and all that it printed."""
    monkeypatch.setattr("ooc_stream.logs.configure", lambda _: None)

    def run(deployment, *arguments):
        with monkeypatch.context() as patch:
            for name, value in deployment.environment().items():
                patch.setenv(name, value)
            capfd.readouterr()
            return execute(list(map(str, arguments))), *capfd.readouterr()

    return run


def new_database(postgres, name):
    with psycopg.connect(postgres.url, autocommit=True) as server:
        server.execute(f"create database {name}")
    return f"{postgres.url.rpartition('/')[0]}/{name}"


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_a_restore_loses_no_decision_and_sends_none_twice(database, request, processes, kafka, webhook, command):
    """SQLite's is restored by `restore`. PostgreSQL's is left to the recorder, as after a provider's own restore."""
    postgres, folder = database == "postgres" and request.getfixturevalue("postgres"), processes.folder
    record = webhook.settings | ({"url": new_database(postgres, kafka.topic_prefix)} if postgres else {})
    lease = {} if postgres else {"session_timeout": "30s"}  # So that `restore` sees it renewed on a busy machine.

    def console(undo_time):
        environment = deployment.environment({"console": {"undo_time": undo_time}, "kafka": lease})
        running = processes.start("console", "--port", "0", env=environment)
        return running, Visitor(running.wait_for("started")["url"])

    def decide(item, answer):
        page = eventually(lambda: (page := moderator.get(f"/item?id={item}")).form("/decide") and page)
        return moderator.decide(page, answer).url.partition("done=")[2]

    def in_record(change, *arguments):
        settings = Settings.load(kafka=kafka, audit={"store": folder / "store"})
        file = None if postgres else deployment.call(state_file(settings, "record"))
        with closing(Record.in_file(file) if file else Record.in_postgres(record["url"], kafka.topic_prefix)) as opened:
            return deployment.call(opened.write(change, *arguments))

    def make_due(db):
        db.exec_driver_sql(f"update decisions set due = {time.time()} where delivery = 'waiting'")

    def last_of_each(told):
        return {each["id"]: (each["sequence"], each["action"]) for each in told}

    with Deployment(processes, kafka, None, record=record) as deployment:
        judged(
            deployment, *map(trace, ["sent", "waiting", "later", "site", "open"]), trace("gone", text="Private words")
        )
        running, moderator = console("1h")
        highest = max(each["sequence"] for each in deployment.wait_for("outcomes", 6))
        eventually(lambda: in_record(outcomes.first_awaited) > highest and in_record(presence.read_to))
        webhook.down = True
        made = [decide("sent", "remove")]
        in_record(make_due)
        deployment.wait_for("decisions", 1)
        made.append(decide("waiting", "remove"))

        if postgres:
            schema, dump = f"--schema=record_{kafka.topic_prefix}", folder / "record.dump"
            subprocess.run(
                [programs() / "pg_dump", "--format=custom", schema, f"--file={dump}", record["url"]], check=True
            )
        else:
            status, printed, _ = command(deployment, "backup", folder / "backups")
            [backup] = map(Path, printed.splitlines())
            assert (status, backup.stat().st_mode & 0o777, list(backup.parent.iterdir())) == (0, 0o600, [backup])
            status, _, said = command(deployment, "restore", backup)
            assert status == 2 and "stop them first" in said

        made += [decide("later", "allow"), decide("gone", "allow")]
        in_record(make_due)
        deployment.wait_for("decisions", 4)
        events = [{"id": "site", "kind": "decision", "action": "remove"}, {"id": "sent", "kind": "appeal"}]
        deployment.publish([*events, {"id": "sent", "kind": "decision", "action": "allow"}], "events")
        deployment.publish([{"id": "gone", "forget": True}])
        judged(deployment, trace("new", "remove"))
        before = deployment.wait_for("outcomes", 13)
        running.kill()
        assert len(before) == 13 and len(webhook.heard) == 6

        if postgres:
            deployment.settings["record"]["url"] = record["url"] = new_database(postgres, f"{kafka.topic_prefix}_back")
            subprocess.run([programs() / "pg_restore", f"--dbname={record['url']}", dump], check=True)
        else:
            [file] = (folder / "store").glob("*.sqlite")
            file.write_bytes(b"The disk has failed.")
            Path(f"{file}-wal").unlink()
            kept = backup.read_bytes()
            status, printed, said = command(deployment, "restore", backup)
            [aside] = (file.parent / "replaced").glob("*.sqlite")
            assert status == 0 and str(aside) in printed and aside.read_bytes() == b"The disk has failed.", said
            assert (
                backup.read_bytes() == kept and b"Private words" in kept and b"Private words" not in file.read_bytes()
            )

        webhook.down = False
        running, moderator = console("1ms")
        eventually(lambda: last_of_each(webhook.heard) == last_of_each(before))
        eventually(lambda: [each.item for each in in_record(queue.worst, 9)] == ["open"])
        assert "deleted on request" in moderator.get("/item?id=gone").text
        made.append(decide("open", "allow"))
        eventually(lambda: not in_record(decisions.unsent)[0] and not in_record(outcomes.oldest_undelivered, "topic"))
        eventually(lambda: webhook.heard[-1]["id"] == "open")
        assert running.stop() == 0

        assert Counter(each["decision_id"] for each in deployment.read("decisions")) == Counter(made)
        *same, last = deployment.read("outcomes")
        assert same == before and last["id"] == "open" and last["sequence"] > max(each["sequence"] for each in before)
        for item in last_of_each(before):
            told = [each["sequence"] for each in (*before, last) if each["id"] == item]
            assert [each["sequence"] for each in webhook.heard if each["id"] == item] == told
        if postgres:
            assert command(deployment, "restore")[0] == 0


def test_a_restored_auditor_announces_nothing_twice_and_keeps_a_forgotten_row_out(processes, kafka, command):
    with Site(processes, kafka) as site:
        auditor = site.start("auditor")
        site.send(rows(20, {"a": 0.1, "b": 0.1}))
        site.counted(20)
        status, printed, _ = command(site, "backup", processes.folder / "backups")
        [backup] = printed.splitlines()
        refused = command(site, "restore", backup)
        assert (status, refused[0]) == (0, 2) and "the auditor is running" in refused[2]

        site.send(rows(400, {"a": 0.8, "b": 0.1}, start=20))
        [fired] = site.wait_for("alerts", 1)
        site.publish([{"id": "item-0", "forget": True}], "labels")
        site.counted(419)
        assert auditor.stop() == 0
        before = site.counted(419)

        assert command(site, "restore", backup)[0] == 0
        auditor = site.start("auditor")
        site.report(
            lambda report: report["at"] > before["at"] and report["overall"] == before["overall"] and report["alerts"]
        )
        assert auditor.stop() == 0 and not auditor.events("rebuilding") and not auditor.events("alert")
        assert site.read("alerts") == [fired]
        [store] = (processes.folder / "stores").glob("*.sqlite")
        assert b'"item-0"' not in store.read_bytes()


def test_a_backup_in_progress_delays_the_erasing_of_the_auditors_log_and_no_more(tmp_path):
    with closing(Store(path := tmp_path / "store")) as store, closing(sqlite3.connect(path)) as backup:
        store.put_item("a", 0, b"group-of-a")
        store.commit({})
        backup.execute("begin").execute("select * from items").fetchall()
        store.forget("a")
        assert not store.commit({}, erase=True)
        backup.rollback()
        assert store.commit({}, erase=True) and not Path(f"{path}-wal").stat().st_size


def test_a_restore_refuses_what_would_lose_or_leak_something_and_changes_nothing(processes, kafka, command, tmp_path):
    def make(path, read_to, topic=f"{kafka.topic_prefix}.verdicts"):
        """With a removed comment, one that waits, and a decision that was not sent."""
        with closing(Record.in_file(path)) as record:
            record.migrate()
            with record.writing() as db:
                traces = trace("removed", "remove", text="Private words", at=read_to), trace("waits", at=read_to)
                Recording(desk()).advance(db, f"{topic} 0 None", dict(enumerate(arrivals(*traces))), 4, read_to)
                choice = decisions.Choice("d", "removed", TASK, traces[0].verdict.verdict_id, 0, "remove", None)
                desk().decide(db, decisions.Moderator("Ana", "seat"), choice, read_to)
                presence.claim_duty(db, "recorder", False, read_to, read_to, read_to)
                presence.sign_in(db, "cookie", "Ana", "", time.time() + DAY)
        return path

    good, old = make(tmp_path / "good", time.time()), make(tmp_path / "old", time.time() - 40 * DAY)
    (cut := tmp_path / "cut").write_bytes(good.read_bytes()[:-5000])
    (empty := tmp_path / "empty").touch()
    refusals = [
        ([tmp_path / "missing"], "cannot copy"),
        ([cut], "cannot copy"),
        ([empty], "neither a record"),
        ([good, old], "one backup of the record"),
        ([make(tmp_path / "other", time.time(), "trial.verdicts")], "writes trial.verdicts"),
        ([old], "--without-texts"),
        ([], "there is no record"),
    ]
    with Deployment(processes, kafka, None) as deployment:
        for files, words in refusals:
            status, _, said = command(deployment, "restore", *files)
            assert status == 2 and words in said and not list(tmp_path.glob("store/*"))
        assert command(deployment, "backup", tmp_path / "backups")[0] == 2

        assert command(deployment, "restore", old, "--without-texts")[0] == 0
        [file] = tmp_path.glob("store/*.sqlite")
        assert b"Private words" not in file.read_bytes()
        with closing(Record.in_file(file)) as record, record.reading() as db:
            assert desk().comments(db, "removed", 0)[0].standing.by == "person"
            assert not (
                decisions.unsent(db)[0] or queue.backlog(db).reviews or outcomes.oldest_undelivered(db, "topic")
            )
            assert not presence.session(db, "cookie", 0)

        assert command(deployment, "restore", good)[0] == 0
        status, _, said = command(deployment, "restore", good)
        assert status == 2 and "decisions that no topic has yet" in said
