"""What every page has at hand, and how it is rendered."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from aiohttp import web
from jinja2 import ChoiceLoader, Environment, PackageLoader, PrefixLoader, StrictUndefined
from sqlalchemy import Connection

from ooc_stream.mentions import plain
from ooc_stream.policy.task import Task
from ooc_stream.records import audits, decisions, presence, queue
from ooc_stream.records.database import Record
from ooc_stream.records.decisions import Desk, Moderator
from ooc_stream.reports import conclusions
from ooc_stream.reports.page import coded
from ooc_stream.settings import Settings
from ooc_stream.settings.console import alert_path
from ooc_stream.web.console import formats, showing, story, wording
from ooc_stream.web.console.answers import answers

_LATE_SECONDS = 60


@dataclass(frozen=True)
class Console:
    settings: Settings
    tasks: dict[str, Task]
    record: Record
    desk: Desk
    example: bool = False

    def audit_clock(self, now: float) -> float | None:
        """The time against which an audit may be out of date. The example's auditor has stopped on purpose."""
        return None if self.example else now


class Frame(NamedTuple):
    """What the frame of every page shows."""

    backlog: queue.Backlog
    open_incidents: list[audits.Incident]
    read_to: float
    overdue: int
    """Decisions that should have reached Kafka by now."""


CONSOLE = web.AppKey("console", Console)
MODERATOR = web.RequestKey("moderator", Moderator)


async def page(
    request: web.Request, template: str, gather: Callable[[Connection, float], dict[str, Any]]
) -> web.Response:
    """`gather` is given the record and the time. It and the rendering run beside the event loop."""
    console, now = request.app[CONSOLE], time.time()

    def build(db: Connection) -> web.Response:
        count, due = decisions.unsent(db)
        open_incidents = audits.incidents_over(db, now + 1, now + 1)
        frame = Frame(queue.backlog(db), open_incidents, presence.read_to(db), count * (now - due > _LATE_SECONDS))
        return render(request, template, frame=frame, **gather(db, now))

    return await console.record.read(build)


def render(request: web.Request, template: str, status: int = 200, **values: Any) -> web.Response:
    usual = {
        "console": request.app[CONSOLE],
        "moderator": request.get(MODERATOR),
        "lead": is_lead(request),
        "path": request.path,
        "frame": None,
        "now": time.time(),
        "late": _LATE_SECONDS,
    }
    html = _templates().get_template(template).render(usual | values)
    return web.Response(body=html.encode(errors="replace"), status=status, content_type="text/html", charset="utf-8")


def is_lead(request: web.Request) -> bool:
    moderator = request.get(MODERATOR)
    return moderator is not None and request.app[CONSOLE].settings.console.is_lead(moderator.name)


def see(address: str) -> web.Response:
    """The answer to a form, so that a reload does not send it again."""
    return web.Response(status=303, headers={"Location": address})


def notice(request: web.Request, status: int, title: str, text: str) -> web.Response:
    return render(request, "notice.html", status, title=title, text=text)


async def form_of(request: web.Request) -> dict[str, str]:
    if request.content_type != "application/x-www-form-urlencoded":
        return {}
    try:
        return {name: str(value) for name, value in (await request.post()).items()}
    except (ValueError, LookupError):  # Not in its own character set, or in an unknown one.
        raise web.HTTPBadRequest from None


@cache
def _templates() -> Environment:
    shared = PrefixLoader({"reports": PackageLoader("ooc_stream.reports")})
    templates = Environment(
        loader=ChoiceLoader([PackageLoader("ooc_stream.web.console"), shared]),
        autoescape=True,
        undefined=StrictUndefined,
        auto_reload=False,
    )
    templates.filters |= formats.FILTERS | {"coded": coded, "plain": plain}
    templates.filters |= {"whole": showing.whole, "excerpt": showing.excerpt}
    templates.globals |= {
        "wording": wording,
        "story": story,
        "answers": answers,
        "conclusions": conclusions,
        "link": formats.link,
        "alert_path": alert_path,
    }
    return templates
