"""One process's stages on Kafka. When a topic is recreated or gains partitions, they drain and start again."""

import asyncio
import time
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from functools import partial

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError

from ooc_stream import metrics
from ooc_stream.errors import SetupError
from ooc_stream.kafka import clients, topics
from ooc_stream.kafka.admin import permissions
from ooc_stream.kafka.admin.inspection import require_safe_topics
from ooc_stream.kafka.admin.layout import Layout, changes, layout_of
from ooc_stream.kafka.admin.status import NEAR_EXPIRY, expiry_of_items
from ooc_stream.kafka.backlog import Backlog, IntakeGate
from ooc_stream.kafka.sender import Sender, pack
from ooc_stream.kafka.state.recipes import RecipeBook
from ooc_stream.kafka.worker.link import KafkaLink
from ooc_stream.logs import get_logger
from ooc_stream.messages import Stage
from ooc_stream.method.recipe import Recipe
from ooc_stream.predictors.stage_models import StageModels
from ooc_stream.runtime import tracing
from ooc_stream.runtime.breaker import Breaker
from ooc_stream.runtime.bus import Handle
from ooc_stream.runtime.handlers import Handler, StageResources
from ooc_stream.runtime.stopping import end
from ooc_stream.settings import Settings

_WATCH_SECONDS = 2.0

log = get_logger()


class KafkaStages:
    def __init__(
        self,
        stages: list[Stage],
        settings: Settings,
        recipes: dict[str, Recipe],
        models: StageModels,
        admin: AIOKafkaAdminClient,
    ) -> None:
        self._stages, self._settings, self._admin = stages, settings, admin
        self._recipes, self._models, self._kafka = recipes, models, settings.kafka
        self._topics = [topics.topic(self._kafka, name) for name in topics.configurations(self._kafka)]
        self._links: dict[Stage, KafkaLink] = {}

    def readiness(self) -> dict[str, bool]:
        return {stage: stage in self._links and self._links[stage].ready for stage in self._stages}

    async def run(self, stop: asyncio.Event) -> None:
        with tracing.spans(self._settings.worker.tracing) as traced:
            while (layout := await self._whole_layout(stop)) is not None:
                drain = asyncio.Event()
                async with AsyncExitStack() as exits:
                    self._links = await self._link(layout, traced, exits)
                    async with asyncio.TaskGroup() as running:
                        for link in self._links.values():
                            running.create_task(link.run(drain))
                        await self._until_changed(layout, stop)
                        self._links = {}
                        drain.set()

    async def _link(
        self, layout: Layout, traced: Callable[[str, Handle], Handle], exits: AsyncExitStack
    ) -> dict[Stage, KafkaLink]:
        settings, kafka, admin = self._settings, self._kafka, self._admin
        partitions, found = await topics.require(admin, kafka), await require_safe_topics(admin, kafka)
        for stage in self._stages:
            await permissions.require_group(admin, kafka, stage)
        if "vote" in self._stages:
            await permissions.require_transactions(admin, kafka, partitions["vote"])
        producer = await exits.enter_async_context(clients.producer(kafka, linger_ms=5))
        sender, book = Sender(producer, settings, partitions), RecipeBook(kafka, self._recipes.values())
        admit_one = None
        if "s-proxy" in self._stages:
            await book.publish(sender)
            reader = await exits.enter_async_context(clients.reader(kafka))
            backlog = Backlog(kafka, partitions, admin, reader)
            admit_one = IntakeGate(backlog, settings.worker.max_backlog).admit_one
            exits.push_async_callback(end, [asyncio.create_task(self._watch_expiry(backlog))])
        packing = partial(pack, limit=found.max_message_bytes)
        around = StageResources(settings, self._recipes, self._models, book.get, packing, admit_one)
        links = {}
        for stage in self._stages:
            handle = Handler(stage, around, None if stage == "vote" else Breaker(stage, self._models))
            links[stage] = KafkaLink(stage, traced(stage, handle), settings, sender, admin, layout)
        return links

    async def _whole_layout(self, stop: asyncio.Event) -> Layout | None:
        """Waits for a deleted topic to come back. None once told to stop."""
        deadline = time.monotonic() + self._settings.worker.stuck_timeout.total_seconds()
        while not stop.is_set():
            layout = await layout_of(self._admin, self._topics)
            if not (missing := [name for name in self._topics if name not in layout]):
                return layout
            if time.monotonic() > deadline:
                raise SetupError(f"the topic {missing[0]} was deleted; run `ooc-stream topics create`")
            await _pause(stop)
        return None

    async def _until_changed(self, layout: Layout, stop: asyncio.Event) -> None:
        while not await _pause(stop):
            with suppress(KafkaError, OSError):  # The links notice brokers that stay away.
                async with asyncio.timeout(_WATCH_SECONDS):
                    changed = changes(layout, await layout_of(self._admin, self._topics))
                if changed:
                    log.warning("topics_changed", changes=changed, next="the stages start again once all topics exist")
                    return

    async def _watch_expiry(self, backlog: Backlog) -> None:
        kafka = self._kafka
        while True:
            with suppress(Exception):  # While a broker is away, the admin client fails in ways of all kinds.
                async with clients.reader(kafka, fetch_max_wait_ms=50) as reader:
                    intake = (await backlog.of(["s-proxy"]))["s-proxy"]
                    expiry = await expiry_of_items(self._admin, reader, kafka, intake)
                metrics.RETENTION_USED.set(expiry.retention_used)
                if expiry.retention_used >= NEAR_EXPIRY or expiry.expired_unjudged:
                    log.warning("items_expiring", **expiry._asdict(), fix="start more workers, or raise retention.ms")
            await asyncio.sleep(kafka.trim_interval.total_seconds())


async def _pause(stop: asyncio.Event) -> bool:
    with suppress(TimeoutError):
        await asyncio.wait_for(stop.wait(), _WATCH_SECONDS)
    return stop.is_set()
