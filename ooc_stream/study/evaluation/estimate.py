"""The stand-ins of a dry run."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from ooc_stream.clients.model import Model, Prediction, Question, Reply, Request
from ooc_stream.predictors.builtin import CATEGORIES
from ooc_stream.predictors.predictor import Predictor
from ooc_stream.settings import Settings
from ooc_stream.settings.model import ModelSettings, ModelStage
from ooc_stream.study.cache import priced

_CHARS_PER_TOKEN = 4
_TAGGED = re.compile(r"<(text\d*)>\n(.*)\n</\1>", re.DOTALL)


@dataclass
class Estimator:
    """The real stages build the real prompts, and these stand-ins only count them."""

    settings: Settings
    categories: Collection[str]

    @property
    def classifier(self) -> Predictor | None:
        own = self.settings.model_for("predict")
        return _StandIn(own.classifier, own, self.categories) if own.classifier else None

    def model(self, stage: ModelStage) -> Model | None:
        own = self.settings.model_for(stage)
        return _StandIn(own.name, own) if own.name and not own.classifier else None

    def encoder(self, name: str) -> Predictor:
        return _StandIn(name, ModelSettings(), CATEGORIES)


@dataclass
class _StandIn:
    name: str
    own: ModelSettings
    categories: Collection[str] = ()

    async def predict(self, question: Question) -> Prediction:
        return Prediction(dict.fromkeys(self.categories or [question.task.positive], 0.0))

    async def complete(self, request: Request) -> Reply:
        """A rewrite is as long as its source, and words are like their example. Other free text runs to its cap."""
        if request.choices:
            text = request.choices[0]
        elif request.examples:
            text = min((answer for _, answer in request.examples), key=len)
        elif request.temperature and (tagged := _TAGGED.match(request.user)):
            text = tagged[2]
        else:
            text = "." * _CHARS_PER_TOKEN * request.max_tokens
        read, written = (len(part) // _CHARS_PER_TOKEN + 1 for part in (request.prompt, text))
        return priced(Reply(text, prompt_tokens=read, completion_tokens=written + self.own.reasoning_tokens), self.own)
