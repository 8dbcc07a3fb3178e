"""Runs the recorder. It never fails: whatever goes wrong is logged and tried again, and the stages beside it go on."""

import asyncio
import time
import uuid
from collections.abc import Awaitable, Callable, Iterable
from contextlib import closing, suppress
from functools import partial
from math import inf

from ooc_stream import metrics
from ooc_stream.clients import webhooks
from ooc_stream.errors import OocError
from ooc_stream.kafka import topics
from ooc_stream.kafka.recorder import outbox
from ooc_stream.kafka.recorder.arrivals import TOPICS
from ooc_stream.kafka.recorder.feed import feeding
from ooc_stream.kafka.recorder.lookup import record_of
from ooc_stream.kafka.recorder.recovery import recover
from ooc_stream.kafka.recorder.webhook import Webhook
from ooc_stream.logs import get_logger
from ooc_stream.policy.task import Task
from ooc_stream.records import decisions, erasing, outcomes, presence, queue, settling
from ooc_stream.records.database import Record
from ooc_stream.records.recording import Erasing, Recording
from ooc_stream.records.terms import Terms
from ooc_stream.retrying import keep_running
from ooc_stream.runtime.stopping import end
from ooc_stream.settings import Settings

_BEAT_SECONDS = 0.5
_EXPIRY_SECONDS = 5.0
_COUNT_SECONDS = 5.0

_Part = Callable[[Record], Awaitable[None]]

log = get_logger()


