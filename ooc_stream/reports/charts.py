"""Where a chart's marks go. The templates only draw them."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

_LEFT, _RIGHT, _TOP, _BOTTOM = 50, 290, 12, 220
_LINE = 16
_STEPS = 4


class Axis(NamedTuple):
    """Lays the values from `least` to `most` out between two coordinates of a chart."""

    start: int
    end: int
    least: float
    most: float

    def __call__(self, value: float) -> float:
        along = min(max((value - self.least) / (self.most - self.least), 0), 1)
        return round(self.start + along * (self.end - self.start), 1)

    @property
    def ticks(self) -> list[tuple[float, float]]:
        """Each with its coordinate and its value."""
        values = (self.least + (self.most - self.least) * step / _STEPS for step in range(_STEPS + 1))
        return [(self(value), value) for value in values]


class Mark(NamedTuple):
    name: str
    x: float
    y: float
    interval: tuple[float, float] | None = None
    """Of `y`."""
    kind: Literal["verdicts", "baseline"] = "verdicts"
    chosen: bool = False


class Chart(NamedTuple):
    title_x: str
    title_y: str
    x: Axis
    y: Axis
    marks: list[tuple[Mark, float]]
    """Each with the height of its name. Marks often coincide, so the names stand in a column of their own."""
    floor: float | None
    joined: list[Mark]


def scatter(
    title_x: str, title_y: str, marks: Sequence[Mark], floor: float | None = None, joined: bool = False
) -> Chart:
    """For values from 0 to 1. `floor` is a dashed level, and `joined` draws a line through the verdicts' marks."""
    across, up = [mark.x for mark in marks], [max(mark.y, *(mark.interval or [0])) for mark in marks]
    least = min(math.floor(min(across) * 25), 24)
    x = Axis(_LEFT, _RIGHT, least / 25, max(math.ceil(max(across) * 25), least + 1) / 25)
    y = Axis(_BOTTOM, _TOP, 0, max(math.ceil(max(*up, floor or 0) * 25), 1) / 25)
    named, line = [], -math.inf
    for place, mark in enumerate(sorted(marks, key=lambda mark: -mark.y)):
        line = max(line + _LINE, min(y(mark.y), _BOTTOM - _LINE * (len(marks) - 1 - place)), _TOP)
        named.append((mark, line))
    return Chart(title_x, title_y, x, y, named, floor, [mark for mark in marks if joined and mark.kind == "verdicts"])
