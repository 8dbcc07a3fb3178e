"""Puts the console's pages together behind its guards, and serves them."""

from contextlib import AbstractAsyncContextManager
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from ooc_stream.logs import get_logger, whereabouts
from ooc_stream.records import presence
from ooc_stream.records.database import Unreachable
from ooc_stream.runtime.listening import listening
from ooc_stream.web.console import fairness, guard, period, reviewing, sign_in
from ooc_stream.web.console.context import CONSOLE, MODERATOR, Console, is_lead, notice, see

_MAX_FORM_BYTES = 16 << 10
_MAX_HEADER_BYTES = 64 << 10
"""A sign-in proxy passes on its own cookies, which hold the person's tokens and groups, in parts of 4 KB."""
_WITHOUT_RECORD = ("/static/", "/healthz", "/readyz")
_FOR_LEADS = web.AppKey("for_leads", set[web.AbstractResource | None])

log = get_logger()


def serving(console: Console) -> AbstractAsyncContextManager[str]:
    """Gives the address that it listens on."""
    settings = console.settings.console
    guard.require_sign_in(settings)
    app = web.Application(middlewares=[_explaining, _admitting], client_max_size=_MAX_FORM_BYTES)
    app[CONSOLE] = console
    app.on_response_prepare.append(_add_headers)
    app.add_routes([*sign_in.routes, *reviewing.routes])
    app[_FOR_LEADS] = {route.resource for route in app.add_routes([*fairness.routes, *period.routes])}
    app.add_routes([web.get("/healthz", _alive), web.get("/readyz", _ready)])
    app.router.add_static("/static", Path(__file__).with_name("static"))
    return listening(app, settings.host, settings.port, shutdown_timeout=2, max_field_size=_MAX_HEADER_BYTES)


@web.middleware
async def _admitting(request: web.Request, handler: Handler) -> web.StreamResponse:
    settings = request.app[CONSOLE].settings.console
    if cause := guard.refusal(request, settings):
        return web.Response(status=403, text=f"{cause}\n")
    if request.path.startswith(_WITHOUT_RECORD):
        return await handler(request)
    if moderator := await sign_in.identify(request, cookie := sign_in.cookie_of(request)):
        request[MODERATOR] = moderator
    elif settings.proxy_header or request.path != "/sign-in":
        return await sign_in.turn_away(request, cookie)
    response: web.StreamResponse
    # By resource, since a GET route has a twin for HEAD.
    if request.match_info.route.resource in request.app[_FOR_LEADS] and not is_lead(request):
        advice = "It holds reports or other people's decisions. Ask a lead to add your name to leads under [console]."
        response = see("/queue") if request.path == "/" else notice(request, 403, "This page is for leads", advice)
    else:
        response = await handler(request)
    if moderator and not (request.cookies.get(sign_in.COOKIE) or response.cookies):
        sign_in.set_cookie(response, request, cookie)
    return response


@web.middleware
async def _explaining(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except web.HTTPNotFound:
        return notice(request, 404, "There is no such page", "Check the address, or start again from the overview.")
    except web.HTTPException:
        raise
    except Unreachable as error:
        log.error("console_failing", cause=str(error))
        advice = "Reload this page in a moment. If you were deciding, that sends the decision again; it counts once."
        return notice(request, 503, "The database is not answering", advice)
    except Exception as error:
        # Its message may quote a comment.
        log.error("console_failing", cause=whereabouts(error))
        return notice(
            request, 500, "This page could not be made", "Tell whoever runs the console; its log has the cause."
        )


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(guard.HEADERS)
    # A comment must not outlive `forget` in a cache.
    response.headers["Cache-Control"] = "no-cache" if request.path.startswith("/static/") else "no-store"


async def _alive(_: web.Request) -> web.Response:
    return web.Response(text="ok\n")


async def _ready(request: web.Request) -> web.Response:
    """On a disk that is nearly full no new comment reaches the queue."""
    record = request.app[CONSOLE].record
    await record.read(presence.read_to)
    record.require_room()
    return web.Response(text="ok\n")
