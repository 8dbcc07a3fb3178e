"""`serve` with the built-in model, Kafka and a recorder: each route's CPU time, as its text or its history grows."""

import itertools
import time
from functools import partial

import orjson

from benchmarks import texts
from benchmarks.report import note
from benchmarks.serve import started
from benchmarks.trial import trial
from ooc_stream.messages.event import MAX_EVENT_CHARS
from tests.support.processes import eventually_async

REQUESTS = 20


async def measure(rig, report):
    comments, rows = (row["text"] for row in texts.rows(10**9, texts.read("wikipedia_talk"))), []
    numbers, record = itertools.count(), {"folder": rig.folder / "histories"}

    def text(characters):
        return " ".join(itertools.islice(comments, characters // 20))[:characters]

    async with trial(rig, record=record) as run:
        run.worker("recorder")
        kafka = run.settings.kafka.model_dump(exclude_unset=True)
        async with started(rig, "builtin", None, kafka=kafka, record=record, serve={"deadline": "60s"}) as server:

            async def send(path, make=lambda: None):
                body = make()
                assert await server.request(path, body and orjson.dumps(body)) in (200, 202), path

            async def caught_up():
                """Until the recorder has all that was sent before."""
                await send("/v1/verdicts", partial(judged, last := f"last{next(numbers)}"))

                async def known():
                    return await server.request(f"/v1/outcomes/{last}") == 200

                await eventually_async(known, 600)

            async def timed(path, size, make=lambda: None, count=REQUESTS):
                await send(path, make)
                before, since = server.cpu_seconds, time.perf_counter()
                for _ in range(count):
                    await send(path, make)
                spent = server.cpu_seconds - before, time.perf_counter() - since
                rows.append([f"`{path}`", size, *(f"{1000 * each / count:,.1f}" for each in spent)])
                note(rows[-1])

            def judged(item, characters=200):
                return {"id": item or next(numbers), "text": text(characters)}

            def event(item, kind, characters=40):
                return {"id": item, "kind": kind, "text": text(characters)}

            # It loads the encoder for other languages, which a long text may need.
            await send("/v1/verdicts", lambda: {"id": "new", "text": "Der Roman liest sich ziemlich schnell."})
            await caught_up()
            for size, count in ((200, REQUESTS), (2000, REQUESTS), (rig.size(100_000, 5000), 2)):
                await timed("/v1/verdicts", f"{size:,} characters", partial(judged, None, size), count)
            for size in (40, MAX_EVENT_CHARS):
                await timed("/v1/events", f"{size:,} characters", partial(event, "other", "report", size))
            await timed("/v1/outcomes/new", "One verdict")
            edits, reports = rig.size(500, 5), rig.size(10_000, 50)
            for _ in range(edits):
                await send("/v1/verdicts", partial(judged, "edited", 60))
            await send("/v1/verdicts", partial(judged, "reported"))
            await run.send("events", [(b"reported", orjson.dumps(event("reported", "report")))] * reports)
            await caught_up()
            for item, past in (("edited", f"{edits:,} edits"), ("reported", f"{reports:,} reports")):
                await timed(f"/v1/outcomes/{item}", past, count=5)
                await timed("/v1/verdicts", f"After {past}", partial(judged, item), 5)
    report.table(
        "The routes that record, as texts and histories grow",
        f"One client, the built-in model, a record in SQLite, and comments of {texts.source('wikipedia_talk')}. "
        "The CPU time is that of `serve`, with its journal and its vote.",
        ["Route", "Request or history", "CPU ms", "ms on the clock"],
        rows,
    )
