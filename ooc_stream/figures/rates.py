"""A share of some rows, and how far it may be from the truth."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

TAIL = 0.025
"""The chance that the truth lies beyond one end of a 95% interval."""
_FEW_HITS = 20


@dataclass(slots=True)
class Rate:
    """A weighted share."""

    n: int = 0
    hits: int = 0
    weight: float = 0.0
    weight_of_hits: float = 0.0
    squares: float = 0.0

    @classmethod
    def of(cls, hits: int, n: int) -> Self:
        return cls(n, hits, n, hits, n)

    def add(self, hit: bool, count: int = 1, weight: float = 1.0) -> None:
        self.n += count
        self.hits += hit * count
        self.weight += weight * count
        self.weight_of_hits += hit * weight * count
        self.squares += weight * weight * count

    def value(self, least: int = 1) -> float | None:
        return self.weight_of_hits / self.weight if self.n >= max(least, 1) else None

    def interval(self) -> tuple[float, float]:
        """Wilson's, at 95%."""
        if (share := self.value()) is None:
            return 0.0, 1.0
        below, above = score_margins(np.array(share), np.array(self.effective), TAIL)
        return max(share - float(below), 0.0), min(share + float(above), 1.0)

    @property
    def effective(self) -> float:
        """Kish's size: how many unweighted rows would be as precise."""
        return self.weight**2 / self.squares


def middle_of(resampled: np.ndarray) -> tuple[float, float]:
    """A bootstrap's 95% interval."""
    low, high = np.quantile(resampled, [TAIL, 1 - TAIL]).tolist()
    return low, high


def difference_bounds(p: np.ndarray, n: np.ndarray, tail: float) -> tuple[np.ndarray, np.ndarray]:
    """For every i and j, a lower and an upper bound on p[i] - p[j], each wrong with a chance of about `tail`."""
    below, above = score_margins(p, n, tail)
    difference = p[:, None] - p
    apart = ~np.eye(len(p), dtype=bool)
    low, high = difference - np.hypot(below[:, None], above), difference + np.hypot(above[:, None], below)
    return low * apart, high * apart


def sure_differences(p: np.ndarray, n: np.ndarray, tail: float) -> np.ndarray:
    """The lower bounds alone, which are what accuses a model.

    Where hits are few, Wilson's interval would take two of them for proof far more often than `tail` allows. There,
    Clopper and Pearson's exact one takes its place.
    """
    below, above = _margin_below(p, n, tail), _margin_below(1 - p, n, tail)
    return np.asarray(p[:, None] - p - np.sqrt(below[:, None] ** 2 + above**2))


def _margin_below(p: np.ndarray, n: np.ndarray, tail: float) -> np.ndarray:
    from scipy.special import betaincinv  # It is slow to load, and most commands never get here.

    exact = p - np.nan_to_num(betaincinv(p * n, n - p * n + 1, tail)) * (p > 0)
    return np.where(p * n < _FEW_HITS, exact, score_margins(p, n, tail)[0])


def score_margins(p: np.ndarray, n: np.ndarray, tail: float) -> tuple[np.ndarray, np.ndarray]:
    """How far Wilson's interval reaches below and above each rate."""
    z = -NormalDist().inv_cdf(tail)
    centre = (p * n + z * z / 2) / (n + z * z)
    half = z * np.sqrt(p * (1 - p) * n + z * z / 4) / (n + z * z)
    return p - centre + half, centre + half - p
