"""One measurement's own topics and processes, with a feeder and a `read_committed` reader outside them."""

import asyncio
import itertools
import random
import re
import sys
import time
import uuid
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import orjson
import psutil
from aiokafka import TopicPartition
from aiokafka.admin import NewTopic

from benchmarks import texts
from ooc_stream.kafka import clients, topics
from ooc_stream.kafka.reading import reader_of
from ooc_stream.runtime.bus import INPUTS
from ooc_stream.settings import Settings, merged
from tests.support.processes import ROOT, variables

STAGES = tuple(INPUTS)
ENDS = ("items", "verdicts")
"""The topics of a peer that does everything in one handler."""
SAME = {"only_mentioned": False, "check_rewrites": False, "transform": "rewrite", "lazy": True}
"""The method's settings that give Algorithm 1's predictions."""


@asynccontextmanager
async def trial(rig, output="verdicts", only=None, **settings):
    """`only` names the topics to create, where a peer needs few: each one takes the broker a while."""
    usual = {
        "kafka": {"bootstrap_servers": rig.broker.address, "topic_prefix": f"b{uuid.uuid4().hex[:8]}"},
        "model": {"name": "test", "base_url": rig.server.url},
    }
    table = merged(usual, settings)
    kafka = Settings.load(**table).kafka
    rig.server.afresh()
    async with AsyncExitStack() as exits:
        admin = await exits.enter_async_context(clients.admin(kafka))
        exits.push_async_callback(admin.delete_topics, await _create(admin, kafka, only))
        producer = await exits.enter_async_context(clients.producer(kafka))
        reader, _ = await exits.enter_async_context(reader_of(kafka, output, range(kafka.partitions)))
        run = Trial(table, exits.enter_context(rig.processes()), producer)
        exits.callback(asyncio.create_task(run.watch(reader)).cancel)
        yield run


async def _create(admin, kafka, only):
    """Returns the topics' names once every partition has its leader."""
    configurations = topics.configurations(kafka, optional=True)
    new = [NewTopic(topics.topic(kafka, name), kafka.partitions, 1, None, configurations[name]) for name in only or ()]
    await (admin.create_topics(new) if new else topics.create(admin, kafka))
    names = [topics.topic(kafka, name) for name in only or configurations if name != "items" or not kafka.shadow_of]
    while not set(names) <= set(await admin.list_topics()):
        await asyncio.sleep(0.05)
    async with clients.reader(kafka) as reader:
        found = await admin.describe_topics(names)
        await reader.end_offsets(
            [TopicPartition(each["topic"], n) for each in found for n in range(len(each["partitions"]))]
        )
    return names


