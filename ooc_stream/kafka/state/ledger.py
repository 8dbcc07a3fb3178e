"""Writes one partition's verdicts exactly once.

- A verdict, its trace and its ledger entry go out in one transaction, under the partition's own transactional id.
- Taking over is: fence the last writer, then read the ledger to its end, then write. So whoever can commit has seen
  every committed entry, whatever the consumer group believes.
- The local copy changes only after a commit. After any error the outcome is unknown, so the writer takes over again
  and decides the same batch anew: what did get committed is then a duplicate.
- Offsets are committed afterwards like any stage's. A record that comes again is a duplicate too.
"""

import asyncio
import sqlite3
import time
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from aiokafka import AIOKafkaProducer
from aiokafka.errors import TopicAuthorizationFailedError

from ooc_stream import metrics
from ooc_stream.errors import SetupError
from ooc_stream.kafka import clients
from ooc_stream.kafka.state.ledger_copy import LedgerCopy
from ooc_stream.kafka.state.traces import Indexer
from ooc_stream.kafka.topics import topic
from ooc_stream.logs import get_logger, whereabouts
from ooc_stream.messages import DeadLetter, Forget, Trace, Verdict
from ooc_stream.method.ledger import Entry
from ooc_stream.runtime.bus import Final, Out
from ooc_stream.runtime.ledger_store import Stored
from ooc_stream.runtime.stopping import end
from ooc_stream.settings import Settings

_TRANSACTION_SECONDS = 20
_SPACING_SECONDS = 0.05
"""Between the starts of transactions. Each costs several requests, so under load they are made to carry more."""

log = get_logger()


class _Plan(NamedTuple):
    records: list[Out]
    entries: dict[str, bytes]
    verdicts: list[tuple[Verdict, float]]
    """With the time at which each one's item was published."""


