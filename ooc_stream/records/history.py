"""Reads a comment's history out of the record, as the facts that `standing` folds.

Verdicts keep the order of their topic, which is the ledger's. All else falls in between them by its time.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from operator import itemgetter
from typing import Any, NamedTuple, Self

from sqlalchemy import ColumnElement, Connection, Table, select

from ooc_stream.messages import Action, Label, Trace, Verdict
from ooc_stream.messages.decision import Decision
from ooc_stream.records import tables
from ooc_stream.records.database import in_parts
from ooc_stream.records.terms import Keeping, Terms
from ooc_stream.standing.facts import (
    Appealed,
    AppealLapsed,
    Decided,
    Fact,
    Judged,
    Reported,
    ReportsLapsed,
    ReviewLapsed,
    Undone,
)
from ooc_stream.standing.fold import Standing, fold

NO_VERDICT = "none"
"""The `verdict_id` of a decision on a comment that has no verdict here."""

_MAX_VERSIONS = 50
_VERDICT, _EVENT, _DECISION, _LAPSE = range(4)
"""The order of facts that have the same time."""


class Act(NamedTuple):
    """A decision, and what has become of it."""

    decision: Decision
    stands: bool
    """False for an undo, and for what it undid."""
    delivery: str

    @classmethod
    def of(cls, row: Any) -> Self:
        return cls(Decision.model_validate_json(row.body), row.stands, row.delivery)


class History(NamedTuple):
    """Of one comment in one task."""

    item: str
    task: str
    facts: list[Fact]
    old: set[str]
    """The facts from before the record was upgraded, which no outcome tells."""
    acts: list[Act]
    revealed: bool
    """Someone has asked to see its verdict, so it is no spot check any more."""


class Case(NamedTuple):
    """One verdict, with the decisions that named it."""

    verdict: Verdict
    action: Action
    at: float
    trace: Trace | None
    acts: list[Act]
    current: bool
    """Whether it is the latest verdict on the latest text."""
    failed: bool


class Comment(NamedTuple):
    """All that a page shows of one comment in one task."""

    item: str
    task: str
    steps: list[Standing]
    cases: list[Case]
    """The newest first."""
    acts: list[Act]
    entry: Any
    """Its row of the queue, or None."""

    @property
    def standing(self) -> Standing:
        return self.steps[-1]

    @property
    def trace(self) -> Trace | None:
        own = (case.trace for case in self.cases if case.verdict.text_hash == self.standing.text_hash)
        return next(filter(None, own), None)

    @property
    def verdict_id(self) -> str:
        return self.standing.judged.id if self.standing.judged else NO_VERDICT

    @property
    def decided(self) -> int:
        return len(self.acts)

    @property
    def blind(self) -> bool:
        """A spot check that has no label yet. Nobody may see the verdict before they have given one."""
        return bool(self.entry and self.entry.sample)


def action_of(verdict: Verdict, positives: Mapping[str, str]) -> Action:
    """Version 0.1.0 wrote no action, and another system's verdict may have none."""
    if verdict.action:
        return verdict.action
    if verdict.status == "needs_review" or verdict.task not in positives:
        return "review"
    return "remove" if verdict.prediction == positives[verdict.task] else "allow"


def histories(db: Connection, terms: Terms, ids: Collection[str]) -> Iterator[History]:
    """Each id's main task comes first. An event that names no task belongs to the first task that judged the id."""
    sources = tables.verdicts, tables.decisions, tables.events
    verdicts, decisions, events = (rows_by_item(db, table, ids) for table in sources)
    for item in ids:
        judged = sorted({row.task for row in verdicts[item]}, key=lambda task: (task != terms.main_task, task))
        usual = judged[0] if judged else terms.main_task
        for task in dict.fromkeys([*judged, *(row.task or usual for row in decisions[item] + events[item])]):
            own = ([row for row in rows[item] if (row.task or usual) == task] for rows in (verdicts, decisions, events))
            yield _history(item, task, *own)


def history_of(db: Connection, terms: Terms, item: str, task: str) -> History:
    own = (each for each in histories(db, terms, [item]) if each.task == task)
    return next(own, History(item, task, [], set(), [], False))


def facts_of(db: Connection, terms: Terms, item: str, task: str) -> list[Fact]:
    """Without a decision that can still be withdrawn, since the site is not told of that."""
    history = history_of(db, terms, item, task)
    waiting = {act.decision.decision_id for act in history.acts if act.delivery == "waiting"}
    return [fact for fact in history.facts if fact.id not in waiting]


def comments(db: Connection, terms: Terms, ids: Collection[str], now: float) -> dict[str, list[Comment]]:
    traces = rows_by_item(db, tables.traces, ids, readable(terms.keeping, now))
    entries, found = rows_by_item(db, tables.queue, ids), {item: list[Comment]() for item in ids}
    for item, task, facts, _, acts, _ in histories(db, terms, ids):
        if steps := fold(facts):
            texts = {row.verdict_id: row.body for row in traces[item] if row.task == task}
            judged = [fact for fact in reversed(facts) if isinstance(fact, Judged)][:_MAX_VERSIONS]
            cases = [_case(each, texts.get(each.id), acts, steps[-1]) for each in judged]
            entry = next((row for row in entries[item] if row.task == task), None)
            found[item].append(Comment(item, task, steps, cases, acts, entry))
    return found


