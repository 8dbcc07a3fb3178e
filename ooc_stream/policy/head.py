"""Applies a fitted head. `calibrate` measures with this same code, so its figures are those of the file."""

from collections.abc import Mapping, Sequence

import numpy as np

from ooc_stream.errors import ItemFailed
from ooc_stream.messages import Ruling
from ooc_stream.policy.rule import Head

_SUREST = 1e-6


def sigmoid(values: np.ndarray | float) -> np.ndarray:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * values))


def odds_of(chances: np.ndarray | float) -> np.ndarray:
    """The log-odds, kept finite."""
    chances = np.clip(chances, _SUREST, 1 - _SUREST)
    return np.asarray(np.log(chances / (1 - chances)))


def inputs_of(
    scores: Mapping[str, float], categories: Sequence[str], *more: np.ndarray | list[bool] | None
) -> np.ndarray:
    """Each category's log-odds, then each one's probability, then whatever else is known of the text."""
    if missing := set(categories) - scores.keys():
        raise ItemFailed(f"the predictor gave no score for the category {min(missing)!r}, which the calibration reads")
    chances = np.clip([scores[name] for name in categories], _SUREST, 1 - _SUREST)
    return np.concatenate([odds_of(chances), chances, *(each for each in more if each is not None)], dtype="f4")


class Ruler:
    def __init__(self, head: Head) -> None:
        self._head = head
        self._centre, self._strengths = np.array(head.centre), np.array(head.strengths)
        self._weights = np.array([np.multiply(unit.weights, unit.step) for unit in head.units]) / head.scale
        self._biases = np.array([unit.bias for unit in head.units])

    def __call__(self, inputs: np.ndarray, named: Mapping[str, Sequence[str]]) -> Ruling:
        """`named` holds the groups in the unmasked text, which only a head with offsets looks at."""
        head = self._head
        if inputs.shape != self._centre.shape or not np.isfinite(inputs).all():
            raise ItemFailed("the text's vector is not of the kind that the calibration was fitted on")
        values = self._weights @ (inputs - self._centre) + self._biases
        offset = sum(own.get(group, 0.0) for name, own in head.offsets.items() for group in named.get(name, ()))
        margin = values[0] + head.bias + self._strengths @ sigmoid(values[1:]) + offset
        chance = float(sigmoid(head.slope * margin + head.intercept))
        sure = head.remove_from is not None and chance >= head.remove_from
        return Ruling(
            action="allow" if margin < 0 else "remove" if sure else "review",
            probability=chance,
            flag_from=float(sigmoid(head.intercept)),
            remove_from=head.remove_from,
            by_group=bool(head.offsets),
        )
