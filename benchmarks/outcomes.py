"""From reading a verdict on its topic to reading its outcome, on the topic and at a webhook."""

import asyncio
import time

import numpy as np
import orjson
from aiohttp import web

from benchmarks import texts
from benchmarks.report import note
from benchmarks.trial import trial
from ooc_stream.kafka.reading import reader_of
from tests.support.processes import free_port

_PER_SECOND = 50


async def measure(rig, report):
    count, port, told, runs = rig.size(1000, 20), free_port(), {"Topic": {}, "Webhook": {}}, []

    async def receive(request):
        told["Webhook"].setdefault((await request.json())["id"], time.monotonic())
        return web.Response()

    async def watch(reader):
        while True:
            for records in (await reader.getmany(timeout_ms=1000)).values():
                told["Topic"] |= {orjson.loads(record.value)["id"]: time.monotonic() for record in records}

    app = web.Application()
    app.router.add_post("/", receive)
    await (site := web.AppRunner(app, access_log=None)).setup()
    await web.TCPSite(site, "127.0.0.1", port).start()
    record = {
        "folder": rig.folder / "outcomes",
        "webhook_urls": [f"http://127.0.0.1:{port}/"],
        "webhook_secret": "s" * 32,
    }
    async with (
        trial(rig, record=record, stages={"predict": {"classifier": "examples.classifiers:profanity"}}) as run,
        reader_of(run.settings.kafka, "outcomes", range(run.settings.kafka.partitions)) as (reader, _),
    ):
        watching = asyncio.create_task(watch(reader))
        run.worker("s-proxy", "abduct", "act", "predict", "vote"), run.worker("recorder")
        await run.warm_up(texts.records(12, texts.naming_a_group(), texts.WARM_UP))
        await run.until(lambda: all(len(each) >= 12 for each in told.values()))
        for repeat in range(rig.repeats):
            run.seen.clear()
            sent = await run.arrive(texts.records(count, start=repeat * count), _PER_SECOND, repeat)
            await run.until(
                lambda sent=sent: len(run.seen) >= count and all(sent.keys() <= t.keys() for t in told.values())
            )
            delays = [[own[item] - verdict["at"] for item, verdict in run.verdicts().items()] for own in told.values()]
            runs.append(np.quantile(delays, [0.5, 0.99], axis=1).T * 1000)
            note(f"median and p99 ms: {runs[-1].round().tolist()}")
        watching.cancel()
    await site.cleanup()
    figures = dict(zip(told, np.median(runs, axis=0), strict=True))
    report.table(
        "From a verdict to its outcome",
        f"One process for the stages with a stand-in classifier, and one recorder on SQLite. {count:,} items arrive at "
        f"random, {_PER_SECOND} a second.",
        ["Outcome read at", "Median, ms", "p99, ms"],
        [[name, f"{middle:.0f}", f"{high:.0f}"] for name, (middle, high) in figures.items()],
    )
    slowest = max(middle for middle, _ in figures.values())
    report.target("From a verdict to its outcome: the median, ms", slowest, at_most=1000, shown="{:.0f}")
