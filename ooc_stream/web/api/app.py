"""The routes, and what every request goes through: access, its body, and the answer or the refusal."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import cache, partial
from typing import Any

import orjson
from aiohttp import web

from ooc_stream import metrics
from ooc_stream.errors import BadInput, ItemFailed, SetupError, Stuck
from ooc_stream.logs import get_logger, whereabouts
from ooc_stream.messages import decode
from ooc_stream.messages.fields import MAX_RECORD_BYTES
from ooc_stream.policy.actions import ACTIONS
from ooc_stream.runtime import health
from ooc_stream.settings.serve import ServeSettings
from ooc_stream.web.api import batch, documents
from ooc_stream.web.api.access import Access
from ooc_stream.web.api.bodies import read_body
from ooc_stream.web.api.exchange import Call, Refusal, Reply, Route
from ooc_stream.web.api.judge import Judge
from ooc_stream.web.api.keeper import Keeper
from ooc_stream.web.api.moderations import Moderations
from ooc_stream.web.api.perspective import Perspective
from ooc_stream.web.api.verdicts import Verdicts

Shape = Callable[[Refusal], dict[str, Any]]

_FRESH = {"Cache-Control": "no-store"}
_ADVICE = {401: {"WWW-Authenticate": "Bearer"}, 405: {"Allow": "POST"}, 429: {"Retry-After": "1"}}

_requests = cache(metrics.API_REQUESTS.labels)
_seconds = cache(metrics.API_SECONDS.labels)
_verdicts = cache(metrics.API_VERDICTS.labels)

log = get_logger()


class Api:
    def __init__(
        self, settings: ServeSettings, access: Access, judge: Judge, keeper: Keeper, stop: asyncio.Event
    ) -> None:
        self._settings, self._access, self._judge, self._stop = settings, access, judge, stop
        self._perspective = Perspective(judge, keeper, settings)
        self._protocols = Verdicts(judge, keeper), Moderations(judge, keeper, settings), self._perspective
        self.failure: Stuck | None = None

    def readiness(self) -> dict[str, bool]:
        """Kafka is no part of it, since answers go on without."""
        return {"serve": not self._stop.is_set(), "predictor": not self._judge.watchdog.stuck}

    def application(self) -> web.Application:
        app, routes = web.Application(client_max_size=MAX_RECORD_BYTES), list[Route]()
        for protocol in self._protocols:
            for route in protocol.routes:
                routes.append(route)
                path = route.path.replace("{id}", r"{id:[\s\S]+}")
                app.router.add_route(_method(route), path, partial(self._handle, route, protocol.error))
        # Made when they are first asked for, which keeps the start short.
        described = cache(partial(documents.openapi, routes))
        discovery = partial(self._discovery, cache(partial(documents.discovery, self._perspective.routes)))
        app.add_routes(
            [
                *(web.post(path, self._batch) for path in batch.PATHS),
                *health.probes(self.readiness),
                web.get("/metrics", self._metrics),
                web.get("/openapi.json", partial(_document, described)),
                web.get("/$discovery/rest", discovery),
                web.get("/discovery/v1/apis/commentanalyzer/v1alpha1/rest", discovery),
                web.route("*", "/{path:.*}", partial(_unknown, routes)),
            ]
        )
        return app

    async def _handle(self, route: Route, shape: Shape, request: web.Request) -> web.Response:
        async def read() -> Call:
            client = self._access.require(request)
            if route.request:
                return Call(_fields(await read_body(request)), client)
            return Call({**request.query, **request.match_info}, client)

        return _json(await self._reply(route, shape, read))

    async def _reply(self, route: Route, shape: Shape, read: Callable[[], Awaitable[Call]]) -> Reply:
        status = 499
        try:
            try:
                call, started = await read(), time.monotonic()
                reply = Reply(route.status, await route.answer(call), _particulars(call))
                _seconds(route.path).observe(time.monotonic() - started)
                for trace, _ in call.answers:
                    _verdicts(trace.verdict.action, "true" if trace.verdict.unprotected else "false").inc()
            except Exception as error:
                reply = _refused(self._refusal(error), shape)
            status = reply.status
            return reply
        finally:
            _requests(route.path, status).inc()

    async def _batch(self, request: web.Request) -> web.Response:
        """The parts are let in together, as one request's texts are, and then each has its own answer."""
        routes = {route.path: route for route in self._perspective.routes}

        async def answer(part: batch.Part) -> Reply:
            async def read() -> Call:
                return Call(_fields(part.body), self._access.require(request, part.keys), allowance)

            if part.method == "POST" and part.path in routes:
                return await self._reply(routes[part.path], Perspective.error, read)
            return _refused(Refusal(404, "not_found", f"A batch may POST to {' or '.join(routes)}."), Perspective.error)

        try:
            parts = batch.read_parts(request.headers.get("Content-Type", ""), await read_body(request))
            whole = Call({}, self._access.require(request, parts[0].keys))
            with self._judge.admitted(whole, [len(part.body) for part in parts]) as allowance:
                return batch.answer_parts(zip(parts, await asyncio.gather(*map(answer, parts)), strict=True))
        except Exception as error:
            reply = _refused(self._refusal(error), Perspective.error)
            _requests(batch.PATHS[0], reply.status).inc()
            return _json(reply)

    def _refusal(self, error: Exception) -> Refusal:
        match error:
            case Refusal():
                return error
            case BadInput():
                return Refusal(400, "invalid_request", str(error))
            case ItemFailed():
                return Refusal(502, "predictor_failed", "The text could not be judged. The server's log says why.")
            case SetupError():
                log.error("unusable", cause=str(error))
            case Stuck():
                self.failure = error
                self._stop.set()
            case _:
                log.error("internal_error", cause=whereabouts(error))
                return Refusal(500, "internal_error", "The server failed on this request. Its log says where.")
        return Refusal(503, "unavailable", "The server cannot judge anything at present. Its log says why.")

    async def _metrics(self, request: web.Request) -> web.Response:
        try:
            self._access.require(request)
        except Refusal as refusal:
            return _json(_refused(refusal, Verdicts.error))
        return health.metrics()

    async def _discovery(self, document: Callable[[], documents.Json], request: web.Request) -> web.Response:
        """Clients send their key and comments to the address in it, so a proxy's HTTPS must not become HTTP."""
        scheme = "https" if request.headers.get("X-Forwarded-Proto", "").startswith("https") else "http"
        root = (self._settings.url or f"{scheme}://{request.host}").rstrip("/") + "/"
        return _json(Reply(200, orjson.dumps(document() | {"rootUrl": root, "baseUrl": root}), _FRESH))


