"""Puts rows through the pipeline's own stages. A row's label and groups never go in."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import TypeVar

from ooc_stream.errors import ItemFailed
from ooc_stream.messages import Envelope, Item, Origin, Place, Trace
from ooc_stream.method.recipe import Recipe
from ooc_stream.method.stages import admit, run_stage
from ooc_stream.method.vote import vote
from ooc_stream.predictors.predictor import Models
from ooc_stream.settings import Settings
from ooc_stream.study.rows import LabelledText

T = TypeVar("T")
R = TypeVar("R")

Progress = Callable[[str, int], AbstractContextManager[Callable[[], None]]]
"""Given what is being done and in how many steps, it lends a function to call after each."""


async def unprotected(item: Item, recipe: Recipe, models: Models) -> tuple[Trace, Envelope]:
    """The plain model's verdict. The task's S must be its label, so that the s-proxy stage is the plain prediction."""
    envelope = await run_stage("s-proxy", admit(item, recipe, Origin(place=Place(None, 0, 0, 0)), 0), recipe, models)
    envelope.contexts, envelope.branches = [], []
    trace = vote(envelope, recipe, 0)
    assert isinstance(trace, Trace)
    return trace, envelope


async def over_rows(
    work: Callable[[Item], Awaitable[R]], rows: Sequence[LabelledText], settings: Settings, done: Callable[[], None]
) -> list[R | ItemFailed]:
    """A row that would have been a dead letter gives its error."""

    async def one(row: LabelledText) -> R | ItemFailed:
        try:
            return await work(Item(id=row.id, text=row.text, parent=row.parent))
        except ItemFailed as error:
            return error
        finally:
            done()

    return await each(one, rows, settings.worker.max_in_flight)


async def each(work: Callable[[T], Awaitable[R]], inputs: Iterable[T], at_once: int) -> list[R]:
    """The results in order. The first error cancels the rest, and is raised as it is."""
    waiting, results = enumerate(inputs), {}

    async def serve() -> None:
        for number, one in waiting:
            results[number] = await work(one)

    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(at_once):
                group.create_task(serve())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return [results[number] for number in range(len(results))]
