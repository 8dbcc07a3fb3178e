"""Prints a report. Names come from the data, so they are `Text` and never markup."""

from rich.console import Console
from rich.text import Text

from ooc_stream.messages.audit import FILE, Report
from ooc_stream.reports import conclusions
from ooc_stream.reports.audit import tables, wording
from ooc_stream.reports.audit.terms import explained
from ooc_stream.reports.tables import Table, print_tables
from ooc_stream.text import printable


def show(report: Report, console: Console, details: bool = False) -> None:
    """With `details`, the attributes are shown even when none has enough data for CI_Δ."""
    details, said, known = details or report.state != "not_enough_data", conclusions.of_report(report), set[str]()

    def say(line: str, style: str = "") -> None:
        console.print(Text(printable(line), style))

    def tabulate(*shown: Table, style: str = "bold") -> None:
        for table in shown:
            new = [meaning for meaning in explained(table) if meaning not in known]
            known.update(new)
            left = len(table.rows) - wording.MAX_LINES
            more = [f"{left:,} more are in --json and --report."] * (left > 0)
            note = " ".join(filter(None, [table.note, *more, *new]))
            print_tables(console, table._replace(rows=table.rows[: wording.MAX_LINES], note=note), style=style)

    say(said.finding, "bold")
    if details:
        say(f"How sure: {said.certainty}")
        say(f"What to do: {said.next_step}")
    for finding in report.findings[1:]:
        say(f"Also: {finding.summary}", "bold red")
    for doubt in report.doubts:
        if doubt.summary != said.finding:
            say(f"Also, though its size is uncertain: {doubt.summary}", "yellow")
    if overview := wording.overview(report):
        say(overview)
    say(f"The audit{f' of {report.task}' * (report.task != FILE)} rests on {wording.headline(report)}")
    for caveat in wording.caveats(report):
        say(caveat, "yellow")
    for name, attribute in wording.ranked(report):
        if details and (attribute.rows or attribute.incumbent):
            tabulate(tables.summary(attribute, report.min_cell)._replace(title=name))
            tabulate(tables.cells(report, name), tables.groups(report, name), tables.parts(attribute), style="dim")
    tabulate(tables.across(report), tables.contested(report))
    tabulate(tables.overall(report), tables.languages(report), tables.lean(report), tables.alerts(report))
    if left_out := wording.left_out(report):
        console.print(Text(f"\n{left_out}"))
