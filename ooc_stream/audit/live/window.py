"""One task's live window: keeps the reporter's tally equal to the rows that the store shows."""

import math
from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice

import orjson
from pydantic import TypeAdapter

from ooc_stream.audit.alarms.alerts import Subject
from ooc_stream.audit.join.history import Match, copy_key
from ooc_stream.audit.live.store import Store, StoredRow
from ooc_stream.audit.rows import Batch, Entry, Groups, JoinedRow, Observation
from ooc_stream.audit.summary.reporter import Memory, Reporter
from ooc_stream.audit.summary.view import TallyView
from ooc_stream.audit.vocabulary import Vocabulary
from ooc_stream.messages import text_hash
from ooc_stream.messages.audit import Report
from ooc_stream.reports.words import duration
from ooc_stream.settings.audit import AuditSettings

_AT_ONCE = 5000
_BODY = TypeAdapter(tuple[Observation, Groups])


@dataclass
class TaskState:
    memory: Memory = field(default_factory=Memory)
    position: int = 0
    """The labelled rows so far."""
    newest: float = 0.0
    counts: Counter[str] = field(default_factory=Counter)
    new_answers: int = 0
    """How often a copy of a known text has got an answer that the text never had."""
    meaning: str = ""
    basis: str = ""
    reference: str = ""
    """The last three are the settings under which rows, gap tests and drift tests were made."""


@lru_cache(maxsize=4096)
def _row(body: bytes, spent: str = "") -> JoinedRow:
    return JoinedRow(*_BODY.validate_json(body), spent=frozenset(spent.splitlines()))


def group_names(row: StoredRow) -> set[str]:
    return {name for _, names in _row(row.body).groups for name in names}


