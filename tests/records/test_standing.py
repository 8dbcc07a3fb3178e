"""What stands for a comment, who may change it, and what the site is told; alike in SQLite and PostgreSQL."""

import json
import time
import uuid
from datetime import UTC, datetime
from itertools import permutations
from math import inf
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest
from sqlalchemy import select

from ooc_stream.kafka.recorder.rejudging import Selection
from ooc_stream.messages import DeadLetter, Forget, Place, text_hash
from ooc_stream.messages.event import Event
from ooc_stream.messages.tokens import id_for
from ooc_stream.messages.wrappers import DELETION
from ooc_stream.records import erasing, events, history, outcomes, queue, settling, tables
from ooc_stream.records.decisions import Choice, Moderator, Refused, finish_sending, start_sending
from ooc_stream.records.recording import Arrival, Recording
from ooc_stream.records.tokens import items_named
from ooc_stream.web.api.keeper import Keeper
from tests.support.moderation import TASK, arrivals, desk, trace

DAY = 86400
ANA, BEN = Moderator("Ana", "seat-1"), Moderator("Ben", "seat-2")
TEAM = {"tokens": {"Ana": "a" * 20, "Ben": "b" * 20}}


class Site:
    """A record on a clock of its own, which each step moves on by a second."""

    def __init__(self, db, **settings):
        self.db, self.desk, self.now, self.heard = db, desk(**settings), time.time(), []

    def send(self, *messages):
        self.now += 1
        Recording(self.desk).add(self.db, [Arrival(each, self.now) for each in messages], self.now)

    def judge(self, item, action, text=None, **verdict):
        made = trace(item, action, text=text, at=self.now + 1, verdict_id=uuid.uuid4().hex, **verdict)
        made.place = Place(None, int(self.now * 1000) + 500, 0, 0)
        self.send(made.verdict, made)
        return made

    def event(self, item, kind, **fields):
        self.send(Event(id=item, kind=kind, **fields))

    def comment(self, item):
        return self.desk.comments(self.db, item, self.now)[0]

    def choice(self, item, action, rule=None):
        comment = self.comment(item)
        return Choice(uuid.uuid4().hex, item, TASK, comment.verdict_id, comment.decided, action, None, rule)

    def decide(self, who, item, action, rule=None, wait=6):
        self.desk.decide(self.db, who, made := self.choice(item, action, rule), self.now)
        self.wait(wait)
        return made.decision_id

    def wait(self, seconds):
        self.now += seconds
        settling.settle_due(self.db, self.desk, self.now)
        erasing.expire(self.db, self.desk.keeping, self.now)

    def take(self, who):
        return queue.held(self.db, who.seat).item if self.desk.take(self.db, who, self.now) else None

    def told(self):
        """The outcomes since it last asked."""
        due = outcomes.due(self.db, self.desk, outcomes.TOPIC, 500, self.now)
        outcomes.delivered(self.db, outcomes.TOPIC, [each.sequence for each in due])
        self.heard += due
        return [(each.action, each.by, each.basis) for each in due]

    def holds(self, words):
        return words in repr([self.db.execute(table.select()).all() for table in tables.schema.tables.values()])

    def tallies(self):
        return {row.name: row.count for row in self.db.execute(select(tables.tallies)) if row.count}


@pytest.fixture
def site(db):
    return Site(db, console=TEAM, letters={"rules": {"threats": {"name": "No threats", "url": "https://a.test/1"}}})


def letter(item, record, time_ms):
    failure = {"stage": "predict", "cause": "it kept failing", "failed_at": datetime.fromtimestamp(2**32, UTC)}
    return DeadLetter(id=item, place=Place(None, time_ms, 0, 0), record=record, **failure)


def test_a_persons_removal_outlasts_a_rejudgement_and_holds_the_edits_after_it(site):
    first = site.judge("a", "allow", "I know your street.", metadata={"thread": 7})
    site.decide(ANA, "a", "remove", "threats")
    site.judge("a", "allow", first.text, replaces=first.verdict.verdict_id)
    assert site.told() == [("allow", "model", "verdict"), ("remove", "person", "decision")]
    removal = site.heard[-1]
    assert (removal.metadata, removal.statement.rule_url) == ({"thread": 7}, "https://a.test/1")
    assert "No threats" in removal.statement.text and not removal.statement.automated_decision
    assert outcomes.latest(site.db, site.desk, "a") == removal and removal.sequence > site.heard[0].sequence

    site.judge("a", "allow", "I know your  street.")
    assert site.told() == [("review", "model", "edit")] and site.take(BEN) == "a"
    site.decide(BEN, "a", "allow")
    site.judge("a", "remove", "Other words.")
    assert site.told() == [("allow", "person", "decision"), ("remove", "model", "verdict")]


