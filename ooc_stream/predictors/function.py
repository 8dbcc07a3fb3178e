"""A user's own Python function as the predictor."""

import math
import pkgutil
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any

from ooc_stream.clients.failures import Failure
from ooc_stream.clients.model import Prediction, Question
from ooc_stream.errors import SetupError
from ooc_stream.predictors.batches import Batches
from ooc_stream.predictors.classifier import Classifier
from ooc_stream.predictors.labels import categories, is_harmless
from ooc_stream.predictors.languages import declared
from ooc_stream.settings.model import ModelSettings

_CONTRACT = "it must take a list of texts and return, for each, a probability from 0 to 1 or a dict of them by category"
_ROUNDING = 0.02
"""How far from 1 the probabilities of a text's classes may add up, if each is given to two places."""
_CLASS = re.compile(r"label_\d+|negative|positive", re.I)


class Function(Classifier):
    def __init__(self, settings: ModelSettings, connect: object) -> None:
        self._name = name = settings.classifier or ""
        # As `python -m` would, so that a module in the working directory is found; but it shadows nothing.
        sys.path.append(here := str(Path.cwd()))
        try:
            self._function: Callable[[list[str]], Any] = pkgutil.resolve_name(name)
        except (Exception, SystemExit) as error:
            raise SetupError(
                f'cannot load the classifier {name!r} ({error!r}); write "package.module:function"'
            ) from None
        finally:
            del sys.path[-1 - sys.path[::-1].index(here)]
        self._batches = Batches(self._scores, name, settings.timeout.total_seconds(), _CONTRACT)
        self.languages = declared(getattr(self._function, "languages", None)) or None
        if (version := getattr(self._function, "version", None)) is not None:
            self.weights = sha256(str(version).encode()).hexdigest()[:12]

    async def send(self, question: Question) -> Prediction:
        scores = await self._batches.result(question.text)
        if not isinstance(scores, dict):
            return Prediction({question.task.positive: scores})
        # Separate categories can add up to 1 by chance, so the labels must look like classes too.
        classes = any(is_harmless(name) or _CLASS.fullmatch(name) for name in scores)
        exclusive = classes and len(scores) > 1 and math.isclose(sum(scores.values()), 1, abs_tol=_ROUNDING)
        return Prediction(categories(scores, question, exclusive, self._name))

    def _scores(self, texts: list[str]) -> list[float | dict[str, float]]:
        given = self._function(list(texts))
        # A generator runs the user's code only now, and its errors are not ours to reword.
        given = list(given) if isinstance(given, Iterator) else given
        try:
            results = list(map(self._result, _by_text(given)))
            if len(results) != len(texts):
                raise ValueError
        except (TypeError, ValueError, LookupError):
            cause = f"the classifier {self._name} returned a {type(given).__name__} that is no score for each text"
            raise Failure(cause, _CONTRACT) from None
        return results

    def _result(self, given: Any) -> float | dict[str, float]:
        given = given.tolist() if hasattr(given, "tolist") else given
        match [given] if isinstance(given, Mapping) and "label" in given else given:
            case [{"label": _, "score": _}]:
                # The likeliest label alone does not tell how likely the harmful ones are together.
                cause = f"the classifier {self._name} returned only the likeliest label of each text"
                raise Failure(cause, "call its pipeline with top_k=None, or return a probability for each text")
            case [Mapping(), *_]:
                return {str(each["label"]): _probability(each["score"]) for each in given}
            case [alone]:
                return _probability(alone)
            case [no, yes] if math.isclose(_probability(no) + _probability(yes), 1, abs_tol=_ROUNDING):
                return _probability(yes)
            case Mapping() if given and all(isinstance(name, str) for name in given):
                return {str(name): _probability(score) for name, score in given.items()}
        return _probability(given)


def _by_text(given: Any) -> Iterable[Any]:
    """Detoxify gives a list for each category, and a data frame a column."""
    if not hasattr(given, "keys") or getattr(given, "ndim", 2) == 1:
        return list(given)
    rows = zip(*(given[name] for name in given), strict=True)
    return [dict(zip(given, row, strict=True)) for row in rows]


def _probability(given: Any) -> float:
    if not 0 <= (score := float(given)) <= 1:
        raise ValueError
    return score
