"""Keeps a long-running part of a service going, by starting it again whenever it ends."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from ooc_stream.errors import OocError
from ooc_stream.logs import get_logger, whereabouts

_FIRST_PAUSE_SECONDS = 0.5
_CALM_SECONDS = 60.0
"""A part that ran for this long starts again at once, and a cause that lasts this long is logged again."""

log = get_logger()


async def keep_running(
    work: Callable[[], Awaitable[object]],
    event: str,
    *,
    on: tuple[type[Exception], ...] = (Exception,),
    longest_pause: float = 10.0,
    stop: asyncio.Event | None = None,
    **fields: str,
) -> None:
    """Runs `work` until `stop` is set or the task is cancelled, with pauses that double up to `longest_pause` seconds.

    An error of a type in `on` is logged as `event`, with the `fields` and its cause. Any other is raised.
    """
    stop = stop or asyncio.Event()
    pause, told, told_at = _FIRST_PAUSE_SECONDS, "", 0.0
    while not stop.is_set():
        began = time.monotonic()
        try:
            await work()
        except on as error:
            if (cause := _cause(error)) != told or time.monotonic() - told_at > _CALM_SECONDS:
                told, told_at = cause, time.monotonic()
                log.error(event, cause=cause, **fields)
        # aiokafka may swallow a cancellation, or raise another error in its place.
        if (task := asyncio.current_task()) and task.cancelling():
            return
        if time.monotonic() - began > _CALM_SECONDS:
            pause = _FIRST_PAUSE_SECONDS
        with suppress(TimeoutError):
            await asyncio.wait_for(stop.wait(), min(pause, longest_pause))
        pause = min(2 * pause, longest_pause)


def _cause(error: BaseException) -> str:
    """Only our own messages are known to hold no item text."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) if isinstance(error, OocError) else whereabouts(error)
