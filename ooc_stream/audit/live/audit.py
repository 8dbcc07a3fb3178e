"""The live audit: takes the topics' records in any order, joins them in the store, and keeps each task's window.

It is handed the time and knows nothing of Kafka. Its state is whole between calls, so `commit` may come at any time.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, NamedTuple

import orjson
from cachetools import FIFOCache
from pydantic import Field, TypeAdapter, ValidationError

from ooc_stream.audit.join.history import Fact, ItemHistory, facts_from, first_votes, judged_from
from ooc_stream.audit.join.inference import with_inferred_groups
from ooc_stream.audit.live.store import Store, StoredRow
from ooc_stream.audit.live.window import TaskState, Window, group_names
from ooc_stream.audit.rows import JoinedRow
from ooc_stream.audit.vocabulary import Vocabulary
from ooc_stream.errors import BadInput
from ooc_stream.logs import get_logger
from ooc_stream.messages import Forget, Item, Label, read_record, text_hash
from ooc_stream.messages.audit import Alert, Decided, Report
from ooc_stream.messages.fields import describe
from ooc_stream.messages.wrappers import may_hold
from ooc_stream.policy.task import Task
from ooc_stream.reports.words import moment
from ooc_stream.settings.audit import AuditSettings

Kind = Literal["verdicts", "labels", "items", "followed labels"]

TOPIC = "topic"
"""Among the receivers of alerts."""

_EXPIRE_AT_ONCE = 1000
_RECENT_TEXTS = 20_000
_EXPIRED = {"verdicts_waiting": "verdicts_expired", "labels_waiting": "labels_expired"}

log = get_logger()


class Event(NamedTuple):
    kind: Kind
    partition: str
    offset: int
    at: float
    value: bytes | None


@dataclass
class State:
    tasks: dict[str, TaskState] = field(default_factory=dict)
    last_read: dict[str, tuple[int, float]] = field(default_factory=dict)
    """The offset and time of each partition's last record."""
    number: int = 0
    counts: dict[str, int] = field(default_factory=dict)
    window: str = ""
    delivered: dict[str, int] = field(default_factory=dict)
    """The number of the last alert that each receiver has."""
    inherited: dict[str, Alert] | None = None
    """During a rebuild, the alerts that an earlier store left firing."""


@dataclass
class _Item:
    history: Annotated[ItemHistory, Field(validation_alias="dossier")] = field(default_factory=ItemHistory)
    left: dict[str, dict[str, int]] = field(default_factory=dict)
    """By task, what it adds to the counts of things that wait."""
    withdrawn: dict[str, str] = field(default_factory=dict)
    """What was bet on a row that an edit has since made ambiguous, in case it comes back."""
    is_new: bool = False
    """Whether the store has nothing of it."""


_STATE, _ITEM = TypeAdapter(State), TypeAdapter(_Item)


def state_in(store: Store) -> State:
    return _STATE.validate_json(saved) if (saved := store.state("audit")) else State()


