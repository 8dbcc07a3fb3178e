"""A worker's HTTP port: metrics, liveness and readiness.

The probes and the totals name no item and no group, so they are open. A token, once set, guards all the metrics.
Pages and the figures on fairness are open only on loopback. Elsewhere the figures need the token, and there is no page.
What counts is where the port listens, since a proxy on this machine makes every request come from loopback.
"""

import hmac
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import CONTENT_TYPE_LATEST, REGISTRY, CollectorRegistry, generate_latest

from ooc_stream.metrics import FAIRNESS, OWN
from ooc_stream.runtime.addresses import is_direct, is_loopback
from ooc_stream.runtime.listening import listening
from ooc_stream.settings import WorkerSettings

_NO_PAGE = "This page has no sign-in, so it is served only on loopback. Open Audit in the console instead.\n"
_NO_TOKEN = "Give the worker's metrics_token, as `Authorization: Bearer TOKEN`.\n"


def serving(
    worker: WorkerSettings, readiness: Callable[[], dict[str, bool]], pages: Mapping[str, Handler] = {}
) -> AbstractAsyncContextManager[str]:
    def is_private(request: web.Request) -> bool:
        return is_loopback(worker.host) and is_direct(request)

    async def scraped(request: web.Request) -> web.Response:
        if not worker.metrics_token:
            return metrics(FAIRNESS) if is_private(request) else metrics()
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        tokens = (each.strip().encode(errors="replace") for each in (given, worker.metrics_token.get_secret_value()))
        if scheme.lower() == "bearer" and hmac.compare_digest(*tokens):
            return metrics(FAIRNESS)
        return web.Response(status=401, text=_NO_TOKEN, headers={"WWW-Authenticate": "Bearer"})

    async def page(request: web.Request) -> web.StreamResponse:
        return await pages[request.path](request) if is_private(request) else web.Response(status=403, text=_NO_PAGE)

    app = web.Application()
    app.add_routes([web.get("/metrics", scraped), *probes(readiness), *(web.get(path, page) for path in pages)])
    return listening(app, worker.host, worker.port, shutdown_timeout=1)


def metrics(*more: CollectorRegistry) -> web.Response:
    body = b"".join(map(generate_latest, (REGISTRY, OWN, *more)))
    return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})


def probes(readiness: Callable[[], dict[str, bool]]) -> list[web.RouteDef]:
    """Liveness is that the event loop answers: a worker whose client is stuck exits by itself."""

    async def alive(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def ready(_: web.Request) -> web.Response:
        stages = readiness()
        return web.json_response(stages, status=200 if all(stages.values()) else 503)

    return [web.get("/healthz", alive), web.get("/readyz", ready)]
