"""The built-in model through `run`, `serve` and Kafka, against toxic-bert in transformers' pipeline, on one thread."""

import os
import subprocess
import sys
import time
from statistics import quantiles

import orjson

from benchmarks import texts
from benchmarks.classifier import peer
from benchmarks.serve import started
from benchmarks.trial import STAGES, trial
from tests.support.processes import ROOT, environment

SETS = {"English": "measuring_hate", "German": "de_germeval"}
"""Speed was tuned on neither."""


def run(rig, comments):
    """The seconds, CPU seconds and peak MiB of the whole command."""
    items, figures = rig.folder / "items.jsonl", rig.folder / "meter"
    items.write_bytes(b"\n".join(map(orjson.dumps, texts.rows(len(comments), comments))))
    command = (
        sys.executable,
        "-S",
        ROOT / "benchmarks/meter.py",
        figures,
        sys.executable,
        "-m",
        "ooc_stream",
        "run",
        items,
    )
    subprocess.run(command, env=environment(), check=True, capture_output=True)
    return [*map(float, figures.read_text().split())]


async def serve(rig, comments):
    """The CPU seconds of 32 clients' requests, and the p99 in milliseconds at half of that load."""
    async with started(rig, "builtin", comments) as target:
        await target.ask()
        since = time.perf_counter()
        milliseconds, _ = await target.costs(len(comments), 32)
        answers = await target.at_rate(len(comments) / (time.perf_counter() - since) / 2, rig.size(8, 1))
    assert {outcome for outcome, _ in answers} == {200}
    return milliseconds * len(comments) / 1000, quantiles([taken for _, taken in answers], n=100)[98]


async def kafka(rig, comments):
    async with trial(rig, model={"name": None, "base_url": None}) as workers:
        workers.worker(*STAGES)
        await workers.warm_up(texts.records(50, comments, texts.WARM_UP))
        return (await workers.drain(texts.records(len(comments), comments)))[0]


async def measure(rig, report):
    os.environ["OMP_NUM_THREADS"] = "1"
    rows = []
    for (language, name), least in zip(SETS.items(), (10, 4), strict=True):
        sample = texts.read(name)[: rig.size(300, 32)]
        comments = sample * rig.size(10 if language == "English" else 5, 1)
        # `texts.rows` adds a number to each text, so that none is remembered. The peer is spared that.
        theirs = len(sample) / peer(sample, int8=False)
        first, _, _ = run(rig, comments[:1])
        _, whole, mebibytes = run(rig, comments)
        served, slowest = await serve(rig, comments)
        seconds = {"`run`, with its start": whole, "`serve`": served, "Kafka": await kafka(rig, comments)}
        rates = {interface: len(comments) / spent for interface, spent in seconds.items()}
        rows.append(
            [f"{language}, {texts.source(name)}", f"{theirs:.1f}"]
            + [f"{rate:.0f} ({rate / theirs:.1f}x)" for rate in rates.values()]
            + [f"{first:.1f}", f"{mebibytes:.0f}", f"{slowest:.0f}"]
        )
        for interface, rate in rates.items():
            report.target(
                f"{language} verdicts per CPU-second over toxic-bert's, {interface}", rate / theirs, at_least=least
            )
        if language == "English":
            report.target("Seconds to the first verdict", first, at_most=2, shown="{:.1f}")
            report.target("Peak memory of `run`", mebibytes, at_most=500, shown="{:.0f} MiB")
            report.target("p99 of `serve` at half load", slowest, at_most=50, shown="{:.0f} ms")
    report.table(
        "The built-in model",
        "Verdicts per CPU-second. toxic-bert runs in float32, in batches of 16 sorted by length, without its start.",
        ["Comments", "toxic-bert", *rates, "Seconds to the first verdict", "Peak MiB", "p99 at half load, ms"],
        rows,
    )
