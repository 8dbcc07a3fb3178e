"""Tests that a rate, such as recall, has fallen below half of what is usual for it."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ooc_stream.audit.alarms.evidence import MARK, Array, Evidence
from ooc_stream.audit.rows import AT, DECIDED, POSITION
from ooc_stream.figures.rates import score_margins

_BLOCK = 16
_FRACTIONS = np.array([0.75, 0.45, 0.1])
"""Of the bound: the rates that the stakes are best at finding."""
_MEMORY = 100_000
"""The usual rate is that of about this many rows."""


class Fall(NamedTuple):
    firing: bool
    position: int
    at: float
    since_position: int
    since: float
    bound: float


@dataclass
class Collapse:
    rows: float = 0.0
    hits: float = 0.0
    waiting: Array = field(default_factory=lambda: np.zeros(0))
    evidence: Evidence = field(default_factory=lambda: Evidence(np.zeros((0, len(_FRACTIONS)))))
    examples: dict[str, list[str]] = field(default_factory=dict)

    def add(
        self, places: np.ndarray, entries: np.ndarray, hits: np.ndarray, floor: float, threshold: float
    ) -> list[Fall]:
        """`hits` go with the `entries` of a batch. A rate under `floor` counts as collapsed even if it always was."""
        ends = places[entries[_BLOCK - 1 - len(self.waiting) :: _BLOCK]]
        hits, whole = np.concatenate([self.waiting, hits]), _BLOCK * len(ends)
        self.waiting = hits[whole:].copy()
        if not whole:
            return []
        k = hits[:whole].reshape(-1, _BLOCK).sum(axis=1)
        n = np.maximum(self.rows + _BLOCK * np.arange(len(k)), 1)
        usual = np.minimum((self.hits + np.cumsum(k) - k) / n, 1)
        bound = np.maximum((usual - score_margins(usual, n, 0.001)[0]) / 2, floor)[:, None]
        kept = min(1.0, _MEMORY / (self.rows + whole))
        self.rows, self.hits = kept * (self.rows + whole), kept * (self.hits + float(k.sum()))

        # The likelihood ratio of a lower rate to the bound; its mean is at most 1 at any rate above the bound.
        miss = np.log1p(-bound * _FRACTIONS) - np.log1p(-bound)
        gains = k[:, None] * np.log(_FRACTIONS) + (_BLOCK - k[:, None]) * miss
        marks = np.column_stack([ends[:, [POSITION, DECIDED]], np.zeros((len(ends), MARK - 2))])
        self.evidence.grow(1)
        capital = _BLOCK * (bound > 0.001)
        changes = self.evidence.bet(np.array([0]), gains[:, None], capital, threshold, lambda t, _: marks[t])
        return [
            Fall(firing, int(ends[t, POSITION]), float(ends[t, AT]), int(since[0]), float(since[1]), float(bound[t, 0]))
            for t, _, firing, since in changes
        ]
