"""`classifier = "hf:NAME"`, and the sentence encoder."""

import math
from contextlib import suppress

import numpy as np

from ooc_stream.clients.failures import Failure
from ooc_stream.clients.model import Prediction, Question
from ooc_stream.policy.actions import Policy
from ooc_stream.predictors import hub, languages
from ooc_stream.predictors.classifier import Classifier
from ooc_stream.predictors.hf.reader import Detail, Reader
from ooc_stream.predictors.labels import are_all_harms, categories, is_harmless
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
        self.weights, self.languages = self._reader.weights, _languages(self._reader)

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
        exclusive = _is_softmax(self._reader, labels)
        if config.problem_type == "regression" or self._reader.gives_probabilities:
            chances = logits.clip(0, 1)
        elif exclusive:
            chances = np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))
        else:
            chances = np.exp(-np.logaddexp(0, -logits))
        windows = [
            categories(dict(zip(labels, row, strict=True)), question, exclusive, repr(self._name))
            for row in chances.tolist()
        ]
        worst = np.argmax([max(scores.values()) for scores in windows])
        highest = {name: max(scores[name] for scores in windows) for name in windows[0]}
        return Prediction(highest, features=readings[worst].vector)


def _is_softmax(reader: Reader, labels: list[str]) -> bool:
    """Whether a text is in exactly one class. Many multi-label models do not say that they are."""
    stated = getattr(reader.config, "function_to_apply", None) or reader.config.problem_type
    if stated or len(labels) == 1:
        return len(labels) > 1 and stated in ("softmax", "single_label_classification")
    assert reader.sample.logits is not None
    if reader.gives_probabilities:
        return math.isclose(reader.sample.logits.sum(), 1, abs_tol=1e-3)
    # Training keeps a softmax's logits centred on 0. A multi-label model says no to every label for a greeting.
    denies_all = reader.sample.logits.max() < -1
    return any(map(is_harmless, labels)) or not (are_all_harms(labels) or denies_all)


def _languages(reader: Reader) -> frozenset[str] | None:
    from huggingface_hub import metadata_load

    tokenizer, stated = reader.tokenizer, None
    # A card may be missing or be no valid YAML, and the model runs without one.
    with suppress(Exception):
        stated = (metadata_load(reader.folder / hub.CARD) or {}).get("language")
    if (codes := languages.declared(stated)) or "multilingual" in str(stated):
        return codes or None

    def is_one_token(word: str) -> bool:
        tokens = tokenizer.encode(f" {word}", add_special_tokens=False)
        pieces = [token for token in tokens if tokenizer.decode([token]).strip()]
        return len(pieces) == 1 and pieces != [tokenizer.unk_token_id]

    return languages.of_vocabulary(is_one_token)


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

    async def send(self, question: Question) -> Prediction:
        """Its `features` have length 1. Raises `SetupError` or `Failure`."""
        mean = np.array([reading.vector for reading in await self._reader.read(question.text, "vector")]).mean(0)
        return Prediction(features=mean / np.linalg.norm(mean))
