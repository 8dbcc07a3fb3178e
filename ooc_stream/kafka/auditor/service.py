"""Runs the auditor's parts side by side on one event loop, and ends the process if a Kafka client is stuck."""

import asyncio
import sqlite3
import time
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from datetime import UTC, datetime
from functools import partial

from aiohttp import web
from aiokafka.errors import KafkaError

from ooc_stream.audit.live.audit import TOPIC, LiveAudit
from ooc_stream.audit.live.delivery import Delivery
from ooc_stream.audit.live.receivers import receivers
from ooc_stream.audit.live.store import InUse, Store
from ooc_stream.errors import SetupError, Stuck
from ooc_stream.kafka.auditor.feed import Feed, Rewound
from ooc_stream.kafka.auditor.gauges import Gauges
from ooc_stream.kafka.auditor.topics import to_topics
from ooc_stream.kafka.state.files import state_file
from ooc_stream.logs import get_logger
from ooc_stream.policy.task import Task
from ooc_stream.reports.audit import page
from ooc_stream.reports.page import POLICY
from ooc_stream.retrying import keep_running
from ooc_stream.runtime.addresses import is_loopback
from ooc_stream.runtime.stopping import end
from ooc_stream.settings import Settings

_BEAT_SECONDS = 0.25
_COMMIT_SECONDS = 1.0
_QUIET_REPORT_SECONDS = 60.0
_FAREWELL_SECONDS = 2.0

log = get_logger()


