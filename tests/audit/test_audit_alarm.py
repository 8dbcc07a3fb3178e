import math
import random
import re
from itertools import product

import numpy as np
import pytest

from benchmarks.alarm import Setting, our_delays, our_false_alarms
from ooc_stream.audit.alarms.gap_tests import _gains
from tests.audit.streams import audit, changes, rows, split

FAIR, UNFAIR = {"a": 0.2, "b": 0.2}, {"a": 0.6, "b": 0.2}


@pytest.mark.parametrize(("na", "nb"), [(1, 1), (1, 15), (9, 2), (8, 8)])
@pytest.mark.parametrize("limit", [0, 0.05, 0.4])
def test_no_bet_gains_on_average_while_the_gap_is_within_the_limit(na, nb, limit):
    outcomes = np.array(list(product(range(na + 1), range(nb + 1))), float)
    ka, kb = outcomes[:, :1], outcomes[:, 1:]
    ways = np.array([math.comb(na, int(a)) * math.comb(nb, int(b)) for a, b in outcomes])[:, None]
    best = 0
    for centre, pb in product((0.001, 0.2, 0.5, 0.999), np.linspace(0, 1 - limit, 11)):
        factors = np.exp(_gains(0 * ka + na, ka, 0 * kb + nb, kb, np.full(len(ka), centre), np.array([limit])))[:, 0]
        pa = pb + limit
        chances = ways * pa**ka * (1 - pa) ** (na - ka) * pb**kb * (1 - pb) ** (nb - kb)
        best = max(best, (chances * factors).sum(axis=0).max())
    assert 0.99 < best <= 1 + 1e-9


@pytest.mark.parametrize(("base", "others"), [(0.475, 1), (None, 9)])
def test_false_alarms_keep_the_budget_with_the_gap_at_the_tolerance(base, others):
    assert 0 < our_false_alarms(np.random.default_rng(0), 10_000, 1_000_000, base, 0.05, others) <= 100


def test_a_long_fair_stream_with_many_groups_stays_within_the_budget():
    content = rows(100_000, dict.fromkeys("abcdefghijkl", 0.4), toxic=0.3)
    for row, gender in zip(content, random.Random(1).choices("fmx", k=len(content)), strict=True):
        row["groups"]["gender"] = gender
    assert audit(content).alerts == []
    # With no tolerance every pair is at the edge of its null.
    alerts = audit(content, tolerance=0, items_per_false_alarm=2000).alerts
    assert 0 < len(changes(alerts, kind="gap", state="firing")) <= 50


def test_a_gap_fires_once_says_where_and_since_when_and_resolves():
    content = rows(8000, FAIR, toxic=0.3) + rows(2000, UNFAIR, start=8000) + rows(6000, FAIR, start=10_000)
    fired, resolved = audit(content).alerts
    assert (fired.kind, fired.state, fired.attribute) == ("gap", "firing", "religion")
    assert (fired.stratum, fired.group, fired.against) == ("ok", "a", "b")
    assert 7700 < fired.since_row < 8100 < fired.row < 8600
    by_id = {row["id"]: row for row in content[8000 : fired.row]}
    assert [(by_id[each]["prediction"], by_id[each]["groups"]) for each in fired.examples] == [
        ("toxic", {"religion": "a"})
    ] * 8
    assert (resolved.key, resolved.state) == (fired.key, "resolved") and resolved.row > 10_000


def test_missed_abuse_is_told_as_harm_to_the_group_that_it_is_about_with_the_misses_as_examples():
    content = [row | {"label": "toxic"} for row in rows(600, {"a": 0.9, "b": 0.3})]
    [alert] = audit(content).alerts
    assert (alert.group, alert.hurt) == ("a", "b") and alert.summary.startswith("Abuse of “b” is missed")
    shown = [(row["groups"]["religion"], row["prediction"]) for row in content if row["id"] in alert.examples]
    assert shown == [("b", "ok")] * 8


def test_a_firing_alert_has_the_latest_figures_and_examples(live):
    content, auditor = rows(600, {"a": 0.7, "b": 0.1}) + rows(2200, {"a": 0.3, "b": 0.1}, start=600), live()
    auditor.send_rows(content)
    for [alert] in auditor.report().alerts, audit(content).alerts:
        assert [int(share) for share in re.findall(r"(\d+)%", alert.summary)] == pytest.approx([30, 10], abs=5)
        assert all(int(each.removeprefix("item-")) > 2700 for each in alert.examples) and alert.row < 600


def test_an_alert_resolves_after_a_fix_though_a_group_that_it_was_compared_with_has_gone():
    content = rows(1500, {"a": 0.8, "b": 0.1, "c": 0.1}) + rows(4000, FAIR, start=1500)
    assert [alert.state for alert in changes(audit(content).alerts, kind="gap")] == ["firing", "resolved"]


