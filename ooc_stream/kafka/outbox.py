"""Records the verdicts that were given over HTTP, without ever making a request wait for Kafka.

A finished trace goes to the vote topic, so the ledger treats it as any other: one verdict for each text of an id, and
no trace for a forgotten one. That also makes it safe to send again. While Kafka is away traces wait in memory, up to a
size. Each that cannot wait is counted.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import islice
from typing import Self

from ooc_stream import metrics
from ooc_stream.errors import ItemFailed, OocError, SetupError
from ooc_stream.kafka import clients, topics
from ooc_stream.kafka.sender import Sender, pack
from ooc_stream.kafka.state.recipes import RecipeBook
from ooc_stream.kafka.worker.stages import KafkaStages
from ooc_stream.logs import get_logger, whereabouts
from ooc_stream.messages import Label, Trace
from ooc_stream.method.recipe import Recipe
from ooc_stream.predictors.stage_models import StageModels
from ooc_stream.runtime.bus import Out, to_ledger
from ooc_stream.runtime.stopping import end
from ooc_stream.settings import Settings

_BATCH = 200
_RETRY_SECONDS = 2.0
_PARTING_SECONDS = 5.0
_CAUSES = ("full", "refused", "stopped")

log = get_logger()


class Outbox:
    def __init__(self, settings: Settings, recipes: dict[str, Recipe]) -> None:
        self._settings, self._kafka, self._recipes = settings, settings.kafka, recipes
        self._waiting: deque[tuple[list[Out], int]] = deque()
        """Each verdict's records, and their size."""
        self._room = settings.serve.record_megabytes << 20
        self._arrived, self._emptied, self._stop = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._lost = {cause: metrics.API_LOST.labels(cause) for cause in _CAUSES}
        self._last_loss: str | None = None
        metrics.API_UNRECORDED.set_function(lambda: len(self._waiting))

    async def __aenter__(self) -> Self:
        self._sending = asyncio.create_task(self._persist("recording", self._send_all))
        self._voting = [asyncio.create_task(self._persist("vote", self._vote))] if self._settings.serve.vote else []
        return self

    async def __aexit__(self, *_: object) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_PARTING_SECONDS):
                while self._waiting:
                    self._emptied.clear()
                    await self._emptied.wait()
        if self._waiting:
            self._lose("stopped", "Kafka was away when the server stopped", len(self._waiting))
        self._stop.set()
        if self._voting:
            await asyncio.wait(self._voting, timeout=_PARTING_SECONDS)
        await end([self._sending, *self._voting], again_after=1)

    def put(self, trace: Trace, labels: list[Label]) -> None:
        item_id, limit = trace.verdict.id, self._kafka.max_message_bytes
        try:
            packed = [pack(message, limit) for message in (trace, *labels)]
        except ItemFailed as error:
            return self._lose("refused", str(error))
        if (size := sum(map(len, packed))) > self._room:
            return self._lose("full", "too many wait for Kafka; check the brokers, or raise serve.record_megabytes")
        self._room -= size
        records = [to_ledger(item_id, Trace, packed[0]), *(Out("labels", item_id, label) for label in packed[1:])]
        self._waiting.append((records, size))
        return self._arrived.set()

    def _lose(self, cause: str, detail: str, count: int = 1) -> None:
        self._lost[cause].inc(count)
        if cause != self._last_loss:
            log.error("verdicts_lost", cause=detail, count=count, see="ooc_api_lost_verdicts_total")
        self._last_loss = cause

    async def _persist(self, part: str, work: Callable[[], Awaitable[None]]) -> None:
        """What would end a worker's process only starts this part again."""
        told = None
        while not self._stop.is_set():
            try:
                await work()
            except Exception as raised:
                error: BaseException = raised
                while isinstance(error, BaseExceptionGroup):
                    error = error.exceptions[0]
                if (cause := str(error) if isinstance(error, OocError) else whereabouts(error)) != told:
                    log.error("kafka_unusable", part=part, cause=(told := cause), next="answers go on; it tries again")
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stop.wait(), _RETRY_SECONDS)

    async def _send_all(self) -> None:
        kafka, partitions = self._kafka, await topics.partition_counts(self._kafka)
        async with clients.producer(kafka, linger_ms=5) as producer:
            sender = Sender(producer, self._settings, partitions)
            await RecipeBook(kafka, self._recipes.values()).publish(sender)
            log.info("recording", prefix=kafka.topic_prefix)
            while True:
                while not self._waiting:
                    self._last_loss = None
                    self._emptied.set()
                    self._arrived.clear()
                    await self._arrived.wait()
                async with asyncio.TaskGroup() as sending:
                    for records, _ in (batch := list(islice(self._waiting, _BATCH))):
                        sending.create_task(self._send(sender, records))
                self._room += sum(self._waiting.popleft()[1] for _ in batch)

    async def _send(self, sender: Sender, records: list[Out]) -> None:
        try:
            for record in records:
                await sender.send(record)
        except SetupError as error:  # To try again would hold up all the others.
            self._lose("refused", str(error))

    async def _vote(self) -> None:
        async with clients.admin(self._kafka) as admin:
            await topics.require(admin, self._kafka)
            models = StageModels(self._settings, [])
            await KafkaStages(["vote"], self._settings, self._recipes, models, admin).run(self._stop)
