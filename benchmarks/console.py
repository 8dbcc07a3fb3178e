"""The console's pages with a million verdicts. It needs no broker."""

import asyncio
import statistics
import time
from contextlib import ExitStack
from functools import partial
from itertools import product

import psutil

from benchmarks.history import EVERY, History, grow
from benchmarks.report import note
from ooc_stream.messages.event import Event
from ooc_stream.records import queue, tables
from ooc_stream.records.database import Record, insert
from ooc_stream.records.recording import Arrival
from tests.support.console import RunningConsole
from tests.support.moderation import Visitor
from tests.support.postgres import Postgres, programs

REQUESTS = 7
LANGUAGES = ["ar", "de", "en", "es", "fr", "hi", "it", "nl", "pl", "pt", "zh"]
TALLIED = [
    *(f"judged:{action}" for action in ("allow", "review", "remove")),
    *(f"{kind}:{result}" for kind in ("report", "appeal") for result in ("received", "expired")),
    *("appeal:upheld", "appeal:reversed", "report:allow", "report:remove", "reversed:model", "rule:hate", "rule:spam"),
    *(f"minutes {kind}:{minutes}" for kind in ("review", "report", "appeal") for minutes in (15, 60, 480)),
    *(f"{kind}:{model} allow" for kind in ("checked", "questioned") for model in ("allow", "remove")),
    *(f"seconds:{kind}" for kind in ("review", "report", "appeal")),
]


async def measure(rig, report):
    history, copies, pages = await History.of(rig.size(4000, 500)), rig.size(250, 2), {}
    own = [*history.traces(), *history.labels(), *history.decisions(), *history.events()]
    reports, alerts = history.audit()
    messages = [each.verdict for each in history.traces()] + own + reports + alerts
    for name in ["SQLite", *["PostgreSQL"] * bool(programs())]:
        with ExitStack() as exits:
            server = exits.enter_context(Postgres()) if name == "PostgreSQL" else None
            record = server and Record.in_postgres(server.url, "benchmark")
            console, began = exits.enter_context(RunningConsole(rig.folder, record=record)), time.monotonic()
            backlog = await asyncio.to_thread(_fill, console, history, messages, copies)
            note(f"{name} was filled in {time.monotonic() - began:.0f} s")
            pages[name] = await asyncio.to_thread(_pages, console, history, server)
            note(pages[name])
    report.table(
        f"The console's pages, with {history.count * copies:,} verdicts",
        f"A year of verdicts. The recorder's code took in {history.count:,}, and SQL made the others as copies under "
        f"new ids. One in {EVERY} has a decision, {backlog.reviews:,} wait, and {backlog.appeals:,} of those are "
        f"appeals. Each figure is of {REQUESTS} requests: the median ms on the clock, and in brackets the mean ms of "
        "CPU in the console, its client and the database.",
        ["Page", *pages],
        [[name, *("{} ({})".format(*own[name]) for own in pages.values())] for name in pages["SQLite"]],
    )
    slowest = max(ms for own in pages.values() for ms, _ in own.values())
    report.target("The slowest page, ms", slowest, at_most=300, shown="{:.0f}")


def _fill(console, history, messages, copies):
    console.add([Arrival(message, time.time()) for message in messages])
    grow(console.record, copies)
    console.add([Arrival(Event(id=history.id(1), kind="report", text="Rude."), time.time())] * 1000)
    # On every day, every moderator has worked, and every kind of thing has happened in every language.
    days = range(int(history.at(0).timestamp() // 86400), int(time.time() // 86400))
    work = [(day, f"moderator {number}", *[7] * len(tables.WORK)) for day, number in product(days, range(23))]
    with console.record.writing() as db:
        for table, rows in ((tables.work, work), (tables.tallies, product(days, LANGUAGES, TALLIED, [7]))):
            named = [dict(zip(table.c.keys(), row, strict=True)) for row in rows]
            db.execute(insert(db, table).on_conflict_do_nothing(), named)
        return queue.backlog(db)


def _pages(console, history, server):
    visitor, year = Visitor(console.url), f"from={history.at(0).date()}"
    paths = {
        "Overview": "/",
        "Queue": "/queue",
        "Appeals": "/item",
        "Alerts": "/alerts",
        "An alert with 30 comments": "/alerts/firing-51",
        "Fairness": "/audit",
        "A comment under appeal, with its letter": f"/item?id={history.id(0)}",
        "A comment with 1,000 reports": f"/item?id={history.id(1)}",
        "Report on a year": f"/report?{year}",
        "The same as CSV": f"/report.csv?{year}",
    }
    requests = {name: partial(visitor.get, path) for name, path in paths.items()}
    visitor.get("/")
    held = [visitor.post("/review/take")]
    requests["Decide, and show the next"] = lambda: held.append(visitor.decide(held[-1], "allow")) or held[-1]

    def cpu():
        database = [server.process, *server.process.children()] if server else []
        return sum(sum(each.cpu_times()[:2]) for each in [psutil.Process(), *database])

    timed = {}
    for name, request in requests.items():
        page = request()
        assert page.status == 200 and "no comment with the id" not in page.text, name
        before, times = cpu(), []
        for _ in range(REQUESTS):
            started = time.perf_counter()
            assert request().status == 200
            times.append(time.perf_counter() - started)
        timed[name] = round(1000 * statistics.median(times)), round(1000 * (cpu() - before) / len(times))
    return timed
