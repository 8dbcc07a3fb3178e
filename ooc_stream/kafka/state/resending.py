"""Sends dead letters through the pipeline a second time. Each keeps its place among its id's edits."""

from collections.abc import AsyncIterator, Collection

from ooc_stream.kafka.publishing import publishing
from ooc_stream.kafka.reading import readable, standing
from ooc_stream.kafka.topics import partition_counts
from ooc_stream.messages import DeadLetter, Origin
from ooc_stream.runtime.bus import Out, entering_again
from ooc_stream.settings import Settings


async def dead_letters(settings: Settings, ids: Collection[str], *, replay: bool) -> AsyncIterator[DeadLetter]:
    """Those of these ids, or all. With `replay`, each that was kept whole is sent again, and deleted at the end."""
    partitions, replayed = range((await partition_counts(settings.kafka))["dead-letters"]), []
    async with publishing(settings) as publish:
        async for record, letter in readable(DeadLetter, standing(settings.kafka, "dead-letters", partitions)):
            if ids and letter.id not in ids:
                continue
            if replay and not letter.truncated:
                origin = Origin(place=letter.place, replaces=letter.replaces, seen_at=letter.failed_at.timestamp())
                await publish(entering_again(letter.id or "", letter.record, origin))
                replayed.append((record.key or b"").decode(errors="replace"))
            yield letter
    # Only now that every replay is acknowledged. One that fails again gets a new dead letter, under a new key.
    async with publishing(settings) as publish:
        for key in replayed:
            await publish(Out("dead-letters", key, None))
