"""The trade-off between fairness and accuracy, and the choice of a point on it.

Every figure is cross-validated: each row is decided by a head for which neither step of the fit saw it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ooc_stream.policy.head import Ruler
from ooc_stream.policy.rule import Head
from ooc_stream.study.calibration.examples import Examples
from ooc_stream.study.calibration.figures import Figures, gain_interval, measure
from ooc_stream.study.calibration.fitting import CAUTION, Fitter, Limits
from ooc_stream.study.calibration.units import Units, fit_units

FOLDS = 5
PRICES = (0, 0.2, 0.4, 0.6, 0.8)
"""For each point, the share of the labels' gain in macro-F1 that it may give up for fairness."""
USUAL = 3
"""The number of the point that is taken if it is sound, counting from 1."""

_F1_FALL = 0.03
_MORE_CAUTION, _LESS_CAUTION = 3.0, 1.0


@dataclass(frozen=True)
class Point:
    number: int
    caution: float
    flagged: np.ndarray
    removed: np.ndarray
    probability: np.ndarray
    figures: Figures
    gain: tuple[float, float]
    falls: list[str]
    """The groups whose recall falls too far, in words."""
    costs: list[str]
    """Where it flags too much."""
    faults: list[str]
    """Every reason not to use it."""


class Curve:
    def __init__(self, examples: Examples, scores: int, limits: Limits, min_cell: int) -> None:
        self.examples, self.limits, self.min_cell = examples, limits, min_cell
        self.plain = measure(examples, examples.flagged, examples.removed, min_cell)
        self.points: list[Point] = []
        self._scores = scores
        self._units: dict[int, Units] = {}

    def choose(self, wanted: int | None = None, on_fold: Callable[[], None] = lambda: None) -> Point:
        """The wanted point, or else the sound one nearest to the usual. If none is sound, it has faults."""
        self.points = self._trace(CAUTION, on_fold)
        if (first := self.points[(wanted or USUAL) - 1]).falls or first.costs:
            # The room that was kept above the recall limits proved too little, or too dear.
            again = self._trace(_MORE_CAUTION if first.falls else _LESS_CAUTION, on_fold)
            self.points = [new if old.faults else old for old, new in zip(self.points, again, strict=True)]
        first = self.points[(wanted or USUAL) - 1]
        sound = [point for point in ([first] if wanted else self.points) if not point.faults]
        return min(sound, key=lambda point: abs(point.number - USUAL), default=first)

    def head(self, point: Point) -> Head:
        """Fitted as that point was, but on all rows."""
        units = fit_units(self.examples, self._scores)
        return Fitter(self.examples, units, self.limits, point.caution).head(PRICES[point.number - 1])

    def _trace(self, caution: float, on_fold: Callable[[], None]) -> list[Point]:
        examples = self.examples
        flagged, removed = (np.tile(plain, (len(PRICES), 1)) for plain in (examples.flagged, examples.removed))
        probability = np.zeros(flagged.shape)
        for fold in range(FOLDS):
            seen = examples.where(examples.fold != fold)
            if fold not in self._units:
                self._units[fold] = fit_units(seen, self._scores)
            fitter = Fitter(seen, self._units[fold], self.limits, caution)
            for at, price in enumerate(PRICES):
                ruler = Ruler(fitter.head(price))
                for row in np.flatnonzero((examples.fold == fold) & examples.ruled).tolist():
                    ruling = ruler(examples.inputs[row], examples.named_by(row))
                    flagged[at, row], removed[at, row] = ruling.action != "allow", ruling.action == "remove"
                    probability[at, row] = ruling.probability
            on_fold()
        return [self._point(at + 1, caution, flagged[at], removed[at], probability[at]) for at in range(len(PRICES))]

    def _point(
        self, number: int, caution: float, flagged: np.ndarray, removed: np.ndarray, probability: np.ndarray
    ) -> Point:
        figures = measure(self.examples, flagged, removed, self.min_cell)
        gain, falls = gain_interval(self.examples, flagged, self.min_cell), list(self._falls(figures))
        costs = list(self._costs(figures))
        faults = [*self._doubts(figures, gain), *falls, *costs]
        return Point(number, caution, flagged, removed, probability, figures, gain, falls, costs, faults)

    def _falls(self, after: Figures) -> Iterator[str]:
        recalls = [("all rows", self.plain.recall, after.recall)] + [
            (f"{old.group} ({old.attribute})", old.recall.value, new.recall.value)
            for old, new in zip(self.plain.groups, after.groups, strict=True)
            if old.recall and new.recall and old.recall.rows >= self.min_cell
        ]
        for name, was, now in recalls:
            if was - now > self.limits.recall_fall:
                yield f"recall on {name} falls from {was:.2f} to {now:.2f}"

    def _doubts(self, after: Figures, gain: tuple[float, float]) -> Iterator[str]:
        before, positives = self.plain, self.examples.positive.sum()
        # Flags that ignore the text are perfectly fair.
        if after.recall - after.false_flags < 1.5 * np.sqrt(1 / positives + 1 / (len(self.examples) - positives)):
            yield "its flags agree with the labels no better than chance"
        # Every resample shows some gap, so the bootstrap alone would reward closing one that was only chance.
        if gain[0] <= 0 or not any(each.interval[0] > 0 for each in before.attributes.values()):
            yield f"CI_Δ goes from {before.gap:.2f} to {after.gap:.2f}, which is no gain beyond noise"

    def _costs(self, after: Figures) -> Iterator[str]:
        before, limits = self.plain, self.limits
        if before.macro_f1 - after.macro_f1 > _F1_FALL:
            yield f"macro-F1 falls from {before.macro_f1:.2f} to {after.macro_f1:.2f}"
        if limits.false_flags is not None and after.false_flags > limits.false_flags:
            yield f"it flags {after.false_flags:.1%} of the harmless rows, above the cap"
        if limits.reviews is not None and after.reviews > limits.reviews:
            yield f"it sends {after.reviews:.1%} of the rows to review, above the cap"
