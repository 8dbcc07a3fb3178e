"""Scores and replies that are kept on disk, by the model's fingerprint. A kept one counts as if it were made again."""

import asyncio
import sqlite3
from base64 import b64decode, b64encode
from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Generic, TypeVar
from weakref import WeakValueDictionary

import numpy as np
import orjson

from ooc_stream.clients.model import A, Model, Prediction, Question, Reply, Request
from ooc_stream.errors import SetupError
from ooc_stream.predictors.classifier import kind_of
from ooc_stream.predictors.fingerprint import Fingerprint
from ooc_stream.predictors.function import Function
from ooc_stream.predictors.predictor import Models, Predictor
from ooc_stream.settings import Settings
from ooc_stream.settings.model import LOCAL, ModelSettings, ModelStage

Inner = TypeVar("Inner", Model, Predictor)

_RECHECKS = 16


def priced(reply: A, own: ModelSettings) -> A:
    cost = reply.prompt_tokens * own.input_price + reply.completion_tokens * own.output_price
    return reply._replace(cost=cost / 1e6)


def _digest(value: object) -> bytes:
    return sha256(orjson.dumps(value, option=orjson.OPT_SORT_KEYS)).digest()[:16]


class Cache:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._locks: WeakValueDictionary[bytes, asyncio.Lock] = WeakValueDictionary()
        self._written: set[bytes] = set()
        self.reused = 0
        """How many replies came from an earlier command."""

    async def fetch(
        self, model: bytes, asked: object, kind: type[A], call: Callable[[], Awaitable[A]]
    ) -> tuple[A, bool]:
        """The reply, and whether an earlier command kept it."""
        key = model + _digest(asked)
        async with self._locks.setdefault(key, asyncio.Lock()):
            if not (row := self._database.execute("SELECT reply FROM replies WHERE key = ?", [key]).fetchone()):
                self.keep(model, asked, reply := await call())
                return reply, False
        self.reused += (earlier := key not in self._written)
        kept = {name: value for name, value in orjson.loads(row[0]).items() if name in kind._fields}
        if kept.get("features"):
            kept["features"] = np.frombuffer(b64decode(kept["features"]), "<f4")
        return kind(**kept), earlier

    def keep(self, model: bytes, asked: object, reply: Reply | Prediction) -> None:
        if reply.void == "language":
            return  # The encoder for that language may be to hand next time.
        stored = orjson.dumps(reply._asdict(), lambda vector: b64encode(vector.astype("<f4").tobytes()).decode())
        self._database.execute("REPLACE INTO replies VALUES (?, ?)", [key := model + _digest(asked), stored])
        self._written.add(key)

    def drop(self, model: bytes) -> None:
        self._database.execute("DELETE FROM replies WHERE substr(key, 1, ?) = ?", [len(model), model])
        self.reused = 0


@contextmanager
def opened(path: Path | None) -> Iterator[Cache]:
    """With no path, the replies last as long as the command. Rewrites are as private as the items, so the file is."""
    try:
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(0o600)
        database = sqlite3.connect(path or "", isolation_level=None)
        database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
            "CREATE TABLE IF NOT EXISTS replies (key BLOB PRIMARY KEY, reply BLOB)"
        )
    except (OSError, sqlite3.Error) as error:
        raise SetupError(f"cannot keep replies in {path} ({error}); give another --cache, or --no-cache") from None
    with closing(database):
        yield Cache(database)


class CachedModels:
    """Nothing in its name shows that a function with no `version` has been retrained.

    So its scores are kept only with `rechecking`, by a caller who then asks `changed`.
    """

    def __init__(self, models: Models, settings: Settings, cache: Cache, rechecking: bool = False) -> None:
        self._models, self._settings, self._cache = models, settings, cache
        self._doubted: _Cached[Predictor] | None = None
        self.classifier: Predictor | None = models.classifier
        if inner := models.classifier:
            own = settings.model_for("predict")
            kind = kind_of(own.classifier or "")
            kept = _Cached(inner.name, inner, own, cache, kind.remote)
            if kind is not Function or Fingerprint.read(inner.name).weights:
                self.classifier = kept
            elif rechecking:
                self.classifier = self._doubted = kept

    def model(self, stage: ModelStage) -> Model | None:
        model, own = self._models.model(stage), self._settings.model_for(stage)
        return model and _Cached(model.name, model, own, self._cache, own.name != LOCAL)

    def encoder(self, name: str) -> Predictor:
        inner = self._models.encoder(name)
        return _Cached(inner.name, inner, ModelSettings(), self._cache, remote=False)

    async def changed(self) -> bool:
        """Tries some of a function's kept scores again, from low to high. If one differs, all are dropped."""
        if not self._doubted:
            return False
        kept = sorted(self._doubted.reused, key=lambda pair: sum(pair[1].values()))
        self._doubted.reused.clear()
        for at in np.unique(np.linspace(0, len(kept) - 1, min(_RECHECKS, len(kept)), dtype=int)):
            question, then = kept[at]
            now = (await self._doubted.inner.predict(question)).scores
            if now.keys() != then.keys() or any(abs(now[name] - score) > 1e-3 for name, score in then.items()):
                self._cache.drop(self._doubted.model)
                return True
        return False


@dataclass
class _Cached(Generic[Inner]):
    name: str
    inner: Inner
    own: ModelSettings
    cache: Cache
    remote: bool
    reused: list[tuple[Question, dict[str, float]]] = field(default_factory=list)

    def __post_init__(self) -> None:
        # The two limits can cut a reply short, which is then kept as void.
        self.model = _digest(
            [self.name, self.remote and self.own.url, self.own.reasoning_tokens, self.own.context_tokens]
        )

    async def complete(self: "_Cached[Model]", request: Request) -> Reply:
        # The embedded model gives probabilities whether or not they are wanted.
        asked = request if self.remote else request._replace(weigh=False)
        reply, _ = await self.cache.fetch(self.model, asked.key, Reply, lambda: self.inner.complete(request))
        return priced(reply, self.own)

    async def predict(self: "_Cached[Predictor]", question: Question) -> Prediction:
        # The scores are worked out in full and no threshold is in the key, so other thresholds are tried for free.
        task, whole = question.task, question._replace(policy=None)
        judged = (task.question, task.categories) if self.remote else ()
        asked: list[object] = [question.text, question.parent, question.draw, task.positive, judged]
        asked += [sorted(question.counted), *(code for code in question.languages if code != "en")]

        async def call() -> Prediction:
            found = await self.inner.predict(whole)
            if question.features:
                self.cache.keep(self.model, (*asked, False), found._replace(features=None))
            return found

        found, earlier = await self.cache.fetch(self.model, (*asked, question.features), Prediction, call)
        if earlier:
            self.reused.append((whole, found.scores))
        return priced(found, self.own)
