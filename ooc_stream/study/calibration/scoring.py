"""Scores rows as a deployment would, and pays for no text twice."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

import numpy as np

from ooc_stream.clients.model import Question
from ooc_stream.errors import ItemFailed, SetupError
from ooc_stream.messages import Item, Trace, Verdict
from ooc_stream.method.calibrated import Masker, fitted_for, mask_for
from ooc_stream.method.calls import Calls, require_model
from ooc_stream.method.recipe import load_recipes
from ooc_stream.pipeline import Pipeline
from ooc_stream.policy.actions import require_categories
from ooc_stream.policy.rule import Rule
from ooc_stream.predictors.classifier import kind_of
from ooc_stream.predictors.predictor import Models
from ooc_stream.predictors.prompted import Prompted
from ooc_stream.settings import Settings
from ooc_stream.settings.policy import Thresholds
from ooc_stream.study.cache import Cache, CachedModels
from ooc_stream.study.calibration.examples import settled
from ooc_stream.study.rows import LabelledText, changed
from ooc_stream.study.running import Progress, R, over_rows, unprotected

_MAX_FAILED = 0.05
"""Rows that fail are seldom a fair sample, so a fit without many of them could not be trusted."""


class Scored(NamedTuple):
    plain: Verdict
    ruled: bool
    inputs: np.ndarray | None
    """None if the model cannot read the text."""


class Scorer:
    """Call `start` first."""

    blank: Rule
    """A calibration for this model that changes nothing yet."""

    def __init__(
        self, settings: Settings, models: Models, cache: Cache, progress: Progress, say: Callable[[str], None]
    ) -> None:
        self._settings = changed(settings, "policy", calibration=None)
        self._fresh, self._progress, self._say = models, progress, say
        self._models = CachedModels(models, settings, cache, rechecking=True)
        self.recipe = next(iter(load_recipes(self._settings).values()))
        self.failed: set[LabelledText] = set()
        self._has_hidden_state = False

    async def start(self) -> None:
        recipe, classifier = self.recipe, self._settings.model_for("predict").classifier
        local = self._fresh.classifier if classifier and not kind_of(classifier).remote else None
        predictor = local or self._models.classifier or Prompted(require_model(self._models, "predict"))
        task, counted = recipe.task, tuple(recipe.thresholds)
        found, name = (
            await predictor.predict(Question(task.example, task, counted=counted, features=True)),
            predictor.name,
        )
        if found.void:
            raise SetupError(f"{name} gave no usable answer on a harmless text ({found.void}); run `ooc-stream check`")
        require_categories(recipe.thresholds, found.scores, name)
        self._has_hidden_state = found.features is not None
        self.blank = Rule(
            format=2,
            fitted_for=fitted_for(recipe, self._settings).model_copy(update={"predictor": name}),
            mask=mask_for(self._settings),
            thresholds=recipe.thresholds,
            rows=0,
            categories=sorted(found.scores),
            hidden_state=False,
            encoder=None,
            example_scores=found.scores if local else {},
            head=None,
        )

    async def reading(self, encoder: str | None) -> Rule:
        """The blank calibration, with the vector that a head will read."""
        if self._has_hidden_state:
            return self.blank.changed(hidden_state=True)
        try:
            if encoder:
                await self._fresh.encoder(encoder).predict(Question(self.recipe.task.example, self.recipe.task))
        except SetupError as error:
            raise SetupError(f"{error}; or give --encoder none, to fit on the scores alone") from None
        return self.blank.changed(encoder=encoder)

    async def protected(self, rows: Sequence[LabelledText]) -> dict[LabelledText, Trace]:
        """With the method's own transform, as under thresholds alone."""
        recipe = self.recipe
        if not (recipe.thresholds or self._models.classifier):
            # A language model is asked for its probabilities only where there are thresholds.
            recipe = recipe.changed(thresholds=dict.fromkeys(self.blank.categories, Thresholds()))
        # The pipeline's own memory would keep the scores of a classifier that turns out to have changed.
        settings = changed(self._settings, "worker", cache_megabytes=0)
        async with Pipeline(settings, self._models, recipes={recipe.task.name: recipe}) as pipeline:
            return await self._over(rows, pipeline.trace, "judging")

    async def masked(self, rows: Sequence[LabelledText], rule: Rule) -> dict[LabelledText, Scored]:
        """Plain and masked, as under a fitted rule."""
        method = self.recipe.method.model_copy(update={"transform": "edit"})
        recipe, models = self.recipe.changed(method=method, calibration=rule), self._models
        masker = Masker(recipe, rule.mask)

        async def score(item: Item) -> Scored:
            trace, envelope = await unprotected(item, recipe, models)
            if settled(trace.verdict):
                return Scored(trace.verdict, False, None)
            calls = Calls("predict", envelope, recipe, models, weighs=True)
            text, parent = masker.masked(calls.text, calls.parent)
            for attempt in range(method.redraws + 1):
                if not (found := await calls.predict(text, parent, attempt)).void:
                    inputs = await masker.inputs(text, found, rule, models)
                    return Scored(trace.verdict, masker.rules(calls.text, calls.parent, found.scores), inputs)
            raise ItemFailed(f"the predictor gave no usable answer ({found.void})")

        return await self._over(rows, score, "scoring")

    async def _over(
        self, rows: Sequence[LabelledText], work: Callable[[Item], Awaitable[R]], doing: str
    ) -> dict[LabelledText, R]:
        with self._progress(doing, len(rows)) as done:
            found = await over_rows(work, rows, self._settings, done)
            if await self._models.changed():
                self._say("The classifier has changed since its scores were kept, so all rows are scored again.")
                found = await over_rows(work, rows, self._settings, done)
        scored = {}
        for row, each in zip(rows, found, strict=True):
            if isinstance(each, ItemFailed):
                self._say(f"row {row.id} failed: {each}")
                self.failed.add(row)
            else:
                scored[row] = each
        if (missing := len(rows) - len(scored)) > _MAX_FAILED * len(rows):
            raise SetupError(f"{missing:,} rows could not be scored, so nothing was written; see above")
        return scored