@pytest.mark.parametrize(("cued", "plain", "alerts"), [(0.6, 0.1, []), (0.0, 0.7, ["a"])])
def test_the_alarm_weights_the_audit_sample_as_the_figures_do(cued, plain, alerts):
    # Half of a's sampled rows are cued, and stand for a fifth of its items.
    parts = [(1500, {"a": cued}, 0.4), (1500, {"a": plain}, 0.1), (3000, {"b": 0.2 if cued else 0.35}, 0.1)]
    content = [
        row | {"audit_sample": True, "sample_rate": rate}
        for part, (count, rates, rate) in enumerate(parts)
        for row in rows(count, rates, start=10_000 * part)
    ]
    random.Random(0).shuffle(content)
    assert [alert.group for alert in audit(content, sample_only=True).alerts] == alerts


def test_a_flag_rate_and_a_mix_that_drift_together_raise_no_gap():
    content = []
    for part in range(20):
        rate, shares = ((0.3, (9, 1)), (0.55, (1, 9)))[part % 2]
        content += rows(1000, {"a": rate, "b": rate}, shares=shares, start=1000 * part)
    report = audit(content)
    assert report.attributes["religion"].ci_delta > 0.15
    assert changes(report.alerts, kind="gap") == []


@pytest.mark.parametrize(("rate", "expected"), [(0.6, []), (0.95, ["b"])])
def test_labels_that_come_late_for_one_group_meet_rows_of_their_own_time(live, rate, expected):
    auditor = live()
    content = rows(1500, {"a": 0.1, "b": 0.1}) + rows(1500, {"a": 0.6, "b": rate}, start=1500)
    verdicts, labels = zip(*map(split, content), strict=True)
    late = [label for label in labels if label["groups"]["religion"] == "b"]
    auditor.send(*verdicts, *(label for label in labels if label["groups"]["religion"] == "a"))
    auditor.send(*late)
    assert [alert.group for alert in auditor.alerts(kind="gap")] == expected


def test_a_standing_gap_does_not_hide_drift_and_is_not_drift_itself():
    standing = rows(20_000, {"a": 0.4, "b": 0.2})
    alerts = audit(standing + rows(2000, {"a": 0.8, "b": 0.2}, start=20_000), reference_rows=4000).alerts
    assert [(alert.kind, alert.state, alert.row > 20_000) for alert in alerts] == [
        ("gap", "firing", False),
        ("drift", "firing", True),
    ]


def test_the_reference_may_be_a_period_of_verdict_time():
    days = {1: {"a": 0.9, "b": 0.1}, 2: {"a": 0.3, "b": 0.2}, 3: {"a": 0.7, "b": 0.2}}
    content = [
        row | {"decided_at": f"2026-03-0{day}T12:00:00Z"}
        for day, rates in days.items()
        for row in rows(1500, rates, start=1500 * day)
    ]
    alerts = audit(content, reference_from="2026-03-02", reference_until="2026-03-03").alerts
    assert [alert.at.day for alert in changes(alerts, kind="drift")] == [3]


def test_a_group_that_is_sent_to_review_more_raises_a_health_alert():
    content = rows(3000, FAIR)
    for row in content[::3]:
        if row["groups"]["religion"] == "b":
            row["prediction"] = None
    [alert] = audit(content).alerts
    assert (alert.kind, alert.check, alert.group) == ("health", "review", "b")


@pytest.mark.parametrize(
    ("broken", "checks"), [("ok", {"recall", "flag_rate"}), ("toxic", {"specificity"}), (None, {"decided"})]
)
def test_a_model_that_breaks_alike_for_everyone_raises_health_alerts(broken, checks):
    content = rows(8000, FAIR, toxic=0.3)
    for row in content[3000:4000]:
        row["prediction"] = broken
    alerts = audit(content).alerts
    assert {alert.check for alert in alerts if alert.state == "firing" and 3000 < alert.row < 3600} == checks
    assert sorted(alert.check for alert in alerts if alert.state == "resolved") == sorted(checks)


def test_a_model_that_never_flagged_anything_does_not_pass_as_fair():
    report = audit([row | {"prediction": "ok"} for row in rows(6000, FAIR, toxic=0.5)])
    assert (report.attributes["religion"].ci_delta, [alert.check for alert in report.alerts]) == (0, ["recall"])


def test_a_cell_that_stays_without_data_raises_a_health_alert_until_it_has_some():
    content = rows(1000, FAIR) + rows(1500, {"a": 0.2}, start=1000) + rows(500, FAIR, start=2500)
    assert [(alert.check, alert.group, alert.state) for alert in audit(content).alerts] == [
        ("no_data", "b", "firing"),
        ("no_data", "b", "resolved"),
    ]


def test_a_file_sorted_by_group_says_that_it_cannot_be_compared():
    content = sorted(rows(1200, UNFAIR), key=lambda row: row["groups"]["religion"])
    assert "unmatched" in [alert.check for alert in audit(content).alerts]


@pytest.mark.parametrize("others", [1, 4])
def test_the_time_to_detect_that_a_cell_shows_is_about_the_measured_one(others):
    content = rows(10_000, FAIR, shares=(1, others), toxic=0.5)
    shown = audit(content).attributes["religion"].cells[0].items_to_detect
    measured = our_delays(np.random.default_rng(0), 1_000_000, Setting(0.2, others), 30, 2000)[0.1]
    assert measured / 1.5 < shown < measured * 1.5
