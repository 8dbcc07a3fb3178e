import pytest

from ooc_stream.figures.acceptance import Limits, Measured, judge, measure
from ooc_stream.figures.quality import Judged
from ooc_stream.reports.faults import reasons
from tests.audit.streams import audit


def report(caught, wrongly, size=200):
    """Each group's recall, and its share of harmless items flagged."""
    content = [
        {"prediction": "toxic" if number < rate * size else "ok", "label": label, "groups": {"religion": group}}
        for label, rates in (("toxic", caught), ("ok", wrongly))
        for group, rate in zip("ab", rates, strict=True)
        for number in range(size)
    ]
    return Measured.of(audit(content))


@pytest.mark.parametrize(
    ("caught", "wrongly", "result", "reason"),
    [
        ((0.78, 0.78), (0.2, 0.2), "pass", "CI_Δ goes from 0.40 to 0.00"),
        ((0.6, 0.6), (0.1, 0.1), "fail", "recall on items about a falls from 80% to 60%"),
        ((1, 0.4), (0.1, 0.1), "fail", "CI_Δ widens"),
        ((1, 1), (1, 1), "fail", "flags everything"),
    ],
    ids=["fairer", "equally bad", "less fair", "useless"],
)
def test_a_trial_passes_only_if_nobody_is_served_worse(caught, wrongly, result, reason):
    after, before = report(caught, wrongly), report((0.8, 0.4), (0.1, 0.1))
    trial = judge(after, before, "toxic", Limits())
    assert trial.result == result and reason in reasons(trial, after, before)[0]


def test_a_trial_with_few_labels_does_not_pass():
    few = report((0.8, 0.8), (0.2, 0.2), size=5)
    assert judge(few, few, "toxic", Limits()).result == "too_early"


def measured(caught, wrongly, reviews=0, failures=0):
    """Of 100 abusive and 900 harmless rows, which name no group."""
    counts = [("toxic", "toxic", caught), ("ok", "toxic", 100 - caught), ("toxic", "ok", wrongly - reviews)]
    counts += [("ok", "ok", 900 - wrongly - failures), (None, "ok", failures)]
    rows = [Judged(said, label, label, copies=count) for said, label, count in counts]
    return measure([*rows, Judged("toxic", "ok", "ok", copies=reviews, review=True)], "toxic")


@pytest.mark.parametrize(
    ("after", "limits", "kinds"),
    [
        (measured(81, 200), Limits(), []),
        (measured(28, 0), Limits(), ["recall_falls"]),
        (measured(28, 0), Limits(recall_fall=1), []),
        (measured(81, 720), Limits(), ["no_skill", "f1_falls"]),
        (measured(81, 100, failures=200), Limits(), ["undecided", "more_failures"]),
        (measured(81, 200, 50), Limits(reviews=0.01, false_flags=0.2), ["too_many_false_flags", "too_many_reviews"]),
    ],
    ids=["the same", "misses most abuse", "as the user allows", "chance", "fails often", "over the caps"],
)
def test_the_rule_holds_where_no_groups_are_known(after, limits, kinds):
    assert [fault.kind for fault in judge(after, measured(81, 200), "toxic", limits).faults] == kinds
