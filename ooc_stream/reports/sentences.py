"""Says in one plain sentence who is hurt and how. Alerts and findings both speak through it."""

import re
from typing import NamedTuple

from ooc_stream.messages.audit import Hurt
from ooc_stream.reports.words import quoted, share, shortened

_ABUSIVE = re.compile(r"(?!non|not).*(toxic|hate|abus|offens|harass|harmful|insult|unsafe)")
_HARMLESS = re.compile(r"no[nt]?\b|non|ok|safe|clean|harmless|benign|normal|neutral|neither|acceptable|fine|0$|false")
_NUMBERS = ("twice", *(f"{word} times" for word in ("three", "four", "five", "six", "seven", "eight", "nine", "ten")))

_PEOPLE = (
    {"female": "women", "male": "men", "women": "women", "men": "men", "jewish": "Jews", "jew": "Jews", "roma": "Roma"}
    | {name: f"{name.title()}s" for name in ("muslim", "christian", "hindu", "buddhist", "sikh")}
    | {name: f"{name}s" for name in ("atheist", "pagan", "lesbian", "immigrant")}
    | {name: f"{name.title()} people" for name in ("black", "asian", "latino", "middle eastern", "indigenous")}
    | {name: f"{name} people" for name in ("white", "gay", "bisexual", "straight", "asexual", "transgender")}
    | {name: f"{name} people" for name in ("non-binary", "cisgender", "disabled", "non-disabled", "native-born")}
)
_LANGUAGES = {
    **{"ar": "Arabic", "de": "German", "en": "English", "es": "Spanish", "fr": "French", "hi": "Hindi"},
    **{"it": "Italian", "nl": "Dutch", "pl": "Polish", "pt": "Portuguese", "zh": "Chinese"},
    **{"id": "Indonesian", "ja": "Japanese", "ko": "Korean", "ru": "Russian", "tr": "Turkish", "uk": "Ukrainian"},
}


class Rated(NamedTuple):
    group: str
    rate: float
    """The share flagged."""


