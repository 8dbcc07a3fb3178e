"""What a team can do, and what a set of actions will ask of it."""

from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel

from ooc_stream.errors import SetupError
from ooc_stream.figures.acceptance import Fault, Limits
from ooc_stream.reports.faults import said
from ooc_stream.reports.words import percent
from ooc_stream.study.calibration.examples import ALLOW, FEWEST, REMOVE, REVIEW, Examples

FIXED_CAUSES = "for signs of self-harm, a language that the model cannot read, or a failure"
_FOR_SPOT_CHECKS, _MOST_SPOT_CHECKS = 0.2, 0.1
"""As a share of the team's work, and of all items."""


class Capacity(NamedTuple):
    reviews: float | None
    """The share of all items that may go to review."""
    spot_check_rate: float
    items_per_day: float | None

    def shared_out(self, decisions_per_day: int, rate_is_set: bool) -> Self:
        """Spot checks come out of the same day's work as reviews. Without them nobody would know how the model does."""
        if not self.items_per_day:
            raise SetupError("--reviews-per-day needs --items-per-day, unless the record holds a whole day of traffic")
        room, rate = decisions_per_day / self.items_per_day, self.spot_check_rate
        if not rate_is_set:
            rate = float(f"{min(_FOR_SPOT_CHECKS * room, _MOST_SPOT_CHECKS):.2g}")
        if rate >= room:
            raise SetupError(
                f"spot checks alone would take {rate * self.items_per_day:,.0f} decisions a day; "
                "lower spot_check_rate under [policy], or take it out so that one is chosen"
            )
        return self._replace(
            reviews=min(room - rate, 1 if self.reviews is None else self.reviews), spot_check_rate=rate
        )


class Forecast(BaseModel):
    """Counts among so many items. Those of abusive and harmless items are null without a fair sample of labels."""

    items: int
    reviews: float
    fixed_reviews: float
    """Those that no calibration can spare, such as a cry for help or a language that the model cannot read."""
    spot_check_rate: float
    spot_checks: float
    removed: float
    caught: float | None
    """Abusive items that are removed or sent to review."""
    missed: float | None
    wrongly_removed: float | None

    @classmethod
    def of(cls, examples: Examples, actions: np.ndarray, items: float, rate: float, measured: bool) -> Self:
        """The traffic says how many items get each action, and the fair sample how many of those are abusive."""
        counts = items * np.bincount(actions, examples.traffic, 3) / examples.traffic.sum()
        weights = np.array([row.weight for row in examples.rows]) * examples.fair
        labelled, abusive = (np.bincount(actions, each, 3) for each in (weights, weights * examples.positive))
        abusive = counts * abusive / labelled.clip(1e-9)

        def known(count: float, *among: int) -> float | None:
            return count if measured and all(labelled[each] or not counts[each] for each in among) else None

        return cls(
            items=round(items),
            reviews=counts[REVIEW],
            fixed_reviews=items * _fixed_reviews(examples, actions),
            spot_check_rate=rate,
            spot_checks=rate * (items - counts[REVIEW]),
            removed=counts[REMOVE],
            caught=known(abusive[REVIEW] + abusive[REMOVE], REVIEW, REMOVE),
            missed=known(abusive[ALLOW], ALLOW),
            wrongly_removed=known(counts[REMOVE] - abusive[REMOVE], REMOVE),
        )


def over_budget(examples: Examples, actions: np.ndarray, limits: Limits) -> str | None:
    """It is the traffic that fills the queue, and so not the labelled rows that tell. Chance is allowed for."""
    if (cap := limits.reviews) is None:
        return None
    share = float(np.average(actions == REVIEW, weights=examples.traffic))
    slack = 2 * np.sqrt(cap * (1 - cap) / np.count_nonzero(examples.traffic))
    return said(Fault("too_many_reviews", cap, share)) if share > cap + slack else None


def catches_nothing(examples: Examples, actions: np.ndarray, limits: Limits) -> str | None:
    """Why such thresholds would turn moderation off. Without labels, that shows in their flagging nothing at all."""
    moved, flagged = ~examples.settled, ~examples.settled & (actions != ALLOW)
    if (examples.positive & moved).sum() >= FEWEST:
        if (flagged & examples.positive).any():
            return None
    elif flagged.any() or (examples.today[moved] == ALLOW).all():
        return None
    causes = ["the model's highest scores go to harmless rows"] * bool(flagged.any())
    if limits.reviews is not None and (fixed := _fixed_reviews(examples, actions)) > limits.reviews / 2:
        causes.append(
            f"{percent(fixed)} of items go to review whatever the thresholds ({FIXED_CAUSES}), "
            f"out of the {percent(limits.reviews)} that you allow"
        )
    return f"no abuse at all would be caught: {', and '.join(causes) or 'your limits leave no room for a flag'}"


def _fixed_reviews(examples: Examples, actions: np.ndarray) -> float:
    return float(np.average(examples.settled & (actions == REVIEW), weights=examples.traffic))
