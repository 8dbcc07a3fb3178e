"""What the record keeps and lets go, alike in SQLite and PostgreSQL."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import select

from ooc_stream.errors import SetupError
from ooc_stream.messages import Forget, Label
from ooc_stream.messages.audit import Alert, Quality, Report, Traffic
from ooc_stream.records import audits, erasing, outcomes, periods, presence, queue, settling, tables
from ooc_stream.records.database import Record
from ooc_stream.records.recording import Arrival, Recording, positions
from tests.support.moderation import TASK, arrivals, desk, trace
from tests.support.processes import free_port

NOW, DAY = time.time(), 86400
KEEPING = (DESK := desk()).keeping
RECORDING = Recording(DESK)


def alert(alert_id, state, examples=(), key="muslim"):
    about = {"key": key, "task": TASK, "kind": "gap", "check": "gap", "row": 1, "summary": "a gap"}
    return Alert(alert_id=alert_id, state=state, examples=list(examples), **about)


def report(*alerts, rows=0):
    empty = {"attributes": {}, "traffic": Traffic(), "counts": {}, "window": "", "tolerance": 0.05, "min_cell": 30}
    return Report(task=TASK, state="ok", overall=Quality(rows=rows), alerts=list(alerts), **empty)


def cases(db, item):
    return [case for comment in DESK.comments(db, item, NOW) for case in comment.cases]


def totals(db):
    [counts] = periods.verdicts_over(db, 0, NOW + DAY, 10**7).values()
    return dict(+counts)


def everything(db):
    return repr([db.execute(table.select()).all() for table in tables.schema.tables.values()])


def test_the_migrations_make_the_tables_that_the_code_uses(db):
    assert compare_metadata(MigrationContext.configure(db), tables.schema) == []


def test_opening_again_keeps_what_is_there_and_a_later_release_is_refused(record, open_record):
    with record.writing() as db:
        RECORDING.add(db, arrivals(trace("a")), NOW)
    with closing(open_record()) as again:
        assert again.exists()
        again.migrate()
        with again.writing() as db:
            assert cases(db, "a")[0].trace.text == "The words of a."
            db.exec_driver_sql("update alembic_version set version_num = '99'")
        with pytest.raises(SetupError, match="later release"):
            again.migrate()
    record.delete()
    assert not record.exists()


def test_recorders_that_read_the_same_stretches_count_each_verdict_once(record, open_record):
    stream = dict(enumerate(arrivals(*(trace(f"c{n}", ["allow", "remove", "review"][n % 3]) for n in range(90)))))

    def feed(step):
        with closing(open_record()) as own:
            for start in range(0, len(stream), step):
                with own.writing() as db:
                    stretch = {offset: stream[offset] for offset in range(start, start + step)}
                    RECORDING.advance(db, "p", stretch, start + step, NOW)

    with ThreadPoolExecutor() as threads:
        list(threads.map(feed, [10, 12, 45]))
    with record.writing() as db:
        RECORDING.advance(db, "the topic, made anew", stream, len(stream), NOW)
        settling.settle_due(db, DESK, NOW)
        assert totals(db) == {"allow": 30, "remove": 30, "review": 30}
        assert queue.backlog(db).reviews == 30 and positions(db)["p"] == 180


def test_odd_ids_and_texts_come_back_as_they_went_in(db):
    ids = ["a\0b", "a\uffff0b", "'; drop table queue; --", "%_", "\U0001f600" * 256]
    RECORDING.add(db, arrivals(*(trace(item, text=f"{item}\0\u202e") for item in ids)), NOW)
    assert [cases(db, item)[0].trace.text for item in ids] == [f"{item}\0\u202e" for item in ids]
    assert {each.verdict.id for each in queue.unlabelled(db, 0)} == set(ids)


def test_text_and_metadata_go_with_the_traces_and_the_verdict_stays(db):
    RECORDING.add(
        db, arrivals(trace("a", "allow", text="Private words", parent="A parent", metadata={"by": "Jo Doe"})), NOW
    )
    RECORDING.add(db, [Arrival(Label(id="a", groups={"religion": ["sikh"]}), NOW)], NOW)
    erasing.expire(db, KEEPING, NOW + 29 * DAY)
    assert all(secret in everything(db) for secret in ("Private words", "A parent", "Jo Doe", "sikh"))
    erasing.expire(db, KEEPING, NOW + 31 * DAY)
    assert not any(secret in everything(db) for secret in ("Private words", "A parent", "Jo Doe", "sikh"))
    assert [(case.action, case.trace) for case in cases(db, "a")] == [("allow", None)]
    outcomes.delivered(db, outcomes.TOPIC, db.scalars(select(tables.outcomes.c.sequence)))
    erasing.expire(db, KEEPING._replace(verdicts=30 * DAY), NOW + 31 * DAY)
    assert not cases(db, "a") and totals(db) == {"allow": 1}


def test_forgetting_removes_an_id_whatever_comes_before_or_after(db):
    fired = alert("1", "firing", ["secret-id", "other"])
    about = arrivals(trace("secret-id", text="Private words", metadata="Jo Doe"), trace("other"))
    about += [Arrival(each, NOW) for each in (Label(id="secret-id", groups={"religion": ["sikh"]}), fired)]
    about += [Arrival(report(fired), NOW)]
    for messages in (about, [Arrival(Forget(id="secret-id", forget=True), NOW)], about):
        RECORDING.add(db, messages, NOW)
    outcomes.delivered(db, outcomes.TOPIC, db.scalars(select(tables.outcomes.c.sequence)))
    assert not any(secret in everything(db) for secret in ("secret-id", "Private words", "Jo Doe", "sikh"))
    assert audits.examples_of(db, "1") == ["other"] and queue.backlog(db).reviews == 1


def test_a_forgotten_text_is_gone_from_the_files_which_only_their_owner_can_read(tmp_path):
    def on_disk():
        return any(b"Private words" in file.read_bytes() for file in tmp_path.iterdir())

    with closing(Record.in_file(tmp_path / "record")) as record:
        record.migrate()
        with record.writing() as db:
            RECORDING.add(db, arrivals(trace("a", text="Private words " * 2000), trace("b")), NOW)
        with record.writing() as db:
            erasing.forget(db, ["a"], NOW)
        assert on_disk() and record.scrub() and not on_disk()
        assert {file.stat().st_mode & 0o777 for file in tmp_path.iterdir()} == {0o600}


def test_a_period_keeps_its_incidents_its_audit_and_its_first_verdicts(db):
    start = NOW // DAY * DAY - 400 * DAY
    told = [(alert("1", "firing"), 1), (report(rows=7), 1.5), (alert("2", "resolved"), 3), (alert("3", "firing"), 9)]
    told += [(report(rows=8), 9)]
    RECORDING.add(db, [Arrival(message, start + day * DAY) for message, day in told] * 2, NOW)
    first = trace("a", "remove", at=start + DAY)
    again = trace("a", "allow", at=start + 2 * DAY, verdict_id="again", replaces=first.verdict.verdict_id)
    RECORDING.add(db, arrivals(first, again), NOW)
    erasing.expire(db, KEEPING._replace(verdicts=DAY), NOW)

    def open_in(first, last):
        return [each.alert.alert_id for each in audits.incidents_over(db, start + first * DAY, start + last * DAY)]

    assert [open_in(*days) for days in ((0, 1), (2, 3), (4, 9), (0, 400), (300, 301))] == [
        [],
        ["1"],
        [],
        ["3", "1"],
        ["3"],
    ]
    assert audits.find(db, "2").alert.alert_id == "1"
    assert [each.overall.rows for each in audits.latest_reports(db, start, start + 5 * DAY)] == [7]
    assert totals(db) == {"remove": 1}


def test_one_recorder_is_on_duty_and_a_spare_gives_way(db):
    def claim(name, now, spare=False):
        return presence.claim_duty(db, name, spare, now, now + 10, 0)

    assert [claim("console", 0, True), claim("worker", 1), claim("console", 2, True)] == [True, True, False]
    assert [claim("second", 10), claim("console", 12, True)] == [False, True]


def test_an_unreachable_server_is_named_without_its_password():
    with pytest.raises(SetupError, match="check the server") as raised:
        Record.in_postgres(f"postgresql://jo:s3cret@127.0.0.1:{free_port()}/db", "ooc").migrate()
    assert "s3cret" not in str(raised.value)