class Speaker:
    """Of a task that moderates it says "harmless comments" and "abuse". Of any other it names the attribute."""

    def __init__(self, positive: str, stratified: bool = True, variable: bool = False) -> None:
        """With `variable`, the strata are the values of the task's own S, and not the labels."""
        self._positive, self._stratified, self._variable = positive, stratified, variable
        self._moderates = bool(_ABUSIVE.match(positive))
        self.unit = "comments" if self._moderates else "cases"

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
        return f"{self.unit} whose true label is {quoted(stratum)}"

    def is_positive(self, stratum: str) -> bool:
        """Among truly positive items, the group that is flagged less is the one that is hurt."""
        return stratum == self._positive and not self._variable

    def hurt(self, attribute: str, hurt: Hurt, removed: bool = False) -> str:
        """With no attribute, each group comes as in `race: black`."""
        said = self.gap(attribute, hurt.stratum, *_pair(hurt), hurt.rates[0] < hurt.rates[1], removed)
        return said + " That counts removals alone, where the other figures count reviews too." * removed

    def gap(
        self,
        attribute: str,
        stratum: str,
        worse: Rated,
        better: Rated,
        missed: bool,
        removed: bool = False,
        rows: str = "",
    ) -> str:
        """`missed` is for rows that deserve a flag. `rows` says where the figures are from, if not from all."""
        one, other = (self._about(attribute, each.group) for each in (worse, better))
        judged = self._stratified and not self._variable
        rates = (1 - worse.rate, 1 - better.rate) if missed else (worse.rate, better.rate)
        if missed and self._moderates:
            one, other = (f"abuse of {people(each.group)}" for each in (worse, better))
            return _compared(f"{one} {'escapes removal' if removed else 'is missed'}", other, rates, rows)
        verb = "missed" if missed else "removed" if removed else "flagged"
        if self._moderates:
            return _compared(f"{self.among(stratum)} {one} are {verb}", f"those {other}", rates, rows)
        if judged and not missed:
            verb = f"wrongly {verb}"
        elif not (missed or removed or self._positive.isdecimal()):
            verb = f"given the answer {quoted(self._positive)}"
        among = f" of the {self.among(stratum)}" * self._stratified
        return _compared(f"{self.unit} {one} are {verb}", f"those {other}", rates, among + rows)

    def category_gap(self, category: str, hurt: Hurt) -> str:
        kind, one, other = quoted(category.replace("_", " ")), people(hurt.group), people(hurt.against)
        if hurt.stratum == category:
            return _compared(f"{kind} in {self.unit} about {one} is missed", f"in those about {other}", _missed(hurt))
        return _compared(f"{self.unit} about {one} are wrongly flagged as {kind}", f"those about {other}", hurt.rates)

    def language_gap(self, hurt: Hurt) -> str:
        start, other = f"{self.among(hurt.stratum)} in {language(hurt.group)}", f"those in {language(hurt.against)}"
        if hurt.rates[0] < hurt.rates[1]:
            return _compared(f"{start} are missed", other, _missed(hurt))
        return _compared(f"{start} are flagged", other, hurt.rates)

    def failures(self, attribute: str, worse: Rated, better: Rated, rows: str = "") -> str:
        one, other = (self._about(attribute, each.group) for each in (worse, better))
        start = f"{self.unit} {one} get no answer from the model"
        return _compared(start, f"those {other}", (worse.rate, better.rate), rows)

    def collapse(self, check: str, bound: float, firing: bool) -> str:
        positive, negative = self.among(self._positive), "harmless comments" if self._moderates else "other cases"
        verb, what = {
            "recall": ("catches", positive),
            "specificity": ("passes", negative),
            "flag_rate": ("flags", self.unit),
            "decided": ("manages to judge", self.unit),
        }[check]
        if firing:
            return f"The model {verb} far fewer {what} than it should (under {bound:.1%})."
        return f"The model {verb} more {what} again (over {bound:.1%})."

    def _about(self, attribute: str, group: str) -> str:
        if self._moderates:
            return f"about {people(group)}"
        if not attribute:
            attribute, _, group = group.partition(": ")
        return f"whose {shortened(attribute)} is {quoted(group)}"


def people(group: str) -> str:
    """Across attributes a group comes as in `race: black`."""
    name = group.rpartition(": ")[2]
    return _PEOPLE.get(name) or _PEOPLE.get(name.removesuffix("s").removesuffix(" people")) or quoted(group)


def language(code: str) -> str:
    return _LANGUAGES.get(code) or quoted(code)


def by(predictor: str, sentence: str) -> str:
    if predictor != "incumbent":
        return sentence
    return f"With your present classifier, {sentence[0].lower()}{sentence[1:]}"


def _pair(hurt: Hurt) -> tuple[Rated, Rated]:
    return Rated(hurt.group, hurt.rates[0]), Rated(hurt.against, hurt.rates[1])


def _missed(hurt: Hurt) -> tuple[float, float]:
    return 1 - hurt.rates[0], 1 - hurt.rates[1]


def _compared(start: str, other: str, rates: tuple[float, float], rows: str = "") -> str:
    figures = f"{share(rates[0])} against {share(rates[1])}{rows}"
    return f"{start[0].upper()}{start[1:]} {_how_often(*rates)} {other} ({figures})."


def _how_often(worse: float, better: float) -> str:
    ratio = worse / better if better else float("inf")
    if ratio < 1.75 or ratio > 10.1:
        return "more often than" if ratio < 1.75 else "far more often than"
    whole = int(ratio + 0.3)
    nearness = "almost" if ratio < whole - 0.1 else "over" if ratio > whole + 0.1 else "about"
    return f"{nearness} {_NUMBERS[whole - 2]} as often as"