class Trial:
    def __init__(self, table, processes, producer):
        self.settings, self.environment = Settings.load(**table), variables(**table)
        self.processes, self._producer = processes, producer
        self.workers = []
        self.seen = []
        """When each record of the output topic was read, and its value."""

    async def watch(self, reader):
        while True:
            batches = await reader.getmany(timeout_ms=1000)
            now = time.monotonic()
            self.seen += [(now, record.value) for records in batches.values() for record in records]

    def verdicts(self):
        """The first for each id, with the time at which it was read under `at`."""
        first = {}
        for at, value in self.seen:
            verdict = orjson.loads(value)
            first.setdefault(verdict["id"], verdict | {"at": at})
        return first

    def spawn(self, *command):
        self.workers.append(self.processes.spawn(*command, env=self.environment, cwd=ROOT))
        return self.workers[-1]

    def worker(self, *stages):
        return self.spawn(sys.executable, "-m", "ooc_stream", "worker", *stages)

    async def deploy(self, replicas=1):
        """A process for each replica of each stage. Returns once the partitions are shared out and items pass."""
        deployed = {stage: [self.worker(stage) for _ in range(replicas)] for stage in STAGES}

        def settled(stage):
            owned = [(each.events("assigned") or [{"partitions": []}])[-1]["partitions"] for each in deployed[stage]]
            return all(owned) and sum(map(len, owned)) == self.settings.kafka.partitions * len(INPUTS[stage])

        await self.until(lambda: all(map(settled, STAGES)), pause=0.25)
        await self.warm_up(texts.records(12 * replicas, texts.naming_a_group(), texts.WARM_UP))
        return deployed

    def kill(self):
        while self.workers:
            self.workers.pop().kill()

    async def warm_up(self, records, topic="items"):
        count = await self.fill(topic, records)
        await self.until(lambda: len(self.seen) >= count)
        self.seen.clear()

    async def fill(self, name, records, batch=500):
        """Publishes pairs of key and value, the nth to partition n modulo their number. Returns how many."""
        topic, partitions = topics.topic(self.settings.kafka, name), self.settings.kafka.partitions
        records, count, open_sends = iter(records), 0, []
        while chunk := list(itertools.islice(records, batch * partitions)):
            sends = []
            for partition in range(min(partitions, len(chunk))):
                builder = self._producer.create_batch()
                for key, value in chunk[partition::partitions]:
                    while builder.append(key=key, value=value, timestamp=None) is None:
                        sends.append(await self._producer.send_batch(builder, topic, partition=partition))
                        builder = self._producer.create_batch()
                sends.append(await self._producer.send_batch(builder, topic, partition=partition))
            await asyncio.gather(*open_sends)
            count, open_sends = count + len(chunk), sends
        await asyncio.gather(*open_sends)
        return count

    async def send(self, name, records):
        """As `fill`, but slower, and each to the partition where Kafka's usual partitioner puts its key."""
        topic = topics.topic(self.settings.kafka, name)
        await asyncio.gather(*[await self._producer.send(topic, value, key) for key, value in records])

    async def arrive(self, records, per_second, seed=0):
        """Publishes items at random times, as independent users would. Returns when each id was sent."""
        topic, draws = topics.topic(self.settings.kafka, "items"), random.Random(seed)
        due, sent, sends = time.monotonic(), {}, []
        for key, value in records:
            due += draws.expovariate(per_second)
            await asyncio.sleep(due - time.monotonic())
            sent[key.decode()] = time.monotonic()
            sends.append(await self._producer.send(topic, value, key))
        await asyncio.gather(*sends)
        return sent

    async def backlog(self, records, topic="items"):
        """Publishes while the workers are suspended, so that they meet all of it at once. Returns how many."""
        for worker in self.workers:
            worker.suspend()
        try:
            return await self.fill(topic, records)
        finally:
            for worker in self.workers:
                worker.resume()

    async def drain(self, records, topic="items"):
        """The workers' CPU seconds, and the seconds on the clock, to turn a backlog into as many outputs."""
        self.seen.clear()
        before = self.cpu_seconds()
        count = await self.backlog(records, topic)
        started = time.monotonic()
        await self.until(lambda: len(self.seen) >= count)
        return self.cpu_seconds() - before, self.seen[count - 1][0] - started

    def cpu_seconds(self):
        """User and system time, of every thread."""
        return sum(sum(psutil.Process(worker.pid).cpu_times()[:2]) for worker in self.workers)

    async def until(self, predicate, timeout=300, pause=0.02):
        deadline = time.monotonic() + timeout
        while not predicate():
            for worker in self.workers:
                assert worker.running, f"a worker ended with status {worker.returncode}\n{worker.stderr[-3000:]}"
            if time.monotonic() > deadline:
                logs = "\n".join(worker.stderr[-1000:] for worker in self.workers)
                raise TimeoutError(f"gave up after {timeout} s and {len(self.seen):,} outputs\n{logs}")
            await asyncio.sleep(pause)

    async def wait(self, seconds):
        """Fails if a worker ends meanwhile."""
        end = time.monotonic() + seconds
        await self.until(lambda: time.monotonic() >= end, seconds + 60)


def peak_mebibytes(process):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024
