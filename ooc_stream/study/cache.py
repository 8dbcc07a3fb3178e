"""Replies that are not paid for: those kept on disk, which count as if made again, and a dry run's estimates."""

import asyncio
import re
import sqlite3
from base64 import b64decode, b64encode
from collections.abc import Awaitable, Callable, Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Generic, TypeVar
from weakref import WeakValueDictionary

import numpy as np
import orjson

from ooc_stream.clients.model import A, Model, Prediction, Question, Reply, Request
from ooc_stream.errors import SetupError
from ooc_stream.predictors.classifier import kind_of
from ooc_stream.predictors.function import Function
from ooc_stream.predictors.predictor import Models, Predictor
from ooc_stream.settings import Settings
from ooc_stream.settings.model import LOCAL, ModelSettings, ModelStage

Inner = TypeVar("Inner", Model, Predictor)

_NO_BEARING = {"api_key_env", "requests_per_minute", "tokens_per_minute", "concurrency", "timeout"}
_PRICES = {"input_price", "output_price"}
_CHARS_PER_TOKEN = 4
_TAGGED = re.compile(r"<(text\d*)>\n(.*)\n</\1>", re.DOTALL)


def priced(reply: A, own: ModelSettings) -> A:
    cost = reply.prompt_tokens * own.input_price + reply.completion_tokens * own.output_price
    return reply._replace(cost=cost / 1e6)


class Cache:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._locks: WeakValueDictionary[bytes, asyncio.Lock] = WeakValueDictionary()
        self._written: set[bytes] = set()
        self.reused = 0
        """How many replies came from an earlier command."""

    async def fetch(
        self, own: ModelSettings, asked: object, kind: type[A], call: Callable[[], Awaitable[A]], anew: bool = False
    ) -> A:
        """`anew` replaces what an earlier command kept."""
        identity = own.model_dump(mode="json", exclude=_NO_BEARING | _PRICES, exclude_defaults=True)
        identity |= {"local_model": own.local_model} if own.name == LOCAL and kind is Reply else {"base_url": own.url}
        key = sha256(orjson.dumps([identity, asked], option=orjson.OPT_SORT_KEYS)).digest()
        async with self._locks.setdefault(key, asyncio.Lock()):
            row = self._database.execute("SELECT reply FROM replies WHERE key = ?", [key]).fetchone()
            if row and not (anew and key not in self._written):
                self.reused += key not in self._written
                kept = {name: value for name, value in orjson.loads(row[0]).items() if name in kind._fields}
                if kept.get("features"):
                    kept["features"] = np.frombuffer(b64decode(kept["features"]), "<f4")
                reply = kind(**kept)
            else:
                reply = await call()
                stored = orjson.dumps(
                    reply._asdict(), lambda vector: b64encode(vector.astype("<f4").tobytes()).decode()
                )
                self._database.execute("REPLACE INTO replies VALUES (?, ?)", [key, stored])
                self._written.add(key)
        return priced(reply, own)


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


@dataclass
class CachedModels:
    models: Models
    settings: Settings
    cache: Cache

    @cached_property
    def classifier(self) -> Predictor | None:
        classifier, own = self.models.classifier, self.settings.model_for("predict")
        # Nothing shows whether a function has been retrained under the same name.
        if not classifier or kind_of(own.classifier or "") is Function:
            return classifier
        return _Cached(classifier.name, classifier, own, self.cache)

    def model(self, stage: ModelStage) -> Model | None:
        model = self.models.model(stage)
        return model and _Cached(model.name, model, self.settings.model_for(stage), self.cache)

    def encoder(self, name: str) -> Predictor:
        return self.models.encoder(name)


@dataclass
class _Cached(Generic[Inner]):
    name: str
    inner: Inner
    own: ModelSettings
    cache: Cache

    async def complete(self: "_Cached[Model]", request: Request) -> Reply:
        # The embedded model gives probabilities whether or not they are wanted.
        asked = request._replace(weigh=False) if self.own.name == LOCAL else request
        # Without a template, the key is the one that version 0.1.0 kept the reply under.
        key = asked.key if asked.template else asked[:7]
        return await self.cache.fetch(self.own, key, Reply, lambda: self.inner.complete(request))

    async def predict(self: "_Cached[Predictor]", question: Question) -> Prediction:
        # No threshold is in the key, so others are tried for free.
        task = question.task
        judged = task.positive, task.question, task.categories, sorted(question.counted)
        asked = question.text, question.parent, question.draw, question.features, judged, self._files
        return await self.cache.fetch(self.own, asked, Prediction, lambda: self.inner.predict(question))

    @cached_property
    def _files(self) -> list[tuple[str, int]]:
        """A model in a folder may be trained again under the same name."""
        folder = (self.own.classifier or "").partition(":")[2]
        files = Path(folder).expanduser().rglob("*") if folder else ()
        return sorted((str(file.resolve()), file.stat().st_mtime_ns) for file in files if file.is_file())


@dataclass
class Estimator:
    """The real stages build the real prompts, and these stand-ins only count them."""

    settings: Settings

    @property
    def classifier(self) -> Predictor | None:
        own = self.settings.model_for("predict")
        return _StandIn(own.classifier, own, self.settings.policy.categories) if own.classifier else None

    def model(self, stage: ModelStage) -> Model | None:
        own = self.settings.model_for(stage)
        return _StandIn(own.name, own) if own.name and not own.classifier else None

    def encoder(self, name: str) -> Predictor:
        return _StandIn(name, ModelSettings())


@dataclass
class _StandIn:
    name: str
    own: ModelSettings
    categories: Collection[str] = ()

    async def predict(self, question: Question) -> Prediction:
        return Prediction(dict.fromkeys(self.categories or [question.task.positive], 0.0))

    async def complete(self, request: Request) -> Reply:
        """A rewrite is as long as its source; other free text, such as reasoning, runs to its cap."""
        if request.choices:
            text = request.choices[0]
        elif request.temperature and (tagged := _TAGGED.match(request.user)):
            text = tagged[2]
        else:
            text = "." * _CHARS_PER_TOKEN * request.max_tokens
        read, written = (len(part) // _CHARS_PER_TOKEN + 1 for part in (request.system + request.user, text))
        return priced(Reply(text, prompt_tokens=read, completion_tokens=written + self.own.reasoning_tokens), self.own)
