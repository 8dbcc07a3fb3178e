"""The period report's figures, under the names that its page and its CSV file share."""

from collections import Counter
from typing import NamedTuple

from ooc_stream.figures.rates import Rate
from ooc_stream.records.periods import Period


class Language(NamedTuple):
    """The model's verdicts in one language, and what people made of those on which it acted by itself."""

    code: str
    judged: int
    removed: int
    wrongly_removed: Rate
    wrongly_allowed: Rate
    """Both are from blind spot checks."""
    overturned: Rate
    """Of those that a person saw after an appeal or a report, or took a second look at."""


EVENTS = {
    "Users' reports": {
        "report:received": "Reports received",
        "report:remove": "Reported comments removed",
        "report:allow": "Reported comments left up",
        "report:expired": "Reported comments not decided in time",
    },
    "Appeals": {
        "appeal:received": "Appeals received",
        "appeal:reversed": "Decision reversed",
        "appeal:upheld": "Decision upheld",
        "appeal:expired": "Appeals not answered in time",
    },
    "Reversals and missed deadlines": {
        "reversed:model": "Automated decisions that a person reversed",
        "reversed:person": "People's decisions that a person reversed",
        "review:expired": "Reviews not decided in time",
    },
}


def languages(period: Period) -> list[Language]:
    """The most common first."""
    found = (_language(code, counts) for code, counts in period.by_language.items())
    seen = (each for each in found if each.judged + each.wrongly_removed.n + each.wrongly_allowed.n + each.overturned.n)
    return sorted(seen, key=lambda each: (-each.judged, each.code))


def _language(code: str, counts: Counter[str]) -> Language:
    def errors(kind: str, *actions: str) -> Rate:
        seen = sum(counts[f"{kind}:{model} {person}"] for model in actions for person in ("allow", "remove"))
        return Rate.of(seen - sum(counts[f"{kind}:{model} {model}"] for model in actions), seen)

    judged = sum(counts[f"judged:{action}"] for action in ("allow", "review", "remove"))
    rates = errors("checked", "remove"), errors("checked", "allow"), errors("questioned", "allow", "remove")
    return Language(code, judged, counts["judged:remove"], *rates)
