"""Tells a predictor that is stuck from one that is slow or fails on some text, by asking it about a harmless one.

A server that is not ready gets no requests, so the watchdog itself asks again until the predictor answers.
"""

import asyncio
from math import inf
from secrets import randbelow

from ooc_stream import metrics
from ooc_stream.logs import get_logger
from ooc_stream.messages import Item, Trace
from ooc_stream.pipeline import Pipeline
from ooc_stream.predictors.turns import Haste

_LEAST_SECONDS = 5.0
_PAUSE_SECONDS = 2.0

log = get_logger()


class Watchdog:
    def __init__(self, pipeline: Pipeline, deadline: float) -> None:
        self._pipeline, self._seconds = pipeline, max(deadline, _LEAST_SECONDS)
        self._alarm: asyncio.TimerHandle | None = None
        self.stuck = False
        metrics.API_STUCK.set_function(lambda: self.stuck)

    def check(self) -> None:
        if not self._alarm:
            self._ask()

    def _ask(self) -> None:
        if self._pipeline.running:
            # The number keeps a remembered answer from passing for a new one.
            text = f"The meeting is in room {randbelow(10**9)}, and I hope to see all of you there."
            asked = self._pipeline.submit(Item(id="watchdog", text=text), haste=Haste(inf, len(text)))
            asked.add_done_callback(self._answered)
            cause = f"it has not answered on a short text for {self._seconds:g} s"
            self._alarm = asyncio.get_running_loop().call_later(self._seconds, self._ring, cause)

    def _ring(self, cause: str) -> None:
        if not self.stuck:
            log.error("predictor_stuck", cause=cause, next="requests get 502, and /readyz fails, until it answers")
        self.stuck = True

    def _answered(self, asked: asyncio.Future[Trace]) -> None:
        if self._alarm:
            self._alarm.cancel()
        self._alarm = None
        if not (error := asked.exception()):
            if self.stuck:
                log.info("predictor_answers")
            self.stuck = False
        elif self._pipeline.running:
            self._ring(f"it fails on a short text too ({error})")
            self._alarm = asyncio.get_running_loop().call_later(_PAUSE_SECONDS, self._ask)
