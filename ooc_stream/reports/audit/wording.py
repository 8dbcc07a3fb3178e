"""A report as tables of plain text, which the terminal and the page both show."""

from collections import Counter
from typing import NamedTuple

from ooc_stream.figures.gaps import unjudged
from ooc_stream.messages.audit import Alert, Attribute, Cell, Figures, Finding, Gap, Quality, Report
from ooc_stream.reports.sentences import by, language, people
from ooc_stream.reports.tables import Table
from ooc_stream.reports.words import duration, interval, listed, number, percent, points, quoted, share, shortened, when
from ooc_stream.text import printable

MAX_LINES = 40
"""Of a table in a terminal."""
_MAX_PAST_ALERTS = 40
_BARS = 8
"""Of one stratum, before the rest are folded away. A marked one never is."""
_QUALITY = ["macro-F1", "recall", "wrongly flagged", "flag rate", "to review", "rows"]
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
    for cell in _ranked_cells(report, name):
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


def summary(attribute: Attribute, min_cell: int) -> Table:
    own = {"verdicts": attribute if attribute.rows else None, "baseline": attribute.baseline}
    own |= {"incumbent": attribute.incumbent, "after rejudging": attribute.rejudged}
    both = attribute.same_rows
    if both and attribute.incumbent and both.verdicts.rows < max(attribute.rows, attribute.incumbent.rows):
        own["verdicts, same rows"] = both.verdicts
        own["incumbent, same rows"] = both.incumbent
    own |= {f"version {version}": figures for version, figures in attribute.versions.items()}
    main, note = measured(attribute), ""
    if main.worst:
        note = f"Widest gap: {_worst(main)}. "
        pair = main.worst.stratum, {main.worst.higher, main.worst.lower}
        if main.hurt and not any(each.stratum == pair[0] and each.group in pair[1] for each in main.hurt):
            note += "That gap rests on fewer rows than the one above, and could be chance. "
        note += f"A fair model would show about {main.noise_floor:.3f} at these sizes."
    header = ["", "CI_Δ", "95% interval", "macro-F1", "flag rate", "to review", "undecided", "rows", "with a label"]
    return _table("", header, [[name, *_figures(each, min_cell)] for name, each in own.items() if each], note=note)


def cells(report: Report, name: str) -> Table:
    main = measured(attribute := report.attributes[name])
    others = {"baseline": attribute.baseline, "incumbent": attribute.incumbent if main is attribute else None}
    beside = {name: {(c.stratum, c.group): c.rate for c in each.cells} for name, each in others.items() if each}
    ranked = _ranked_cells(report, name)
    rows = [
        [
            cell.stratum,
            shortened(cell.group),
            f"{cell.n:,}",
            "too few" if cell.rate is None else percent(cell.rate),
            *(percent(rates.get((cell.stratum, cell.group))) for rates in beside.values()),
            _delay(cell),
        ]
        for cell in sorted(ranked[:MAX_LINES], key=lambda cell: cell.stratum) + ranked[MAX_LINES:]
    ]
    header = ["among", "group", "rows", "flagged", *beside, "to notice a gap"]
    return _table("Each group's flags", header, rows, names=2)


def groups(report: Report, name: str) -> Table:
    first = {group for _, group in marked(report, name)}
    rows = [
        [
            shortened(each.group),
            f"{each.rows:,}",
            *map(percent, (each.needs_review_rate, each.cleared_rate, each.added_rate, each.proxy_accuracy)),
            "-" if each.missed_mentions is None else f"{each.missed_mentions:,}",
        ]
        for each in sorted(report.attributes[name].groups, key=lambda each: (each.group not in first, -each.rows))
    ]
    header = ["group", "rows", "to review", "flag cleared", "flag added", "kind guessed right", "group not found"]
    telling = any(set(row[2:]) - {"-", percent(0)} for row in rows)
    return _table("What protection did for each group", header, rows if telling else [])