@pytest.mark.parametrize("meanwhile", ["edited", "forgotten"])
def test_a_quick_undo_withdraws_a_removal_whatever_became_of_the_comment(site, meanwhile):
    site.judge("a", "allow")
    made = site.decide(ANA, "a", "remove", wait=1)
    site.judge("a", "allow", "Edited.") if meanwhile == "edited" else site.send(Forget(id="a", forget=True))
    site.desk.undo(site.db, ANA, made, site.now)
    site.wait(10)
    assert {action for action, _, _ in site.told()} == {"allow"}
    assert not start_sending(site.db, site.desk, site.now).decisions


def test_each_decision_has_its_own_five_seconds(site):
    site.judge("a", "review"), site.judge("b", "review")
    sent = site.decide(ANA, "a", "remove")
    site.decide(BEN, "b", "remove", wait=1)
    site.desk.undo(site.db, ANA, sent, site.now)
    assert [each.id for each in start_sending(site.db, site.desk, site.now + 1).decisions] == ["a", "a"]
    site.told()
    assert [each.action for each in site.heard if each.id == "b"] == ["review"]


def test_a_comment_that_two_have_skipped_comes_back_to_neither_until_they_ask(site):
    site.judge("a", "review")
    for who in (ANA, BEN):
        assert site.take(who) == "a"
        queue.skip(site.db, who.seat, "a")
    assert [site.take(ANA), site.take(BEN)] == [None, None]
    queue.unskip(site.db, BEN.seat)
    assert [site.take(ANA), site.take(BEN)] == [None, "a"]


def test_an_appeal_goes_to_another_person_and_its_answer_is_told(site):
    site.judge("a", "review")
    site.decide(ANA, "a", "remove")
    site.told()
    site.event("a", "appeal", text="It was a quotation.")
    assert not site.told() and site.take(ANA) is None
    with pytest.raises(Refused) as refused:
        site.decide(ANA, "a", "remove")
    assert refused.value.cause == "own" and site.comment("a").standing.appeal.filed.words == "It was a quotation."
    answer = site.decide(BEN, "a", "allow")
    assert site.told() == [("allow", "person", "decision")] and site.heard[-1].appeal.result == "reversed"
    assert {"appeal_reversed", "replaces_removal"} <= set(site.heard[-1].statement.says)
    assert site.tallies()["appeal:reversed"] == 1

    site.desk.undo(site.db, BEN, answer, site.now)
    site.wait(15 * DAY)
    assert site.told()[-1] == ("remove", "person", "decision") and site.heard[-1].appeal.result == "expired"
    assert "appeal:reversed" not in site.tallies() and not queue.backlog(site.db).reviews


@pytest.mark.parametrize("read_together", [True, False])
def test_events_of_one_millisecond_keep_their_order(site, read_together):
    removal, appeal = {"kind": "decision", "action": "remove"}, {"kind": "appeal"}
    site.judge("open", "allow"), site.judge("answered", "remove")
    site.now += 1
    sent = [("open", removal), ("open", appeal), ("answered", appeal), ("answered", removal)]
    arrived = [Arrival(Event(id=item, **fields), site.now) for item, fields in sent]
    for part in [arrived] if read_together else [[each] for each in arrived]:
        Recording(site.desk).add(site.db, part, site.now)
    assert site.comment("open").entry.why == "appeal"
    assert "appeal_upheld" not in site.desk.letter(site.comment("open")).says
    assert site.comment("answered").standing.answered.result == "upheld"


async def test_a_decision_that_the_site_sends_again_does_not_replace_a_later_one_in_serves_answer(site):
    made, removal = site.judge("a", "allow"), Event(id="a", kind="decision", action="remove", event_id="first")
    site.now -= 600
    site.send(removal, Event(id="a", kind="decision", action="allow"))
    outbox = SimpleNamespace(left_over=lambda _: [], put=AsyncMock(return_value=True))
    record = SimpleNamespace(facts=AsyncMock(return_value=history.facts_of(site.db, site.desk, "a", TASK)))
    task = SimpleNamespace(positive="toxic", negative="non-toxic")
    keeper = Keeper({TASK: SimpleNamespace(task=task)}, outbox, record)
    await keeper.tell(removal)
    [answer] = await keeper.settle(SimpleNamespace(private=False, headers={}, answers=[]), [(made, [])], named=True)
    assert (answer.trace.verdict.action, answer.basis) == ("allow", "decision")


