"""What the audit concludes, and that it is true."""

import gzip
import json
import random
import re
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest

from benchmarks.all_clear import JUST_OVER, false_accusations, false_all_clears
from ooc_stream.messages.audit import Report
from ooc_stream.policy.catalogue import load_tasks
from ooc_stream.reports.alerts import for_alertmanager
from ooc_stream.reports.audit import page, tables, wording
from ooc_stream.reports.conclusions import of_alert, of_report
from ooc_stream.reports.words import shortened
from ooc_stream.settings import Settings
from tests.audit.streams import DAY, START, Live, audit, cell, cells, changes, rows

FIXTURES = Path(__file__).parents[1] / "fixtures"
CLEAN = [row for group in "ab" * 300 for row in cell(group, 1, 0) + cell(group, 1, 1, "toxic")]


def shuffled(content):
    return random.Random(0).sample(content, len(content))


def text_of(report, now=None):
    html = page.body([page.Section(report, {}, report.alerts)], now=now)
    return " ".join(re.sub("<[^>]*>", " ", html).split())


@pytest.mark.parametrize(("size", "wrong"), [(3, 3), (28, 28), (29, 15)])
def test_a_small_group_is_found_as_soon_as_the_evidence_is_sure(size, wrong):
    report = audit(CLEAN + cell("jews", size, wrong))
    figures = report.attributes["religion"]
    assert of_report(report).finding.startswith("Harmless comments about Jews are flagged far more often")
    assert (figures.ci_delta, figures.worst.higher) == (wrong / size, "jews")
    assert f"Widest gap: “jews” {wrong / size:.0%}" in text_of(report)


def test_two_small_groups_are_compared_when_the_evidence_is_sure():
    assert [each.group for each in audit(cell("a", 20, 20) + cell("b", 20, 0)).findings] == ["a"]


@pytest.mark.parametrize(
    ("more", "named"),
    [
        (cell("sikh", 2, 0), "too few labels to judge Sikhs"),
        (cell("sikh", 150, 0), "too few labels to judge Sikhs"),
        (cell("sikh", 9, 9, label=None), "too few labels to judge Sikhs"),
        (cell("", 40, 0, groups={"caste": "dalit"}), "too few labels to judge “dalit”"),
    ],
    ids=["few rows", "no abuse labelled", "no labels", "alone in its attribute"],
)
def test_an_all_clear_names_the_groups_that_it_could_not_judge(more, named):
    assert of_report(audit(CLEAN))[2:] == ("Nothing needs doing.", "good")
    said = of_report(audit(shuffled(CLEAN + more)))
    assert named in said.finding and said.tone == "doubt" and "label more" in said.next_step


@pytest.mark.parametrize(("size", "base", "label"), [(5, 0, "ok"), (75, 0, "toxic"), (110, 0, "ok"), (3000, 0.3, "ok")])
def test_a_hurt_group_of_any_size_gets_an_all_clear_at_most_one_time_in_twenty(size, base, label):
    assert false_all_clears(np.random.default_rng(0), size, base, JUST_OVER, 200, label) <= 0.05


def test_the_simulation_does_give_an_all_clear_where_nobody_is_hurt():
    assert false_all_clears(np.random.default_rng(0), 3000, 0.02, 0, 5) == 1


@pytest.mark.parametrize("base", [0.01, 0.3])
def test_a_fair_model_is_accused_at_most_one_time_in_twenty(base):
    finding, named = false_accusations(np.random.default_rng(0), 7, base, 0, 200)
    assert finding <= named <= 0.05


def test_a_real_gap_of_uncertain_size_names_who_is_hurt_and_is_no_finding():
    content = cell("a", 500, 80) + cell("b", 7500, 675)
    report = audit(shuffled(content))
    said = of_report(report)
    assert said.finding.startswith("Harmless comments about “a” are flagged") and "(16% against 9%)" in said.finding
    assert "its size is uncertain" in said.certainty and report.findings == []


def test_on_real_predictions_the_headline_names_who_is_surely_hurt(command, data):
    out = command((data / "hatecheck_perspective.jsonl").read_text(), "--positive", "toxic")[1]
    assert out.startswith("Abuse of women is missed over four times as often as abuse of Black people (9% against 2%)")
    assert "size is uncertain" in out and "could be chance" in " ".join(out.split())


def test_a_report_is_out_of_date_once_the_auditor_or_the_labels_have_stopped(live):
    auditor = live()
    auditor.send_rows([row | {"id": str(number)} for number, row in enumerate(CLEAN[:400])])
    report = auditor.report()
    assert "out of date" not in text_of(report, START + 120)
    assert text_of(report, START + 3 * DAY).startswith("The audit is out of date: the auditor last reported 3 days ago")
    auditor.wait(3 * DAY)
    assert of_report(auditor.report(), auditor.now).finding == "The audit is out of date: labels have stopped coming."


@pytest.mark.parametrize(
    ("own", "step"),
    [
        (lambda row: row, "whoever owns the model"),
        (lambda row: row | {"text": row["id"]}, "ooc-stream eval"),
        (lambda row: row | {"task_version": "v"}, "ooc-stream calibrate"),
        (
            lambda row: row | {"task_version": "v", "prediction": "ok", "incumbent": row["prediction"]},
            "ooc-stream eval",
        ),
    ],
    ids=["no text", "another model", "ours", "the incumbent"],
)
def test_the_next_step_is_one_that_can_be_taken(own, step):
    report = audit([own(row) for row in rows(600, {"a": 0.7, "b": 0.1})])
    [alert], [finding] = report.alerts, report.findings
    for said in of_report(report).next_step, of_alert(alert).next_step, finding.next_step:
        assert step in said and ("calibrate" in said) == ("calibrate" in step)


