"""From scores by category to an action."""

from collections.abc import Collection, Iterable, Mapping
from math import inf

from ooc_stream.errors import ItemFailed, SetupError
from ooc_stream.messages import Action
from ooc_stream.settings.policy import Thresholds
from ooc_stream.settings.section import suggestion

Scores = Mapping[str, float]

ACTIONS: tuple[Action, ...] = ("allow", "review", "remove")
"""From the mildest to the strictest."""

TOGETHER = "any_harm"
"""The sum of a classifier's harmful classes, where a text is in only one. It acts where each of them would."""

_JUST_UNDER = 0.98


class Policy:
    """Only the categories that it names count, in any letter case. If it names none, all do."""

    def __init__(self, categories: Mapping[str, Thresholds], threshold: float) -> None:
        self._usual = threshold, threshold
        self._named = {
            name.lower(): (own.review or own.remove, own.remove or inf) if own.review or own.remove else self._usual
            for name, own in categories.items()
        }
        flags, removes = zip(*self._named.values() or [self._usual], strict=True)
        self._limits = {TOGETHER: (max(flags), max(removes))} | self._named

    def thresholds(self, category: str) -> tuple[float, float]:
        """From where a category is flagged, and from where it is removed. Either may be out of reach."""
        flag, remove = self._limits.get(category.lower(), (inf, inf)) if self._named else self._usual
        return flag or inf, remove

    def names(self, category: str) -> bool:
        return category in self._named

    def score(self, scores: Scores) -> float:
        """The highest of the categories that count. Raises `ItemFailed` if one has no score, which is not a 0."""
        counted = {name.lower(): score for name, score in scores.items() if self.thresholds(name)[0] < inf}
        if missing := self._named.keys() - counted.keys():
            raise ItemFailed(f"the predictor gave no score for the category {min(missing)!r}, which the policy counts")
        return max(counted.values())

    def flagged(self, scores: Scores) -> list[str]:
        """The categories that reach their lowest threshold."""
        return [name for name, score in scores.items() if score >= self.thresholds(name)[0]]

    def action(self, scores: Scores) -> Action:
        """The strictest that any category reaches."""
        if not (flagged := self.flagged(scores)):
            return "allow"
        return "remove" if any(scores[name] >= self.thresholds(name)[1] for name in flagged) else "review"

    def agreeing(self, scores: Scores, action: Action) -> dict[str, float]:
        """The nearest scores that come to an action which was decided otherwise, for clients that read only scores."""
        moved = dict(scores)
        counted = {name: self.thresholds(name) for name in scores if self.thresholds(name)[0] < inf}
        for name, (flag, remove) in counted.items():
            below = {"allow": _JUST_UNDER * flag, "review": max(_JUST_UNDER * remove, flag), "remove": inf}
            moved[name] = min(scores[name], below[action])
        reach = {name: own[action == "remove"] for name, own in counted.items()}
        if action != "allow":
            leader = max(reach, key=lambda name: (reach[name] < inf, scores[name] / reach[name]))
            moved[leader] = max(moved[leader], min(reach[leader], 1.0))
        return moved


def require_categories(named: Iterable[str], scored: Collection[str], scorer: str) -> None:
    known = [name.lower() for name in scored]
    for name in named:
        if name.lower() not in known:
            raise SetupError(f"[policy] names {name!r}, which {scorer} does not score; {suggestion(name, known)}")
