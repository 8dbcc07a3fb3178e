"""The team lead's pages about a stretch of time: the overview of the last day, and the report on any period."""

from collections import Counter
from datetime import UTC, date, datetime, timedelta
from math import ceil, inf
from typing import Any, NamedTuple

from aiohttp import web
from sqlalchemy import Connection

from ooc_stream.records import audits, periods
from ooc_stream.web.console.context import notice, page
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
async def _report(request: web.Request) -> web.Response:
    today, query = datetime.now(UTC).date(), request.query
    try:
        last = date.fromisoformat(query.get("to") or today.isoformat())
        first = date.fromisoformat(query["from"]) if query.get("from") else None
        if not _EPOCH <= (first or last) <= last < date.max:
            raise ValueError
    except ValueError:
        advice = "Give two dates, such as 2026-01-31, with the first day on or before the last."
        return notice(request, 400, "That is not a period", advice)

    def gather(db: Connection, now: float) -> dict[str, Any]:
        end = ((last - _EPOCH).days + 1) * _DAY
        # Unless asked otherwise: thirty days, or as many of them as the record has.
        recorded = min((periods.first_hour(db) or now) // _DAY * _DAY, end - _DAY)
        start = (first - _EPOCH).days * _DAY if first else max(end - 30 * _DAY, recorded)
        reports = audits.latest_reports(db, start, end)
        return {
            "start": start,
            "end": end,
            "first": _EPOCH + timedelta(seconds=start),
            "last": last,
            "presets": _presets(today),
            "record_begins": periods.first_hour(db),
            "volume": _volume(db, start, end),
            "work": periods.work_over(db, start, end),
            "incidents": audits.incidents_over(db, start, end),
            "reports": reports,
            "audit": audit_body(db, reports, start, end, with_alerts=False),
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