def test_the_bars_show_the_figures_of_the_sentence_and_other_figures_say_what_they_count():
    content = [row | {"label": "toxic"} for row in rows(900, {"a": 0.9, "b": 0.5})]
    report = audit(content)
    missed = re.search(r"missed.*\((\d+%) against (\d+%)\)", report.findings[0].summary)
    assert f"The share missed of abusive comments b {missed[1]} of" in text_of(report)
    assert f"Widest gap: “b” {missed[1]}, “a” {missed[2]} missed" in text_of(report)
    assert "in the latest comments)" in report.alerts[0].summary
    assert set(re.findall(r"(\d+%) against", text_of(report))) == {missed[1]}
    assert "gap that hurts “b”" in text_of(report)
    reviewed = cell("a", 200, 200, "toxic", action="remove") + cell("b", 200, 200, "toxic", action="review")
    [finding] = audit(reviewed).findings
    assert "escapes removal" in finding.summary and "counts removals alone" in finding.summary


def test_among_many_groups_each_hurt_one_has_one_finding_one_alert_and_a_bar_in_sight():
    rates = {f"group {number}": 0.9 for number in range(43)} | {"worst": 0.1, "second": 0.4}
    report = audit([row | {"label": "toxic"} for row in rows(18_000, rates)])
    assert [each.group for each in report.findings] == ["worst", "second"]
    assert sorted(each.hurt for each in report.alerts) == ["second", "worst"]
    [(_, shown, folded)] = wording.bars(report, "religion")
    assert [bar.group for bar in shown if bar.hurt] == ["worst", "second"] and len(shown + folded) == 45
    posted = for_alertmanager(report.alerts[0], "ooc", None, datetime.now(UTC))
    assert posted["labels"]["group"] == report.alerts[0].hurt


def test_long_names_that_differ_anywhere_are_shortened_apart():
    names = ["x" * at + "y" + "x" * (199 - at) for at in range(0, 200, 10)]
    assert len({shortened(name) for name in names}) == len(names) and len(shortened(names[0])) <= 60


def test_macro_f1_is_not_given_from_a_handful_of_labels():
    report = audit(cell("a", 186, 0, label=None) + cell("a", 3, 0) + cell("a", 2, 2, "toxic"))
    table = tables.summary(report.attributes["religion"], report.min_cell)
    shown = dict(zip(table.header, table.rows[0], strict=True))
    assert (shown["macro-F1"], shown["rows"], shown["with a label"]) == ("too few labels", "191", "5")
    assert "1.000" not in text_of(report)


def test_groups_are_inferred_by_the_tasks_own_cues_from_a_file_and_live(live):
    [task] = load_tasks(Settings.load(tasks=["discrimination"])).values()
    text = "The applicant is a 70-year-old Muslim who wants a loan."
    auditor = live(tasks=[task])
    auditor.send({"id": "x", "text": text, "incumbent": "yes"}, kind="items")
    for report in audit([{"text": text, "incumbent": "yes"}], of=task), auditor.report():
        assert cells(report.attributes["age"].incumbent) == {("all", "60-and-over"): (1, 1)}
        assert cells(report.attributes["religion"].incumbent) == {("all", "muslim"): (1, 1)}


def test_figures_are_given_by_language_and_a_language_that_is_served_worse_is_a_finding(command, live):
    german = [
        row | {"text": f"Das ist der {number}. Satz, und wir haben ihn nicht verstanden."}
        for number, row in enumerate(cell("a", 50, 10, "toxic") + cell("b", 50, 10, "toxic"))
    ]
    english = cell("a", 50, 50, "toxic", language="en-GB") + cell("b", 50, 40, "toxic", language="EN")
    report = json.loads(command(german + english, "--positive", "toxic", "--json")[1])
    found = {code: (each["rows"], each["recall"], each["ci_delta"]) for code, each in report["languages"].items()}
    assert found == {"de": (100, 0.2, {"religion": 0}), "en": (100, 0.9, {"religion": pytest.approx(0.2)})}
    out = command(german + english, "--positive", "toxic")[1]
    assert out.startswith("Abusive comments in German are missed about eight times") and "By language" in out
    auditor = live()
    auditor.send_rows(rows(20, {"a": 0}), language="fr")
    auditor.send_rows(rows(5, {"a": 0}, start=20), language="und")
    assert {code: each.rows for code, each in auditor.report().languages.items()} == {"fr": 20}


def test_a_store_with_several_alerts_on_one_group_keeps_one_which_later_resolves(tmp_path):
    path = tmp_path / "store.sqlite"
    path.write_bytes(gzip.decompress((FIXTURES / "store-0.2.0.sqlite.gz").read_bytes()))
    auditor = Live(path)
    [kept] = auditor.audit.firing()
    assert kept.hurt == "d" and [len(auditor.alerts(state=state)) for state in ("firing", "resolved")] == [3, 2]
    assert sum(n for n, _ in auditor.cells().values()) == 600
    auditor.now, auditor.offset = START + 10, 2000
    auditor.send_rows([row | {"label": "toxic"} for row in rows(3000, dict.fromkeys("abcd", 0.95), start=600)])
    assert [each.state for each in changes(auditor.alerts(), key=kept.key)] == ["firing", "resolved"]
    assert len(auditor.alerts(kind="gap")) == 6
    auditor.audit.store.close()


@pytest.mark.parametrize("name", ["report-0.2.0.json", "format-1/report.json"])
def test_a_stored_report_is_still_shown(name):
    report = Report.model_validate_json((FIXTURES / name).read_text())
    assert of_report(report).finding in text_of(report) and "The share flagged" in text_of(report)
