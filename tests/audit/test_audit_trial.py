import pytest

from ooc_stream.figures.acceptance import Limits, Measured, judge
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
