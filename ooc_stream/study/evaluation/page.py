"""The report of `eval --report`: one HTML file with no script and no outside resource."""

import math
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from ooc_stream.reports.page import POLICY
from ooc_stream.study.evaluation import tables
from ooc_stream.study.evaluation.results import Evaluation
from ooc_stream.text import printable
from ooc_stream.word_diff import word_diff

_LEFT, _RIGHT, _TOP, _BOTTOM = 46, 380, 12, 250
_LINE = 16


class Axis(NamedTuple):
    """Lays the values from `least` to `most` out between two coordinates of a chart."""

    start: int
    end: int
    least: float
    most: float

    def __call__(self, value: float) -> float:
        return round(self.start + (value - self.least) / (self.most - self.least) * (self.end - self.start), 1)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        values = (self.least + (self.most - self.least) * step / 4 for step in range(5))
        return [(self(value), f"{value:.2f}") for value in values]


def filled(package: str, **values: object) -> str:
    """That package's `page.html`."""
    templates = Environment(loader=PackageLoader(package, "."), autoescape=True, undefined=StrictUndefined)
    return templates.get_template("page.html").render(policy=POLICY, **values)


def render(found: Evaluation) -> str:
    return filled(__package__, found=found, tables=tables, chart=_chart, word_diff=word_diff, printable=printable)


def _chart(found: Evaluation, attribute: str) -> dict[str, Any] | None:
    """CI_Δ against macro-F1, or against the flag rate where there are no labels."""
    points = []
    for name, result in found.measured.items():
        gap, across = result.attributes[attribute], result.macro_f1 if found.f1_rows else result.flag_rate
        if gap.ci_delta is not None and across is not None:
            points.append((gap.ci_delta, across, gap.interval, name, bool(result.diagnosis)))
    if not points:
        return None
    top = max(0.2, math.ceil(max(interval[1] for _, _, interval, *_ in points) * 5) / 5)
    least = min(0.8, math.floor(min(across for _, across, *_ in points) * 5) / 5)
    x, y = Axis(_LEFT, _RIGHT, least, 1), Axis(_BOTTOM, _TOP, 0, top)

    # Points often coincide, so their names stand in a column of their own, in the same order.
    marks, line = [], -math.inf
    for number, (value, across, (low, high), name, ours) in enumerate(sorted(points, reverse=True)):
        line = max(line + _LINE, min(y(value), _BOTTOM - _LINE * (len(points) - 1 - number)), _TOP)
        marks.append((name, "ooc" if ours else "plain", x(across), y(value), y(low), y(high), line))
    title = "macro-F1" if found.f1_rows else "flag rate"
    return {"x": x, "y": y, "height": max(_BOTTOM + 36, line + _LINE), "marks": marks, "across": title}
