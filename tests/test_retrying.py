import asyncio

import pytest
from structlog.testing import capture_logs

from ooc_stream.errors import SetupError, Stuck
from ooc_stream.retrying import keep_running


async def test_a_part_starts_again_and_each_cause_is_logged_once_without_foreign_messages():
    stop = asyncio.Event()
    errors = [SetupError("no topic"), SetupError("no topic"), ExceptionGroup("both", [ValueError("an item's text")])]

    async def work():
        if errors:
            raise errors.pop(0)
        stop.set()

    with capture_logs() as lines:
        await keep_running(work, "failing", longest_pause=0, stop=stop, part="reading")
    assert [(line["part"], line["cause"].partition(" at ")[0]) for line in lines] == [
        ("reading", "no topic"),
        ("reading", "ValueError"),
    ]


async def test_an_error_that_was_not_named_is_raised():
    async def work():
        raise Stuck("no progress")

    with pytest.raises(Stuck):
        await keep_running(work, "failing", on=(OSError,))


async def test_a_cancellation_ends_it_even_if_the_part_raises_something_else():
    started = asyncio.Event()

    async def work():
        started.set()
        try:
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            raise OSError from None

    task = asyncio.create_task(keep_running(work, "failing"))
    await started.wait()
    task.cancel()
    assert await task is None
