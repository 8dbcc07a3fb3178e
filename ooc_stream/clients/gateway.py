"""Stands between a stage and its model: paces the calls, counts them, and sorts failures by what happens next.

When a call fails again, a harmless request goes out with the same parameters. If that fails too, the endpoint is at
fault: the stage pauses until it passes, and no item is blamed. If it passes time after time while the call fails, the
item is at fault.
"""

import asyncio
import random
from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar
from typing import Generic, Literal

from ooc_stream import metrics
from ooc_stream.clients.budget import Budget
from ooc_stream.clients.failures import Failure, Hung, Throttled
from ooc_stream.clients.model import A, Q
from ooc_stream.errors import ItemFailed, SetupError
from ooc_stream.logs import get_logger
from ooc_stream.settings.model import ModelStage

on_spend: ContextVar[Callable[[int], None] | None] = ContextVar("on_spend", default=None)
"""Told 1 as a call starts and -1 if it fails, so that a worker can tell paid work from work that only waits."""

Retries = Literal["always", "once_it_has_worked", "at_once", "never"]
"""With the second, what looks like a wrong set-up is an error instead of a pause, until some call has passed.

With the third, a call is tried once more with no wait, and then its item fails. The stage never pauses.
"""

_PRIORITY: dict[ModelStage, int] = {"s-proxy": 0, "abduct": 1, "act": 2, "predict": 3}
_STRIKES = 6
_SINGLED_OUT = 5
_FIRST_BACKOFF, _LAST_BACKOFF = 0.05, 5.0

log = get_logger()


class Gateway(Generic[Q, A]):
    def __init__(
        self,
        name: str,
        stage: ModelStage,
        send: Callable[[Q], Awaitable[A]],
        budgets: Sequence[Budget],
        *,
        retries: Retries,
    ) -> None:
        self.name = name
        self._stage, self._budgets, self._retries = stage, budgets, retries
        self._send: Callable[[Q], Awaitable[A]] = send
        self._patient = retries == "always"
        self._probe: asyncio.Task[bool] | None = None
        self._tokens_per_guess = 1.0
        self._passed = 0
        self._paused = False
        self._calls = {name: metrics.CALLS.labels(stage, name) for name in ("ok", "throttled", "failed")}
        self._tokens = [metrics.TOKENS.labels(stage, kind) for kind in ("prompt", "completion")]
        self._cost = metrics.COST.labels(stage)

    async def complete(self, request: Q) -> A:
        failures = singled_out = 0
        while True:
            if self._paused:
                await self._others_pass(request)
            passed = self._passed
            try:
                return await self._attempt(request, speaks_for_all=singled_out < _SINGLED_OUT)
            except Throttled as throttled:
                if self._retries == "never":
                    raise SetupError("HTTP 429: the quota is used up for now; try again later") from None
                # Refused again and again while others get through, it is too large for the quota, or the like.
                singled_out += self._passed > passed or singled_out >= _SINGLED_OUT
                if singled_out > 4 * _SINGLED_OUT:
                    raise ItemFailed("HTTP 429, again and again while other calls passed") from None
                if singled_out > _SINGLED_OUT:
                    await self._others_pass(request)
                    await asyncio.sleep(throttled.retry_after or _LAST_BACKOFF)
            except Failure as failure:
                if self._retries == "never":
                    raise SetupError(str(failure)) from None
                failures += 1
                hung = isinstance(failure, Hung)
                if self._retries == "at_once":
                    if failures > 1 or hung:
                        log.error("model_failed", stage=self._stage, model=self.name, cause=failure.cause)
                        raise ItemFailed(str(failure)) from None
                    continue
                if (failures > 1 or hung) and not await self._others_pass(request):
                    failures = 0
                elif hung:
                    raise ItemFailed(f"{failure.cause} on this text, while other texts passed") from None
                elif failures > _STRIKES:
                    raise ItemFailed(f"{failure.cause}, {failures} times while other calls passed") from None
                await asyncio.sleep(_backoff(failures))

    async def _attempt(self, request: Q, speaks_for_all: bool = True) -> A:
        """One call within the budget. Raises `Throttled` or `Failure`. If it `speaks_for_all`, a 429 holds them too."""
        guess = request.tokens
        by_cap = self._budgets[-1].charges_caps
        reserved, used, accepted = guess if by_cap else guess * self._tokens_per_guess, 0.0, False
        held, spending = [], None
        try:
            for budget in self._budgets:
                await budget.reserve(_PRIORITY[self._stage], reserved)
                held.append(budget)
            if spending := on_spend.get():
                spending(1)
            reply = await self._send(request)
            accepted = self._patient = True
            self._passed += 1
            used = reply.prompt_tokens + reply.completion_tokens or reserved
        except Throttled as throttled:
            self._calls["throttled"].inc()
            if speaks_for_all:
                held[-1].throttled(throttled.retry_after)
            raise
        except Failure as failure:
            self._calls["failed"].inc()
            if failure.retry_after:
                held[-1].hold(failure.retry_after)
            raise
        finally:
            if spending and not accepted:
                spending(-1)
            charged = max(used, reserved) if by_cap and accepted else used
            for budget in held:
                budget.settle(charged - reserved, accepted)
        self._tokens_per_guess += 0.05 * (used / guess - self._tokens_per_guess)
        self._calls["ok"].inc(reply.calls)
        if reply.prompt_tokens or reply.completion_tokens:
            self._tokens[0].inc(reply.prompt_tokens)
            self._tokens[1].inc(reply.completion_tokens)
            self._cost.inc(reply.cost)
        return reply

    def close(self) -> None:
        if self._probe:
            self._probe.cancel()

    async def _others_pass(self, like: Q) -> bool:
        """Returns once the endpoint works: True if it never seemed not to."""
        if self._probe is None or self._probe.done():
            self._probe = asyncio.create_task(self._until_it_works(like.harmless()))
        return await asyncio.shield(self._probe)

    async def _until_it_works(self, harmless: Q) -> bool:
        on_spend.set(None)
        failures = 0
        try:
            while True:
                await asyncio.sleep(_backoff(failures + 1))
                try:
                    await self._attempt(harmless)
                except Throttled:
                    continue
                except Failure as failure:
                    failures += 1
                    if failure.fix and not self._patient:
                        if failures >= 4:
                            raise SetupError(f"{self._stage}: {failure}") from None
                    elif failures > 1 and not self._paused:
                        self._pause(True)
                        log.error("paused", stage=self._stage, model=self.name, cause=str(failure))
                    continue
                if self._paused:
                    log.info("resumed", stage=self._stage, model=self.name)
                return not failures
        finally:
            self._pause(False)

    def _pause(self, paused: bool) -> None:
        self._paused = paused
        metrics.PAUSED.labels(self._stage, "endpoint").set(paused)


def _backoff(failures: int) -> float:
    return min(_LAST_BACKOFF, _FIRST_BACKOFF * 2.0 ** min(failures, 10)) * random.uniform(0.5, 1)
