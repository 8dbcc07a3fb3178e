"""`serve` with each real model: its start, its verdicts for a CPU-second, and its latency."""

import time
from statistics import quantiles

from benchmarks import texts
from benchmarks.report import note
from benchmarks.serve import REAL_MODELS, started


async def measure(rig, report):
    figures = {}
    for (name, classifier), count in zip(REAL_MODELS.items(), (rig.size(1000, 8), rig.size(160, 8)), strict=True):
        began = time.perf_counter()
        # No deadline cuts a long comment's work short.
        async with started(rig, classifier, texts.ordinary(), serve={"deadline": "60s"}) as target:
            start = time.perf_counter() - began
            cuts = quantiles([taken for _, taken in await target.in_turn(count, 1)], n=100, method="inclusive")
            milliseconds, _ = await target.costs(count, 8)
            figures[name] = start, 1000 / milliseconds, cuts[49], cuts[98], target.mebibytes
            note(figures[name])
    report.table(
        "`serve` with a real model",
        f"Comments of {texts.source()}. Latency is that of one client, and the rate that of eight. The start runs from "
        "the command until the port opens, with the model's files on disk.",
        ["Model", "Start, s", "Verdicts a CPU-second", "p50, ms", "p99, ms", "MiB"],
        [[name, f"{start:.1f}", *(f"{each:.0f}" for each in rest)] for name, (start, *rest) in figures.items()],
    )
    (start, rate, _, slowest, _), (_, their_rate, *_) = figures.values()
    report.target("The built-in model's verdicts a CPU-second over toxic-bert's", rate / their_rate, at_least=20)
    report.target("Its p99 over HTTP", slowest, at_most=50, shown="{:.0f} ms")
    report.target("Its start", start, at_most=2, shown="{:.1f} s")
