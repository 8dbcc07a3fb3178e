"""The audit page, served live or saved by `audit --report`."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from markupsafe import Markup

from ooc_stream.messages.audit import Alert, Report
from ooc_stream.reports import conclusions, page
from ooc_stream.reports.audit import tables, wording
from ooc_stream.reports.audit.history import Point, chart
from ooc_stream.reports.audit.terms import explained
from ooc_stream.reports.words import when


class Section(NamedTuple):
    report: Report
    series: Mapping[str, Sequence[Point]]
    """By attribute."""
    history: list[Alert]
    """Changes of state, the oldest first."""


Link = Callable[[Alert], str | None]
"""Gives the address of an alert's comments."""


def render(sections: Sequence[Section], subject: str, now: datetime, link: Link | None = None) -> str:
    """It never reloads itself, which would take from its reader what they had opened or selected."""
    return page.render(__package__, "page.html", subject=subject, made=when(now), body=body(sections, link))


def body(
    sections: Sequence[Section], link: Link | None = None, with_alerts: bool = True, now: float | None = None
) -> Markup:
    """The audit as part of another page. A report from long before `now` is shown as out of date."""
    tools = {
        "wording": wording,
        "tables": tables,
        "conclusions": conclusions,
        "chart": chart,
        "explained": explained,
        "when": when,
    }
    shown = {"sections": sections, "link": link, "with_alerts": with_alerts, "now": now}
    return Markup(page.render(__package__, "body.html", **tools, **shown))
