"""The live auditor's SQLite file. It holds ids, labels and groups, and never a text.

One transaction is always open. `commit` ends it with the caller's state, so rows, offsets, evidence and alerts are on
disk together or not at all. A lock on a file beside it keeps a second auditor out, and lets a backup read it.
"""

import fcntl
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from ooc_stream.errors import SetupError
from ooc_stream.messages import text_hash
from ooc_stream.messages.audit import Alert

VERSION = 1

_HISTORY = 200
"""The delivered alerts that are kept for the page."""

_TABLES = f"""
BEGIN;
CREATE TABLE state (name TEXT PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE items (id TEXT PRIMARY KEY, touched REAL NOT NULL, body BLOB NOT NULL);
CREATE INDEX items_by_age ON items (touched);
CREATE TABLE rows (
    id TEXT, task TEXT, text TEXT, body BLOB, spent TEXT, labelled INTEGER, sampled INTEGER, flood TEXT,
    counted INTEGER, shown INTEGER, position INTEGER, number INTEGER, decided REAL, at REAL,
    PRIMARY KEY (id, task, text)
);
CREATE INDEX window ON rows (task, labelled, at) WHERE shown;
CREATE INDEX floods ON rows (flood, counted) WHERE flood IS NOT NULL;
CREATE TABLE forgotten (hash TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE alerts (number INTEGER PRIMARY KEY AUTOINCREMENT, body TEXT NOT NULL);
PRAGMA user_version = {VERSION};
COMMIT;
"""


class InUse(Exception):
    """Another auditor has the file."""


def claim(path: Path) -> BinaryIO:
    """The store is the caller's until it closes what this returns. Raises `InUse`."""
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    (name := Path(f"{path}-lock")).touch(0o600)
    lock = name.open("ab")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock.close()
        raise InUse from None
    return lock


class StoredRow(NamedTuple):
    """A joined row."""

    id: str
    task: str
    text: str
    body: bytes
    spent: str
    labelled: bool
    """Rows that have only groups get a window of their own, or they would crowd out the labelled ones."""
    sampled: bool
    copies: str | None
    """What the copies of its text share. Its column is `flood`."""
    counted: bool
    """False for a further copy of one text."""
    shown: bool
    """Whether it is in the window."""
    position: int
    number: int
    decided: float
    at: float


