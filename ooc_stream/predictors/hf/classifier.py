"""`classifier = "hf:NAME"`, and the sentence encoder."""

import math

import numpy as np

from ooc_stream.clients.failures import Failure
from ooc_stream.clients.model import Prediction, Question
from ooc_stream.errors import SetupError
from ooc_stream.policy.actions import Policy
from ooc_stream.predictors.categories import harms, is_harmless
from ooc_stream.predictors.classifier import Classifier
from ooc_stream.predictors.hf.reader import Detail, Reader
from ooc_stream.settings.model import ModelSettings

_INT8_DOUBT = math.exp(0.4)
"""The factor by which int8 may be wrong about a score's odds. 99% of toxic-bert's middling ones were within e^0.3."""


class HuggingFace(Classifier):
    """A category's score is the highest that any window of the text gets."""

    loads_a_model = True

    def __init__(self, settings: ModelSettings, connect: object) -> None:
        self._name = (settings.classifier or "").removeprefix("hf:")
        self._int8 = settings.precision == "int8"
        self._reader = Reader(self._name, settings.timeout.total_seconds(), classifies=True, int8=self._int8)

    async def load(self) -> None:
        await self._reader.load()
        self.weights = self._reader.weights

    async def send(self, question: Question) -> Prediction:
        if self._int8 and question.policy and not question.features:
            rough = await self._predict(question, "rough")
            if _beyond_doubt(rough.scores, question.policy):
                return rough
        return await self._predict(question, "vector" if question.features else "logits")

    async def _predict(self, question: Question, detail: Detail) -> Prediction:
        readings = await self._reader.read(question.text, detail)
        config = self._reader.config
        labels = [config.id2label[number] for number in range(config.num_labels)]
        logits = np.array([reading.logits for reading in readings], dtype=np.float64)
        if not np.isfinite(logits).all():
            raise Failure(f"{self._name!r} gave a score that is not a number", "check that its files are whole")
        # As transformers' pipeline decides.
        if config.problem_type == "regression":
            chances = logits.clip(0, 1)
        elif config.problem_type == "multi_label_classification" or len(labels) == 1:
            chances = np.exp(-np.logaddexp(0, -logits))
        else:
            chances = np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))
            if not question.counted:
                labels, chances = self._without_the_harmless_class(labels, chances)
        scores = harms(dict(zip(labels, chances.max(0).tolist(), strict=True)), question.counted)
        worst = chances[:, [labels.index(name) for name in scores]].max(1).argmax()
        return Prediction(scores, features=readings[worst].vector)

    def _without_the_harmless_class(self, labels: list[str], chances: np.ndarray) -> tuple[list[str], np.ndarray]:
        """One of a softmax's classes is always likely. If all counted, nearly every text would be removed."""
        if labels == ["LABEL_0", "LABEL_1"]:
            return labels[1:], chances[:, 1:]
        if not any(map(is_harmless, labels)):
            raise SetupError(
                f"it is not clear which class of {self._name!r} is the harmless one ({', '.join(labels)}); "
                "give each of the others a table [policy.categories.NAME]"
            )
        return labels, chances


def _beyond_doubt(scores: dict[str, float], policy: Policy) -> bool:
    """Whether the action is the same at both ends of what float32 might say."""
    low, high = (
        policy.action({name: score * factor / (score * factor + 1 - score) for name, score in scores.items()})
        for factor in (1 / _INT8_DOUBT, _INT8_DOUBT)
    )
    return low == high


class Encoder:
    """A text's meaning as a vector, for predictors that show no hidden state of their own."""

    def __init__(self, name: str, seconds: float) -> None:
        self._reader = Reader(name, seconds, classifies=False)

    async def vector(self, text: str) -> np.ndarray:
        """Of length 1. Raises `SetupError` or `Failure`."""
        mean = np.array([reading.vector for reading in await self._reader.read(text, "vector")]).mean(0)
        return np.asarray(mean / np.linalg.norm(mean))
