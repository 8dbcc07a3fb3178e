"""Records the verdicts and events that pass over HTTP, without ever making a request wait for Kafka.

Each goes into a journal on disk before it is answered, and from there to its topic, at least once. A finished trace
goes to the vote topic, so the ledger treats it as any other: one verdict for each text of an id, and no trace for a
forgotten one. That makes it safe to send again.
"""

import asyncio
import sqlite3
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Self

from ooc_stream import metrics
from ooc_stream.errors import ItemFailed, SetupError
from ooc_stream.kafka import clients, topics
from ooc_stream.kafka.journal import Journal, Row
from ooc_stream.kafka.sender import Sender, TooLarge, pack
from ooc_stream.kafka.state.files import state_folder
from ooc_stream.kafka.state.recipes import RecipeBook
from ooc_stream.kafka.worker.stages import KafkaStages
from ooc_stream.logs import get_logger
from ooc_stream.messages import Label, Trace, text_hash
from ooc_stream.messages.event import Event
from ooc_stream.method.recipe import Recipe
from ooc_stream.predictors.stage_models import StageModels
from ooc_stream.retrying import keep_running
from ooc_stream.runtime.bus import Out, asking, to_ledger
from ooc_stream.runtime.stopping import end
from ooc_stream.settings import Settings

_BATCH = 200
_RETRY_SECONDS = 2.0
_PARTING_SECONDS = 5.0
_KEPT_SECONDS = 3.0
"""A record that Kafka has stays in the journal for between one and two of these."""
_TOPICS = {Trace: "vote", Label: "labels", Event: "events"}

log = get_logger()


class Outbox:
    def __init__(self, settings: Settings, recipes: dict[str, Recipe]) -> None:
        self._settings, self._kafka, self._recipes = settings, settings.kafka, recipes
        # The cluster's own id would be a better name, but Kafka may be away.
        name = f"serve-{self._kafka.topic_prefix}-{text_hash(self._kafka.bootstrap_servers)[:12]}.sqlite"
        self._path = state_folder(settings, settings.record.folder) / name
        self._journal = journal = Journal(self._path, settings.serve.record_megabytes)
        self._sent = 0
        """The number of the last record that Kafka has."""
        self._emptied, self._stop = asyncio.Event(), asyncio.Event()
        self._lost = {cause: metrics.API_LOST.labels(cause) for cause in ("full", "refused")}
        self._last_loss: str | None = None
        metrics.API_UNRECORDED.set_function(lambda: journal.waiting)

    async def __aenter__(self) -> Self:
        persist = partial(keep_running, longest_pause=_RETRY_SECONDS, stop=self._stop, next="answers go on")
        self._tasks = [
            asyncio.create_task(persist(self._send_all, "kafka_unusable", part="recording")),
            asyncio.create_task(persist(self._erase_sent, "journal_unusable", file=str(self._path))),
        ]
        votes = self._settings.serve.vote
        self._voting = [asyncio.create_task(persist(self._vote, "kafka_unusable", part="vote"))] if votes else []
        return self

    async def __aexit__(self, *_: object) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_PARTING_SECONDS):
                while self._journal.waiting:
                    self._emptied.clear()
                    await self._emptied.wait()
        if count := self._journal.waiting:
            log.warning("verdicts_wait", count=count, file=str(self._path), next="the next start sends them")
        self._stop.set()
        if self._voting:
            await asyncio.wait(self._voting, timeout=_PARTING_SECONDS)
        await end([*self._tasks, *self._voting], again_after=1)
        with suppress(sqlite3.Error):  # The next start sends them again, and erases them.
            await self._journal.erase(self._sent)
        await self._journal.close()

    def left_over(self, count: int) -> list[Trace]:
        """The last traces of a process that crashed, or that Kafka could not take."""
        return list(map(Trace.model_validate_json, self._journal.latest("vote", count)))

    async def put(self, messages: Sequence[tuple[str, Trace | Label | Event]]) -> bool:
        """Each with its item's id. Returns once they are on disk, or with False if they cannot be."""
        limit, now = self._kafka.max_message_bytes, time.time()
        try:
            rows = [Row(_TOPICS[type(each)], key, pack(each, limit), now) for key, each in messages]
        except ItemFailed as error:
            self._lose("refused", str(error), 1)
            return False
        if cause := await self._journal.add(rows):
            cure = "check the brokers and the disk, or raise serve.record_megabytes"
            self._lose("full", f"cannot write {self._path} ({cause}); {cure}", sum(row.topic == "vote" for row in rows))
        return not cause

    def _lose(self, cause: str, detail: str, count: int) -> None:
        self._lost[cause].inc(count)
        if cause != self._last_loss:
            log.error("verdicts_lost", cause=detail, count=count, see="ooc_api_lost_verdicts_total")
        self._last_loss = cause

    async def _send_all(self) -> None:
        kafka, journal = self._kafka, self._journal
        partitions = await topics.partition_counts(kafka)
        if "events" not in partitions:
            async with clients.admin(kafka) as admin:
                with suppress(SetupError):  # Only events need it, and the first of them says so.
                    await topics.create(admin, kafka, only="events")
        async with clients.producer(kafka, linger_ms=5) as producer:
            sender = Sender(producer, self._settings, {"events": kafka.partitions} | partitions)
            await RecipeBook(kafka, self._recipes.values()).publish(sender)
            log.info("recording", prefix=kafka.topic_prefix, journal=str(self._path))
            while True:
                journal.arrived.clear()
                if rows := await journal.after(self._sent, _BATCH):
                    async with asyncio.TaskGroup() as sending:
                        for row in rows.values():
                            sending.create_task(self._send(sender, row))
                    self._sent, journal.waiting = max(rows), max(0, journal.waiting - len(rows))
                elif not journal.arrived.is_set():
                    journal.waiting, self._last_loss = 0, None
                    self._emptied.set()
                    await journal.arrived.wait()

    async def _send(self, sender: Sender, row: Row) -> None:
        # An event keeps its own time, or a decision that has waited here would pass for one on a later edit.
        out = Out(row.topic, row.key, row.value, asking(row.at) if row.topic == "events" else ())
        try:
            await sender.send(to_ledger(row.key, Trace, row.value) if row.topic == "vote" else out)
        except TooLarge as error:  # To try again would hold up all the others.
            self._lose("refused", str(error), 1)

    async def _erase_sent(self) -> None:
        erased = 0
        while True:
            sent = self._sent
            await asyncio.sleep(_KEPT_SECONDS)
            if sent > erased:
                await self._journal.erase(erased := sent)

    async def _vote(self) -> None:
        async with clients.admin(self._kafka) as admin:
            await topics.require(admin, self._kafka)
            models = StageModels(self._settings, [])
            await KafkaStages(["vote"], self._settings, self._recipes, models, admin).run(self._stop)
