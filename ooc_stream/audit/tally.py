"""Counts of the rows in a window. A row comes and goes at a cost that does not depend on the window's size."""

from collections import Counter
from collections.abc import Callable
from heapq import nlargest
from itertools import islice, product

from ooc_stream.audit.rows import Groups, JoinedRow, Observation
from ooc_stream.figures.rates import Rate
from ooc_stream.messages.fields import MAX_GROUPS
from ooc_stream.settings.audit import AuditSettings

MAX_ATTRIBUTES = 64
MAX_NAMES = 1000
"""Past this many groups of one attribute, the rarer half is dropped and its rows are counted as untracked."""

Where = Callable[[Observation], object]


def takes(row: JoinedRow, settings: AuditSettings) -> bool:
    return (row.labelled or bool(row.groups)) and (row.outcome.sample_rate > 0 or not settings.sample_only)


def with_intersections(groups: Groups, settings: AuditSettings) -> Groups:
    for joint in settings.intersections:
        parts = [dict(groups).get(attribute, ()) for attribute in joint.split("+")]
        if all(parts) and joint not in dict(groups):
            groups = (*groups, (joint, tuple(map("+".join, islice(product(*parts), MAX_GROUPS)))))
    return groups


class Tally:
    def __init__(self, settings: AuditSettings, favoured: tuple[str, ...] = ()) -> None:
        """The `favoured` attributes are tracked however many others there are."""
        self.settings = settings
        self.favoured = {*favoured, *settings.intersections}
        self.labelled: Counter[Observation] = Counter()
        self.attributes: dict[str, Counter[Observation]] = {}
        self.groups: dict[str, dict[str, Counter[Observation]]] = {}
        self.untracked = 0

    def add(self, row: JoinedRow, count: int = 1) -> None:
        """A negative count takes rows out."""
        if not takes(row, self.settings):
            return
        if row.labelled:
            _change(self.labelled, row.outcome, count)
        for attribute, names in with_intersections(row.groups, self.settings):
            if attribute not in self.attributes:
                if not self.tracks(attribute):
                    self.untracked += max(count, 0)
                    continue
                self.attributes[attribute], self.groups[attribute] = Counter(), {}
            groups = self.groups[attribute]
            for name in names:
                if name not in groups:
                    groups[name] = Counter()
                if not _change(groups[name], row.outcome, count):
                    del groups[name]
            if not _change(self.attributes[attribute], row.outcome, count):
                del self.attributes[attribute], self.groups[attribute]
            elif len(groups) > MAX_NAMES:
                self._prune(attribute)

    def rate(self, outcomes: Counter[Observation], where: Where, hit: Where) -> Rate:
        """The share of hits among some of the rows, weighted if they are a sample."""
        rate = Rate()
        for outcome, count in outcomes.items():
            if where(outcome):
                rate.add(bool(hit(outcome)), count, self.weight(outcome))
        return rate

    def weight(self, outcome: Observation) -> float:
        return 1 / outcome.sample_rate if self.settings.sample_only else 1.0

    def tracks(self, attribute: str) -> bool:
        return attribute in self.attributes or attribute in self.favoured or len(self.attributes) < MAX_ATTRIBUTES

    def size(self, attribute: str, group: str) -> int:
        outcomes = self.groups.get(attribute, {}).get(group)
        return outcomes.total() if outcomes else 0

    def _prune(self, attribute: str) -> None:
        groups = self.groups[attribute]
        sizes = {name: outcomes.total() for name, outcomes in groups.items()}
        self.groups[attribute] = {name: groups[name] for name in nlargest(MAX_NAMES // 2, sizes, sizes.__getitem__)}
        self.untracked += sum(size for name, size in sizes.items() if name not in self.groups[attribute])


def _change(outcomes: Counter[Observation], outcome: Observation, count: int) -> bool:
    """Whether any row is left. A row of a pruned group can leave without being there, so nothing goes below 0."""
    if (total := outcomes.get(outcome, 0) + count) > 0:
        outcomes[outcome] = total
    else:
        outcomes.pop(outcome, None)
    return bool(outcomes)
