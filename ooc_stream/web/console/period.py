"""The team lead's pages about a stretch of time: the overview of the last day, and the report on any period."""

import time
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from math import ceil, inf
from typing import Any, NamedTuple

from aiohttp import web
from sqlalchemy import Connection

from ooc_stream.records import audits, periods
from ooc_stream.web.console import export, period_tables
from ooc_stream.web.console.context import CONSOLE, notice, page
from ooc_stream.web.console.fairness import audit_body

_DAY = 86400
_MAX_BARS = 62
_EPOCH = date(1970, 1, 1)

routes = web.RouteTableDef()


class Volume(NamedTuple):
    total: Counter[str]
    bars: list[tuple[float, Counter[str]]]
    step_hours: int
    most: int


@routes.get("/")
async def _overview(request: web.Request) -> web.Response:
    def gather(db: Connection, now: float) -> dict[str, Any]:
        end = (now // 3600 + 1) * 3600
        return {"reports": audits.latest_reports(db, 0, inf), "volume": _volume(db, end - _DAY, end)}

    return await page(request, "overview.html", gather)


@routes.get("/report")
@routes.get("/report.csv")
async def _report(request: web.Request) -> web.Response:
    today, query, console = datetime.now(UTC).date(), request.query, request.app[CONSOLE]
    try:
        last = date.fromisoformat(query.get("to") or today.isoformat())
        asked = date.fromisoformat(query["from"]) if query.get("from") else None
        if not _EPOCH <= (asked or last) <= last < date.max:
            raise ValueError
    except ValueError:
        advice = "Give two dates, such as 2026-01-31, with the first day on or before the last."
        return notice(request, 400, "That is not a period", advice)
    end, begins = ((last - _EPOCH).days + 1) * _DAY, await console.record.read(periods.first_hour)
    # Unless asked otherwise: thirty days, or as many of them as the record has.
    recorded = min((begins or time.time()) // _DAY * _DAY, end - _DAY)
    start = (asked - _EPOCH).days * _DAY if asked else max(end - 30 * _DAY, recorded)
    first = _EPOCH + timedelta(seconds=start)

    def figures(db: Connection) -> tuple[Volume, periods.Period, list[periods.Work]]:
        return _volume(db, start, end), periods.over(db, start, end), periods.work_over(db, start, end)

    volume, period, work = await console.record.read(figures)
    if request.path.endswith(".csv"):
        named = {"Content-Disposition": f'attachment; filename="moderation-{first}-to-{last}.csv"'}
        sheet = export.as_csv(first, last, volume.total, period, work)
        return web.Response(body=sheet, headers=named, content_type="text/csv", charset="utf-8")

    def gather(db: Connection, now: float) -> dict[str, Any]:
        reports, tallied = audits.latest_reports(db, start, end), periods.first_tally(db) or now
        return {
            "start": start,
            "end": end,
            "first": first,
            "last": last,
            "presets": _presets(today),
            "record_begins": begins,
            "tallies_begin": tallied if begins and tallied > max(start, begins) else None,
            "volume": volume,
            "period": period,
            "work": work,
            "tables": period_tables.tables(period, work, console.desk.letters),
            "as_of": console.audit_clock(min(now, end)),
            # An alert that is open today may not be tomorrow.
            "incidents": audits.incidents_over(db, start, end) if start <= now else [],
            "reports": reports,
            "audit": audit_body(db, reports, start, end, console.audit_clock(min(now, end)), with_alerts=False),
        }

    return await page(request, "report.html", gather)


def _volume(db: Connection, start: float, end: float) -> Volume:
    hours = int(end - start) // 3600
    step = 1 if hours <= _MAX_BARS else 24 * ceil(hours / 24 / _MAX_BARS)
    counts = periods.verdicts_over(db, start, end, step)
    bars = [(float(at), counts.get(at, Counter())) for at in range(int(start), int(end), step * 3600)]
    most = max([each["allow"] + each["review"] + each["remove"] for each in counts.values()], default=0)
    return Volume(sum(counts.values(), Counter()), bars, step, most)


def _presets(today: date) -> dict[str, tuple[date, date]]:
    month_end = today.replace(day=1) - timedelta(days=1)
    return {
        "Today": (today, today),
        "Last 7 days": (today - timedelta(days=6), today),
        "Last month": (month_end.replace(day=1), month_end),
        "This year": (today.replace(month=1, day=1), today),
        "Last year": (date(today.year - 1, 1, 1), date(today.year - 1, 12, 31)),
    }
