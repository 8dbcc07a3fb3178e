"""Shows how far a long command has come."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from ooc_stream.cli.source import say
from ooc_stream.text import printable

_QUIET_SECONDS = 10


@contextmanager
def progress(doing: str, total: int) -> Iterator[Callable[[], None]]:
    """A bar on a terminal, and elsewhere a line now and then. Work that is done again starts the count again."""
    console, done, said_at = Console(stderr=True), 0, time.monotonic()
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bars:
        bar = bars.add_task(printable(doing), total=total)

        def advance() -> None:
            nonlocal done, said_at
            bars.update(bar, completed=(done := done % total + 1))
            if not console.is_terminal and (done == total or time.monotonic() - said_at > _QUIET_SECONDS):
                said_at = time.monotonic()
                say(f"{doing}: {done:,} of {total:,}")

        yield advance
