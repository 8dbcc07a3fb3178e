"""A report as tables of plain text, which the terminal and the page both show."""

from ooc_stream.messages.audit import Attribute, Cell, Figures, Gap, Quality, Report
from ooc_stream.reports.audit.wording import MAX_LINES, as_found, incidents, marked, measured, ranked_cells
from ooc_stream.reports.sentences import language
from ooc_stream.reports.tables import Table
from ooc_stream.reports.words import duration, interval, number, percent, quoted, share, shortened, when

_QUALITY = ["macro-F1", "recall", "wrongly flagged", "flag rate", "to review", "rows"]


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
    ranked = ranked_cells(report, name)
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
