"""What a set of actions comes to on the rows that are a fair sample. A review counts as a flag."""

from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

import numpy as np
from pydantic import BaseModel

from ooc_stream.figures.acceptance import Judgement, Limits, Measured, judge, measure
from ooc_stream.figures.rates import Rate, middle_of
from ooc_stream.messages.audit import Cell, Gap
from ooc_stream.policy.actions import ACTIONS
from ooc_stream.policy.task import Task
from ooc_stream.study.calibration.examples import ALLOW, FEWEST, REMOVE, Examples
from ooc_stream.study.calibration.fitting import f1_of

_RESAMPLES = 400

Interval = tuple[float, float]


class Share(BaseModel):
    rows: int
    value: float
    interval: Interval

    @classmethod
    def of(cls, hits: int, rows: int) -> "Share | None":
        return cls(rows=rows, value=hits / rows, interval=Rate.of(hits, rows).interval()) if rows else None


class GroupFigures(BaseModel):
    attribute: str
    group: str
    recall: Share | None
    false_flags: Share | None


class Figures(BaseModel):
    gap: float | None
    """CI_Δ, as a mean over `attributes`. Null if no two groups have enough rows."""
    noise_floor: float | None
    macro_f1: float
    recall: float
    false_flags: float
    """The share of the harmless rows that are flagged."""
    reviews: float
    removals_right: Share | None
    wrongly_removed: int
    attributes: dict[str, Gap]
    groups: list[GroupFigures]


@dataclass(frozen=True)
class Assessment:
    figures: Figures
    judgement: Judgement
    gain: Interval | None
    """How much smaller the mean CI_Δ is than today."""
    fairer: bool
    more_accurate: bool
    beats_chance: bool


class Yardstick:
    """Sets other actions against today's. It takes an action for each row, and looks only at the fair ones."""

    def __init__(self, examples: Examples, task: Task, limits: Limits) -> None:
        self._fair, self._rows, self._task, self.limits = examples.fair, examples.where(examples.fair), task, limits
        self._today = self._measured(examples.today)
        self.today = self._figures(examples.today, self._today)

    def assess(self, actions: np.ndarray) -> Assessment:
        rows, measured = self._rows, self._measured(actions)
        figures, flags, were = self._figures(actions, measured), actions[self._fair] != ALLOW, rows.today != ALLOW
        gain = middle_of(self._gaps(were) - self._gaps(flags)) if rows.compared(self.limits.min_cell) else None
        # Every resample shows some gap, so the bootstrap alone would reward closing one that was only chance.
        was_unfair = any(each.interval[0] > 0 for each in self.today.attributes.values())
        noise = np.sqrt((1 / rows.positive.sum() + 1 / (~rows.positive).sum()) * rows.copies)
        return Assessment(
            figures,
            judge(measured, self._today, self._task.positive, self.limits),
            gain,
            fairer=bool(gain and gain[0] > 0 and was_unfair),
            more_accurate=self._f1_gain(flags, were) > 0 and (not gain or gain[1] >= 0),
            beats_chance=bool(figures.recall - figures.false_flags >= 1.5 * noise),
        )

    def surely_more_accurate(self, actions: np.ndarray, others: np.ndarray) -> bool:
        return self._f1_gain(actions[self._fair] != ALLOW, others[self._fair] != ALLOW) > 0

    def _measured(self, actions: np.ndarray) -> Measured:
        rows, task = self._rows, self._task
        judged = [
            row.judged(None if undecided else task.positive if action else task.negative, ACTIONS[action])
            for row, action, undecided in zip(rows.rows, actions[self._fair].tolist(), rows.undecided, strict=True)
        ]
        return measure(judged, task.positive, self.limits.min_cell)

    def _figures(self, actions: np.ndarray, measured: Measured) -> Figures:
        overall, removed = measured.overall, self._rows.positive[actions[self._fair] == REMOVE]
        gaps = {name: gap for name, gap in measured.gaps.items() if gap.ci_delta is not None}
        groups = []
        for name, gap in measured.gaps.items():
            cells = {(cell.group, cell.stratum == self._task.positive): cell for cell in gap.cells}
            for group in dict.fromkeys(cell.group for cell in gap.cells if cell.n >= FEWEST):
                recall, false_flags = (_share(cells.get((group, positive))) for positive in (True, False))
                groups.append(GroupFigures(attribute=name, group=group, recall=recall, false_flags=false_flags))
        return Figures(
            gap=fmean(gap.ci_delta or 0 for gap in gaps.values()) if gaps else None,
            noise_floor=fmean(gap.noise_floor or 0 for gap in gaps.values()) if gaps else None,
            macro_f1=overall.macro_f1 or 0,
            recall=overall.recall or 0,
            false_flags=overall.false_flag_rate or 0,
            reviews=overall.needs_review_rate or 0,
            removals_right=Share.of(int(removed.sum()), len(removed)),
            wrongly_removed=int((~removed).sum()),
            attributes=gaps,
            groups=groups,
        )

    @cached_property
    def _draws(self) -> np.ndarray:
        """For a paired bootstrap with fixed draws: how often each row is taken. Near-copies are taken together."""
        family = np.unique(self._rows.family, return_inverse=True)[1]
        return np.asarray(np.random.default_rng(0).poisson(size=(family.max() + 1, _RESAMPLES)).astype("f4")[family])

    def _gaps(self, flags: np.ndarray) -> np.ndarray:
        cells, compared = self._rows.cells.T, self._rows.compared(self.limits.min_cell).values()
        rates = (cells & flags).astype("f4") @ self._draws / (cells.astype("f4") @ self._draws).clip(1)
        return np.asarray(np.mean([np.max([np.ptp(rates[own], 0) for own in strata], 0) for strata in compared], 0))

    def _f1_gain(self, flags: np.ndarray, others: np.ndarray) -> float:
        """The least that it may be."""
        positive, draws = self._rows.positive, self._draws
        new, old = (
            f1_of((each & positive) @ draws, each @ draws, positive @ draws, draws.sum(0)) for each in (flags, others)
        )
        return middle_of(new - old)[0]


def _share(cell: Cell | None) -> Share | None:
    return Share.of(cell.flagged, cell.n) if cell else None
