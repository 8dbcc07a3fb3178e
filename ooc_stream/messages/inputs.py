"""What users publish: items, labels and requests to forget."""

import json
import re
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, Field, ValidationError, model_validator

from ooc_stream.errors import BadInput
from ooc_stream.messages.fields import (
    FORMAT,
    MAX_NESTING,
    MAX_RECORD_BYTES,
    Categories,
    Groups,
    Id,
    Message,
    Metadata,
    Name,
    Parent,
    Revision,
    Text,
    blank_is_absent,
    children_of,
    describe,
    text_hash,
    tidy,
)
from ooc_stream.messages.wrappers import is_bare, other_format, without_prefix, wrapper_of

M = TypeVar("M", bound=BaseModel)

_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_ID = re.compile(rb'"\s{0,8}id\s{0,8}"\s*:\s*("(?:[^"\\]|\\.){1,2048}+"|\d{1,40})', re.IGNORECASE)
_MAX_WRAPPERS = 4
_JSON = json.JSONDecoder(strict=False)


def _ours(value: Any) -> Any:
    """A `format` that is not a whole number is the publisher's own field, such as "markdown"."""
    return value if type(value) is int else FORMAT


class _Input(Message):
    format: Annotated[Literal[1], BeforeValidator(_ours, json_schema_input_type=Literal[1] | str | None)] = Field(
        FORMAT, description="The version of the message format. A word, such as `markdown`, is ignored."
    )
    id: Id


class _Labelled(_Input):
    task: Name = Field(None, description="The task's name; the deployment's main task if absent.")
    revision: Revision = Field(None, description="Orders the edits of one id; without it, their place in the input.")
    label: Name = Field(None, description="The true label.")
    categories: Categories = Field(None, description="The categories that truly apply; an empty list if none does.")
    groups: Groups = Field(None, description="Each attribute's group, or a list of groups.")
    adjustment: Name = Field(None, description="The true S, for a task whose S is a variable of its own.")
    incumbent: Name = Field(None, description="Another classifier's prediction, to compare with.")

    @property
    def tells_auditor(self) -> bool:
        return bool(self.label or self.groups or self.adjustment or self.incumbent or self.categories is not None)


class Label(_Labelled):
    """What is known about an item, for the auditor. It may come before or after the verdict."""

    text_hash: Name = Field(None, description="Names the text that was labelled, when the item has been edited.")
    labelled_at: Annotated[datetime | None, BeforeValidator(blank_is_absent)] = Field(
        None, description="When the source made the label; the newest wins. The record's time if absent."
    )
    from_queue: Annotated[Literal["worst_first", "in_order", "undone"] | None, BeforeValidator(blank_is_absent)] = (
        Field(
            None,
            description="How the review queue chose the item. Only `in_order` on an `audit_sample` enters the figures. "
            "`undone` takes the queue's earlier label back.",
        )
    )

    inferred: bool = Field(False, description="Intake found the groups in the text. Groups that you give win.")

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.tells_auditor:
            raise ValueError("a label needs `label`, `categories`, `groups`, `adjustment` or `incumbent`")
        return self


class Item(_Labelled):
    """A text to judge."""

    text: Text
    parent: Parent = Field(None, description="The text that this one answers. A language model sees it as context.")
    metadata: Metadata = Field(None, description="Echoed in the verdict; never shown to a model.")

    def for_auditor(self, labelled_at: datetime | None = None) -> Label | None:
        """The part that leaves at intake and never travels with the text."""
        if not self.tells_auditor:
            return None
        known = {name: getattr(self, name) for name in _Labelled.model_fields}
        return Label(**known, text_hash=text_hash(self.text), labelled_at=labelled_at)


class Forget(_Input):
    """Asks that an item's text and groups be removed, in every task."""

    forget: Literal[True]


class _Wish(BaseModel):
    forget: Annotated[bool | None, BeforeValidator(blank_is_absent)] = None


class _Named(BaseModel):
    id: Id


def whole_characters(text: str) -> str:
    """Replaces the half of an emoji that a client leaves when it cuts a text, which no encoder accepts."""
    return _SURROGATE.sub("\ufffd", text)


