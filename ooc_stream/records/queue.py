"""The queue: the comments that wait for a person. Each has one entry, whatever and however many its reasons.

It has two lanes. Reviews, appeals and reports are served worst first. Audit samples are served in the order of their
arrival, whatever their verdict, since labelling the flagged ones first would skew the audit. A sample is blind in
either lane. A seat, which is one signed-in browser, holds one entry at a time, and nobody else gets that one meanwhile.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, func, or_, select

from ooc_stream.messages import Label, Trace, Verdict
from ooc_stream.records.history import NO_VERDICT, History, labels_of, rows_by_item
from ooc_stream.records.tables import decisions, queue, traces
from ooc_stream.records.terms import Terms
from ooc_stream.standing.facts import Appealed
from ooc_stream.standing.fold import Standing

Why = Literal["self_harm", "appeal", "edit", "failed", "review", "report", "sample"]
"""The first of these that applies."""

_SAMPLE_EVERY = 4
"""While both lanes have work, one decision in so many is on a sample."""

_WORST_FIRST = queue.c.urgency.desc()
_SAME_VERDICT = [traces.c[name] == queue.c[name] for name in ("item", "task", "verdict_id")]
_IN_NOBODYS_HANDS = {"seat": None, "held_until": 0, "in_turn": False, "skipped_by": None}


class Place(NamedTuple):
    """What decides a comment's entry."""

    history: History
    standing: Standing
    due: float | None


class Waiting(NamedTuple):
    item: str
    task: str
    trace: Trace | None
    at: float
    urgency: float
    held_until: float
    due: float | None
    why: Why
    reports: int


class Backlog(NamedTuple):
    reviews: int
    """All that need a decision, whatever the reason."""
    samples: int
    """Those that need only a label."""
    oldest_review: float | None
    self_harm: int
    appeals: int
    reported: int


def arrange(db: Connection, terms: Terms, ids: Collection[str], places: Sequence[Place], now: float) -> None:
    """Makes these ids' entries anew. One whose text is the same stays in the hands that hold it."""
    before = {(row.item, row.task): row for rows in rows_by_item(db, queue, ids).values() for row in rows}
    drawn = {place[0][:2] for place in places if _is_drawn(place, now - terms.keeping.texts)}
    places = [place for place in places if place.standing.waits or place[0][:2] in drawn]
    labels: dict[str, list[tuple[Label, float]]] = defaultdict(list)
    for label, at in labels_of(db, {place.history.item for place in places}):
        labels[label.id].append((label, at))
    rows = []
    for place in places:
        key, standing = (place.history.item, place.history.task), place.standing
        given = _labelled_at(place, labels[key[0]])
        if standing.waits or not given:
            row = _entry(place, key in drawn) | _IN_NOBODYS_HANDS
            # It needs no label now, but still a decision, for which the site waits.
            row["labelled"] = any(at > standing.written_at for at in given) or not (standing.undecided or key in drawn)
            if (old := before.get(key)) and old.text_hash == standing.text_hash:
                row |= {name: getattr(old, name) for name in _IN_NOBODYS_HANDS}
                row["in_turn"] = old.in_turn and key in drawn
            rows.append(row)
    for item, task in before:
        db.execute(queue.delete().filter_by(item=item, task=task))
    if rows:
        db.execute(queue.insert(), rows)


def take(
    db: Connection, seat: str, now: float, seconds: float, barred: str | None, choice: tuple[str, str] | None
) -> bool:
    """Gives the seat an entry, if it holds none: the next, or the chosen item and task. False if none is free.

    Appeals against the decisions of the moderator named in `barred` are passed over.
    """
    free = or_(queue.c.held_until <= now, queue.c.seat == seat)
    if barred:
        free &= queue.c.decider.is_distinct_from(barred.casefold())
    unskipped = free & ~func.coalesce(queue.c.skipped_by, "").contains(seat, autoescape=True)
    key = select(queue.c.item, queue.c.task).limit(1)
    lanes = [
        (key.where(queue.c.review, unskipped).order_by(_WORST_FIRST), False),
        (key.where(queue.c.sample, unskipped).order_by(queue.c.at), True),
    ]
    sample_next = (db.scalar(select(func.max(decisions.c.number))) or 0) % _SAMPLE_EVERY == _SAMPLE_EVERY - 1
    if sample_next and not db.execute(key.where(queue.c.why == "self_harm", unskipped)).first():
        lanes.reverse()
    if choice:
        lanes = [(key.where(queue.c.item == choice[0], queue.c.task == choice[1], free), False)]
    elif db.execute(queue.update().where(queue.c.seat == seat, free).values(held_until=now + seconds)).rowcount:
        return True
    else:
        release(db, seat)
    for lane, in_turn in lanes:
        if found := db.execute(lane).first():
            hand_over(db, found.item, found.task, seat, now + seconds, in_turn)
            return True
    return False


def hand_over(db: Connection, item: str, task: str, seat: str, until: float, in_turn: bool) -> None:
    release(db, seat)
    db.execute(queue.update().filter_by(item=item, task=task).values(seat=seat, held_until=until, in_turn=in_turn))


def release(db: Connection, seat: str) -> None:
    db.execute(queue.update().filter_by(seat=seat).values(seat=None, held_until=0, in_turn=False))


def skip(db: Connection, seat: str, item: str) -> None:
    """Leaves the seat's entry to the others. `skipped_by` has the seats that did so, one after another."""
    skipped = func.coalesce(queue.c.skipped_by, "") + seat
    if db.execute(queue.update().filter_by(seat=seat, item=item).values(skipped_by=skipped)).rowcount:
        release(db, seat)


