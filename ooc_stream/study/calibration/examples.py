"""Labelled rows once they are scored, as arrays."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

Group = tuple[str, str]
"""An attribute, and one of its groups."""

FEWEST = 10
"""With fewer rows than this, a group's rate is too rough to fit."""
_MAX_GROUPS = 128


def membership(rows: Sequence[Mapping[str, Sequence[str]]]) -> tuple[list[Group], np.ndarray]:
    """The commonest groups, and whether each row is about each."""
    each = [{(name, group) for name, groups in row.items() for group in groups} for row in rows]
    counts = Counter(group for groups in each for group in sorted(groups))
    groups = sorted(group for group, count in counts.most_common(_MAX_GROUPS) if count >= FEWEST)
    return groups, np.array([[group in own for group in groups] for own in each], bool).reshape(len(rows), len(groups))


@dataclass(frozen=True)
class Examples:
    """Each array has an entry for each row."""

    inputs: np.ndarray
    """What the rule reads of the masked text."""
    positive: np.ndarray
    flagged: np.ndarray
    """By the plain policy, on the unmasked text. A review is a flag."""
    removed: np.ndarray
    ruled: np.ndarray
    """False where the policy flags a text that names no group, so that its action stands."""
    fold: np.ndarray
    """Rows with one masked text share a fold, or the rule would be measured on what it has seen."""
    members: np.ndarray
    """A column for each of `groups`: those that the rows give, or else those found in their texts."""
    groups: list[Group]
    named: np.ndarray
    """A column for each of `offset_groups`, as found in the text. There are none without `--by-group`."""
    offset_groups: list[Group]

    def __len__(self) -> int:
        return len(self.positive)

    def where(self, chosen: np.ndarray) -> Self:
        arrays = "inputs", "positive", "flagged", "removed", "ruled", "fold", "members", "named"
        return replace(self, **{name: getattr(self, name)[chosen] for name in arrays})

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
