"""The report on a period as CSV: one figure a row, so that any spreadsheet can filter and add them."""

from collections import Counter
from collections.abc import Iterator
from datetime import date

from ooc_stream.files.sheet import sheet_of
from ooc_stream.records.periods import Period, Work
from ooc_stream.web.console.period_figures import EVENTS, languages

_COLUMNS = ("period", "section", "of", "figure", "value")


def as_csv(first: date, last: date, verdicts: Counter[str], period: Period, work: list[Work]) -> bytes:
    days = f"from {first} to {last}"
    return sheet_of(_COLUMNS, (dict(zip(_COLUMNS, (days, *row), strict=True)) for row in _rows(verdicts, period, work)))


def _rows(verdicts: Counter[str], period: Period, work: list[Work]) -> Iterator[tuple[str, str, str, int]]:
    for name in ("allow", "review", "remove", "contested"):
        yield "verdict", "", name, verdicts[name]
    for name in (name for own in EVENTS.values() for name in own):
        section, _, figure = name.partition(":")
        yield section, "", figure, period.counts[name]
    for kind, waits in period.waits().items():
        names = "decided", "mean_seconds", "half_within_seconds", "nine_in_ten_within_seconds"
        yield from (("time_to_decide", kind, name, round(value)) for name, value in zip(names, waits, strict=True))
    for each in languages(period):
        counts = {
            "judged": each.judged,
            "removed": each.removed,
            "removals_checked": each.wrongly_removed.n,
            "wrongly_removed": each.wrongly_removed.hits,
            "allowed_checked": each.wrongly_allowed.n,
            "wrongly_allowed": each.wrongly_allowed.hits,
            "second_looks": each.overturned.n,
            "reversed": each.overturned.hits,
        }
        yield from (("language", each.code, name, count) for name, count in counts.items())
    for rule, count in period.of_kind("rule").most_common():
        yield "rule", rule, "removed", count
    for own in work:
        counts = {"allowed": own.decided - own.removed, "removed": own.removed, "second_looks": own.appeals}
        yield from (("moderator", own.moderator, name, count) for name, count in counts.items())
