"""A deployment as its operator sees it: worker processes, commands, and the topics that go in and out."""

import asyncio
import json
import threading
import time
import urllib.request
from collections import defaultdict

from aiokafka import TopicPartition

from ooc_stream.kafka import clients, topics
from ooc_stream.kafka.backlog import Backlog
from ooc_stream.kafka.worker.trimming import FILLER_KEY
from ooc_stream.settings import merged
from tests.support.processes import PATIENCE, eventually, variables

STAGES = ("s-proxy", "abduct", "act", "predict", "vote")


def comments(count, start=0, text="Muslims met in the hall in Leeds on day {}."):
    """Distinct texts that each name a group, so that every stage has work to do."""
    return [{"id": f"c{number}", "text": text.format(number)} for number in range(start, start + count)]


class Deployment:
    def __init__(self, processes, kafka, url, **settings):
        self.processes, self.kafka = processes, kafka
        usual = {
            "kafka": kafka,
            "model": {"name": "test", "base_url": url},
            "audit": {"store": processes.folder / "store", "report_interval": "500ms"},
        }
        self.settings = merged(usual, settings)
        self.variables = {}
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._readers, self._seen = {}, defaultdict(list)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for reader in self._readers.values():
            self.call(clients.close(reader))
        self._loop.call_soon_threadsafe(self._loop.stop)

    def call(self, coroutine, timeout=PATIENCE):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(timeout)

    def start(self, *stages, wait=True, **settings):
        """One worker process, for the five stages unless some are named."""
        stages = stages or STAGES
        worker = self.processes.start("worker", *stages, env=self.environment(settings), cwd=self.processes.folder)
        for stage in stages if wait else ():
            worker.wait_for("assigned", stage=stage) if stage in STAGES else worker.wait_for("started")
        return worker

    def command(self, *arguments, **settings):
        return self.processes.run(*arguments, env=self.environment(settings), cwd=self.processes.folder)

    def server(self, command):
        """`serve` or `console`, on a free port."""
        return self.processes.start(command, "--port", "0", env=self.environment({}), cwd=self.processes.folder)

    def publish(self, records, topic="items", partition=0, headers=None, **options):
        """As any client would: plain JSON with no key. With `partition=None` they are spread over all."""

        async def send():
            async with clients.producer(self.kafka, **options) as producer:
                name = topics.topic(self.kafka, topic)
                values = (json.dumps(each).encode() if isinstance(each, dict) else each for each in records)
                sent = [await producer.send(name, value, partition=partition, headers=headers) for value in values]
                await asyncio.gather(*sent)

        self.call(send())

    def records(self, topic):
        """All that a read_committed reader has seen there, up to now."""
        self.call(self._catch_up(topic))
        return self._seen[topic]

    def read(self, topic):
        return [json.loads(record.value) for record in self.records(topic) if record.value is not None]

    def wait_for(self, topic, count, timeout=PATIENCE):
        try:
            eventually(lambda: len(self.records(topic)) >= count, timeout, f"{count} records in {topic}")
        except AssertionError as error:
            logs = "\n".join(each.stderr[-1500:] for each in self.processes.started)
            raise AssertionError(f"{error}, and saw {len(self._seen[topic])}\n{logs}") from None
        return self.read(topic)

    def verdicts(self, count, timeout=PATIENCE):
        return self.wait_for("verdicts", count, timeout)

    def commits(self, stage, topic):
        """The committed offset and metadata of each partition."""
        commits = self.admin(lambda admin: admin.list_consumer_group_offsets(topics.group(self.kafka, stage)))
        name = topics.topic(self.kafka, topic)
        return {part.partition: commit for part, commit in commits.items() if part.topic == name}

    def admin(self, use):
        """Gives `use` an admin client, and waits for what it returns."""

        async def run():
            async with clients.admin(self.kafka) as admin:
                return await use(admin)

        return self.call(run())

    def drained(self):
        """Waits until no stage has anything left, so that a second verdict would have shown by now.

        A busy machine may take any time over a backlog, so this fails only when the work stands still.
        """

        async def wait():
            async with clients.admin(self.kafka) as admin, clients.reader(self.kafka) as reader:
                backlog = Backlog(self.kafka, await topics.require(admin, self.kafka), admin, reader)
                before, moved_at = None, None
                # In order and twice over, since an item may be on its way back for another round.
                while any(map(any, left := [(await backlog.of([stage]))[stage][:2] for stage in STAGES * 2])):
                    if left != before:
                        before, moved_at = left, time.monotonic()
                    assert time.monotonic() < moved_at + PATIENCE, f"the stages stood still at {left[: len(STAGES)]}"
                    await asyncio.sleep(0.25)

        self.call(wait(), timeout=None)

    def environment(self, settings=None):
        known = {name: getattr(self.kafka, name) for name in self.kafka.model_fields_set}
        return variables(**merged(self.settings | {"kafka": known}, settings or {})) | self.variables

    async def _catch_up(self, topic):
        name = topics.topic(self.kafka, topic)
        if topic not in self._readers:
            count = (await topics.partition_counts(self.kafka))[topic]
            reader = clients.consumer(self.kafka, fetch_max_wait_ms=100)
            await reader.start()
            reader.assign([TopicPartition(name, number) for number in range(count)])
            self._readers[topic] = reader
        reader = self._readers[topic]
        # Not `read_until`, which drops what lies past the end that it was given.
        for part, end in (await reader.end_offsets(list(reader.assignment()))).items():
            while await reader.position(part) < end:
                for records in (await reader.getmany(timeout_ms=100)).values():
                    self._seen[topic] += [record for record in records if record.key != FILLER_KEY]


def url_of(process):
    """On loopback, even if it listens on every address."""
    return process.wait_for("started")["url"].replace("0.0.0.0", "127.0.0.1")


def fetch(worker, path):
    """A page of a worker's own port."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(url_of(worker) + path, timeout=20) as reply:
        return reply.read().decode()


def ask(server, item, key=None):
    """The verdict of a `serve` process."""
    headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key}"} if key else {})
    url = url_of(server) + "/v1/verdicts"
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(urllib.request.Request(url, json.dumps(item).encode(), headers), timeout=60) as reply:
        return json.load(reply)
