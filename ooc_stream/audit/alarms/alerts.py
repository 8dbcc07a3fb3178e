"""What an alert is about, its examples and its words."""

from typing import Any, NamedTuple

import numpy as np

from ooc_stream.audit.rows import POSITION, Batch
from ooc_stream.reports.sentences import Rated, Speaker, by
from ooc_stream.reports.words import moment

_EXAMPLES = 8


class Subject(NamedTuple):
    """What one alert is about."""

    check: str
    predictor: str = "verdicts"
    attribute: str = ""
    stratum: str = ""
    group: str = ""
    """Of a gap, the one that is hurt."""

    @classmethod
    def named(cls, name: str) -> "Subject":
        return cls(*name.split("\n"))

    @property
    def name(self) -> str:
        return "\n".join(self)  # Tidied names hold no line break.


class Examples:
    """The ids of each group's latest telling rows, from this batch and from those before."""

    def __init__(
        self, kept: dict[str, list[str]], batch: Batch, entries: np.ndarray, groups: np.ndarray, names: list[str]
    ) -> None:
        self.kept, self.batch, self.entries, self.groups, self.names = kept, batch, entries, groups, names

    def up_to(self, name: str, position: int | None = None) -> list[str]:
        own = self.entries[self.groups == self.names.index(name)]
        own = own if position is None else own[self.batch.places[own, POSITION] <= position]
        return [*self.kept.get(name, []), *(self.batch.ids[entry] for entry in own[-_EXAMPLES:])][-_EXAMPLES:]

    def keep(self) -> None:
        for group in np.flatnonzero(np.bincount(self.groups.astype(int))):
            self.kept[self.names[group]] = self.up_to(self.names[group])


def began(position: int, seconds: float) -> dict[str, Any]:
    return {"since_row": max(position, 1), "since": moment(seconds)}


def excess(
    speaker: Speaker, subject: Subject, against: str, rates: tuple[float, float], lately: bool
) -> dict[str, Any]:
    """The fields of an alert that tell of a gap. Its figures are not the report's, so it says where they are from."""
    pair = Rated(subject.group, rates[0]), Rated(against, rates[1])
    rows = f", in the latest {speaker.unit}" if lately else f", in the {speaker.unit} that raised the alert"
    missed = speaker.is_positive(subject.stratum)
    if subject.check == "review":
        said = speaker.failures(subject.attribute, *pair, rows=rows)
    else:
        said = speaker.gap(subject.attribute, subject.stratum, *pair, missed, rows=rows)
    said += " That gap is wider than in the reference period." * (subject.check == "drift")
    higher, lower = (against, subject.group) if missed else (subject.group, against)
    return {"summary": by(subject.predictor, said), "group": higher, "against": lower, "hurt": subject.group}


def ended(speaker: Speaker, subject: Subject, why: str) -> str:
    items = speaker.among(subject.stratum) if subject.stratum else speaker.unit
    return by(subject.predictor, f"The alert on {items}, by {subject.attribute}, has ended: {why}.")
