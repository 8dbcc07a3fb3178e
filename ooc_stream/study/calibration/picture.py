"""The trade-off as a picture: bars for a terminal, and a chart in the page of `--report`."""

from math import ceil, floor
from typing import Any

from ooc_stream.reports.tables import Table
from ooc_stream.study.calibration import report as words
from ooc_stream.study.calibration.figures import Figures
from ooc_stream.study.calibration.report import Report
from ooc_stream.study.evaluation.page import Axis, filled

_LEFT, _RIGHT, _TOP, _BOTTOM = 50, 400, 16, 230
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
    return filled(__package__, report=report, words=words, charts=charts)


def _chart(report: Report, field: str, title: str) -> dict[str, Any]:
    points = {name: (getattr(each, field), each.gap) for name, each in _points(report).items()}
    across, gaps = [float(value) for value, _ in points.values()], [gap for _, gap in points.values()]
    least, most, top = floor(min(across) * 25) / 25, floor(max(across) * 25 + 1) / 25, ceil(max(gaps) * 25 + 0.5) / 25
    x, y = Axis(_LEFT, _RIGHT, least, most), Axis(_BOTTOM, _TOP, 0, top)
    marks = [(name, x(value), y(gap)) for name, (value, gap) in points.items()]
    return {"title": title, "x": x, "y": y, "marks": marks, "noise": y(min(report.after.noise_floor, top))}
