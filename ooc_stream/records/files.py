"""The files of a record in SQLite. Only their owner can read them."""

import fcntl
import os
import shutil
from contextlib import suppress
from pathlib import Path

_LEAST_FREE_BYTES = 256 << 20
_RESERVE_BYTES = 8 << 20


def identity(path: Path) -> int | None:
    """It changes when the file is deleted or replaced, which SQLite's open connections do not notice."""
    try:
        return path.stat().st_ino
    except OSError:
        return None


def create(path: Path) -> None:
    """Unless it is there. The log of a deleted record goes first, since other processes may still have that open."""
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        # Closing any handle of a file drops this process's locks on it, so an open record is left alone.
        if not path.exists():
            delete(path)
            path.touch(0o600)
    finally:
        os.close(folder)


def delete(path: Path) -> None:
    for suffix in ("", "-wal", "-shm", "-reserve"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)


def has_room(path: Path) -> bool:
    """The auditor's store may share the disk, and must not find it full."""
    return shutil.disk_usage(path.parent).free >= _LEAST_FREE_BYTES


def set_room_aside(path: Path) -> None:
    """A deletion is written to the log first, so even that needs a little room."""
    if has_room(path):
        with (
            suppress(OSError),
            open(f"{path}-reserve", "xb", opener=lambda name, how: os.open(name, how, 0o600)) as file,
        ):
            file.write(os.urandom(_RESERVE_BYTES))


def free_room(path: Path) -> None:
    """Gives up what was set aside, if the disk is full."""
    if shutil.disk_usage(path.parent).free < _RESERVE_BYTES:
        Path(f"{path}-reserve").unlink(missing_ok=True)