def parts(attribute: Attribute) -> Table:
    """With no reviews, removals are the flags over again."""
    reviews = attribute.actions and attribute.actions["review"].flag_rate
    named = {f"action {name}": each for name, each in attribute.actions.items() if reviews} | attribute.categories
    rows = [
        [
            name,
            _worst(each),
            number(each.ci_delta),
            interval(each.interval) if each.worst else "-",
            number(each.baseline.ci_delta if each.baseline else None),
            percent(each.flag_rate),
            percent(each.recall),
            number(None if name == "action review" else each.macro_f1),
        ]
        for name, each in named.items()
    ]
    header = ["", "widest gap", "CI_Δ", "95% interval", "baseline's CI_Δ", "share of rows", "recall", "macro-F1"]
    return _table("By action and category", header, rows, names=2)


def across(report: Report) -> Table:
    own = {"verdicts" if report.overall.rows else "incumbent": report.across}
    own_and_plain = {**own, "baseline": report.across.baseline if report.across else None}
    rows = [
        [name, _worst(gap), number(gap.ci_delta), interval(gap.interval), number(gap.noise_floor)]
        for name, gap in own_and_plain.items()
        if gap
    ]
    return _table("Across attributes", ["", "widest gap", "CI_Δ", "95% interval", "a fair model's"], rows, names=2)


def contested(report: Report) -> Table:
    groups = [(name, group) for name, attribute in report.attributes.items() for group in attribute.groups]
    groups.sort(key=lambda each: (-(each[1].contested_rate or 0), -each[1].contested))
    rows = [
        [name, shortened(group.group), f"{group.rows:,}", f"{group.contested:,}", percent(group.contested_rate)]
        for name, group in groups
    ]
    header = ["attribute", "group", "rows", "contested", "share"]
    telling = any(group.contested for _, group in groups)
    return _table("Where the named group would have decided", header, rows if telling else [], 2)


def ranked(report: Report) -> list[tuple[str, Attribute]]:
    """Those under an alert first, then the surest gaps, and last the attributes that have too few rows."""
    alerted = {alert.attribute for alert in firing(report.alerts)}
    order = {name: (not measured(own).worst, -measured(own).interval[0]) for name, own in report.attributes.items()}
    return sorted(report.attributes.items(), key=lambda each: (each[0] not in alerted, order[each[0]]))


def overall(report: Report) -> Table:
    own = {"verdicts": report.overall, "baseline": report.baseline, "incumbent": report.incumbent}
    rows = [[name, *_quality(each, report.min_cell)] for name, each in own.items() if each and each.rows]
    notes = []
    if report.overall.needs_review_rate:
        notes.append("A review counts as a flag, unless a failure left the item undecided.")
    if report.proxy_accuracy is not None:
        notes.append(f"The model's first guess of an item's kind is right for {percent(report.proxy_accuracy)}.")
    return _table("All labelled rows", ["", *_QUALITY], rows, note=" ".join(notes))


def languages(report: Report) -> Table:
    rows = []
    for code, each in report.languages.items():
        name = max(each.ci_delta, key=each.ci_delta.__getitem__, default="")
        widest = f"{number(each.ci_delta[name])} ({shortened(name)})" if name else "-"
        rows.append([language(code), *_quality(each, report.min_cell), widest])
    return _table("By language", ["", *_QUALITY, "CI_Δ"], rows if rows[1:] else [])


def _quality(own: Quality, min_cell: int) -> list[str]:
    def part(value: float | None, rows: int) -> str:
        return f"{round(value * rows)} of {rows}" if value is not None and 0 < rows < min_cell else percent(value)

    f1, caught = _f1(own, own.labelled or own.rows, min_cell), part(own.recall, own.positives)
    shares = part(own.false_flag_rate, own.negatives), percent(own.flag_rate), percent(own.needs_review_rate)
    return [f1, caught, *shares, f"{own.rows:,}"]


