"""Gets a request's verdicts from the pipeline, within its time and the room that there is.

Large batches have room of their own and enter the pipeline a few texts at a time, so they shut out no short request.
"""

import asyncio
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from secrets import token_hex

from ooc_stream import mentions, metrics
from ooc_stream.errors import ItemFailed, SetupError
from ooc_stream.logs import get_logger
from ooc_stream.messages import Item, Label, Trace
from ooc_stream.pipeline import Pipeline
from ooc_stream.predictors.classifier import kind_of
from ooc_stream.predictors.turns import Haste
from ooc_stream.web.api.admission import Admission
from ooc_stream.web.api.exchange import Allowance, Call, Judged, Refusal
from ooc_stream.web.api.watchdog import Watchdog

_CLASSIFIER_SECONDS = 0.65
"""Coral waits 800 ms, of which the network needs some."""
_LANGUAGE_MODEL_SECONDS = 30.0
_LONGEST_SECONDS = 120.0
_CHARS_IN_A_DEADLINE = 2000
_CHARS_FOR_A_TEXT = 100
"""What a text costs besides its length."""
_BULKY_CHARS = 1000
_AT_ONCE = 16
"""Of one request's texts."""
_QUIET_SECONDS = 60
_WARMING = ("Good morning to all of you. #goodmorning", "xqz muzlims")
"""The first needs the English lists and the dictionary. The second is in no language, so all lists are tried."""

log = get_logger()


class Judge:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, serve = pipeline, pipeline.settings.serve
        self.classifier = pipeline.settings.model_for("predict").classifier
        usual = _CLASSIFIER_SECONDS if self.classifier else _LANGUAGE_MODEL_SECONDS
        self.seconds = serve.deadline.total_seconds() if serve.deadline else usual
        self.longest = max(self.seconds, _LONGEST_SECONDS)
        main = next(iter(pipeline.recipes.values()))
        self.task, self.policy = main.task, main.policy
        self.categories = None if self.classifier else frozenset(self.task.categories or [self.task.positive])
        """What the predictor scores for the main task. A classifier shows that by its first answer."""
        self.watchdog = Watchdog(pipeline, self.seconds)
        self._usual = Admission(serve.max_in_flight, self.seconds)
        self._batches = Admission(serve.max_in_flight, self.longest)
        self._quiet_until = 0.0
        metrics.API_TEXTS.labels("inside").set_function(lambda: self._usual.inside + self._batches.inside)
        metrics.API_TEXTS.labels("limit").set_function(lambda: int(self._usual.limit))

    async def warm_up(self) -> None:
        """Loads the tasks' word lists and tries a local classifier, or the first requests would be late."""
        for recipe in self._pipeline.recipes.values():
            for text in _WARMING:
                recipe.editor.read(text)
        if self.classifier and not kind_of(self.classifier).remote:
            # The example names a group, so it loads a calibration's encoder too; but a language model would charge.
            charged = self._pipeline.settings.model_for("abduct").name
            try:
                self._learn(await self._pipeline.trace("Good morning." if charged else self.task.example))
            except ItemFailed as error:
                raise SetupError(str(error)) from None

    @contextmanager
    def admitted(self, call: Call, lengths: Sequence[int], one_deadline: bool = False) -> Iterator[Allowance]:
        """Takes room and time for texts of these lengths, unless the call is part of a request that has them."""
        if call.allowance:
            yield call.allowance
            return
        now, count = time.monotonic(), len(lengths)
        bulky = sum(lengths) + count * _CHARS_FOR_A_TEXT > _BULKY_CHARS
        admission, client = self._batches if bulky and count > 1 else self._usual, (call.client, bulky)
        if self.watchdog.stuck:
            admission.relax()
        if not admission.has_room(client, count, now):
            raise Refusal(429, "rate_limit_exceeded", "The server has all the work that it can finish. Try again.")
        deadlines = 1 if one_deadline or self.watchdog.stuck else sum(1 + n // _CHARS_IN_A_DEADLINE for n in lengths)
        due = now + min(deadlines * self.seconds, self.longest)
        call.allowance = allowance = Allowance(due, bulky, asyncio.Semaphore(_AT_ONCE))
        doubt = asyncio.get_running_loop().call_later(self.seconds, self.watchdog.check) if deadlines > 1 else None
        ticket = admission.enter(client, count, now)
        try:
            yield allowance
        finally:
            call.allowance = None
            if doubt:
                doubt.cancel()
            if allowance.late:
                self._note_a_miss()
            # That one long text is late says nothing about the load.
            late = allowance.late and not (bulky and count == 1)
            admission.leave(ticket, allowance.in_time, late, time.monotonic())

    async def judge(self, call: Call, items: Sequence[Item], one_deadline: bool = False) -> list[Judged]:
        """All or none. If one fails or the client leaves, the others stop making calls."""
        if not items:
            return []
        with self.admitted(call, [len(item.text) for item in items], one_deadline) as allowance:
            if len(items) == 1:
                return [await self._judge(items[0], allowance)]
            working = [asyncio.create_task(self._judge(item, allowance)) for item in items]
            try:
                return await asyncio.gather(*working)
            finally:
                for each in working:
                    each.cancel()

    async def _judge(self, item: Item, allowance: Allowance) -> Judged:
        labels: list[Label] = []
        haste = Haste(allowance.due, len(item.text) + _CHARS_FOR_A_TEXT, allowance.bulky)
        async with allowance.window:
            try:
                trace = await self._pipeline.submit(item, haste=haste, labels=labels)
            except ItemFailed:
                self.watchdog.check()
                raise
        if trace.verdict.unprotected and self.watchdog.stuck:
            raise Refusal(502, "predictor_stuck", "The predictor has stopped answering. The server's log says more.")
        allowance.late |= trace.verdict.unprotected
        allowance.in_time += not trace.verdict.unprotected
        if item.task is None:
            self._learn(trace)
        return Judged(trace, labels)

    def _learn(self, trace: Trace) -> None:
        verdict = trace.verdict
        if self.classifier and (scores := verdict.baseline_categories or (not verdict.backup and verdict.categories)):
            self.categories = (self.categories or frozenset()).union(scores)

    def _note_a_miss(self) -> None:
        self.watchdog.check()
        if (now := time.monotonic()) >= self._quiet_until:
            self._quiet_until = now + _QUIET_SECONDS
            log.warning("deadline_missed", next="such texts wait for a person", see="ooc_api_verdicts_total")


def load_word_lists() -> None:
    """The lists that all tasks share."""
    for text in _WARMING:
        mentions.read(text)


def new_id(prefix: str) -> str:
    """The ledger takes two texts under one id for an edit, so no two requests may share one, on any replica."""
    return f"{prefix}-{token_hex(16)}"
