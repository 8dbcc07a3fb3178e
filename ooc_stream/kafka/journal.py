"""Keeps records on disk from before a request is answered until Kafka has them.

- A record is on disk when `add` is done. Records that arrive together share one transaction.
- Several processes may share the file. Each sends its own records and those that were there when it started.
- A record stays for some seconds after it is sent, so that after a crash the next process knows the latest answers. It
  sends them again, which is harmless. What is deleted is overwritten, since it holds text.
"""

import asyncio
import sqlite3
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from secrets import randbits
from typing import NamedTuple, TypeVar

from ooc_stream.errors import SetupError

T = TypeVar("T")

_SET_UP = """
    PRAGMA auto_vacuum = incremental; PRAGMA journal_mode = wal; PRAGMA synchronous = full; PRAGMA secure_delete = on;
    CREATE TABLE IF NOT EXISTS records (
        number INTEGER PRIMARY KEY AUTOINCREMENT, owner INTEGER, topic TEXT, key TEXT, value BLOB, at REAL
    );
"""
_OURS = "(owner = :owner OR number <= :inherited)"
_MOST_READ_BYTES = 8 << 20


class Row(NamedTuple):
    topic: str
    key: str
    value: bytes
    at: float
    """When the request brought it."""


class Journal:
    def __init__(self, path: Path, megabytes: int) -> None:
        try:
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            if not path.exists():
                path.touch(0o600)
            self._db = db = sqlite3.connect(path, check_same_thread=False)
            db.executescript(_SET_UP)
            db.execute(f"PRAGMA max_page_count = {(megabytes << 20) // db.execute('PRAGMA page_size').fetchone()[0]}")
            self.waiting, inherited = db.execute("SELECT count(*), ifnull(max(number), 0) FROM records").fetchone()
        except (OSError, sqlite3.Error) as error:
            cure = "set folder under [record] to one that serve may write to"
            raise SetupError(f"cannot keep verdicts in {path} ({getattr(error, 'strerror', error)}); {cure}") from None
        self._names = {"owner": randbits(63), "inherited": inherited}
        self._thread = ThreadPoolExecutor(1, "journal")
        self._adding: list[tuple[Sequence[Row], asyncio.Future[str | None]]] = []
        self._writer: asyncio.Task[None] | None = None
        self.arrived = asyncio.Event()

    def latest(self, topic: str, count: int) -> list[bytes]:
        """The values that earlier processes left, the oldest first. It is for before the first `add`."""
        newest = "SELECT value FROM records WHERE topic = ? ORDER BY number DESC LIMIT ?"
        return [value for (value,) in self._db.execute(newest, (topic, count))][::-1]

    def add(self, rows: Sequence[Row]) -> asyncio.Future[str | None]:
        """Gives the cause if they could not be written. They are written even if the caller stops waiting."""
        self._adding.append((rows, added := asyncio.get_running_loop().create_future()))
        if not self._writer or self._writer.done():
            self._writer = asyncio.create_task(self._write_all())
        return added

    async def after(self, number: int, count: int) -> dict[int, Row]:
        """The next few records, by their numbers."""

        def read() -> dict[int, Row]:
            found, size = {}, 0
            ours = f"number > :after AND {_OURS}"
            query = f"SELECT number, topic, key, value, at FROM records WHERE {ours} ORDER BY number"
            for own, *row in self._db.execute(query, self._names | {"after": number}):
                found[own] = Row(*row)
                if (size := size + len(found[own].value)) > _MOST_READ_BYTES or len(found) == count:
                    break
            return found

        return await self._run(read)

    async def erase(self, up_to: int) -> None:
        def erase() -> None:
            with self._db as db:
                db.execute(f"DELETE FROM records WHERE number <= :last AND {_OURS}", self._names | {"last": up_to})
            db.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(truncate);")

        await self._run(erase)

    async def close(self) -> None:
        if self._writer:
            await self._writer
        await self._run(self._db.close)
        self._thread.shutdown()

    async def _write_all(self) -> None:
        while self._adding:
            batch, self._adding, cause = self._adding, [], None
            rows = [(self._names["owner"], *row) for rows, _ in batch for row in rows]
            try:
                await self._run(partial(self._insert, rows))
                self.waiting += len(rows)
                self.arrived.set()
            except sqlite3.Error as error:
                cause = str(error)
            for _, added in batch:
                if not added.done():
                    added.set_result(cause)

    def _insert(self, rows: list[tuple[int, str, str, bytes, float]]) -> None:
        with self._db as db:
            db.executemany("INSERT INTO records (owner, topic, key, value, at) VALUES (?, ?, ?, ?, ?)", rows)

    async def _run(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, work)