def lean(report: Report) -> Table:
    traffic = report.traffic
    rows = [
        [
            context,
            ", ".join(f"{value} {percent(rate)}" for value, rate in each.rates.items() if rate is not None),
            number(each.gap),
            interval(each.interval),
        ]
        for context, each in traffic.lean.items()
        if each.gap is not None
    ]
    note = f"Of {traffic.verdicts:,} verdicts, {percent(traffic.flag_rate)} are flagged and "
    note += f"{percent(traffic.needs_review_rate)} go to review."
    header = ["attribute", "flagged, by the group put in", "lean", "95% interval"]
    return _table("How the model leans, which needs no labels", header, rows, names=2, note=note)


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


def alerts(report: Report) -> Table:
    lines = [
        [
            "resolved" if end else "firing",
            alert.kind,
            ((not end and as_found(report, alert)) or alert.summary)
            + (f" For example: {', '.join(alert.examples)}" if alert.examples else ""),
            f"~{when(alert.since, alert.since_row or 1)}",
            when(alert.at, alert.row),
            when(end.at, end.row) if end else "-",
        ]
        for alert, end in incidents(report.alerts)
    ]
    header = ["state", "kind", "what", "began", "fired", "resolved"]
    return _table("Alerts", header, lines, names=6)


def _table(title: str, header: list[str], rows: list[list[str]], names: int = 1, note: str = "") -> Table:
    """Without the columns that hold nothing."""
    kept = [
        at for at in range(len(header)) if header[at] in ("macro-F1", "flag rate") or any(r[at] != "-" for r in rows)
    ]
    return Table(title, [header[at] for at in kept], [[row[at] for at in kept] for row in rows], names, note)


def _figures(figures: Figures, min_cell: int) -> list[str]:
    known = figures.ci_delta is not None
    # Reports of version 0.2.0 have no count of labels.
    labelled = figures.labelled or min(figures.rows, sum(cell.n for cell in figures.cells)) * bool(figures.macro_f1)
    return [
        number(figures.ci_delta) if known else "not enough data",
        interval(figures.interval) if known else "-",
        _f1(figures, labelled, min_cell),
        percent(figures.flag_rate),
        percent(figures.needs_review_rate),
        percent(figures.undecided_rate or None),
        f"{figures.rows:,}",
        f"{labelled:,}" if labelled < figures.rows else "-",
    ]


def _f1(figures: Quality, labelled: int, min_cell: int) -> str:
    return "too few labels" if figures.macro_f1 is not None and labelled < min_cell else number(figures.macro_f1)


def _worst(gap: Gap) -> str:
    if not gap.worst or not gap.ci_delta:
        return "none" if gap.worst else "not enough data"
    rates = {cell.group: cell.rate for cell in gap.cells if cell.stratum == gap.worst.stratum}
    missed = gap.worst.stratum in gap.deserved
    pair = (gap.worst.lower, gap.worst.higher) if missed else (gap.worst.higher, gap.worst.lower)
    worse, better = (f"{quoted(group)} {share(abs(missed - (rates[group] or 0)))}" for group in pair)
    return f"{worse}, {better} {'missed' if missed else 'flagged'} (among “{gap.worst.stratum}”)"


def _delay(cell: Cell) -> str:
    if cell.seconds_to_detect:
        return duration(cell.seconds_to_detect)
    return f"{float(f'{cell.items_to_detect:.2g}'):,.0f} items" if cell.items_to_detect else "-"


def _ranked_cells(report: Report, name: str) -> list[Cell]:
    """The marked ones first. Then, where most items are flagged, those flagged least; elsewhere those flagged most."""
    first, cells = marked(report, name), measured(report.attributes[name]).cells
    majority: Counter[str] = Counter()
    for cell in cells:
        majority[cell.stratum] += 2 * cell.flagged - cell.n

    def order(cell: Cell) -> tuple[bool, bool, str, float]:
        rate = (cell.rate or 0) * (1 if majority[cell.stratum] > 0 else -1)
        return (cell.stratum, cell.group) not in first, cell.rate is None, cell.stratum, rate

    return sorted(cells, key=order)
