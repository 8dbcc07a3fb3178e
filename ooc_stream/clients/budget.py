"""One budget of requests, tokens and open calls, for all the stages that use one model at one endpoint.

A schedule holds the time up to which a quota is spoken for. A call may start when that time is at most its `slack`
ahead, and then pushes it on by the share of the quota that the call uses. So calls start evenly. A caller with more
slack gets in sooner and keeps the others out, which gives later stages priority across processes.
"""

import asyncio
import heapq
import itertools
import math
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ooc_stream.logs import get_logger

if TYPE_CHECKING:
    from ooc_stream.clients.shared import SharedSchedule

_USE = 0.96
"""The share of a quota that we pace to. The rest absorbs jitter, since providers count by the second."""
_SLACK_STEP = 0.015
_CAPS_SECONDS = 600
_MAX_SLACK = 4 * _SLACK_STEP

log = get_logger()


class Limits(NamedTuple):
    requests_per_minute: float = math.inf
    tokens_per_minute: float = math.inf
    concurrency: float = math.inf


class Schedule:
    def __init__(self) -> None:
        self._requests = self._tokens = 0.0

    def take(self, now: float, costs: Sequence[float], slack: float) -> float:
        """Books seconds of the request and the token quota and returns 0, or returns how long to wait."""
        if (wait := max(self._requests, self._tokens) - slack - now) > 0:
            return wait
        self._requests, self._tokens = max(self._requests, now) + costs[0], max(self._tokens, now) + costs[1]
        return 0.0


class RateFinder:
    """Finds the rate that one process may call at from the 429s that it gets.

    After a 429 the rate is a little under the best that the server has lately accepted, so that stray 429s do not
    wear it down. It then climbs, slowly at first, and is lifted after a quiet minute.
    """

    _CUT, _HALF_LIFE, _QUIET, _WINDOW = 0.9, 10.0, 60.0, 10.0

    def __init__(self) -> None:
        self._since: float | None = None
        self._accepted = 0
        self._cut_due = False
        self._best = 0.0
        self._cut_at = float("-inf")

    def started(self, now: float) -> None:
        if self._since is None or now - self._since > self._WINDOW:
            self._since, self._accepted = now, 0
        self._accepted += 1

    def throttled(self) -> None:
        self._accepted -= 1
        self._cut_due = True

    def interval(self, now: float) -> float:
        """Seconds between calls. Ask once the server's wait is over, when a burst's 429s are all in."""
        if self._cut_due and self._since is not None:
            self._cut_due = False
            # A server that accepted nothing has said nothing about its rate.
            if self._accepted > 0:
                faded = self._best * 0.5 ** ((now - self._cut_at) / self._HALF_LIFE)
                self._best, self._cut_at = max(faded, self._accepted / max(1.0, now - self._since)), now
            self._since = None
        age = now - self._cut_at
        return 0.0 if age > self._QUIET else float(1 / (self._best * self._CUT * 2 ** ((age / 15) ** 2)))


