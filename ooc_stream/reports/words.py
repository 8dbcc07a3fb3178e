"""Numbers, times and names as every report writes them."""

from collections.abc import Sequence
from datetime import UTC, datetime
from zlib import crc32

_MAX_NAME_CHARS = 60
_LATEST = datetime(9000, 1, 1, tzinfo=UTC).timestamp()


def number(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def interval(bounds: tuple[float, float]) -> str:
    return f"{bounds[0]:.3f} to {bounds[1]:.3f}"


def percent(value: float | None) -> str:
    """For a table."""
    return "-" if value is None else f"{value:.1%}"


def share(value: float) -> str:
    """For a sentence. A little never shows as none, nor nearly all as all."""
    if 0 < value < 0.001 or 0.999 < value < 1:
        return "under 0.1%" if value < 0.5 else "over 99.9%"
    return f"{value:.1%}" if 0 < value < 0.01 or 0.99 < value < 1 else f"{value:.0%}"


def points(difference: float) -> str:
    """In percentage points."""
    return f"{round(100 * difference, 0 if difference >= 0.1 else 1):g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def duration(seconds: float) -> str:
    units = (("days", 86400), ("hours", 3600), ("minutes", 60))
    unit, size = next((each for each in units if seconds >= 2 * each[1]), ("seconds", 1))
    return f"{seconds / size:,.{0 if seconds >= 10 * size else 1}f} {unit}".replace(".0 ", " ")


def moment(since_1970: float) -> datetime | None:
    """None for 0, which stands for an unknown time, and for one that no calendar holds."""
    return datetime.fromtimestamp(since_1970, UTC) if 0 < since_1970 < _LATEST else None


def when(at: datetime | None, row: int = 0) -> str:
    return f"{at.day} {at:%b %Y, %H:%M} UTC" if at else f"row {row:,}"


def listed(names: Sequence[str], most: int | None = None) -> str:
    """As in "a, b and c", or "a, b and 5 more"."""
    *first, last = names if most is None or len(names) <= most + 1 else [*names[:most], f"{len(names) - most:,} more"]
    return f"{', '.join(first)} and {last}" if first else last


def quoted(name: str) -> str:
    return f"“{shortened(name)}”"


def shortened(name: str) -> str:
    """The middle goes. A mark made from the whole name stands in its place, so that two names never become one."""
    if len(name) <= _MAX_NAME_CHARS:
        return name
    mark = crc32(name.encode(errors="replace")) % 0x10000
    return f"{name[: _MAX_NAME_CHARS - 27]}…[{mark:04x}]…{name[-19:]}"
