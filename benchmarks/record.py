"""The recorder's cost, and that of the commands that read the record, with a small and a large history."""

import asyncio
import sys
import time
import uuid
from contextlib import ExitStack, closing

import psutil

from benchmarks.history import EVERY, History, grow
from benchmarks.report import note
from benchmarks.trial import trial
from ooc_stream.kafka.recorder.lookup import record_of
from ooc_stream.records import presence, settling, tables
from ooc_stream.settings import Settings
from tests.support.postgres import Postgres, programs
from tests.support.processes import ROOT, eventually, variables

TRIED = 500
"""The verdicts of the shadow that `compare` is run on."""


async def measure(rig, report):
    history, copies, commands, recorder = await History.of(rig.size(4000, 500)), rig.size(250, 2), [], []
    backups = []
    async with (
        trial(rig, "dead-letters") as live,
        trial(rig, "dead-letters", kafka={"shadow_of": live.settings.kafka.topic_prefix}) as shadow,
    ):
        await live.fill("traces", (_record(each, each.verdict.id) for each in history.traces()))
        for run, count in ((live, None), (shadow, TRIED)):
            await run.fill("verdicts", (_record(each.verdict, each.verdict.id) for each in history.traces(count)))
        await live.fill("labels", map(_record, history.labels()))
        await live.fill("decisions", map(_record, history.decisions()))
        for name in ["SQLite", *["PostgreSQL"] * bool(programs())]:
            with ExitStack() as exits:
                server = exits.enter_context(Postgres()) if name == "PostgreSQL" else None
                table = {"url": server.url} if server else {"folder": rig.folder / "recorded"}
                record = await record_of(Settings.load(kafka=live.settings.kafka, record=table))
                exits.enter_context(closing(record))
                own = variables(record=table)
                seconds = await asyncio.to_thread(_recorded, live, own, record)
                recorder.append([name, f"{seconds / history.count * 1e6:,.0f}"])
                for times in (1, copies):
                    await asyncio.to_thread(_grow, record, times)
                    costs = await asyncio.to_thread(_commands, live, shadow, own, rig.folder / "meter")
                    commands.append([f"{name}, {history.count * times:,}", *costs])
                    note(commands[-1])
                    if not server:
                        record.close()
                        costs = await asyncio.to_thread(_backed_up, live, own, rig.folder)
                        backups.append([f"{history.count * times:,}", *costs])
                        note(backups[-1])
    report.table(
        "Commands that read the record",
        f"CPU seconds of the command, with {history.count // EVERY} items waiting and a shadow of {TRIED} verdicts. "
        f"The first {history.count:,} verdicts came through Kafka, and SQL made the others as copies under new ids. "
        "`rejudge` finds nothing, so its figures are those of its search.",
        ["Record, verdicts", "`explain`", "`review export`", "`compare`", "`rejudge --since`", "`rejudge --version`"],
        commands,
    )
    report.table(
        "Backups of a record in SQLite",
        "CPU seconds of the command. The topics hold nothing that the backup lacks.",
        ["Verdicts", "MB", "`backup`", "`restore`"],
        backups,
    )
    report.table(
        "The recorder",
        "Its own CPU for each verdict with its trace and its outcome, and its share of the labels and decisions.",
        ["Record", "CPU µs a verdict"],
        recorder,
    )


def _recorded(live, own, record):
    """The CPU seconds that the recorder takes to read the topics, and to settle what they hold."""

    def done():
        time.sleep(1)
        with record.reading() as db:
            return presence.read_to(db) > began and not settling.any_due(db, time.time())

    began, worker = time.time(), live.processes.start("worker", "recorder", env=live.environment | own)
    worker.wait_for("recording", 600)
    before = sum(psutil.Process(worker.pid).cpu_times()[:2])
    eventually(done, 600, what="the recorder")
    seconds = sum(psutil.Process(worker.pid).cpu_times()[:2]) - before
    worker.stop()
    return seconds


def _grow(record, copies):
    """The queue stays as long as it was, since `review export` writes all of it."""
    grow(record, copies)
    with record.writing() as db:
        db.execute(tables.queue.delete().where(tables.queue.c.item >= "z"))


def _commands(live, shadow, own, meter):
    commands = [(live, "explain", History.id(7)), (live, "review", "export"), (shadow, "compare")]
    commands += [(live, "rejudge", "--since", "400d", "--until", "399d"), (live, "rejudge", "--version", "none")]
    return [_cost(run, command, own, meter) for run, *command in commands]


def _backed_up(live, own, folder):
    backup = _cost(live, ["backup", folder / "backups"], own, folder / "meter")
    [file] = (folder / "backups").iterdir()
    costs = [f"{file.stat().st_size / 1e6:,.0f}", backup, _cost(live, ["restore", file], own, folder / "meter")]
    for each in (file, *folder.glob("recorded/replaced/*")):
        each.unlink()
    return costs


def _cost(run, command, own, meter):
    metered = sys.executable, "-S", ROOT / "benchmarks/meter.py", meter, sys.executable, "-m", "ooc_stream"
    process = run.processes.spawn(*metered, *command, env=run.environment | own, cwd=ROOT)
    assert process.wait(600) == 0 and (process.stdout or "sent 0" in process.stderr), process.stderr
    return f"{float(meter.read_text().split()[1]):.2f}"


def _record(message, item=None):
    return (f"0:{item}" if item else uuid.uuid4().hex).encode(), message.model_dump_json().encode()
