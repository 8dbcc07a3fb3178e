"""What the pages show and withhold."""

import time

import pytest

from ooc_stream.messages import Vote
from ooc_stream.messages.audit import Alert
from ooc_stream.messages.envelope import Backup
from ooc_stream.records import decisions
from ooc_stream.records.recording import Arrival
from tests.support.console import RunningConsole
from tests.support.moderation import TASK, Visitor, arrivals, trace


@pytest.fixture
def console(tmp_path):
    with RunningConsole(tmp_path, tasks=["biosbias"]) as running:
        yield running


def test_an_empty_record_has_every_page_and_claims_no_fairness(console):
    visitor = Visitor(console.url)
    pages = {path: visitor.get(path) for path in ("/", "/queue", "/review", "/item", "/alerts", "/audit", "/report")}
    assert {page.status for page in pages.values()} == {200}
    assert "too early to say" in pages["/"].text and "nothing can be said of its fairness" in pages["/report"].text


def test_a_sample_shows_nothing_of_its_verdict_anywhere_until_it_is_decided(console):
    told = {"flagged_categories": ["telltale"], "audit_sample": True, "models": {"predict": "telltale model"}}
    console.add(arrivals(trace("flagged", "review", 0.77, **told), trace("removed", "remove", 0.77, **told)))
    about = {"alert_id": "1", "key": "k", "task": TASK, "kind": "gap", "check": "gap", "row": 1, "summary": "a gap"}
    console.add([Arrival(Alert(state="firing", examples=["flagged", "removed"], **about), time.time())])
    visitor = Visitor(console.url)
    pages = [visitor.post("/review/take"), *map(visitor.get, ("/queue", "/item?id=removed", "/alerts/1"))]
    for page in pages:
        assert not any(
            sign in page.source for sign in ("telltale", "77%", "Sent to review", "Removed", "automatically")
        )
    assert "The words of flagged" in pages[0].text and "The words of" not in pages[1].text
    assert "telltale" in visitor.decide(pages[2], "allow").text


def test_the_reason_for_a_verdict_names_a_fitted_rule_only_if_one_decided(console):
    def page(item, contexts):
        votes = [Vote(contexts=contexts, prediction="toxic", action="remove")]
        console.add(arrivals(trace(item, "remove", votes=votes, calibration="1")))
        return Visitor(console.url).get(f"/item?id={item}").text

    assert "fitted to your team's labels" in page("a", {}) and "fitted" not in page("b", {"religion": "sikh"})


def test_the_built_in_models_part_is_told(console):
    backup = {"model": "builtin", "categories": {}}
    padded = trace("a", text="Fine day. Go away. Fine day.", backup=Backup(role="passage", passage=(10, 18), **backup))
    marked = trace("c", mentions=["religion"], models={"predict": "builtin#1"})
    console.add(arrivals(padded, trace("b", backup=Backup(role="language", **backup)), marked))
    told = {"a": "to judge: Go away. ", "b": "so the built-in model answered", "c": "one marker in place of"}
    assert all(words in Visitor(console.url).get(f"/item?id={item}").text for item, words in told.items())


def test_an_edit_takes_the_place_of_the_text_in_hand(console):
    console.add(arrivals(trace("a", text="First words", at=time.time() - 5)))
    visitor = Visitor(console.url)
    page = visitor.post("/review/take")
    console.add(arrivals(trace("a", text="Second words")))
    page = visitor.decide(page, "remove")
    assert "Nothing was saved: that comment was edited" in page.text and "Second words" in page.text
    assert "First words" in visitor.get("/item?id=a").text.partition("Earlier versions")[2]


def test_a_task_that_does_not_moderate_has_a_button_for_each_label(console):
    console.add(arrivals(trace("a", task="biosbias", prediction=None, status="needs_review", reason="tie")))
    visitor = Visitor(console.url)
    page = visitor.post("/review/take")
    assert "Undo" in visitor.decide(page, "2").text
    with console.record.reading() as db:
        [act] = decisions.latest(db, 9)
    assert act.decision.label == "surgeon" and "nurse 1 surgeon 2" in page.text


def test_bad_requests_get_a_plain_refusal(console):
    visitor = Visitor(console.url)
    for path, status in {
        "/report?from=2030-01-02&to=2030-01-01": 400,
        "/report?from=yesterday": 400,
        "/report?to=9999-12-31": 400,
        "/report?from=1970-01-01&to=9999-12-30": 200,
        "/alerts/%00": 404,
        "/item?id=%ED%A0%80%00": 200,
        "/review?done=%FF&refused=%3Cb%3E": 200,
        "/nothing": 404,
    }.items():
        assert visitor.get(path).status == status, path
    assert visitor.post("/decide?id=a", {"answer": "ban", "decision": "1"}).status == 400
    assert visitor.post("/decide?id=a", {"answer": "x" * 20_000}).status == 413
    assert "Nothing was saved" in visitor.post("/undo", {"decision": "none"}).text
