"""Thresholds alone. All categories move together, so that they keep the order which the policy gave them."""

from collections.abc import Mapping, Sequence
from math import inf, isfinite

import numpy as np
from scipy.special import expit

from ooc_stream.errors import SetupError
from ooc_stream.figures.acceptance import Limits
from ooc_stream.messages import Trace
from ooc_stream.method.recipe import Recipe
from ooc_stream.policy.head import odds_of
from ooc_stream.predictors.labels import SELF_HARM
from ooc_stream.settings.policy import Thresholds
from ooc_stream.study.calibration.bands import Band, Margins, best_band
from ooc_stream.study.calibration.examples import Examples, settled
from ooc_stream.study.calibration.units import log_odds
from ooc_stream.study.folds import FOLDS


class Scale:
    """The rows of a deployment's own run, placed against its thresholds."""

    def __init__(self, examples: Examples, traces: Sequence[Trace], recipe: Recipe, learns: bool) -> None:
        """Unless it `learns` from the labels, it takes the model's scores for chances."""
        self.examples, self._policy, self._learns = examples, recipe.policy, learns
        scored = {frozenset(each.verdict.categories) - {SELF_HARM} for each in traces if not settled(each.verdict)}
        if len(scored) > 1 and not recipe.thresholds:
            raise SetupError("the model does not always score the same categories; name those that count in [policy]")
        self._named = recipe.thresholds or dict.fromkeys(sorted(next(iter(scored), ())), Thresholds())
        self._lines = {name.lower(): self._policy.thresholds(name) for name in self._named if name != SELF_HARM}
        self._lines = {name: own for name, own in self._lines.items() if own[0] < inf}
        if not self._lines:
            raise SetupError("no row was decided by a threshold, so there is none to set; run `ooc-stream check`")
        self._zeros = np.array([[odds_of(line) if line < inf else inf for line in own] for own in self._lines.values()])
        margins = Margins(*np.array([self._margins(trace, recipe) for trace in traces]).T)
        self._score = margins.flag
        self._margins_of = margins.keeping(examples.today, examples.settled)

    def band(self, limits: Limits, same_flags: bool = False, seen: np.ndarray | None = None) -> Band:
        seen = np.ones(len(self.examples), bool) if seen is None else seen
        examples, score, chance = self.examples.where(seen), self._score[seen], self.examples.score[seen]
        if self._learns:
            # A queue picks its items by their scores, which leaves the chance at each score as it was.
            taught = examples.labelled & ~examples.undecided
            slope, intercept = log_odds(score[taught, None], examples.positive[taught, None])
            chance = expit(slope * score + intercept)
        return best_band(examples, self._margins_of.where(seen), chance, limits, same_flags)

    def actions(self, band: Band) -> np.ndarray:
        return self._margins_of.actions(band)

    def unseen(self, limits: Limits, same_flags: bool = False) -> np.ndarray:
        """Each row's action under the thresholds that were chosen without its fold."""
        fold, actions = self.examples.fold, self.examples.today.copy()
        for each in range(FOLDS):
            actions[fold == each] = self.actions(self.band(limits, same_flags, fold != each))[fold == each]
        return actions

    def thresholds(self, band: Band) -> dict[str, Thresholds]:
        found = {}
        for name, own in self._named.items():
            if lines := self._lines.get(name.lower()):
                flag, remove = (_moved(line, shift) for line, shift in zip(lines, band, strict=True))
                own = Thresholds(review=min(flag, remove), remove=remove if remove < inf else None)
            found[name] = own
        return found

    def _margins(self, trace: Trace, recipe: Recipe) -> tuple[float, float, float]:
        verdict = trace.verdict
        seen: list[Mapping[str, float]] = [verdict.categories]
        if recipe.task.contested == "review":
            seen = [verdict.baseline_categories, *(branch.scores for branch in trace.branches)]
        lowered = [{name.lower(): score for name, score in scores.items()} for scores in seen if scores] or [{}]
        odds = odds_of(np.array([[scores.get(name, 0) for name in self._lines] for scores in lowered]))
        flag, remove = (odds[:, :, None] - self._zeros).max(1).T
        return flag.max(), remove.max(), remove.min()


def _moved(line: float, shift: float) -> float:
    """To four digits of its distance from 0 or from 1."""
    if not shift or not isfinite(line + shift):
        return line + shift
    odds = float(odds_of(line)) + shift
    distance = float(f"{expit(-abs(odds)):.4g}")
    return distance if odds < 0 else round(1 - distance, 12)
