"""Whose texts a local classifier scores next, when its callers have deadlines.

A run of the classifier cannot be interrupted, so a batch of long texts would take every short request past its
deadline. Bulky work therefore runs in short slices, and gets a third of the time while short requests wait.
"""

import asyncio
import time
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from math import inf
from typing import Any, NamedTuple, TypeVar

Text = TypeVar("Text")
Waiting = tuple[Text, "asyncio.Future[Any]"]

_SLICE_SECONDS = 0.025
_MOST_OWED_SECONDS = 0.1
_BULK_SHARE = 0.5
"""The seconds that bulky work earns for each second that short requests take."""


class Haste(NamedTuple):
    due: float
    """The caller's deadline, on the monotonic clock."""
    size: int
    """How much work the text is, in characters."""
    bulky: bool = False
    """Whether the text is long, or is one of many."""


haste: ContextVar[Haste | None] = ContextVar("haste", default=None)
"""Set while a text whose caller has a deadline is being judged."""

_UNHURRIED = Haste(inf, 1)


class Turns:
    """Call `note` for each text, and `ended` after the batches of each `divide` have run."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._hastes: dict[asyncio.Future[Any], Haste] = {}
        self._slice_size = self._owed = self._began = 0.0
        self._quickest = inf
        self._bulk_size = 0
        self._bulk_waits = False

    def note(self, turn: "asyncio.Future[Any]") -> None:
        if own := haste.get():
            self._hastes[turn] = own
            turn.add_done_callback(self._hastes.pop)

    def divide(
        self, waiting: list[Waiting[Text]], arrange: Callable[[list[Text]], Iterable[Iterable[int]]]
    ) -> tuple[list[list[Waiting[Text]]], list[Waiting[Text]]]:
        """The batches to run now, and the texts that wait on. Without deadlines, all run now."""

        def arranged(pairs: list[Waiting[Text]]) -> list[list[Waiting[Text]]]:
            return [[pairs[place] for place in places] for places in arrange([text for text, _ in pairs])]

        self._began, self._bulk_size, self._bulk_waits = self._clock(), 0, False
        if not self._hastes:
            return arranged(waiting), []
        bulk = [pair for pair in waiting if self._of(pair).bulky]
        short = [pair for pair in waiting if not self._of(pair).bulky]
        if bulk and (self._owed > 0 or not short):
            batches = arranged(self._slice(bulk))
        else:
            self._bulk_waits = bool(bulk)
            batches = [next(batch for batch in arranged(short) if any(pair is short[0] for pair in batch))]
        taken = {turn for batch in batches for _, turn in batch}
        return batches, [pair for pair in waiting if pair[1] not in taken]

    def ended(self) -> None:
        seconds = self._clock() - self._began
        self._quickest = min(self._quickest, seconds)
        if self._bulk_waits:
            self._owed = min(self._owed + _BULK_SHARE * seconds, _MOST_OWED_SECONDS)
        elif self._bulk_size:
            self._owed = max(self._owed - seconds, -_MOST_OWED_SECONDS)
            # Where a run costs much whatever its size, as on a GPU, a smaller slice would be no shorter.
            wanted = max(_SLICE_SECONDS, 1.5 * self._quickest)
            self._slice_size = self._bulk_size * (2 if seconds < wanted else wanted / seconds)

    def _slice(self, bulk: list[Waiting[Text]]) -> list[Waiting[Text]]:
        """Those that are due first, and at least one."""
        taken: list[Waiting[Text]] = []
        for pair in sorted(bulk, key=lambda pair: self._of(pair).due):
            if taken and self._bulk_size + self._of(pair).size > self._slice_size:
                break
            taken.append(pair)
            self._bulk_size += self._of(pair).size
        return taken

    def _of(self, pair: Waiting[Text]) -> Haste:
        return self._hastes.get(pair[1], _UNHURRIED)
