"""The queue and its decisions, alike in SQLite and PostgreSQL."""

import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from math import inf

import pytest

from ooc_stream.audit.join.history import ItemHistory, facts_from, judged_from
from ooc_stream.audit.vocabulary import Vocabulary
from ooc_stream.messages import Label
from ooc_stream.policy.catalogue import load_task
from ooc_stream.records import decisions, erasing, periods, queue
from ooc_stream.records.decisions import Choice, Moderator, Refused
from ooc_stream.records.recording import Arrival, Recording
from tests.support.moderation import TASK, arrivals, desk, trace

NOW = time.time()
DESK = desk()
ANA, BEN = Moderator("Ana", "seat 1"), Moderator("Ben", "seat 2")


def add(db, *messages):
    Recording(DESK).add(db, messages, NOW)


def fill(db, *traces):
    add(db, *arrivals(*traces))


def take(db, who, now=NOW):
    return queue.held(db, who.seat).item if DESK.take(db, who, now) else None


def choice(db, item, action="remove"):
    [comment] = DESK.comments(db, item, NOW)
    label = "toxic" if action == "remove" else "non-toxic"
    return Choice(uuid.uuid4().hex, item, TASK, comment.verdict_id, comment.decided, action, label)


def decide(db, who, item, action="remove"):
    DESK.decide(db, who, made := choice(db, item, action), NOW)
    return made.decision_id


def send(db, now=NOW + 6):
    outgoing = decisions.start_sending(db, DESK, now)
    decisions.finish_sending(db, outgoing)
    return outgoing


def refusal(change, *arguments):
    with pytest.raises(Refused) as raised:
        change(*arguments, NOW)
    return raised.value.cause


def test_the_worst_comes_first_and_samples_come_in_the_order_of_arrival(db):
    only_by_name = {"baseline_categories": {"hate": 0.99}, "flagged_categories": ["hate"]}
    fill(
        db,
        *(trace(f"sample {n}", "allow", n / 10, at=NOW - 9 + n, audit_sample=True) for n in (3, 1, 2)),
        trace("mild", score=0.4),
        trace("failed", None, None, status="needs_review", prediction=None, reason="predict: refused"),
        trace("newer", score=0.9, at=NOW - 1),
        trace("older", score=0.9, at=NOW - 2),
        trace("by name", score=0.3, **only_by_name),
        trace("plain", "remove", 0.99),
    )
    served = []
    while item := take(db, ANA):
        served.append(item)
        decide(db, ANA, item)
    assert served == ["older", "newer", "by name", "sample 1", "failed", "mild", "sample 2", "sample 3"]


def test_moderators_at_once_never_get_the_same_item(record, open_record):
    with record.writing() as db:
        fill(db, *(trace(f"c{n}", audit_sample=n % 5 == 0) for n in range(40)))

    def shift(who):
        with closing(open_record()) as own:
            while True:
                with own.writing() as db:
                    item = take(db, who)
                if not item:
                    return
                yield item
                with own.writing() as db:
                    decide(db, who, item)

    with ThreadPoolExecutor() as threads:
        shifts = threads.map(lambda name: list(shift(Moderator(name, name))), "abcd")
        assert sorted(item for served in shifts for item in served) == sorted(f"c{n}" for n in range(40))


def test_an_item_that_is_left_or_skipped_goes_to_someone_else(db):
    fill(db, trace("a"))
    assert [take(db, ANA), take(db, BEN), take(db, ANA)] == ["a", None, "a"]
    assert refusal(DESK.decide, db, BEN, choice(db, "a")) == "taken"
    assert take(db, BEN, NOW + 601) == "a"
    assert refusal(DESK.decide, db, ANA, choice(db, "a")) == "taken"
    queue.skip(db, BEN.seat, "a")
    assert [take(db, BEN), take(db, ANA)] == [None, "a"]


def test_a_form_decides_once_and_only_on_what_it_showed(db):
    fill(db, *(trace(item, at=NOW - 1, metadata={"thread": 7}) for item in ("a", "edited", "gone")))
    first, second, on_edited, on_gone = (choice(db, item) for item in ("a", "a", "edited", "gone"))
    fill(db, trace("edited", "allow", text="Kinder words."))
    erasing.forget(db, ["gone"], NOW)
    for _ in range(2):
        DESK.decide(db, ANA, first, NOW)
    assert [refusal(DESK.decide, db, BEN, each) for each in (second, on_edited, on_gone)] == [
        "decided",
        "edited",
        "gone",
    ]
    assert not decisions.any_due(db, NOW + 4) and decisions.any_due(db, NOW + 5)
    [decision], [label], _ = send(db)
    assert (decision.id, decision.action, decision.moderator, decision.metadata) == (
        "a",
        "remove",
        "Ana",
        {"thread": 7},
    )
    assert (label.label, label.text_hash, label.from_queue) == ("toxic", decision.text_hash, "worst_first")
    assert not send(db).decisions and take(db, ANA) is None


