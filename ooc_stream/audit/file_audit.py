"""Audits rows that come in order, in memory: a file's, or those of `run`. Its figures cover all of them."""

from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import replace

from ooc_stream.audit.join.history import ItemHistory, copy_key, facts_from, first_votes, judged_from
from ooc_stream.audit.join.inference import with_inferred_groups
from ooc_stream.audit.rows import Batch, Entry, JoinedRow, Line
from ooc_stream.audit.summary.reporter import Reporter
from ooc_stream.audit.summary.view import TallyView
from ooc_stream.audit.tally import Tally
from ooc_stream.audit.vocabulary import Vocabulary
from ooc_stream.errors import BadInput
from ooc_stream.messages import Label, Verdict
from ooc_stream.messages.audit import Alert, Report
from ooc_stream.settings.audit import AuditSettings

_BATCH_ROWS = 128, 16_384
"""Batches grow with the input, so that a short file is seen closely and a long one quickly."""


class FileAudit:
    def __init__(self, vocabulary: Vocabulary, settings: AuditSettings, timeline: bool = False) -> None:
        self.vocabulary = vocabulary
        self.reporter = Reporter(self.vocabulary, settings, None)
        self.reporter.source = "predictions"
        self.counts: Counter[str] = Counter()
        self._alerts: list[Alert] = []
        self._rows: dict[object, JoinedRow] = {}
        self._counted: set[object] = set()
        self._copy_keys: dict[object, object] = {}
        """For each row that counts for all copies of its text, its entry in `_counted`."""
        self._first_answers: dict[object, object] = {}
        self._new_answers: set[object] = set()
        self._batch: list[Entry] = []
        self._withdrawn: list[JoinedRow] = []
        self._size = _BATCH_ROWS[0]
        self._added = 0
        self._window = _Window(self.reporter) if timeline else None

    def add(self, verdict: Verdict, label: Label | None = None, text: str | None = None) -> None:
        """A label that does not fit the task is counted and left out. The `text` gives groups if it has none."""
        if text and self.reporter.settings.infer_groups:
            label = with_inferred_groups(label, verdict.id, text, self.vocabulary.task)
        self._added += 1
        judged = judged_from(verdict, self.vocabulary, self._added, 0.0)
        history = ItemHistory([judged])
        try:
            history.add_facts(facts_from(label, self.vocabulary, self._added, 0.0) if label else [])
        except BadInput:
            self.counts["unreadable"] += 1
        match = history.match(self.vocabulary)[0].get(verdict.text_hash)
        row = replace(match.row if match else JoinedRow(judged.outcome), votes=first_votes(verdict, self.vocabulary))
        self.extend([(row, verdict.id, self._added, verdict.text_hash, judged.decided)])

    def extend(self, lines: Iterable[Line]) -> None:
        """A later row with the same id and text corrects the earlier one."""
        rows, batch = self._rows, self._batch
        for row, item, position, text, decided in lines:
            key = (item, text) if text else item
            if text or key in rows:
                if (new := self._unless_repeat(key, row, text)) is None:
                    continue
                row = new
            rows[key] = row
            batch.append((row, str(item), position, position, decided, decided))
            if len(batch) >= self._size:
                self._flush()

    def report(self) -> Report:
        self._flush()
        current = {alert.alert_id: alert for alert in self.reporter.memory.alarms.firing.values()}
        alerts = [current.get(alert.alert_id, alert) for alert in sorted(self._alerts, key=lambda alert: alert.row)]
        return self.reporter.report(alerts, self.counts)

    def _unless_repeat(self, key: object, row: JoinedRow, text: str | None) -> JoinedRow | None:
        if old := self._rows.get(key):
            if rejudged := row.outcome.rejudged and old.outcome.judged:
                row = replace(old, outcome=old.outcome._replace(rejudged=True, rejudged_as=row.outcome.rejudged_as))
            same = (old.outcome, old.groups) == (row.outcome, row.groups)
            self.counts["rejudged" if rejudged else "repeats" if same else "corrected"] += 1
            if same:
                return None
            if not text or key in self._copy_keys:
                self._withdrawn.append(old)
                self._counted.discard(self._copy_keys.pop(key, None))
            elif rejudged:
                return None
            row = replace(row, spent=old.spent | old.stakes())
        if text:
            copy, answer = copy_key(text, row)
            if self._first_answers.setdefault(copy, answer) != answer and not old:
                self._new_answers.add((copy, answer))
            if (flood := (copy, answer, len(self._new_answers))) in self._counted:
                self.counts["copies"] += 1
                self._rows[key] = row
                return None
            self._counted.add(flood)
            self._copy_keys[key] = flood
        return row

    def _flush(self) -> None:
        reporter = self.reporter
        changes: Counter[JoinedRow] = Counter()
        if batch := Batch(self._batch) if self._batch else None:
            changes.update(batch.kinds)
        changes.subtract(self._withdrawn)
        for row, count in sorted(changes.items(), key=lambda change: change[1] < 0):
            reporter.tally.add(row, count)
        if any(row.outcome.version for row in changes):
            reporter.source = "ours"
        elif self._first_answers and reporter.source == "predictions":
            reporter.source = "texts"
        if batch:
            reporter.alarms.add(batch)
            reporter.add_traffic(batch)
            if any(row.outcome.rejudged for row in batch.kinds):
                reporter.alarms.resolve_rejudged(self._batch[-1][2], self._batch[-1][-1])
            self._alerts += reporter.take_alerts()
            if self._window:
                self._window.add(batch, self._batch[-1])
        self._batch.clear()
        self._withdrawn.clear()
        # Python's share of the work goes by kinds of row, so varied rows get larger batches.
        scale = 4 if len(changes) > 500 else 1
        self._size = min(max(scale * len(self._rows) // 16, _BATCH_ROWS[0]), scale * _BATCH_ROWS[1])


class _Window:
    """Draws the timeline from the fewest batches that cover the window."""

    def __init__(self, reporter: Reporter) -> None:
        self.reporter = reporter
        self.tally = Tally(reporter.settings, reporter.contexts)
        self.batches: deque[tuple[Counter[JoinedRow], int, float]] = deque()
        self.labelled = 0

    def add(self, batch: Batch, last: Entry) -> None:
        *_, position, _, _, at = last
        kinds = Counter({row: count for row, count in batch.kinds.items() if not row.spent})
        self.batches.append((kinds, sum(count for row, count in kinds.items() if row.labelled), at))
        self._count(self.batches[-1], 1)
        while len(self.batches) > 1 and self._is_old(*self.batches[0][1:], at):
            self._count(self.batches.popleft(), -1)
        self.reporter.memory.timeline.add(TallyView(self.tally, self.reporter.vocabulary), position, at)

    def _is_old(self, labelled: int, at: float, now: float) -> bool:
        window = self.reporter.settings.window
        return self.labelled - labelled >= window if isinstance(window, int) else now - at > window.total_seconds()

    def _count(self, batch: tuple[Counter[JoinedRow], int, float], sign: int) -> None:
        self.labelled += sign * batch[1]
        for row, count in batch[0].items():
            self.tally.add(row, sign * count)
