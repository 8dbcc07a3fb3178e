"""Turns a record into outputs: reads it, runs the stage, and routes the result or the dead letter."""

import asyncio
import time
from functools import partial
from typing import Any, get_args

from cachetools import FIFOCache
from pydantic import ValidationError

from ooc_stream import metrics
from ooc_stream.errors import BadInput, ItemFailed, SetupError, Stuck
from ooc_stream.logs import whereabouts
from ooc_stream.messages import Envelope, Stage, Trace
from ooc_stream.messages.reasons import Review
from ooc_stream.method.recipe import Recipe
from ooc_stream.method.stages import next_stage
from ooc_stream.method.vote import vote
from ooc_stream.runtime.breaker import Breaker
from ooc_stream.runtime.bus import KIND_HEADER, Final, Headers, Ledgered, Out, Output, Record, asked_at
from ooc_stream.runtime.handlers.dead_letters import dead_letter, route
from ooc_stream.runtime.handlers.intake import take_in
from ooc_stream.runtime.handlers.resources import StageResources
from ooc_stream.runtime.handlers.work import work
from ooc_stream.runtime.worker import current_job

_KINDS: dict[bytes, type[Ledgered]] = {kind.__name__.encode(): kind for kind in get_args(Ledgered)}
_CARRIED = ("traceparent", "tracestate")
_REMEMBERED = 5000


class Handler:
    def __init__(self, stage: Stage, resources: StageResources, breaker: Breaker | None = None) -> None:
        self._stage, self._resources, self._breaker = stage, resources, breaker
        deadline = resources.settings.worker.deadline
        self._deadline = deadline.total_seconds() if deadline else None
        self._seen: FIFOCache[object, int] = FIFOCache(_REMEMBERED)
        self._seconds = metrics.STAGE_SECONDS.labels(stage)
        metrics.DEAD_LETTERS.labels(stage)  # From 0, or Prometheus would miss the first.

    async def __call__(self, record: Record) -> list[Output]:
        if record.value is None:
            return []
        started = time.monotonic()
        headers = [pair for pair in record.headers if pair[0] in _CARRIED and len(pair[1] or b"") <= 512][:2]
        outputs: list[Output] = []
        envelope, is_intake = None, self._stage == "s-proxy"
        try:
            envelope = await take_in(record, self._resources, outputs) if is_intake else self._open(record, outputs)
            if envelope and not self._is_copy(envelope, record):
                current_job.get().published_at = envelope.received_at
                outputs.append(await self._advance(envelope, headers))
        except (SetupError, Stuck):
            raise
        except (Exception, asyncio.CancelledError) as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            # An error that we did not expect must not stop a partition either; the item stays replayable.
            cause = str(error) if isinstance(error, BadInput | ItemFailed) else f"internal error: {whereabouts(error)}"
            letter = dead_letter(self._stage, record, envelope, cause)
            outputs.append(route(letter, self._resources.pack(letter), record, headers))
        self._seconds.observe(time.monotonic() - started)
        return outputs

    def _open(self, record: Record, outputs: list[Output]) -> Envelope | None:
        message: Any = record.value
        if isinstance(message, bytes):
            kind = _KINDS.get(dict(record.headers).get(KIND_HEADER, b""), Envelope) if record.headers else Envelope
            try:
                message = kind.model_validate_json(message)
            except ValidationError:
                raise BadInput("the record is not an envelope that this release can read") from None
        if isinstance(message, Envelope):
            return message
        published_at = message.place.time_ms / 1000 if isinstance(message, Trace) else asked_at(record.headers)
        outputs.append(Final(message, received_at=published_at or 0))
        return None

    def _is_copy(self, envelope: Envelope, record: Record) -> bool:
        """After a crash, an earlier stage sends some envelopes again. They need not be paid for all the way down.

        Only a later copy is dropped, so the first, which is committed only once its output is safe, always goes on.
        """
        if self._stage in ("s-proxy", "vote"):
            return False
        progress = len(envelope.branches) + sum(branch.attempt for branch in envelope.branches)
        item = envelope.id, envelope.place, envelope.replaces, envelope.received_at
        key = record.topic, record.partition, item, progress
        return self._seen.setdefault(key, record.offset) < record.offset

    async def _advance(self, envelope: Envelope, headers: Headers) -> Output:
        recipe = await self._resources.recipe_of(envelope.recipe)
        if self._stage == "vote":
            return self._vote(envelope, recipe, headers)
        age = time.time() - envelope.received_at
        working = partial(work, self._stage, envelope, recipe, self._resources, self._breaker)
        if self._deadline is None:
            await working()
        elif age >= self._deadline:
            envelope.halted = Review.DEADLINE
        else:
            try:
                await asyncio.wait_for(working(), self._deadline - age)
            except TimeoutError:
                envelope.halted = Review.DEADLINE
        if (stage := next_stage(envelope)) == "vote" and self._resources.votes_in_place:
            return self._vote(envelope, recipe, headers)
        # Copies of one text meet in one replica, whose memory makes them free. An id's texts meet in one ledger.
        key = envelope.id if stage == "vote" else envelope.text_hash
        return Out(stage, key, self._resources.pack(envelope), headers)

    def _vote(self, envelope: Envelope, recipe: Recipe, headers: Headers) -> Output:
        now = time.time()
        inside = now - max(envelope.received_at, envelope.seen_at or 0)
        if inside > self._resources.settings.kafka.ledger_horizon.total_seconds():
            raise ItemFailed("it waited longer than ledger_horizon, so it may have had its verdict already")
        result = vote(envelope, recipe, now)
        if not isinstance(result, Envelope):
            return Final(result, headers, envelope.received_at, envelope.seen_at)
        if self._deadline is None or now - envelope.received_at < self._deadline:
            return Out("rounds", envelope.text_hash, self._resources.pack(result), headers)
        envelope.halted = Review.DEADLINE
        return self._vote(envelope, recipe, headers)
