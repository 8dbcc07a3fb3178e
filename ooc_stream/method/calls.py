"""One stage's calls for one item, each counted in its envelope."""

import asyncio
from collections.abc import Coroutine
from typing import Any, NamedTuple

from ooc_stream.clients.model import Model, Prediction, Question, Reply, Request
from ooc_stream.errors import SetupError
from ooc_stream.mentions import plain
from ooc_stream.mentions.languages import UNDETERMINED
from ooc_stream.messages import Branch, Envelope, Stage, text_hash
from ooc_stream.method.plan import Plan
from ooc_stream.predictors.predictor import Models, Predictor
from ooc_stream.predictors.prompted import Prompted
from ooc_stream.settings.model import ModelStage

NEEDS_A_MODEL = 'has no model; give --model, or set name under [model] ("local" runs the embedded one)'


class Calls(NamedTuple):
    stage: ModelStage
    envelope: Envelope
    recipe: Plan
    models: Models
    weighs: bool
    """Whether a language model is asked for its probabilities, or only for its answer."""

    @property
    def predictor(self) -> Predictor:
        return self.models.classifier or Prompted(require_model(self.models, self.stage))

    @property
    def text(self) -> str:
        """What models are shown of the item: its plain form, or the passage of that which stands for it."""
        text, backup = plain(self.envelope.text), self.envelope.backup
        return text[slice(*backup.passage)] if backup and backup.passage else text

    @property
    def parent(self) -> str | None:
        """The plain form of the text that the item answers, if the predictor reads it."""
        parent = self.envelope.parent if self.recipe.reads_parent else None
        return parent and plain(parent)

    @property
    def waiting(self) -> list[tuple[int, Branch]]:
        """The branches that wait for this stage, with their numbers."""
        return [pair for pair in enumerate(self.envelope.branches) if needs(pair[1]) == self.stage]

    async def ask(self, request: Request, attempt: int) -> Reply:
        model = require_model(self.models, self.stage)
        reply = await model.complete(request._replace(draw=request.draw + self._draw(attempt)))
        self._count(model.name, reply)
        return reply

    async def predict(self, text: str, parent: str | None, attempt: int) -> Prediction:
        predictor, recipe = self.predictor, self.recipe
        weigh, counted = self.weighs or bool(recipe.thresholds), tuple(recipe.thresholds)
        # Asked of the baseline too, so that a text which masking leaves alone is remembered, and scored once.
        features = bool(recipe.calibration and recipe.calibration.hidden_state)
        again, draw = bool(attempt), self._draw(attempt)
        found = self.envelope.language, *self.envelope.other_languages
        languages = tuple(code for code in found if code and code != UNDETERMINED)
        question = Question(
            text, recipe.task, weigh, again, draw, parent, counted, features, languages, policy=recipe.policy
        )
        prediction = await predictor.predict(question)
        self._count(predictor.name, prediction)
        return prediction

    def _draw(self, attempt: int) -> str:
        """A second attempt and a rejudgement must not be given the remembered answer."""
        return f".{attempt}.{self.envelope.replaces or ''}" if attempt or self.envelope.replaces else ""

    def _count(self, name: str, answer: Reply | Prediction) -> None:
        self.envelope.models[self.stage] = f"{name} ({answer.served})" if answer.served else name
        usage = self.envelope.usage
        usage.calls += answer.calls
        usage.prompt_tokens += answer.prompt_tokens
        usage.completion_tokens += answer.completion_tokens
        usage.cost += answer.cost


def seed_of(envelope: Envelope, recipe: Plan) -> str:
    """Texts that differ only in font or markup get the same draws. Some fonts have capitals alone."""
    return recipe.seed(text_hash(plain(envelope.text).lower()))


def needs(branch: Branch) -> Stage:
    """The stage that a branch waits for."""
    if branch.void or branch.prediction:
        return "vote"
    if branch.rewrite is not None:
        return "predict"
    return "abduct" if branch.hidden is None else "act"


def require_model(models: Models, stage: ModelStage) -> Model:
    if model := models.model(stage):
        return model
    raise SetupError(f"{stage} {NEEDS_A_MODEL}")


async def together(work: list[Coroutine[Any, Any, None]]) -> None:
    """Runs all at once. If one fails the others are cancelled, and its error is raised as it is."""
    tasks = list(map(asyncio.create_task, work[1:]))
    try:
        for running in (*work[:1], *tasks):
            await running
    finally:
        for task in tasks:
            if not task.cancel() and not task.cancelled():
                task.exception()  # Or asyncio would log it as never seen.
