"""What a report says, in sentences and bars, which the terminal and the page both show."""

from collections import Counter
from typing import NamedTuple

from ooc_stream.figures.gaps import unjudged
from ooc_stream.messages.audit import Alert, Attribute, Cell, Figures, Finding, Report
from ooc_stream.reports.sentences import by, people
from ooc_stream.reports.words import listed, points, quoted, share, shortened
from ooc_stream.text import printable

MAX_LINES = 40
"""Of a table in a terminal."""
_MAX_PAST_ALERTS = 40
_BARS = 8
"""Of one stratum, before the rest are folded away. A marked one never is."""
_COUNTS = {
    "verdicts_waiting": "verdicts without a label",
    "labels_waiting": "labels without a verdict",
    "labels_ambiguous": "labels that do not say which edit they mean",
    "labels_from_queue": "labels from the review queue, which is no random sample",
    "verdicts_expired": "verdicts that never got a label",
    "labels_expired": "labels that never got a verdict",
    "labels_too_old": "labels older than the topics' retention",
    "repeats": "repeated rows",
    "corrected": "rows replaced by a later one of the same id",
    "rejudged": "rejudgements, which are shown apart",
    "copies": "copies of one text",
    "forgotten": "forgotten items",
    "unreadable": "unreadable records",
    "other_task": "rows of another task",
    "untracked": "rows whose group or attribute is one of too many",
}


class Bar(NamedTuple):
    group: str
    share: float
    rows: int
    marked: bool
    hurt: bool


def firing(changes: list[Alert]) -> list[Alert]:
    """The alerts that have not resolved by the end."""
    return [alert for alert in {alert.key: alert for alert in changes}.values() if alert.state == "firing"]


def first_fault(report: Report) -> str | None:
    if alerts := firing(report.alerts):
        return f"{len(alerts)} firing; the first: {alerts[0].summary}"
    if report.findings:
        return report.findings[0].summary
    return None if report.state == "ok" else "there is not enough data to pass the audit"


def measured(attribute: Attribute) -> Figures:
    """The verdicts' figures, or where there are none the incumbent's."""
    return attribute if attribute.rows else attribute.incumbent or attribute


def headline(report: Report) -> str:
    rows = max(report.overall.rows, report.incumbent.rows if report.incumbent else 0)
    said = f"{rows:,} labelled {report.unit} (it covers {report.window})."
    if report.positive and report.unit != "comments":
        said += f" Flagged means that the prediction is {quoted(report.positive)}."
    if report.state == "stale":
        return f"{said} Stale: no label has come for a long time."
    return f"{said} Not enough data to compare groups." if report.state == "not_enough_data" else said


def overview(report: Report) -> str:
    """How good the model is for everyone, which no gap shows."""
    own = report.overall if report.overall.rows else report.incumbent
    if not own or min(own.positives, own.negatives) < report.min_cell:
        return ""
    who = "the model" if report.overall.rows else "your present classifier"
    parts = [
        f"catches {share(own.recall or 0)} of what it should",
        f"wrongly flags {share(own.false_flag_rate or 0)} of the rest",
        *[f"sends {share(own.needs_review_rate or 0)} to a person"] * bool(own.needs_review_rate),
    ]
    return f"Over all groups, {who} {listed(parts)}."


def as_found(report: Report, alert: Alert) -> str:
    """An open alert in a few words, if the report tells of the same gap. One gap then has one pair of figures."""
    told = {(each.predictor, each.attribute, each.group) for each in (*report.findings, *report.doubts)}
    if alert.kind != "gap" or not alert.hurt or (alert.predictor, alert.attribute, alert.hurt) not in told:
        return ""
    among = report.strata.get(alert.stratum or "", report.unit)
    return by(alert.predictor, f"The gap that hurts {people(alert.hurt)}, by {alert.attribute}, among {among}.")


def standing(report: Report, name: str) -> str:
    """One attribute in a sentence."""
    main = measured(report.attributes[name])
    faults: list[Finding | Alert] = [*report.findings, *report.doubts, *firing(report.alerts)]
    if own := [each.summary for each in faults if each.attribute == name]:
        return own[0]
    if not main.worst:
        return f"It is too early to say: no two groups have {report.min_cell} {report.unit} each with the same label."
    if main.interval[1] <= report.tolerance:
        return "The groups that could be compared are treated alike."
    doubt = f"a gap of up to {points(main.interval[1])} percentage points is possible"
    if not main.ci_delta:
        return f"No gap shows, but with so few labels {doubt}."
    between = f"between {people(main.worst.higher)} and {people(main.worst.lower)}"
    return f"The widest gap, {between}, is {points(main.ci_delta)} points. It may be within the tolerance, but {doubt}."


