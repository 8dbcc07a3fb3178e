"""Brings the queue, the kept texts, the totals and the outcomes into line with what now stands.

Whatever adds a fact marks its id as unsettled in the same transaction, so a kill loses nothing. The recorder settles
only once it has read all the topics up to one moment. So neither a backlog nor a record that is being rebuilt tells a
site of a verdict that a person has long overruled.
"""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from sqlalchemy import Connection, bindparam, select

from ooc_stream.records import events, history, outcomes, queue, tables
from ooc_stream.records.database import add_to, in_parts, insert, number_of
from ooc_stream.records.history import History
from ooc_stream.records.tables import counted, decisions, traces, unsettled
from ooc_stream.records.terms import Terms
from ooc_stream.standing.deadlines import Lapse
from ooc_stream.standing.facts import Judged
from ooc_stream.standing.fold import Standing, fold
from ooc_stream.standing.tally import tally

AT_ONCE = 500

_WHILE_IT_WAITS = 1e18
_Folded = list[tuple[History, list[Standing]]]


def mark(db: Connection, ids: Iterable[str], now: float) -> None:
    if rows := [{"item": item, "at": now} for item in ids]:
        db.execute(insert(db, unsettled).on_conflict_do_update(index_elements=["item"], set_={"at": now}), rows)


def settle_due(db: Connection, terms: Terms, now: float, read_to: float | None = None) -> bool:
    """Settles a part of the ids that are marked or have reached a deadline. True if more new ones wait.

    `read_to` is the moment up to which the record has all that the topics hold; now, if it is not given.
    """
    read_to = read_to or now
    release(db, terms, now)
    settle(db, terms, _due(db, read_to), now, read_to)
    return bool(db.scalar(select(unsettled.c.item).where(unsettled.c.at > 0).limit(1)))


def any_due(db: Connection, now: float) -> bool:
    return bool(_due(db, now))


def release(db: Connection, terms: Terms, now: float) -> None:
    """Makes final the decisions whose time for a quick undo is over. That needs no broker."""
    over = decisions.update().where(decisions.c.delivery == "waiting", decisions.c.due <= now)
    settle(db, terms, set(db.scalars(over.values(delivery="sending").returning(decisions.c.item))), now)


def settle(db: Connection, terms: Terms, ids: Collection[str], now: float, read_to: float = 0) -> None:
    events.pin_to_held_up(db, ids)
    folded = requeue(db, terms, now, ids, read_to)
    for each, steps in folded:
        events.pin(db, each, steps)
    # While a decision can be withdrawn, the site hears neither of it nor of what would contradict it.
    hushed = {each.item for each, _ in folded if any(act.delivery == "waiting" for act in each.acts)}
    outcomes.tell(db, terms, [(each, steps) for each, steps in folded if steps and each.item not in hushed], now)
    for part in in_parts(ids):
        db.execute(unsettled.delete().where(unsettled.c.item.in_(part)))


def requeue(db: Connection, terms: Terms, now: float, ids: Collection[str], read_to: float = 0) -> _Folded:
    """All but the outcomes, so that a moderator sees at once what a decision has done.

    Deadlines pass only up to `read_to`, since a decision from before one may still lie in a topic.
    """
    if terms.shadow or not ids:
        return []
    upgraded = number_of(db, tables.UPGRADED)
    folded = [(each, _fold_to(db, terms, each, read_to, upgraded)) for each in history.histories(db, terms, ids)]
    places = [
        queue.Place(each, steps[-1], next((lapse.at for lapse in _lapses(terms, steps[-1], upgraded)), None))
        for each, steps in folded
        if steps
    ]
    queue.arrange(db, terms, ids, places, now)
    _keep_texts(db, [(each, steps) for each, steps in folded if _is_eventful(steps)])
    _count(db, [(each, steps) for each, steps in folded if each.acts or not all(map(_is_verdict, steps))])
    return folded


def requeue_marked(db: Connection, terms: Terms, now: float) -> None:
    """For a command that needs the queue. It has not read every topic, so it lets no deadline pass."""
    for part in in_parts(db.scalars(select(unsettled.c.item))):
        requeue(db, terms, now, part)


