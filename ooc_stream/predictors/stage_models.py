"""Builds each stage's model from the settings, with one budget for all the stages that share a model."""

import math
import uuid
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from typing import TYPE_CHECKING, Any, Self, get_args

from ooc_stream.clients.budget import Budget, Limits
from ooc_stream.clients.gateway import Gateway, Retries
from ooc_stream.clients.memo import Memo
from ooc_stream.clients.model import A, Model, Prediction, Q, Question, Reply, Request
from ooc_stream.predictors import hub
from ooc_stream.predictors.batches import SideThread
from ooc_stream.predictors.classifier import kind_of
from ooc_stream.predictors.fingerprint import Fingerprint, fingerprint, settings_of
from ooc_stream.predictors.predictor import Predictor
from ooc_stream.settings import Settings
from ooc_stream.settings.model import BUILTIN, LOCAL, ModelSettings, ModelStage

if TYPE_CHECKING:
    from ooc_stream.clients.endpoint import Endpoint
    from ooc_stream.clients.shared import SharedStore

Send = Callable[[Request], Awaitable[Reply]]

MODEL_STAGES: tuple[ModelStage, ...] = get_args(ModelStage)


@dataclass
class _Classifying:
    name: str
    predict: Callable[[Question], Coroutine[Any, Any, Prediction]]


@dataclass
class LoadedClassifier(_Classifying):
    languages: frozenset[str] | None
    """The ISO 639-1 codes of the languages that it reads. None stands for any, or unknown."""