def test_a_quick_undo_sends_nothing_and_a_late_one_sends_a_correction(db):
    fill(db, trace("a", at=NOW - 1), trace("b", score=0.1))
    DESK.undo(db, ANA, decide(db, ANA, "a"), NOW)
    assert not send(db).decisions and [take(db, BEN), take(db, ANA)] == ["b", "a"]
    made = decide(db, ANA, "a")
    [label] = send(db).labels
    for _ in range(2):
        DESK.undo(db, ANA, made, NOW)
    add(db, Arrival(label, NOW))  # Its own label comes back, and must not pass for a new one.
    assert [(each.action, each.undoes) for each in send(db).decisions] == [("review", made)]
    assert take(db, ANA) == "a" and not periods.work_over(db, 0, inf)


def test_undoing_an_appeal_restores_what_stood_before(db):
    fill(db, trace("a", "remove"))
    first = decide(db, ANA, "a", "allow")
    second = decide(db, BEN, "a", "remove")
    assert [each.occasion for each in send(db).decisions] == ["appeal", "appeal"]
    assert refusal(DESK.undo, db, ANA, first) == "decided"
    assert periods.work_over(db, 0, inf) == [("Ana", 1, 0, 1, 0, 0), ("Ben", 1, 1, 1, 0, 0)]
    for each in (second, first):
        DESK.undo(db, ANA, each, NOW)
    assert [each.action for each in send(db).decisions] == ["allow", "remove"] and take(db, ANA) is None


def test_what_happens_before_a_decision_goes_out_is_told_with_it(db):
    fill(db, trace("edited", at=NOW - 1), trace("gone", metadata="Jo Doe"))
    decide(db, ANA, "edited"), decide(db, ANA, "gone")
    fill(db, trace("edited", text="Other words."))
    erasing.forget(db, ["gone"], NOW)
    (edited, gone), labels, _ = send(db)
    assert edited.superseded and gone.metadata is None and [each.id for each in labels] == ["edited"]
    assert take(db, ANA) == "edited"


def test_a_flagged_sample_is_decided_at_once_and_counts_only_in_its_turn(db):
    fill(db, trace("calm", "allow", at=NOW - 2, audit_sample=True), trace("flagged", at=NOW - 1, audit_sample=True))
    assert not queue.worst(db, 9) and DESK.comments(db, "flagged", NOW)[0].blind
    told = []
    while item := take(db, ANA):
        decide(db, ANA, item)
        told.append([(label.id, label.from_queue) for _ in range(2) for label in send(db).labels])
    assert told == [[("flagged", "worst_first")], [("calm", "in_order"), ("flagged", "in_order")]]


def test_an_undone_label_leaves_the_audit_and_an_undone_appeal_does_not_take_it_along(db):
    fill(db, sample := trace("a", "allow", at=NOW - 9, audit_sample=True))
    vocabulary = Vocabulary.of(load_task(TASK))
    history = ItemHistory([judged_from(sample.verdict, vocabulary, 1, NOW)])

    def audited():
        for label in send(db, NOW + 99).labels:
            history.add_facts(facts_from(label, vocabulary, 1, NOW + 99))
        return [match.row.outcome.label for match in history.match(vocabulary)[0].values()]

    take(db, ANA)
    first = decide(db, ANA, "a")
    assert audited() == ["toxic"]
    DESK.undo(db, ANA, first, NOW + 1)
    assert audited() == []
    DESK.decide(db, ANA, choice(db, "a", "allow"), NOW + 2)
    assert audited() == ["non-toxic"]
    DESK.decide(db, BEN, appeal := choice(db, "a"), NOW + 3)
    assert audited() == ["non-toxic"]
    DESK.undo(db, BEN, appeal.decision_id, NOW + 4)
    assert audited() == ["non-toxic"]


def test_labels_from_elsewhere_end_samples_and_a_review_still_waits_for_its_decision(db):
    add(db, Arrival(Label(id="sample", label="toxic"), NOW - 9), Arrival(Label(id="early", label="toxic"), NOW - 9))
    fill(db, trace("sample", "allow", at=NOW - 5, audit_sample=True))
    fill(db, *(trace(item, at=NOW - 5) for item in ("early", "late", "sheet", "other text")))
    later = {"late": {}, "sheet": {"from_queue": "in_order"}, "other text": {"text_hash": "0"}}
    add(db, *(Arrival(Label(id=item, label="toxic", **more), NOW) for item, more in later.items()))
    assert {each.verdict.id for each in queue.unlabelled(db, 0)} == {"early", "other text"}
    assert {each.trace.verdict.id for each in queue.worst(db, 9)} == {"early", "late", "sheet", "other text"}


@pytest.mark.parametrize("order", [1, -1])
def test_a_record_that_is_rebuilt_from_the_topics_has_the_same_queue(db, order):
    traces = trace("done"), trace("undone"), trace("open")
    fill(db, *traces)
    decide(db, ANA, "done")
    undone = decide(db, ANA, "undone")
    published = send(db).decisions
    DESK.undo(db, ANA, undone, NOW)
    published += send(db).decisions
    for table in ("decisions", "queue", "traces", "verdicts"):
        db.exec_driver_sql(f"delete from {table}")
    for topic in [arrivals(*traces), [Arrival(each, NOW) for each in published]][::order]:
        add(db, *topic)
    assert {each.verdict.id for each in queue.unlabelled(db, 0)} == {"undone", "open"}
    assert not send(db).decisions
