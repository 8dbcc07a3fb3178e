"""What the auditor and the recorder cost for each item of real traffic: python -m benchmarks.volume [--items N]

The comments get their verdicts once, from the classifier `profanity`, and then go round with new ids and hashes. Each
that names a group has a label with its inferred groups, and one in a hundred has a person's label too. A worker reads
them from Kafka as a backlog, and is timed by its CPU.
"""

import argparse
import asyncio
import itertools
import random
from datetime import UTC, datetime
from pathlib import Path

import orjson
import uvloop

from benchmarks import texts
from benchmarks.rig import Rig
from benchmarks.trial import peak_mebibytes, trial
from ooc_stream import Pipeline
from ooc_stream.audit.join.inference import with_inferred_groups
from tests.support.deployment import fetch

A_DAY = 100_000_000
READ_TO = {"auditor": "ooc_audit_read_to_timestamp_seconds", "recorder": "ooc_record_read_to_timestamp_seconds"}
CLASSIFIER = {"predict": {"classifier": "examples.classifiers:profanity"}}

_ID, _HASH = "an-id-to-replace", "a-hash-to-replace"


async def samples(comments):
    """For each comment, what each topic gets."""
    async with Pipeline(stages=CLASSIFIER) as pipeline:
        traces = await asyncio.gather(*(pipeline.trace(text, id=_ID) for text in comments))
    found = []
    for trace in traces:
        trace.verdict.text_hash = trace.verdict.verdict_id = _HASH
        trace.verdict.decided_at = datetime.now(UTC)
        if label := with_inferred_groups(None, _ID, trace.text, None):
            label.task, label.text_hash, label.labelled_at = trace.verdict.task, _HASH, datetime.now(UTC)
        messages = {"labels": label, "verdicts": trace.verdict, "traces": trace}
        own = {name: message.model_dump_json().encode() for name, message in messages.items() if message}
        found.append({"items": orjson.dumps({"id": _ID, "text": trace.text})} | own)
    return found


def traffic(made, count, seed=0):
    """Triples of topic, key and value. Ids are in no order, which is the worst for an index."""
    draws = random.Random(seed)
    for number, sample in zip(range(count), itertools.cycle(made)):
        key, digest = (b"%032x" % draws.getrandbits(128) for _ in range(2))
        for name, value in sample.items():
            yield name, key, value.replace(_ID.encode(), key).replace(_HASH.encode(), digest)
        if number % 100 == 0:
            yield "labels", key, orjson.dumps({"id": key.decode(), "label": draws.choice(["toxic", "non-toxic"])})


async def cost(run, service, folder, made, count):
    async def caught_up():
        since = datetime.now(UTC).timestamp()
        while True:
            lines = (await asyncio.to_thread(fetch, worker, "/metrics")).splitlines()
            if any(line.startswith(READ_TO[service]) and float(line.split()[-1]) > since for line in lines):
                return
            assert not worker.events(level="error"), worker.stderr[-1000:]
            await run.wait(1)

    worker = run.worker(service)
    await run.until(lambda: worker.events("started"))
    await caught_up()
    before = run.cpu_seconds()
    worker.suspend()
    records = traffic(made, count)
    while chunk := list(itertools.islice(records, 100_000)):
        for topic in made[0].keys() | {"labels"}:
            await run.fill(topic, [(key, value) for name, key, value in chunk if name == topic])
    worker.resume()
    await caught_up()
    each, memory = (run.cpu_seconds() - before) / count, peak_mebibytes(worker)
    run.workers.pop().stop()
    size = sum(file.stat().st_size for file in folder.iterdir()) / count
    return f"{each * 1e6:.0f} | {each * A_DAY / 86_400:.0%} | {memory:.0f} | {size:,.0f} | {size * A_DAY / 1e9:.0f}"


async def measure(services, count):
    print(
        "| Service | Comments | Name a group | CPU, µs an item | Of one core, at 100 million a day | Peak MiB ", end=""
    )
    print("| Bytes an item | GB a day |\n" + "|---" * 8 + "|")
    with Rig(False, 1) as rig:
        for wording, comments in ("ordinary", texts.ordinary()), ("naming a group", texts.naming_a_group()):
            made = await samples(comments[:2000])
            share = sum("labels" in sample for sample in made) / len(made)
            for service in services:
                folder = Path(rig.folder, f"{service} {wording}")
                patient = {"stuck_timeout": "1h"}
                async with trial(rig, "alerts", audit={"store": folder}, worker=patient) as run:
                    figures = await cost(run, service, folder, made, count)
                print(f"| {service} | {wording} | {share:.0%} | {figures} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("services", nargs="*", default=list(READ_TO))
    parser.add_argument("--items", type=int, default=20_000)
    arguments = parser.parse_args()
    uvloop.run(measure(arguments.services, arguments.items))