class StageModels:
    """Entering loads a classifier, so that each model's `name` is its whole fingerprint from the start.

    Heavy packages are imported only where a setting asks for them.
    """

    def __init__(
        self,
        settings: Settings,
        stages: Iterable[ModelStage] = MODEL_STAGES,
        *,
        retries: Retries = "once_it_has_worked",
        hurried: bool = False,
    ) -> None:
        """If `hurried`, callers have deadlines, so a model in this process fails a text at once, with the cause."""
        self._local_retries: Retries = "at_once" if hurried else retries
        self._settings, self._stages, self._retries = settings, list(stages), retries
        self._exits = AsyncExitStack()
        self._models: dict[ModelStage, Model] = {}
        self._memos: dict[ModelStage, Memo[Any, Any]] = {}
        self._budgets: dict[str, Budget] = {}
        self._embedded: dict[str, tuple[Send, str]] = {}
        self._encoders: dict[str, Predictor] = {}
        self._redis: SharedStore | None = None
        self.classifier: LoadedClassifier | None = None

    async def __aenter__(self) -> Self:
        try:
            await self._build()
        except BaseException:
            await self._exits.aclose()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._exits.aclose()

    def model(self, stage: ModelStage) -> Model | None:
        return self._models.get(stage)

    def encoder(self, name: str) -> Predictor:
        if name not in self._encoders:
            own, known = self._settings.model_for("predict"), Fingerprint(name)
            send: Callable[[Question], Awaitable[Prediction]]
            if name == BUILTIN:
                from ooc_stream.predictors.builtin.classifier import Builtin

                builtin = Builtin(own)
                send, known = partial(_uncounted, builtin.send), known._replace(weights=builtin.weights)
            else:
                from ooc_stream.predictors.hf.classifier import Encoder

                send = Encoder(name, own.timeout.total_seconds()).send
            budget = self._budget(f"encoder {name}", Limits() if name == BUILTIN else _limits(ModelSettings()))
            gateway = Gateway(name, "predict", send, [budget], retries=self._local_retries)
            self._exits.callback(gateway.close)
            self._encoders[name] = _Classifying(str(known), gateway.complete)
        return self._encoders[name]

    def forget_replies(self, stage: ModelStage) -> None:
        if stage in self._memos:
            self._memos[stage].clear()

    async def _build(self) -> None:
        settings = self._settings
        if url := settings.budget.redis_url:
            from ooc_stream.clients.shared import SharedStore

            self._redis = SharedStore(url.get_secret_value())
            self._exits.push_async_callback(self._redis.aclose)
        chosen = {stage: settings_of(settings, stage) for stage in MODEL_STAGES}
        classifies = bool(chosen["predict"].classifier)
        for stage, own in chosen.items():
            wanted = stage in self._stages or (stage == "predict" and classifies and "s-proxy" in self._stages)
            if not wanted or not (own.name or own.classifier):
                continue
            # The model's budget is the loosest that any of its stages has; a stricter stage keeps to its own as well.
            key, limits = _key(own), _limits(own)
            loosest = Limits(*map(max, limits, *(_limits(other) for other in chosen.values() if _key(other) == key)))
            budgets = [self._budget(f"{key} {stage}", limits)] if limits != loosest else []
            budgets.append(self._budget(key, loosest))
            connect = partial(self._endpoint, own, budgets[-1])
            known = fingerprint(settings, stage)
            if own.classifier:
                classifier = kind_of(own.classifier)(own, connect)
                await classifier.load()
                name = str(known._replace(weights=classifier.weights))
                paced = self._paced(name, stage, classifier.send, budgets, local=not classifier.remote)
                languages = frozenset(own.languages) or classifier.languages
                # The built-in model tells for itself what it can read, and guesses at the rest.
                limit = frozenset(own.languages) if own.classifier == BUILTIN else languages
                self.classifier = LoadedClassifier(name, partial(_if_read, limit, paced.complete), languages)
            else:
                send, weights = await self._sender(own, connect)
                self._models[stage] = self._paced(str(known._replace(weights=weights)), stage, send, budgets)

    def _paced(
        self,
        name: str,
        stage: ModelStage,
        send: Callable[[Q], Awaitable[A]],
        budgets: list[Budget],
        local: bool = False,
    ) -> Gateway[Q, A] | Memo[Q, A]:
        gateway = Gateway(name, stage, send, budgets, retries=self._local_retries if local else self._retries)
        self._exits.callback(gateway.close)
        if not (megabytes := self._settings.worker.cache_megabytes):
            return gateway
        self._memos[stage] = memo = Memo(gateway, megabytes)
        return memo

    def _budget(self, key: str, limits: Limits) -> Budget:
        if key not in self._budgets:
            shared = None
            if self._redis and (key.startswith("http") or limits[:2] != Limits()[:2]):
                from ooc_stream.clients.shared import SharedSchedule

                shared = SharedSchedule(self._redis, sha256(key.encode()).hexdigest()[:16], uuid.uuid4().hex)
            self._budgets[key] = Budget(limits, shared)
            self._exits.callback(self._budgets[key].close)
        return self._budgets[key]

    async def _sender(self, own: ModelSettings, connect: Callable[[], "Endpoint"]) -> tuple[Send, str]:
        """With the digest of the language model's weights, if they can be seen."""
        if own.name != LOCAL:
            from ooc_stream.clients.chat import Chat

            return Chat(own, connect()).send, ""
        if own.local_model not in self._embedded:
            from ooc_stream.clients.local import LocalModel, require_extra

            require_extra()
            files = await SideThread().run(partial(hub.gather, own.local_model, hub.torch_checkpoint))
            local = LocalModel(own, files.folder)
            self._exits.push_async_callback(local.close)
            self._embedded[own.local_model] = local.complete, await SideThread().run(files.digest)
        return self._embedded[own.local_model]

    def _endpoint(self, own: ModelSettings, budget: Budget) -> "Endpoint":
        from ooc_stream.clients.endpoint import Endpoint

        endpoint = Endpoint(own, budget)
        self._exits.push_async_callback(endpoint.close)
        return endpoint


async def _uncounted(send: Callable[[Question], Awaitable[Prediction]], question: Question) -> Prediction:
    """Among the predictor's calls, the backup's would water down the share that fails."""
    return (await send(question))._replace(calls=0)


async def _if_read(
    languages: frozenset[str] | None, send: Callable[[Question], Awaitable[Prediction]], question: Question
) -> Prediction:
    if languages and not languages.issuperset(question.languages):
        return Prediction(void="language", calls=0)
    return await send(question)


def _key(own: ModelSettings) -> str:
    if own.classifier and not kind_of(own.classifier).remote:
        return f"function {own.classifier}"
    return f"local {own.local_model}" if own.name == LOCAL else f"{own.url} {own.classifier or own.name}"


def _limits(own: ModelSettings) -> Limits:
    # The built-in model has a queue of its own. In one before it, English texts would wait behind a download, and
    # each text's language, which is remembered only for a moment, would be told again.
    unlimited = own.classifier == BUILTIN and "concurrency" not in own.model_fields_set
    concurrency = math.inf if unlimited else own.concurrency
    return Limits(own.requests_per_minute or math.inf, own.tokens_per_minute or math.inf, concurrency)
