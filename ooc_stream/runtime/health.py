"""A worker's HTTP port: metrics, liveness and readiness."""

from collections.abc import Callable, Iterable
from contextlib import AbstractAsyncContextManager

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from ooc_stream.metrics import OWN
from ooc_stream.runtime.listening import listening
from ooc_stream.settings import WorkerSettings


def serving(
    worker: WorkerSettings, readiness: Callable[[], dict[str, bool]], routes: Iterable[web.RouteDef] = ()
) -> AbstractAsyncContextManager[str]:
    app = web.Application()
    app.add_routes([web.get("/metrics", metrics), *probes(readiness), *routes])
    return listening(app, worker.host, worker.port, shutdown_timeout=1)


async def metrics(_: web.Request) -> web.Response:
    return web.Response(body=generate_latest() + generate_latest(OWN), headers={"Content-Type": CONTENT_TYPE_LATEST})


def probes(readiness: Callable[[], dict[str, bool]]) -> list[web.RouteDef]:
    """Liveness is that the event loop answers: a worker whose client is stuck exits by itself."""

    async def alive(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def ready(_: web.Request) -> web.Response:
        stages = readiness()
        return web.json_response(stages, status=200 if all(stages.values()) else 503)

    return [web.get("/healthz", alive), web.get("/readyz", ready)]
