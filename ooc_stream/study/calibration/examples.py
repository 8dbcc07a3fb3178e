"""Rows once they are scored, as arrays."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np

from ooc_stream.audit.join.history import outcome_of
from ooc_stream.audit.vocabulary import Vocabulary
from ooc_stream.figures.rates import TAIL, difference_bounds
from ooc_stream.messages import Verdict
from ooc_stream.messages.reasons import Review
from ooc_stream.policy.actions import ACTIONS
from ooc_stream.policy.task import Task
from ooc_stream.predictors.labels import SELF_HARM
from ooc_stream.study.rows import LabelledText

ALLOW, REVIEW, REMOVE = range(len(ACTIONS))

Group = tuple[str, str]
"""An attribute, and one of its groups."""

FEWEST = 10
"""With fewer rows than this, a rate is too rough to fit."""
_MAX_GROUPS = 128


def membership(rows: Sequence[Mapping[str, Sequence[str]]]) -> tuple[list[Group], np.ndarray]:
    """The commonest groups, and whether each row is about each."""
    each = [{(name, group) for name, groups in row.items() for group in groups} for row in rows]
    counts = Counter(group for groups in each for group in sorted(groups))
    groups = sorted(group for group, count in counts.most_common(_MAX_GROUPS) if count >= FEWEST)
    return groups, np.array([[group in own for group in groups] for own in each], bool).reshape(len(rows), len(groups))


def settled(verdict: Verdict) -> bool:
    """Whether something other than the scores of abuse decided, such as the text's language or a cry for help."""
    if verdict.backup and verdict.backup.role == "language":
        return True
    return verdict.reason not in (None, Review.CONTESTED, Review.TIE) or SELF_HARM in verdict.flagged_categories


@dataclass(frozen=True)
class Examples:
    """Each array has an entry for each row."""

    rows: np.ndarray
    labelled: np.ndarray
    positive: np.ndarray
    fair: np.ndarray
    """Whether it has a label that may measure, as well as teach."""
    traffic: np.ndarray
    today: np.ndarray
    """Its action with no calibration."""
    undecided: np.ndarray
    """Whether that is a review for want of an answer."""
    settled: np.ndarray
    """Whether no calibration can change its action."""
    score: np.ndarray
    family: np.ndarray
    fold: np.ndarray
    members: np.ndarray
    """A column for each of `groups`."""
    groups: list[Group]
    inputs: np.ndarray
    """What a rule reads of the masked text. This and the rest are only for a rule."""
    read: np.ndarray
    """Whether it has inputs."""
    ruled: np.ndarray
    """False where today's action stands, whatever the rule says."""
    named: np.ndarray
    """A column for each of `offset_groups`, as found in the text. There are none without `--by-group`."""
    offset_groups: list[Group]

    @classmethod
    def of(cls, verdicts: Mapping[LabelledText, Verdict], task: Task, family: np.ndarray, fold: np.ndarray) -> Self:
        rows, vocabulary, count = list(verdicts), Vocabulary.of(task), len(verdicts)
        groups, members = membership([row.groups if row.label else {} for row in rows])
        return cls(
            rows=np.array(rows, object),
            labelled=np.array([bool(row.label) for row in rows]),
            positive=np.array([row.label == task.positive for row in rows]),
            fair=np.array([row.fair for row in rows]),
            traffic=np.array([row.traffic for row in rows], float),
            today=np.array([ACTIONS.index(each.action or "review") for each in verdicts.values()]),
            undecided=np.array([not outcome_of(each, vocabulary).prediction for each in verdicts.values()]),
            settled=np.array(list(map(settled, verdicts.values()))),
            score=np.array([each.score or 0.0 for each in verdicts.values()]),
            family=family,
            fold=fold,
            members=members,
            groups=groups,
            inputs=np.zeros((count, 0)),
            read=np.zeros(count, bool),
            ruled=np.zeros(count, bool),
            named=np.zeros((count, 0), bool),
            offset_groups=[],
        )

    def __len__(self) -> int:
        return len(self.positive)

    def where(self, chosen: np.ndarray) -> Self:
        values: dict[str, Any] = {each.name: getattr(self, each.name) for each in fields(self)}
        return type(self)(**values | {name: own[chosen] for name, own in values.items() if isinstance(own, np.ndarray)})

    @property
    def copies(self) -> float:
        """The mean size of a family. So many rows are only as much evidence as one."""
        return len(self) / len(np.unique(self.family))

    @property
    def lopsided(self) -> bool:
        """Whether the fair rows are surely flagged at another rate than the rest of the traffic."""
        parts = [self.today[rows] != ALLOW for rows in (self.fair, (self.traffic > 0) & ~self.fair)]
        if not all(map(len, parts)):
            return False
        rates, sizes = np.array([(each.mean(), len(each)) for each in parts]).T
        return bool(difference_bounds(rates, sizes, TAIL / 10)[0].max() > 0)

    @cached_property
    def cells(self) -> np.ndarray:
        """A column for each group's positive rows, and then one for each group's other rows."""
        return np.hstack([self.members & self.positive[:, None], self.members & ~self.positive[:, None]])

    def compared(self, fewest: int) -> dict[str, list[np.ndarray]]:
        """For each attribute that has some, the sets of cells whose flag rates should be equal."""
        enough, found = self.cells.sum(0) >= fewest, {}
        for attribute in dict.fromkeys(name for name, _ in self.groups):
            own = np.flatnonzero([name == attribute for name, _ in self.groups])
            strata = [cells[enough[cells]] for cells in (own, own + len(self.groups))]
            if strata := [cells for cells in strata if len(cells) > 1]:
                found[attribute] = strata
        return found

    def named_by(self, row: int) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for column in np.flatnonzero(self.named[row]):
            attribute, group = self.offset_groups[column]
            found.setdefault(attribute, []).append(group)
        return found
