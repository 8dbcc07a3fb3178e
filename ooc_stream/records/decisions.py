"""Moderators' decisions, from the key press to the topic.

A decision is `waiting` for a few seconds, in which an undo makes it `withdrawn`. Then it is `sending`, and from then on
only a further message can undo it. It is `sent` once it is known to be on the topic. Its id comes with the form, so a
form that is sent twice decides once. One that came from the site's own tools is `site`, and is not sent back.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from math import inf
from typing import Any, Literal, NamedTuple, Self

from sqlalchemy import Connection, func, select

from ooc_stream.errors import OocError
from ooc_stream.messages import Action, Label
from ooc_stream.messages.decision import Decision, Occasion
from ooc_stream.messages.outcome import Outcome
from ooc_stream.messages.statement import Statement
from ooc_stream.policy.task import Task
from ooc_stream.records import erasing, events, history, outcomes, periods, queue, settling, tables
from ooc_stream.records.history import Act, Comment
from ooc_stream.records.tables import decisions
from ooc_stream.records.terms import Terms
from ooc_stream.records.tokens import item_named
from ooc_stream.settings import Settings
from ooc_stream.standing.fold import Standing, fold

_UNSENT = decisions.c.delivery.in_(["waiting", "sending"])
_AT_ONCE = 200
_LATELY_SECONDS = 30 * 86400


class Refused(OocError):
    """The item is no longer as the moderator saw it, or is not theirs to decide. Nothing was changed."""

    def __init__(self, cause: Literal["gone", "edited", "decided", "taken", "own"]) -> None:
        self.cause = cause


class Moderator(NamedTuple):
    name: str
    seat: str


class Choice(NamedTuple):
    decision_id: str
    item: str
    task: str
    verdict_id: str
    acts_seen: int
    """How many decisions on this comment the page showed."""
    action: Action
    label: str | None
    rule: str | None = None


@dataclass(frozen=True)
class Desk(Terms):
    """Makes and undoes decisions. The times are in seconds."""

    hold: float
    undo_time: float
    team: Sequence[str]
    """Those who have a token. Where nobody has, the team is whoever has decided lately."""

    @classmethod
    def of(cls, settings: Settings, tasks: Iterable[Task]) -> Self:
        terms, console = vars(Terms.of(settings, tasks)), settings.console
        hold, undo_time = console.hold.total_seconds(), console.undo_time.total_seconds()
        return cls(**terms, hold=hold, undo_time=undo_time, team=list(console.tokens))

    def comments(self, db: Connection, item: str, now: float) -> list[Comment]:
        """By its id or its `clientToken`: one for each task, the main task first."""
        item = item_named(db, item)
        return history.comments(db, self, [item], now)[item]

    def letter(self, comment: Comment, step: Standing | None = None, language: str | None = None) -> Statement:
        return outcomes.statement(self, comment.item, step or comment.standing, comment.steps, language)

    def take(self, db: Connection, who: Moderator, now: float, choice: tuple[str, str] | None = None) -> bool:
        barred = who.name if self.has_colleague(db, who, now) else None
        return queue.take(db, who.seat, now, self.hold, barred, choice)

    def has_colleague(self, db: Connection, who: Moderator, now: float) -> bool:
        if self.team:
            return len(self.team) > 1
        lately = decisions.c.at > now - _LATELY_SECONDS, decisions.c.delivery.not_in(["site"])
        other = select(decisions.c.number).where(*lately, decisions.c.moderator != who.name)
        return bool(db.execute(other.order_by(decisions.c.at.desc()).limit(1)).first())

    def is_for_a_colleague(self, db: Connection, who: Moderator, now: float, comment: Comment) -> bool:
        """Whether it has an appeal against this moderator's decision, and the team has someone else to answer it."""
        return bool(comment.entry and comment.entry.decider == who.name.casefold() and self.has_colleague(db, who, now))

    def reveal(self, db: Connection, item: str, task: str, now: float) -> None:
        """Gives up a spot check, so that its verdict can be shown."""
        if (comment := self._comment(db, item, task, now)) and comment.blind:
            events.add_reveal(db, item, task, now)
            settling.requeue(db, self, now, [item])

    def decide(self, db: Connection, who: Moderator, choice: Choice, now: float) -> None:
        if find(db, choice.decision_id):
            return
        comment = self._open(db, who, choice, now)
        standing, entry = comment.standing, comment.entry
        in_hand = entry and entry.seat == who.seat
        occasion: Occasion = "review" if entry and not standing.appeal else "appeal"
        decision = Decision(
            **choice._asdict() | {"id": choice.item, "verdict_id": comment.verdict_id},
            text_hash=standing.text_hash,
            revision=standing.verdict.revision if standing.verdict else None,
            moderator=who.name,
            occasion="sample" if in_hand and entry.in_turn else occasion,
            decided_at=_after(comment, now),
        )
        turn = entry.at if in_hand and entry.sample and not entry.in_turn else None
        waited = now - (entry.at if entry else standing.written_at)
        _store(db, decision, "waiting", due=now + self.undo_time, waited=waited, turn=turn)
        settling.requeue(db, self, now, [choice.item])

    def undo(self, db: Connection, who: Moderator, decision_id: str, now: float) -> Act:
        """Returns what was undone. An item that came from the queue goes back there, into this moderator's hands."""
        if not (act := find(db, decision_id)) or act.delivery == "site":
            raise Refused("gone")
        if not act.stands:
            return act
        undone = act.decision
        if act.delivery == "waiting":
            _mark(db, [decision_id], delivery="withdrawn")
        else:
            _store(db, self._correction(db, who, undone, now), "waiting", due=now)
        _take_back(db, decision_id)
        settling.mark(db, [undone.id], now)
        settling.requeue(db, self, now, [undone.id])
        entry = db.execute(tables.queue.select().filter_by(item=undone.id, task=undone.task)).first()
        if entry and entry.held_until <= now:
            in_turn = entry.sample and undone.occasion == "sample"
            queue.hand_over(db, undone.id, undone.task, who.seat, now + self.hold, in_turn)
        return act

    def _comment(self, db: Connection, item: str, task: str, now: float) -> Comment | None:
        return next((each for each in history.comments(db, self, [item], now)[item] if each.task == task), None)

    def _open(self, db: Connection, who: Moderator, choice: Choice, now: float) -> Comment:
        """A rejudgement or a report since the page was shown is no reason to refuse: the text is the same."""
        if not (comment := self._comment(db, choice.item, choice.task, now)):
            raise Refused("gone")
        standing, entry = comment.standing, comment.entry
        same_text = [case.verdict.verdict_id for case in comment.cases if case.verdict.text_hash == standing.text_hash]
        if choice.verdict_id not in (comment.verdict_id, *same_text):
            raise Refused("edited")
        if comment.decided != choice.acts_seen:
            raise Refused("decided")
        if entry and entry.seat != who.seat and entry.held_until > now:
            raise Refused("taken")
        if self.is_for_a_colleague(db, who, now, comment):
            raise Refused("own")
        return comment

    def _correction(self, db: Connection, who: Moderator, undone: Decision, now: float) -> Decision:
        """The message that takes back a decision which has gone out. It has what stands for that text without it."""
        comment = self._comment(db, undone.id, undone.task, now)
        about = [step for step in comment.steps if step.text_hash == undone.text_hash] if comment else []
        if not (comment and about):
            raise Refused("gone")
        if not about[-1].decision or about[-1].decision.id != undone.decision_id:
            raise Refused("decided")
        without = fold(step.cause for step in comment.steps if step.cause.id != undone.decision_id)
        action = next((step.action for step in reversed(without) if step.text_hash == undone.text_hash), "review")
        own = {"decision_id": f"{undone.decision_id}-undo", "undoes": undone.decision_id, "occasion": "undo"}
        made = {"action": action, "label": None, "rule": None, "moderator": who.name}
        return undone.model_copy(update=own | made | {"decided_at": _after(comment, now)})