def add_tallies(db: Connection, counts: Counter[tuple[int, str, str]]) -> None:
    if rows := [dict(zip(tables.tallies.c.keys(), (*key, n), strict=True)) for key, n in counts.items() if n]:
        add_to(db, tables.tallies, rows)


def _due(db: Connection, now: float) -> list[str]:
    """What an upgrade left comes last, so that it delays no new outcome."""
    new = select(unsettled.c.item).where(unsettled.c.at > 0).order_by(unsettled.c.at)
    late = select(tables.queue.c.item).where(tables.queue.c.due <= now)
    ids: list[str] = []
    for query in (new, late, select(unsettled.c.item).where(unsettled.c.at == 0)):
        ids += db.scalars(query.limit(AT_ONCE - len(ids)))
    return list(dict.fromkeys(ids))


def _lapses(terms: Terms, standing: Standing, upgraded: float) -> list[Lapse]:
    """What was in the queue at the upgrade gets its whole time. What had left it with its text lapsed long ago."""
    return terms.deadlines.lapses(standing, upgraded if standing.since > upgraded - terms.keeping.texts else 0)


def _fold_to(db: Connection, terms: Terms, each: History, now: float, upgraded: float) -> list[Standing]:
    """Adds the deadlines that have passed to the history, and folds it."""
    steps = fold(each.facts)
    while steps and (lapses := _lapses(terms, steps[-1], upgraded)) and lapses[0].at <= now:
        place = len(each.facts) - terms.deadlines.facts_after(lapses[0], steps)
        at = max([lapses[0].at, *(fact.at for fact in each.facts[:place])])
        lapse = lapses[0]._replace(id=f"{lapses[0].id}-{at:.3f}", at=at)
        events.add_lapse(db, each.item, each.task, lapse, news=at > upgraded)
        each.facts.insert(place, lapse)
        each.old.update([] if at > upgraded else [lapse.id])
        steps = fold(each.facts)
    return steps


def _is_verdict(step: Standing) -> bool:
    return isinstance(step.cause, Judged)


def _is_eventful(steps: Sequence[Standing]) -> bool:
    return any(step.action != "allow" or step.waits or not _is_verdict(step) for step in steps)


def _keep_texts(db: Connection, folded: _Folded) -> None:
    """A text that waits stays until it is decided, and a removed one until it can no longer be appealed."""
    rows = []
    for each, steps in folded:
        last = {step.text_hash: step for step in steps}
        for judged in (fact for fact in each.facts if isinstance(fact, Judged)):
            since = 0.0
            if (step := last.get(judged.verdict.text_hash)) and step is steps[-1] and step.waits:
                since = _WHILE_IT_WAITS
            elif step and step.action == "remove":
                since = step.decision.at if step.decision else step.since
            rows.append({"its_item": each.item, "its_task": each.task, "its_verdict_id": judged.id, "since": since})
    if rows:
        same = (traces.c[name] == bindparam(f"its_{name}") for name in ("item", "task", "verdict_id"))
        changed = traces.update().where(*same, traces.c.kept_from + 0 != bindparam("since"))
        db.execute(changed.values(kept_from=bindparam("since")), rows)


def _count(db: Connection, folded: _Folded) -> None:
    """Adds to the totals the difference from what was last counted, so that an undo or a late fact corrects them."""
    before = history.rows_by_item(db, counted, {each.item for each, _ in folded})
    change = Counter[tuple[int, str, str]]()
    for each, steps in folded:
        old = next((row.body for row in before[each.item] if row.task == each.task), "[]")
        counts = tally(steps)
        if (body := json.dumps([[*key, count] for key, count in counts.items()])) != old:
            change.update(counts)
            change.subtract({(day, language, name): count for day, language, name, count in json.loads(old)})
            noted = insert(db, counted).values(item=each.item, task=each.task, body=body)
            db.execute(noted.on_conflict_do_update(index_elements=["item", "task"], set_={"body": body}))
    add_tallies(db, change)
