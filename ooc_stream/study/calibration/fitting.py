"""The second step of a fit: the strengths that make the groups' flag rates alike, within the promised limits.

The loss is the spread of the flag rates within each attribute and label, plus a steep price for each limit that is
passed: macro-F1, each group's recall, and the user's caps. A flag is a sharp sigmoid here, so that it has a gradient.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit

from ooc_stream.figures.acceptance import Limits
from ooc_stream.policy.rule import Head
from ooc_stream.study.calibration.examples import ALLOW, FEWEST, REMOVE, Examples
from ooc_stream.study.calibration.units import Units, log_odds

CAUTION = 1.65

_SOFTNESS = 0.4
_ROUNDS = 5
"""Each corrects the limits by how far the sigmoids' rates lay from the real ones after the last."""
_HALF_TRUSTED = 30
"""A cell of so many rows counts half as much as a very large one."""
_GAP_PRICE, _F1_PRICE, _LIMIT_PRICE = 20, 200, 300
_SHRINKAGE = 0.1
_INTO_THE_UNKNOWN = 0.75
_LEAST_F1_RANGE = 0.02


def f1_of(caught: Any, flags: Any, positives: Any, rows: Any) -> Any:
    """Macro-F1 from counts, or from arrays of them. They need not be whole, so that a fit can use chances."""
    either = np.maximum(flags + positives, 1e-9)
    return caught / either + (rows - either + caught) / np.maximum(2 * rows - either, 1e-9)


def macro_f1(flags: np.ndarray, positive: np.ndarray) -> tuple[float, np.ndarray]:
    """With its gradient in the flags, which may be shares."""
    caught, either = flags @ positive, flags.sum() + positive.sum()
    passed, neither = len(flags) - either + caught, 2 * len(flags) - either
    slope = positive / either - caught / either**2 - (1 - positive) / neither + passed / neither**2
    return float(f1_of(caught, flags.sum(), positive.sum(), len(flags))), slope