class Outgoing(NamedTuple):
    decisions: list[Decision]
    labels: list[Label]
    in_turn: list[str]
    """The decisions on samples that were served early, and whose labels may count now."""


def find(db: Connection, decision_id: str) -> Act | None:
    row = db.execute(decisions.select().filter_by(decision_id=decision_id)).first()
    return Act.of(row) if row else None


def latest(db: Connection, count: int, moderator: str | None = None) -> list[Act]:
    own = decisions.select() if moderator is None else decisions.select().filter_by(moderator=moderator)
    return [Act.of(row) for row in db.execute(own.order_by(decisions.c.number.desc()).limit(count))]


def unsent(db: Connection) -> tuple[int, float]:
    """How many, and when the first of them was due."""
    count, due = db.execute(select(func.count(), func.min(decisions.c.due)).where(_UNSENT)).one()
    return count, due if count else inf


def any_to_release(db: Connection, now: float) -> bool:
    return bool(db.scalar(select(decisions.c.number).where(decisions.c.delivery == "waiting", decisions.c.due <= now)))


def any_due(db: Connection, now: float) -> bool:
    return unsent(db)[1] <= now or bool(_come_to_turn(db))


def start_sending(db: Connection, terms: Terms, now: float) -> Outgoing:
    """Each when its own time has come. The caller has first recorded all that the topic holds."""
    settling.release(db, terms, now)
    due = select(decisions).filter_by(delivery="sending").order_by(decisions.c.number).limit(_AT_ONCE)
    made, early = [Act.of(row).decision for row in db.execute(due)], _come_to_turn(db)
    comments = history.comments(db, terms, {decision.id for decision in made}, now)
    for decision in made:
        for case in (case for each in comments[decision.id] if each.task == decision.task for case in each.cases):
            if case.verdict.verdict_id == decision.verdict_id:
                decision.metadata, decision.superseded = case.verdict.metadata, not case.current
    asked = erasing.forgotten_among(db, [decision.id for decision in made + early])
    gone = asked.keys() - events.among(db, tables.verdicts, asked)
    labels = [label for each in made if each.id not in gone and (label := _label_for(db, each))]
    labels += [_label(each, "in_order") for each in early if each.label and each.id not in gone]
    return Outgoing(made, labels, [decision.decision_id for decision in early])


