"""What a deployment's record knows of its items, joined to their labels as the auditor joins them."""

import time
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from sqlalchemy import Connection, func, select

from ooc_stream.audit.join.history import ItemHistory, facts_from, judged_from
from ooc_stream.audit.vocabulary import Vocabulary
from ooc_stream.errors import BadInput, SetupError
from ooc_stream.kafka.recorder.arrivals import HISTORY_TOPICS
from ooc_stream.kafka.recorder.lookup import at_hand, terms_of
from ooc_stream.messages import Action, Item, Trace, Verdict
from ooc_stream.records import history, tables
from ooc_stream.settings import Settings
from ooc_stream.study.rows import LabelledText, RowReader, Source

_SAMPLE = 5000
_DAY = 86_400
_QUEUE: Source = "queue"


class Labels:
    """The labels of some ids, from one record or several."""

    def __init__(self, vocabulary: Vocabulary, inferred: bool) -> None:
        self._vocabulary, self._inferred = vocabulary, inferred
        self.known: dict[str, ItemHistory] = defaultdict(ItemHistory)
        self.about_nobody: set[str] = set()
        self.skipped = 0

    def read(self, db: Connection, ids: Collection[str]) -> None:
        for label, at in history.labels_of(db, ids):
            if label.task in (None, self._vocabulary.name) and (self._inferred or not label.inferred):
                try:
                    self.known[label.id].add_facts(facts_from(label, self._vocabulary, 0, at))
                except BadInput:
                    self.skipped += 1
                if label.groups == {} and not label.inferred:
                    self.about_nobody.add(label.id)


def verdicts_in(db: Connection, task: str, since: float, ids: Collection[str] | None) -> list[Verdict]:
    """Of those ids or of all, with each id's oldest first."""
    own = select(tables.verdicts.c.body, tables.verdicts.c.at).order_by(tables.verdicts.c.at)
    found = db.execute(own.where(tables.verdicts.c.at >= since)) if ids is None else None
    rows = found or history.bodies_about(db, tables.verdicts, ids or ())
    return [each for body, at in rows if at >= since and (each := Verdict.model_validate_json(body)).task == task]


async def recorded_rows(settings: Settings, read: RowReader, since: float) -> tuple[list[LabelledText], float | None]:
    """As `Recorded` gives them."""
    if not settings.kafka.traces:
        raise SetupError("a deployment's texts come from its traces; set traces = true under [kafka], or give a FILE")
    # A removed text is kept for longer than others, so the older ones are no sample of the traffic.
    since = max(since, time.time() - settings.kafka.trace_retention.total_seconds())
    recorded = Recorded(settings, read, since)
    async with at_hand(settings, HISTORY_TOPICS, since) as (record, _):
        return await record.read(recorded.rows), await record.read(recorded.items_per_day)


class Recorded:
    """A deployment's own traffic. An edited item gives each of its texts, and a forgotten one gives none."""

    def __init__(self, settings: Settings, read: RowReader, since: float) -> None:
        self._settings, self._read, self._vocabulary = settings, read, read.vocabulary
        self._recent = (tables.traces.c.task == read.vocabulary.name) & (tables.traces.c.at >= since)

    def rows(self, db: Connection) -> list[LabelledText]:
        """Every text that has a label or a person's decision, and an even sample of all texts."""
        traces, body = tables.traces.c, tables.labels.c.body
        # Intake writes a label for the groups of many an item that nobody has judged.
        told = body.contains('"label":') | body.contains('"categories":')
        decided = set(db.scalars(select(tables.decisions.c.item).where(tables.decisions.c.stands)))
        known = decided.union(db.scalars(select(tables.labels.c.item).where(told)))
        step = (
            db.scalar(select(func.count()).where(self._recent)) or 0
        ) // _SAMPLE | 1  # Odd, as two tasks may alternate.
        sample = db.scalars(select(traces.body).where(self._recent, traces.number % step == 0))
        typical = {_key(trace): trace for trace in map(Trace.model_validate_json, sample)}
        labels, texts = Labels(self._vocabulary, inferred=True), dict(typical)
        labels.read(db, known)
        for item, rows in history.rows_by_item(db, tables.traces, known, self._recent).items():
            for trace in (Trace.model_validate_json(row.body) for row in rows):
                labels.known[item].add_verdict(judged_from(trace.verdict, self._vocabulary, 0, 0.0))
                texts[_key(trace)] = trace
        actions = {
            (item, comment.standing.text_hash): comment.standing.decision.action
            for item, comments in history.comments(db, terms_of(self._settings), decided, time.time()).items()
            for comment in comments
            if comment.task == self._vocabulary.name and comment.standing.decision
        }
        found = (self._row(trace, labels, actions.get(key), key in typical) for key, trace in texts.items())
        return [row for row in found if row.label or row.traffic]

    def items_per_day(self, db: Connection) -> float | None:
        """None until there is a whole day, since traffic rises and falls with the hour."""
        at = tables.traces.c.at
        count, first, last = db.execute(select(func.count(), func.min(at), func.max(at)).where(self._recent)).one()
        return count * _DAY / (last - first) if count and last - first >= _DAY else None

    def _row(self, trace: Trace, labels: Labels, action: Action | None, typical: bool) -> LabelledText:
        """A decision with no label, such as one from the site's own tools, says by its action what the label is."""
        (name, text_hash), task, sample_only = _key(trace), self._read.recipe.task, self._settings.audit.sample_only
        item, source = Item(id=name, text=trace.text, parent=trace.parent), _QUEUE
        if name in labels.about_nobody:
            item.groups = {}
        if match := labels.known[name].match(self._vocabulary, with_queue=True)[0].get(text_hash):
            named, source = match.row.outcome.true_categories, match.source
            item.label, item.categories = match.row.outcome.label, None if named is None else list(named)
            if match.row.groups and not match.row.outcome.inferred:
                item.groups = {attribute: list(own) for attribute, own in match.row.groups}
        if not item.label and item.categories is None and action:
            item.label, source = task.positive if action == "remove" else task.negative, "queue"
        rate = trace.verdict.sample_rate * trace.verdict.audit_sample
        weight = 1 / rate if sample_only and rate else 1.0
        source = "queue" if sample_only and not rate else source
        return replace(self._read(item), source=source, weight=weight, traffic=float(typical))


def _key(trace: Trace) -> tuple[str, str]:
    return trace.verdict.id, trace.verdict.text_hash
