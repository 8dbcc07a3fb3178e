"""`run FILE`: the whole pipeline in one process. Verdicts come out in the file's order."""

import asyncio
import sys
import time
from argparse import Namespace
from collections import Counter, deque
from contextlib import closing, suppress
from typing import TYPE_CHECKING

from rich.console import Console

from ooc_stream.cli import terminal, verdict_table
from ooc_stream.cli.feed import arriving
from ooc_stream.cli.source import Source
from ooc_stream.errors import BadInput, ItemFailed
from ooc_stream.messages import Item, Trace
from ooc_stream.pipeline import Pipeline
from ooc_stream.runtime.file_ledger import FileLedger
from ooc_stream.settings import Settings

if TYPE_CHECKING:
    from ooc_stream.audit.file_audit import FileAudit

_MAX_HELD = 10_000
"""Finished items that wait for a slow one before them."""


async def run(args: Namespace, settings: Settings) -> int:
    source = Source(args)
    async with Pipeline(settings) as pipeline:
        with closing(FileLedger()) as ledger:
            results = _Results(args, source, pipeline, ledger)
            try:
                await _judge(source, pipeline, results)
            finally:
                results.summarise()
    return source.status


async def _judge(source: Source, pipeline: Pipeline, results: "_Results") -> None:
    started: deque[tuple[int, Item, asyncio.Future[Trace]]] = deque()
    inside, held = asyncio.Semaphore(pipeline.capacity), asyncio.Semaphore(pipeline.capacity + _MAX_HELD)
    more = asyncio.Event()

    async def start_all() -> None:
        try:
            async for line, item in arriving(source.messages(Item, number_ids=True)):
                try:
                    decided = pipeline.submit(item)
                except BadInput as error:
                    source.reject(line, error)
                    continue
                decided.add_done_callback(lambda _: inside.release())
                started.append((line, item, decided))
                more.set()
                await inside.acquire()
                await held.acquire()
        finally:
            more.set()

    starting = asyncio.create_task(start_all())
    try:
        while started or not starting.done():
            if not started:
                sys.stdout.flush()
                more.clear()
                await more.wait()
            elif not started[0][2].done():
                sys.stdout.flush()
                await asyncio.wait([started[0][2]])
            else:
                results.add(*started.popleft())
                held.release()
        await starting
    finally:
        # After Ctrl-C or an error, what was finished is still written.
        starting.cancel()
        for line, item, decided in started:
            if not decided.cancel() and not decided.exception():
                results.add(line, item, decided)


class _Results:
    def __init__(self, args: Namespace, source: Source, pipeline: Pipeline, ledger: FileLedger) -> None:
        self._source, self._pipeline, self._ledger = source, pipeline, ledger
        self._out, self._err = Console(), Console(stderr=True)
        self._explain, self._on_terminal = args.explain, sys.stdout.isatty()
        self._table = args.table or (self._on_terminal and not (args.json or args.explain))
        # A model that hides the groups from itself has no unprotected answer to show.
        self._with_plain = not all(recipe.blind for recipe in pipeline.recipes.values())
        self._counts: Counter[str] = Counter()
        self._reasons: Counter[str] = Counter()
        self._unreadable: Counter[str] = Counter()
        self._auditors: dict[str, FileAudit] = {}
        # The spinner shares the console of whatever else is drawn on the terminal, so that neither spoils the other.
        self._progress = (self._out if self._on_terminal else self._err).status("judging")
        self._said_at = time.monotonic()
        if not (self._on_terminal and args.json):
            self._progress.start()

    def add(self, line: int, item: Item, decided: asyncio.Future[Trace]) -> None:
        try:
            trace = decided.result()
        except ItemFailed as error:
            return self._source.reject(line, error)
        verdict = trace.verdict
        self._counts["calls"] += verdict.usage.calls
        if self._ledger.admit(trace):
            self._show(trace)
            self._counts["verdicts"] += 1
            self._counts["overturned"] += verdict.overturned
            self._counts[verdict.action or "review"] += 1
            self._reasons.update([verdict.reason] if verdict.reason else [])
            self._unreadable.update([str(verdict.language)] if verdict.unreadable_language else [])
        else:
            self._counts["repeats"] += 1
        self._say_progress()
        self._counts["labelled"] += item.tells_auditor
        infers = self._pipeline.settings.audit.infer_groups
        return self._audit(line, item, trace) if infers or item.tells_auditor else None

    def summarise(self) -> None:
        self._progress.stop()
        with suppress(BrokenPipeError):
            sys.stdout.flush()
        counts = self._counts
        if not counts:
            return
        said = [
            f"Verdicts: {counts['verdicts']:,}. Calls: {counts['calls']:,}. "
            f"Baselines overturned: {counts['overturned']:,}. To remove: {counts['remove']:,}. "
            f"For review: {counts['review']:,}.",
            *(f"  {count:,}: {reason}" for reason, count in self._reasons.most_common(5)),
        ]
        if counts["repeats"]:
            said.append(f"Rows that repeated their id's text, and got no second verdict: {counts['repeats']:,}.")
        # A handful of rows with no label makes no audit.
        audited = counts["labelled"] or counts["verdicts"] >= self._pipeline.settings.audit.min_cell
        auditors = list(self._auditors.values()) if audited else []
        if self._unreadable and not auditors:  # An audit says so itself.
            said.append(terminal.unreadable_note(self._unreadable))
        print(*said, sep="\n", file=sys.stderr)
        for auditor in auditors:
            from ooc_stream.reports.audit.terminal import show

            show(auditor.report(), self._err)
        # Last, since in a long run the reports themselves have scrolled away.
        if self._source.rejected:
            print(f"Rows with a fault, each reported above: {self._source.rejected:,}.", file=sys.stderr)

    def _say_progress(self) -> None:
        spins = self._progress.console.is_terminal
        if time.monotonic() - self._said_at > (0.1 if spins else 10):
            self._said_at = time.monotonic()
            said = f"{self._counts['verdicts']:,} verdicts so far"
            self._progress.update(said) if spins else print(said, file=sys.stderr)

    def _show(self, trace: Trace) -> None:
        if self._explain:
            terminal.show_trace(self._out, trace)
        elif self._table:
            if not self._counts["verdicts"]:
                verdict_table.show_heading(self._out, self._with_plain)
            verdict_table.show_row(self._out, trace, self._pipeline.recipes[trace.verdict.task], self._with_plain)
        else:
            terminal.write_json(trace.verdict.model_dump_json().encode(), self._on_terminal)

    def _audit(self, line: int, item: Item, trace: Trace) -> None:
        task = self._pipeline.recipes[trace.verdict.task].task
        try:
            if item.label:
                task.read_label(item.label)
        except BadInput as error:
            return self._source.reject(line, f"judged, but not audited: {error}")
        if task.name not in self._auditors:
            from ooc_stream.audit.file_audit import FileAudit
            from ooc_stream.audit.vocabulary import Vocabulary

            settings = self._pipeline.settings
            self._auditors[task.name] = FileAudit(Vocabulary.of(task, settings.policy.categories), settings.audit)
        self._auditors[task.name].add(trace.verdict, item.for_auditor(), item.text)
        return None
