"""A console in this process, on a record that the test fills."""

import asyncio
import threading
import time
from contextlib import AsyncExitStack

from ooc_stream.messages.event import Event
from ooc_stream.policy.catalogue import load_tasks
from ooc_stream.records import outcomes, settling
from ooc_stream.records.database import Record
from ooc_stream.records.decisions import Desk
from ooc_stream.records.recording import Arrival, Recording
from ooc_stream.settings import Settings
from ooc_stream.web.console.app import serving
from ooc_stream.web.console.context import Console


class RunningConsole:
    def __init__(self, folder, tasks=(), letters=(), record=None, **own):
        table = {"tasks": list(tasks), "letters": dict(letters), "console": {"port": 0} | own}
        settings = Settings.checked(table, "the test")
        tasks, self.record = load_tasks(settings), record or Record.in_file(folder / "record")
        self._console = Console(settings, tasks, self.record, Desk.of(settings, tasks.values()))
        self._loop, self._exits = asyncio.new_event_loop(), AsyncExitStack()

    def __enter__(self):
        self.record.migrate()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self.url = self._call(self._exits.enter_async_context(serving(self._console)))
        return self

    def __exit__(self, *_):
        self._call(self._exits.aclose())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self.record.close()

    def add(self, arrivals):
        with self.record.writing() as db:
            Recording(self._console.desk).add(db, arrivals, time.time())

    def hear(self, item, kind, **fields):
        """An event from the site."""
        self.add([Arrival(Event(id=item, kind=kind, **fields), time.time())])

    def outcome(self, item, after=60):
        """What the site is told once so many seconds have passed."""
        with self.record.writing() as db:
            settling.settle_due(db, self._console.desk, time.time() + after)
            return outcomes.latest(db, self._console.desk, item)

    def _call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(60)
