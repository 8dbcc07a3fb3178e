"""What a deployment's record knows of its items, joined to their labels as the auditor joins them."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterator

from sqlalchemy import Connection, select

from ooc_stream.audit.join.history import ItemHistory, facts_from, judged_from
from ooc_stream.audit.vocabulary import Vocabulary
from ooc_stream.errors import BadInput, SetupError
from ooc_stream.kafka.recorder.lookup import at_hand
from ooc_stream.messages import Item, Trace, Verdict
from ooc_stream.records import history, tables
from ooc_stream.settings import Settings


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


async def labelled_items(settings: Settings, vocabulary: Vocabulary, since: float) -> list[Item]:
    """An edited item gives each of its labelled texts, and a forgotten one gives none."""
    if not settings.kafka.traces:
        raise SetupError("a deployment's texts come from its traces; set traces = true under [kafka], or give a FILE")
    since = max(since, time.time() - settings.kafka.trace_retention.total_seconds())
    async with at_hand(settings, ["items", "labels", "traces"], since) as (record, _):
        return await record.read(lambda db: list(_labelled(db, vocabulary, since)))


def _labelled(db: Connection, vocabulary: Vocabulary, since: float) -> Iterator[Item]:
    labels, texts = Labels(vocabulary, inferred=False), {}
    labels.read(db, set(db.scalars(select(tables.labels.c.item))))
    for body, at in history.bodies_about(db, tables.traces, labels.known):
        if at >= since and (verdict := (trace := Trace.model_validate_json(body)).verdict).task == vocabulary.name:
            labels.known[verdict.id].add_verdict(judged_from(verdict, vocabulary, 0, 0.0))
            texts[verdict.id, verdict.text_hash] = trace.text, trace.parent
    for (item, text_hash), (text, parent) in texts.items():
        if match := labels.known[item].match(vocabulary)[0].get(text_hash):
            outcome, groups = match.row.outcome, {name: list(own) for name, own in match.row.groups}
            facts = {"label": outcome.label, "groups": groups if groups or item in labels.about_nobody else None}
            yield Item(id=item, text=text, parent=parent, categories=outcome.true_categories, **facts)
