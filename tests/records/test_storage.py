"""The record on databases that are old, odd or missing, and one that version 0.2.0 wrote."""

import json
import sqlite3
import subprocess
import sys
import time
import uuid
from contextlib import closing

import psycopg
import pytest
from aiokafka import ConsumerRecord
from sqlalchemy import text

from ooc_stream.errors import SetupError
from ooc_stream.kafka.recorder.arrivals import TOPICS, arrival
from ooc_stream.kafka.worker.trimming import FILLER_KEY
from ooc_stream.messages.event import Event
from ooc_stream.records import database, erasing, outcomes, presence, queue, settling
from ooc_stream.records.database import Record
from ooc_stream.records.recording import Arrival, Recording
from tests.support.moderation import TASK, arrivals, desk, trace
from tests.support.releases import checkout

DAY, DESK = 86400, desk()

AS_0_2_0 = """
import json, math, pathlib, sys, time
from ooc_stream.messages import Trace
from ooc_stream.records import decisions, erasing
from ooc_stream.records.database import Record
from ooc_stream.records.recording import Arrival, Recording

place, now = sys.argv[1], time.time()
record = Record.in_postgres(place, "old") if "://" in place else Record.in_file(pathlib.Path(place))
record.migrate()
desk = decisions.Desk({"toxic_comments": "toxic"}, erasing.Keeping(30 * 86400, 1, math.inf, 1), 600, 5)
with record.writing() as db:
    for trace in map(Trace.model_validate, json.load(sys.stdin)):
        at, verdict = trace.verdict.decided_at.timestamp(), trace.verdict
        both = [Arrival(trace, at), Arrival(verdict, at)]
        Recording(desk.positives, desk.keeping).add(db, both, at)
        if verdict.id in ("decided", "undone", "unsent") and not verdict.replaces:
            who = decisions.Moderator("Ana", "seat")
            choice = decisions.Choice(verdict.id, verdict.id, verdict.task, verdict.verdict_id, 0, "remove", None)
            desk.decide(db, who, choice, at + 1)
            if verdict.id != "unsent":
                decisions.finish_sending(db, decisions.start_sending(db, desk, at + 9))
            if verdict.id == "undone":
                desk.undo(db, who, verdict.id, at + 10)
                decisions.finish_sending(db, decisions.start_sending(db, desk, at + 19))
    erasing.expire(db, desk.keeping, now)
"""


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_a_record_of_0_2_0_gets_its_standings_and_tells_only_what_is_new(kind, request, tmp_path):
    now, place = time.time(), request.getfixturevalue("postgres").url if kind == "postgres" else tmp_path / "record"
    ages = {"allowed": 20, "removed": 20, "waiting": 20, "abandoned": 60, "decided": 9, "undone": 8, "unsent": 1}
    first = {"allowed": "allow", "removed": "remove", "undone": "allow"}
    old = [trace(item, first.get(item, "review"), at=now - days * DAY) for item, days in ages.items()]
    old.append(trace("decided", "allow", at=now - DAY, verdict_id="again", replaces=old[4].verdict.verdict_id))
    subprocess.run(
        [sys.executable, "-c", AS_0_2_0, place],
        input=json.dumps([each.model_dump(mode="json") for each in old]).encode(),
        cwd=checkout("0.2.0", tmp_path),
        check=True,
    )

    def after(days):
        settling.settle_due(db, DESK, now + days * DAY)
        erasing.expire(db, DESK.keeping, now + days * DAY)
        due = outcomes.due(db, DESK, outcomes.TOPIC, 99, now)
        outcomes.delivered(db, outcomes.TOPIC, [each.sequence for each in due])
        return [(each.id, each.action, each.basis) for each in due]

    with closing(Record.in_postgres(place, "old") if kind == "postgres" else Record.in_file(place)) as record:
        record.migrate()
        with record.writing() as db:
            assert after(0.1) == [("unsent", "remove", "decision")]
            latest = {item: outcomes.latest(db, DESK, item) for item in ages}
            assert {item: (each.action, each.basis) for item, each in latest.items()} == {
                "allowed": ("allow", "verdict"),
                "removed": ("remove", "verdict"),
                "waiting": ("review", "verdict"),
                "abandoned": ("remove", "deadline"),
                "decided": ("remove", "decision"),
                "undone": ("allow", "verdict"),
                "unsent": ("remove", "decision"),
            }
            assert latest["removed"].statement and [each.item for each in queue.worst(db, 9)] == ["waiting"]
            Recording(DESK).add(db, [Arrival(Event(id="allowed", kind="decision", action="remove"), now)], now)
            assert after(6) == [("allowed", "remove", "decision")]
            assert after(8) == [("waiting", "remove", "deadline")]
            assert not after(100) and DESK.comments(db, "removed", now + 100 * DAY)[0].trace


