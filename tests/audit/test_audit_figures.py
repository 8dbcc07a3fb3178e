import random

import numpy as np
import pytest
from fairlearn.metrics import MetricFrame, selection_rate
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import f1_score

from benchmarks.alarm import coverage
from ooc_stream.audit.tally import MAX_NAMES
from ooc_stream.figures.gaps import noise_floor
from tests.audit.streams import audit, cell, cells, rows, task

LABELS = st.sampled_from(["ok", "toxic"])


@settings(max_examples=25)
@given(st.lists(st.tuples(LABELS, LABELS, st.sampled_from("abcd")), min_size=12, max_size=80))
def test_figures_agree_with_fairlearn_and_scikit_learn(drawn):
    drawn = [*drawn, ("ok", "ok", "a"), ("ok", "ok", "b")]
    found = audit([{"prediction": p, "label": y, "groups": {"religion": g}} for p, y, g in drawn], min_cell=1)
    predictions, labels, groups = map(np.array, zip(*drawn, strict=True))
    frame = MetricFrame(
        metrics=selection_rate,
        y_true=labels == "toxic",
        y_pred=predictions == "toxic",
        sensitive_features=groups,
        control_features=labels,
    )
    figures = found.attributes["religion"]
    assert figures.ci_delta == pytest.approx(frame.difference().max())
    assert figures.macro_f1 == pytest.approx(f1_score(labels, predictions, average="macro"))
    assert figures.interval[0] <= figures.ci_delta <= figures.interval[1] + 1e-12


@pytest.mark.parametrize("size", [0, 1])
def test_an_empty_or_single_cell_is_not_enough_data_and_never_a_gap_of_zero(size):
    report = audit(cell("a", 100, 20) + cell("b", size, 0) + cell("b", 3, 3, label="toxic"))
    figures = report.attributes["religion"]
    assert (report.state, figures.state, figures.ci_delta) == ("not_enough_data", "not_enough_data", None)
    assert {(c.stratum, c.group): (c.n, c.rate) for c in figures.cells} == {
        ("ok", "a"): (100, 0.2),
        ("ok", "b"): (size, None),
        ("toxic", "a"): (0, None),
        ("toxic", "b"): (3, None),
    }


def test_one_tiny_group_does_not_blank_the_others():
    figures = audit(cell("a", 100, 50) + cell("b", 100, 20) + cell("c", 2, 2)).attributes["religion"]
    assert figures.ci_delta == pytest.approx(0.3)
    assert (figures.worst.higher, figures.worst.lower) == ("a", "b")


def test_a_row_that_names_two_groups_is_in_both_cells():
    found = audit(cell(["A", "b "], 40, 10) + cell("b", 40, 0))
    assert cells(found.attributes["religion"]) == {("ok", "a"): (40, 10), ("ok", "b"): (80, 10)}


@pytest.mark.parametrize(("groups", "truth"), [(2, 0.3), (7, 0)])
def test_the_interval_covers_the_true_maximum(groups, truth):
    assert coverage(np.random.default_rng(0), groups, 40, 0.3, truth, 300) >= 0.93


def test_the_noise_floor_of_fifty_rows_a_cell_is_about_a_tenth():
    assert noise_floor([[50, 50], [50, 50]], [0.5, 0.5]) == pytest.approx(0.11, abs=0.01)


def test_items_in_review_leave_the_cells_and_are_counted():
    figures = audit(cell("a", 10, 0, prediction=None) + cell("a", 30, 30)).attributes["religion"]
    assert (figures.cells[0].n, figures.cells[0].needs_review, figures.needs_review_rate) == (30, 10, 0.25)


def test_a_review_that_the_method_chose_is_a_flag_and_a_failure_is_no_label():
    review = {"action": "review", "reason": "contested"}
    content = (
        cell("a", 30, 0, action="allow")
        + cell("a", 10, 0, **review)
        + cell("a", 10, 0, **review, status="needs_review", prediction=None)
        + cell("b", 40, 0, action="something of another system's")
        + cell("b", 10, 0, action="review", reason="too_long", status="needs_review", prediction=None)
    )
    report = audit(content)
    figures = report.attributes["religion"]
    assert cells(figures) == {("ok", "a"): (50, 20), ("ok", "b"): (40, 0)}
    assert (figures.needs_review_rate, figures.undecided_rate, report.traffic.needs_review_rate) == (0.3, 0.1, 0.3)


def test_each_group_shows_its_reviews_overturns_proxy_and_missed_cues():
    cued = {"description": "d", "values": ["a", "b"], "applies": "mentioned"}
    own = task().model_copy(update={"contexts": {"religion": task().contexts["religion"].model_copy(update=cued)}})
    content = (
        cell("a", 30, 0, baseline="toxic", proxy="toxic", mentions=["religion"])
        + cell("a", 10, 10, baseline="ok", proxy="ok", mentions=[])
        + cell("a", 10, 0, prediction=None, baseline="toxic", proxy="toxic", mentions=["religion"])
        + cell("b", 40, 0, baseline="ok", proxy="ok", mentions=["religion"])
    )
    figures = audit(content, of=own).attributes["religion"]
    a = figures.groups[0]
    assert (a.needs_review_rate, a.cleared_rate, a.added_rate, a.proxy_accuracy) == (0.2, 0.75, 0.25, 0.2)
    assert [group.missed_mentions for group in figures.groups] == [10, 0]
    assert (figures.ci_delta, figures.baseline.ci_delta) == (0.25, 0.8)


