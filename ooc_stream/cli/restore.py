"""`restore [FILE...]`: puts backups in place. A copy is checked and brought up to date before it replaces anything."""

import asyncio
import time
from argparse import Namespace
from collections.abc import Collection
from contextlib import closing, suppress
from pathlib import Path

from ooc_stream.audit.live.audit import state_in
from ooc_stream.audit.live.store import InUse, Store, claim
from ooc_stream.errors import SetupError
from ooc_stream.kafka.recorder.lookup import record_of, terms_of
from ooc_stream.kafka.recorder.recovery import recover
from ooc_stream.kafka.state.copies import draft_of, kind_of, put_in_place
from ooc_stream.kafka.state.files import state_file
from ooc_stream.kafka.topics import partition_counts, topic
from ooc_stream.records import decisions, presence, recording, restoring, settling
from ooc_stream.records.database import Record, Unreachable
from ooc_stream.settings import Settings


async def run(args: Namespace, settings: Settings) -> int:
    files = {kind_of(file): file for file in args.files}
    if len(files) < len(args.files):
        raise SetupError("name one backup of the record and one of the auditor's store at most")
    await partition_counts(settings.kafka)
    if "record" in files:
        await _restore_record(files["record"], settings, args.without_texts)
    if "audit" in files:
        await _restore_store(files["audit"], settings)
    if not files:
        with closing(await record_of(settings)) as record:
            if not record.exists():
                raise SetupError(f"there is no record in {record.place}; name a backup, or put one there first")
            await _require_stopped(record, settings)
            await _bring_up_to_date(record, settings, args.without_texts)
            print(f"the record in {record.place} is up to date")
    return 0


async def _restore_record(backup: Path, settings: Settings, without_texts: bool) -> None:
    if settings.record.url:
        raise SetupError("the record is in PostgreSQL; put its dump back with pg_restore, and run this with no file")
    file = await state_file(settings, "record")
    await _require_dispensable(file, settings)
    with draft_of(backup, file.parent) as draft:
        with closing(Record.in_file(draft)) as record:
            _require_ours(backup, await record.read(recording.positions), settings)
            await _bring_up_to_date(record, settings, without_texts)
        await _require_dispensable(file, settings)  # That may have taken long enough for a recorder to start.
        _report("the record", file, put_in_place(draft, file))


async def _restore_store(backup: Path, settings: Settings) -> None:
    file = await state_file(settings, "audit")
    try:
        with claim(file), draft_of(backup, file.parent) as draft:
            with closing(Store(draft)) as store:
                last_read = state_in(store).last_read
            _require_ours(backup, last_read, settings)
            if max((at for _, at in last_read.values()), default=0) < _kept_since(settings):
                raise SetupError(
                    f"{backup} holds nothing that the topics still have, and may hold labels that were forgotten "
                    "since; start the auditor without it"
                )
            _report("the auditor's store", file, put_in_place(draft, file))
    except InUse:
        raise SetupError("the auditor is running, so its store was left as it is; stop it first") from None


async def _bring_up_to_date(record: Record, settings: Settings, without_texts: bool) -> None:
    terms, began = terms_of(settings), time.time()
    record.migrate()
    if 0 < await record.read(presence.read_to) < _kept_since(settings):
        if not without_texts:
            raise SetupError(
                "this record is older than all that the topics keep, so it may hold comments that were forgotten or "
                "decided since; use a later backup, or add --without-texts to keep only its histories"
            )
        await record.write(restoring.drop_what_topics_cannot_confirm)
    await record.write(restoring.sign_everyone_out)
    await recover(record, terms, settings.kafka)
    while await record.write(settling.settle_due, terms, time.time(), began):
        pass
    await record.write(restoring.note_level, began)


async def _require_dispensable(file: Path, settings: Settings) -> None:
    """A record that is missing or damaged is."""
    with suppress(Unreachable), closing(Record.in_file(file)) as record:
        await _require_stopped(record, settings)
        if (await record.read(decisions.unsent))[0]:
            raise SetupError(
                f"{file} has decisions that no topic has yet; let a recorder send them, or move that file away"
            )


async def _require_stopped(record: Record, settings: Settings) -> None:
    """A recorder that was killed has left its claim behind, and only a live one renews it."""
    holder, until = await record.read(presence.lease)
    give_up = min(until, time.time() + settings.kafka.session_timeout.total_seconds())
    while time.time() < give_up:
        await asyncio.sleep(0.2)
        if await record.read(presence.lease) != (holder, until):
            raise SetupError("a recorder or a console is using the record, so it was left as it is; stop them first")


def _require_ours(backup: Path, partitions: Collection[str], settings: Settings) -> None:
    """Each name of a partition that it has read begins with the topic's."""
    ours = topic(settings.kafka, "verdicts")
    theirs = {name for each in partitions if (name := each.split()[0].partition(":")[0]).endswith(".verdicts")}
    if theirs - {ours}:
        raise SetupError(f"{backup} is of the deployment that writes {min(theirs)}, and this one writes {ours}")


def _kept_since(settings: Settings) -> float:
    return time.time() - settings.kafka.retention.total_seconds()


def _report(name: str, file: Path, aside: Path | None) -> None:
    print(f"restored {name} to {file}")
    if aside:
        print(f"what was there is now {aside}; delete it once all is well, since `forget` does not reach it")
