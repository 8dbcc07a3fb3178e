"""Copies SQLite files that may be in use, and puts a copy in a file's place. Nothing here overwrites or deletes one."""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from ooc_stream.errors import SetupError
from ooc_stream.kafka.state.files import Kind


def kind_of(file: Path) -> Kind:
    with _reading(file) as db:
        tables = {name for (name,) in db.execute("select name from sqlite_master")}
    if {"positions", "decisions"} <= tables:
        return "record"
    if {"state", "forgotten"} <= tables:
        return "audit"
    raise SetupError(f"{file} is neither a record nor an auditor's store; name a file that `backup` has made")


def back_up(file: Path, folder: Path) -> Path:
    """A file in `folder` that has a backup's name is a whole one."""
    with draft_of(file, folder) as draft:
        _move(draft, target := _dated(folder, file))
    return target


@contextmanager
def draft_of(file: Path, folder: Path) -> Iterator[Path]:
    """A copy as of one moment, which only its owner can read. It is deleted unless it has been moved."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=folder) as own:
        (draft := Path(own, "draft").absolute()).touch(0o600)
        # Unlike a copy of its pages, this reads every row, and so finds damage while there is still a good backup.
        with _reading(file) as db:
            db.execute("vacuum into ?", [draft.as_uri()])
        yield draft


def put_in_place(draft: Path, file: Path) -> Path | None:
    """Returns where the file that was there has gone, with its log, which may hold its last changes."""
    aside, log = _dated(file.parent / "replaced", file), Path(f"{file}-wal")
    if existed := file.exists():
        aside.parent.mkdir(0o700, exist_ok=True)
        if log.exists():
            log.rename(f"{aside}-wal")
        file.rename(aside)
    for left in (log, Path(f"{file}-shm")):
        left.unlink(missing_ok=True)
    _move(draft, file)
    return aside if existed else None


def _dated(folder: Path, file: Path) -> Path:
    return folder / f"{file.stem}-{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}.sqlite"


def _move(draft: Path, target: Path) -> None:
    _sync(draft)
    draft.rename(target)
    _sync(target.parent)


def _sync(path: Path) -> None:
    handle = os.open(path, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)


@contextmanager
def _reading(file: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(f"{file.absolute().as_uri()}?mode=ro", timeout=20, uri=True)) as db:
            yield db
    except sqlite3.Error as error:
        raise SetupError(
            f"cannot copy {file} ({error}); check that it is a whole SQLite file, and that the disk has room"
        ) from None
