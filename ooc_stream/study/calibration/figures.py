"""What one set of decisions comes to on labelled rows. A review counts as a flag."""

from statistics import fmean

import numpy as np
from pydantic import BaseModel

from ooc_stream.figures.gaps import gap
from ooc_stream.figures.rates import Rate, score_margins
from ooc_stream.study.calibration.examples import Examples
from ooc_stream.study.calibration.fitting import macro_f1

_RESAMPLES = 400


class Share(BaseModel):
    rows: int
    value: float
    interval: tuple[float, float]

    @classmethod
    def of(cls, hits: np.ndarray) -> "Share | None":
        if not len(hits):
            return None
        value = hits.mean()
        below, above = score_margins(np.array(value), np.array(len(hits)), 0.025)
        return cls(rows=len(hits), value=value, interval=(max(value - below, 0), min(value + above, 1)))


class GroupFigures(BaseModel):
    attribute: str
    group: str
    recall: Share | None
    false_flags: Share | None


class AttributeGap(BaseModel):
    ci_delta: float
    interval: tuple[float, float]
    noise_floor: float


class Figures(BaseModel):
    gap: float
    """CI_Δ, as a mean over `attributes`."""
    noise_floor: float
    macro_f1: float
    recall: float
    false_flags: float
    """The share of the harmless rows that are flagged."""
    reviews: float
    removals_right: Share | None
    attributes: dict[str, AttributeGap]
    groups: list[GroupFigures]


def measure(examples: Examples, flagged: np.ndarray, removed: np.ndarray, min_cell: int) -> Figures:
    positive, count = examples.positive, len(examples.groups)
    cells = [flagged[rows] for rows in examples.cells.T]
    attributes = {}
    for attribute, strata in examples.compared(min_cell).items():
        rates = {
            (str(cell // count), examples.groups[cell % count][1]): _rate(cells[cell])
            for cell in np.concatenate(strata)
        }
        attributes[attribute] = AttributeGap.model_validate(gap(rates, min_cell), from_attributes=True)
    return Figures(
        gap=fmean(each.ci_delta for each in attributes.values()),
        noise_floor=fmean(each.noise_floor for each in attributes.values()),
        macro_f1=macro_f1(flagged.astype(float), positive.astype(float))[0],
        recall=flagged[positive].mean(),
        false_flags=flagged[~positive].mean(),
        reviews=(flagged & ~removed).mean(),
        removals_right=Share.of(positive[removed]),
        attributes=attributes,
        groups=[
            GroupFigures(
                attribute=name, group=group, recall=Share.of(cells[at]), false_flags=Share.of(cells[at + count])
            )
            for at, (name, group) in enumerate(examples.groups)
        ],
    )


def _rate(flags: np.ndarray) -> Rate:
    rate, hits = Rate(), int(flags.sum())
    rate.add(True, hits)
    rate.add(False, len(flags) - hits)
    return rate


def gain_interval(examples: Examples, flagged: np.ndarray, min_cell: int) -> tuple[float, float]:
    """How much smaller the mean CI_Δ is than the plain policy's, at 95%, from a paired bootstrap with fixed draws."""
    copies = np.random.default_rng(0).poisson(size=(len(examples), _RESAMPLES)).astype("f4")
    sizes = (examples.cells.T.astype("f4") @ copies).clip(1)
    gaps = []
    for flags in examples.flagged, flagged:
        rates = (examples.cells.T & flags).astype("f4") @ copies / sizes
        compared = examples.compared(min_cell).values()
        gaps.append(np.mean([np.max([np.ptp(rates[own], axis=0) for own in strata], 0) for strata in compared], 0))
    low, high = np.quantile(gaps[0] - gaps[1], [0.025, 0.975])
    return float(low), float(high)
