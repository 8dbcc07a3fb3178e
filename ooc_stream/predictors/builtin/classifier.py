"""The built-in model as a classifier: it blinds a text, and has it read by the encoder for its language.

The encoder for other languages is loaded when a text first needs it, and English texts do not wait for that.
"""

import asyncio
import time
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from math import inf
from pathlib import Path

import numpy as np

from ooc_stream.clients.model import Prediction, Question
from ooc_stream.errors import SetupError
from ooc_stream.logs import get_logger, whereabouts
from ooc_stream.mentions import LANGUAGES
from ooc_stream.policy.task import Task
from ooc_stream.predictors import hub
from ooc_stream.predictors.batches import Batches, SideThread
from ooc_stream.predictors.builtin import CATEGORIES, POLICY
from ooc_stream.predictors.builtin.blinding import blinded
from ooc_stream.predictors.builtin.network import Network, Read, pooled
from ooc_stream.predictors.builtin.windows import windows
from ooc_stream.predictors.classifier import Classifier
from ooc_stream.settings.model import BUILTIN, ModelSettings
from ooc_stream.settings.policy import Thresholds

WEIGHTS = Path(__file__).with_name("weights")
ENGLISH, MULTILINGUAL = WEIGHTS / "english.safetensors", WEIGHTS / "multilingual.safetensors"

_BATCH_TOKENS = 512
_LONG_CHARS = 4000
"""From here up, a text is prepared in a thread, so that short ones do not wait."""
_RETRY_SECONDS = 300

log = get_logger()


class Builtin(Classifier):
    loads_a_model = True
    blind = True
    languages = frozenset(LANGUAGES)

    def __init__(self, settings: ModelSettings, connect: object = None) -> None:
        self._seconds = settings.timeout.total_seconds()
        self.weights = _digest()
        self._english: asyncio.Task[_Encoder] | None = None
        self._loading: asyncio.Task[_Encoder | None] | None = None
        self._failed_at = -inf

    @classmethod
    def usual_policy(cls, classifier: str, task: Task) -> Mapping[str, Thresholds]:
        return POLICY

    async def load(self) -> None:
        await self._english_encoder()

    async def send(self, question: Question) -> Prediction:
        """Where it cannot read the language, the prediction is void, and its scores are only a guess."""
        is_long = len(question.text) > _LONG_CHARS
        text = await asyncio.to_thread(blinded, question.text) if is_long else blinded(question.text)
        # A language that it does not read is not worth a download, and nor is a second opinion.
        other = await self._multilingual(text.readable and not question.aside) if text.foreign else None
        reads = [await (await self._english_encoder()).read(text.text)] if text.english or not other else []
        reads += [await other.read(text.foreign)] if other else []
        scores = dict(zip(CATEGORIES, np.max([read.scores for read in reads], 0).tolist(), strict=True))
        understood = text.readable and (other or not text.foreign)
        features = None
        if question.features:
            # The two encoders' states mean different things, so each has places of its own.
            own, empty = reads[0].state, np.zeros_like(reads[0].state)
            features = np.concatenate([own, empty] if text.english or not other else [empty, own])
        return Prediction(scores, None if understood else "language", features=features)

    async def _english_encoder(self) -> "_Encoder":
        self._english = self._english or asyncio.create_task(self._encoder(ENGLISH))
        return await asyncio.shield(self._english)

    async def _multilingual(self, fetches: bool) -> "_Encoder | None":
        """Unless it `fetches`, it neither starts a download nor waits for one."""
        if self._loading and self._loading.done() and (loaded := self._loading.result()):
            return loaded
        if not (fetches or _is_held()) or time.monotonic() < self._failed_at + _RETRY_SECONDS:
            return None
        if not self._loading or self._loading.done():
            self._loading = asyncio.create_task(self._load_multilingual())
        return await asyncio.shield(self._loading)

    async def _load_multilingual(self) -> "_Encoder | None":
        try:
            return await self._encoder(MULTILINGUAL)
        except Exception as error:  # For a damaged file, tokenizers raises this very class.
            self._failed_at = time.monotonic()
            damaged = f"its encoder cannot be loaded ({whereabouts(error)}); delete that from HF_HOME to fetch it again"
            cause = str(error) if isinstance(error, SetupError) else damaged
            log.error("only English can be read, so texts in other languages go to review", cause=cause)
            return None

    async def _encoder(self, file: Path) -> "_Encoder":
        return _Encoder(await SideThread().run(partial(_network, file)), self._seconds)


class _Encoder:
    def __init__(self, network: Network, seconds: float) -> None:
        self._tokenizer = network.tokenizer
        self._batches = Batches(network.read, BUILTIN, seconds, "give the process more memory", by_length)

    async def read(self, text: str) -> Read:
        tokens = self._tokenizer.encode(text) if len(text) < _LONG_CHARS else await self._tokenizer.async_encode(text)
        if len(cut := list(map(tuple, windows(text, tokens)))) == 1:
            return await self._batches.result(cut[0])
        # A flood of one phrase has few windows that differ.
        distinct = list(dict.fromkeys(cut))
        reads = dict(zip(distinct, await asyncio.gather(*map(self._batches.result, distinct)), strict=True))
        return pooled([reads[window] for window in cut])


def by_length(waiting: Sequence[Sequence[int]]) -> Iterator[list[int]]:
    """Which windows go together, so that little of a batch is padding."""
    batch: list[int] = []
    for length, place in sorted((len(window), place) for place, window in enumerate(waiting)):
        if batch and (length > 1.1 * len(waiting[batch[0]]) + 2 or length * len(batch) >= _BATCH_TOKENS):
            yield batch
            batch = []
        batch.append(place)
    yield batch


_network = cache(Network)


@cache
def _digest() -> str:
    return hub.digest(WEIGHTS.iterdir())


@cache
def _is_held() -> bool:
    return Network.is_held(MULTILINGUAL)
