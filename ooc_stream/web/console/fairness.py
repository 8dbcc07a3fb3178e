"""The team lead's pages: the alerts with their comments, and the audit."""

from math import inf
from typing import Any

from aiohttp import web
from markupsafe import Markup
from sqlalchemy import Connection

from ooc_stream.messages.audit import Report
from ooc_stream.records import audits
from ooc_stream.reports.audit import page as audit_page
from ooc_stream.reports.audit.history import Point
from ooc_stream.reports.page import STYLE
from ooc_stream.settings.console import alert_path
from ooc_stream.web.console.context import CONSOLE, notice, page
from ooc_stream.web.console.evidence import examples_of

_DAY = 86400
_LISTED_INCIDENTS = 200
_AUDIT_DAYS = 30

routes = web.RouteTableDef()


@routes.get("/alerts")
async def _alerts(request: web.Request) -> web.Response:
    return await page(
        request, "alerts.html", lambda db, now: {"incidents": audits.incidents_over(db, 0, now + 1, _LISTED_INCIDENTS)}
    )


@routes.get("/alerts/{alert_id:.+}")
async def _alert(request: web.Request) -> web.Response:
    console = request.app[CONSOLE]
    if not (incident := await console.record.read(audits.find, request.match_info["alert_id"])):
        advice = "A new alert takes a few seconds to get here, so reload. If it stays away, the recorder is behind."
        return notice(request, 404, "This alert is not in the record", advice)

    def gather(db: Connection, now: float) -> dict[str, Any]:
        return {"incident": incident, "examples": examples_of(db, console, incident.alert, now)}

    return await page(request, "alert.html", gather)


@routes.get("/audit")
async def _audit(request: web.Request) -> web.Response:
    def gather(db: Connection, now: float) -> dict[str, Any]:
        reports, as_of = audits.latest_reports(db, 0, inf), request.app[CONSOLE].audit_clock(now)
        return {"audit": audit_body(db, reports, now - _AUDIT_DAYS * _DAY, now + 1, as_of)}

    return await page(request, "audit.html", gather)


@routes.get("/audit.css")
async def _audit_style(_: web.Request) -> web.Response:
    return web.Response(text=STYLE, content_type="text/css")


def audit_body(
    db: Connection, reports: list[Report], start: float, end: float, as_of: float | None, with_alerts: bool = True
) -> Markup | None:
    incidents, sections = audits.incidents_over(db, start, end, _LISTED_INCIDENTS), []
    for report in reports:
        series: dict[str, list[Point]] = {}
        for at, gaps in audits.gaps_over(db, report.task, start, end):
            for name, (interval, values) in gaps.items():
                series.setdefault(name, []).append(Point(int(at), at, interval, values))
        own = sorted((each for each in incidents if each.alert.task == report.task), key=lambda each: each.began)
        changes = [alert for each in own for alert in (each.alert, each.resolution) if alert]
        sections.append(audit_page.Section(report, series, changes))
    return audit_page.body(sections, lambda alert: alert_path(alert.alert_id), with_alerts, as_of) if sections else None
