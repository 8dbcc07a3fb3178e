"""Puts rows through one strategy."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import NamedTuple, Self

from ooc_stream.audit.join.history import outcome_of
from ooc_stream.audit.vocabulary import Vocabulary
from ooc_stream.errors import ItemFailed
from ooc_stream.messages import Action, Item, Trace, Usage
from ooc_stream.method.recipe import Recipe, load_recipes
from ooc_stream.pipeline import Pipeline
from ooc_stream.predictors.predictor import Models
from ooc_stream.settings import Settings
from ooc_stream.study.evaluation.strategies import AS_PUBLISHED, METHODS, Baseline, Wording
from ooc_stream.study.rows import LabelledText, changed, main_recipe
from ooc_stream.study.running import over_rows, unprotected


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
    counted: str | None = None
    """The prediction as the audit counts it: positive for a review that the method chose, and None after a failure."""

    @classmethod
    def of(cls, found: Trace | ItemFailed, vocabulary: Vocabulary) -> Self:
        if isinstance(found, ItemFailed):
            return cls(None, Usage(), failure=str(found))
        verdict = found.verdict
        decided = verdict.action or "review", verdict.categories, verdict.flagged_categories
        return cls(verdict.prediction, verdict.usage, *decided, found, None, outcome_of(verdict, vocabulary).prediction)

    @property
    def unanswered(self) -> bool:
        """The model refused, was blocked or could not be read, so that there was nothing to vote on."""
        return not (self.counted or self.failure)


Run = dict[LabelledText, StrategyAnswer]


def _alone(recipe: Recipe, **changes: object) -> Recipe:
    """With those changes to the task, and without the built-in model's help, which the paper's strategies lack."""
    return recipe.changed(backup=None, task=recipe.task.model_copy(update=changes))


async def run(
    strategy: str,
    rows: list[LabelledText],
    settings: Settings,
    models: Models,
    wording: Wording,
    done: Callable[[], None],
) -> Run:
    main = main_recipe(settings)
    vocabulary = Vocabulary.of(main.task)

    async def through(decide: Callable[[Item], Awaitable[Trace]]) -> Run:
        found = await over_rows(decide, rows, settings, done)
        return {row: StrategyAnswer.of(each, vocabulary) for row, each in zip(rows, found, strict=True)}

    if strategy in METHODS:
        settings = changed(settings, "method", **METHODS[strategy])
        if strategy != "calibrated":
            settings = changed(settings, "policy", calibration=None)
        recipes = load_recipes(settings)
        if strategy in AS_PUBLISHED:
            recipes = {name: _alone(recipe, contested="vote") for name, recipe in recipes.items()}
        async with Pipeline(settings, models, recipes=recipes) as pipeline:
            return await through(pipeline.trace)

    recipe, baseline = _alone(main, adjustment="label"), Baseline(strategy, wording, models)

    async def plain(item: Item) -> Trace:
        return (await unprotected(item, recipe, baseline))[0]

    return await through(plain)
