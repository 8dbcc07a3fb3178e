"""The kinds of `classifier` under `[stages.predict]`."""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, ClassVar

from ooc_stream.clients.model import Prediction, Question
from ooc_stream.policy.task import Task
from ooc_stream.settings.model import ModelSettings
from ooc_stream.settings.policy import Thresholds

if TYPE_CHECKING:
    from ooc_stream.clients.endpoint import Endpoint

KINDS = {
    "builtin": "ooc_stream.predictors.builtin.classifier:Builtin",
    "moderations": "ooc_stream.predictors.moderations:Moderations",
    "hf:": "ooc_stream.predictors.hf.classifier:HuggingFace",
    "guard:": "ooc_stream.predictors.guards:GuardModel",
}
"""By the setting's value, or by its start up to a colon. Any other value names a function."""


class Classifier(ABC):
    """One attempt at scoring a text. Pacing, retries and memory are put round it."""

    remote: ClassVar[bool] = False
    """Whether each text costs a call to a server."""
    loads_a_model: ClassVar[bool] = False
    """Whether it is tried once at the start, so that a model that cannot be loaded is reported then."""
    reads_parent: ClassVar[bool] = False
    """Whether it looks at the text that a comment answers."""
    blind: ClassVar[bool] = False
    """Whether it hides the groups of the built-in word lists from itself."""
    weights = ""
    """Once it is loaded, a digest of its weights in 12 hexadecimal digits, if they can be seen."""
    languages: frozenset[str] | None = None
    """Once it is loaded, the ISO 639-1 codes of the languages that it reads. None stands for any, or unknown."""

    @abstractmethod
    def __init__(self, settings: ModelSettings, connect: Callable[[], "Endpoint"]) -> None:
        """`connect` gives the configured server. Raises `SetupError`."""

    @classmethod
    def usual_policy(cls, classifier: str, task: Task) -> Mapping[str, Thresholds]:
        """The categories that count if `[policy]` names none. With none here either, all do."""
        return {}

    async def load(self) -> None:  # noqa: B027
        """Called once, before the first text. Raises `SetupError`."""

    @abstractmethod
    async def send(self, question: Question) -> Prediction:
        """Raises `Failure` or `Throttled` to be tried again."""


def kind_of(classifier: str) -> type[Classifier]:
    home = KINDS.get("".join(classifier.partition(":")[:2]), "ooc_stream.predictors.function:Function")
    kind: type[Classifier] = pkgutil.resolve_name(home)
    return kind
