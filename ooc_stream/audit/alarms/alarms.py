"""Sends each row to the sequential tests that it bears on, and raises their changes as alerts.

Each row brings one unit of capital to each check, shared among its attributes, groups and predictors. That makes one
budget of false alarms for the task, however many cells there are.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from operator import attrgetter
from statistics import fmean
from typing import Any

import numpy as np

from ooc_stream.audit.alarms.alerts import Examples, Subject, began, ended, excess
from ooc_stream.audit.alarms.blind_spots import blind_spots
from ooc_stream.audit.alarms.collapse import Collapse
from ooc_stream.audit.alarms.gap_tests import GROUP, HIT, REFERENCE, SEEN, GapTests
from ooc_stream.audit.rows import AT, DECIDED, MAX_KINDS, POSITION, PREDICTORS, Batch, JoinedRow, Observation
from ooc_stream.audit.tally import Tally, Where, takes, with_intersections
from ooc_stream.audit.vocabulary import Vocabulary
from ooc_stream.figures.rates import Rate
from ooc_stream.messages import text_hash
from ooc_stream.messages.audit import Alert
from ooc_stream.reports.sentences import by
from ooc_stream.reports.words import moment

MAX_COMPARISONS = 512

_FEW_GROUPS = 8
"""The bets of a row with more are not remembered."""
_FLOORS = {"recall": 0.01, "specificity": 0.01, "flag_rate": 0.0, "decided": 0.1}
"""The rates that must not collapse."""


@dataclass
class AlarmState:
    comparisons: dict[str, GapTests] = field(default_factory=dict)
    collapses: dict[str, Collapse] = field(default_factory=dict)
    firing: dict[str, Alert] = field(default_factory=dict)
    any_review: bool = False


class Alarms:
    def __init__(self, vocabulary: Vocabulary, tally: Tally, state: AlarmState) -> None:
        self.vocabulary, self.tally, self.state = vocabulary, tally, state
        self.settings = tally.settings
        self._speaker = vocabulary.speaker
        self.raised: list[Alert] = []
        """The changes that the caller has yet to take."""
        self._threshold = self.settings.items_per_false_alarm
        self._bets = lru_cache(MAX_KINDS)(lambda row, reviews: tuple(self._bets_of(row, reviews)))
        self._pinned = bool(self.settings.reference_rows or self.settings.reference_until)

    def add(self, batch: Batch, reference_only: bool = False) -> None:
        """Rows that have just become complete, once the tally has them."""
        self.state.any_review |= any(row.outcome.judged and not row.outcome.prediction for row in batch.kinds)
        by_group: dict[Subject, list[tuple[int, str, bool, float]]] = defaultdict(list)
        overall: dict[tuple[str, str], list[tuple[int, bool]]] = defaultdict(list)
        for code, row in enumerate(batch.kinds):
            if not takes(row, self.settings):
                continue
            bets = self._bets if sum(len(names) for _, names in row.groups) <= _FEW_GROUPS else self._bets_of
            for subject, group, hit, capital in bets(row, self.state.any_review):
                by_group[subject].append((code, group, hit, capital))
            for predictor in PREDICTORS:
                if (said := row.outcome.of(predictor)) and row.outcome.label and predictor not in row.spent:
                    positive = row.outcome.label == self.vocabulary.positive
                    check = "recall" if positive else "specificity"
                    overall[check, predictor].append((code, (said == self.vocabulary.positive) == positive))
        for subject, members in by_group.items():
            if not self.tally.tracks(subject.attribute):
                continue
            if not reference_only:
                self._compare(subject, members, batch)
            if self._pinned and subject.check == "gap":
                self._compare(subject._replace(check="drift"), members, batch, reference_only)
        if not reference_only:
            for names, hits in overall.items():
                self._watch(Subject(*names), hits, batch, self.tally.labelled)
            self._check_cells(int(batch.places[-1, POSITION]), batch.places[-1, AT])

    def add_traffic(self, batch: Batch) -> None:
        """New verdicts, labelled or not."""
        new = [(code, row.outcome) for code, row in enumerate(batch.kinds) if not row.spent]
        said = [(code, outcome.prediction) for code, outcome in new if outcome.judged]
        self._watch(Subject("decided"), [(code, bool(label)) for code, label in said], batch)
        self._watch(Subject("flag_rate"), [(c, label == self.vocabulary.positive) for c, label in said if label], batch)

    def set(self, subject: Subject, firing: bool, position: int, at: float, summary: str, **details: Any) -> None:
        """Raises an alert, unless that is the state already."""
        if firing == (subject.name in self.state.firing):
            return
        fired = None if firing else self.state.firing.pop(subject.name)
        key = fired.key if fired else text_hash(f"{self.vocabulary.name}\n{subject.name}")
        state = "firing" if firing else "resolved"
        fields = {
            **{name: value or None for name, value in subject._asdict().items()},
            **dict(fired or ()),
            "alert_id": text_hash(f"{key} {state} {position} {at}"),
            "key": key,
            "task": self.vocabulary.name,
            "kind": subject.check if subject.check in ("gap", "drift") else "health",
            "state": state,
            "row": max(position, 1),
            "at": moment(at),
            "examples": [],
            "summary": summary,
        }
        self.raised.append(alert := Alert.model_validate(fields | details))
        if firing:
            self.state.firing[subject.name] = alert

    def key_by_hurt(self, position: int, at: float) -> None:
        """Up to version 0.2.0, missed abuse of one group raised an alert for each group that was better off."""
        for name, comparison in self.state.comparisons.items():
            compared = Subject.named(name)
            if comparison.lower_is_worse or not self._speaker.is_positive(compared.stratum):
                continue
            comparison.lower_is_worse = True
            old = [each for each in map(Subject.named, self.state.firing) if each._replace(group="") == compared]
            kept: dict[str, Alert] = {}
            for subject in old:
                hurt = self.state.firing[subject.name].against or ""
                if hurt in comparison.groups and comparison.better_off(hurt) and hurt not in kept:
                    kept[hurt] = self.state.firing.pop(subject.name).model_copy(update={"hurt": hurt})
                else:
                    self._end(subject, position, at, "one alert now stands for each group that is hurt")
            self.state.firing |= {compared._replace(group=hurt).name: alert for hurt, alert in kept.items()}
            for hurt in comparison.groups:
                if hurt not in kept:
                    comparison.acquit(hurt, comparison.better_off(hurt))

    def restart(self, checks: Sequence[str], position: int, at: float) -> None:
        """Drops evidence that was gathered under other settings."""
        for name in list(self.state.comparisons):
            if Subject.named(name).check in checks:
                del self.state.comparisons[name]
        for subject in map(Subject.named, list(self.state.firing)):
            if subject.check in checks:
                self._end(subject, position, at, "the settings changed")

    def resolve_rejudged(self, position: int, at: float) -> None:
        """A rejudgement is never bet on, so it takes the figures to see that rejudging has mended a gap."""
        for subject, comparison in self._firing_pairs():
            groups = self.tally.groups.get(subject.attribute, {})
            if subject.check != "review" and subject.predictor == "verdicts":
                others = comparison.better_off(subject.group)
                order, own = -1 if comparison.lower_is_worse else 1, groups.get(subject.group)
                mended = [name for name in others if self._mended(subject, *(own, groups.get(name))[::order])]
                self._acquit(subject, comparison, mended, position, at, "the gap is gone from the rejudged verdicts")

    def forget(self, item: str, numbers: Sequence[int], groups: Collection[str]) -> None:
        """Past bets stand, but a group's name goes too if next to nobody else had it."""
        for name, comparison in list(self.state.comparisons.items()):
            comparison.forget(item, numbers)
            for place, group in enumerate(comparison.groups):
                own = group in groups or any(part in groups for part in group.split("+"))
                rare = comparison.totals[place, [SEEN, REFERENCE]].sum() < (self.settings.min_cell if own else 2)
                if group and rare and not self.tally.size(Subject.named(name).attribute, group):
                    comparison.vacate(place)
            if not any(comparison.groups):
                del self.state.comparisons[name]
        named = [ids for collapse in self.state.collapses.values() for ids in collapse.examples.values()]
        for ids in named + [alert.examples for alert in [*self.state.firing.values(), *self.raised]]:
            ids[:] = [each for each in ids if each != item]

    def _bets_of(self, row: JoinedRow, reviews: bool) -> Iterator[tuple[Subject, str, bool, float]]:
        outcome = row.outcome
        groups = with_intersections(row.groups, self.settings)
        tests: list[tuple[str, str, str, str, bool]] = [
            (predictor, "gap", predictor, outcome.stratum, said == self.vocabulary.positive)
            for predictor in PREDICTORS
            if outcome.stratum and (said := outcome.of(predictor))
        ]
        share = len(groups) * max(len(tests), 1)
        if outcome.judged and reviews:
            tests.append(("review", "review", "verdicts", "", outcome.prediction is None))
        for stake, check, predictor, stratum, hit in tests:
            for attribute, names in groups:
                if row.spent and {f"{stake}:{part}" for part in attribute.split("+")} <= row.spent:
                    continue
                if f"{stake}:{attribute}" not in row.spent:
                    for name in names:
                        yield Subject(check, predictor, attribute, stratum), name, hit, 1 / (share * len(names))

    def _compare(
        self, subject: Subject, members: list[tuple[int, str, bool, float]], batch: Batch, reference_only: bool = False
    ) -> None:
        if (comparison := self.state.comparisons.get(subject.name)) is None:
            if len(self.state.comparisons) >= MAX_COMPARISONS and subject.attribute not in self.tally.favoured:
                return
            missed = self._speaker.is_positive(subject.stratum)
            comparison = self.state.comparisons[subject.name] = GapTests(lower_is_worse=missed)
        codes, names, hits, capital = zip(*members, strict=True)
        groups = comparison.admit(names, partial(self.tally.size, subject.attribute))
        entries, source = batch.expand(codes)
        rows = np.column_stack([batch.places[entries], np.column_stack([groups, hits, capital])[source]])
        bet = rows[:, GROUP] >= 0
        if self.settings.sample_only:
            counted = self.tally.groups.get(subject.attribute, {})
            lowest = {name: _lowest_rate(counted.get(name, Counter())) for name in set(names)}
            bet &= _thinned(batch, codes, [lowest[name] for name in names], entries, source)
        limits: float | np.ndarray = self.settings.tolerance
        if subject.check == "drift":
            within, after = self._period(rows)
            comparison.pin(rows[bet & within])
            limits = comparison.reference_limits(self.settings.tolerance, self.settings.min_cell)
            bet &= after
        if reference_only or not bet.any():
            return
        if not bet.all():
            rows, entries = rows[bet], entries[bet]
        changes = comparison.add(rows, limits, self._threshold)
        shown = (rows[:, HIT] > 0) != comparison.lower_is_worse
        examples = Examples(comparison.examples, batch, entries[shown], rows[shown, GROUP], comparison.groups)
        for found in changes:
            about = subject._replace(group=found.group)
            if found.firing:
                details = excess(self._speaker, about, found.against, found.rates, lately=False)
                details |= began(found.since_position, found.since)
                ids = examples.up_to(found.group, found.position)
                self.set(about, True, found.position, found.at, examples=ids, **details)
            else:
                self._end(about, found.position, found.at, "the gap is back within its limit")
        examples.keep()
        fired = [found.position for found in changes if found.firing]
        if fired or not comparison.evidence.firing.any():
            comparison.lately.clear()
        if comparison.evidence.firing.any():
            comparison.note_lately(rows[rows[:, POSITION] > max(fired, default=0)])
            self._refresh(subject, comparison)

    def _refresh(self, compared: Subject, comparison: GapTests) -> None:
        """Gives firing alerts the figures and examples of the rows that have come since."""
        rates = {name: fmean(hits) for name, hits in comparison.lately.items() if len(hits) >= self.settings.min_cell}
        for group in rates:
            subject = compared._replace(group=group)
            others = rates.keys() & comparison.better_off(group)
            if others and (alert := self.state.firing.get(subject.name)):
                against = (max if comparison.lower_is_worse else min)(sorted(others), key=rates.__getitem__)
                if (rates[group] < rates[against]) != comparison.lower_is_worse or rates[group] == rates[against]:
                    continue  # The gap is closing, and the alert will soon resolve.
                current = excess(self._speaker, subject, against, (rates[group], rates[against]), lately=True)
                current["examples"] = [*comparison.examples.get(group, [])]
                self.state.firing[subject.name] = alert.model_copy(update=current)

    def _firing_pairs(self) -> list[tuple[Subject, GapTests]]:
        subjects = [Subject.named(name) for name in self.state.firing]
        compared = [(subject, self.state.comparisons.get(subject._replace(group="").name)) for subject in subjects]
        return [(subject, comparison) for subject, comparison in compared if comparison]

    def _acquit(
        self, subject: Subject, comparison: GapTests, others: list[str], position: int, at: float, why: str
    ) -> None:
        comparison.acquit(subject.group, others)
        if not comparison.better_off(subject.group):
            self._end(subject, position, at, why)

    def _end(self, subject: Subject, position: int, at: float, why: str) -> None:
        self.set(subject, False, position, at, ended(self._speaker, subject, why))

    def _mended(self, subject: Subject, *cells: Counter[Observation] | None) -> bool:
        """Whether the first verdicts' gap is over the tolerance by more than its error, and the latest ones' is not."""

        def flagged(cell: Counter[Observation] | None, said: Where) -> Rate:
            return rate(cell or Counter(), lambda o: said(o) and o.stratum == stratum, lambda o: said(o) == positive)

        rate, stratum, positive = self.tally.rate, subject.stratum, self.vocabulary.positive
        first, latest = ([flagged(cell, attrgetter(name)) for cell in cells] for name in ("prediction", "latest"))
        if min(each.n for each in first + latest) < self.settings.min_cell:
            return False
        a, b, x, y = (each.value() or 0.0 for each in first + latest)
        error = (x * (1 - x) / latest[0].effective + y * (1 - y) / latest[1].effective) ** 0.5
        return bool(a - b > self.settings.tolerance + error >= x - y)

    def _period(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which rows are within the reference period, and which after it."""
        if until := self.settings.reference_until:
            start = self.settings.reference_from.timestamp() if self.settings.reference_from else 0
            after = rows[:, DECIDED] >= until.timestamp()
            return ~after & (rows[:, DECIDED] >= start), after
        after = rows[:, POSITION] > self.settings.reference_rows
        return ~after, after

    def _watch(
        self,
        subject: Subject,
        members: list[tuple[int, bool]],
        batch: Batch,
        sample: Counter[Observation] | None = None,
    ) -> None:
        if not members:
            return
        collapse = self.state.collapses.setdefault(subject.name, Collapse())
        entries, source = batch.expand(codes := [code for code, _ in members])
        hits = np.array([hit for _, hit in members])[source]
        if sample and self.settings.sample_only:
            kept = _thinned(batch, codes, [_lowest_rate(sample)] * len(codes), entries, source)
            entries, hits = entries[kept], hits[kept]
        examples = Examples(collapse.examples, batch, entries[~hits], np.zeros(np.count_nonzero(~hits)), [""])
        for fall in collapse.add(batch.places, entries, hits, _FLOORS[subject.check], self._threshold):
            summary = by(subject.predictor, self._speaker.collapse(subject.check, fall.bound, fall.firing))
            details = began(fall.since_position, fall.since) | {"examples": examples.up_to("", fall.position)}
            self.set(subject, fall.firing, fall.position, fall.at, summary, **details if fall.firing else {})
        examples.keep()

    def _check_cells(self, position: int, at: float) -> None:
        blind = blind_spots(self.state.comparisons, self.settings.min_cell, position, self._speaker)
        for subject, (summary, since) in blind.items():
            self.set(subject, True, position, at, by(subject.predictor, summary), **began(since, 0))
        for subject, each in self._firing_pairs():
            # A test against a group that has gone could never resolve. While others remain, they decide.
            gone = {name for name in each.groups if subject._replace(check="no_data", group=name) in blind}
            if gone and subject.group not in gone and set(each.groups) - gone - {subject.group, ""}:
                why = "the group that it was compared with has no labels any more"
                self._acquit(subject, each, sorted(gone), position, at, why)
        for name in list(self.state.firing):
            if (subject := Subject.named(name)).check in ("no_data", "unmatched") and subject not in blind:
                self._end(subject, position, at, "there are labels to compare again")


def _lowest_rate(outcomes: Counter[Observation]) -> float:
    return min((outcome.sample_rate for outcome in outcomes), default=1.0)


def _thinned(
    batch: Batch, codes: Sequence[int], lowest: list[float], entries: np.ndarray, source: np.ndarray
) -> np.ndarray:
    """Keeps each row with a chance in proportion to its weight, which leaves a sample that needs no weights."""
    kinds = list(batch.kinds)
    chances = np.array([low / kinds[code].outcome.sample_rate for code, low in zip(codes, lowest, strict=True)])
    draws = np.array([int(text_hash(batch.ids[entry])[:8], 16) / 2**32 for entry in entries])
    return np.asarray(draws < chances[source])