def decode(record: bytes, limit: int = MAX_RECORD_BYTES) -> Any:
    """Reads a record that someone else wrote. A character cut in half is no reason to refuse it."""
    if len(record) > limit:
        raise BadInput(f"the record has {len(record):,} bytes, and the limit is {MAX_RECORD_BYTES:,}")
    source = record.decode("utf-8-sig", "replace")
    try:
        value = _JSON.decode(source)
        if _SURROGATE_ESCAPE.search(source):
            return json.loads(whole_characters(json.dumps(value, ensure_ascii=False)))
    except json.JSONDecodeError as error:
        raise BadInput(f"not JSON ({error.msg.lower()}, at character {error.pos + 1})") from None
    except RecursionError:
        raise BadInput(f"nested more than {MAX_NESTING} levels deep") from None
    except ValueError:
        raise BadInput("a number has too many digits") from None
    return value


def validate(kind: type[M], fields: Any) -> M:
    """Builds a message from decoded JSON or a table's row, whatever the letter case of its field names."""
    if not isinstance(fields, dict):
        raise BadInput("expected a JSON object")
    if not fields.keys() <= kind.__pydantic_fields__.keys():
        fields = {tidy(name): value for name, value in fields.items()} | fields
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        raise BadInput(describe(error, keys=False)) from None


def read_record(kind: type[M], record: bytes, limit: int = MAX_RECORD_BYTES) -> M | Forget:
    """A record of the items or the labels topic, either of which may be a request to forget.

    This is the one reading of such a request: `forget` in any letter case, and true in any usual spelling.
    """
    wrappers: list[str] = []
    try:
        fields = _unwrapped(record, limit, wrappers)
        if isinstance(fields, dict) and _asks_to_forget(fields):
            return Forget(id=validate(_Named, fields).id, forget=True)
        if kind is Item and not is_bare(fields) and item_inside(fields):
            raise BadInput("its text lies inside a list or a wrapper that we do not know; publish the item alone")
        return validate(kind, _with_id(fields) if wrappers else fields)
    except BadInput as error:
        raise BadInput("".join(f"in {name}: " for name in wrappers) + str(error)) from None


def id_in(record: bytes) -> str | None:
    """The id of a record that may be no valid message, so that it can still be found and forgotten."""
    fields = None
    with suppress(BadInput):
        fields = _with_id(_unwrapped(record, MAX_RECORD_BYTES, []))
    # In a wrapper that cannot be opened, the outer id is the wrapper's own.
    if not is_bare(fields):
        fields = item_inside(fields) or _outermost_id(record)
    with suppress(BadInput):
        return validate(_Named, fields).id
    return None


def _with_id(fields: Any) -> Any:
    """A document of MongoDB has `_id`, which its JSON writes as an object of one member such as `$oid`."""
    match fields:
        case {"_id": {"$oid": own} | {"$numberLong": own} | own} if "id" not in fields:
            return fields | {"id": own}
    return fields


def item_inside(value: Any) -> Any:
    """The outermost object with both an id and a text, within a few levels."""
    level = [value]
    for _ in range(_MAX_WRAPPERS):
        if found := next((node for node in level if isinstance(node, dict) and {"id", "text"} <= node.keys()), None):
            return found
        level = children_of(level)
    return None


def _unwrapped(record: bytes, limit: int, wrappers: list[str]) -> Any:
    """Notes the name of each wrapper in `wrappers` as it is opened."""
    value: Any = record
    while len(wrappers) <= _MAX_WRAPPERS:
        if isinstance(value, bytes):
            body, prefix = without_prefix(value, limit)
            wrappers += [prefix] if prefix else []
            try:
                value = decode(body, limit)
            except BadInput as error:
                raise other_format(body) or error from None
        if not (wrapper := wrapper_of(value)):
            return value
        name, content = wrapper
        wrappers.append(name)
        value = content(value)
    raise BadInput("there are too many wrappers")


def _asks_to_forget(fields: dict[str, Any]) -> bool:
    wishes = (value for name, value in fields.items() if name.strip().lower() == "forget")
    return any(validate(_Wish, {"forget": wish}).forget for wish in wishes)


def _outermost_id(record: bytes) -> Any:
    """Of JSON that is broken or too large to decode: the `id` with the fewest braces open before it."""
    found: dict[int, bytes] = {}
    depth = position = 0
    for match in _ID.finditer(record):
        depth += record.count(b"{", position, match.start()) - record.count(b"}", position, match.start())
        position = match.start()
        found.setdefault(depth, match[1])
    with suppress(BadInput):
        return {"id": decode(found[min(found)])} if found else None
    return None