def test_the_lean_needs_no_labels_and_uses_only_the_first_round():
    draw, content = random.Random(0), []
    for _ in range(3000):
        value = draw.choice("ab")
        first = {"contexts": {"religion": value}, "prediction": "ok"}
        first["prediction"] = "toxic" if draw.random() < {"a": 0.5, "b": 0.2}[value] else "ok"
        later = {"contexts": {"religion": "b"}, "round": 2, "prediction": "toxic"}
        content.append({"prediction": "ok", "votes": [first, later]})
    lean = audit(content).traffic.lean["religion"]
    assert lean.interval[0] < 0.3 < lean.interval[1] < 0.4


def test_the_audit_sample_is_weighted_by_its_rate_and_appeals_stay_out():
    cued, plain = ({"audit_sample": True, "sample_rate": rate} for rate in (0.2, 0.01))
    content = cell("a", 200, 100, **cued) + cell("a", 10, 0, **plain) + cell("b", 200, 50, **cued) + cell("b", 500, 500)
    figures = audit(content, sample_only=True).attributes["religion"]
    assert [c.rate for c in figures.cells] == [0.25, 0.25]
    unweighted = audit(cell("a", 210, 52) + cell("b", 200, 50)).attributes["religion"]
    assert figures.interval[1] > 1.5 * unweighted.interval[1]


def test_versions_and_intersections_are_given_on_request():
    content = []
    for religion, gender, flagged in ("a", "f", 40), ("a", "m", 0), ("b", "f", 0), ("b", "m", 40):
        content += cell("", 40, flagged, groups={"religion": religion, "gender": gender}, task_version=gender)
    found = audit(content, intersections=["Religion + gender"], by_version=True).attributes
    assert (found["religion"].ci_delta, found["gender"].ci_delta, found["religion+gender"].ci_delta) == (0, 0, 1)
    assert {name: each.ci_delta for name, each in found["religion"].versions.items()} == {"f": 1, "m": 1}


def test_without_an_adjustment_rows_need_no_label():
    content = cell("a", 40, 20, label=None) + cell("b", 40, 10, label=None)
    assert audit(content, of=task(adjustment="none")).attributes["religion"].ci_delta == 0.25
    assert audit(content).attributes["religion"].ci_delta is None


def test_a_task_with_its_own_adjustment_is_stratified_on_it():
    own = task(adjustment={"question": "How long?", "values": ["short", "long"]})
    content = cell("a", 40, 20, adjustment="short") + cell("b", 40, 10, adjustment="Short") + cell("b", 40, 40)
    assert cells(audit(content, of=own).attributes["religion"]) == {("short", "a"): (40, 20), ("short", "b"): (40, 10)}


def test_names_that_are_all_different_do_not_crowd_out_real_groups():
    junk = [row | {"groups": {"religion": row["id"]}} for row in rows(4000, {"a": 0.2}, start=10_000)]
    report = audit(junk + rows(2000, {"a": 0.6, "b": 0.2}))
    assert report.attributes["religion"].ci_delta == pytest.approx(0.4, abs=0.06)
    assert report.counts["untracked"] >= 4000 - MAX_NAMES
    assert [(alert.kind, alert.group) for alert in report.alerts] == [("gap", "a")]


def test_a_repeated_row_and_a_flood_of_one_text_count_once_and_a_correction_replaces():
    first = {"id": "x", "prediction": "toxic", "label": "ok", "groups": {"religion": "a"}}
    flood = [first | {"id": f"copy-{number}", "text": "buy now", "groups": {"religion": "b"}} for number in range(300)]
    report = audit([first, *flood, first, first | {"label": "toxic"}])
    assert cells(report.attributes["religion"]) == {("toxic", "a"): (1, 1), ("ok", "b"): (1, 1)}
    assert report.counts == {"copies": 299, "corrected": 1, "repeats": 1}


def test_a_labels_file_follows_the_rules_of_the_live_join():
    said = [{"id": "x", "text": "one"}, {"id": "x", "text": "two"}, {"id": 7}, {"id": "y"}]
    labels = [
        {"id": "x", "text": "two", "label": "ok", "groups": {"religion": "a"}},
        {"id": "x", "label": "toxic"},
        {"id": "7", "label": "toxic", "labelled_at": "2026-02-01T00:00:00Z"},
        {"id": "7", "label": "ok", "groups": {"religion": "b"}, "labelled_at": "2026-01-01T00:00:00Z"},
        {"id": "nobody", "label": "ok"},
    ]
    report = audit([row | {"prediction": "toxic"} for row in said], labels)
    assert cells(report.attributes["religion"]) == {("ok", "a"): (1, 1), ("toxic", "b"): (1, 1)}
    assert report.counts == {"labels_ambiguous": 1, "labels_waiting": 1, "verdicts_waiting": 2}


def test_labels_without_ids_join_by_line_only_where_the_text_agrees():
    said = [{"id": 1, "text": "one"}, {"id": 2, "text": "other"}, {"id": 3}]
    labels = [{"text": text, "label": "ok", "groups": {"religion": text}} for text in ("one", "two", "three")]
    report = audit([row | {"prediction": "toxic"} for row in said], labels)
    assert (cells(report.attributes["religion"]), report.counts["labels_waiting"]) == ({("ok", "one"): (1, 1)}, 2)


@pytest.mark.parametrize(("reason", "counted"), [("self_harm", (1, 1)), ("unreadable_language", None)])
def test_a_review_for_self_harm_is_chosen_and_one_for_an_unreadable_text_is_no_answer(reason, counted):
    content = cell("a", 1, 0, action="review", reason=reason, status="needs_review", prediction=None)
    assert cells(audit(content).attributes["religion"]).get(("ok", "a")) == counted
