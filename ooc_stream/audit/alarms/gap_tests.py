"""Tests, for every ordered pair of groups in one stream of rows, that one's rate exceeds the other's by over a limit.

Rows wait in a pool and are cut into blocks by their verdicts' order, never by when their labels came. So a rate that
drifts for everyone moves both sides of a bet alike. Each row is in one block at most.

Take a block with `na` rows x of one group and `nb` rows y of the other. Its factor is

    product(1 + la * (x - qa)) * product(1 - lb * (y - qb)),  with  la * na = lb * nb = L  and  qa - qb = the limit.

Since 1 + u <= exp(u), its mean is at most exp(L * (mean rate of the x - mean rate of the y - the limit)), which is at
most 1 under the null, at any base rate and any sizes. A row that names both groups only lowers it. The choice of L and
qa affects nothing but speed, so long as it does not look at the block's own outcomes.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ooc_stream.audit.alarms.evidence import Array, Evidence, no_rows
from ooc_stream.audit.rows import AT, DECIDED, NUMBER, POSITION

MAX_WATCHED = 64
STAKES = np.array([0.055, 0.125, 0.27, 0.5])
"""The excess over the limit that each stake is best at finding."""

_ROWS_PER_GROUP = 8
"""The mean in a block. Fewer leave more blocks with one group alone; more delay the alarm."""
_MEMORY = 8
"""The blocks whose rate centres the next bet."""
_PULL = 3.0
"""How far a larger stake moves its centre towards one half."""
_MOST_AT_RISK = 0.8
"""Of a stake's wealth, on one row."""
_RECENT = 256
_LATELY = 400
_POOL = 8192
_REFERENCE_ERRORS = 2

GROUP, HIT, CAPITAL = range(4, 7)
"""The columns of a row in the pool, after those of `Batch.places`."""
SEEN, LAST, BET, BET_HITS, REFERENCE, REFERENCE_HITS = range(6)
"""The columns of `GapTests.totals`."""


class GapChange(NamedTuple):
    """One group has come to be worse off than some other, or no longer is worse off than any."""

    firing: bool
    group: str
    against: str
    position: int
    at: float
    since_position: int
    since: float
    rates: tuple[float, float]


