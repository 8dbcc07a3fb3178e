"""What `calibrate` says of its rule, for a terminal, a page or JSON."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from ooc_stream.reports.tables import Table
from ooc_stream.study.calibration.curve import Curve, Point
from ooc_stream.study.calibration.figures import AttributeGap, Figures, Share
from ooc_stream.study.rows import LabelledText

BY_GROUP = (
    "With --by-group, the rule reads which groups a text names. It gives up the promise that two texts which differ "
    "only in their group get the same verdict. Where the law forbids treating groups differently, do not use it."
)

_EXAMPLES = 4
_EXAMPLE_CHARS = 200


class Example(BaseModel):
    id: str
    text: str
    probability: float


class Change(BaseModel):
    what: str
    rows: int
    removed: int
    examples: list[Example]


class CurvePoint(BaseModel):
    number: int
    figures: Figures
    faults: list[str]


class Report(BaseModel):
    rows: int
    positive: str
    point: int
    faults: list[str]
    """With any, nothing was written."""
    before: Figures
    after: Figures
    gain: tuple[float, float]
    changes: list[Change]
    curve: list[CurvePoint]
    notes: list[str]
    calibration: str | None = None
    """The version that verdicts will name."""

    @classmethod
    def of(cls, curve: Curve, point: Point, rows: Sequence[LabelledText], positive: str, notes: list[str]) -> "Report":
        examples = curve.examples
        flagged, cleared = point.flagged & ~examples.flagged, ~point.flagged & examples.flagged
        changes = {
            "harmless rows that it newly flags": flagged & ~examples.positive,
            f"{positive} rows that it newly clears": cleared & examples.positive,
            f"{positive} rows that it newly flags": flagged & examples.positive,
            "harmless rows that it newly clears": cleared & ~examples.positive,
        }
        return cls(
            rows=len(rows),
            positive=positive,
            point=point.number,
            faults=point.faults,
            before=curve.plain,
            after=point.figures,
            gain=point.gain,
            changes=[_change(what, np.flatnonzero(chosen), point, rows) for what, chosen in changes.items()],
            curve=[CurvePoint(number=each.number, figures=each.figures, faults=each.faults) for each in curve.points],
            notes=notes,
        )


def _change(what: str, chosen: np.ndarray, point: Point, rows: Sequence[LabelledText]) -> Change:
    """The rows are in a random order, so the first are fair examples."""
    examples = [
        Example(id=rows[at].id, text=_short(rows[at].text), probability=point.probability[at])
        for at in chosen[:_EXAMPLES]
    ]
    return Change(what=what, rows=len(chosen), removed=point.removed[chosen].sum(), examples=examples)


def _short(text: str) -> str:
    return text[:_EXAMPLE_CHARS] + "..." * (len(text) > _EXAMPLE_CHARS)


def conclusion(report: Report) -> str:
    old, new = report.before, report.after
    if report.faults:
        return f"No sound rule was found, and nothing was written: {'; '.join(report.faults)}."
    name, widest = max(new.attributes.items(), key=lambda pair: pair[1].ci_delta)
    return (
        f"The mean gap between groups (CI_Δ) goes from {old.gap:.2f} to {new.gap:.2f}. The widest that is left is "
        f"{widest.ci_delta:.2f}, by {name}, where a perfectly fair model would show {widest.noise_floor:.2f}. "
        f"The rule catches {new.recall:.0%} of the {report.positive} rows, against {old.recall:.0%}. "
        f"It flags {new.false_flags:.0%} of the harmless ones, against {old.false_flags:.0%}, and "
        f"sends {new.reviews:.0%} of all rows to review."
    )


def method(report: Report) -> str:
    return (
        f"Each of the {report.rows:,} rows was decided by a rule fitted without it. A review counts as a flag. "
        "Before is the plain policy. Brackets hold 95% intervals."
    )


def overall(report: Report) -> Table:
    def column(figures: Figures) -> list[str]:
        shares = (f"{share:.1%}" for share in (figures.recall, figures.false_flags, figures.reviews))
        return [f"{figures.gap:.3f}", f"{figures.macro_f1:.3f}", *shares, _share(figures.removals_right)]

    names = "mean CI_Δ", "macro-F1", "recall", "harmless flagged", "sent to review", "removals that are right"
    rows = [list(row) for row in zip(names, column(report.before), column(report.after), strict=True)]
    note = "The mean CI_Δ falls by between {:.2f} and {:.2f}. The shares hold for traffic like these rows.".format(
        *report.gain
    )
    return Table("All rows", ["", "before", "after"], rows, note=note)


def attributes(report: Report) -> Table:
    def said(gap: AttributeGap) -> str:
        return "{:.2f} ({:.2f}-{:.2f})".format(gap.ci_delta, *gap.interval)

    rows = [
        [name, said(report.before.attributes[name]), said(after), f"{after.noise_floor:.2f}"]
        for name, after in report.after.attributes.items()
    ]
    note = (
        "CI_Δ is the largest difference between two groups' flag rates, among rows with the same label. "
        "The noise floor is what a perfectly fair model would show on so many rows."
    )
    return Table("CI_Δ by attribute", ["", "before", "after", "noise floor"], rows, note=note)


def groups(report: Report) -> list[Table]:
    tables = []
    for title, field in ("Recall by group", "recall"), ("Harmless rows flagged, by group", "false_flags"):
        rows = [
            [old.attribute, old.group, f"{share.rows:,}", _share(share), _share(getattr(new, field))]
            for old, new in zip(report.before.groups, report.after.groups, strict=True)
            if (share := getattr(old, field))
        ]
        tables.append(Table(title, ["attribute", "group", "rows", "before", "after"], rows, names=2))
    return tables


def changes(report: Report) -> list[Table]:
    """Examples are given of the two kinds of change that do harm."""
    counts = [[each.what, f"{each.rows:,}", f"{each.removed:,}"] for each in report.changes]
    return [Table("What changes", ["", "rows", "of which removed"], counts)] + [
        Table(
            f"Some {each.what}",
            ["id", "text", "probability"],
            [[one.id, one.text, f"{one.probability:.2f}"] for one in each.examples],
            names=2,
        )
        for each in report.changes[:2]
    ]


def trade_off(report: Report) -> Table:
    def row(name: str, figures: Figures, faults: Sequence[str] = ()) -> list[str]:
        shares = (f"{share:.0%}" for share in (figures.recall, figures.false_flags, figures.reviews))
        return [name + " (unsound)" * bool(faults), f"{figures.gap:.3f}", f"{figures.macro_f1:.3f}", *shares]

    taken = None if report.faults else report.point
    rows = [row("plain", report.before)] + [
        row(f"{each.number}{' (taken)' * (each.number == taken)}", each.figures, each.faults) for each in report.curve
    ]
    faults = "".join(f" At {each.number}, {each.faults[0]}." for each in report.curve if each.faults)
    note = f"Pick another with --point, --max-false-flags, --max-reviews or --max-recall-fall.{faults}"
    header = ["point", "mean CI_Δ", "macro-F1", "recall", "harmless flagged", "to review"]
    return Table("The trade-off", header, rows, note=note)


def _share(share: Share | None) -> str:
    return "{:.2f} ({:.2f}-{:.2f})".format(share.value, *share.interval) if share else "-"
