"""python -m benchmarks.peers.route httptools|h11|bare|floor PORT: our pipeline behind FastAPI, or no logic at all."""

import sys
import time
from contextlib import asynccontextmanager


def instant(texts):
    return [0.01] * len(texts)


def slow(texts):
    time.sleep(0.01 * len(texts))
    return instant(texts)


def behind_fastapi(kind, port):
    """`bare` reads an item and writes a verdict, but always the same one."""
    import uvicorn
    from fastapi import FastAPI

    from ooc_stream import Pipeline
    from ooc_stream.messages import Item, Verdict

    pipeline, ready = Pipeline(), None

    @asynccontextmanager
    async def lifespan(_):
        nonlocal ready
        async with pipeline:
            if kind == "bare":
                ready = await pipeline.decide("Good morning.")
            yield

    app = FastAPI(lifespan=lifespan)

    @app.post("/v1/verdicts")
    async def verdicts(item: Item) -> Verdict:
        return ready or await pipeline.decide(item)

    uvicorn.run(app, port=port, loop="uvloop", http="h11" if kind == "h11" else "httptools", access_log=False)


def floor(port):
    import uvloop
    from aiohttp import web

    async def echo(request):
        return web.Response(body=await request.read())

    app = web.Application()
    app.router.add_post("/v1/verdicts", echo)
    web.run_app(app, host="127.0.0.1", port=port, access_log=None, loop=uvloop.new_event_loop())


if __name__ == "__main__":
    kind, port = sys.argv[1], int(sys.argv[2])
    floor(port) if kind == "floor" else behind_fastapi(kind, port)
