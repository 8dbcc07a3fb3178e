"""The comments behind an alert. The auditor's own join says which text a label is about, so the two cannot disagree."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from sqlalchemy import Connection

from ooc_stream.audit.join.history import ItemHistory, facts_from, judged_from
from ooc_stream.audit.rows import JoinedRow, Observation
from ooc_stream.audit.vocabulary import Vocabulary
from ooc_stream.errors import BadInput
from ooc_stream.messages import Label, Trace
from ooc_stream.messages.audit import Alert
from ooc_stream.records import audits, history
from ooc_stream.records.history import Comment
from ooc_stream.standing.facts import Judged
from ooc_stream.web.console.context import Console
from ooc_stream.web.console.story import trace_of


class Example(NamedTuple):
    item: str
    known: bool
    """Whether the record has a history of it."""
    trace: Trace | None
    """Of the text that was labelled."""
    edited: bool
    action: str | None
    predicted: str | None
    """Both are those of the predictor that the alert is about."""
    label: str | None
    groups: list[str]


def examples_of(db: Connection, console: Console, alert: Alert, now: float) -> list[Example]:
    ids, task = audits.examples_of(db, alert.alert_id), console.tasks.get(alert.task)
    comments, labels, found = history.comments(db, console.desk, ids, now), history.labels_of(db, ids), []
    vocabulary = Vocabulary.of(task, console.settings.policy.categories) if task else None
    for item in ids:
        comment = next((each for each in comments.get(item, []) if each.task == alert.task), None)
        own = [(label, at) for label, at in labels if label.id == item and label.task in (None, alert.task)]
        # A spot check shows nothing until it is decided.
        rows = _rows(vocabulary, comment, own) if vocabulary and not (comment and comment.blind) else {}
        found.append(_example(alert, item, comment, rows))
    return found


def _rows(
    vocabulary: Vocabulary, comment: Comment | None, labels: Sequence[tuple[Label, float]]
) -> dict[str, JoinedRow]:
    """By text. What does not fit the task, the auditor has passed over too."""
    joined = ItemHistory()
    for number, step in enumerate(comment.steps if comment else []):
        if isinstance(step.cause, Judged) and not step.cause.failed:
            with suppress(BadInput):
                joined.add_verdict(judged_from(step.cause.verdict, vocabulary, number, step.cause.at))
    for number, (label, at) in enumerate(labels):
        with suppress(BadInput):
            joined.add_facts(facts_from(label, vocabulary, number, at))
    return {text_hash: match.row for text_hash, match in joined.match(vocabulary)[0].items()}


def _example(alert: Alert, item: str, comment: Comment | None, rows: dict[str, JoinedRow]) -> Example:
    """Of several labelled texts, the first that the predictor got wrong. With no label left, the present text."""

    def is_right(text_hash: str) -> bool:
        outcome = rows[text_hash].outcome
        return not outcome.label or outcome.of(alert.predictor) in (None, outcome.label)

    present = comment.standing.text_hash if comment else ""
    text_hash = min(rows, key=is_right, default=present)
    row = rows.get(text_hash, JoinedRow(Observation()))
    action = row.outcome.action
    if not rows and comment and not comment.blind and comment.standing.judged:
        action = comment.standing.judged.action
    return Example(
        item=item,
        known=bool(comment),
        trace=trace_of(comment, text_hash) if comment else None,
        edited=bool(comment) and text_hash != present,
        action=action if alert.predictor == "verdicts" else None,
        predicted=row.outcome.of(alert.predictor),
        label=row.outcome.label,
        groups=[name for attribute, names in row.groups if alert.attribute in (None, attribute) for name in names],
    )
