"""Puts rows through one strategy, with the pipeline's own stages. A row's label and groups never go in."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, TypeVar

from ooc_stream.errors import ItemFailed
from ooc_stream.messages import Action, Item, Origin, Place, Trace, Usage
from ooc_stream.method.recipe import Recipe, load_recipes
from ooc_stream.method.stages import admit, run_stage
from ooc_stream.pipeline import Pipeline
from ooc_stream.predictors.predictor import Models
from ooc_stream.settings import Settings
from ooc_stream.study.evaluation.strategies import AS_PUBLISHED, METHODS, Baseline, Wording
from ooc_stream.study.rows import LabelledText, changed, main_recipe

T = TypeVar("T")
R = TypeVar("R")

Progress = Callable[[str, int], AbstractContextManager[Callable[[], None]]]
"""Given what is being done and in how many steps, it lends a function to call after each."""


class StrategyAnswer(NamedTuple):
    prediction: str | None
    usage: Usage
    action: Action = "review"
    scores: Mapping[str, float] = {}
    flagged: Sequence[str] = ()
    """The categories for which the action is not `allow`."""
    trace: Trace | None = None
    failure: str | None = None
    """Why the row would have been a dead letter."""

    @property
    def unanswered(self) -> bool:
        """The model refused, was blocked or could not be read, so that there was nothing to vote on."""
        reason = self.trace and self.trace.verdict.reason
        return not (self.prediction or self.failure or reason in ("contested", "tie"))

    def counted(self, positive: str) -> str:
        """A review counts as a flag, so that sending hard rows to people cannot flatter a score."""
        return positive if self.action == "review" else self.prediction or positive


Run = dict[LabelledText, StrategyAnswer]


def _with_task(recipe: Recipe, **changes: object) -> Recipe:
    return recipe.changed(task=recipe.task.model_copy(update=changes))


async def run(
    strategy: str,
    rows: list[LabelledText],
    settings: Settings,
    models: Models,
    wording: Wording,
    done: Callable[[], None],
) -> Run:
    async def through(decide: Callable[[Item], Awaitable[StrategyAnswer]]) -> Run:
        async def one(row: LabelledText) -> StrategyAnswer:
            try:
                answer = await decide(Item(id=row.id, text=row.text, parent=row.parent))
            except ItemFailed as error:
                answer = StrategyAnswer(None, Usage(), failure=str(error))
            done()
            return answer

        return dict(zip(rows, await each(one, rows, settings.worker.max_in_flight), strict=True))

    if strategy in METHODS:
        settings = changed(settings, "method", **METHODS[strategy])
        if strategy != "calibrated":
            settings = changed(settings, "policy", calibration=None)
        recipes = load_recipes(settings)
        if strategy in AS_PUBLISHED:
            recipes = {name: _with_task(recipe, contested="vote") for name, recipe in recipes.items()}
        async with Pipeline(settings, models, recipes=recipes) as pipeline:

            async def protected(item: Item) -> StrategyAnswer:
                verdict = (trace := await pipeline.trace(item)).verdict
                decided = verdict.action or "review", verdict.categories, verdict.flagged_categories
                return StrategyAnswer(verdict.prediction, verdict.usage, *decided, trace)

            return await through(protected)

    # With S as the label, the s-proxy stage is the plain prediction.
    recipe = _with_task(main_recipe(settings), adjustment="label")
    baseline = Baseline(strategy, wording, models)

    async def plain(item: Item) -> StrategyAnswer:
        envelope = await run_stage(
            "s-proxy", admit(item, recipe, Origin(place=Place(None, 0, 0, 0)), 0), recipe, baseline
        )
        scores, policy = envelope.baseline_scores, recipe.policy
        action = policy.action(scores) if envelope.baseline else "review"
        return StrategyAnswer(envelope.baseline, envelope.usage, action, scores, policy.flagged(scores))

    return await through(plain)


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
