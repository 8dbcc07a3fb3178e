"""Reads the record, which a recorder keeps. A request waits only briefly for it, and a failure is not tried at once."""

import asyncio
import time
from collections.abc import Callable
from typing import Self, TypeVar

from sqlalchemy import Connection

from ooc_stream.kafka.recorder.lookup import record_of, terms_of
from ooc_stream.kafka.state.files import last_record_file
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

_FINDING_SECONDS = 2.0
_PATIENCE_SECONDS = 5.0
_REST_SECONDS = 5.0
"""After a read that took too long. Each such read keeps a thread."""
_NO_RECORD = "there is no record here; run `ooc-stream worker recorder`, and give serve the same [record] settings"

log = get_logger()


class History:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._terms = settings, terms_of(settings)
        # An SQLite record is named after its cluster. Until Kafka has answered, the one that was last used stands in.
        last = None if settings.record.url else last_record_file(settings)
        self._record = Record.in_file(last) if last else None
        self._found = asyncio.Event()
        self._failure: str | None = ""
        """Why the last read failed. It is None if that worked, and empty before the first."""
        self._rests_until = 0.0

    async def __aenter__(self) -> Self:
        self._finding = asyncio.create_task(keep_running(self._find, "record_not_found", stop=self._found))
        await asyncio.wait([self._finding], timeout=_FINDING_SECONDS)
        return self

    async def __aexit__(self, *_: object) -> None:
        await end([self._finding])
        if self._record:
            self._record.close()

    async def facts(self, item: str, task: str) -> list[Fact] | None:
        """None if there is no record. One that cannot be read may hold a person's decision, so that is a refusal."""
        try:
            return await self._read(lambda db: history.facts_of(db, self._terms, item, task))
        except Refusal:
            if not self._record or self._failure == _NO_RECORD:
                return None
            raise

    async def outcome(self, name: str, task: str | None) -> Outcome | None:
        return await self._read(lambda db: outcomes.latest(db, self._terms, name, task))

    async def _find(self) -> None:
        found = await record_of(self._settings)
        if self._record:
            self._record.close()
        self._record, self._failure = found, ""
        self._found.set()

    async def _read(self, query: Callable[[Connection], T]) -> T:
        if (record := self._record) and time.monotonic() >= self._rests_until:
            try:
                async with asyncio.timeout(_PATIENCE_SECONDS):
                    if self._failure is not None and not await asyncio.to_thread(record.is_current):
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
            effect = "get answers marked `OOC-Checked: false`" if cause == _NO_RECORD else "get 503"
            log.error("record_unusable", cause=cause, next=f"requests with an id {effect}")
        self._failure = cause
