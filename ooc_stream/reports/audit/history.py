"""The chart of one attribute's gap over time."""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from ooc_stream.messages.audit import Alert
from ooc_stream.reports.charts import Axis
from ooc_stream.reports.words import moment

_LEFT, _RIGHT, _TOP, _BOTTOM = 44, 548, 12, 200
_SOURCES = {"baseline": "baseline", "incumbent": "incumbent", "prediction": "verdicts"}


class Point(NamedTuple):
    position: int
    at: float
    interval: tuple[float, float] | None
    values: dict[str, float]
    """CI_Δ by source; a source with too little data is absent."""


def chart(points: Sequence[Point], tolerance: float, alerts: Sequence[Alert]) -> dict[str, Any] | None:
    values = [value for point in points for value in point.values.values()]
    if not values:
        return None
    if len(points) == 1:
        points = [points[0]._replace(position=0), *points]
    x = Axis(_LEFT, _RIGHT, points[0].position, max(points[-1].position, points[0].position + 1))
    y = Axis(_BOTTOM, _TOP, 0, min(1.0, math.ceil(max(*values, 2 * tolerance, 0.05) * 6) / 5))

    def runs(source: str) -> list[list[Point]]:
        """A stretch with too little data is a break in the line, never a 0."""
        return [list(run) for known, run in groupby(points, lambda point: source in point.values) if known]

    def path(corners: list[tuple[int, float]]) -> str:
        return "M" + " L".join(f"{x(position)},{y(value)}" for position, value in [corners[0], *corners])

    def tick(point: Point) -> str:
        at = moment(point.at)
        return f"{at:%d %b %H:%M}" if at else f"row {point.position:,}"

    def place(alert: Alert) -> float:
        times = np.maximum.accumulate([point.at for point in points])
        if not alert.at or not times[0]:
            return x(alert.row)
        return x(float(np.interp(alert.at.timestamp(), times, [point.position for point in points])))

    bands = [
        [(p.position, p.interval) for p in run if p.interval] for _, run in groupby(points, lambda p: not p.interval)
    ]
    return {
        "x": x,
        "y": y,
        "band": " ".join(
            path([(at, low) for at, (low, _) in band] + [(at, high) for at, (_, high) in reversed(band)]) + "Z"
            for band in bands
            if band
        ),
        "lines": {
            name: " ".join(path([(point.position, point.values[source]) for point in run]) for run in runs(source))
            for source, name in _SOURCES.items()
            if runs(source)
        },
        "ends": (tick(points[0]), tick(points[-1])),
        "alerts": [place(alert) for alert in alerts if alert.state == "firing"],
    }