class RecorderService:
    """A `spare`, such as the console's own, works only while no other recorder does."""

    def __init__(self, settings: Settings, tasks: Iterable[Task], spare: bool = False) -> None:
        self._settings, self._terms, self._spare = settings, Terms.of(settings, tasks), spare
        self._patience = settings.worker.stuck_timeout.total_seconds()
        self._webhooks = [] if self._terms.shadow else Webhook.all_of(settings.record)
        self._news = {key: asyncio.Event() for key in (outcomes.TOPIC, *(each.key for each in self._webhooks))}
        """Wakes each receiver's sender."""
        self._name = uuid.uuid4().hex
        self._read_to = self._count_at = 0.0
        self._recovered: int | None = None
        """The generation of the record that has been brought level with the topics in this spell of duty."""
        self.ready = False
        """Whether it can reach the record and has room there, on duty or not."""

    async def run(self, stop: asyncio.Event) -> None:
        working = [_start("record", self._stand_by)]
        working += [] if self._settings.record.url else [_start("erasing", self._erase_without_room)]
        try:
            await stop.wait()
        finally:
            await end(working, again_after=2)

    async def _stand_by(self) -> None:
        record, parts = await record_of(self._settings), list[asyncio.Task[None]]()
        lease, until = self._settings.kafka.session_timeout.total_seconds(), 0.0
        try:
            await asyncio.to_thread(record.migrate)
            while True:
                # Another recorder has taken over, or the database has been put back to an earlier time.
                if await record.read(presence.lease) != (self._name, until):
                    await end(parts)
                    parts, self._read_to, self._recovered = [], 0.0, None
                until = (now := time.time()) + lease
                on_duty = await record.write(presence.claim_duty, self._name, self._spare, now, until, self._read_to)
                if on_duty and not parts:
                    log.info("recording", record=record.place)
                    parts = [_start(name, partial(work, record)) for name, work in self._parts().items()]
                self.ready = record.has_room()
                await self._measure(record)
                await asyncio.sleep(min(2 * _BEAT_SECONDS, lease / 3))
        finally:
            self.ready = False
            await end(parts)
            with suppress(OocError):
                await record.write(presence.leave_duty, self._name)
            record.close()

    async def _erase_without_room(self) -> None:
        """Reading stops when the disk is nearly full, and on a full one even the claim of duty fails."""
        with closing(await record_of(self._settings)) as record:
            while not record.exists() or record.has_room():
                await asyncio.sleep(_EXPIRY_SECONDS)
            async with feeding(record, Erasing(self._terms), self._settings.kafka, ["items", "labels"]) as feed:
                while not record.has_room():
                    await feed.catch_up()
                    await asyncio.sleep(2 * _BEAT_SECONDS)

    def _parts(self) -> dict[str, _Part]:
        """Each fails and starts again by itself, so a receiver that is down delays nothing else."""
        senders: dict[str, _Part] = {"undo": self._release, "decisions": self._send, "outcomes": self._tell}
        senders |= {each.name: partial(self._post, each) for each in self._webhooks}
        own: dict[str, _Part] = {"reading": self._read, "expiry": self._expire}
        return own | {name: partial(self._once_recovered, send) for name, send in senders.items()}

    async def _once_recovered(self, send: _Part, record: Record) -> None:
        while self._recovered != record.generation:
            await asyncio.sleep(0.05)
        await send(record)

    async def _read(self, record: Record) -> None:
        loop, kafka = asyncio.get_running_loop(), self._settings.kafka
        # A console that was not told of the webhooks must not make the record forget them.
        if self._webhooks or not self._spare:
            await record.write(outcomes.enrol, [each.key for each in self._webhooks])
        await asyncio.to_thread(record.set_room_aside)
        # Now, so that the site finds them. If that is refused, each sender tries again and says so.
        for name in topics.OPTIONAL:
            with suppress(OocError):
                await asyncio.wait_for(outbox.require_topic(kafka, name), self._patience)
        async with feeding(record, Recording(self._terms), kafka, TOPICS) as feed:
            async with asyncio.timeout(self._patience) as deadline:

                def progress() -> None:
                    record.require_room()
                    deadline.reschedule(loop.time() + self._patience)

                generation = record.generation
                # Without room nothing can be read, and the moderators' decisions must still go out.
                if self._recovered != generation and record.has_room():
                    await recover(record, self._terms, kafka, progress)
                self._recovered = generation
                while True:
                    progress()
                    began = time.time()
                    await feed.catch_up(progress)
                    more = await record.read(settling.any_due, began)
                    while more:
                        more = await record.write(settling.settle_due, self._terms, time.time(), began)
                        self._wake()
                        progress()
                    self._read_to = began
                    # What an upgrade has left is done a part at a time, between the rounds.
                    if not await record.read(settling.any_due, began):
                        await asyncio.sleep(began + _BEAT_SECONDS - time.time())

    async def _release(self, record: Record) -> None:
        while True:
            if await record.read(decisions.any_to_release, time.time()):
                await record.write(settling.release, self._terms, time.time())
                self._wake()
            await asyncio.sleep(_BEAT_SECONDS)

    async def _send(self, record: Record) -> None:
        while True:
            if await record.read(decisions.any_due, time.time()):
                async with asyncio.timeout(self._patience):
                    count = await outbox.send_decisions(record, self._terms, self._settings.kafka)
                log.info("decisions_sent", count=count)
            await asyncio.sleep(_BEAT_SECONDS)

    async def _tell(self, record: Record) -> None:
        while not await record.read(outcomes.oldest_undelivered, outcomes.TOPIC):
            await self._rest(outcomes.TOPIC)
        async with (
            asyncio.timeout(self._patience) as deadline,
            outbox.sending(record, self._terms, self._settings.kafka, "outcomes") as send,
        ):
            while True:
                deadline.reschedule(asyncio.get_running_loop().time() + self._patience)
                if not await outbox.send_outcomes(record, self._terms, send):
                    await self._rest(outcomes.TOPIC)

    async def _post(self, webhook: Webhook, record: Record) -> None:
        async with webhooks.session() as client:
            while True:
                if not await webhook.deliver(client, record, self._terms):
                    await self._rest(webhook.key)

    async def _expire(self, record: Record) -> None:
        erased = True  # The last process may have been killed between a deletion and its scrub.
        while True:
            count = await record.write(erasing.expire, self._terms.keeping, time.time())
            if (erased := erased or bool(count)) and count < erasing.AT_ONCE:
                erased = not await asyncio.to_thread(record.scrub)
            await asyncio.sleep(_EXPIRY_SECONDS if count < erasing.AT_ONCE else 0.05)

    def _wake(self) -> None:
        for news in self._news.values():
            news.set()

    async def _rest(self, receiver: str) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._news[receiver].wait(), 2 * _BEAT_SECONDS)
        self._news[receiver].clear()

    async def _measure(self, record: Record) -> None:
        deployment = self._settings.kafka.topic_prefix
        metrics.RECORD_READ_TO.labels(deployment).set(await record.read(presence.read_to))
        _, due = await record.read(decisions.unsent)
        metrics.DECISION_DELAY.labels(deployment).set(max(0.0, time.time() - due))
        for name, key in [(outcomes.TOPIC, outcomes.TOPIC), *((each.name, each.key) for each in self._webhooks)]:
            since = await record.read(outcomes.oldest_undelivered, key)
            metrics.OUTCOME_DELAY.labels(deployment, name).set(max(0.0, time.time() - since) if since else 0)
        # Counting reads the whole queue, and a spare serves no metrics.
        if not self._spare and time.monotonic() >= self._count_at:
            waiting, self._count_at = await record.read(queue.backlog), time.monotonic() + _COUNT_SECONDS
            kinds = {"self_harm": waiting.self_harm, "appeal": waiting.appeals, "report": waiting.reported}
            kinds |= {"review": waiting.reviews - sum(kinds.values()), "spot_check": waiting.samples}
            for kind, count in kinds.items():
                metrics.QUEUE.labels(deployment, kind).set(count)
            metrics.QUEUE_OLDEST.labels(deployment).set(max(0.0, time.time() - (waiting.oldest_review or inf)))


def _start(part: str, work: Callable[[], Awaitable[None]]) -> asyncio.Task[None]:
    # Each outcome has its own pause before a webhook gets it again, and one that is refused must not delay the rest.
    longest_pause = 1.0 if part.startswith("webhook") else 10.0
    return asyncio.create_task(keep_running(work, "recorder_failing", longest_pause=longest_pause, part=part))