def test_a_dry_run_knows_that_a_second_review_leaves_a_lapsed_comment_as_it_is(site):
    site.judge("lapsed", "review"), site.judge("plain", "remove")
    site.wait(8 * DAY)
    lapsed, plain = (Selection().chosen(site.comment(item)) for item in ("lapsed", "plain"))
    assert (lapsed.action, lapsed.after("review"), lapsed.after("allow")) == ("remove", "remove", "allow")
    assert (plain.action, plain.after("review")) == ("remove", "review")


def test_the_sites_decision_stands_for_a_text_whose_verdict_an_outage_has_held_up(site):
    published = {"held up": site.now, "edited later": site.now + DAY}
    site.send(*(Event(id=item, kind="decision", action="allow") for item in published))
    site.wait(DAY)
    for item, at in published.items():
        late = trace(item, "remove", at=site.now)
        late.place = Place(None, int(at * 1000), 0, 0)
        site.send(late.verdict, late)
    assert site.told()[2:] == [("allow", "person", "decision"), ("remove", "model", "verdict")]


def test_a_moderator_who_works_alone_answers_her_own_appeals(db):
    site = Site(db)
    site.judge("a", "review")
    site.decide(ANA, "a", "remove")
    site.event("a", "appeal")
    assert site.take(ANA) == "a"
    site.decide(ANA, "a", "remove")
    assert len(site.told()) == 3 and site.heard[-1].appeal.result == "upheld"


def test_an_appeal_or_a_look_at_the_verdict_ends_a_spot_check(site):
    for item in ("appealed", "shown"):
        site.judge(item, "remove", audit_sample=True)
        assert site.comment(item).blind
    site.event("appealed", "appeal")
    site.desk.reveal(site.db, "shown", TASK, site.now)
    assert not site.comment("appealed").blind and not site.comment("shown").entry
    assert site.take(ANA) == "appealed"
    site.decide(ANA, "appealed", "allow")
    assert [each.occasion for each in start_sending(site.db, site.desk, site.now).decisions] == ["appeal"]


def test_a_thousand_reports_are_one_entry_and_change_nothing_by_themselves(site):
    site.judge("a", "allow"), site.judge("b", "review", score=0.9), site.judge("c", "review", reason="self_harm")
    site.told()
    for _ in range(2):
        site.send(*(Event(id="a", kind="report", text=f"rude {n}", event_id=str(n)) for n in range(1000)))
    waiting = [(each.item, each.why, each.reports) for each in queue.worst(site.db, 9)]
    assert waiting == [("c", "self_harm", 0), ("a", "report", 1000), ("b", "review", 0)] and not site.told()
    assert len(events.report_words(site.db, "a", 3)) == 3 and site.tallies()["report:received"] == 1000
    site.decide(ANA, "a", "remove")
    assert site.told() and site.heard[-1].statement.reported and not site.comment("a").entry


def test_a_report_that_was_still_on_its_way_is_not_answered_by_a_decision(site):
    site.judge("a", "allow")
    site.wait(9)
    published = site.now - 1
    site.decide(ANA, "a", "allow")
    Recording(site.desk).add(site.db, [Arrival(Event(id="a", kind="report"), published)], site.now)
    assert site.comment("a").entry.reports == 1


def test_the_sites_own_decision_stands_though_it_overtakes_the_verdict_or_names_a_token(site):
    item = id_for("token 7", "Some words.")
    site.event("token 7", "decision", action="remove", moderator="Cy")
    site.judge(item, "review", "Some words.", metadata={"clientToken": "token 7"})
    latest = outcomes.latest(site.db, site.desk, "token 7")
    assert (latest.id, latest.action, latest.by, latest.moderator) == (item, "remove", "person", "Cy")
    assert latest.text_hash == text_hash("Some words.") and not queue.backlog(site.db).reviews
    site.event("token 7", "appeal")
    assert queue.backlog(site.db).appeals == 1 and not start_sending(site.db, site.desk, site.now).decisions


@pytest.mark.parametrize("undecided", ["allow", "remove"])
def test_a_review_that_nobody_decides_gets_the_teams_outcome_and_says_so(db, undecided):
    site = Site(db, kafka={"trace_retention": "2d"}, record={"undecided": undecided})
    site.judge("a", "review")
    site.wait(DAY)
    assert site.told() == [("review", "model", "verdict")]
    site.wait(DAY + 1)
    assert site.told() == [(undecided, "model", "deadline")] and site.take(ANA) is None
    assert "waiting" not in site.desk.letter(site.comment("a")).says
    assert bool(site.comment("a").trace) == (undecided == "remove")


