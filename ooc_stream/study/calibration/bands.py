"""Chooses where a score starts to flag and where it starts to remove, within what a team can do.

It weighs each row by its chance of being abusive, and not by its label. So unlabelled traffic counts too, and a few
dozen abusive rows do not each get a threshold of their own.
"""

from typing import NamedTuple, Self

import numpy as np

from ooc_stream.figures.acceptance import Limits
from ooc_stream.study.calibration.examples import ALLOW, REMOVE, REVIEW, Examples
from ooc_stream.study.calibration.fitting import f1_of

_WRONG_REMOVAL, _MISS = 10.0, 4.0
"""As costs, where a review costs 1. So a text is flagged from a chance of 0.25 up, and removed from 0.9 up."""
_PAID_REVIEW = 0.2
"""What a review costs a team that has said that it has room for it."""
_F1_FALL = 0.015
_STEPS = 80
_SLACK = 1e-6


class Band(NamedTuple):
    """Two shifts in log-odds. Both are 0 for the thresholds that the margins were measured from."""

    flag: float
    remove: float


class Margins(NamedTuple):
    """For each row, how far its score lies above a threshold. With branches, it has several scores.

    An infinite margin keeps a row's action whatever the band.
    """

    flag: np.ndarray
    remove_any: np.ndarray
    remove_all: np.ndarray
    """A row is removed only if all its branches are. Otherwise it is contested, and goes to review."""

    def keeping(self, actions: np.ndarray, fixed: np.ndarray) -> Self:
        kept = (np.where(actions >= least, np.inf, -np.inf) for least in (REVIEW, REMOVE, REMOVE))
        return type(self)(*(np.where(fixed, stays, moves) for stays, moves in zip(kept, self, strict=True)))

    def where(self, chosen: np.ndarray) -> Self:
        return type(self)(*(each[chosen] for each in self))

    def actions(self, band: Band) -> np.ndarray:
        flagged = (self.flag >= band.flag) | (self.remove_any >= band.remove)
        return np.where(self.remove_all >= band.remove, REMOVE, np.where(flagged, REVIEW, ALLOW))


def best_band(examples: Examples, margins: Margins, chance: np.ndarray, limits: Limits, same_flags: bool) -> Band:
    """The cheapest, of those that come nearest to keeping these promises, where an earlier one outranks a later.

    1. The user's caps hold.
    2. No more harmless rows are removed than today.
    3. With `same_flags`, the flags are today's.
    4. Where a removal is more likely wrong than right, only half as many are. A user's limit on recall outranks this.
    5. Recall holds, or falls as little as it can. Were it given up at some point, the folds would land on both sides
       of that point, and their figures would describe no one band.
    6. Macro-F1 holds.
    """
    share = examples.traffic / examples.traffic.sum()
    abusive, harmless, today = share * chance, share * (1 - chance), examples.today
    flags, removes = _steps(margins.flag), np.append(_steps(margins.remove_all), np.inf)
    below, none_removed = margins.flag < flags[:, None], (margins.remove_any < removes[:, None]).T.astype(float)
    removed = margins.remove_all >= removes[:, None]

    def flagged(weights: np.ndarray) -> np.ndarray:
        """For each pair of shifts."""
        return np.asarray(weights.sum() - (below * weights) @ none_removed)

    caught, false_flags, wrongly_removed = flagged(abusive), flagged(harmless), removed @ harmless
    reviews, was_flagged = caught + false_flags - removed @ share, today != ALLOW
    # What the fair sample shows must agree with what the chances lead one to expect.
    known, cleared = ((examples.fair & label) * 1.0 for label in (examples.positive, ~examples.positive))
    f1, was_f1 = (
        f1_of(hits, hits + wrong, abusive.sum(), 1)
        for hits, wrong in ((caught, false_flags), (abusive @ was_flagged, harmless @ was_flagged))
    )
    rows = int(np.count_nonzero(share))

    def wrongs_more(tolerated: np.ndarray) -> np.ndarray:
        return np.asarray((wrongly_removed > harmless @ tolerated + _SLACK) | (removed @ cleared > cleared @ tolerated))

    def lost(weights: np.ndarray) -> np.ndarray:
        fall = (weights @ was_flagged - flagged(weights)) / (weights.sum() or 1)
        return np.asarray((fall - limits.most_fall).clip(0))

    reckless = wrongs_more((today == REMOVE) * np.where(chance < 0.5, 0.5, 1))
    recall_lost = (lost(abusive) + lost(known)).round(6)
    broken = [
        _beyond(reviews, limits.reviews, rows) + _beyond(false_flags / harmless.sum(), limits.false_flags, rows),
        wrongs_more(today == REMOVE),
        (np.abs(caught + false_flags - share @ was_flagged) > _SLACK) & same_flags,
        *((reckless, recall_lost) if limits.recall_fall is None else (recall_lost, reckless)),
        was_f1 - f1 > _F1_FALL,
    ]
    cost = _WRONG_REMOVAL * wrongly_removed - _MISS * caught + (1 if limits.reviews is None else _PAID_REVIEW) * reviews
    moved = np.abs(flags)[:, None] + np.abs(removes).clip(max=100)
    keys = np.broadcast_arrays(moved, cost.round(9), *reversed(broken))
    flag, remove = np.unravel_index(np.lexsort([key.ravel() for key in keys])[0], cost.shape)
    return Band(float(flags[flag]), float(removes[remove]))


def _beyond(shares: np.ndarray, cap: float | None, rows: int) -> np.ndarray:
    """Half a standard error is kept clear, so that other rows are more likely under the cap than over it."""
    if cap is None:
        return np.zeros_like(shares)
    return np.asarray((shares - max(cap - np.sqrt(cap * (1 - cap) / rows) / 2, cap / 2)).round(9).clip(0))


def _steps(margins: np.ndarray) -> np.ndarray:
    """0, and places midway between two rows. They lie closest among the highest rows, where most thresholds fall."""
    values = np.unique(margins[np.isfinite(margins)].round(2))[::-1]
    if len(values) < 2:
        return np.zeros(1)
    ranks = np.concatenate([spread(1, len(values) - 1, _STEPS) for spread in (np.geomspace, np.linspace)])
    lower = np.unique(ranks.round().astype(int))
    return np.array([0, values[0] + 0.01, *(values[lower - 1] + values[lower]) / 2])
