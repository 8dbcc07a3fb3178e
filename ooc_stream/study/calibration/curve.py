"""The fitted rule's trade-off between fairness and accuracy, and the choice of a point on it.

Every figure is cross-validated: each row is decided by a head for which no step of the fit saw it. The points depend on
the rows and the limits alone, and not on which of them is asked for.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from ooc_stream.figures.acceptance import Limits
from ooc_stream.policy.actions import ACTIONS
from ooc_stream.policy.head import Ruler, sigmoid
from ooc_stream.policy.rule import Head
from ooc_stream.reports.faults import said
from ooc_stream.study.calibration.bands import Margins, best_band
from ooc_stream.study.calibration.capacity import over_budget
from ooc_stream.study.calibration.examples import Examples
from ooc_stream.study.calibration.figures import Assessment, Yardstick
from ooc_stream.study.calibration.fitting import CAUTION, Fitter
from ooc_stream.study.calibration.units import Units, fit_units
from ooc_stream.study.folds import FOLDS

PRICES = (0, 0.2, 0.4, 0.6, 0.8)
"""For each point, the share of the labels' gain in macro-F1 that it may give up for fairness."""
USUAL = 3
"""The number of the point that is taken if it is sound, counting from 1."""

_MORE_CAUTION, _LESS_CAUTION = 3.0, 1.0


@dataclass(frozen=True)
class Point:
    number: int
    caution: float
    actions: np.ndarray
    probability: np.ndarray
    found: Assessment
    faults: list[str]
    """Every reason not to use it."""


class Curve:
    def __init__(
        self, examples: Examples, scores: int, yardstick: Yardstick, limits: Limits, on_fold: Callable[[], None]
    ) -> None:
        """`scores` says how many of the first inputs come from the predictor's scores."""
        self.examples, self._scores, self._yardstick, self._on_fold = examples, scores, yardstick, on_fold
        self._limits = limits
        self._units: dict[int, Units] = {}
        self.points = self._trace(CAUTION)
        if kinds := {fault.kind for fault in self.usual.found.judgement.faults}:
            # The fit stays some way above each limit on recall. If recall still falls, that was not far enough; if
            # anything else goes wrong, staying so far above may have cost too many false flags.
            again = self._trace(_MORE_CAUTION if "recall_falls" in kinds else _LESS_CAUTION)
            self.points = [new if old.faults else old for old, new in zip(self.points, again, strict=True)]

    @property
    def usual(self) -> Point:
        return self.points[USUAL - 1]

    @property
    def best(self) -> Point | None:
        """The surely fairer one nearest to the usual, or else the one with the least gap. None if none is sound."""
        sound = [point for point in self.points if not point.faults]
        if fairer := [point for point in sound if point.found.fairer]:
            return min(fairer, key=lambda point: abs(point.number - USUAL))
        return min(sound, key=lambda point: point.found.figures.gap or 0, default=None)

    def head(self, point: Point) -> Head:
        """Fitted as that point was, but on all rows."""
        fitter = Fitter(self.examples, fit_units(self.examples, self._scores), self._limits, point.caution)
        return self._within_budget(fitter.head(PRICES[point.number - 1]), self.examples)

    def _trace(self, caution: float) -> list[Point]:
        examples = self.examples
        actions, probability = np.tile(examples.today, (len(PRICES), 1)), np.zeros((len(PRICES), len(examples)))
        for fold in range(FOLDS):
            seen = examples.where(examples.fold != fold)
            if fold not in self._units:
                self._units[fold] = fit_units(seen, self._scores)
            fitter = Fitter(seen, self._units[fold], self._limits, caution)
            for at, price in enumerate(PRICES):
                ruler = Ruler(self._within_budget(fitter.head(price), seen))
                for row in np.flatnonzero((examples.fold == fold) & examples.ruled).tolist():
                    ruling = ruler(examples.inputs[row], examples.named_by(row))
                    actions[at, row], probability[at, row] = ACTIONS.index(ruling.action), ruling.probability
            self._on_fold()
        return [self._point(at + 1, caution, actions[at], probability[at]) for at in range(len(PRICES))]

    def _within_budget(self, head: Head, seen: Examples) -> Head:
        """Under a cap on reviews, moves where the head flags and where it removes."""
        if (limits := self._limits).reviews is None or not head.slope:
            return head
        ruler = Ruler(head)
        chance = np.array([ruler(seen.inputs[row], seen.named_by(row)).probability for row in range(len(seen))])
        above = (logit(chance.clip(1e-9, 1 - 1e-9)) - head.intercept) / head.slope
        removable = np.full(len(seen), -np.inf) if head.remove_from is None else above
        margins = Margins(above, removable, removable).keeping(seen.today, ~seen.ruled)
        band = best_band(seen, margins, chance, limits, same_flags=False)
        shift, never = min(band), head.remove_from is None or np.isinf(band.remove)
        moved = {"bias": head.bias - shift, "intercept": head.intercept + head.slope * shift}
        remove_from = None if never else float(sigmoid(head.slope * band.remove + head.intercept))
        return head.model_copy(update=moved | {"remove_from": remove_from})

    def _point(self, number: int, caution: float, actions: np.ndarray, probability: np.ndarray) -> Point:
        found, limits = self._yardstick.assess(actions), self._limits
        faults = [said(fault) for fault in found.judgement.faults]
        if not found.beats_chance:
            faults.insert(0, "its flags agree with the labels no better than chance")
        elif not (found.fairer or found.more_accurate):
            faults.append("it is neither fairer nor more accurate beyond chance")
        if over := over_budget(self.examples, actions, limits):
            faults.append(over)
        return Point(number, caution, actions, probability, found, faults)