class LiveAudit:
    def __init__(
        self,
        store: Store,
        tasks: Mapping[str, Task],
        settings: AuditSettings,
        now: float,
        counted: Collection[str] = (),
    ) -> None:
        self.store, self.settings = store, settings
        self._tasks = tasks
        self._vocabularies = [Vocabulary.of(task, counted) for task in tasks.values()]
        self.state = state_in(store)
        self.changed = True
        """Since the last report."""
        self.urgent = False
        """Whether alerts or deletions wait for the next commit."""
        self._erase = False
        self._texts: FIFOCache[tuple[str, str, str | None], bool] = FIFOCache(_RECENT_TEXTS)
        self._halves: dict[str, tuple[float, _Item]] = {}
        """Within one `apply`, the new ids that lack a prediction or facts, so that each is saved only once."""
        known = self.state.tasks
        if any(each.name in known and known[each.name].meaning != _meaning(each) for each in self._vocabularies):
            log.warning("rebuilding", cause="a task's labels or adjustment have changed")
            self.clear(now)
        else:
            self._load(now)

    def clear(self, now: float) -> None:
        """Starts again from the beginning of the topics."""
        self.store.clear()
        self.state = State(delivered=self.state.delivered)
        self._texts.clear()
        self._load(now)

    def apply(self, events: Iterable[Event], now: float, oldest: float = 0.0) -> None:
        """A label from before `oldest` is not read: a request to forget it may have left the topic already."""
        for record in events:
            self.state.last_read[record.partition] = record.offset, record.at
            # A time in the future would keep the figures from ever going stale.
            event = record if 0 < record.at <= now else record._replace(at=now)
            try:
                message = _read(event, self._tasks if self.settings.infer_groups else None)
                if isinstance(message, Decided):
                    self._verdict(message, event.at)
                elif isinstance(message, Forget):
                    self.forget(message.id, now)
                elif message and event.at < oldest:
                    self._note("labels_too_old")
                elif message:
                    self._label(message, event)
            except BadInput as error:
                self._note("unreadable")
                log.warning("unreadable", partition=event.partition, offset=event.offset, field=_field(error))
        for item, half in list(self._halves.items()):
            self._save(item, *half)
        for window in self.windows.values():
            window.flush(now)
            window.slide(now)
        self._take_alerts()

    def forget(self, item: str, now: float) -> None:
        if self.store.is_forgotten(item):
            return
        _, own = self._item(item)
        numbers = [verdict.number for verdict in own.history.verdicts]
        numbers += [fact.number for fact in own.history.facts if fact.name == "incumbent"]
        rows = self.store.rows_of(item)
        groups = {name for row in rows for name in group_names(row)}
        groups |= {name for fact in own.history.facts for name in fact.value}
        self._halves.pop(item, None)
        self._settle(item, _Item(left=own.left), rows)
        for window in self.windows.values():
            window.flush(now)
            window.reporter.alarms.forget(item, numbers, groups)
            window.state.memory.timeline.keep_only(window.reporter.tally.attributes)
        for alert in (self.state.inherited or {}).values():
            alert.examples = [each for each in alert.examples if each != item]
        self.store.forget(item)
        self._note("forgotten")
        self.urgent = self._erase = True

    def tick(self, now: float, read_to: float) -> bool:
        """`read_to` is the time up to which every topic has been read. True if more is due to expire."""
        expired = self.store.items_before(read_to - self.settings.expiry.total_seconds(), _EXPIRE_AT_ONCE)
        for item, body in expired:
            self._expire(item, body, read_to)
        for window in self.windows.values():
            self.changed |= window.slide(now)
            window.check_stale(read_to)
        self._take_alerts()
        if (inherited := self.state.inherited) is not None:
            self.state.inherited = None
            self._reconcile(inherited, now)
        return len(expired) == _EXPIRE_AT_ONCE

    def inherit(self, published: Iterable[Alert]) -> None:
        """Holds alerts back until the first `tick`, so that a rebuild announces only what has changed."""
        if latest := {alert.key: alert for alert in published}:
            firing = [alert for alert in latest.values() if alert.state == "firing"]
            self.state.inherited = {alert.key: alert.model_copy(update={"examples": []}) for alert in firing}

    def has_missed(self, published: Sequence[Alert]) -> bool:
        """Whether the topic has gone on to alerts that this store never made, as when the store is from a backup."""
        unsent = {alert.alert_id for _, alert in self.store.alerts_after(self.state.delivered.get(TOPIC, 0))}
        known, sent = ({alert.alert_id for alert in alerts} for alerts in (self.store.history(), published))
        return bool(published) and published[-1].alert_id not in known and unsent <= sent

    def firing(self) -> list[Alert]:
        if self.state.inherited is not None:
            return list(self.state.inherited.values())
        return [alert for window in self.windows.values() for alert in window.state.memory.alarms.firing.values()]

    def reports(self, now: float) -> list[Report]:
        self.changed = False
        return [window.report(now, self.state.counts) for window in self.windows.values()]

    def commit(self) -> None:
        self.store.drop_alerts(min(self.state.delivered.values(), default=0))
        self._erase = not self.store.commit({"audit": _STATE.dump_json(self.state)}, self._erase)
        self.urgent = False

    def _load(self, now: float) -> None:
        names = [vocabulary.name for vocabulary in self._vocabularies]
        window = repr((self.settings.window, self.settings.sample_only, sorted(names)))
        if self.state.window != window:
            self.state.window = window
            self.store.show_all(names, self.settings.sample_only)
        self.windows: dict[str, Window] = {}
        for vocabulary in self._vocabularies:
            own = self.state.tasks.setdefault(vocabulary.name, TaskState(meaning=_meaning(vocabulary)))
            self.windows[vocabulary.name] = Window(self.store, vocabulary, self.settings, own)
            self.windows[vocabulary.name].load(now)
        self._take_alerts()

    def _verdict(self, verdict: Decided, at: float) -> None:
        if not (window := self.windows.get(verdict.task or self._vocabularies[0].name)):
            return self._note("other_task")
        if verdict.status == "decided" and not verdict.prediction:
            raise BadInput("prediction: a decided verdict needs one")
        judged = judged_from(verdict, window.vocabulary, self.state.number + 1, at)
        touched, own = self._item(verdict.id)
        if (own.is_new and self.store.is_forgotten(verdict.id)) or not own.history.add_verdict(judged):
            return None
        self.state.number += 1
        copy = judged.task, judged.text, judged.outcome.prediction
        if not verdict.replaces and not (judged.text and copy in self._texts):
            self._texts[copy] = True
            row = JoinedRow(judged.outcome, votes=first_votes(verdict, window.vocabulary))
            window.verdicts.append((row, verdict.id, window.state.position, judged.number, judged.decided, at))
        return self._keep(verdict.id, max(touched, at), own)

    def _label(self, label: Label, event: Event) -> None:
        # A shadow may call its own version of the task by another name.
        named = label.task if label.task in self.windows or event.kind != "followed labels" else None
        if named and named not in self.windows:
            return self._note("other_task")
        if event.kind == "items":
            named = named or self._vocabularies[0].name
        self.state.number += label.incumbent is not None
        facts: list[Fact] = []
        refusal = None
        for vocabulary in self._vocabularies:
            if named in (None, vocabulary.name):
                try:
                    facts += facts_from(label, vocabulary, self.state.number, event.at)
                except BadInput as error:
                    refusal = error
        if refusal and not facts:
            raise BadInput(f"label: {refusal}")
        touched, own = self._item(label.id)
        if not facts or (own.is_new and self.store.is_forgotten(label.id)):
            return None
        own.history.add_facts(facts)
        if named:
            own.history.claim(named)
        return self._keep(label.id, max(touched, event.at), own)

    def _item(self, item: str) -> tuple[float, _Item]:
        if half := self._halves.get(item):
            return half
        found = self.store.item(item)
        return (found[0], _ITEM.validate_json(found[1])) if found else (0.0, _Item(is_new=True))

    def _keep(self, item: str, touched: float, own: _Item) -> None:
        if not own.is_new or own.history.can_match:
            self._save(item, touched, own)
        else:
            self._halves[item] = touched, own

    def _save(self, item: str, touched: float, own: _Item) -> None:
        self._halves.pop(item, None)
        self._settle(item, own, [] if own.is_new else self.store.rows_of(item))
        stored = {"dossier": own.history, "left": own.left, "withdrawn": own.withdrawn}
        self.store.put_item(item, touched, orjson.dumps(stored, default=tuple))

    def _settle(self, item: str, own: _Item, rows: list[StoredRow]) -> None:
        """Brings an id's rows and counts in line with its history."""
        self.changed = True
        history, before, own.left = own.history, own.left, {}
        stored = {(row.task, row.text): row for row in rows}
        # Until a verdict or a label says whose id this is, it is the first task's that its labels fit.
        tasks = history.tasks or [name for name in self.windows if any(f.task == name for f in history.facts)][:1]
        for name, window in self.windows.items():
            window.state.counts.subtract(before.get(name))
            if name in tasks:
                matches, counts = history.match(window.vocabulary)
                for text, match in matches.items():
                    old = stored.pop((name, text), None)
                    window.put(item, text, match, old, old.spent if old else own.withdrawn.pop(f"{name} {text}", ""))
                own.left[name] = dict(counts)
                window.state.counts.update(counts)
        for old in stored.values():
            if old.task in self.windows:
                self.windows[old.task].remove(old)
                own.withdrawn[f"{old.task} {old.text}"] = old.spent

    def _expire(self, item: str, body: bytes, now: float) -> None:
        rows = self.store.rows_of(item)
        if any(row.shown and row.labelled for row in rows):
            # It is still in the figures, so a correction or a request to forget must find it.
            self.store.put_item(item, now, body)
            return
        left = orjson.loads(body)["left"]
        self._settle(item, _Item(left=left), rows)
        for name in left.keys() & self.windows.keys():
            for cause, count in left[name].items():
                self.windows[name].state.counts[_EXPIRED.get(cause, cause)] += count
            self.windows[name].flush(now)
        self.store.drop_item(item)

    def _note(self, cause: str) -> None:
        self.state.counts[cause] = self.state.counts.get(cause, 0) + 1
        self.changed = True

    def _take_alerts(self) -> None:
        for window in self.windows.values():
            for alert in window.reporter.take_alerts():
                if self.state.inherited is None:
                    self._announce(alert)

    def _reconcile(self, inherited: dict[str, Alert], now: float) -> None:
        for alert in self.firing():
            if not inherited.pop(alert.key, None):
                self._announce(alert)
        for alert in inherited.values():
            ended: dict[str, Any] = {
                "state": "resolved",
                "at": moment(now),
                "summary": "The auditor read everything anew, and did not find this again.",
                "certainty": "",
                "next_step": "",
            }
            self._announce(alert.model_copy(update=ended | {"alert_id": text_hash(f"{alert.alert_id} resolved")}))

    def _announce(self, alert: Alert) -> None:
        self.store.add_alert(alert)
        self.changed = self.urgent = True


