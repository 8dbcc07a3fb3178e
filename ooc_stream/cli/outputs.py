"""The files that `eval` and `calibrate` write."""

import os
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from ooc_stream.errors import SetupError


def cache_path(args: Namespace) -> Path | None:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return None if args.no_cache else args.cache or folder / "ooc-stream" / "eval.sqlite"


@contextmanager
def output(path: Path, inputs: list[str | Path | None]) -> Iterator[TextIO]:
    """Opened before the first call, so that a wrong path costs nothing.

    An older file lasts until this one is whole, and stays if nothing is written.
    """
    target = path.resolve()
    if any(given and Path(given).resolve() == target for given in inputs) or (path.exists() and not path.is_file()):
        raise SetupError(f"{path} is a folder, a pipe, a device or a file that this command reads; write to another")
    if target in (Path("/dev/stdout").resolve(), Path("/dev/stderr").resolve()):
        raise SetupError(f"{path} is the file that this command prints to; write to another")
    inputs.append(path)
    partial = target.with_name(f"{target.name}.{os.getpid()}.partial")
    try:
        file = partial.open("w", encoding="utf-8")
    except OSError as error:
        raise SetupError(f"cannot write {path} ({error.strerror}); check the path") from None
    try:
        with file:
            yield file
        if partial.stat().st_size:
            partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
