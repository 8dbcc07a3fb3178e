"""The standard wrappers that other tools put round a record: those that we open, and those that we can only name."""

import re
import zlib
from base64 import b64decode
from collections.abc import Callable
from operator import itemgetter
from typing import Any, NamedTuple

from ooc_stream.errors import BadInput

_AS_JSON = "publish JSON instead"
DELETION = "it tells of a deletion, and holds no item; leave deletions out, or send a request to forget"
_OWN_FIELDS = frozenset({"text", "label", "groups", "forget"})
_ESCAPED_LETTERS = (b"\\u004", b"\\u005", b"\\u006", b"\\u007")
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1f]")


class _Prefix(NamedTuple):
    name: str
    pattern: bytes
    """Ends where JSON may begin."""
    deflated: bool = False


_PREFIXES = (
    # Apicurio's id has eight bytes. Its fifth is zero, where JSON behind Confluent's four would have begun.
    _Prefix("Apicurio Registry's prefix", rb"\x00{6}.{3}(?=\s*\{)"),
    _Prefix("Schema Registry's prefix", rb"\x00.{4}"),
    _Prefix("Schema Registry's prefix", rb"\x01.{16}(?=\s*\{)"),
    _Prefix("AWS Glue Schema Registry's prefix", rb"\x03\x00.{16}"),
    _Prefix("AWS Glue Schema Registry's prefix", rb"\x03\x05.{16}", deflated=True),
    _Prefix("gzip", rb"(?=\x1f\x8b)", deflated=True),
)
_FORMATS = {
    rb"Obj\x01": "an Avro container file",
    rb"\xc3\x01": "Avro's single-object encoding",
    rb"\xac\xed": "a serialised Java object",
    rb"\x28\xb5\x2f\xfd": "compressed with Zstandard",
    rb"\x04\x22\x4d\x18": "compressed with LZ4",
    rb"\x82SNAPPY|\xff\x06\x00\x00sNaPpY": "compressed with Snappy",
    rb"\xff\xfe|\xfe\xff|\{\x00": "UTF-16, not UTF-8",
    rb"[\x80-\x8f\xde\xdf]": "MessagePack",
    rb"[\xa0-\xbf]|\xd9\xd9\xf7": "CBOR",
    rb"\s*<\?xml": "XML",
}


def without_prefix(record: bytes, limit: int) -> tuple[bytes, str | None]:
    """The JSON behind a binary prefix, with the prefix's name. Any other record is returned as it is."""
    for name, pattern, deflated in _PREFIXES:
        if match := re.match(pattern, record, re.DOTALL):
            body = _inflated(record[match.end() :], name, limit) if deflated else record[match.end() :]
            if not body.lstrip().startswith((b"{", b'"')):
                raise BadInput(f"behind {name} is not JSON but another format, such as Avro or Protobuf; {_AS_JSON}")
            return body, name
    return record, None


def other_format(record: bytes) -> BadInput | None:
    """Says what a record that is not JSON looks like."""
    for pattern, name in _FORMATS.items():
        if re.match(pattern, record):
            return BadInput(f"not JSON: it looks like {name}; {_AS_JSON}")
    if not record.lstrip().startswith((b"{", b"[")) and _CONTROL.search(record, 0, 1024):
        return BadInput(f"not JSON but a binary format, such as Avro or Protobuf; {_AS_JSON}")
    return None


def _inflated(body: bytes, name: str, limit: int) -> bytes:
    """Stops just past the limit, so that a small record cannot fill the memory."""
    try:
        return zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(body, limit + 1)
    except zlib.error:
        raise BadInput(f"the data behind {name} is damaged") from None


def _base64(value: Any) -> bytes:
    try:
        return b64decode(value)
    except (TypeError, ValueError):
        raise BadInput("its data is not base64") from None


def _event_data(event: dict[str, Any]) -> Any:
    return _base64(event["data_base64"]) if event.get("data_base64") else event.get("data")


def _row_after(event: dict[str, Any]) -> Any:
    if event.get("after") is None:
        raise BadInput(DELETION)
    return event["after"]


def _row(event: dict[str, Any]) -> Any:
    """Both Maxwell and Canal send the row that was deleted as `data`. Canal sends a list of rows."""
    if str(event["type"]).lower() == "delete":
        raise BadInput(DELETION)
    if isinstance(rows := event["data"], list) and len(rows) != 1:
        raise BadInput("it holds several rows or none; publish each item as a record of its own")
    return rows[0] if isinstance(rows, list) else rows


def _document(event: dict[str, Any]) -> Any:
    if event["operationType"] == "delete":
        raise BadInput(DELETION)
    if not event.get("fullDocument"):
        raise BadInput('it holds no document; set fullDocument to "updateLookup"')
    return event["fullDocument"]


def _published(push: dict[str, Any]) -> bytes:
    return _base64(push["message"].get("data") if isinstance(push["message"], dict) else None)


class _Wrapper(NamedTuple):
    name: str
    keys: set[str]
    content: Callable[[dict[str, Any]], Any]


_WRAPPERS = (
    _Wrapper("Kafka Connect's schema and payload", {"schema", "payload"}, itemgetter("payload")),
    _Wrapper("a CloudEvent", {"specversion"}, _event_data),
    _Wrapper("a Debezium change event", {"op", "after"}, _row_after),
    _Wrapper("a Debezium change event", {"op", "before"}, _row_after),
    _Wrapper("a Canal change event", {"database", "table", "type", "data", "isDdl"}, _row),
    _Wrapper("a Maxwell change event", {"database", "table", "type", "data"}, _row),
    _Wrapper("a MongoDB change event", {"operationType"}, _document),
    _Wrapper("an EventBridge event", {"detail-type", "detail"}, itemgetter("detail")),
    _Wrapper("an SNS notification", {"TopicArn", "Message"}, itemgetter("Message")),
    _Wrapper("a Pub/Sub push message", {"subscription", "message"}, _published),
)


def wrapper_of(value: Any) -> tuple[str, Callable[[Any], Any]] | None:
    """The name of the wrapper that decoded JSON is, and how to take out its content, which may be JSON again."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        return "a JSON string", str.encode
    if isinstance(value, dict) and not is_bare(value):
        return next(((each.name, each.content) for each in _WRAPPERS if each.keys <= value.keys()), None)
    return None


def is_bare(value: Any) -> bool:
    """Whether decoded JSON has a message's own fields at its top level, whatever else it has."""
    return isinstance(value, dict) and ("text" in value or any(name.strip().lower() in _OWN_FIELDS for name in value))


def may_hold(record: bytes, *words: bytes) -> bool:
    """False only if a record cannot hold any of these field names, which saves decoding most records."""
    if not record.startswith(b"{"):
        return True
    lower = record.lower()
    # A name may be written with escapes, or lie in base64 inside a CloudEvent or a Pub/Sub message.
    return any(word in lower for word in (*words, b"data_base64", b"subscription", *_ESCAPED_LETTERS))