class Store:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._lock = claim(path)
            if not path.exists():
                path.touch(0o600)
        except OSError as error:
            raise SetupError(f"cannot write {path} ({error.strerror}); name a folder as store under [audit]") from None
        self._db = sqlite3.connect(path, timeout=0, check_same_thread=False)
        try:
            self._open()
        except BaseException:
            self.close()
            raise

    def _open(self) -> None:
        try:
            for pragma in "journal_mode = WAL", "synchronous = FULL", "secure_delete = ON":
                self._db.execute(f"PRAGMA {pragma}")
            self._db.execute("PRAGMA cache_size = -32000")
            [version] = self._db.execute("PRAGMA user_version").fetchone()
            if not version:
                self._db.executescript(_TABLES)
        except sqlite3.DatabaseError as error:
            if (
                error.sqlite_errorcode == sqlite3.SQLITE_BUSY
            ):  # An auditor of an earlier release locks the store itself.
                raise InUse from None
            raise self.failure(error) from None
        if version > VERSION:
            raise SetupError(f"{self.path} is from a later release; upgrade, or delete it to rebuild from the topics")

    def failure(self, error: sqlite3.Error) -> SetupError:
        return SetupError(f"cannot use {self.path} ({error}); free the disk, or delete it to rebuild from the topics")

    def close(self) -> None:
        """What was not committed is dropped."""
        self._db.close()
        self._lock.close()

    def state(self, name: str) -> bytes | None:
        found = self._db.execute("SELECT value FROM state WHERE name = ?", [name]).fetchone()
        return found[0] if found else None

    def commit(self, state: dict[str, bytes], erase: bool = False) -> bool:
        """With `erase`, what was deleted also leaves the write-ahead log. False if a backup was in the way of that."""
        self._db.executemany("REPLACE INTO state VALUES (?, ?)", state.items())
        self._db.commit()
        return not (erase and self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()[0][0])

    def clear(self) -> None:
        """Drops what the topics can give again. Requests to forget, and alerts, are kept."""
        self._db.execute("DELETE FROM items")
        self._db.execute("DELETE FROM rows")

    def item(self, item: str) -> tuple[float, bytes] | None:
        return next(self._db.execute("SELECT touched, body FROM items WHERE id = ?", [item]), None)

    def put_item(self, item: str, touched: float, body: bytes) -> None:
        self._db.execute("REPLACE INTO items VALUES (?, ?, ?)", (item, touched, body))

    def items_before(self, moment: float, limit: int) -> list[tuple[str, bytes]]:
        return self._db.execute("SELECT id, body FROM items WHERE touched < ? LIMIT ?", (moment, limit)).fetchall()

    def drop_item(self, item: str) -> None:
        self._db.execute("DELETE FROM items WHERE id = ?", [item])
        self._db.execute("DELETE FROM rows WHERE id = ?", [item])

    def is_forgotten(self, item: str) -> bool:
        return bool(self._db.execute("SELECT 1 FROM forgotten WHERE hash = ?", [text_hash(item)]).fetchone())

    def forget(self, item: str) -> None:
        self._db.execute("INSERT INTO forgotten VALUES (?)", [text_hash(item)])
        self.drop_item(item)
        naming = "SELECT alerts.number, body FROM alerts, json_each(body, '$.examples') WHERE value = ?"
        for number, body in self._db.execute(naming, [item]).fetchall():
            alert = Alert.model_validate_json(body)
            alert.examples = [each for each in alert.examples if each != item]
            self._db.execute("UPDATE alerts SET body = ? WHERE number = ?", (alert.model_dump_json(), number))

    def rows_of(self, item: str) -> list[StoredRow]:
        return list(map(StoredRow._make, self._db.execute("SELECT * FROM rows WHERE id = ?", [item])))

    def put_row(self, row: StoredRow) -> None:
        self._db.execute(f"REPLACE INTO rows VALUES ({', '.join('?' * len(row))})", row)

    def drop_row(self, row: StoredRow) -> None:
        self._db.execute("DELETE FROM rows WHERE id = ? AND task = ? AND text = ?", row[:3])

    def copy_of(self, copies: str, counted: bool) -> StoredRow | None:
        found = self._db.execute("SELECT * FROM rows WHERE flood = ? AND counted = ?", (copies, counted)).fetchone()
        return StoredRow._make(found) if found else None

    def has_copy(self, start: str) -> bool:
        query = "SELECT 1 FROM rows WHERE flood >= ? AND flood < ? LIMIT 1"
        return bool(self._db.execute(query, (start, f"{start}~")).fetchone())

    def counted_rows(self, task: str) -> Iterator[StoredRow]:
        return map(StoredRow._make, self._db.execute("SELECT * FROM rows WHERE task = ? AND counted", [task]))

    def show_all(self, tasks: list[str], sample_only: bool) -> None:
        """Puts every row of these tasks back in the window, for `evict` to cut it to a new size."""
        wanted = f"counted AND (sampled OR NOT ?) AND task IN ({', '.join('?' * len(tasks))})"
        self._db.execute(f"UPDATE rows SET shown = ({wanted})", [sample_only, *tasks])

    def window(self, task: str, labelled: bool) -> Iterator[tuple[bytes]]:
        return self._db.execute("SELECT body FROM rows WHERE shown AND task = ? AND labelled = ?", (task, labelled))

    def oldest(self, task: str) -> float | None:
        query = "SELECT min(at) FROM rows WHERE shown AND task = ? AND labelled = 1"
        oldest: float | None = self._db.execute(query, [task]).fetchone()[0]
        return oldest

    def evict(self, task: str, labelled: bool, limit: int, before: float) -> list[bytes]:
        """Takes the oldest rows out of the window."""
        query = "SELECT rowid, body FROM rows WHERE shown AND task = ? AND labelled = ? AND at < ? ORDER BY at LIMIT ?"
        found = self._db.execute(query, (task, labelled, before, limit)).fetchall()
        self._db.executemany("UPDATE rows SET shown = 0 WHERE rowid = ?", [row[:1] for row in found])
        return [body for _, body in found]

    def add_alert(self, alert: Alert) -> None:
        self._db.execute("INSERT INTO alerts (body) VALUES (?)", [alert.model_dump_json()])

    def last_alert(self) -> int:
        number: int = self._db.execute("SELECT coalesce(max(number), 0) FROM alerts").fetchone()[0]
        return number

    def alerts_after(self, number: int, limit: int = _HISTORY) -> list[tuple[int, Alert]]:
        found = self._db.execute("SELECT * FROM alerts WHERE number > ? ORDER BY number LIMIT ?", (number, limit))
        return [(number, Alert.model_validate_json(body)) for number, body in found]

    def history(self) -> list[Alert]:
        return [alert for _, alert in self.alerts_after(self.last_alert() - _HISTORY)]

    def drop_alerts(self, delivered: int) -> None:
        self._db.execute("DELETE FROM alerts WHERE number <= ?", [min(delivered, self.last_alert() - _HISTORY)])
