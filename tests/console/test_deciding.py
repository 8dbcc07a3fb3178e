"""Moderators at work: reasons, undo, skips, appeals, reports and roles, and the letters that follow."""

import html
import re
import time
from datetime import UTC, datetime

import pytest

from ooc_stream.messages import DeadLetter, Place
from ooc_stream.records import decisions
from ooc_stream.records.recording import Arrival
from tests.support.console import RunningConsole
from tests.support.moderation import Visitor, arrivals, trace

TOKENS = {"Ana": "a" * 16, "Ben": "b" * 16, "Lea": "l" * 16}
RULES = {
    "peace": {"name": {"en": "No threats", "de": "Keine Drohungen"}, "categories": ["threat"]},
    "topic": {"name": "Stay on topic", "url": "https://forum.example/rules#topic"},
}


@pytest.fixture
def console(tmp_path):
    with RunningConsole(tmp_path, letters={"rules": RULES}, tokens=TOKENS, leads=["Lea"]) as running:
        yield running


@pytest.fixture
def team(console):
    return [Visitor(console.url, Authorization=f"Bearer {token}") for token in TOKENS.values()]


def ago(seconds):
    return time.time() - seconds


def letters(page):
    return [html.unescape(each) for each in re.findall(r'<p class="letter"[^>]*>(.*?)</p>', page.source, re.S)]


def in_hand(page):
    return (found := re.search(r"The words of (\w+)\.", page.text)) and found[1]


def submit(visitor, page, path):
    return visitor.post(*page.form(path))


def test_a_rule_goes_into_the_outcome_and_the_letter_in_the_comments_language(console, team):
    ana, *_ = team
    console.add(arrivals(trace("a", language="de", flagged_categories=["insult"])))
    page = ana.post("/review/take")
    assert "No threats 1 Stay on topic 2" in page.text and ana.decide(page, "remove:spam").status == 400
    assert "Removed a: No threats." in ana.decide(page, "remove:peace").text
    theirs, ours = letters(ana.get("/item?id=a"))
    assert "Keine Drohungen" in theirs and "The reason: No threats." in ours and "Ana" not in theirs + ours
    outcome = console.outcome("a")
    assert (outcome.action, outcome.by, outcome.rule, outcome.statement.text) == ("remove", "person", "peace", theirs)


def test_undo_goes_back_several_decisions_and_past_a_skip(console, team):
    ana, ben, _ = team
    console.add(arrivals(*(trace(item, score=0.9 - number / 10) for number, item in enumerate("abcde"))))
    page = ana.decide(ana.decide(ana.post("/review/take"), "allow"), "remove")
    page = submit(ana, page, "/review/skip")
    assert "Allowed c" in ben.decide(ben.post("/review/take"), "allow").text
    for item in "ba":
        page = submit(ana, page, "/undo")
        assert in_hand(page) == item and "Undone" in page.text
    assert not page.form("/undo") and [console.outcome(item).by for item in "abc"] == ["model", "model", "person"]


def test_an_undo_withdraws_a_removal_though_the_comment_was_edited_meanwhile(console, team):
    ana, *_ = team
    console.add(arrivals(trace("a", at=ago(9))))
    page = ana.decide(ana.post("/review/take"), "remove")
    console.add(arrivals(trace("a", "allow", text="Kinder words", at=time.time() + 0.01)))
    assert "It had not been passed on yet" in submit(ana, page, "/undo").text
    assert console.outcome("a").action == "allow"


def test_what_two_moderators_skip_comes_back_to_neither_until_nothing_else_is_left(console, team):
    console.add(arrivals(*(trace(item, score=0.9 - number / 10) for number, item in enumerate("abcd"))))
    ana, ben, _ = team
    pages = [submit(each, each.post("/review/take"), "/review/skip") for each in (ana, ben)]
    assert list(map(in_hand, pages)) == ["b", "c"]
    submit(ana, pages[0], "/review/stop")
    assert in_hand(page := ana.post("/review/take")) == "b" and in_hand(page := ana.decide(page, "allow")) == "d"
    assert not in_hand(ana.decide(page, "allow")) and in_hand(ana.post("/review/take")) == "a"


def test_self_harm_comes_first_and_is_marked_then_appeals_and_many_reports_are_one_entry(console, team):
    ana, *_ = team
    cry = trace("cry", score=0.1, reason="self_harm", status="needs_review", audit_sample=True)
    console.add(arrivals(trace("threat", score=0.99), trace("gone", "remove"), trace("up", "allow", 0.01), cry))
    console.hear("gone", "appeal", text="It was a quotation.")
    for number in range(3):
        console.hear("up", "report", text=f"Complaint {number}")
    listed = ana.get("/queue").text
    assert re.findall(r"(\S+) The words of (\w+)", listed) == [
        ("Self-harm", "cry"), ("Appeal", "gone"), ("99%", "threat"), ("Reported", "up")
    ]  # fmt: skip
    assert "1 may be about self-harm" in listed and "3 reports" in listed and "14 days left" in listed
    page = ana.post("/review/take")
    assert "Possible self-harm" in page.text and "helpline" in letters(ana.get("/item?id=cry"))[0]
    for _ in range(3):
        page = ana.decide(page, "allow")
    assert "3 reports" in page.text and "Complaint 2" in page.text and "It was allowed automatically" in page.text