def unskip(db: Connection, seat: str) -> None:
    others = func.nullif(func.replace(queue.c.skipped_by, seat, ""), "")
    db.execute(queue.update().where(queue.c.skipped_by > "").values(skipped_by=others))


def held(db: Connection, seat: str) -> Waiting | None:
    return next(iter(_waiting(db, _with_traces(queue.c.seat == seat))), None)


def worst(db: Connection, count: int) -> list[Waiting]:
    """Without the samples: to be seen in this list would tell that they were flagged."""
    return _waiting(db, _with_traces(queue.c.review, ~queue.c.sample).order_by(_WORST_FIRST).limit(count))


def appeals(db: Connection, count: int) -> list[Waiting]:
    """The one whose time runs out first comes first."""
    return _waiting(db, _with_traces(queue.c.why == "appeal").order_by(queue.c.due + 0).limit(count))


def unlabelled(db: Connection, since: float) -> list[Trace]:
    """For a review sheet, in the order of arrival, which tells nothing of the verdicts."""
    entries = _waiting(db, _with_traces(~queue.c.labelled, queue.c.at > since).order_by(queue.c.at))
    return [each.trace for each in entries if each.trace]


def backlog(db: Connection) -> Backlog:
    counts = {row[0]: row[1] for row in db.execute(select(queue.c.why, func.count()).group_by(queue.c.why))}
    oldest = db.scalar(select(queue.c.at).where(queue.c.review).order_by(queue.c.at).limit(1))
    samples, reasons = counts.pop("sample", 0), (counts.get(why, 0) for why in ("self_harm", "appeal", "report"))
    return Backlog(sum(counts.values()), samples, oldest, *reasons)


def sample_turn(db: Connection) -> float | None:
    """When the first sample arrived that is still to be served. One that was skipped holds nothing up."""
    first = select(queue.c.at).where(queue.c.sample, queue.c.skipped_by.is_(None)).order_by(queue.c.at).limit(1)
    turn: float | None = db.scalar(first)
    return turn


def _is_drawn(place: Place, texts_since: float) -> bool:
    """Whether it is a spot check that can still be made blind. Some reasons to wait give the verdict away."""
    standing, facts = place.standing, place.history.facts
    if not (standing.judged and standing.judged.verdict.audit_sample and standing.judged.at > texts_since):
        return False
    told = standing.held or standing.judged.verdict.reason == "self_harm" or Appealed in map(type, facts)
    return not (standing.decision or place.history.revealed or told)


def _labelled_at(place: Place, labels: list[tuple[Label, float]]) -> list[float]:
    """Of its text's labels from elsewhere. A decision's own comes back through the topic, perhaps after its undo."""
    echoes = {act.decision.decided_at for act in place.history.acts}
    return [
        label.labelled_at.timestamp() if label.labelled_at else at
        for label, at in labels
        if label.label and label.labelled_at not in echoes
        if label.task in (None, place.history.task) and label.text_hash in (None, place.standing.text_hash)
    ]


def _entry(place: Place, sample: bool) -> dict[str, Any]:
    standing, judged, appeal = place.standing, place.standing.judged, place.standing.appeal
    why = _why(standing)
    times = [standing.written_at if standing.undecided or sample else None, appeal and appeal.filed.at]
    at = min(filter(None, [*times, standing.reports_since]))
    urgency = max(_urgency(judged.verdict) if judged else 0.5, standing.reports / (standing.reports + 1))
    return {
        "item": place.history.item,
        "task": place.history.task,
        "verdict_id": judged.id if judged else NO_VERDICT,
        "text_hash": standing.text_hash,
        "at": at,
        "review": standing.waits,
        "sample": sample,
        # Of equals the older comes first, with no second column to sort by.
        "urgency": {"self_harm": 3, "appeal": 2}.get(why, urgency) - at * 1e-12,
        "why": why,
        "reports": standing.reports,
        "decider": appeal.decider.casefold() if appeal and appeal.decider else None,
        "due": place.due,
    }


def _why(standing: Standing) -> Why:
    judged = standing.judged if standing.undecided else None
    reasons: dict[Why, object] = {
        "self_harm": judged and judged.verdict.reason == "self_harm",
        "appeal": standing.appeal,
        "edit": standing.basis == "edit",
        "failed": judged and judged.failed,
        "review": judged,
        "report": standing.reports,
    }
    return next((why for why, applies in reasons.items() if applies), "sample")


def _urgency(verdict: Verdict) -> float:
    """Halfway between the score and the worst reading, since abuse may show under one group's name alone.

    A text that the model failed on could be anything, and stands in the middle.
    """
    readings = [verdict.score, *(vote.score for vote in verdict.votes)]
    readings += [verdict.baseline_categories.get(name) for name in verdict.flagged_categories]
    known = [reading for reading in readings if reading is not None and 0 <= reading <= 1]
    return (known[0] + max(known)) / 2 if known else 0.5


def _with_traces(*conditions: ColumnElement[bool]) -> Select[Any]:
    body = select(traces.c.body).where(*_SAME_VERDICT).scalar_subquery()
    return select(queue, body.label("body")).where(*conditions)


def _waiting(db: Connection, query: Select[Any]) -> list[Waiting]:
    def waiting(row: Any) -> Waiting:
        trace, urgency = Trace.model_validate_json(row.body) if row.body else None, min(row.urgency + row.at * 1e-12, 1)
        return Waiting(row.item, row.task, trace, row.at, urgency, row.held_until, row.due, row.why, row.reports)

    return [waiting(row) for row in db.execute(query)]
