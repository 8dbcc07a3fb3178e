"""Publishes the auditor's alerts and reports."""

import asyncio
from collections.abc import Callable

from ooc_stream.audit.live.audit import TOPIC
from ooc_stream.audit.live.delivery import IDLE_SECONDS, Delivery
from ooc_stream.kafka import clients
from ooc_stream.kafka.auditor.feed import published_alerts
from ooc_stream.kafka.topics import topic
from ooc_stream.logs import get_logger
from ooc_stream.settings.kafka import KafkaSettings

log = get_logger()


async def to_topics(delivery: Delivery, kafka: KafkaSettings, progress: Callable[[], None]) -> None:
    """One connection. It first reads what an earlier one sent, so that the topic gets each alert once."""
    sent = {alert.alert_id for alert in await published_alerts(kafka)} if delivery.next_for(TOPIC) else set()
    async with clients.producer(kafka, enable_idempotence=True) as producer:
        while True:
            progress()
            if found := delivery.next_for(TOPIC):
                number, alert = found
                if alert.alert_id not in sent:
                    value = alert.model_dump_json().encode()
                    await producer.send_and_wait(topic(kafka, "alerts"), value, alert.key.encode(), partition=0)
                log.info("alert", **alert.model_dump(include={"task", "kind", "check", "state", "alert_id"}))
                delivery.done(TOPIC, number)
            elif delivery.reports:
                task, report = next(iter(delivery.reports.items()))
                await producer.send_and_wait(topic(kafka, "audit"), report.model_dump_json().encode(), task.encode())
                if delivery.reports[task] is report:
                    del delivery.reports[task]
            else:
                await asyncio.sleep(IDLE_SECONDS)