class Fitter:
    """`caution` is how many standard errors are kept clear of each recall limit, so that it holds on other rows."""

    def __init__(self, examples: Examples, units: Units, limits: Limits, caution: float = CAUTION) -> None:
        # Every label taught the units. Rates mean something only on a fair sample.
        unseen, examples = units.unseen[examples.fair], examples.where(examples.fair)
        self._examples, self._units = examples, units
        self._positive, self._plain = examples.positive.astype(float), (examples.today != ALLOW).astype(float)
        self._odds = unseen[:, 0]
        self._levers = np.column_stack([np.ones(len(examples)), expit(unseen[:, 1:]), examples.named])
        # The rates that are watched: each cell's, then the recall and the false flags of all rows.
        rows = np.column_stack([examples.cells, examples.positive, ~examples.positive])
        sizes = rows.sum(0).clip(1)
        self._rates = sparse.csr_array(rows.T / sizes[:, None])
        self._spread = _spread(examples, sizes)
        plain = self._rates @ self._plain
        likely = np.minimum(plain, 1 - limits.most_fall)
        # Both the rows at hand and those to come are samples.
        floor = plain - limits.most_fall + caution * np.sqrt(2 * (likely * (1 - likely)).clip(0) / sizes)
        recalls = np.isin(np.arange(len(sizes)), [*range(len(examples.groups)), len(sizes) - 2]) & (sizes >= FEWEST)
        self._low = np.where(recalls, np.minimum(floor, (1 + plain) / 2), -np.inf)
        self._high = np.full(len(sizes), np.inf)
        if (cap := limits.false_flags) is not None:
            self._high[-1] = cap - 2 * np.sqrt(cap * (1 - cap) / sizes[-1])
        self._most_accurate = self._solve(None)

    def head(self, price: float) -> Head:
        """The fairest that gives up no more than this share of the macro-F1 that the labels could add."""
        levers = self._most_accurate
        if price:
            best = macro_f1(self._flags(self._margins(levers) >= 0), self._positive)[0]
            gain = best - macro_f1(self._plain, self._positive)[0]
            levers = self._solve(best - price * max(gain, _LEAST_F1_RANGE))
        # Where no row lies just under the line, the labels cannot say what belongs there, so most of that is flagged.
        if len(passed := (margins := self._margins(levers))[margins < 0]):
            levers = np.concatenate([[levers[0] - _INTO_THE_UNKNOWN * passed.max()], levers[1:]])
        units, offsets = self._units, dict[str, dict[str, float]]()
        for (attribute, group), offset in zip(self._examples.offset_groups, levers[len(units.units) :], strict=True):
            offsets.setdefault(attribute, {})[group] = offset
        slope, intercept = self._line(self._margins(levers))
        return Head(
            centre=units.centre,
            scale=units.scale,
            units=units.units,
            strengths=levers[1 : len(units.units)].tolist(),
            bias=levers[0],
            offsets=offsets,
            slope=slope,
            intercept=intercept,
            remove_from=self._remove_from(expit(slope * self._margins(levers) + intercept)),
        )

    def _remove_from(self, chances: np.ndarray) -> float | None:
        """Where it is as sure as the plain policy's removals were right, and wrongs no more rows than they did."""
        examples = self._examples
        removed, harmless = examples.today == REMOVE, examples.ruled & ~examples.positive
        if not removed.any():
            return None
        # A policy that removed few rows has shown little.
        right = (examples.positive[removed].sum() + 1) / (removed.sum() + 1)
        spared = np.sort(chances[harmless])[::-1][(removed & harmless).sum() :]
        return float(max(right, np.nextafter(spared[0], 1) if len(spared) else 0))

    def _solve(self, least_f1: float | None) -> np.ndarray:
        """With no `least_f1`, it seeks macro-F1 in place of equal rates."""
        levers = np.zeros(self._levers.shape[1])
        levers[0] = -np.quantile(self._odds, 1 - self._positive.mean())
        for _ in range(_ROUNDS):
            loss = self._loss(self._margins(levers), least_f1)
            levers = minimize(loss, levers, jac=True, method="L-BFGS-B", options={"maxiter": 80, "ftol": 1e-7}).x
        return levers

    def _loss(self, last: np.ndarray, least_f1: float | None) -> Callable[[np.ndarray], tuple[float, np.ndarray]]:
        hard, soft = self._flags(last >= 0), self._flags(expit(last / _SOFTNESS))
        f1_error = macro_f1(hard, self._positive)[0] - macro_f1(soft, self._positive)[0]
        errors = self._rates @ (hard - soft)
        shrinkage = _SHRINKAGE / len(last) * (np.arange(self._levers.shape[1]) > 0) * (10 if least_f1 is None else 1)

        def loss(levers: np.ndarray) -> tuple[float, np.ndarray]:
            flags = self._flags(expit(self._margins(levers) / _SOFTNESS))
            rates, (f1, f1_slope) = self._rates @ flags, macro_f1(flags, self._positive)
            beyond = rates + errors - (rates + errors).clip(self._low, self._high)
            value, by_rate = _LIMIT_PRICE * beyond @ beyond, 2 * _LIMIT_PRICE * beyond
            if least_f1 is None:
                value, by_f1 = value - f1, -1.0
            else:
                short, uneven = max(least_f1 - f1 - f1_error, 0), self._spread @ rates
                value += rates @ uneven + _F1_PRICE * short**2
                by_rate, by_f1 = by_rate + 2 * uneven, -2 * _F1_PRICE * short
            by_margin = (by_rate @ self._rates + by_f1 * f1_slope) * flags * (1 - flags) / _SOFTNESS
            return value + shrinkage @ levers**2, by_margin @ self._levers + 2 * shrinkage * levers

        return loss

    def _margins(self, levers: np.ndarray) -> np.ndarray:
        return np.asarray(self._odds + self._levers @ levers)

    def _flags(self, ruled: np.ndarray) -> np.ndarray:
        return np.where(self._examples.ruled, ruled, self._plain)

    def _line(self, margins: np.ndarray) -> tuple[float, float]:
        read = self._examples.read
        slope, intercept = log_odds(margins[read, None], self._examples.positive[read, None])
        return float(slope[0]), float(intercept[0])


def _spread(examples: Examples, sizes: np.ndarray) -> np.ndarray:
    """The quadratic form that gives the mean squared difference between two cells that should be equal."""
    form, trust = np.zeros((len(sizes), len(sizes))), sizes / (sizes + _HALF_TRUSTED)
    attributes = examples.compared(FEWEST)
    for strata in attributes.values():
        pairs = np.concatenate([np.outer(trust[own], trust[own])[np.triu_indices(len(own), 1)] for own in strata])
        weight = _GAP_PRICE * np.sqrt(pairs.mean()) / pairs.sum() / len(attributes)
        for own in strata:
            form[np.ix_(own, own)] = weight * (
                np.diag(trust[own]) * trust[own].sum() - np.outer(trust[own], trust[own])
            )
    return form
