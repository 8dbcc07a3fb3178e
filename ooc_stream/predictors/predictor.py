"""What the stages need from whatever scores a text."""

from typing import Protocol

from ooc_stream.clients.model import Model, Prediction, Question
from ooc_stream.settings.model import ModelStage


class Predictor(Protocol):
    name: str

    async def predict(self, question: Question) -> Prediction:
        """Waits out outages. Raises `ItemFailed` if this text keeps failing while others pass."""
        ...


class Models(Protocol):
    @property
    def classifier(self) -> Predictor | None:
        """If there is one, it predicts, and gives the baseline too. If not, each of those stages' models does."""
        ...

    def model(self, stage: ModelStage) -> Model | None: ...

    def encoder(self, name: str) -> Predictor:
        """A small model beside the predictor: the built-in one, or a sentence encoder that gives `features` alone."""
        ...
