"""What the worker loop needs from a bus."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple, Protocol

from ooc_stream.messages import DeadLetter, Forget, Origin, Stage, Trace
from ooc_stream.messages.fields import Message

INPUTS: dict[Stage, tuple[str, ...]] = {
    "s-proxy": ("replays", "items"),
    "abduct": ("rounds", "abduct"),
    "act": ("act",),
    "predict": ("predict",),
    "vote": ("vote",),
}
"""What each stage reads, the most urgent first."""

ORIGIN_HEADER = "ooc-origin"
KIND_HEADER = "ooc-kind"
ASKED_HEADER = "ooc-asked"
"""On the copies of a request to forget: when that was published, in milliseconds."""

Headers = Sequence[tuple[str, bytes]]
Payload = bytes | Message
"""Kafka carries JSON; the in-process bus passes the message itself."""
Ledgered = Trace | DeadLetter | Forget


class Record(NamedTuple):
    topic: str
    """Without the prefix."""
    partition: int
    offset: int
    time_ms: int
    value: Payload | None
    headers: Headers = ()


class Out(NamedTuple):
    topic: str
    key: str
    value: Payload | None
    headers: Headers = ()


class Final(NamedTuple):
    """The end of an item's way. On Kafka it passes through the ledger, which may find it a duplicate."""

    message: Ledgered
    headers: Headers = ()
    received_at: float = 0.0
    seen_at: float | None = None
    """Of a trace: the times in its envelope. A request to forget has the first, if it came through intake."""


Output = Out | Final
Handle = Callable[[Record], Awaitable[list[Output]]]


def entering_again(item_id: str, item: bytes, origin: Origin) -> Out:
    return Out("replays", item_id, item, [(ORIGIN_HEADER, origin.model_dump_json().encode())])


def asking(at: float) -> Headers:
    return [(ASKED_HEADER, b"%d" % round(at * 1000))]


def asked_at(headers: Headers) -> float | None:
    milliseconds = number_in(headers, ASKED_HEADER)
    return None if milliseconds is None else milliseconds / 1000


def number_in(headers: Headers, name: str) -> int | None:
    written = dict(headers).get(name) or b""
    return int(written) if written.isdigit() and len(written) < 16 else None


def to_ledger(item_id: str, kind: type[Ledgered], value: Payload, headers: Headers = ()) -> Out:
    """These go through vote, whose ledger knows what is kept about an id, and whether it was forgotten."""
    return Out("vote", item_id, value, [(KIND_HEADER, kind.__name__.encode()), *headers])


class Link(Protocol):
    """One stage's end of a bus."""

    async def fetch(self, limit: int) -> list[Record]:
        """Waits a while for records. Each is later given to `complete` or to `release`."""
        ...

    async def complete(self, record: Record, outputs: list[Output]) -> None:
        """Delivers the outputs, and only then counts the record as finished."""
        ...

    def release(self, record: Record) -> None:
        """Gives a record back unfinished, to be delivered again."""
        ...
