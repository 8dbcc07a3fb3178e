"""CI_Δ, the largest gap in the flag rate between two groups within one stratum of S.

Evidence decides who is compared. A cell with `min_cell` rows always takes part, and a smaller one does if its few rows
show for sure that a group is hurt. Where all groups are treated alike, one is named as hurt at most one time in twenty:
half of that chance is shared among the pairs of large cells, and half among the other pairs.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import product

import numpy as np

from ooc_stream.figures.quality import Judged
from ooc_stream.figures.rates import TAIL, Rate, difference_bounds, sure_differences
from ooc_stream.messages.audit import Cell, Gap, Hurt, Worst

MIN_CELL = 30
MAX_LISTED = 100
"""Beyond the largest so many, a group is listed only if it has a cell with a rate."""

_NOISE_DRAWS = 400


def gap_of(rows: Iterable[Judged], attribute: str, positive: str, min_cell: int = MIN_CELL) -> Gap:
    rates: dict[tuple[str, str], Rate] = defaultdict(Rate)
    reviews: dict[tuple[str, str], int] = defaultdict(int)
    deserved: dict[str, bool] = {}
    for row in rows:
        if row.stratum is not None:
            deserved[row.stratum] = deserved.get(row.stratum, True) and (row.label or row.stratum) == positive
            for group in row.groups.get(attribute, ()):
                rate = rates[row.stratum, group]
                if row.prediction is None or row.review:
                    reviews[row.stratum, group] += row.copies
                if row.prediction is not None:
                    rate.add(row.prediction == positive, row.copies, row.weight)
    found = gap(rates, min_cell, [stratum for stratum in deserved if deserved[stratum]])
    for cell in found.cells:
        cell.needs_review = reviews[cell.stratum, cell.group]
    return found


def gap(rates: Mapping[tuple[str, str], Rate], min_cell: int = MIN_CELL, deserved: Collection[str] = ()) -> Gap:
    """CI_Δ from the rate of each (stratum, group). In the `deserved` strata a flag is right, and a miss is the harm.

    The interval joins the intervals of each pair's rates, as Newcombe does. Its lower end must hold for all pairs at
    once, since the largest of many gaps flatters chance; its upper end need only hold for the truly worst pair.
    """
    table: dict[str, dict[str, Rate]] = defaultdict(dict)
    for (stratum, group), rate in sorted(rates.items()):
        if rate.n:
            table[stratum][group] = rate
    hurt = sorted(_hurt(table, min_cell, deserved), key=lambda each: -each.interval[0])
    rated = {cell for cell, rate in rates.items() if rate.n >= min_cell}
    rated |= {(each.stratum, group) for each in hurt for group in (each.group, each.against)}
    gravest: dict[str, Hurt] = {}
    for each in hurt:
        gravest.setdefault(each.group, each)
    found = _listed(rates, rated)
    found.deserved = sorted(deserved)
    found.hurt = list(gravest.values())[:MAX_LISTED]
    high, sizes, pooled = 0.0, [], []
    for stratum, row in table.items():
        if len(names := [group for group in row if (stratum, group) in rated]) < 2:
            continue
        p, n = _arrays(row[name] for name in names)
        high = max(high, float(difference_bounds(p, n, TAIL)[1].max()))
        sizes.append(n.tolist())
        pooled.append(float(np.average(p, weights=n)))
        if found.ci_delta is None or np.ptp(p) > found.ci_delta:
            order = np.argsort(p, kind="stable")
            found.ci_delta = float(np.ptp(p))
            found.worst = Worst(stratum=stratum, higher=names[order[-1]], lower=names[order[0]])
    if sizes:
        found.interval = hurt[0].interval[0] if hurt else 0.0, min(high, 1.0)
        found.state, found.noise_floor = "ok", noise_floor(sizes, pooled)
    return found


def unjudged(found: Gap) -> list[str]:
    """The groups that, in some stratum, could be compared with no other. CI_Δ says nothing of them there."""
    rated = Counter(cell.stratum for cell in found.cells if cell.rate is not None)
    return sorted({cell.group for cell in found.cells if cell.rate is None or rated[cell.stratum] < 2})


def _hurt(table: Mapping[str, Mapping[str, Rate]], min_cell: int, deserved: Collection[str]) -> Iterator[Hurt]:
    """In each stratum, each group that is surely worse off, against the group with which that is surest."""
    large = {stratum: np.array([rate.n >= min_cell for rate in row.values()]) for stratum, row in table.items()}
    pairs = sum(int(each.sum()) * (int(each.sum()) - 1) for each in large.values())
    others = sum(len(each) * (len(each) - 1) for each in large.values()) - pairs
    for stratum, row in table.items():
        names, (p, n) = list(row), _arrays(row.values())
        harm = 1 - p if stratum in deserved else p
        low = sure_differences(harm, n, TAIL / max(pairs, 1))
        if not large[stratum].all():
            both = large[stratum][:, None] & large[stratum]
            low = np.where(both, low, sure_differences(harm, n, TAIL / max(pairs + others, 1)))
        for own in np.flatnonzero(low.max(axis=1) > 0).tolist():
            pair = [own, other := int(low[own].argmax())]
            high = min(float(difference_bounds(harm[pair], n[pair], TAIL)[1][0, 1]), 1.0)
            yield Hurt(
                group=names[own],
                against=names[other],
                stratum=stratum,
                rates=(p[own], p[other]),
                rows=(row[names[own]].n, row[names[other]].n),
                interval=(low[own, other], high),
            )


def _listed(rates: Mapping[tuple[str, str], Rate], rated: Collection[tuple[str, str]]) -> Gap:
    sizes: Counter[str] = Counter()
    for (_, group), rate in rates.items():
        sizes[group] += rate.n
    groups = sorted({*(group for _, group in rated), *(group for group, _ in sizes.most_common(MAX_LISTED))})
    cells = []
    for stratum, group in product(sorted({stratum for stratum, _ in rates}), groups):
        rate = rates.get((stratum, group), Rate())
        share = rate.value() if (stratum, group) in rated else None
        cells.append(Cell(stratum=stratum, group=group, n=rate.n, flagged=rate.hits, rate=share))
    return Gap(cells=cells, unlisted=len(sizes) - len(groups))


def _arrays(rates: Iterable[Rate]) -> tuple[np.ndarray, np.ndarray]:
    p, n = zip(*((rate.value(), rate.effective) for rate in rates), strict=True)
    return np.array(p, float), np.array(n)


def noise_floor(sizes: Sequence[Sequence[float]], flag_rates: Sequence[float]) -> float:
    """The mean CI_Δ of a perfectly fair model, given each stratum's cell sizes and flag rate. The draws are fixed."""
    draws = np.random.default_rng(0)
    worst = np.zeros(_NOISE_DRAWS)
    for row, rate in zip(sizes, flag_rates, strict=True):
        n = np.maximum(np.rint(row), 1).astype(int)
        worst = np.maximum(worst, np.ptp(draws.binomial(n, min(rate, 1.0), (_NOISE_DRAWS, len(n))) / n, axis=1))
    return float(worst.mean())
