"""The first step of a fit: from a masked text, the odds that it is positive, and that it lies in each cell.

Each unit is a ridge regression, whose prediction for a row that it has not seen has a closed form. The second step
learns from those predictions, so it meets the units as new texts will, and not as flattered by their own rows.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from ooc_stream.policy.rule import Unit
from ooc_stream.study.calibration.examples import FEWEST, Examples

_PENALTIES = 10 ** np.arange(1, 5.1, 0.5)
_SCORE_EMPHASIS = 4
"""A score says more than one entry of a vector does, so it is shrunk less."""
_MAX_WEIGHTS = 100_000
"""Keeps the file within its limit."""


class Units(NamedTuple):
    centre: list[float]
    scale: list[float]
    units: list[Unit]
    unseen: np.ndarray
    """Each row's value for each unit, had that row been left out."""


def fit_units(examples: Examples, scores: int) -> Units:
    """`scores` says how many of the first inputs come from the predictor's scores."""
    taught = examples.labelled & examples.read
    examples = examples.where(taught)
    sizes, width = examples.cells.sum(0), examples.inputs.shape[1]
    largest = np.argsort(-sizes, kind="stable")[: max(_MAX_WEIGHTS // width - 6, 0)]
    targets = np.column_stack([examples.positive, examples.cells[:, largest[sizes[largest] >= FEWEST]]])
    centre, spread = examples.inputs.mean(0, dtype="f8"), examples.inputs.std(0, dtype="f8")
    varies = spread > 1e-6
    scale = np.where(varies, spread, 1) / np.where(np.arange(width) < scores, _SCORE_EMPHASIS, 1)
    centre, scale = (np.array([float(f"{value:.6g}") for value in each]) for each in (centre, scale))
    standard, weights = ((examples.inputs - centre) / scale)[:, varies], np.zeros((width, targets.shape[1]))
    weights[varies], unseen = _ridge(standard.astype("f4"), targets.astype("f4"))
    slopes, biases = log_odds(unseen, targets)
    weights = weights * slopes
    steps = np.maximum(np.abs(weights).max(0), 1e-12) / 999
    units = [
        Unit(weights=np.rint(column / step).astype(int).tolist(), step=step, bias=bias)
        for column, step, bias in zip(weights.T, steps, biases, strict=True)
    ]
    values = np.tile(biases, (len(taught), 1))
    values[taught] += unseen * slopes
    return Units(centre.tolist(), scale.tolist(), units, values)


def _ridge(inputs: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights, and the leave-one-out predictions, with the penalty that suits each target best."""
    targets = targets - targets.mean(0)
    variances, axes = np.linalg.eigh((inputs.T @ inputs).astype("f8"))
    turned = inputs @ axes.astype("f4")
    squares, moments = turned**2, turned.T @ targets
    least, weights, unseen = np.full(targets.shape[1], np.inf), np.zeros_like(moments), np.zeros_like(targets)
    for penalty in _PENALTIES:
        shrunk = (1 / (variances.clip(0) + penalty)).astype("f4")[:, None]
        errors = (targets - turned @ (moments * shrunk)) / (1 - squares @ shrunk).clip(1e-4)
        better = (loss := (errors**2).mean(0)) < least
        least[better], weights[:, better] = loss[better], (moments * shrunk)[:, better]
        unseen[:, better] = (targets - errors)[:, better]
    return axes @ weights, unseen.astype("f8")


def log_odds(values: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Platt's scaling: for each column, the rising line that turns its values into the log-odds of its target."""
    mean, spread, hits = values.mean(0), values.std(0) + 1e-6, targets.sum(0)
    standard, count = (values - mean) / spread, values.shape[1]
    # Platt's softened targets keep the line finite where the values part the rows perfectly.
    soft = np.where(targets, (hits + 1) / (hits + 2), 1 / (len(values) - hits + 2))
    rate = soft.mean(0)
    weight = 1 / (len(values) * rate * (1 - rate))

    def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
        odds = standard * line[:count] + line[count:]
        misses = (expit(odds) - soft) * weight
        value = (np.logaddexp(0, odds) - soft * odds).sum(0) @ weight
        return value, np.concatenate([(misses * standard).sum(0), misses.sum(0)])

    bounds = [(0, None)] * count + [(None, None)] * count
    start = np.concatenate([np.ones(count), logit(rate)])
    line = minimize(loss, start, jac=True, bounds=bounds, options={"ftol": 1e-6}).x
    return line[:count] / spread, line[count:] - line[:count] * mean / spread
