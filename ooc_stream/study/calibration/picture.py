"""The trade-off as a picture: bars for a terminal, and a chart in the page of `--report`."""

from ooc_stream.reports.charts import Chart, Mark, scatter
from ooc_stream.reports.page import render
from ooc_stream.reports.tables import Table
from ooc_stream.study.calibration import report as words
from ooc_stream.study.calibration.figures import Figures
from ooc_stream.study.calibration.report import Report

_BAR = 24


def _points(report: Report) -> dict[str, Figures]:
    return {"plain": report.before} | {str(point.number): point.figures for point in report.curve}


def bars(report: Report) -> Table:
    points = _points(report)
    longest = max(0.01, *(max(each.gap, each.false_flags) for each in points.values()))
    rows = [
        [name, *("█" * round(_BAR * value / longest) + f" {value:.2f}" for value in (each.gap, each.false_flags))]
        for name, each in points.items()
    ]
    return Table("The gap and its price", ["point", "mean CI_Δ", "harmless rows flagged"], rows, names=3)


def page(report: Report) -> str:
    """One HTML file, with no script and no outside resource."""
    charts = [_chart(report, "false_flags", "share of harmless rows flagged"), _chart(report, "macro_f1", "macro-F1")]
    return render(__package__, "page.html", report=report, words=words, charts=charts)


def _chart(report: Report, field: str, title: str) -> Chart:
    taken = None if report.faults else str(report.point)
    marks = [
        Mark(name, getattr(each, field), each.gap, None, "baseline" if name == "plain" else "verdicts", name == taken)
        for name, each in _points(report).items()
    ]
    return scatter(title, "mean CI_Δ", marks, report.after.noise_floor, joined=True)
