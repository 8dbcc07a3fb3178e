"""Reads the record, which a recorder keeps. A request waits only briefly for it, and a failure is not tried at once."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Self, TypeVar

from sqlalchemy import Connection

from ooc_stream.kafka.recorder.lookup import record_of, terms_of
from ooc_stream.logs import get_logger
from ooc_stream.messages.outcome import Outcome
from ooc_stream.records import history, outcomes
from ooc_stream.records.database import Record, Unreachable
from ooc_stream.retrying import keep_running
from ooc_stream.runtime.stopping import end
from ooc_stream.settings import Settings
from ooc_stream.standing.facts import Fact
from ooc_stream.web.api.exchange import Refusal

T = TypeVar("T")

_PATIENCE_SECONDS = 2.0
_REST_SECONDS = 5.0
"""After a read that took too long. Each such read keeps a thread."""
_NO_RECORD = "there is no record here; run `ooc-stream worker recorder`, and give serve the same [record] settings"

log = get_logger()


class History:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._terms = settings, terms_of(settings)
        self._record: Record | None = None
        self._found = asyncio.Event()
        self._failure: str | None = ""
        """Why the last read failed. It is None if that worked, and empty before the first."""
        self._rests_until = 0.0

    async def __aenter__(self) -> Self:
        self._finding = asyncio.create_task(keep_running(self._find, "record_not_found", stop=self._found))
        await asyncio.wait([self._finding], timeout=_PATIENCE_SECONDS)
        return self

    async def __aexit__(self, *_: object) -> None:
        await end([self._finding])
        if self._record:
            self._record.close()

    async def facts(self, item: str, task: str) -> list[Fact] | None:
        """None if the record cannot be read."""
        with suppress(Refusal):
            return await self._read(lambda db: history.facts_of(db, self._terms, item, task))
        return None

    async def outcome(self, name: str, task: str | None) -> Outcome | None:
        return await self._read(lambda db: outcomes.latest(db, self._terms, name, task))

    async def _find(self) -> None:
        """An SQLite record is named after its cluster, so this needs Kafka."""
        self._record = await record_of(self._settings)
        self._found.set()

    async def _read(self, query: Callable[[Connection], T]) -> T:
        if (record := self._record) and time.monotonic() >= self._rests_until:
            try:
                async with asyncio.timeout(_PATIENCE_SECONDS):
                    if self._failure is not None and not await asyncio.to_thread(record.exists):
                        raise Unreachable(_NO_RECORD)
                    found = await record.read(query)
                self._failure = None
                return found
            except TimeoutError:
                self._rests_until = time.monotonic() + _REST_SECONDS
                self._fail(f"the record in {record.place} gave no answer in {_PATIENCE_SECONDS:g} s")
            except Unreachable as error:
                self._fail(str(error))
        cure = "Check that Kafka and a recorder run; the server's log says more."
        raise Refusal(503, "record_unavailable", f"The record cannot be read. {cure}")

    def _fail(self, cause: str) -> None:
        if cause != self._failure:
            log.error("record_unusable", cause=cause, next="answers go on, marked `OOC-Checked: false`")
        self._failure = cause
