"""Times, numbers, addresses and metadata as a page shows them."""

import json
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import Any
from urllib.parse import urlencode

from ooc_stream.reports.words import counted, duration, share, when
from ooc_stream.text import printable

_METADATA_ROWS = 40
_METADATA_CHARS = 1000


def link(path: str, **query: object) -> str:
    given = urlencode({name: value for name, value in query.items() if value is not None})
    return f"{path}?{given}" if given else path


def day(seconds: float) -> str:
    moment = datetime.fromtimestamp(seconds, UTC)
    return f"{moment.day} {moment:%B %Y}"


def minute(seconds: float) -> str:
    return when(datetime.fromtimestamp(seconds, UTC))


def spread(scores: list[float]) -> str:
    return (
        "\u2013".join(dict.fromkeys(f"{100 * score:.0f}" for score in (min(scores), max(scores)))) + "%"
        if scores
        else ""
    )


def words(name: str) -> str:
    """A category's or a task's name, such as `identity_hate`."""
    return printable(name).replace("_", " ")


def metadata_rows(metadata: Any) -> list[tuple[str, str]]:
    rows = list(islice(_flat(metadata, ""), _METADATA_ROWS + 1))
    shown = [(name[:100], value[:_METADATA_CHARS] + "…" * (len(value) > _METADATA_CHARS)) for name, value in rows]
    return shown[:_METADATA_ROWS] + [("…", "More fields are left out.")] * (len(rows) > _METADATA_ROWS)


def _flat(value: Any, name: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _flat(inner, f"{name} {words(key)}".strip())
    elif value is not None:
        yield name or "metadata", value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


_FILTERS = day, minute, duration, counted, share, spread, words, metadata_rows, printable
FILTERS: dict[str, Callable[..., Any]] = {each.__name__: each for each in _FILTERS} | {"number": "{:,}".format}