def test_a_trace_that_outlived_its_verdict_in_0_2_0_still_has_a_standing(open_record, monkeypatch):
    monkeypatch.setattr(database, "REVISION", "1")
    old = trace("a", "remove", metadata="Jo Doe")
    with closing(open_record()) as record:
        record.migrate()
        with record.writing() as db:
            row = {"verdict": old.verdict.verdict_id, "task": TASK, "at": time.time(), "body": old.model_dump_json()}
            columns = "item, task, verdict_id, at, body"
            db.execute(text(f"insert into traces ({columns}) values ('a', :task, :verdict, :at, :body)"), row)
        monkeypatch.undo()
        record.migrate()
        with record.reading() as db:
            assert outcomes.latest(db, DESK, "a").action == "remove"
            assert "Jo Doe" not in db.scalar(text("select body from verdicts"))


def test_a_file_that_is_deleted_while_open_is_made_anew_and_private(tmp_path):
    with closing(Record.in_file(path := tmp_path / "a folder?#%41" / "record")) as record:
        record.migrate()
        with record.writing() as db:
            presence.sign_in(db, "before", "Ana", "", 9)
        with closing(Record.in_file(path)) as other, other.reading() as db:
            assert presence.session(db, "before", 0)
            path.unlink()
            with record.writing() as db:
                presence.sign_in(db, "after", "Ana", "", 9)
        assert {file.stat().st_mode & 0o777 for file in path.parent.iterdir()} == {0o600}
    with closing(Record.in_file(path)) as record, record.reading() as db:
        assert [bool(presence.session(db, name, 0)) for name in ("before", "after")] == [False, True]


def test_a_reader_creates_no_record(tmp_path):
    with pytest.raises(SetupError, match="CANTOPEN"), Record.in_file(tmp_path / "record").reading():
        pass
    assert not list(tmp_path.iterdir())


def test_an_sqlite_before_3_35_is_refused_with_the_cure(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(SetupError, match=r"needs SQLite 3\.35.*newer Python"):
        Record.in_file(tmp_path / "record")


def in_database(postgres, encoding):
    name = f"d{uuid.uuid4().hex}"
    if encoding:
        with psycopg.connect(postgres.url, autocommit=True) as server:
            server.execute(f"create database {name} encoding '{encoding}' template template0")
    return closing(Record.in_postgres(f"{postgres.url.rpartition('/')[0]}/{name}", "ooc"))


@pytest.mark.parametrize(("encoding", "cause"), [("LATIN1", "encoding LATIN1"), (None, "does not exist")])
def test_a_database_that_cannot_serve_is_refused_at_start_with_the_cure(postgres, encoding, cause):
    with in_database(postgres, encoding) as record, pytest.raises(SetupError, match=f"{cause}.*createdb"):
        record.migrate()


def test_a_database_in_sql_ascii_works_and_a_connection_keeps_nothing_that_a_pooler_would_lose(postgres):
    with in_database(postgres, "SQL_ASCII") as record:
        record.migrate()
        for number in range(8):
            with record.writing() as db:
                Recording(DESK).add(db, arrivals(trace(f"é{number}", text="Grüße \U0001f600")), time.time())
        with record.reading() as db:
            assert DESK.comments(db, "é7", time.time())[0].trace.text == "Grüße \U0001f600"
            assert not db.exec_driver_sql("select name from pg_prepared_statements").all()


@pytest.mark.parametrize("name", TOPICS)
def test_a_filler_is_no_junk(name):
    assert arrival(name, ConsumerRecord(name, 0, 0, 0, 0, FILLER_KEY, None, None, 0, 0, ()), TASK, time.time()) is None
