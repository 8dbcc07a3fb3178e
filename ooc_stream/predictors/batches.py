"""Runs a blocking function over the texts of many items at once, so that no one text can stop the others.

One batch runs at a time, and whatever arrives meanwhile makes up the next. A batch that fails is split until the text
at fault is alone. They run in a daemon thread, so one that hangs can be left behind, also at exit.
"""

import asyncio
import ctypes
import threading
import weakref
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, wait
from contextvars import copy_context
from functools import partial
from queue import SimpleQueue
from typing import Generic, TypeVar

from ooc_stream.clients.failures import Failure, Hung
from ooc_stream.logs import whereabouts
from ooc_stream.predictors.turns import Turns

Text = TypeVar("Text")
Result = TypeVar("Result")

_PARTING_SECONDS = 5


class SideThread:
    """Runs one piece of work at a time, as `asyncio.to_thread` does, but can be given up on."""

    def __init__(self) -> None:
        self._inbox: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._thread = threading.Thread(target=_work_off, args=[self._inbox], name="classifier", daemon=True)
        weakref.finalize(self, self._inbox.put, None).atexit = False

    async def run(self, work: Callable[[], Result], seconds: float | None = None) -> Result:
        """Raises `TimeoutError` after `seconds`, and is then of no more use."""
        outcome: Future[Result] = Future()
        outcome.set_running_or_notify_cancel()

        def run() -> None:
            try:
                outcome.set_result(work())
            except BaseException as error:
                outcome.set_exception(error)

        if self._thread.ident is None:
            self._thread.start()
        self._inbox.put(partial(copy_context().run, run))  # The context holds the level of the log.
        try:
            async with asyncio.timeout(seconds):
                return await asyncio.wrap_future(outcome)
        except TimeoutError:
            # Ends a loop in Python code, which would else take its share of the interpreter for good.
            if not outcome.done():
                thread = ctypes.c_ulong(self._thread.ident or 0)
                ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(SystemExit))
            raise
        except asyncio.CancelledError:
            # The process is ending, and a numerical library aborts one that exits in the middle of its work.
            wait([outcome], _PARTING_SECONDS)
            raise


def _work_off(inbox: SimpleQueue[Callable[[], None] | None]) -> None:
    while work := inbox.get():
        work()
        del work  # It would keep its owner, and so this thread, alive.


class Batches(Generic[Text, Result]):
    def __init__(
        self,
        function: Callable[[list[Text]], Sequence[Result]],
        name: str,
        seconds: float,
        fix: str,
        arrange: Callable[[list[Text]], Iterable[Iterable[int]]] = lambda texts: [range(len(texts))],
    ) -> None:
        """`function` gives one result for each text. `fix` is the advice for when it fails on every text.

        `arrange` divides the waiting texts into batches, by their places in the list.
        """
        self._function, self._name, self._seconds, self._fix, self._arrange = function, name, seconds, fix, arrange
        self._waiting: list[tuple[Text, asyncio.Future[Result | Failure]]] = []
        self._turns = Turns()
        self._runner: asyncio.Task[None] | None = None
        self._thread = SideThread()

    async def result(self, text: Text) -> Result:
        """Raises `Failure`."""
        turn: asyncio.Future[Result | Failure] = asyncio.get_running_loop().create_future()
        self._waiting.append((text, turn))
        self._turns.note(turn)
        if self._runner is None or self._runner.done():
            self._runner = asyncio.create_task(self._serve())
        if isinstance(result := await turn, Failure):
            raise result
        return result

    async def _serve(self) -> None:
        while waiting := [pair for pair in self._waiting if not pair[1].done()]:
            batches, self._waiting = self._turns.divide(waiting, self._arrange)
            for batch in batches:
                await self._settle(batch)
            self._turns.ended()
        self._waiting = []

    async def _settle(self, batch: list[tuple[Text, "asyncio.Future[Result | Failure]"]]) -> None:
        if not (batch := [(text, turn) for text, turn in batch if not turn.done()]):
            return
        outcome = await self._run([text for text, _ in batch])
        if isinstance(outcome, Failure) and len(batch) > 1:
            # Halving would wait out the time-out at each level.
            size = 1 if isinstance(outcome, Hung) else (len(batch) + 1) // 2
            for start in range(0, len(batch), size):
                await self._settle(batch[start : start + size])
            return
        for index, (_, turn) in enumerate(batch):
            if not turn.done():
                turn.set_result(outcome if isinstance(outcome, Failure) else outcome[index])

    async def _run(self, texts: list[Text]) -> Sequence[Result] | Failure:
        try:
            return await self._thread.run(partial(self._call, texts), self._seconds)
        except TimeoutError:
            self._thread = SideThread()
            cause = f"the classifier {self._name} gave no answer within {self._seconds:g} s"
            return Hung(cause, "if it is only slow, raise timeout under [stages.predict]")

    def _call(self, texts: list[Text]) -> Sequence[Result] | Failure:
        try:
            return self._function(texts)
        except Failure as failure:
            return failure
        except BaseException as error:  # `sys.exit` too
            return Failure(f"the classifier {self._name} raised {whereabouts(error)}", self._fix)
