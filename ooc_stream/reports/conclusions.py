"""A report or an alert in three plain parts, for someone who will read no table and may have no terminal."""

from typing import Literal, NamedTuple

from ooc_stream.figures.gaps import unjudged
from ooc_stream.messages.audit import Alert, Finding, Report
from ooc_stream.reports.audit.wording import firing, measured, unmeasured
from ooc_stream.reports.sentences import people
from ooc_stream.reports.words import duration, listed, points, when

Source = Literal["ours", "texts", "predictions"]
"""Whose predictions are audited: our own verdicts, or another model's with or without their texts."""

_OUT_OF_DATE_SECONDS = 900
"""A running auditor reports at least once a minute."""
_NAMED = 12
_BLIND = ("no_data", "unmatched", "stale")
"""The checks on the labels, and not on the model."""

_LABEL_MORE = "Have people label more of a random sample, above all where it names the smaller groups."
_CHECK = "Until this is mended, have a person check the decisions on this group."
_GAP_STEPS: dict[Source, str] = {
    "ours": f"{_CHECK} Ask whoever runs the model to calibrate it (`ooc-stream calibrate`) and to try that out first.",
    "texts": f"{_CHECK} To see whether hiding the group narrows the gap, have `ooc-stream eval` run on labelled texts.",
    "predictions": f"{_CHECK} Send this report to whoever owns the model, and ask which of its inputs cause the gap.",
}
_CHECK_OURS = "Ask whoever runs the model to test it (`ooc-stream check`), and what has changed in it or its prompt."
_CHECK_THEIRS = "Ask whoever runs that classifier whether it works, and whether its model or threshold has changed."
_CHECK_LABELS = "Find out why labels are not coming as they should. The audit is blind there until they do."
_NEXT_STEPS = {
    "drift": "Read the examples, and find out what changed when it began: the model, its prompt, or what people write.",
    "review": "Read why the examples got no answer. The usual cause is the content filter of the model's provider.",
    "unmatched": "Put the rows in time order, or shuffle them.",
} | dict.fromkeys(("no_data", "stale"), _CHECK_LABELS)
_RESTART = "Ask whoever runs the service to start the auditor again. Until then, no alert can be raised."
_COUNTED = "Certain: this is a count, not an estimate."


class Conclusion(NamedTuple):
    """Names from the data are in it as they came, so escape it where it is shown."""

    finding: str
    certainty: str
    next_step: str
    tone: Literal["good", "doubt", "bad"] = "doubt"


def next_step(check: str, predictor: str, source: Source = "ours") -> str:
    if predictor == "incumbent" and source == "ours":
        source = "texts"
    if check == "gap":
        return _GAP_STEPS[source]
    return _NEXT_STEPS.get(check, _CHECK_OURS if source == "ours" else _CHECK_THEIRS)


def of_alert(alert: Alert) -> Conclusion:
    finding = _sentence(alert.summary)
    if alert.state == "resolved":
        return Conclusion(finding, "The alert has ended.", "Verdicts from that time stand until they are judged again.")
    counted = alert.check in _BLIND
    certainty = _COUNTED if counted else "Very sure: the difference is too large and too steady to be chance."
    # Version 0.2.0 stored advice on our own model with an alert about the incumbent.
    stored = "" if alert.predictor == "incumbent" and "calibrate" in alert.next_step else alert.next_step
    return Conclusion(finding, certainty, stored or next_step(alert.check, alert.predictor), "bad")


def of_report(report: Report, now: float | None = None) -> Conclusion:
    """The gravest thing that it shows. It calls a model fair only with the evidence for that, and says to whom.

    `now` is the time for which the report is shown.
    """
    if now and report.at and (age := now - report.at.timestamp()) > _OUT_OF_DATE_SECONDS:
        finding = f"The audit is out of date: the auditor last reported {duration(age)} ago."
        return Conclusion(finding, f"Nothing is known of the time since {when(report.at)}.", _RESTART, "bad")
    if report.state == "stale":
        last = f" Before that: {_sentence(report.findings[0].summary)}" if report.findings else ""
        finding = f"The audit is out of date: labels have stopped coming.{last}"
        return Conclusion(finding, _COUNTED, _CHECK_LABELS, "bad")
    if report.findings:
        return _of_finding(report.findings[0])
    alerts = firing(report.alerts)
    if alerts := [alert for alert in alerts if not (report.doubts and alert.check in _BLIND)]:
        return of_alert(min(alerts, key=lambda alert: alert.kind == "health"))
    if report.doubts:
        said = _of_finding(report.doubts[0])
        return said._replace(next_step=f"{said.next_step} More labels would show the gap's size.", tone="doubt")
    gaps = [gap for each in report.attributes.values() for gap in (each, each.incumbent) if gap and gap.worst]
    if not gaps:
        needs = f"It takes about {report.min_cell} {report.unit} with the same label for each of two groups."
        return Conclusion("It is too early to say whether the model is fair.", needs, _LABEL_MORE)
    tolerance, left = f"{points(report.tolerance)} percentage points", _not_judged(report)
    if (high := max(gap.interval[1] for gap in gaps)) > report.tolerance:
        finding = "No group is surely treated worse than is tolerated, but that is no proof of fairness yet."
        doubt = f"With so few labels, a gap of up to {points(high)} percentage points is possible; {tolerance} are"
        return Conclusion(finding, f"{doubt} tolerated. {left}".strip(), _LABEL_MORE)
    finding = f"The model treats the groups that could be compared alike, to within {tolerance}."
    sure = "There are enough labels to be 95% sure of that."
    if left:
        return Conclusion(f"{finding} {left}", f"{sure} The others may still be treated worse.", _LABEL_MORE)
    return Conclusion(finding, f"{sure} {unmeasured(report)}".strip(), "Nothing needs doing.", "good")


def _of_finding(finding: Finding) -> Conclusion:
    step = finding.next_step or next_step(finding.check, finding.predictor)
    return Conclusion(_sentence(finding.summary), finding.certainty, step, "bad")


def _not_judged(report: Report) -> str:
    gaps = [measured(each) for each in report.attributes.values()]
    names = list(dict.fromkeys(people(group) for gap in gaps for group in unjudged(gap)))
    # A group that is named only in rows with no label has no cell.
    for attribute, gap in zip(report.attributes.values(), gaps, strict=True):
        known = {cell.group for cell in gap.cells}
        names += [people(each.group) for each in attribute.groups if each.group not in known]
    names += ["the rarest groups"] * bool(any(gap.unlisted for gap in gaps) or report.counts.get("untracked"))
    said = f"There are too few labels to judge {listed(names, _NAMED)}." if names else ""
    if len(report.strata) == 1 and (only := next(iter(report.strata.values()))) != report.unit:
        said += f" Only {only} could be judged, since no others are labelled."
    return said.strip()


def _sentence(summary: str) -> str:
    """Version 0.1.0 wrote no capital and no full stop."""
    return f"{summary[:1].upper()}{summary[1:].removesuffix('.')}."
