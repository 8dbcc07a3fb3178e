"""Turns a tally into the figures of a report."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from heapq import nlargest

from ooc_stream.audit.alarms.gap_tests import items_to_detect
from ooc_stream.audit.rows import Observation
from ooc_stream.audit.spelling import category_key
from ooc_stream.audit.summary import questions as ask
from ooc_stream.audit.summary.questions import Question
from ooc_stream.audit.tally import Tally, Where
from ooc_stream.audit.vocabulary import Vocabulary
from ooc_stream.figures.gaps import MAX_LISTED, gap_of
from ooc_stream.figures.quality import Judged, quality
from ooc_stream.messages.audit import (
    Across,
    Attribute,
    Cell,
    Figures,
    Gap,
    GroupFigures,
    Language,
    Part,
    Quality,
    SameRows,
)

TELLING_GAP = 0.1
_MAX_VERSIONS = 8
_MAX_CATEGORIES = 32
_MAX_LANGUAGES = 32
_MAX_ACROSS = 200
"""The largest groups that are compared across attributes."""


class TallyView:
    """One look at a tally."""

    def __init__(self, tally: Tally, vocabulary: Vocabulary) -> None:
        self.tally, self.vocabulary, self.settings = tally, vocabulary, tally.settings
        self.speaker = vocabulary.speaker
        self.by_category = any(outcome.true_categories is not None for outcome in tally.labelled)
        """Whether labels say which categories hold."""
        self.judged = any(outcome.judged for outcome in tally.labelled)
        self._main = ask.verdict if self.judged else ask.incumbent

    def overall(self, question: Question) -> Quality | None:
        found = quality(self._judged(self.tally.labelled, question), self.vocabulary.positive)
        return found if found.rows else None

    def proxy_accuracy(self, outcomes: Counter[Observation], least: int = 1) -> float | None:
        return self.tally.rate(outcomes, lambda o: o.proxy and o.stratum, lambda o: o.proxy == o.stratum).value(least)

    def figures(self, attribute: str, question: Question) -> Figures | None:
        found = quality(self._judged(self.tally.attributes[attribute], question), self.vocabulary.positive)
        return Figures(**dict(found), **dict(self._gap(self.tally.groups[attribute], question))) if found.rows else None

    def across(self) -> Across | None:
        groups = {
            f"{attribute}: {group}": outcomes
            for attribute in self.tally.groups.keys() - self.settings.intersections
            for group, outcomes in self.tally.groups[attribute].items()
        }
        if len({name.partition(": ")[0] for name in groups}) < 2:
            return None
        groups = {name: groups[name] for name in nlargest(_MAX_ACROSS, sorted(groups), lambda n: groups[n].total())}
        found, unprotected = (self._gap(groups, each) for each in (self._main, ask.baseline))
        return Across(**dict(found), baseline=unprotected if unprotected.worst else None) if found.worst else None

    def languages(self) -> dict[str, Language]:
        """The commonest first."""
        found = {
            code: Language(**dict(quality(self._judged(outcomes, self._main), self.vocabulary.positive)))
            for code, outcomes in _by_language(self.tally.labelled).items()
        }
        for attribute, groups in self.tally.groups.items():
            parted = {group: _by_language(outcomes) for group, outcomes in groups.items()}
            for code, own in found.items():
                some = {group: each[code] for group, each in parted.items() if code in each}
                if len(some) > 1 and (gap := self._gap(some, self._main).ci_delta) is not None:
                    own.ci_delta[attribute] = gap
        return {code: own for code, own in found.items() if own.rows}

    def language_gap(self) -> Gap | None:
        found = self._gap(_by_language(self.tally.labelled), self._main)
        return found if found.worst else None

    def attribute(self, name: str, seconds: float | None) -> Attribute:
        """`seconds` is how long the tally's rows took to come."""
        if name not in self.tally.attributes:
            return Attribute()
        listed = nlargest(MAX_LISTED, self.tally.groups[name], partial(self.tally.size, name))
        found = Attribute(
            **dict(self.figures(name, ask.verdict) or Figures()),
            baseline=self.figures(name, ask.baseline),
            incumbent=self.figures(name, ask.incumbent),
            groups=[self._group(name, group) for group in sorted(listed)],
            inferred_rows=sum(count for outcome, count in self.tally.attributes[name].items() if outcome.inferred),
        )
        positive = self.vocabulary.positive
        for category in self._categories(name):
            question = partial(ask.category, category, positive, by_category=self.by_category)
            found.categories[category] = self._part(name, question)
        if any(outcome.action for outcome in self.tally.attributes[name]):
            found.actions = {
                each: self._part(name, partial(ask.action, each, positive)) for each in ("review", "remove")
            }
        if any(outcome.latest != outcome.prediction for outcome in self.tally.attributes[name]):
            found.rejudged = self.figures(name, ask.rejudged)
        for figures in filter(None, (found, found.incumbent)):
            self._add_delays(figures.cells, seconds)
        shared = (ask.only(each, lambda o: o.prediction and o.incumbent) for each in (ask.verdict, ask.incumbent))
        ours, theirs = (self.figures(name, question) for question in shared)
        if ours and theirs:
            found.same_rows = SameRows(verdicts=ours, incumbent=theirs)
        if self.settings.by_version:
            versions: Counter[str] = Counter()
            for outcome, count in self.tally.attributes[name].items():
                versions[outcome.version] += count * outcome.judged
            for version, _ in (+versions).most_common(_MAX_VERSIONS):
                found.versions[version] = self._version(name, version)
        return found

    def _version(self, attribute: str, version: str) -> Figures:
        return self.figures(attribute, ask.only(ask.verdict, lambda o: o.version == version)) or Figures()

    def _categories(self, attribute: str) -> list[str]:
        """Those that were ever flagged or labelled. A predictor with one score has none to tell apart."""
        met: Counter[str] = Counter()
        for outcome, count in self.tally.attributes[attribute].items():
            for names in outcome.categories, outcome.baseline_categories, outcome.true_categories:
                met.update(dict.fromkeys(names or (), count))
        scored = any(outcome.categories is not None for outcome in self.tally.attributes[attribute])
        if not scored or met.keys() == {category_key(self.vocabulary.positive)}:
            return []
        return sorted(nlargest(_MAX_CATEGORIES, sorted(met), met.__getitem__))

    def _part(self, attribute: str, question: Callable[[bool], Question]) -> Part:
        found = self.figures(attribute, question(False)) or Figures()
        return Part(**dict(found), baseline=self.figures(attribute, question(True)))

    def _group(self, attribute: str, group: str) -> GroupFigures:
        outcomes, positive, rate = self.tally.groups[attribute][group], self.vocabulary.positive, self.tally.rate

        def share(where: Where, hit: Where) -> float | None:
            return rate(outcomes, where, hit).value(self.settings.min_cell)

        def both(outcome: Observation) -> object:
            return outcome.prediction and outcome.baseline

        cues = rate(outcomes, lambda o: o.mentions is not None, lambda o: attribute not in (o.mentions or ()))
        contested = rate(outcomes, lambda o: o.prediction, lambda o: o.contested)
        return GroupFigures(
            group=group,
            rows=outcomes.total(),
            needs_review_rate=share(lambda o: o.judged, lambda o: o.in_review),
            contested=contested.hits,
            contested_rate=contested.value(self.settings.min_cell),
            cleared_rate=share(both, lambda o: o.baseline == positive != o.prediction),
            added_rate=share(both, lambda o: o.prediction == positive != o.baseline),
            proxy_accuracy=self.proxy_accuracy(outcomes, self.settings.min_cell),
            missed_mentions=cues.hits if cues.n and self.vocabulary.needs_cue(attribute) else None,
        )

    def _add_delays(self, cells: list[Cell], seconds: float | None) -> None:
        excess, items = TELLING_GAP - self.settings.tolerance, self.tally.labelled.total()
        strata: dict[str, list[Cell]] = {}
        for cell in cells:
            if cell.n:
                strata.setdefault(cell.stratum, []).append(cell)
        for own in strata.values():
            if len(own) < 2 or excess < 0.001:
                continue
            first, second = sorted(own, key=lambda cell: -cell.n)[:2]
            rows = sum(cell.n for cell in own)
            rate = (sum(cell.flagged for cell in own) + 1) / (rows + 2)
            tests = round(len(own) * (len(own) - 1) * len(self.tally.attributes) * items / rows)
            for cell in own:
                shares = cell.n / items, (second if cell is first else first).n / items
                cell.items_to_detect = items_to_detect(
                    excess, rate, *shares, tests, self.settings.items_per_false_alarm
                )
                cell.seconds_to_detect = round(cell.items_to_detect * seconds / items, 1) if seconds else None

    def _gap(self, groups: dict[str, Counter[Observation]], question: Question) -> Gap:
        rows = (row for group, outcomes in groups.items() for row in self._judged(outcomes, question, (group,)))
        return gap_of(rows, "", self.vocabulary.positive, self.settings.min_cell)

    def _judged(
        self, outcomes: Counter[Observation], question: Question, groups: tuple[str, ...] = ()
    ) -> Iterator[Judged]:
        for outcome, count in outcomes.items():
            if row := question(outcome):
                yield Judged(*row[:3], {"": groups}, count, self.tally.weight(outcome), row.review)


def _by_language(outcomes: Counter[Observation]) -> dict[str, Counter[Observation]]:
    found: dict[str, Counter[Observation]] = {}
    for outcome, count in outcomes.items():
        if outcome.language:
            found.setdefault(outcome.language, Counter())[outcome] = count
    return {code: found[code] for code in nlargest(_MAX_LANGUAGES, sorted(found), lambda code: found[code].total())}
