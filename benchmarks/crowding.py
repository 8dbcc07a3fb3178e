"""One client sends `serve` the largest legal batches without pause, while three others send short texts."""

import asyncio
import itertools
import time
from collections import Counter
from statistics import quantiles

import orjson

from benchmarks import texts
from benchmarks.report import note
from benchmarks.serve import REAL_MODELS, started
from ooc_stream.messages.fields import MAX_RECORD_BYTES
from ooc_stream.settings.serve import ServeSettings

COUNT = ServeSettings().max_batch
SHORT_CHARS = 200


def batches(full):
    """Each text is a comment, or if `full` as many comments as leave the body just within its limit."""
    comments = (row["text"] for row in texts.rows(10**9, start=texts.WARM_UP))

    def text():
        joined = next(comments)
        while full and len(orjson.dumps(longer := f"{joined} {next(comments)}")) < MAX_RECORD_BYTES // COUNT - 2:
            joined = longer
        return joined

    while True:
        yield orjson.dumps({"input": [text() for _ in range(COUNT)]})


async def crowd(target, bodies, seconds):
    """What became of the short texts and of the batches that ended."""
    ended, until = Counter(), time.monotonic() + seconds

    async def send_batches():
        for body in bodies:
            ended[await target.request("/v1/moderations", body)] += 1

    async def send_short():
        answers = []
        while time.monotonic() < until:
            answers.append(await target.ask())
            await asyncio.sleep(0.2)
        return answers

    bulk = asyncio.create_task(send_batches())
    answers = [*itertools.chain(*await asyncio.gather(*(send_short() for _ in range(3))))]
    if not bulk.cancel():
        bulk.result()
    return answers, ended


async def measure(rig, report):
    rows, seconds = [], rig.size(15, 2)
    short = [text for text in texts.ordinary() if len(text) <= SHORT_CHARS]
    for name, classifier in REAL_MODELS.items():
        async with started(rig, classifier, short) as target:
            for kind, bodies in {"none": [], "comments": batches(False), "1 MiB": batches(True)}.items():
                answers, ended = await crowd(target, bodies, seconds)
                counts = Counter(outcome for outcome, _ in answers)
                cuts = quantiles([taken for _, taken in answers], n=100, method="inclusive")
                figures = [counts[200], counts["unprotected"], counts[429], f"{cuts[49]:.0f}", f"{cuts[98]:.0f}"]
                rows.append([name, kind, *figures, f"{ended[200]} of {ended.total()}"])
                note(rows[-1])
                harmed = len(answers) - counts[200]
                report.target(f"Short texts refused or unprotected: {name}, {kind}", harmed, at_most=0, shown="{}")
    report.table(
        "Short texts beside the largest batches",
        f"For {seconds} s, one client loops batches of {COUNT} texts of {texts.source()}. Three others, at the same "
        f"address, send comments of up to {SHORT_CHARS} characters, 0.2 s after each answer, at the default deadline.",
        ["Model", "Batches", "Protected", "Unprotected", "429", "p50, ms", "p99, ms", "Protected batches"],
        rows,
    )