def test_a_deadline_removes_only_what_a_model_has_flagged(site):
    open_, flagged = {"status": "needs_review", "prediction": None}, {"flagged_categories": ["threat"]}
    cases = {
        "in the band": ("remove", flagged),
        "contested": ("remove", open_ | flagged | {"reason": "contested"}),
        "partly English": ("remove", open_ | flagged | {"reason": "unreadable_language", "language": "en"}),
        "guessed": ("allow", open_ | flagged | {"reason": "unreadable_language", "language": "ru"}),
        "a cry for help": ("allow", open_ | flagged | {"reason": "self_harm"}),
        "late": ("allow", open_ | {"reason": "deadline"}),
        "blocked": ("allow", open_ | {"reason": "s-proxy: blocked"}),
    }
    for item, (_, verdict) in cases.items():
        site.judge(item, "review", **verdict)
    site.send(letter("dead", b'{"id": "dead", "text": "Hard words."}', 0))
    site.wait(8 * DAY)
    site.told()
    lapsed = {each.id: each.action for each in site.heard if each.basis == "deadline"}
    assert lapsed == {item: action for item, (action, _) in cases.items()} | {"dead": "allow"}
    site.judge("dead", "review", "Hard words.", **flagged)
    site.wait(DAY)
    assert site.told() == [("review", "model", "verdict")] and site.take(ANA) == "dead"


def test_a_team_that_removes_what_nobody_decides_still_removes_no_cry_for_help(db):
    site = Site(db, record={"undecided": "remove"})
    site.judge("cry", "review", reason="self_harm"), site.send(letter("dead", b"Hard words.", 0))
    site.wait(8 * DAY)
    site.told()
    assert {each.id: each.action for each in site.heard} == {"cry": "allow", "dead": "remove"}


def test_a_removed_text_is_kept_for_its_appeal_and_no_longer(site):
    for item, action in {"kept": "remove", "restored": "remove", "forgotten": "remove", "plain": "allow"}.items():
        site.judge(item, action)
    site.decide(ANA, "restored", "allow")
    site.event("forgotten", "appeal", text="My own words")
    site.send(Forget(id="forgotten", forget=True))
    site.wait(180 * DAY)
    assert [item for item in ("kept", "restored", "forgotten", "plain") if site.holds(f"words of {item}")] == ["kept"]
    site.event("kept", "appeal", text="A late plea")
    site.wait(10 * DAY)
    assert site.comment("kept").trace
    site.wait(40 * DAY)
    assert not any(map(site.holds, ["words of kept", "My own words", "A late plea"]))


def test_a_history_expires_whole_so_no_verdict_outlives_the_decision_on_it(db):
    site = Site(db, record={"retention": "40d"})
    first = site.judge("a", "allow")
    site.decide(ANA, "a", "remove")
    finish_sending(db, start_sending(db, site.desk, site.now))
    site.wait(20 * DAY)
    site.judge("a", "allow", replaces=first.verdict.verdict_id)
    site.told()
    site.wait(35 * DAY)
    assert site.comment("a").standing.by == "person"
    site.wait(6 * DAY)
    assert not site.desk.comments(db, "a", site.now) and not outcomes.latest(db, site.desk, "a")


def test_a_dead_letter_waits_for_a_person_until_a_replay_judges_it(site):
    published = int(site.now * 1000)
    site.send(letter("a", b'{"id": "a", "text": "Hard words."}', published), letter("b", b'{"id": "b", "tex', 0))
    assert site.told() == [("review", "model", "failure")] * 2
    assert {each.trace.text for each in queue.worst(site.db, 9)} == {"Hard words.", '{"id": "b", "tex'}
    site.judge("a", "allow", "Hard words.")
    site.decide(ANA, "b", "allow")
    assert site.told() == [("allow", "model", "verdict"), ("allow", "person", "decision")]


def test_a_refused_item_is_known_by_its_text_and_a_deletion_waits_for_nobody(site):
    long = "word " * 30_000
    deletion = letter("gone", b"{}", 0).model_copy(update={"cause": f"in Debezium: {DELETION}"})
    site.send(
        letter("long", json.dumps({"id": "long", "text": long, "groups": {"religion": "sikh"}}).encode(), 0), deletion
    )
    assert site.told() == [("review", "model", "failure")] and site.heard[0].text_hash == text_hash(long)
    assert not site.holds("sikh")


