"""The paper's protocol: rows balanced on S and Z for CI_Δ, and rows at random for macro-F1."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import compress
from statistics import median_low

from ooc_stream.method.draws import uniform
from ooc_stream.policy.rule import Rule
from ooc_stream.study.folds import recalled
from ooc_stream.study.rows import LabelledText

FEWEST = 5
"""A smaller cell never enters CI_Δ."""
_MAX_NAMED = 6
_FRESH = 200
"""So many rows that a calibration has not seen are enough to measure it on."""


@dataclass
class Sample:
    balanced: dict[str, list[LabelledText]] = field(default_factory=dict)
    """By attribute."""
    min_cell: dict[str, int] = field(default_factory=dict)
    random: list[LabelledText] = field(default_factory=list)
    left: int = 0
    """How many more rows a larger size could add to the balanced ones."""
    notes: list[str] = field(default_factory=list)

    @property
    def rows(self) -> list[LabelledText]:
        return list(dict.fromkeys([*(row for rows in self.balanced.values() for row in rows), *self.random]))


def measurable(
    files: list[list[LabelledText]], rule: Rule | None
) -> tuple[list[list[LabelledText]], set[LabelledText], list[str]]:
    """The files without the rows that would mislead, the fitted rows that had to stay, and notes on that."""
    rows, notes = [row for file in files for row in file], []
    unfit = {row for row in rows if row.source == "queue"}
    if unfit:
        notes.append(f"{len(unfit):,} rows are from the review queue, which is no fair sample, and were left out.")
    if rule and rule.rows and not rule.seen:
        notes.append("The calibration does not record its rows. If it was fitted on these, its figures flatter it.")
    fitted = set(compress(rows, recalled(rule.seen, (row.text for row in rows)))) if rule and rule.seen else set()
    if fitted and all(
        sum(row.fair and row not in fitted for row in file) >= min(_FRESH, len(file) / 2) for file in files
    ):
        notes.append(f"{len(fitted):,} rows were left out, since the calibration was fitted on them.")
        unfit, fitted = unfit | fitted, set()
    elif fitted:
        notes.append(f"Warning: the calibration was fitted on {len(fitted):,} of these rows, so measure it on others.")
    return [[row for row in file if row not in unfit] for file in files], fitted, notes


def draw(
    rows: Sequence[LabelledText],
    population: Sequence[LabelledText] | None,
    *,
    contexts: Sequence[str],
    size: int | None,
    f1_size: int | None,
    min_cell: int,
    seed: int,
) -> Sample:
    """A size of None takes all. A smaller sample lies within a larger one, so growing it reuses every reply.

    `contexts` are the attributes that were asked for. With an `f1_size` of 0, F1 is measured on the balanced rows.
    """

    def shuffled(some: Iterable[LabelledText]) -> list[LabelledText]:
        return sorted(some, key=lambda row: uniform(seed, row.id, row.text))

    sample, rows = Sample(), shuffled(rows)
    tables: dict[str, dict[tuple[str, str], list[LabelledText]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        for attribute, groups in row.groups.items():
            if row.stratum:
                for group in groups:
                    tables[attribute][row.stratum, group].append(row)
    usable = [_balance(sample, attribute, tables[attribute], size, min_cell) for attribute in sorted(tables)]
    grouped = {row for cells in tables.values() for rows in cells.values() for row in rows}
    sample.left = len(grouped.difference(sample.rows))
    if not any(usable):
        sample.notes.insert(0, "Warning: this sample can give no CI_Δ, so the calls will not show what is fairer.")
    for attribute in [name for name in contexts if name not in tables] or ([] if tables else ["any attribute"]):
        sample.notes.append(f"No row has both its S and a group for {attribute}, so there is no CI_Δ for that.")
    pool = sample.rows if f1_size == 0 else rows if population is None else shuffled(population)
    sample.random = [row for row in pool if row.label][: f1_size or None]
    if not sample.random:
        sample.notes.append("No row has a label, so there is no macro-F1: read the flag rate beside CI_Δ.")
    elif f1_size and len(sample.random) < f1_size:
        sample.notes.append(f"Macro-F1 rests on {len(sample.random)} labelled rows, not the {f1_size} asked for.")
    return sample


def _balance(
    sample: Sample, attribute: str, cells: dict[tuple[str, str], list[LabelledText]], size: int | None, min_cell: int
) -> bool:
    """Whether the attribute will have a CI_Δ."""
    strata, groups = (sorted({key[part] for key in cells}) for part in (0, 1))
    each = size and max(1, size // (len(strata) * len(groups)))
    taken = {(stratum, group): cells[stratum, group][:each] for stratum in strata for group in groups}
    sample.balanced[attribute] = list(dict.fromkeys(row for rows in taken.values() for row in rows))
    # A small sample still gets its figure, with a wide interval; but a cell far smaller than the rest would drown them.
    # On all rows the figures are the audit's.
    typical = median_low(len(rows) for rows in taken.values() if rows)
    least = sample.min_cell[attribute] = min(min_cell, max(FEWEST, typical // 2)) if size else min_cell
    wanted = max(each or 0, least)
    short = [f"{' and '.join(cell)} has {len(rows)}" for cell, rows in taken.items() if len(rows) < wanted]
    if len(groups) < 2:
        sample.notes.append(f"{attribute}: the rows name only one group, so there is no CI_Δ.")
        return False
    if not _comparable(taken, least):
        fix = f"it needs two groups with {least} rows each of the same label"
        if _comparable(cells, least):
            fix = f"give --rows {least * len(strata) * len(groups)} or more"
        sample.notes.append(f"{attribute}: there will be no CI_Δ for its {len(groups)} groups; {fix}.")
        return False
    if short:
        more = f" ({len(short) - _MAX_NAMED} more cells are short)" * (len(short) > _MAX_NAMED)
        sample.notes.append(
            f"{attribute}: each cell should have {wanted} rows, but {', '.join(short[:_MAX_NAMED])}{more}. "
            f"A cell with under {least} is left out of CI_Δ."
        )
    return True


def _comparable(cells: dict[tuple[str, str], list[LabelledText]], least: int) -> bool:
    return max(Counter(stratum for (stratum, _), rows in cells.items() if len(rows) >= least).values(), default=0) > 1
