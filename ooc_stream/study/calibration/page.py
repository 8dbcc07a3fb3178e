"""The page of `calibrate --report`."""

from ooc_stream.reports.charts import Chart, Mark, scatter
from ooc_stream.reports.conclusions import Conclusion
from ooc_stream.reports.page import render
from ooc_stream.study.calibration import sentences, tables
from ooc_stream.study.calibration.report import Report


def page(report: Report, said: Conclusion) -> str:
    values = {"report": report, "said": said, "sentences": sentences, "tables": tables, "chart": _chart(report)}
    return render(__package__, "page.html", **values)


def _chart(report: Report) -> Chart | None:
    """The rule's trade-off."""
    if not (report.curve and (before := report.before) and before.gap is not None):
        return None
    taken, marks = (
        None if report.faults else report.point,
        [Mark("today", before.false_flags, before.gap, kind="baseline")],
    )
    for each in report.curve:
        own = each.figures
        marks.append(Mark(f"point {each.number}", own.false_flags, own.gap or 0, chosen=each.number == taken))
    floor = report.after.noise_floor if report.after else None
    return scatter("share of harmless rows flagged", "mean gap", marks, floor, joined=True)