def _meaning(vocabulary: Vocabulary) -> str:
    labels = sorted(vocabulary.task.labels) if vocabulary.task else []
    values = sorted(vocabulary.variable.values) if vocabulary.variable else []
    return repr((labels, vocabulary.positive, vocabulary.stratified, values))


def _field(error: BadInput) -> str:
    """Where the fault is, without the names of attributes or anything else that the record chose."""
    first = str(error).partition(":")[0].partition(".")[0]
    return first if first in Item.model_fields or first in Decided.model_fields or first == "labelled_at" else "record"


def _read(event: Event, infer: Mapping[str, Task] | None) -> Decided | Label | Forget | None:
    """`infer` holds the tasks by whose cues groups are inferred, if they are."""
    if not event.value:
        return None
    if event.kind == "verdicts":
        try:
            return Decided.model_validate_json(event.value)
        except ValidationError as error:
            raise BadInput(describe(error)) from None
    if event.kind != "items":
        label = read_record(Label, event.value)
        return None if isinstance(label, Label) and label.inferred and not infer else label
    if not may_hold(event.value, b"incumbent", b"forget"):
        return None
    if isinstance(item := read_record(Item, event.value), Forget):
        return item
    told = item.for_auditor(moment(event.at)) if item.incumbent else None
    # With an incumbent no stage need run, so none may have inferred the groups.
    if not (told and infer):
        return told
    return with_inferred_groups(told, item.id, item.text, infer.get(item.task or next(iter(infer))))
