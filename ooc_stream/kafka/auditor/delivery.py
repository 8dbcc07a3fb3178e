"""Takes alerts from the store to each receiver, in order and at its own pace. One that is down delays no other."""

import asyncio
import time
from collections.abc import Callable, Sequence

import aiohttp

from ooc_stream.audit.live.audit import LiveAudit
from ooc_stream.kafka import clients
from ooc_stream.kafka.auditor.feed import published_alerts
from ooc_stream.kafka.auditor.receivers import Receiver
from ooc_stream.kafka.topics import topic
from ooc_stream.logs import get_logger
from ooc_stream.messages.audit import Alert, Report
from ooc_stream.settings.kafka import KafkaSettings

TOPIC = "topic"

_IDLE_SECONDS = 0.1
_REPEAT_SECONDS = 60
_REQUEST_SECONDS = 15
_BACKOFF_SECONDS = 0.5, 30
_LONGEST_RETRY_AFTER = 300

log = get_logger()


class Delivery:
    def __init__(self, audit: LiveAudit, receivers: Sequence[Receiver]) -> None:
        """A receiver that is new starts with the next alert."""
        self._audit, self._receivers = audit, receivers
        known, last = audit.state.delivered, audit.store.last_alert()
        audit.state.delivered = {key: known.get(key, last) for key in [TOPIC, *(each.key for each in receivers)]}
        self.reports: dict[str, Report] = {}
        """Each task's latest, until it is published."""

    def undelivered(self) -> dict[str, int]:
        last, delivered = self._audit.store.last_alert(), self._audit.state.delivered
        names = {TOPIC: TOPIC} | {receiver.name: receiver.key for receiver in self._receivers}
        return {name: last - delivered[key] for name, key in names.items()}

    async def to_topics(self, kafka: KafkaSettings, progress: Callable[[], None]) -> None:
        """One connection. It first reads what an earlier one sent, so that the topic gets each alert once."""
        sent = {alert.alert_id for alert in await published_alerts(kafka)} if self._next(TOPIC) else set()
        async with clients.producer(kafka, enable_idempotence=True) as producer:
            while True:
                progress()
                if found := self._next(TOPIC):
                    number, alert = found
                    if alert.alert_id not in sent:
                        value = alert.model_dump_json().encode()
                        await producer.send_and_wait(topic(kafka, "alerts"), value, alert.key.encode(), partition=0)
                    log.info("alert", **alert.model_dump(include={"task", "kind", "check", "state", "alert_id"}))
                    self._done(TOPIC, number)
                elif self.reports:
                    task, report = next(iter(self.reports.items()))
                    await producer.send_and_wait(
                        topic(kafka, "audit"), report.model_dump_json().encode(), task.encode()
                    )
                    if self.reports[task] is report:
                        del self.reports[task]
                else:
                    await asyncio.sleep(_IDLE_SECONDS)

    async def to_receiver(self, receiver: Receiver) -> None:
        """At least once: an alert is tried until it is accepted."""
        backoff, repeat_at = _BACKOFF_SECONDS[0], 0.0
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(_REQUEST_SECONDS), trust_env=True) as session:
            while True:
                if found := self._next(receiver.key):
                    alerts = [found[1]]
                elif not (receiver.repeats and time.monotonic() >= repeat_at and (alerts := self._audit.firing())):
                    await asyncio.sleep(_IDLE_SECONDS)
                    continue
                if (wait := await _post(session, receiver, alerts)) is not None:
                    await asyncio.sleep(max(wait, backoff))
                    backoff = min(2 * backoff, _BACKOFF_SECONDS[1])
                    continue
                backoff = _BACKOFF_SECONDS[0]
                if found:
                    self._done(receiver.key, found[0])
                else:
                    repeat_at = time.monotonic() + _REPEAT_SECONDS

    def _next(self, key: str) -> tuple[int, Alert] | None:
        if self._audit.urgent:
            self._audit.commit()  # Nothing is sent that a crash could take back.
        return next(iter(self._audit.store.alerts_after(self._audit.state.delivered[key], 1)), None)

    def _done(self, key: str, number: int) -> None:
        self._audit.state.delivered[key] = number
        self._audit.commit()


async def _post(session: aiohttp.ClientSession, receiver: Receiver, alerts: Sequence[Alert]) -> float | None:
    """None if it was accepted, or else the seconds that the receiver asks us to wait."""
    body, headers = receiver.request(alerts, time.time())
    headers |= {"Content-Type": "application/json"}
    try:
        url = receiver.url.get_secret_value()
        async with session.post(url, data=body, headers=headers, allow_redirects=False) as reply:
            if 200 <= reply.status < 300:
                return None
            cause, asked = f"status {reply.status}", reply.headers.get("Retry-After", "")
    except (aiohttp.ClientError, OSError, ValueError) as error:
        cause, asked = type(error).__name__, ""  # Its message would quote the URL.
    log.warning("undelivered", receiver=receiver.name, cause=cause)
    return min(float(asked), _LONGEST_RETRY_AFTER) if asked.isdecimal() else 0.0