def readable(keeping: Keeping, now: float) -> ColumnElement[bool]:
    """The traces that have not expired, whether or not they have been deleted yet."""
    traces = tables.traces.c
    return (traces.at + 0 > now - keeping.texts) | (traces.kept_from + 0 > now - keeping.removed_texts)


def traces_of(db: Connection, item: str, keeping: Keeping, now: float) -> list[Trace]:
    """The oldest first."""
    rows = rows_by_item(db, tables.traces, [item], readable(keeping, now))[item]
    return [Trace.model_validate_json(row.body) for row in rows]


def labels_of(db: Connection, ids: Collection[str]) -> list[tuple[Label, float]]:
    return [(Label.model_validate_json(body), at) for body, at in bodies_about(db, tables.labels, ids)]


def bodies_about(db: Connection, table: Table, ids: Collection[str]) -> Iterator[tuple[str, float]]:
    """Each id's come the oldest first."""
    for part in in_parts(ids):
        rows = db.execute(select(table.c.body, table.c.at).where(table.c.item.in_(part)))
        yield from sorted(((body, at) for body, at in rows), key=lambda row: row[1])


def rows_by_item(
    db: Connection, table: Table, ids: Iterable[str], *conditions: ColumnElement[bool]
) -> dict[str, list[Any]]:
    """Each id's rows in the order of the table's key. An id that has none gets an empty list."""
    found: dict[str, list[Any]] = defaultdict(list)
    key = itemgetter(*(table.c.keys().index(column.name) for column in table.primary_key))
    for part in in_parts(ids):
        for row in sorted(db.execute(select(table).where(table.c.item.in_(part), *conditions)), key=key):
            found[row.item].append(row)
    return found


def _history(item: str, task: str, verdicts: Sequence[Any], decisions: Sequence[Any], events: Sequence[Any]) -> History:
    timed: list[tuple[float, int, Fact]] = []
    latest = 0.0
    for row in verdicts:
        judged = Judged(row.verdict_id, row.at, row.action, Verdict.model_validate_json(row.body))
        latest = latest if judged.failed else max(latest, row.at)
        timed.append((row.at if judged.failed else latest, _VERDICT, judged))
    acts = [Act.of(row) for row in decisions]
    known = {NO_VERDICT, *(row.verdict_id for row in verdicts)}
    timed += [(row.at, _DECISION, _deed(act, row.at, known)) for row, act in zip(decisions, acts, strict=True)]
    timed += [(row.at, _LAPSE if "lapse" in row.kind else _EVENT, fact) for row in events if (fact := _event(row))]
    withdrawn, facts = {act.decision.decision_id for act in acts if act.delivery == "withdrawn"}, list[Fact]()
    for _, _, fact in sorted(timed, key=itemgetter(0, 1)):
        last = facts[-1] if facts else None
        if isinstance(fact, Reported) and isinstance(last, Reported) and last.at // 86400 == fact.at // 86400:
            facts[-1] = last._replace(reports=last.reports + 1)
        elif fact.id not in withdrawn:
            facts.append(fact)
    old = {row.verdict_id for row in verdicts if not row.news} | {row.decision_id for row in decisions if not row.news}
    old |= {row.event_id for row in events if not row.news}
    return History(item, task, facts, old, acts, any(row.kind == "reveal" for row in events))


def _deed(act: Act, at: float, verdict_ids: set[str]) -> Fact:
    made = act.decision
    # One on a text that was since forgotten counts again only if that text comes back.
    on_site = act.delivery == "site" and made.verdict_id in verdict_ids
    if made.undoes:
        return Undone(made.decision_id, at, made.undoes)
    blind = made.occasion == "sample"
    moderator = None if made.moderator == tables.SITE else made.moderator
    return Decided(made.decision_id, at, made.action, moderator, made.text_hash, made.rule, on_site, blind)


def _event(row: Any) -> Fact | None:
    match row.kind:
        case "report":
            return Reported(row.event_id, row.at)
        case "appeal":
            return Appealed(row.event_id, row.at, row.deadline, row.words)
        case "review lapse":
            return ReviewLapsed(row.event_id, row.at, row.text_hash, row.action)
        case "appeal lapse":
            return AppealLapsed(row.event_id, row.at)
        case "reports lapse":
            return ReportsLapsed(row.event_id, row.at)
    return None


def _case(judged: Judged, body: str | None, acts: list[Act], standing: Standing) -> Case:
    trace = Trace.model_validate_json(body) if body else None
    own = [act for act in acts if act.decision.verdict_id == judged.id]
    verdict = trace.verdict if trace else judged.verdict
    return Case(verdict, judged.action, judged.at, trace, own, judged is standing.judged, judged.failed)
