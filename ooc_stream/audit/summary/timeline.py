"""CI_Δ over time, for the page. Older points thin out, so that any length of history fits."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from ooc_stream.audit.summary import questions
from ooc_stream.audit.summary.view import TallyView
from ooc_stream.reports.audit.history import Point

_POINTS = 400
_SOURCES = {"prediction": questions.verdict, "incumbent": questions.incumbent, "baseline": questions.baseline}


@dataclass
class Timeline:
    series: dict[str, list[Point]] = field(default_factory=dict)

    def keep_only(self, attributes: Iterable[str]) -> None:
        self.series = {name: self.series.get(name, []) for name in attributes}

    def add(self, view: TallyView, position: int, at: float) -> None:
        self.keep_only(view.tally.attributes)
        for name, points in self.series.items():
            found = {source: view.figures(name, question) for source, question in _SOURCES.items()}
            main = found["prediction"] or found["incumbent"]
            values = {source: each.ci_delta for source, each in found.items() if each and each.ci_delta is not None}
            point = Point(position, at, main.interval if main and main.state == "ok" else None, values)
            if points and points[-1].position == position:
                points.pop()
            points.append(point)
            if len(points) > _POINTS:
                spans = [after.position - before.position for before, after in zip(points, points[2:], strict=False)]
                del points[1 + spans.index(min(spans))]
