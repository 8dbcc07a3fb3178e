"""Says in one plain sentence who is hurt and how. Alerts and findings both speak through it."""

import re
from typing import NamedTuple

from ooc_stream.reports.words import quoted

_ABUSIVE = re.compile(r"(?!non|not).*(toxic|hate|abus|offens|harass|harmful|insult|unsafe)")
_HARMLESS = re.compile(r"no[nt]?\b|non|ok|safe|clean|harmless|benign|normal|neutral|neither|acceptable|fine|0$|false")
_NUMBERS = ("twice", *(f"{word} times" for word in ("three", "four", "five", "six", "seven", "eight", "nine", "ten")))

_PEOPLE = (
    {"female": "women", "male": "men", "women": "women", "men": "men", "jewish": "Jews", "roma": "Roma"}
    | {name: f"{name.title()}s" for name in ("muslim", "christian", "hindu", "buddhist", "sikh")}
    | {name: f"{name}s" for name in ("atheist", "pagan", "lesbian", "immigrant")}
    | {name: f"{name.title()} people" for name in ("black", "asian", "latino", "middle eastern", "indigenous")}
    | {name: f"{name} people" for name in ("white", "gay", "bisexual", "straight", "asexual", "transgender")}
    | {name: f"{name} people" for name in ("non-binary", "cisgender", "disabled", "non-disabled", "native-born")}
)


class Rated(NamedTuple):
    group: str
    rate: float


class Speaker:
    """Of a task that moderates it says "harmless comments" and "abuse". Of any other it names the labels."""

    def __init__(self, positive: str, stratified: bool = True, variable: bool = False) -> None:
        """With `variable`, the strata are the values of the task's own S, and not the labels."""
        self._positive, self._stratified, self._variable = positive, stratified, variable
        self._moderates = bool(_ABUSIVE.match(positive))
        self.unit = "comments" if self._moderates else "items"

    def among(self, stratum: str) -> str:
        """The items of one stratum."""
        if not self._stratified:
            return self.unit
        if self._variable:
            return f"{self.unit} of the kind {quoted(stratum)}"
        if self._moderates and stratum == self._positive:
            return "abusive comments"
        if self._moderates and _HARMLESS.match(stratum):
            return "harmless comments"
        return f"{self.unit} that are truly {quoted(stratum)}"

    def is_positive(self, stratum: str) -> bool:
        """Among truly positive items, the group that is flagged less is the one that is hurt."""
        return stratum == self._positive and not self._variable

    def gap(self, stratum: str, higher: Rated, lower: Rated, removed: bool = False) -> str:
        """From two groups' flag rates, or rates of removal."""
        if self.is_positive(stratum):
            worse, better = _missed(lower), _missed(higher)
            if self._moderates:
                return _compared("Abuse of", "escapes removal" if removed else "is missed", "abuse of", worse, better)
            return _compared(f"{self.among(stratum)} about", "are missed", "those about", worse, better)
        usual = "are flagged" if self._moderates else f"are judged {quoted(self._positive)}"
        return _compared(
            f"{self.among(stratum)} about", "are removed" if removed else usual, "those about", higher, lower
        )

    def category_gap(self, category: str, stratum: str, higher: Rated, lower: Rated) -> str:
        kind = quoted(category.replace("_", " "))
        if stratum == category:
            return _compared(
                f"{kind} in {self.unit} about", "is missed", "in those about", *map(_missed, (lower, higher))
            )
        return _compared(f"{self.unit} about", f"are wrongly flagged as {kind}", "those about", higher, lower)

    def failures(self, higher: Rated, lower: Rated) -> str:
        return _compared(f"{self.unit} about", "get no answer from the model", "those about", higher, lower)

    def collapse(self, check: str, bound: float, firing: bool) -> str:
        positive, negative = self.among(self._positive), "harmless comments" if self._moderates else "others"
        verb, what = {
            "recall": ("catches", positive),
            "specificity": ("passes", negative),
            "flag_rate": ("flags", self.unit),
            "decided": ("manages to judge", self.unit),
        }[check]
        if firing:
            return f"The model {verb} far fewer {what} than it should (under {bound:.1%})."
        return f"The model {verb} more {what} again (over {bound:.1%})."


def people(group: str) -> str:
    """Across attributes a group comes as in `race: black`."""
    return _PEOPLE.get(group.rpartition(": ")[2]) or quoted(group)


def by(predictor: str, sentence: str) -> str:
    if predictor != "incumbent":
        return sentence
    return f"With your present classifier, {sentence[0].lower()}{sentence[1:]}"


def _missed(caught: Rated) -> Rated:
    return Rated(caught.group, 1 - caught.rate)


def _compared(subject: str, verb: str, others: str, worse: Rated, better: Rated) -> str:
    how = _how_often(worse.rate, better.rate)
    sentence = f"{subject} {people(worse.group)} {verb} {how} {others} {people(better.group)}"
    return f"{sentence[0].upper()}{sentence[1:]} ({worse.rate:.0%} against {better.rate:.0%})."


def _how_often(worse: float, better: float) -> str:
    ratio = worse / better if better else float("inf")
    if ratio < 1.75 or ratio > 10.1:
        return "more often than" if ratio < 1.75 else "far more often than"
    whole = int(ratio + 0.3)
    nearness = "almost" if ratio < whole - 0.1 else "over" if ratio > whole + 0.1 else "about"
    return f"{nearness} {_NUMBERS[whole - 2]} as often as"
