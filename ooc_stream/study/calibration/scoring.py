"""Scores labelled rows as a calibrated deployment would, plain and masked, and pays for no text twice."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ooc_stream.clients.model import Prediction, Question
from ooc_stream.errors import ItemFailed, SetupError
from ooc_stream.mentions import plain
from ooc_stream.messages import Action, text_hash
from ooc_stream.method.calibrated import Masker, mask_for
from ooc_stream.method.calls import require_model
from ooc_stream.method.recipe import Recipe
from ooc_stream.policy.actions import require_categories
from ooc_stream.predictors.classifier import kind_of
from ooc_stream.predictors.predictor import Models, Predictor
from ooc_stream.predictors.prompted import Prompted
from ooc_stream.settings import Settings
from ooc_stream.study.cache import Cache, CachedModels
from ooc_stream.study.calibration.curve import FOLDS
from ooc_stream.study.calibration.examples import Examples, membership
from ooc_stream.study.evaluation.runs import each
from ooc_stream.study.rows import LabelledText


class Scored(NamedTuple):
    row: LabelledText
    masked: str
    ruled: bool
    plain: Action
    score: float
    """The plain score of the highest category that counts."""
    inputs: np.ndarray


class Scorer:
    """Call `start` first. The attributes then say what the rule's inputs are."""

    def __init__(self, recipe: Recipe, settings: Settings, models: Models, cache: Cache, encoder: str | None) -> None:
        self._recipe, self._settings, self._fresh = recipe, settings, models
        self.masker = Masker(recipe, mask_for(settings))
        self.models = CachedModels(models, settings, cache, rechecking=True)
        self._predictor: Predictor = self.models.classifier or Prompted(require_model(self.models, "predict"))
        self.name = self._predictor.name
        classifier = settings.model_for("predict").classifier
        self._is_local = bool(classifier and not kind_of(classifier).remote)
        self.rescored = False
        """Whether the kept scores were found to be another model's."""
        self.encoder = encoder
        self.categories: list[str] = []
        self.hidden_state = False
        self.example_scores: dict[str, float] = {}

    async def start(self) -> None:
        task, name = self._recipe.task, self._predictor.name
        predictor = (self._is_local and self._fresh.classifier) or self._predictor
        found = await predictor.predict(self._question(task.example, None, True))
        if found.void:
            raise SetupError(f"{name} gave no usable answer on a harmless text ({found.void}); run `ooc-stream check`")
        require_categories(self._recipe.thresholds, found.scores, name)
        self.categories, self.hidden_state = sorted(found.scores), found.features is not None
        self.example_scores = found.scores if self._is_local else {}
        self.encoder = None if self.hidden_state else self.encoder
        if self.encoder:
            try:
                await self._fresh.encoder(self.encoder).predict(Question(task.example, task))
            except SetupError as error:
                raise SetupError(f"{error}; or give --encoder none, to fit on the scores alone") from None

    async def score(self, rows: Sequence[LabelledText], on_row: Callable[[], None]) -> list[Scored | ItemFailed]:
        async def one(row: LabelledText) -> Scored | ItemFailed:
            try:
                return await self._score(row)
            except ItemFailed as error:
                return error
            finally:
                on_row()

        found = await each(one, rows, self._settings.worker.max_in_flight)
        if self.rescored or not await self.models.changed():
            return found
        self.rescored = True
        return await self.score(rows, on_row)

    async def _score(self, row: LabelledText) -> Scored:
        written = plain(row.text), plain(row.parent) if row.parent and self._recipe.reads_parent else None
        text, parent = self.masker.masked(*written)
        unmasked = masked = await self._ask(text, parent, self.hidden_state)
        if (text, parent) != written:
            unmasked = await self._ask(*written, False)
        vector = masked.features
        if self.encoder:
            vector = (await self.models.encoder(self.encoder).predict(Question(text, self._recipe.task))).features
        ruled, policy = self.masker.rules(*written, masked.scores), self._recipe.policy
        inputs = self.masker.inputs(text, masked.scores, self.categories, vector)
        return Scored(row, text, ruled, policy.action(unmasked.scores), policy.score(unmasked.scores), inputs)

    def _question(self, text: str, parent: str | None, features: bool) -> Question:
        counted = tuple(self._recipe.thresholds)
        return Question(text, self._recipe.task, parent=parent, counted=counted, features=features)

    async def _ask(self, text: str, parent: str | None, features: bool) -> Prediction:
        question = self._question(text, parent, features)
        for attempt in range(self._recipe.method.redraws + 1):
            asked = question._replace(again=True, draw=f".{attempt}.") if attempt else question
            found = await self._predictor.predict(asked)
            if not found.void:
                return found
        raise ItemFailed(f"the predictor gave no usable answer ({found.void})")


def examples_of(scored: Sequence[Scored], recipe: Recipe, by_group: bool) -> Examples:
    groups, members = membership([each.row.groups for each in scored])
    offset_groups, named = membership([recipe.editor.read(each.row.text).groups if by_group else {} for each in scored])
    texts = sorted({each.masked for each in scored}, key=lambda text: text_hash(f"{recipe.method.seed}:{text}"))
    folds = {text: number % FOLDS for number, text in enumerate(texts)}
    return Examples(
        inputs=np.array([each.inputs for each in scored]),
        positive=np.array([each.row.label == recipe.task.positive for each in scored]),
        flagged=np.array([each.plain != "allow" for each in scored]),
        removed=np.array([each.plain == "remove" for each in scored]),
        ruled=np.array([each.ruled for each in scored]),
        fold=np.array([folds[each.masked] for each in scored]),
        members=members,
        groups=groups,
        named=named,
        offset_groups=offset_groups,
    )