def finish_sending(db: Connection, outgoing: Outgoing) -> None:
    _mark(db, [decision.decision_id for decision in outgoing.decisions], delivery="sent")
    _mark(db, outgoing.in_turn, turn=None)


def seen_on_topic(db: Connection, decision: Decision) -> None:
    """It is this record's own, or else the record is being rebuilt or is a second one."""
    if _mark(db, [decision.decision_id], delivery="sent"):
        return
    row = _verdict_row(db, decision)
    _store(db, decision, "sent", waited=max(0, decision.decided_at.timestamp() - row.at) if row else 0)
    if decision.undoes:
        _take_back(db, decision.undoes)


def withdraw_as_before(db: Connection, now: float) -> None:
    """After a restore, once the topics have been read. An undo within the first seconds leaves no message.

    So a decision that still waits, though the lost record went on past its time and never told of it, was withdrawn.
    """
    overdue = decisions.c.delivery == "waiting", decisions.c.occasion != "undo", decisions.c.due < outcomes.told_to(db)
    for row in db.execute(select(decisions).where(*overdue)).all():
        told = history.bodies_about(db, tables.outcomes, [row.item])
        if all(Outcome.model_validate_json(body).cause_id != row.decision_id for body, _ in told):
            _mark(db, [row.decision_id], delivery="withdrawn")
            _take_back(db, row.decision_id)
            settling.mark(db, [row.item], now)


def _come_to_turn(db: Connection) -> list[Decision]:
    turn = queue.sample_turn(db)
    reached = decisions.c.turn.between(-inf, inf if turn is None else turn)
    rows = db.execute(select(decisions).where(reached).limit(_AT_ONCE))
    return [Act.of(row).decision for row in rows if row.delivery == "sent"]


def _label_for(db: Connection, decision: Decision) -> Label | None:
    if decision.label:
        return _label(decision, "in_order" if decision.occasion == "sample" else "worst_first")
    act = find(db, decision.undoes) if decision.undoes else None
    # An appeal's label never counted, and the blind one that came before it stands.
    if act and act.decision.label and act.decision.occasion != "appeal":
        return _label(decision.model_copy(update={"label": act.decision.label}), "undone")
    return None


def _label(decision: Decision, from_queue: Literal["in_order", "worst_first", "undone"]) -> Label:
    known = decision.model_dump(include={"id", "task", "revision", "text_hash", "label"})
    return Label(**known, labelled_at=decision.decided_at, from_queue=from_queue)


def _after(comment: Comment, now: float) -> datetime:
    """A decision follows all that its maker saw, whatever the machines' clocks say."""
    return datetime.fromtimestamp(max(now, *(step.cause.at + 0.001 for step in comment.steps)), UTC)


def _verdict_row(db: Connection, decision: Decision) -> Any:
    named = {"item": decision.id, "task": decision.task, "verdict_id": decision.verdict_id}
    return db.execute(tables.verdicts.select().filter_by(**named)).first()


def _store(
    db: Connection, decision: Decision, delivery: str, due: float = 0, waited: float = 0, turn: float | None = None
) -> None:
    row = decision.model_dump(include={"decision_id", "task", "verdict_id", "moderator", "action", "occasion"})
    row |= {"item": decision.id, "at": decision.decided_at.timestamp(), "stands": decision.occasion != "undo"}
    row |= {"delivery": delivery, "due": due, "waited": waited, "turn": turn, "news": True}
    db.execute(decisions.insert(), row | {"body": decision.model_dump_json(exclude={"metadata"})})
    if row["stands"]:
        periods.count_decision(db, row, 1)


def _take_back(db: Connection, decision_id: str) -> None:
    if row := db.execute(decisions.select().filter_by(decision_id=decision_id, stands=True)).first():
        _mark(db, [decision_id], stands=False, turn=None)
        periods.count_decision(db, row._asdict(), -1)


def _mark(db: Connection, decision_ids: list[str], **values: Any) -> int:
    return db.execute(decisions.update().where(decisions.c.decision_id.in_(decision_ids)).values(**values)).rowcount