@dataclass
class GapTests:
    groups: list[str] = field(default_factory=list)
    totals: Array = field(default_factory=no_rows(6))
    seen: int = 0
    began: tuple[float, float] = (0, 0)
    """The position and verdict time of the first row."""
    pool: Array = field(default_factory=no_rows(7))
    recent: Array = field(default_factory=no_rows(7))
    """The last rows to arrive, which show how densely verdicts are labelled."""
    last_blocks: Array = field(default_factory=no_rows(2))
    evidence: Evidence = field(default_factory=lambda: Evidence(np.zeros((0, len(STAKES)))))
    examples: dict[str, list[str]] = field(default_factory=dict)
    lately: dict[str, list[int]] = field(default_factory=dict)
    """While a test is firing, the outcomes of each group's last rows since then."""
    lower_is_worse: bool = False

    def admit(self, names: Sequence[str], size: Callable[[str], int]) -> np.ndarray:
        """Each name's index, or -1 if it is not watched. When all places are taken, a larger group takes over one."""
        new = sorted(set(names).difference(self.groups), key=lambda name: (-size(name), name))
        while new and len(self.groups) < MAX_WATCHED and "" not in self.groups:
            self.groups.append(new.pop(0))
            self.totals = np.pad(self.totals, ((0, 1), (0, 0)))
            self.evidence.grow(len(self.groups) ** 2)
        if new:
            everyone = np.arange(len(self.groups))
            firing = self.evidence.firing[_test(everyone[:, None], everyone)]
            free = everyone[~(firing.any(axis=0) | firing.any(axis=1))].tolist()
            sizes = {place: size(self.groups[place]) if self.groups[place] else -1 for place in free}
            for name, place in zip(new, sorted(free, key=sizes.__getitem__), strict=False):
                if size(name) <= 2 * sizes[place] + 1:
                    break
                self.vacate(place)
                self.groups[place] = name
            if len(self.groups) < MAX_WATCHED and "" not in self.groups:
                return self.admit(names, size)
        index = {name: place for place, name in enumerate(self.groups)}
        return np.array([index.get(name, -1) for name in names])

    def vacate(self, place: int) -> None:
        everyone = np.arange(len(self.groups))
        tests = np.concatenate([_test(everyone, np.array(place)), _test(np.array(place), everyone)])
        if not self.evidence.firing[tests].any():
            self.examples.pop(self.groups[place], None)
            self.lately.pop(self.groups[place], None)
            self.groups[place], self.totals[place] = "", 0
            self.pool, self.recent = (rows[rows[:, GROUP] != place] for rows in (self.pool, self.recent))
            self.evidence.clear(tests)

    def better_off(self, group: str) -> list[str]:
        """The groups against which this one's test is firing."""
        tests = self._tests_of(np.array(self.groups.index(group)), np.arange(len(self.groups)))
        return [self.groups[other] for other in np.flatnonzero(self.evidence.firing[tests])]

    def acquit(self, group: str, others: Sequence[str]) -> None:
        """Starts the tests of one group against some others anew."""
        places = np.array([self.groups.index(other) for other in others], int)
        self.evidence.clear(self._tests_of(np.array(self.groups.index(group)), places))

    def pin(self, rows: np.ndarray) -> None:
        """Counts rows of the reference period, which are not bet on."""
        self.totals[:, REFERENCE] += self._by_group(rows)
        self.totals[:, REFERENCE_HITS] += self._by_group(rows, rows[:, HIT])

    def reference_limits(self, tolerance: float, min_cell: int) -> np.ndarray:
        """For each pair, its gap in the reference period, that gap's margin of error and the tolerance together."""
        n, hits = self.totals[:, REFERENCE], self.totals[:, REFERENCE_HITS]
        rate = np.where(n >= min_cell, hits / np.maximum(n, 1), np.nan)
        variance = (hits + 1) * (n - hits + 1) / (n + 2) ** 3
        gap = rate[:, None] - rate + _REFERENCE_ERRORS * np.sqrt(variance[:, None] + variance)
        limits: np.ndarray = np.maximum(gap, 0) + tolerance
        return limits

    def add(self, rows: np.ndarray, limits: float | np.ndarray, threshold: float) -> list[GapChange]:
        """`limits` is one for all pairs, or a matrix with NaN for a pair that is not tested."""
        if not self.seen:
            self.began = float(rows[0, POSITION]), float(rows[0, DECIDED])
        self.totals[:, SEEN] += self._by_group(rows)
        np.maximum.at(self.totals[:, LAST], rows[:, GROUP].astype(int), self.seen + 1.0 + np.arange(len(rows)))
        self.seen += len(rows)
        blocks = self._cut(rows)
        if blocks is None:
            return []
        return self._bet(*blocks, np.broadcast_to(limits, (len(self.groups),) * 2), threshold)

    def note_lately(self, rows: np.ndarray) -> None:
        for group in np.unique(rows[:, GROUP]).astype(int):
            hits = rows[rows[:, GROUP] == group, HIT][-_LATELY:].astype(int).tolist()
            self.lately[self.groups[group]] = [*self.lately.get(self.groups[group], []), *hits][-_LATELY:]

    def forget(self, item: str, numbers: Sequence[int]) -> None:
        self.pool, self.recent = (rows[~np.isin(rows[:, NUMBER], numbers)] for rows in (self.pool, self.recent))
        self.examples = {group: [each for each in ids if each != item] for group, ids in self.examples.items()}

    def _tests_of(self, worse: np.ndarray, better: np.ndarray) -> np.ndarray:
        return _test(better, worse) if self.lower_is_worse else _test(worse, better)

    def _by_group(self, rows: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(rows[:, GROUP].astype(int), weights, len(self.groups))

    def _cut(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray] | None:
        """Takes the blocks that are ready from the pool: their counts and hits by group, capital, and places."""
        sample = np.concatenate([self.recent, rows])
        self.recent = sample[-_RECENT:].copy()
        self.pool = pool = np.concatenate([self.pool, rows])
        size = _ROWS_PER_GROUP * max(2, int(np.count_nonzero(self._by_group(sample))))
        if len(sample) <= min(size, _RECENT - 1):
            return None
        numbers = np.sort(sample[:, NUMBER])
        width = max(1.0, size * float(np.median(numbers[8:] - numbers[:-8])) / 8)
        slots, slot = np.unique(pool[:, NUMBER] // width, return_inverse=True)
        shape = len(slots), len(self.groups)
        cell = slot * shape[1] + pool[:, GROUP].astype(int)
        counts, hits = (np.bincount(cell, w, math.prod(shape)).reshape(shape) for w in (None, pool[:, HIT]))
        ready = (np.count_nonzero(counts, axis=1) > 1) & (counts.sum(axis=1) >= size / 2)
        ready[slot[-1]] = False  # The newest row's block is probably still filling.
        self.pool = pool[~ready[slot]]
        while len(self.pool) > _POOL:
            # Thinned and not cut off, so that a group whose labels come days late still finds neighbours.
            half = len(self.pool) // 2
            self.pool = np.concatenate([self.pool[:half:2], self.pool[half:]])
        if not ready.any():
            return None
        last = np.zeros(len(slots), int)
        np.maximum.at(last, slot, np.arange(len(pool)))
        order = np.flatnonzero(ready)[np.argsort(last[ready])]
        places = pool[last[order], :GROUP]
        places[:, [POSITION, AT]] = pool[np.maximum(last[order], len(pool) - len(rows))][:, [POSITION, AT]]
        return counts[order], hits[order], np.bincount(slot, pool[:, CAPITAL])[order], places

    def _bet(
        self,
        counts: np.ndarray,
        hits: np.ndarray,
        capital: np.ndarray,
        places: np.ndarray,
        limits: np.ndarray,
        threshold: float,
    ) -> list[GapChange]:
        history = np.concatenate([self.last_blocks, np.stack([counts.sum(axis=1), hits.sum(axis=1)], axis=1)])
        self.last_blocks = history[-_MEMORY:].copy()
        sums = np.cumsum(np.concatenate([np.zeros((_MEMORY + 1, 2)), history]), axis=0)
        before = (sums[_MEMORY:-1] - sums[: -_MEMORY - 1])[-len(counts) :]
        n, k = self.totals[:, BET] + np.cumsum(counts, axis=0), self.totals[:, BET_HITS] + np.cumsum(hits, axis=0)
        self.totals[:, BET], self.totals[:, BET_HITS] = n[-1], k[-1]

        present = np.asarray(counts.any(axis=0))
        a, b = np.nonzero(present[:, None] & present & (limits < 1) & ~np.eye(len(present), dtype=bool))
        met = (counts[:, a] > 0) & (counts[:, b] > 0)
        centre = (before[:, 1] + 1) / (before[:, 0] + 2)
        gains = _gains(counts[:, a], hits[:, a], counts[:, b], hits[:, b], centre, limits[a, b])
        shares = met * (capital / np.maximum(met.sum(axis=1), 1))[:, None]

        def mark(t: np.ndarray, pair: np.ndarray) -> np.ndarray:
            x, y = a[pair], b[pair]
            return np.stack([places[t, POSITION], places[t, DECIDED], n[t, x], k[t, x], n[t, y], k[t, y]], axis=-1)

        everyone = np.arange(len(self.groups))
        order = -1 if self.lower_is_worse else 1
        against = self.evidence.firing[self._tests_of(everyone[:, None], everyone)].sum(axis=1)
        changes = []
        for block, pair, firing, since in self.evidence.bet(_test(a, b), gains, shares, threshold, mark):
            x, y = (a[pair], b[pair])[::order]
            against[x] += 1 if firing else -1
            if against[x] == firing:
                na, ka, nb, kb = (mark(np.array(block), np.array(pair)) - since)[2:].tolist()
                start = since if since[0] else self.began
                where = int(places[block, POSITION]), float(places[block, AT]), int(start[0]), float(start[1])
                rates = (ka / max(na, 1), kb / max(nb, 1))[::order]
                changes.append(GapChange(firing, self.groups[x], self.groups[y], *where, rates))
        return changes


def _test(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Numbers the ordered pairs so that a new group only adds to the end."""
    return np.asarray(np.where(a >= b, a * a + b, b * b + b + 1 + a))


def _gains(
    na: np.ndarray, ka: np.ndarray, nb: np.ndarray, kb: np.ndarray, centre: np.ndarray, limit: np.ndarray
) -> np.ndarray:
    """The logarithm of the module's factor, by block, pair and stake. It is 0 where a group is absent."""
    total = np.maximum(na + nb, 1)
    na, ka, nb, kb, share_a, share_b = (each[..., None] for each in (na, ka, nb, kb, na / total, nb / total))
    # A low rate has room for a gap only if the first group rises, and a high one only if the second falls.
    centre = centre[:, None, None]
    centre = centre + (0.5 - centre) * np.minimum(1, _PULL * STAKES * np.where(centre < 0.5, share_a, share_b))
    qa, qb = centre + limit[:, None] * share_b, centre - limit[:, None] * share_a
    worst_loss = np.maximum(np.maximum(share_b * qa, share_a * (1 - qb)), 1e-9)
    scale = np.minimum(STAKES / (centre * (1 - centre)), _MOST_AT_RISK / worst_loss)
    la, lb = scale * share_b, scale * share_a
    gains: np.ndarray = (
        ka * np.log1p(la * (1 - qa))
        + (na - ka) * np.log1p(-la * qa)
        + kb * np.log1p(-lb * (1 - qb))
        + (nb - kb) * np.log1p(lb * qb)
    )
    return gains


def items_to_detect(excess: float, rate: float, own: float, others: float, tests: int, threshold: float) -> int:
    """Roughly the median delay for a gap that is `excess` over the limit, between a cell and the largest beside it.

    `own` and `others` are their shares of the labelled items, and `tests` is how many share the capital.
    """
    variance = 0.25 - max(abs(rate - 0.5) - excess / 2, 0) ** 2  # The gap itself moves the rate towards one half.
    growth = excess**2 / (2 * variance) * own * others / (own + others)
    return round(max(1.0, math.log(threshold * growth * tests * len(STAKES) / 2) - 1) / growth)
