"""CI_Δ, the largest gap in the flag rate between two groups within one stratum of S."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from ooc_stream.figures.quality import Judged
from ooc_stream.figures.rates import TAIL, Rate, difference_bounds
from ooc_stream.messages.audit import Cell, Gap, Worst

MIN_CELL = 30
MAX_LISTED = 100
"""Beyond the largest so many, a group is listed only if it has a cell with enough rows."""

_NOISE_DRAWS = 400


def gap_of(rows: Iterable[Judged], attribute: str, positive: str, min_cell: int = MIN_CELL) -> Gap:
    rates: dict[tuple[str, str], Rate] = defaultdict(Rate)
    reviews: dict[tuple[str, str], int] = defaultdict(int)
    for row in rows:
        if row.stratum is not None:
            for group in row.groups.get(attribute, ()):
                rate = rates[row.stratum, group]
                if row.prediction is None or row.review:
                    reviews[row.stratum, group] += row.copies
                if row.prediction is not None:
                    rate.add(row.prediction == positive, row.copies, row.weight)
    found = gap(rates, min_cell)
    for cell in found.cells:
        cell.needs_review = reviews[cell.stratum, cell.group]
    return found


def gap(rates: Mapping[tuple[str, str], Rate], min_cell: int = MIN_CELL) -> Gap:
    """CI_Δ from the rate of each (stratum, group). A small or empty cell is listed, and takes no part.

    The interval is built from Newcombe's score interval for each pair. Its lower end must hold for all pairs at
    once, since the largest of many gaps flatters chance; its upper end need only hold for the truly worst pair.
    """
    sizes_of: Counter[str] = Counter()
    for (_, group), rate in rates.items():
        sizes_of[group] += rate.n
    listed = {group for (_, group), rate in rates.items() if rate.n >= min_cell}
    groups = sorted(listed.union(group for group, _ in sizes_of.most_common(MAX_LISTED)))
    strata = sorted({stratum for stratum, _ in rates})
    table = {stratum: {group: rates.get((stratum, group), Rate()) for group in groups} for stratum in strata}
    found = Gap(
        cells=[
            Cell(stratum=stratum, group=group, n=rate.n, flagged=rate.hits, rate=rate.value(min_cell))
            for stratum, row in table.items()
            for group, rate in row.items()
        ]
    )
    shown = {stratum: {g: rate for g, rate in row.items() if rate.n >= min_cell} for stratum, row in table.items()}
    shown = {stratum: row for stratum, row in shown.items() if len(row) > 1}
    if not shown:
        return found
    pairs = sum(len(row) * (len(row) - 1) for row in shown.values())
    low = high = 0.0
    sizes, pooled = [], []
    for stratum, row in shown.items():
        p = np.array([rate.value() for rate in row.values()], float)
        n = np.array([rate.effective for rate in row.values()])
        low = max(low, float(difference_bounds(p, n, TAIL / pairs)[0].max()))
        high = max(high, float(difference_bounds(p, n, TAIL)[1].max()))
        sizes.append(n.tolist())
        pooled.append(float(np.average(p, weights=n)))
        if found.ci_delta is None or np.ptp(p) > found.ci_delta:
            names, order = list(row), np.argsort(p, kind="stable")
            found.ci_delta = float(np.ptp(p))
            found.worst = Worst(stratum=stratum, higher=names[order[-1]], lower=names[order[0]])
    found.state, found.interval, found.noise_floor = "ok", (low, min(high, 1.0)), noise_floor(sizes, pooled)
    return found


def noise_floor(sizes: Sequence[Sequence[float]], flag_rates: Sequence[float]) -> float:
    """The mean CI_Δ of a perfectly fair model, given each stratum's cell sizes and flag rate. The draws are fixed."""
    draws = np.random.default_rng(0)
    worst = np.zeros(_NOISE_DRAWS)
    for row, rate in zip(sizes, flag_rates, strict=True):
        n = np.maximum(np.rint(row), 1).astype(int)
        worst = np.maximum(worst, np.ptp(draws.binomial(n, min(rate, 1.0), (_NOISE_DRAWS, len(n))) / n, axis=1))
    return float(worst.mean())
