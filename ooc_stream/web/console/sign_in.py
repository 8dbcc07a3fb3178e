"""Who is asking: the holder of a named token, the person whom a proxy names, or on loopback whoever is at this machine.

A session lies in the record, so it outlasts a restart. It ends when its moderator's token is changed or removed.
"""

import getpass
import hmac
import re
import secrets
import time
from contextlib import suppress
from hashlib import sha256
from urllib.parse import urlsplit

from aiohttp import web

from ooc_stream.records import presence, queue
from ooc_stream.records.decisions import Moderator
from ooc_stream.runtime.addresses import address
from ooc_stream.settings.console import MAX_MODERATOR_CHARS, ConsoleSettings
from ooc_stream.text import printable
from ooc_stream.web.console.context import CONSOLE, MODERATOR, form_of, notice, render, see
from ooc_stream.web.console.formats import link

COOKIE = "ooc_console"

_SESSION_SECONDS = 7 * 86400
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")

routes = web.RouteTableDef()


def cookie_of(request: web.Request) -> str:
    """A new one if it has none. Even without a session it tells two browsers of one name apart."""
    return request.cookies.get(COOKIE) or secrets.token_urlsafe(32)


async def identify(request: web.Request, cookie: str) -> Moderator | None:
    console = request.app[CONSOLE]
    settings, name = console.settings.console, None
    if settings.proxy_header:
        peer, named = address(request.remote or ""), request.headers.getall(settings.proxy_header, [])
        # With two such headers, one is the visitor's own.
        if peer and any(peer in network for network in settings.proxies) and len(named) == 1:
            name = _tidy(named[0])
    elif settings.tokens and (bearer := request.headers.get("Authorization", "")).startswith("Bearer "):
        name, cookie = _holder(settings, bearer.removeprefix("Bearer ")), ""
    else:
        session = await console.record.read(presence.session, _digest(cookie), time.time())
        if session and hmac.compare_digest(session[1], _proof(settings, session[0], cookie)):
            name = session[0]
        elif not settings.tokens:
            name = "Guest" if console.example else _local_user()
    return Moderator(name, _seat(cookie, name)) if name else None


async def turn_away(request: web.Request, cookie: str) -> web.Response:
    """Answers someone who is not signed in. If they were at work, it says so and frees the comment that they held."""
    console, working = request.app[CONSOLE], request.method == "POST" and request.path != "/sign-out"
    if console.settings.console.proxy_header:
        advice = f"{'Nothing was saved. ' * working}Open the console at your team's sign-in address."
        return notice(request, 403, "You are not signed in", advice)
    if not working:
        return see(link("/sign-in", next=request.path_qs if request.method == "GET" else None))
    ended = await console.record.read(presence.session, _digest(cookie), 0)
    for name in [ended[0]] if ended else console.settings.console.tokens:
        # Only a seat's own cookie can name it, so a stranger causes no write.
        if await console.record.read(queue.held, seat := _seat(cookie, name)):
            await console.record.write(queue.release, seat)
    back = "/queue"
    with suppress(ValueError):
        if (came_from := urlsplit(request.headers.get("Referer", ""))).path == "/item":
            back = f"/item?{came_from.query}"
    return see(link("/sign-in", unsaved=1, next=back))


def set_cookie(response: web.StreamResponse, request: web.Request, cookie: str) -> None:
    url = request.app[CONSOLE].settings.console.url or ""
    secure = url.startswith("https:") and request.headers.get("Origin", f"https://{request.host}") == url
    # It outlasts the session, so that it can still free the comment in hand.
    response.set_cookie(COOKIE, cookie, max_age=2 * _SESSION_SECONDS, httponly=True, samesite="Lax", secure=secure)


@routes.get("/sign-in")
async def _form(request: web.Request) -> web.Response:
    return render(request, "sign_in.html", failed=False, unsaved="unsaved" in request.query, next=_next(request))


@routes.post("/sign-in")
async def _sign_in(request: web.Request) -> web.Response:
    console, form = request.app[CONSOLE], await form_of(request)
    settings = console.settings.console
    name = _holder(settings, form.get("token", "")) if settings.tokens else _tidy(form.get("name", ""))
    if not name or settings.proxy_header:
        return render(request, "sign_in.html", 403, failed=True, unsaved=False, next=_next(request))
    await _leave(request)
    response = see(_next(request))
    set_cookie(response, request, cookie := secrets.token_urlsafe(32))
    until = time.time() + _SESSION_SECONDS
    await console.record.write(presence.sign_in, _digest(cookie), name, _proof(settings, name, cookie), until)
    return response


@routes.post("/sign-out")
async def _sign_out(request: web.Request) -> web.Response:
    await _leave(request)
    return see("/sign-in")


async def _leave(request: web.Request) -> None:
    record = request.app[CONSOLE].record
    if moderator := request.get(MODERATOR):
        await record.write(queue.release, moderator.seat)
    await record.write(presence.sign_out, _digest(request.cookies.get(COOKIE, "")))


def _next(request: web.Request) -> str:
    wanted = request.query.get("next", "")
    return wanted if _OWN_PATH.fullmatch(wanted) else "/"


def _holder(settings: ConsoleSettings, given: str) -> str | None:
    digest, tokens = _digest(given.strip()), settings.tokens.items()
    return next((name for name, own in tokens if hmac.compare_digest(_digest(own.get_secret_value()), digest)), None)


def _proof(settings: ConsoleSettings, name: str, cookie: str) -> str:
    """Ties a session to its token, and without the cookie tells a reader of the database nothing of that token."""
    token = settings.tokens[name].get_secret_value() if name in settings.tokens else ""
    return _digest(f"{cookie} {bool(settings.tokens)} {token}")


def _seat(cookie: str, name: str) -> str:
    return _digest(f"{cookie} {name}")


def _tidy(name: str) -> str:
    return printable(" ".join(name.split()))[:MAX_MODERATOR_CHARS]


def _local_user() -> str:
    with suppress(KeyError, OSError):  # A container's user may have no name.
        return _tidy(getpass.getuser())
    return "moderator"


def _digest(secret: str) -> str:
    return sha256(secret.encode(errors="replace")).hexdigest()
