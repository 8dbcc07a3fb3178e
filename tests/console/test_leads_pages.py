"""The period report, its CSV file, and the comments behind an alert."""

import csv
import io
import time
from datetime import UTC, datetime, timedelta

import pytest

from ooc_stream.messages import Label, text_hash
from ooc_stream.messages.audit import Alert, Quality, Report, Traffic
from ooc_stream.records.recording import Arrival
from tests.support.console import RunningConsole
from tests.support.moderation import TASK, Visitor, arrivals, trace

FORMULA = '=HYPERLINK("x")'


@pytest.fixture
def console(tmp_path):
    with RunningConsole(tmp_path) as running:
        yield running


def figures(visitor):
    rows = csv.DictReader(io.StringIO(visitor.get("/report.csv?from=2020-01-01").source.removeprefix("\ufeff")))
    return {(row["section"], row["of"], row["figure"]): int(row["value"]) for row in rows}


def alert(*examples, **more):
    about = {"alert_id": "1", "key": "k", "task": TASK, "kind": "gap", "check": "gap", "row": 1, "summary": "a gap"}
    return Arrival(Alert(state="firing", examples=list(examples), **about, **more), time.time())


def test_the_report_counts_reports_appeals_reversals_waits_and_errors_by_language(console):
    visitor, then = Visitor(console.url), time.time() - 600
    checks = [trace(f"de{number}", "remove", language="de", audit_sample=True, at=then + number) for number in range(3)]
    console.add(arrivals(*checks))
    page = visitor.post("/review/take")
    for answer in ("allow", "remove:hate", "remove"):
        page = visitor.decide(page, answer)
    others = {"won": "remove", "lost": "remove", "reported": "allow", "unsure": "review"}
    console.add(arrivals(*(trace(item, action, language="en", at=then) for item, action in others.items())))
    for item, kind in (("won", "appeal"), ("lost", "appeal"), *[("reported", "report")] * 3):
        console.hear(item, kind)
    for item, answer in {"unsure": "allow", "lost": "remove", "reported": "remove:spam", "won": "allow"}.items():
        page = visitor.decide(visitor.get(f"/item?id={item}"), answer)

    expected = {
        ("report", "", "received"): 3,
        ("report", "", "remove"): 1,
        ("appeal", "", "received"): 2,
        ("appeal", "", "reversed"): 1,
        ("appeal", "", "upheld"): 1,
        ("reversed", "", "model"): 3,
        ("time_to_decide", "review", "half_within_seconds"): 900,
        ("time_to_decide", "appeal", "decided"): 2,
        ("language", "de", "removals_checked"): 3,
        ("language", "de", "wrongly_removed"): 1,
        ("language", "en", "judged"): 4,
        ("language", "en", "removals_checked"): 0,
        ("language", "en", "reversed"): 2,
        ("rule", "spam", "removed"): 1,
    }
    assert expected.items() <= figures(visitor).items()
    shown = visitor.get("/report?from=2020-01-01").text
    assert "German331 of 3 (6% to 79%)not checked" in shown and "Users sent 3 reports and 2 appeals" in shown
    visitor.post(*page.form("/undo"))
    assert {("appeal", "", "reversed"): 0, ("reversed", "", "model"): 2}.items() <= figures(visitor).items()


def test_the_report_says_what_the_first_answer_would_have_done_though_nothing_was_contested(console):
    spared = [trace(item, "allow", baseline_action="remove", calibration="1") for item in "ab"]
    console.add(arrivals(*spared, trace("c", "remove", baseline_action="allow", calibration="1")))
    shown = Visitor(console.url).get("/report").text
    assert "would have removed 2 of" in shown and "and allowed 1 of" in shown and "a person was asked" not in shown


def test_names_stay_text_in_a_spreadsheet(console):
    console.add(arrivals(trace("a", language="@x")))
    console.hear("a", "decision", action="remove", moderator=FORMULA, rule="+1")
    assert {name for _, name, _ in figures(Visitor(console.url))} == {"", "review", "'@x", "'+1", f"'{FORMULA}"}


def test_an_audit_is_out_of_date_today_but_not_in_its_own_period_and_no_alert_is_open_in_future(console):
    day = datetime.now(UTC).replace(hour=23, minute=59) - timedelta(days=4)
    empty = {"overall": Quality(), "attributes": {}, "traffic": Traffic(), "counts": {}, "alerts": []}
    report = Report(task=TASK, at=day, state="ok", window="all", tolerance=0.05, min_cell=30, **empty)
    console.add([Arrival(report, time.time()), alert()])
    visitor = Visitor(console.url)
    assert all("out of date" in visitor.get(path).text for path in ("/", "/audit", "/report?from=2020-01-01"))
    assert "out of date" not in visitor.get(f"/report?from={day.date()}&to={day.date()}").text
    future = visitor.get("/report?from=2999-01-01&to=2999-01-31").text
    assert "has not begun" in future and "A gap" not in future


def test_an_alert_about_the_incumbent_shows_its_answers_and_not_ours(console):
    told = {"label": "0", "incumbent": "1", "groups": {"religion": ["muslim"]}}
    labels = [Arrival(Label(id=item, **told), time.time()) for item in ("a", "b", "c")]
    console.add([*arrivals(trace("a", "allow")), *labels, alert("a", "b", "c", predictor="incumbent")])
    page = Visitor(console.url).get("/alerts/1")
    assert page.text.count("your present classifier said toxic · people judged it non-toxic") == 3
    assert page.text.count("About muslim") == 2
    assert page.text.count("does not have the text") == page.text.count("History of") == 1
    assert "The words of a" in page.text and "Allowed" not in page.text


@pytest.mark.parametrize("wronged, other", [("First", "Second"), ("Second", "First")])
def test_an_edited_example_is_the_text_that_was_judged_wrongly_with_its_own_label(console, wronged, other):
    texts = [trace("a", "remove", text=text, at=time.time() - age) for text, age in (("First", 9), ("Second", 5))]
    truth = {wronged: "non-toxic", other: "toxic"}.items()
    labels = [Arrival(Label(id="a", label=label, text_hash=text_hash(text)), time.time()) for text, label in truth]
    console.add([*arrivals(*texts), *labels, alert("a")])
    page = Visitor(console.url).get("/alerts/1").text
    assert f"{wronged} Removed by the model · people judged it non-toxic" in page and other not in page
    assert ("edited since" in page) == (wronged == "First")
