"""Puts a verdict into another service's categories, for clients that read a score and apply their own threshold.

A score is never below the baseline's, unless that would hide that the item is allowed. A flagged item has the highest
score that any version of it got, since a mean would clear abuse that the model sees for only some groups. One that a
person must decide, or has removed, has at least `review_score` in whatever flagged it.
"""

import re
from collections.abc import Mapping
from functools import lru_cache
from math import inf
from typing import Any, NamedTuple

from ooc_stream.errors import SetupError
from ooc_stream.policy.actions import Policy
from ooc_stream.predictors.labels import SELF_HARM
from ooc_stream.settings.section import suggestion
from ooc_stream.settings.serve import ServeSettings
from ooc_stream.web.api.exchange import Answer

ANY = "*"
"""Stands for every category that the policy counts."""
_JUST_OVER = 1e-4
"""We flag from a threshold up, and a calibration may give just that score. Coral flags only above it."""

# The names are those of Detoxify's models, of /moderations, of the guard models, and common ones of other classifiers.
_TOXIC = "toxic toxicity"
_SEVERE = "severe_toxic severe_toxicity"
_HATE = "identity_hate identity_attack hate hateful hate_speech hate/threatening social_bias"
_INSULT = "insult harassment"
_THREAT = "threat harassment/threatening hate/threatening"
_VIOLENCE = "violence violent violent_crimes"
_SEXUAL = "sexual sexual_explicit sexually_explicit sexual_content sex_related_crimes"

PERSPECTIVE = {
    "TOXICITY": f"{_TOXIC} {ANY}",
    "SEVERE_TOXICITY": _SEVERE,
    "IDENTITY_ATTACK": _HATE,
    "INSULT": _INSULT,
    "PROFANITY": "obscene profanity",
    "THREAT": f"{_THREAT} {_VIOLENCE}",
    "SEXUALLY_EXPLICIT": _SEXUAL,
    "SPAM": "spam",
}
PERSPECTIVE_FROM_BUILT_IN = PERSPECTIVE | {"SEVERE_TOXICITY": "identity_hate threat"}
"""Clients often ask for all of Perspective's six main attributes, so the default model must answer each."""
OPENAI = {
    "harassment": f"{_TOXIC} {_SEVERE} {_INSULT}",
    "harassment/threatening": "threat harassment/threatening",
    "hate": _HATE,
    "hate/threatening": "hate/threatening",
    "illicit": "illicit non_violent_crimes non_violent_illegal_acts dangerous_content",
    "illicit/violent": "illicit/violent indiscriminate_weapons",
    "self-harm": "self-harm",
    "self-harm/instructions": "self-harm/instructions",
    "self-harm/intent": "self-harm/intent self-harm",
    "sexual": _SEXUAL,
    "sexual/minors": "sexual/minors child_sexual_exploitation",
    "violence": f"{_VIOLENCE} threat",
    "violence/graphic": "violence/graphic",
}


class Score(NamedTuple):
    value: float
    flagged: bool


class Translation:
    def __init__(
        self,
        usual: Mapping[str, str],
        own: Mapping[Any, list[str]],
        policy: Policy,
        review_score: float,
        rest: str = "",
        complete: bool = False,
    ) -> None:
        """`rest` takes any flag that none of their categories would show.

        If `complete`, a category that the predictor may score, but did not for this text, gets the overall score.
        """
        table = {theirs: ours.split() for theirs, ours in usual.items()} | dict(own)
        self._table = {theirs: set(map(_plain, ours)) for theirs, ours in table.items()}
        self._zeros = {theirs: Score(0.0, False) for theirs, ours in own.items() if not ours}
        self._policy, self._review_score, self._rest, self._complete = policy, review_score, rest, complete
        self.sources = lru_cache(16)(self._sources)

    def _sources(self, scored: frozenset[str]) -> dict[str, list[str]]:
        """Those of their categories that can be scored from these, and from which."""
        found = {
            theirs: [name for name in (*scored, ANY) if _plain(name) in ours] for theirs, ours in self._table.items()
        }
        return {theirs: ours for theirs, ours in found.items() if ours}

    def scores(self, answer: Answer, scored: frozenset[str]) -> dict[str, Score]:
        """Of those of their categories that were scored."""
        ours = self._our_scores(answer, scored)
        backup = answer.trace.verdict.backup
        unscored = self._complete and (not scored or (backup and backup.role == "language"))
        possible = self.sources(scored) if scored else self._table
        theirs = dict.fromkeys(possible if unscored else (), ours[ANY]) | self._zeros
        for name, sources in self.sources(frozenset(ours)).items():
            values, flags = zip(*(ours[source] for source in sources), strict=True)
            theirs[name] = Score(max(values), any(flags))
        if self._rest and ours[ANY].flagged and not any(score.flagged for score in theirs.values()):
            theirs[self._rest] = ours[ANY]
        return theirs

    def _our_scores(self, answer: Answer, scored: frozenset[str]) -> dict[str, Score]:
        trace, verdict = answer.trace, answer.trace.verdict
        versions, flagged = [verdict.categories], verdict.flagged_categories
        # A calibrated verdict rests on the masked text alone. Its baseline would let the group decide again.
        if not verdict.categories or not verdict.calibration:
            versions.append(verdict.baseline_categories)
            versions += [branch.scores for branch in trace.branches if verdict.action != "allow"]
        if verdict.action == "allow":
            unknown = [] if any(versions) else [dict.fromkeys(scored, 0.0)]
            versions, flagged = [self._policy.agreeing(scores, "allow") for scores in versions + unknown], []
        elif not flagged and (answer.basis == "verdict" or not any(versions)):
            # The predictor gave no usable answer, or none in time, so a person decides about every category.
            flagged = [*scored]
        by_rule = verdict.action == "allow" or (verdict.action == "remove" and answer.basis == "verdict")
        least = 0.0 if by_rule else self._review_score
        found = {}
        for name in set(flagged).union(*versions):
            highest = max(scores.get(name, 0.0) for scores in versions)
            if name in flagged and highest in self._policy.thresholds(name):
                highest = min(1.0, highest + _JUST_OVER)
            found[name] = Score(max(highest, least), True) if name in flagged else Score(highest, False)
        counted = (
            score.value for name, score in found.items() if score.flagged or self._policy.thresholds(name)[0] < inf
        )
        found[ANY] = Score(max([least, *counted]), verdict.action != "allow")
        if verdict.backup:
            found.setdefault(SELF_HARM, Score(verdict.backup.categories[SELF_HARM], False))
        return found


def require_scored(settings: ServeSettings, scored: frozenset[str]) -> None:
    """A misspelt category would be a silent 0."""
    known = {_plain(name) for name in (*scored, ANY)}
    for names in (*settings.perspective.values(), *settings.openai.values()):
        for name in names:
            if _plain(name) not in known:
                raise SetupError(f"[serve] maps {name!r}, which is not scored; {suggestion(name, sorted(scored))}")


def _plain(name: str) -> str:
    return re.sub(r"[\s/_-]", "", name.lower())
