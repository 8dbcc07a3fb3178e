"""The period report's tables about people's work and the model's errors."""

from ooc_stream.figures.rates import Rate
from ooc_stream.records.periods import Period, Work
from ooc_stream.reports.tables import Table
from ooc_stream.reports.words import duration, share
from ooc_stream.standing.letters import Letters
from ooc_stream.web.console import wording
from ooc_stream.web.console.period_figures import EVENTS, languages

_NOTES = {
    "Users' reports": "All the reports of one comment get one decision.",
    "Appeals": "An answer counts on its own day, so it may be to an appeal from before the period.",
    "Reversals and missed deadlines": "Reversals include those on appeal, after a report and in a spot check.",
}


def tables(period: Period, work: list[Work], letters: Letters) -> list[Table]:
    """Those that would be empty have no rows."""
    events = [_events(period, title) for title in EVENTS]
    return [*events * bool(period.counts), _waits(period), _errors(period), _rules(period, letters), _work(work)]


def _events(period: Period, title: str) -> Table:
    rows = [[words, f"{period.counts[name]:,}"] for name, words in EVENTS[title].items()]
    return Table(title, ["", "Number"], rows, note=_NOTES[title])


def _waits(period: Period) -> Table:
    rows = [
        [f"{kind.capitalize()}s", f"{own.decided:,}", *map(duration, own[1:])] for kind, own in period.waits().items()
    ]
    header = ["", "Decided", "Average wait", "Half within", "Nine in ten within"]
    return Table("Time to decide", header, rows, note="What nobody decided in time is not in these figures.")


def _errors(period: Period) -> Table:
    rows = [
        [
            wording.language(each.code),
            f"{each.judged:,}",
            f"{each.removed:,}",
            _estimate(each.wrongly_removed),
            _estimate(each.wrongly_allowed),
            f"{each.overturned.hits:,} of {each.overturned.n:,}" if each.overturned.n else "none seen",
        ]
        for each in languages(period)
    ]
    header = ["Language", "Judged", "Removed", "Wrongly removed", "Wrongly allowed", "Reversed on a second look"]
    note = (
        "“Wrongly” is by spot checks: comments drawn at random, and decided without sight of the verdict. "
        "In brackets is the range in which the true rate lies, with 95% certainty; more spot checks narrow it. "
        "Comments that name a group weigh more if you draw them more often. "
        "Second looks follow appeals and reports, so they show the model at its worst and give no error rate."
    )
    return Table("The model's errors, by language", header, rows, note=note)


def _estimate(rate: Rate) -> str:
    return f"{rate.hits:,} of {rate.n:,} ({' to '.join(map(share, rate.interval()))})" if rate.n else "not checked"


def _rules(period: Period, letters: Letters) -> Table:
    counts = period.of_kind("rule").most_common()
    rows = [[letters.name_of(rule) or rule or "No rule given", f"{count:,}"] for rule, count in counts]
    note = "These include removals in your site's own tools."
    return Table("Moderators' removals, by rule", ["Rule", "Removed"], rows, note=note)


def _work(work: list[Work]) -> Table:
    rows = [[own.moderator, *(f"{n:,}" for n in (own.decided - own.removed, own.removed, own.appeals))] for own in work]
    note = "A second look, as on an appeal, also counts as allowed or removed. Undone decisions are left out."
    return Table("Moderators' decisions", ["Moderator", "Allowed", "Removed", "Second looks"], rows, note=note)