class Window:
    def __init__(self, store: Store, vocabulary: Vocabulary, settings: AuditSettings, state: TaskState) -> None:
        self.store, self.vocabulary, self.settings, self.state = store, vocabulary, settings, state
        self.reporter = Reporter(vocabulary, settings, settings.window, state.memory)
        self.verdicts: list[Entry] = []
        """New ones, for the figures that need no labels."""
        self._complete: list[Entry] = []
        self._changes: Counter[bytes] = Counter()
        self._sizes = {False: 0, True: 0}

    def load(self, now: float) -> None:
        """Counts the window again, and restarts the tests whose settings have changed."""
        for labelled in self._sizes:
            rows = self.store.window(self.vocabulary.name, labelled)
            while bodies := [body for (body,) in islice(rows, _AT_ONCE)]:
                self._sizes[labelled] += len(bodies)
                self._changes.update(bodies)
                self._count()
        state, alarms, settings = self.state, self.reporter.alarms, self.settings
        state.newest = min(state.newest, now)
        # A group keeps the spelling under which it has been counted and bet on.
        for name, comparison in state.memory.alarms.comparisons.items():
            self.vocabulary.read_groups(Subject.named(name).attribute, filter(None, comparison.groups))
        for attribute, groups in self.reporter.tally.groups.items():
            self.vocabulary.read_groups(attribute, groups)
        alarms.key_by_hurt(state.position, now)
        basis = settings.model_dump_json(include={"tolerance", "sample_only", "intersections"})
        reference = basis + settings.model_dump_json(include={"reference_rows", "reference_from", "reference_until"})
        if state.basis != basis:
            alarms.restart(["gap", "review"], state.position, now)
        if state.reference != reference:
            alarms.restart(["drift"], state.position, now)
            stored = self.store.counted_rows(self.vocabulary.name)
            while entries := [
                (_row(r.body), r.id, r.position, r.number, r.decided, r.at) for r in islice(stored, _AT_ONCE)
            ]:
                alarms.add(Batch(entries), reference_only=True)
        state.basis, state.reference = basis, reference
        self.slide(now)

    def put(self, item: str, text: str, match: Match, old: StoredRow | None, bet: str) -> None:
        """Adds a row or corrects it. `bet` has the stakes that it has been bet on, one a line."""
        row = match.row
        body = orjson.dumps((row.outcome, row.groups), default=tuple)
        if old and old.body == body:
            return
        copies = self._copy_key(text, row, old) if match.hashed else None
        if old:
            self.remove(old, copies)
        counted = not (copies and self.store.copy_of(copies, counted=True))
        spent, stakes = set(bet.splitlines()), row.stakes()
        now_spent = "\n".join(sorted(spent | stakes))
        first = counted and row.labelled and not (old and old.labelled)
        self.state.position += first
        position = old.position if old and not first else self.state.position
        if counted and stakes - spent:
            places = self.state.position, match.number, match.decided, match.at
            self._complete.append((_row(body, bet), item, *places))
        if not counted:
            self.state.counts["copies"] += 1
        flags = row.labelled, row.outcome.sample_rate > 0, copies, counted, False
        places = position, match.number, match.decided, match.at
        self._enter(StoredRow(item, self.vocabulary.name, text, body, now_spent, *flags, *places))

    def remove(self, old: StoredRow, returning_as: str | None = None) -> None:
        """If the row stood for other copies of its text, one of those takes its place."""
        self.store.drop_row(old)
        if old.shown:
            self._changes[old.body] -= 1
            self._sizes[bool(old.labelled)] -= 1
        if not old.counted:
            self.state.counts["copies"] -= 1
        elif old.copies and old.copies != returning_as and (copy := self.store.copy_of(old.copies, counted=False)):
            self.state.counts["copies"] -= 1
            self._enter(copy._replace(counted=True))

    def flush(self, now: float) -> None:
        """Hands what has gathered to the tally and the alarms."""
        rejudged = any(_row(body).outcome.rejudged for body in self._changes)
        self._count()
        if rejudged:
            self.reporter.alarms.resolve_rejudged(self.state.position, now)
        if self._complete:
            self.reporter.alarms.add(Batch(self._complete))
        if self.verdicts:
            self.reporter.add_traffic(Batch(self.verdicts))
        self._complete, self.verdicts = [], []

    def slide(self, now: float) -> bool:
        """Whether any row left."""
        window, before = self.settings.window, dict(self._sizes)
        self.state.memory.recent.slide(window, now)
        most, oldest = (window, math.inf) if isinstance(window, int) else (0, now - window.total_seconds())
        for labelled in self._sizes:
            while (extra := min(self._sizes[labelled] - most, _AT_ONCE)) > 0:
                if not (bodies := self.store.evict(self.vocabulary.name, labelled, extra, oldest)):
                    break
                self._sizes[labelled] -= len(bodies)
                self._changes.subtract(bodies)
                self._count()
        return before != self._sizes

    def check_stale(self, read_to: float) -> None:
        state, limit = self.state, self.settings.stale_after.total_seconds()
        stale = 0 < state.newest < read_to - limit
        summary = (
            f"The audit is blind: no label has come for {duration(limit)}." if stale else "Labels are coming again."
        )
        since = {"since": state.newest, "since_row": state.position} if stale else {}
        self.reporter.alarms.set(Subject("stale"), stale, state.position, read_to, summary, **since)

    def report(self, now: float, counts: dict[str, int]) -> Report:
        state, firing = self.state, self.state.memory.alarms.firing
        if state.position:
            state.memory.timeline.add(TallyView(self.reporter.tally, self.vocabulary), state.position, state.newest)
        oldest = self.store.oldest(self.vocabulary.name)
        seconds = max(now - oldest, 1.0) if oldest else None
        stale = Subject("stale").name in firing
        return self.reporter.report(list(firing.values()), {**state.counts, **counts}, now, seconds, stale)

    def _copy_key(self, text: str, row: JoinedRow, old: StoredRow | None) -> str:
        copy, answer = (text_hash(repr((self.vocabulary.name, part))) for part in copy_key(text, row))
        answered = f"{copy} {answer[:8]} "
        if old and old.copies and old.copies.startswith(answered):
            return old.copies
        corrected = old and old.copies and old.copies.startswith(copy)
        if not corrected and self.store.has_copy(f"{copy} ") and not self.store.has_copy(answered):
            self.state.new_answers += 1
        return f"{answered}{self.state.new_answers}"

    def _enter(self, row: StoredRow) -> None:
        shown = bool(row.counted and (row.sampled or not self.settings.sample_only))
        self.store.put_row(row._replace(shown=shown))
        if shown:
            self._changes[row.body] += 1
            self._sizes[bool(row.labelled)] += 1
            if row.labelled:
                self.state.newest = max(self.state.newest, row.at)

    def _count(self) -> None:
        for body, count in self._changes.items():
            if count:
                self.reporter.tally.add(_row(body), count)
        self._changes.clear()