def test_an_appeal_goes_to_a_colleague_and_keeps_its_reason_when_it_is_upheld(console, team):
    ana, ben, _ = team
    console.add(arrivals(trace("a", at=ago(9))))
    ana.decide(ana.post("/review/take"), "remove:topic")
    console.hear("a", "appeal", text="It was on topic.")
    console.hear("a", "appeal", text="See the <b>second</b> paragraph.")
    assert not in_hand(ana.post("/review/take")) and not ana.get("/item?id=a").form("/decide")
    assert "against your decision" in ana.get("/item").text and "1 appeal waits" in ben.get("/item").text
    page = ben.post("/review/take")
    assert "It was removed by another moderator: Stay on topic" in page.text and "It was on topic." in page.text
    assert "See the <b>second</b> paragraph." in page.text
    ben.decide(page, re.search(r'value="([^"]*)" data-key="r"', page.source)[1])
    page = ben.get("/item?id=a")
    assert "On appeal, the decision was upheld" in page.text and "Its deadline was" in page.text
    assert "kept the decision" in letters(page)[0] and "https://forum.example/rules#topic" in letters(page)[0]


def test_a_moderator_neither_sees_nor_undoes_who_else_decided_and_a_lead_does(console, team):
    ana, ben, lea = team
    console.add(arrivals(trace("a")))
    done = ana.decide(ana.post("/review/take"), "remove")
    for path in ("/item", "/item?id=a", done.url.removeprefix(console.url)):
        assert "Ana" not in ben.get(path).source and not ben.get(path).form("/undo"), path
    assert "only a lead can undo" in submit(ben, done, "/undo").text
    for path in ("/report", "/report.csv", "/audit", "/alerts"):
        assert (ben.get(path).status, lea.get(path).status) == (403, 200) and f'"{path}"' not in done.source
    assert ben.get("/").url.endswith("/queue") and "Ana" in lea.get("/item").text
    assert "is waiting for a moderator" in submit(lea, lea.get("/item?id=a"), "/undo").text


def test_a_rejudgement_and_an_edit_overrule_nobody_and_each_decision_has_its_letter(console, team):
    ana, ben, _ = team
    console.add(arrivals(trace("a", text="A threat", at=ago(9))))
    ana.decide(ana.post("/review/take"), "remove:peace")
    console.add(arrivals(trace("a", "allow", text="A threat", verdict_id="again", replaces="first")))
    page = ana.get("/item?id=a")
    assert "was removed by Ana" in page.text and "judged again, but a person's decision stands" in page.text
    assert "No person took part" not in page.text
    console.add(arrivals(trace("a", "allow", text="A  threat")))
    page = ben.post("/review/take")
    assert "An edit of a comment that a person removed" in page.text and "This earlier wording was removed" in page.text
    held, removal = letters(ben.get("/item?id=a"))
    assert "stays hidden" in held and "No threats" in removal and "edited since" in removal


def test_a_spot_check_can_be_explained_and_its_label_is_then_not_blind(console, team):
    ana, *_ = team
    console.add(arrivals(trace("asked", "remove", audit_sample=True), trace("appealed", "remove", audit_sample=True)))
    console.hear("appealed", "appeal")
    page = ana.get("/item?id=asked")
    assert not letters(page)
    for shown in (submit(ana, page, "/item/show"), ana.get("/item?id=appealed")):
        assert "decided to remove" in letters(shown)[0]
        assert "replaces our earlier decision" in letters(ana.decide(shown, "allow"))[0]
    with console.record.reading() as db:
        assert [act.decision.occasion for act in decisions.latest(db, 9)] == ["appeal", "appeal"]


def test_a_dead_letter_waits_for_a_person(console, team):
    ana, *_ = team
    about = {"stage": "predict", "cause": "HTTP 500", "failed_at": datetime.now(UTC), "place": Place(None, 0, 0, 0)}
    console.add([Arrival(DeadLetter(id="a", record=b'{"id": "a", "text": "The words of a."}', **about), time.time())])
    page = ana.get("/item?id=a")
    assert "could not be judged, and is waiting for a moderator" in page.text and "could not judge" in letters(page)[0]
    assert in_hand(ana.post("/review/take")) == "a" and "It could not be judged" in ana.get("/queue").text


def test_what_nobody_decides_in_time_says_so(console, team):
    ana, *_ = team
    console.add(arrivals(trace("late"), trace("appealed", "remove")))
    console.hear("appealed", "appeal")
    console.outcome("late", after=15 * 86400)
    late, appealed = ana.get("/item?id=late"), ana.get("/item?id=appealed")
    assert "was removed because nobody decided in time" in late.text and "Nobody has found" in letters(late)[0]
    assert "The appeal was not answered in time" in appealed.text and "Nothing is waiting" in ana.get("/queue").text


def test_the_sites_own_decisions_and_unknown_ids_have_pages(console, team):
    *_, lea = team
    console.hear("theirs", "decision", action="remove", moderator="Zoë", rule="off_topic")
    console.hear("unknown", "report")
    page = lea.get("/item?id=theirs")
    assert (
        "by Zoë in the site's own tools" in page.text and not page.form("/undo") and "theirs" in lea.get("/item").text
    )
    assert not letters(lea.get("/item?id=unknown")) and "whose text is not here" in lea.get("/queue").text
    assert "Removed unknown" in lea.decide(lea.post("/review/take"), "remove").text