def test_a_failure_keeps_its_place_among_the_edits(site):
    site.send(letter("failed last", b"An edit", int(site.now * 1000) + 60_000))
    site.judge("failed last", "allow"), site.judge("failed first", "allow")
    site.send(letter("failed first", b"The first text", 1000))
    assert [site.comment(item).standing.basis for item in ("failed last", "failed first")] == ["failure", "verdict"]


def test_a_forgotten_review_ends_and_a_new_text_under_its_id_is_queued(site):
    old = site.judge("a", "review", "Private words")
    asked = Arrival(Forget(id="a", forget=True), site.now + 1)
    site.send(asked.message)
    site.send(old.verdict, old)
    assert site.told()[-1] == ("remove", "model", "forgotten") and not outcomes.latest(site.db, site.desk, "a")
    site.judge("a", "review", "New words")
    Recording(site.desk).add(site.db, [asked], site.now)  # Another copy of the request.
    assert site.told() == [("review", "model", "verdict")] and not site.holds("Private words")
    assert [each.trace.text for each in queue.worst(site.db, 9)] == ["New words"]
    assert site.heard[-1].sequence > site.heard[-2].sequence


@pytest.mark.parametrize("order", ["".join(each) for each in permutations("ftv")])
def test_a_new_text_after_a_request_to_forget_is_told_in_whatever_order_the_topics_are_read(site, order):
    site.judge("a", "allow", "Private words")
    site.told()
    new = trace("a", "remove", text="New words", at=site.now + 3, verdict_id="new")
    new.place = Place(None, int(site.now * 1000) + 2000, 0, 0)
    read = {"f": Arrival(Forget(id="a", forget=True), site.now + 1)}
    read |= {"t": Arrival(new, site.now + 3), "v": Arrival(new.verdict, site.now + 3)}
    for letter in order:
        Recording(site.desk).add(site.db, [read[letter]], site.now + 4)
    assert site.told()[-1:] == [("remove", "model", "verdict")] and not site.holds("Private words")
    assert outcomes.latest(site.db, site.desk, "a")


def test_the_words_of_an_event_under_a_forgotten_comments_token_are_not_kept(site):
    item = id_for("token 7", "Some words.")
    site.judge(item, "remove", "Some words.", metadata={"clientToken": "token 7"})
    assert items_named(site.db, ["token 7", "unknown"]) == {item}
    site.send(Forget(id=item, forget=True))
    site.event("token 7", "appeal", text="My own words")
    assert not site.holds("My own words") and not queue.backlog(site.db).appeals
    site.judge(id_for("token 7", "New words."), "remove", "New words.", metadata={"clientToken": "token 7"})
    site.event("token 7", "appeal")
    assert queue.backlog(site.db).appeals == 1


def test_a_record_that_is_rebuilt_from_the_topics_tells_nothing_again(site):
    first = site.judge("a", "review")
    site.decide(ANA, "a", "remove")
    site.told()
    [decision] = start_sending(site.db, site.desk, site.now).decisions
    for known in ([decision], []):  # The second time, the decision's topic has lost it.
        for table in tables.schema.tables.values():
            site.db.execute(table.delete())
        topics = arrivals(first) + [Arrival(each, site.now) for each in (*site.heard, *known)]
        for offset, arrival in enumerate(topics):
            Recording(site.desk).advance(site.db, "all", {offset: arrival}, offset + 1, site.now)
        site.wait(1)
        assert not site.told() and outcomes.latest(site.db, site.desk, "a").by == "person"


def test_a_webhook_gets_each_id_in_order_and_a_refusal_holds_up_only_that_id(site):
    def due(key, later=0):
        return [(each.id, each.action) for each in outcomes.due(site.db, site.desk, key, 9, site.now + later)]

    outcomes.enrol(site.db, ["down", "up"])
    site.judge("a", "review"), site.judge("a", "allow", "Edited."), site.judge("b", "remove")
    site.told()
    refused = site.heard[0].sequence
    outcomes.put_off(site.db, "down", [refused], site.now)
    outcomes.delivered(site.db, "up", [refused])
    assert (due("down"), due("up")) == ([("b", "remove")], [("a", "allow"), ("b", "remove")])
    assert due("down", inf) == [("a", "review"), ("b", "remove")]
    outcomes.enrol(site.db, ["moved", "up"])
    assert (due("down", inf), due("moved")) == ([], [("a", "review"), ("b", "remove")])


def test_a_shadow_tells_nobody(db):
    site = Site(db, kafka={"shadow_of": "ooc", "topic_prefix": "trial"})
    site.judge("a", "review")
    assert not site.told() and not queue.backlog(db).reviews
