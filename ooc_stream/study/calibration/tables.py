"""A calibration's report as tables of plain text, which the terminal and the page both show."""

from collections.abc import Sequence

from ooc_stream.messages.audit import Gap
from ooc_stream.reports.tables import Table
from ooc_stream.reports.words import interval, listed, number, percent, share
from ooc_stream.study.calibration.capacity import Forecast
from ooc_stream.study.calibration.examples import FEWEST
from ooc_stream.study.calibration.figures import Figures, Share
from ooc_stream.study.calibration.report import Report


def summary(report: Report) -> list[Table]:
    return [_forecasts(report), _thresholds(report), *_overall(report), *_trade_off(report)]


def details(report: Report) -> list[Table]:
    return [*_by_group(report), *_changes(report)]


def _forecasts(report: Report) -> Table:
    def row(name: str, own: Forecast) -> list[str]:
        counts = own.reviews, own.spot_checks, own.removed, own.wrongly_removed, own.caught, own.missed
        return [name, *("-" if count is None else f"{count:,.0f}" for count in counts)]

    named = {"today": report.today, "not written" if report.faults else "with this file": report.forecast}
    note = "Abuse is caught if it is removed or sent to review."
    note += " To get a later row, run this again with that flag in place of your own limit." * bool(report.others)
    return Table(
        f"What to expect of {'a day of ' * report.per_day}{report.forecast.items:,} items",
        ["", "reviews", "spot checks", "removed", "wrongly removed", "abuse caught", "abuse missed"],
        [row(*each) for each in (named | report.others).items()],
        note=note,
    )


def _thresholds(report: Report) -> Table:
    rows = [
        [name, *(f"{line:.6g}" if line else "never" for line in (own.review or own.remove, own.remove))]
        for name, own in report.thresholds.items()
        if report.kind != "rule" and (own.review or own.remove)
    ]
    return Table("Thresholds", ["category", "review from", "remove from"], rows)


def _overall(report: Report) -> list[Table]:
    def column(own: Figures) -> list[str]:
        shares = map(percent, (own.recall, own.false_flags, own.reviews))
        return [number(own.gap), number(own.macro_f1), *shares, _share(own.removals_right)]

    if not (report.before and report.after):
        return []
    names = "mean gap (CI_Δ)", "macro-F1", "recall", "harmless flagged", "sent to review", "removals that are right"
    rows = [list(row) for row in zip(names, column(report.before), column(report.after), strict=True)]
    note = "Macro-F1 is accuracy, with 1 the best. Recall is the share of the abuse that is caught."
    if report.gain and report.fairer:
        note += f" The mean gap falls by {interval(report.gain)}."
    return [Table(f"The fair sample of {report.measured_rows:,} rows", ["", "today", "after"], rows, note=note)]


def _trade_off(report: Report) -> list[Table]:
    def row(name: str, own: Figures, faults: Sequence[str] = ()) -> list[str]:
        shares = map(share, (own.recall, own.false_flags, own.reviews))
        return [name + " (unsound)" * bool(faults), number(own.gap), number(own.macro_f1), *shares]

    if not (report.before and report.curve):
        return []
    taken = None if report.faults else report.point
    rows = [row("today", report.before)] + [
        row(f"point {each.number}{' (taken)' * (each.number == taken)}", each.figures, each.faults)
        for each in report.curve
    ]
    unsound: dict[str, list[str]] = {}
    for each in (each for each in report.curve if each.faults):
        unsound.setdefault(each.faults[0], []).append(str(each.number))
    faults = "".join(f" At {listed(numbers)}, {fault}." for fault, numbers in unsound.items())
    note = f"The points run from the most accurate to the fairest. Pick one with `--point`.{faults}"
    header = ["", "mean gap", "macro-F1", "recall", "harmless flagged", "to review"]
    return [Table("The trade-off", header, rows, note=note)]


def _by_group(report: Report) -> list[Table]:
    def said(gap: Gap | None) -> str:
        return _bracketed(gap.ci_delta or 0, gap.interval) if gap else "-"

    if not ((before := report.before) and (after := report.after)):
        return []
    rows = [
        [name, said(before.attributes.get(name)), said(after.attributes.get(name)), f"{gap.noise_floor:.2f}"]
        for name, gap in (before.attributes | after.attributes).items()
    ]
    note = (
        "The gap, CI_Δ, is the largest difference between two groups' flag rates, among rows with the same label. "
        "Noise is the gap that a perfectly fair model would show on so many rows."
    )
    tables = [Table("The gap by attribute", ["", "today", "after", "noise"], rows, note=note)]
    for title, field in ("Recall by group", "recall"), ("Harmless rows flagged, by group", "false_flags"):
        rows = [
            [f"{old.group} ({old.attribute}, {was.rows:,} rows)", _share(was), _share(getattr(new, field))]
            for old, new in zip(before.groups, after.groups, strict=True)
            if (was := getattr(old, field)) and was.rows >= FEWEST
        ]
        tables.append(Table(title, ["group", "today", "after"], rows))
    return tables


def _changes(report: Report) -> list[Table]:
    """Examples are given of the two kinds of change that do harm."""
    counts = [[each.what, f"{each.rows:,}", f"{each.removed:,}"] for each in report.changes if each.rows]
    return [Table("What changes", ["", "rows", "of which removed"], counts)] + [
        Table(
            f"Some {each.what}",
            ["text", "score"],
            [[f"{one.text} (id {one.id})", f"{one.probability:.2f}"] for one in each.examples],
        )
        for each in report.changes[:2]
    ]


def _share(own: Share | None) -> str:
    return _bracketed(own.value, own.interval) if own else "-"


def _bracketed(value: float, bounds: tuple[float, float]) -> str:
    return f"{value:.2f} ({bounds[0]:.2f}-{bounds[1]:.2f})"
