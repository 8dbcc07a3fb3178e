"""Shiryaev-Roberts e-detectors (Shin, Ramdas and Rinaldo), many at once.

A test holds some wealth at each of a few stakes. Before each bet it is given a little fresh capital; the bet then
multiplies its wealth by a factor whose mean is at most 1 while the test's null holds. A test fires when its wealth
reaches the threshold, and loses it all. So over any set of tests whose nulls hold,

    the mean number of firings <= the capital handed out / the threshold.

The callers keep their side: factors with a mean of at most 1, and one unit of capital for each labelled item.
"""

import math
import zlib
from base64 import b64decode, b64encode
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import PlainSerializer, PlainValidator

RESOLVE_ODDS = 200
"""A firing test resolves once its smallest stake has lost this factor since its peak."""

MARK = 6
"""The length of a mark, which tells the caller where in its stream a block was."""


def _packed(array: np.ndarray) -> tuple[tuple[int, ...], str]:
    return array.shape, b64encode(zlib.compress(array.astype("<f8").tobytes(), 1)).decode()


def _unpacked(packed: Any) -> np.ndarray:
    return np.frombuffer(zlib.decompress(b64decode(packed[1])), "<f8").reshape(packed[0]).copy()


Array = Annotated[np.ndarray, PlainValidator(_unpacked), PlainSerializer(_packed)]
"""Floats that can be saved as JSON."""


class Change(NamedTuple):
    block: int
    test: int
    """Its index among the tests that were bet on."""
    firing: bool
    since: np.ndarray
    """The mark of the block after which the evidence began to rise."""


def no_rows(columns: int) -> Callable[[], np.ndarray]:
    return lambda: np.zeros((0, columns))


_FIRING, _FALL, _RISE = range(3)


@dataclass
class Evidence:
    wealth: Array
    """Its logarithm, by test and stake."""
    state: Array = field(default_factory=no_rows(3))
    since: Array = field(default_factory=no_rows(MARK))

    @property
    def firing(self) -> np.ndarray:
        firing: np.ndarray = self.state[:, _FIRING] > 0
        return firing

    def grow(self, tests: int) -> None:
        if tests == len(self.state):
            return
        more = ((0, tests - len(self.state)), (0, 0))
        self.wealth = np.pad(self.wealth, more, constant_values=-np.inf)
        self.state, self.since = np.pad(self.state, more), np.pad(self.since, more)

    def clear(self, tests: np.ndarray) -> None:
        self.wealth[tests], self.state[tests], self.since[tests] = -np.inf, 0, 0

    def bet(
        self,
        tests: np.ndarray,
        gains: np.ndarray,
        capital: np.ndarray,
        threshold: float,
        mark: Callable[[np.ndarray, np.ndarray], np.ndarray],
    ) -> list[Change]:
        """Runs the tests over some blocks.

        `gains` holds the logarithm of each factor by block, test and stake, with the smallest stake first; `capital`
        is by block and test. `mark(blocks, which)` gives the marks of those blocks for those of the tests.
        """
        changes: list[Change] = []
        blocks = np.arange(len(gains))[:, None]
        which, start = np.arange(len(tests)), np.zeros(len(tests), int)
        # Each pass takes every test up to its next change of state. Mostly there is none, and one pass.
        while len(which):
            own, ahead = tests[which], blocks >= start
            firing, fall, rise = self.state[own].T
            gain = gains[:, which] * ahead[..., None]
            path = np.cumsum(gain, axis=0)
            with np.errstate(divide="ignore"):
                paid = np.log(capital[:, which] * ahead / gains.shape[2])[..., None] - (path - gain)
            paid[0] = np.logaddexp(paid[0], self.wealth[own])
            wealth = path + np.logaddexp.accumulate(paid, axis=0)
            fallen = np.maximum(np.maximum.accumulate(path[..., 0], axis=0), fall) - path[..., 0]
            reached = np.exp(np.clip(wealth, -50, 50)).sum(axis=2) >= threshold
            crossed = np.where(firing > 0, fallen >= math.log(RESOLVE_ODDS), reached) & ahead
            changed = crossed.any(axis=0)
            end, each = np.where(changed, crossed.argmax(axis=0), len(gains) - 1), np.arange(len(which))

            # The change most likely came where a moderate stake was at its lowest.
            moderate = np.where(ahead & (blocks <= end), path[..., 1], np.inf)
            low = moderate.argmin(axis=0)
            lowest = moderate[low, each]
            anew = (lowest <= -rise) & (firing == 0)
            self.since[own[anew]] = mark(low[anew], which[anew])
            self.wealth[own] = wealth[end, each]
            self.state[own, _FALL] = fallen[end, each]
            self.state[own, _RISE] = path[end, each, 1] - np.minimum(lowest, -rise)

            which, end, own, was = which[changed], end[changed], own[changed], firing[changed]
            changes += map(Change, end.tolist(), which.tolist(), (was == 0).tolist(), self.since[own])
            self.clear(own)
            self.state[own, _FIRING], self.since[own] = 1 - was, mark(end, which)
            more = end + 1 < len(gains)
            which, start = which[more], end[more] + 1
        return sorted(changes, key=lambda change: (change.block, not change.firing))
