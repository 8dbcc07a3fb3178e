"""Reads a topic's record as the message that the record keeps of it."""

from datetime import UTC, datetime

from aiokafka import ConsumerRecord
from pydantic import BaseModel, ValidationError

from ooc_stream.errors import BadInput
from ooc_stream.kafka.state.forgetting import request_to_forget
from ooc_stream.messages import DeadLetter, Label, Trace, Verdict, decode, read_record, text_hash, validate
from ooc_stream.messages.audit import Alert, Decided, Report
from ooc_stream.messages.decision import Decision
from ooc_stream.messages.event import Event
from ooc_stream.messages.fields import MAX_NAME_CHARS
from ooc_stream.messages.place import in_milliseconds
from ooc_stream.records.outcomes import Sent
from ooc_stream.records.recording import Arrival, Recordable, Tombstone
from ooc_stream.runtime.bus import asked_at, number_in

HISTORY_TOPICS = ("items", "labels", "decisions", "events", "verdicts", "traces", "dead-letters")
"""Of the items only the requests to forget are kept, which must not wait behind a backlog at intake."""
TOPICS = (*HISTORY_TOPICS, "outcomes", "alerts", "audit")
AWAITED_HEADER = "ooc-awaited"
"""On an outcome: the lowest sequence number that a webhook had yet to accept. A restored record goes on from there."""

_KINDS: dict[str, type[Trace | DeadLetter | Decision | Alert | Report]] = {
    "traces": Trace,
    "dead-letters": DeadLetter,
    "decisions": Decision,
    "alerts": Alert,
    "audit": Report,
}


def arrival(name: str, record: ConsumerRecord, main_task: str, now: float) -> Arrival | None:
    """None for a record that holds nothing to keep. Raises `BadInput` for junk."""
    at = min(asked_at(record.headers) or in_milliseconds(record.timestamp or 0) / 1000 or now, now)
    try:
        message = _message(name, record, main_task, at)
    except ValidationError:
        raise BadInput("not a message of this topic") from None
    if message is None:
        return None
    _require_short_names(message.verdict if isinstance(message, Trace) else message)
    return Arrival(message, at)


def _message(name: str, record: ConsumerRecord, main_task: str, at: float) -> Recordable | None:
    if record.value is None:
        # Only forgetting deletes a trace. A key without an id is a filler's.
        item = (record.key or b"").decode(errors="replace").partition(":")[2]
        return Tombstone(id=item) if name == "traces" and item else None
    if name == "items":
        return request_to_forget(record.value)
    if name == "labels":
        return read_record(Label, record.value)
    if name == "events":
        event = validate(Event, decode(record.value))
        event.event_id = event.event_id or f"{record.partition} {record.offset} {record.timestamp}"
        return event
    if name == "outcomes":
        sent = Sent.model_validate_json(record.value)
        sent.first_awaited = number_in(record.headers, AWAITED_HEADER)
        return sent
    if name != "verdicts":
        return _KINDS[name].model_validate_json(record.value)
    try:
        return Verdict.model_validate_json(record.value)
    except ValidationError:
        # Another system's verdict need have no more than the auditor asks for.
        given = Decided.model_validate_json(record.value).model_dump(exclude_none=True, exclude_defaults=True)
        usual = {"task": main_task, "prediction": None, "text_hash": "", "task_version": ""}
        made = {"verdict_id": text_hash(f"{at} {given}")[:16], "decided_at": datetime.fromtimestamp(at, UTC)}
        return Verdict.model_validate(usual | made | given)


def _require_short_names(message: BaseModel) -> None:
    """PostgreSQL refuses a key of over 2,700 bytes, and would refuse it again at every try."""
    names = (vars(message).get(field) or "" for field in ("id", "task", "verdict_id", "alert_id", "key"))
    alerts = message.alerts if isinstance(message, Report) else [message] if isinstance(message, Alert) else []
    pairs = (alert.alert_id + item for alert in alerts for item in alert.examples)
    if any(len(key.encode()) > 10 * MAX_NAME_CHARS for key in ("".join(names), *pairs)):
        raise BadInput("its names are too long")
