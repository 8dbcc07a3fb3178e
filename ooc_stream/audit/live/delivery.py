"""Takes alerts from the store to each receiver, in order and at its own pace. One that is down delays no other."""

import asyncio
import time
from collections.abc import Sequence

from ooc_stream.audit.live.audit import TOPIC, LiveAudit
from ooc_stream.audit.live.receivers import Receiver
from ooc_stream.clients import webhooks
from ooc_stream.logs import get_logger
from ooc_stream.messages.audit import Alert, Report

IDLE_SECONDS = 0.1
_REPEAT_SECONDS = 60
_BACKOFF_SECONDS = 0.5, 30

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

    async def to_receiver(self, receiver: Receiver) -> None:
        """At least once: an alert is tried until it is accepted."""
        backoff, repeat_at = _BACKOFF_SECONDS[0], 0.0
        async with webhooks.session() as session:
            while True:
                if found := self.next_for(receiver.key):
                    alerts = [found[1]]
                elif not (receiver.repeats and time.monotonic() >= repeat_at and (alerts := self._audit.firing())):
                    await asyncio.sleep(IDLE_SECONDS)
                    continue
                if refusal := await webhooks.post(session, receiver.url, *receiver.request(alerts, time.time())):
                    log.warning("undelivered", receiver=receiver.name, cause=refusal.cause)
                    await asyncio.sleep(max(refusal.wait, backoff))
                    backoff = min(2 * backoff, _BACKOFF_SECONDS[1])
                    continue
                backoff = _BACKOFF_SECONDS[0]
                if found:
                    self.done(receiver.key, found[0])
                else:
                    repeat_at = time.monotonic() + _REPEAT_SECONDS

    def next_for(self, key: str) -> tuple[int, Alert] | None:
        if self._audit.urgent:
            self._audit.commit()  # Nothing is sent that a crash could take back.
        return next(iter(self._audit.store.alerts_after(self._audit.state.delivered[key], 1)), None)

    def done(self, key: str, number: int) -> None:
        self._audit.state.delivered[key] = number
        self._audit.commit()
