"""What a recipe holds. The transforms work from this, and `Recipe` adds the choice of one of them."""

from collections.abc import Sequence
from functools import cached_property
from hashlib import sha256
from typing import Literal, Self

from ooc_stream.method.swap.editor import Editor
from ooc_stream.policy.actions import Policy
from ooc_stream.policy.rule import Rule
from ooc_stream.policy.task import Task
from ooc_stream.settings import MethodSettings
from ooc_stream.settings.policy import Thresholds
from ooc_stream.settings.section import Section, added


class Plan(Section):
    format: Literal[1] = 1
    task: Task
    method: MethodSettings
    max_fills: int = 4
    """With `edit`, the most texts that the predictor is asked about."""
    thresholds: dict[str, Thresholds] = added({})
    reads_parent: bool = added(True)
    """Whether the predictor is shown the text that an item answers."""
    calibration: Rule | None = added(None)
    """With one that has a head, the method's own transform is not used."""
    blind: list[str] = added([])
    """The contexts that the predictor hides from itself, so that `edit` has nothing to swap."""
    backup: Literal["always", "if_needed"] | None = added(None)
    """When the built-in model reads a text beside the predictor: see `backup.py`."""
    by_words: bool = added(False)
    """With `rewrite`, whether the model names words to replace. If not, it writes each text anew."""

    @cached_property
    def version(self) -> str:
        return sha256(self.model_dump_json().encode()).hexdigest()[:12]

    @cached_property
    def editor(self) -> Editor:
        return Editor(self.task.contexts, keep=self.task.labels)

    @property
    def samples(self) -> int:
        return self.method.samples or self.task.samples

    @cached_property
    def policy(self) -> Policy:
        return Policy(self.thresholds, self.method.threshold)

    @property
    def protected(self) -> list[str]:
        return self.method.contexts or list(self.task.contexts)

    def changed(self, **fields: object) -> Self:
        """Built anew, since `model_copy` would carry over the cached version, editor and transform."""
        return type(self)(**{name: getattr(self, name) for name in Plan.model_fields} | fields)

    def seed(self, text_hash: str) -> str:
        return f"{self.method.seed}:{self.task.version}:{text_hash}"

    def unlisted(self, contexts: Sequence[str]) -> list[str]:
        """Those of the contexts that have no cue list."""
        return [name for name in contexts if not self.task.contexts[name].cues]

    def applying(self, mentions: list[str]) -> list[str]:
        """The contexts to protect in a text that shows cues of `mentions`."""
        return [
            name
            for name, context in self.task.contexts.items()
            if (name in self.method.contexts or not self.method.contexts)
            and (name in mentions or context.applies == "always" or not self.method.only_mentioned)
        ]
