"""The moderators' pages: the queue, the comment in hand, the open appeals, and a comment's history."""

import re
import secrets
import time
from collections.abc import Sequence
from functools import partial
from typing import Any

from aiohttp import web
from sqlalchemy import Connection

from ooc_stream.records import decisions, erasing, events, history, queue
from ooc_stream.records.decisions import Choice, Refused
from ooc_stream.records.history import Act, Comment
from ooc_stream.web.console import wording
from ooc_stream.web.console.answers import answers
from ooc_stream.web.console.context import CONSOLE, MODERATOR, form_of, is_lead, page, see
from ooc_stream.web.console.formats import link

_LISTED = 50
_LATEST_DECISIONS = 20
_REPORTS_QUOTED = 5
_UNDO_SECONDS = 3600
"""How far back the undo key reaches. A comment's own page can undo an older decision."""
_DECISION = re.compile(r"(?P<id>[0-9a-f]{32})-(?P<acts>[0-9]{1,6})")

routes = web.RouteTableDef()


@routes.get("/queue")
async def _queue(request: web.Request) -> web.Response:
    def gather(db: Connection, now: float) -> dict[str, Any]:
        return {"listed": _comments(db, request, queue.worst(db, _LISTED), now)} | _news(db, request, now)

    return await page(request, "queue.html", gather)


@routes.get("/review")
async def _review(request: web.Request) -> web.Response:
    def gather(db: Connection, now: float) -> dict[str, Any]:
        held = queue.held(db, request[MODERATOR].seat)
        for _, comment in _comments(db, request, [held] if held else [], now):
            quoted = events.report_words(db, comment.item, _REPORTS_QUOTED) if comment.standing.reports else []
            return {"comment": comment, "report_words": quoted} | _news(db, request, now)
        return {"comment": None} | _news(db, request, now)

    return await page(request, "review.html", gather)


@routes.post("/review/take")
async def _take(request: web.Request) -> web.Response:
    query, seat = request.query, request[MODERATOR].seat
    choice = (query["id"], query.get("task", "")) if "id" in query else None
    if await _take_next(request, choice):
        return see("/review")
    if choice:
        return see(link("/queue", refused="taken"))
    # What was skipped comes back only when nothing else is left, and only when it is asked for.
    await request.app[CONSOLE].record.write(queue.unskip, seat)
    await _take_next(request)
    return see("/review")


@routes.post("/review/skip")
async def _skip(request: web.Request) -> web.Response:
    await request.app[CONSOLE].record.write(queue.skip, request[MODERATOR].seat, request.query.get("id", ""))
    await _take_next(request)
    return see("/review")


@routes.post("/review/stop")
async def _stop(request: web.Request) -> web.Response:
    await request.app[CONSOLE].record.write(queue.release, request[MODERATOR].seat)
    return see("/queue")


@routes.post("/decide")
async def _decide(request: web.Request) -> web.Response:
    console, query, form = request.app[CONSOLE], request.query, await form_of(request)
    item, task = query.get("id", ""), query.get("task", "")
    offered = {each.value: each for each in answers(console.tasks.get(task), console.desk.letters)}
    answer, decision = offered.get(form.get("answer", "")), _DECISION.fullmatch(form.get("decision", ""))
    if not (answer and decision):
        raise web.HTTPBadRequest(text="Nothing was saved. Go back, reload the page and decide again.\n")
    seen = query.get("verdict", ""), int(decision["acts"])
    choice = Choice(decision["id"], item, task, *seen, answer.action, answer.label, answer.rule)
    news = {"done": choice.decision_id}
    try:
        await console.record.write(console.desk.decide, request[MODERATOR], choice, time.time())
    except Refused as error:
        news = {"refused": error.cause}
    if form.get("then") == "item":
        return see(link("/item", id=item, **news))
    await _take_next(request)
    return see(link("/review", **news))


@routes.post("/undo")
async def _undo(request: web.Request) -> web.Response:
    console, form = request.app[CONSOLE], await form_of(request)
    decision_id = form.get("decision", "")
    news = {"done": decision_id}
    if (act := await console.record.read(decisions.find, decision_id)) and not _may_see(request, act):
        news = {"refused": "others"}
    else:
        try:
            await console.record.write(console.desk.undo, request[MODERATOR], decision_id, time.time())
        except Refused as error:
            news = {"refused": error.cause}
    item = request.query.get("id")
    return see(link("/item" if item else "/review", id=item, **news))


@routes.get("/item")
async def _item(request: web.Request) -> web.Response:
    desk, item = request.app[CONSOLE].desk, request.query.get("id", "").strip()

    def history_of(db: Connection, now: float) -> dict[str, Any]:
        quoted = events.report_words(db, comments[0].item, _REPORTS_QUOTED)
        return {"item": comments[0].item, "comments": comments, "report_words": quoted} | _news(db, request, now)

    def appeals(db: Connection, now: float) -> dict[str, Any]:
        return _news(db, request, now) | {
            "item": item,
            "forgotten": bool(erasing.forgotten_among(db, [item])),
            "listed": _comments(db, request, queue.appeals(db, _LISTED), now),
            "latest": decisions.latest(db, _LATEST_DECISIONS, None if is_lead(request) else request[MODERATOR].name),
        }

    comments = await request.app[CONSOLE].record.read(desk.comments, item, time.time())
    return await (page(request, "item.html", history_of) if comments else page(request, "appeals.html", appeals))


@routes.post("/item/show")
async def _reveal(request: web.Request) -> web.Response:
    console, item = request.app[CONSOLE], request.query.get("id", "")
    await console.record.write(console.desk.reveal, item, request.query.get("task", ""), time.time())
    return see(link("/item", id=item))


async def _take_next(request: web.Request, choice: tuple[str, str] | None = None) -> bool:
    console = request.app[CONSOLE]
    return await console.record.write(console.desk.take, request[MODERATOR], time.time(), choice)


def _comments(
    db: Connection, request: web.Request, entries: Sequence[queue.Waiting], now: float
) -> list[tuple[queue.Waiting, Comment]]:
    found = history.comments(db, request.app[CONSOLE].desk, {entry.item for entry in entries}, now)
    return [(entry, each) for entry in entries for each in found.get(entry.item, []) if each.task == entry.task]


def _may_see(request: web.Request, act: Act) -> bool:
    return is_lead(request) or act.decision.moderator == request[MODERATOR].name


def _news(db: Connection, request: web.Request, now: float) -> dict[str, Any]:
    """What the last key press did, what the undo key would take back, and a name for the next decision."""
    done = decisions.find(db, request.query.get("done", ""))
    done = done if done and _may_see(request, done) else None
    return {
        "done": done,
        "last": done if done and done.stands else None if request.path == "/item" else _undoable(db, request, now),
        "for_a_colleague": partial(request.app[CONSOLE].desk.is_for_a_colleague, db, request[MODERATOR], now),
        "refused": wording.REFUSALS.get(request.query.get("refused", "")),
        "new_id": lambda: secrets.token_hex(16),
    }


def _undoable(db: Connection, request: web.Request, now: float) -> Act | None:
    """This moderator's latest decision that can still be withdrawn, or that nothing has overtaken."""
    for act in decisions.latest(db, _LISTED, request[MODERATOR].name):
        made = act.decision
        if act.stands and act.delivery != "site" and now - made.decided_at.timestamp() < _UNDO_SECONDS:
            standing = (each.standing.decision for each in request.app[CONSOLE].desk.comments(db, made.id, now))
            if act.delivery == "waiting" or made.decision_id in (each.id for each in standing if each):
                return act
    return None