async def _document(document: Callable[[], documents.Json], _: web.Request) -> web.Response:
    return _json(Reply(200, orjson.dumps(document()), {}))


async def _unknown(routes: list[Route], request: web.Request) -> web.Response:
    shape = Perspective.error if request.path.startswith("/v1alpha1") else Moderations.error
    if any(request.path == route.path for route in routes):
        return _json(_refused(Refusal(405, "method_not_allowed", "This route takes only POST."), shape))
    known = ", ".join(f"{_method(route)} {route.path}" for route in routes)
    return _json(_refused(Refusal(404, "not_found", f"There is no such route. Use one of {known}."), shape))


def _method(route: Route) -> str:
    return "POST" if route.request else "GET"


def _fields(body: bytes) -> dict[str, Any]:
    if not isinstance(fields := decode(body), dict):
        raise BadInput("expected a JSON object")
    return fields


def _particulars(call: Call) -> dict[str, str]:
    headers = call.headers
    if not (verdicts := [trace.verdict for trace, _ in call.answers]):
        return headers
    headers["OOC-Action"] = max((each.action or "review" for each in verdicts), key=ACTIONS.index)
    # A caller's own id may hold what no header can. It is in the body.
    if len(verdicts) == 1 and verdicts[0].id.isascii() and verdicts[0].id.isprintable():
        headers["OOC-Id"] = verdicts[0].id
    if any(each.unprotected for each in verdicts):
        headers["OOC-Unprotected"] = "true"
    return headers


def _refused(refusal: Refusal, shape: Shape) -> Reply:
    body = orjson.dumps({"error": shape(refusal)})
    return Reply(refusal.status, body, _ADVICE.get(refusal.status, {}))


def _json(reply: Reply) -> web.Response:
    return web.Response(body=reply.body, status=reply.status, headers=reply.headers, content_type="application/json")