def marked(report: Report, name: str) -> set[tuple[str | None, str | None]]:
    """The cells of the widest gap, of each group that is hurt, and of an alert."""
    main = measured(report.attributes[name])
    pairs = [(each.stratum, each.group, each.against) for each in firing(report.alerts) if each.attribute == name]
    pairs += [(each.stratum, each.group, each.against) for each in main.hurt]
    pairs += [(main.worst.stratum, main.worst.higher, main.worst.lower)] if main.worst and main.ci_delta else []
    return {(stratum, group) for stratum, *groups in pairs for group in groups}


def bars(report: Report, name: str) -> list[tuple[str, list[Bar], list[Bar]]]:
    """For each stratum a title, the bars that are always shown, and the rest. A longer bar is always the worse."""
    first, found = marked(report, name), dict[str, list[Bar]]()
    main = measured(report.attributes[name])
    hurt = {(each.stratum, each.group) for each in main.hurt}
    for cell in ranked_cells(report, name):
        if cell.rate is not None:
            harm = 1 - cell.rate if cell.stratum in main.deserved else cell.rate
            where = cell.stratum, cell.group
            found.setdefault(cell.stratum, []).append(Bar(cell.group, harm, cell.n, where in first, where in hurt))
    charts = []
    for stratum, own in found.items():
        among = report.strata.get(stratum, f"items that are {stratum}")
        shown = max(_BARS, sum(bar.marked for bar in own))
        top, rest = (sorted(part, key=lambda bar: -bar.share) for part in (own[:shown], own[shown:]))
        charts.append((f"The share {'missed' if stratum in main.deserved else 'flagged'} of {among}", top, rest))
    return charts


def not_judged(report: Report, name: str) -> str:
    main = measured(report.attributes[name])
    names = [*map(shortened, unjudged(main)), *[f"{main.unlisted:,} rarer groups"] * bool(main.unlisted)]
    return f"Too few labels to judge in full: {listed(names)}." if names else ""


def unmeasured(report: Report) -> str:
    names = [name for name, each in report.attributes.items() if not (each.rows or each.incumbent)]
    return f"Nothing can be said yet of {', '.join(names)}: no labelled item names them." if names else ""


def caveats(report: Report) -> list[str]:
    said = []
    if inferred := [
        f"{each.inferred_rows:,} for {name}" for name, each in report.attributes.items() if each.inferred_rows
    ]:
        said.append(
            f"Rows that came with no groups were given those that their text names ({', '.join(inferred)}). "
            "Inferred groups miss what is only implied, and include passing mentions."
        )
    if languages := report.traffic.unreadable_languages:
        some = ", ".join(f"{language} {count:,}" for language, count in list(languages.items())[:8])
        said.append(
            f"Texts in a language that we cannot read: {sum(languages.values()):,} ({some}). "
            "No group can be found in them, so they are not protected."
        )
    return [printable(each) for each in said]


def left_out(report: Report) -> str:
    counts = [f"{count:,} {_COUNTS.get(cause, cause)}" for cause, count in report.counts.items()]
    return f"Not in the figures: {'; '.join(counts)}." if counts else ""


def ranked(report: Report) -> list[tuple[str, Attribute]]:
    """Those under an alert first, then the surest gaps, and last the attributes that have too few rows."""
    alerted = {alert.attribute for alert in firing(report.alerts)}
    order = {name: (not measured(own).worst, -measured(own).interval[0]) for name, own in report.attributes.items()}
    return sorted(report.attributes.items(), key=lambda each: (each[0] not in alerted, order[each[0]]))


def incidents(changes: list[Alert]) -> list[tuple[Alert, Alert | None]]:
    """Each time that an alert fired, with its end if it has one. Those that still fire come first."""
    ended: list[tuple[Alert, Alert | None]] = []
    current: dict[str, Alert] = {}
    for alert in changes:
        if alert.state == "firing":
            current[alert.key] = alert
        elif fired := current.pop(alert.key, None):
            ended.append((fired, alert))
    return [*((alert, None) for alert in current.values()), *reversed(ended[-_MAX_PAST_ALERTS:])]


def ranked_cells(report: Report, name: str) -> list[Cell]:
    """The marked ones first. Then, where most items are flagged, those flagged least; elsewhere those flagged most."""
    first, cells = marked(report, name), measured(report.attributes[name]).cells
    majority: Counter[str] = Counter()
    for cell in cells:
        majority[cell.stratum] += 2 * cell.flagged - cell.n

    def order(cell: Cell) -> tuple[bool, bool, str, float]:
        rate = (cell.rate or 0) * (1 if majority[cell.stratum] > 0 else -1)
        return (cell.stratum, cell.group) not in first, cell.rate is None, cell.stratum, rate

    return sorted(cells, key=order)
