"""Finds a deployment's record, and answers commands from it, so that their cost does not grow with the history.

A command first reads into the record what it lacks, so its answer is as fresh as the topics. On a machine that cannot
reach the record it reads the topics themselves.
"""

import asyncio
import tempfile
import time
from collections.abc import AsyncIterator, Collection, Iterable
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import replace
from pathlib import Path

from ooc_stream.kafka.recorder.arrivals import HISTORY_TOPICS
from ooc_stream.kafka.recorder.feed import feeding
from ooc_stream.kafka.state.files import state_file
from ooc_stream.kafka.state.forgetting import remembered_traces
from ooc_stream.kafka.topics import partition_counts
from ooc_stream.logs import get_logger
from ooc_stream.messages import Trace
from ooc_stream.policy.catalogue import load_tasks
from ooc_stream.records import erasing, history, queue, settling
from ooc_stream.records.database import Record, Unreachable
from ooc_stream.records.recording import Recording
from ooc_stream.records.terms import Keeping, Terms
from ooc_stream.records.tokens import items_named
from ooc_stream.settings import Settings
from ooc_stream.settings.kafka import KafkaSettings

_FAR_BEHIND = 20_000
"""A record that lacks more is left to its recorder."""

log = get_logger()


async def record_of(settings: Settings) -> Record:
    """It need not exist yet."""
    if url := settings.record.url:
        return Record.in_postgres(url.get_secret_value(), settings.kafka.topic_prefix)
    return Record.in_file(await state_file(settings, "record"))


async def traces_of(settings: Settings, item: str) -> list[Trace]:
    """Those that are neither expired nor forgotten, the oldest first."""
    if (keeping := Keeping.of(settings)).texts:
        async with up_to_date(settings, ["items", "labels", "traces"]) as (record, _):
            if record:
                return await record.read(history.traces_of, item, keeping, time.time())
    return await remembered_traces(settings.kafka, [item])


async def awaiting_labels(settings: Settings, seconds: float | None) -> list[Trace]:
    """The queue's texts that have no label yet, of all time or of the last so many seconds."""
    since = time.time() - min(settings.kafka.trace_retention.total_seconds(), seconds or float("inf"))
    terms = terms_of(settings, None if Keeping.of(settings).texts else since)
    async with at_hand(settings, HISTORY_TOPICS, since, queue_only=True) as (record, _):
        await record.write(settling.requeue_marked, terms, time.time())
        return await record.read(queue.unlabelled, since)


@asynccontextmanager
async def at_hand(
    settings: Settings, names: Collection[str], since: float, queue_only: bool = False
) -> AsyncIterator[tuple[Record, int]]:
    """A record with all that those topics hold, and how many of the messages that it had to read were junk.

    If the deployment's own is out of reach, one is made for this command. It holds no text from before `since`.
    """
    await partition_counts(settings.kafka)
    if Keeping.of(settings).texts or "traces" not in names:
        async with up_to_date(settings, names) as (record, skipped):
            if record:
                yield record, skipped
                return
    with tempfile.TemporaryDirectory() as folder, closing(Record.in_file(Path(folder, "record"))) as record:
        record.migrate()
        recording = Recording(terms_of(settings, texts_since=since), queue_only)
        async with feeding(record, recording, settings.kafka, names) as feed:
            await feed.catch_up()
        yield record, feed.skipped


async def ids_with_tokens(settings: Settings, tokens: Collection[str]) -> set[str]:
    """Those of the comments that came with any of these as their `clientToken`, as far as the record is at hand."""
    with closing(await record_of(settings)) as record, suppress(Unreachable):
        if await asyncio.to_thread(record.exists):
            return await record.read(items_named, tokens)
    return set()


async def forget_in_record(settings: Settings, kafka: KafkaSettings, ids: Collection[str]) -> None:
    """At once, if the record is within reach. Otherwise its recorder does so when it reads the request."""
    try:
        with closing(await record_of(settings.model_copy(update={"kafka": kafka}))) as record:
            if await asyncio.to_thread(record.exists):
                record.free_room()
                await asyncio.to_thread(record.migrate)
                await record.write(erasing.forget, ids, time.time())
                await asyncio.to_thread(record.scrub)
    except Unreachable as error:
        log.warning("left_to_the_recorder", cause=str(error))


@asynccontextmanager
async def up_to_date(settings: Settings, names: Iterable[str]) -> AsyncIterator[tuple[Record | None, int]]:
    """As `at_hand`, but None if the deployment's own record is out of reach or far behind."""
    with closing(await record_of(settings)) as record:
        usable, skipped = False, 0
        try:
            if await asyncio.to_thread(record.exists):
                await asyncio.to_thread(record.migrate)
                async with feeding(record, Recording(terms_of(settings)), settings.kafka, names) as feed:
                    if usable := await feed.behind() < _FAR_BEHIND:
                        await feed.catch_up()
                        skipped = feed.skipped
        except Unreachable as error:
            usable = False
            log.warning("reading_the_topics_instead", cause=str(error))
        yield record if usable else None, skipped


def terms_of(settings: Settings, texts_since: float | None = None) -> Terms:
    """With `texts_since`, those of a record that is made for one command, which has texts and a queue in any case."""
    terms = Terms.of(settings, load_tasks(settings).values())
    if texts_since is None:
        return terms
    return replace(terms, keeping=terms.keeping._replace(texts=time.time() - texts_since), shadow=False)
