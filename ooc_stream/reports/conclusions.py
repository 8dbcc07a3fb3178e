"""A report or an alert in three plain parts, for someone who will read no table and may have no terminal."""

from typing import Literal, NamedTuple

from ooc_stream.messages.audit import Alert, Report
from ooc_stream.reports.audit.wording import firing
from ooc_stream.reports.words import duration, points, when

_LABEL_MORE = "Have people label more of the random audit sample, above all where it names the smaller groups."
_CALIBRATE = "ask whoever runs the model to calibrate it (`ooc-stream calibrate`) and to try that out first."
_CHECK_MODEL = "Ask whoever runs the model to test it (`ooc-stream check`), and what has changed in it or its prompt."
_CHECK_LABELS = "Find out why labels are not coming as they should. The audit is blind there until they do."
_NEXT_STEPS = {
    "gap": f"Read the examples. If the verdicts on them are wrong, {_CALIBRATE}",
    "drift": "Read the examples, and find out what changed when it began: the model, its prompt, or what people write.",
    "review": "Read why the examples got no answer. The usual cause is the content filter of the model's provider.",
    "unmatched": "Put the rows in time order, or shuffle them.",
} | dict.fromkeys(("no_data", "stale"), _CHECK_LABELS)
_RESTART = "Ask whoever runs the service to start the auditor again. Until then, no alert can be raised."
_OUT_OF_DATE_SECONDS = 900
"""A running auditor reports at least once a minute."""
_COUNTED = "Certain: this is a count, not an estimate."


class Conclusion(NamedTuple):
    """Names from the data are in it as they came, so escape it where it is shown."""

    finding: str
    certainty: str
    next_step: str
    tone: Literal["good", "doubt", "bad"] = "doubt"


def of_alert(alert: Alert) -> Conclusion:
    finding = _sentence(alert.summary)
    if alert.state == "resolved":
        return Conclusion(finding, "The alert has ended.", "Verdicts from that time stand until they are judged again.")
    counted = alert.check in ("no_data", "unmatched", "stale")
    certainty = _COUNTED if counted else "Very sure: the difference is too large and too steady to be chance."
    return Conclusion(finding, certainty, _NEXT_STEPS.get(alert.check, _CHECK_MODEL), "bad")


def of_report(report: Report, now: float | None = None) -> Conclusion:
    """The gravest thing that it shows. It calls a model fair only with the evidence for that."""
    if now and report.at and (age := now - report.at.timestamp()) > _OUT_OF_DATE_SECONDS:
        finding = f"The audit is out of date: the auditor last reported {duration(age)} ago."
        return Conclusion(finding, f"Nothing is known of the time since {when(report.at)}.", _RESTART, "bad")
    if report.findings:
        first = report.findings[0]
        step = f"To narrow the gap, {_CALIBRATE}" if first.check == "gap" else _CHECK_MODEL
        return Conclusion(_sentence(first.summary), first.certainty, step, "bad")
    if alerts := firing(report.alerts):
        return of_alert(min(alerts, key=lambda alert: alert.kind == "health"))
    measured = [each if each.worst else each.incumbent for each in report.attributes.values()]
    highs = [each.interval[1] for each in measured if each and each.worst]
    if not highs:
        needs = (
            f"To compare two groups takes {report.min_cell} {report.unit} about each that people have labelled alike."
        )
        return Conclusion("It is too early to say whether the model is fair.", needs, _LABEL_MORE)
    tolerance, high = f"{points(report.tolerance)} percentage points", max(highs)
    if high <= report.tolerance:
        finding = f"The model treats the groups that could be compared alike, to within {tolerance}."
        return Conclusion(finding, "There are enough labels to be 95% sure of that.", "Nothing needs doing.", "good")
    doubt = (
        f"With so few labels, a gap of up to {points(high)} percentage points is possible; {tolerance} are tolerated."
    )
    return Conclusion(
        "No group is surely treated worse than another, but that is no proof of fairness yet.", doubt, _LABEL_MORE
    )


def _sentence(summary: str) -> str:
    """Version 0.1.0 wrote no capital and no full stop."""
    return f"{summary[:1].upper()}{summary[1:].removesuffix('.')}."