class AuditWorker:
    def __init__(self, settings: Settings, tasks: dict[str, Task]) -> None:
        self._settings, self._tasks = settings, tasks
        self._gauges = Gauges()
        self._audit: LiveAudit | None = None
        self._feed: Feed | None = None
        self._standing_by = False
        self._idle: dict[str, float] = {}
        """The seconds since each client last got anywhere."""

    @property
    def ready(self) -> bool:
        """A standby counts as ready, or a roll-out that shares the store would wait for ever."""
        return self._standing_by or bool(self._feed and self._feed.reading)

    async def run(self, stop: asyncio.Event) -> None:
        if not (store := await self._open(stop)):
            return
        if not (is_loopback(self._settings.worker.host) or self._settings.worker.metrics_token):
            log.warning("figures_withheld", fix="for fairness figures at /metrics, set OOC_WORKER__METRICS_TOKEN")
        with closing(store), self._gauges.registered():
            try:
                own, counted = self._settings.audit, self._settings.policy.categories
                self._audit = await asyncio.to_thread(LiveAudit, store, self._tasks, own, time.time(), counted)
                log.info("auditing", store=str(store.path))
                await self._serve(self._audit, stop)
            except sqlite3.Error as error:
                raise store.failure(error) from None
            finally:
                self._audit = None

    async def _open(self, stop: asyncio.Event) -> Store | None:
        """A second auditor of one file waits for the first."""
        path = await state_file(self._settings, "audit")
        while not stop.is_set():
            try:
                store = Store(path)
            except InUse:
                if not self._standing_by:
                    log.warning("standing by", cause="another auditor has the store", store=str(path))
                self._standing_by = True
                await asyncio.sleep(_BEAT_SECONDS)
            else:
                self._standing_by = False
                return store
        return None

    async def _serve(self, audit: LiveAudit, stop: asyncio.Event) -> None:
        kafka = self._settings.kafka
        outside = receivers(self._settings.audit, kafka.topic_prefix, self._settings.console.alert_link)
        delivery = Delivery(audit, outside)
        self._feed = feed = Feed(kafka, audit, partial(self._progress, "consumer"))
        await feed.require_topics()  # A missing topic is an error now; later it may be on its way back.
        publish = partial(to_topics, delivery, kafka, partial(self._progress, "producer"))
        parts = [
            asyncio.create_task(part)
            for part in (
                self._reconnecting("consumer", feed.run),
                self._reconnecting("producer", publish),
                self._keep_time(audit, feed, delivery),
                *map(delivery.to_receiver, outside),
            )
        ]
        stopping = asyncio.create_task(stop.wait())
        try:
            # None of the parts ends but by an error, which this passes on as it is.
            for ended in (await asyncio.wait([stopping, *parts], return_when=asyncio.FIRST_COMPLETED))[0]:
                ended.result()
            parts[0].cancel()
            if audit.changed:
                self._report(audit, delivery)
            audit.commit()
            with suppress(TimeoutError):
                async with asyncio.timeout(_FAREWELL_SECONDS):
                    while delivery.reports or delivery.undelivered()[TOPIC]:
                        await asyncio.sleep(0.02)
        finally:
            for part in (stopping, *parts):
                if not part.cancelling():
                    part.cancel()
            # A part may close its client in peace, but one whose cancellation was swallowed would run for ever.
            await end((await asyncio.wait(parts, timeout=_FAREWELL_SECONDS))[1])
            await asyncio.gather(stopping, *parts, return_exceptions=True)

    async def _reconnecting(self, client: str, connection: Callable[[], Awaitable[None]]) -> None:
        self._idle[client] = 0.0
        causes = KafkaError, OSError, Rewound, SetupError
        await keep_running(connection, "reconnecting", on=causes, longest_pause=0.5, stage="auditor", client=client)

    def _progress(self, client: str) -> None:
        self._idle[client] = 0.0

    async def _keep_time(self, audit: LiveAudit, feed: Feed, delivery: Delivery) -> None:
        interval = self._settings.audit.report_interval.total_seconds()
        limit = self._settings.worker.stuck_timeout.total_seconds()
        reported, committed, saved = 0.0, time.monotonic(), dict(audit.state.last_read)
        while True:
            await asyncio.sleep(_BEAT_SECONDS)
            now = time.monotonic()
            self._gauges.undelivered, self._gauges.read_to = delivery.undelivered(), feed.read_to
            due = not reported or now - reported >= (interval if audit.changed else _QUIET_REPORT_SECONDS)
            if due := due and bool(feed.read_to or audit.state.last_read != saved or reported):
                reported = now
                self._report(audit, delivery)
            if due or audit.urgent or (audit.state.last_read != saved and now - committed >= _COMMIT_SECONDS):
                committed, saved = now, dict(audit.state.last_read)
                audit.commit()
            # Beats are counted, and not the clock, so that a process that was suspended gets its time again.
            for client in self._idle:
                self._idle[client] += _BEAT_SECONDS
                if self._idle[client] > limit:
                    raise Stuck(f"the auditor's Kafka {client} has made no progress for {limit:g} seconds")

    def _report(self, audit: LiveAudit, delivery: Delivery) -> None:
        self._gauges.reports = audit.reports(time.time())
        delivery.reports |= {report.task: report for report in self._gauges.reports}

    async def page(self, _: web.Request) -> web.Response:
        if not self._audit or not self._gauges.reports:
            said = "Another auditor has the store." if self._standing_by else "The auditor is starting."
            return web.Response(text=said, status=503, headers={"Refresh": "2"})
        history, sections = self._audit.store.history(), []
        for report in self._gauges.reports:
            # An alert may have been firing for longer than the store keeps its history.
            firing = [alert for alert in self._audit.firing() if alert.task == report.task]
            ids = {alert.alert_id for alert in firing}
            past = [alert for alert in history if alert.task == report.task and alert.alert_id not in ids]
            timeline = self._audit.windows[report.task].state.memory.timeline
            sections.append(page.Section(report, timeline.series, past + firing))
        headers = {"Content-Security-Policy": POLICY, "Cache-Control": "no-store"}
        link, subject = self._settings.console.alert_link, f"the deployment {self._settings.kafka.topic_prefix}"
        html = page.render(sections, subject, datetime.now(UTC), lambda alert: link(alert.alert_id))
        return web.Response(text=html, content_type="text/html", headers=headers)