class LedgerWriter:
    def __init__(self, settings: Settings, partition: int, is_member: Callable[[], Awaitable[bool]]) -> None:
        self._kafka, self._partition, self._is_member = settings.kafka, partition, is_member
        self._copy = LedgerCopy(self._kafka, partition, self._note_progress)
        self._waiting: list[tuple[Final, asyncio.Future[None]]] = []
        self._arrived = asyncio.Event()
        self._progress_at = time.monotonic()
        self.ready = False
        self.failure: SetupError | None = None
        self._task = asyncio.create_task(self._run())

    @property
    def working_at(self) -> float:
        """When it was last known to work."""
        return time.monotonic() if self.ready and not self._waiting else self._progress_at

    def write(self, final: Final) -> asyncio.Future[None]:
        """Done once the message is committed, or known to be a duplicate."""
        self._progress_at = self.working_at
        self._waiting.append((final, written := asyncio.get_running_loop().create_future()))
        self._arrived.set()
        return written

    def close(self) -> Awaitable[object]:
        self._closing = asyncio.create_task(end([self._task], again_after=2))
        return self._closing

    def _note_progress(self) -> None:
        self._progress_at = time.monotonic()

    async def _run(self) -> None:
        try:
            with await self._copy.claim():
                while True:
                    await self._take_over()
                    self.ready = False
                    # A writer that has lost its partition must not fence the one that owns it now.
                    while True:
                        await asyncio.sleep(0.25)
                        if await self._is_member():
                            break
        except (sqlite3.Error, OSError) as error:
            self.failure = SetupError(
                f"vote cannot keep its copy of the ledger ({error}); give TMPDIR a disk with room"
            )
        except TopicAuthorizationFailedError:
            self.failure = SetupError(
                "Kafka does not let vote use its topics; "
                "grant Read and Write on ledger, verdicts, traces, trace-index and dead-letters"
            )

    async def _take_over(self) -> None:
        """Returns after an error that another take-over may cure."""
        kafka = self._kafka
        options = {
            "transactional_id": f"{kafka.topic_prefix}.vote.{self._partition}",
            "transaction_timeout_ms": _TRANSACTION_SECONDS * 1000,
            "retry_backoff_ms": 20,
        }
        try:
            async with clients.producer(kafka, **options) as producer:
                await self._copy.catch_up()
                self.ready = True
                await self._serve(producer)
        except (sqlite3.OperationalError, TopicAuthorizationFailedError):
            raise
        except sqlite3.DatabaseError:
            self._copy.discard("its file is damaged")
        except Exception as error:  # aiokafka reports a fenced producer in several ways, AssertionError too.
            log.warning("ledger_retaken", partition=self._partition, cause=whereabouts(error))

    async def _serve(self, producer: AIOKafkaProducer) -> None:
        indexer = Indexer()
        horizon = self._kafka.ledger_horizon.total_seconds()
        while True:
            while not self._waiting:
                self._arrived.clear()
                await self._arrived.wait()
            started, batch = time.monotonic(), list(self._waiting)
            plan = self._plan([final for final, _ in batch])
            if plan.entries:
                async with asyncio.timeout(_TRANSACTION_SECONDS):
                    entries = await self._transact(producer, plan.records, indexer)
                now = time.time()
                self._copy.store.put(entries)
                self._copy.store.expire(int((now - horizon) * 1000), 2 * len(plan.entries))
                _count(plan.verdicts, now)
            del self._waiting[: len(batch)]
            for _, written in batch:
                if not written.done():
                    written.set_result(None)
            self._progress_at = time.monotonic()
            await asyncio.sleep(max(0.0, started + _SPACING_SECONDS - self._progress_at))

    def _plan(self, finals: list[Final]) -> _Plan:
        plan = _Plan([], {}, [])
        for message, headers, received_at, seen_at in finals:
            item_id = message.verdict.id if isinstance(message, Trace) else message.id or ""
            planned = plan.entries.get(item_id)
            entry = Entry.model_validate_json(planned) if planned else self._copy.entry(item_id)
            before, entry = entry and _json(entry, exclude_defaults=True), entry or Entry(format=1)
            if isinstance(message, Forget):
                asked_ms = round((received_at or time.time()) * 1000)
                if asked_ms <= (entry.forgotten_ms or 0):
                    continue  # A copy of a request that has been met, which must not take a new text along.
                kept = {"traces": entry.traces, "dead-letters": entry.dead_letters}
                plan.records.extend(Out(name, f"{n}:{item_id}", None) for name in kept for n in range(kept[name]))
                entry.forget(asked_ms)
            elif isinstance(message, DeadLetter):
                # The failure of a forgotten id is still told, without its record.
                bare = {"record": b"", "truncated": True} if entry.is_forgotten(message.place) else {}
                letter = message.model_copy(update=bare)
                plan.records.append(Out("dead-letters", f"{entry.dead_letters}:{item_id}", _json(letter)))
                entry.dead_letters += 1
            elif entry.admit(message.verdict, message.place, seen_at):
                plan.records.append(Out("verdicts", item_id, _json(message.verdict), headers))
                plan.verdicts.append((message.verdict, received_at))
                if self._kafka.traces and not entry.is_forgotten(message.place, message.verdict.text_hash, seen_at):
                    plan.records.append(Out("traces", f"{entry.traces}:{item_id}", _json(message)))
                    entry.traces += 1
            if (after := _json(entry, exclude_defaults=True)) != before or isinstance(message, Forget):
                plan.entries[item_id] = after
        plan.records.extend(Out("ledger", item_id, entry) for item_id, entry in plan.entries.items())
        return plan

    async def _transact(self, producer: AIOKafkaProducer, records: list[Out], indexer: Indexer) -> list[Stored]:
        """Returns the ledger's new records."""
        # One time for all, since aiokafka reports the first time in a batch as that of each record.
        records, now_ms = [*records, *indexer.due()], int(time.time() * 1000)
        await producer.begin_transaction()
        deliveries = [
            await producer.send(
                topic(self._kafka, out.topic),
                out.value,
                out.key.encode(),
                None if out.topic == "dead-letters" else self._partition,
                now_ms,
                list(out.headers),
            )
            for out in records
        ]
        # aiokafka would commit after a failed send, so every delivery is checked first.
        places = await asyncio.gather(*deliveries)
        await producer.commit_transaction()
        entries = []
        for out, place in zip(records, places, strict=True):
            if out.topic == "traces":
                indexer.add(out.key, place.offset)
            elif out.topic == "ledger" and isinstance(out.value, bytes):
                entries.append(Stored(place.offset, place.timestamp, out.key.encode(), out.value))
        return entries


def _json(message: Any, exclude_defaults: bool = False) -> bytes:
    value: bytes = message.__pydantic_serializer__.to_json(message, exclude_defaults=exclude_defaults)
    return value


def _count(verdicts: list[tuple[Verdict, float]], now: float) -> None:
    for verdict, published_at in verdicts:
        metrics.VERDICTS.labels(verdict.task, verdict.status, verdict.action).inc()
        if verdict.action == "remove":
            for category in verdict.flagged_categories or [str(verdict.prediction)]:
                metrics.REMOVALS.labels(verdict.task, category).inc()
        if not verdict.replaces:
            metrics.VERDICT_SECONDS.observe(max(0.0, now - published_at))
        for kind in verdict.repairs:
            metrics.REPAIRS.labels(kind).inc()