class Budget:
    """Waiting calls start in order of priority (0 to 3, the highest first), then of arrival."""

    def __init__(
        self, limits: Limits, shared: "SharedSchedule | None" = None, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._configured = self._limits = limits
        self._shared, self._clock = shared, clock
        self._schedule, self._found_until = Schedule(), 0.0
        self._finder = RateFinder()
        self._waiting: list[tuple[int, int, float, asyncio.Future[None]]] = []
        self._arrivals = itertools.count()
        self._dispatcher: asyncio.Task[None] | None = None
        self._open = 0
        self._owed_tokens = 0.0
        self._held_until = 0.0
        self._hold_to_share = False
        self._throttled_at = self._caps_until = -math.inf
        self._throttles = 0
        """The waits in a row that no accepted call has followed. From the second, calls go one at a time."""

    async def reserve(self, priority: int, tokens: float) -> None:
        """Waits for this call's turn. Follow it with `settle`."""
        if not (self._waiting or self._shared) and self._has_room() and not self._wait(priority, tokens):
            return self._start(tokens)
        turn: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiting, (-priority, next(self._arrivals), tokens, turn))
        self._dispatch()
        try:
            return await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self.settle(-tokens)
            raise

    def settle(self, extra_tokens: float, accepted: bool = False) -> None:
        """Ends a call that used `extra_tokens` more than it reserved. The next calls make up the difference."""
        self._open -= 1
        self._owed_tokens = max(self._owed_tokens + extra_tokens, -self._limits.tokens_per_minute / 600)
        if accepted:
            self._throttles = 0
        self._dispatch()

    def throttled(self, retry_after: float | None) -> None:
        self._finder.throttled()
        if self._clock() >= self._held_until:
            self._throttles += 1
            if self._throttles == 1:
                self._suspect_caps(self._clock())
            if self._throttles == 2:
                log.warning("rate_limited", retry_after=retry_after)
        self.hold(min(30.0, 0.25 * 2 ** min(self._throttles, 8)) if retry_after is None else max(retry_after, 0.05))

    def hold(self, seconds: float) -> None:
        self._held_until = max(self._held_until, self._clock() + seconds)
        self._hold_to_share = True

    def advertised(self, requests_per_minute: float, tokens_per_minute: float) -> None:
        """The server's own word on the quota. It can lower the configured one, never raise it."""
        requests, tokens, concurrency = self._configured
        self._limits = Limits(min(requests, requests_per_minute), min(tokens, tokens_per_minute), concurrency)

    @property
    def charges_caps(self) -> bool:
        """Whether the server seems to charge a call for its token cap, as Azure does, and not for what it used."""
        return self._clock() < self._caps_until

    def _suspect_caps(self, now: float) -> None:
        """We pace to the token quota, and are still refused twice within a minute, with calls accepted between."""
        if now - self._throttled_at < 60 and self._limits.tokens_per_minute < math.inf:
            self._caps_until = now + _CAPS_SECONDS
        self._throttled_at = now

    def _has_room(self) -> bool:
        return self._open < (1 if self._throttles > 1 else self._limits.concurrency)

    def _costs(self, tokens: float) -> tuple[float, float]:
        requests, token_quota, _ = self._limits
        return 60 / (_USE * requests), 60 * max(0.0, tokens + self._owed_tokens) / (_USE * token_quota)

    def _wait(self, priority: int, tokens: float) -> float:
        """Books the call in this process's schedule and returns 0, or returns how long to wait."""
        now = self._clock()
        if now < self._held_until:
            return self._held_until - now
        if (wait := self._found_until - _SLACK_STEP - now) > 0:
            return wait
        return 0.0 if self._shared else self._schedule.take(now, self._costs(tokens), _slack(priority))

    def _start(self, tokens: float) -> None:
        now = self._clock()
        self._found_until = max(self._found_until, now) + self._finder.interval(now)
        self._finder.started(now)
        self._open += 1
        self._owed_tokens = min(0.0, tokens + self._owed_tokens)

    def _dispatch(self) -> None:
        if self._waiting and (self._dispatcher is None or self._dispatcher.done()):
            self._dispatcher = asyncio.create_task(self._serve())

    async def _serve(self) -> None:
        while self._waiting:
            if self._shared and self._hold_to_share:
                self._hold_to_share = False
                await self._shared.take((0.0, 0.0), 0.0, self._held_until - self._clock() + _MAX_SLACK)
            if not self._has_room():
                return
            rank, _, tokens, turn = waiter = heapq.heappop(self._waiting)
            if turn.done():
                continue
            wait = self._wait(-rank, tokens)
            if self._shared and not wait:
                wait = await self._shared.take(self._costs(tokens), _slack(-rank))
            if wait:
                heapq.heappush(self._waiting, waiter)
                await asyncio.sleep(min(max(wait, 0.001), 1.0))
            elif not turn.done():
                self._start(tokens)
                turn.set_result(None)

    def close(self) -> None:
        if self._dispatcher:
            self._dispatcher.cancel()


def _slack(priority: int) -> float:
    return _SLACK_STEP * (priority + 1)
