"""The labels, strata and groups of one audit. They are a task's, or are learnt from a file and its positive label."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Self

from ooc_stream.audit.join.inference import read_text
from ooc_stream.audit.spelling import are_scores, category_key, classes_among, group_key, groups_listed, unmarked
from ooc_stream.errors import BadInput, SetupError
from ooc_stream.mentions import Reading
from ooc_stream.messages.audit import FILE
from ooc_stream.messages.fields import MAX_GROUPS, tidy
from ooc_stream.policy.task import NO, YES, Task, Variable, letters
from ooc_stream.reports.sentences import Speaker

WHOLE = "all"
"""The one stratum of a task with no adjustment."""

_MAX_SPELLINGS = 10_000


@dataclass
class Vocabulary:
    name: str
    positive: str
    stratified: bool = True
    task: Task | None = None
    counted: Collection[str] = ()
    """The categories that `[policy]` names. With none, all count."""
    labels: set[str] = field(default_factory=set)
    """Without a task, those met so far, each as it was first spelt."""
    _spellings: dict[str, str] = field(default_factory=dict)
    _classes: set[str] = field(default_factory=set)
    """Without a task, the keys of the labels that `learn` took for real."""
    _aliases: dict[str, str] = field(default_factory=dict)
    _groups: dict[tuple[str, str], str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for attribute, context in self.task.contexts.items() if self.task else ():
            self.read_groups(attribute, context.values)

    @classmethod
    def of(cls, task: Task, counted: Collection[str] = ()) -> Self:
        return cls(task.name, task.positive, task.adjustment != "none", task, counted)

    @classmethod
    def bare(cls, positive: str, counted: Collection[str] = ()) -> Self:
        return cls(FILE, tidy(positive), counted=counted)

    @property
    def variable(self) -> Variable | None:
        return self.task.adjustment if self.task and isinstance(self.task.adjustment, Variable) else None

    @property
    def speaker(self) -> Speaker:
        return Speaker(self.positive, self.stratified, bool(self.variable))

    def needs_cue(self, attribute: str) -> bool:
        context = self.task.contexts.get(attribute) if self.task else None
        return context is not None and context.applies == "mentioned"

    def read(self, text: str) -> Reading:
        """The text's language, and the groups that it names."""
        return read_text(text, self.task)

    def read_groups(self, attribute: str, written: Iterable[str]) -> tuple[str, ...]:
        """Each group once, as the task spells it or else as it was first spelt."""
        context = self.task.contexts.get(attribute) if self.task else None
        names = set()
        for name in (part for each in written for part in groups_listed(each, context.values if context else ())):
            key = attribute, group_key(name)
            spelt = name if context and name in context.values else self._groups.get(key) or unmarked(name)
            if len(self._groups) < _MAX_SPELLINGS:
                self._groups.setdefault(key, spelt)
            names.add(spelt)
        return tuple(sorted(names))

    def learn(self, labels: Counter[str], predictions: Counter[str]) -> None:
        """Looks at the names in a file's first rows, to refuse scores and to know a misspelt label when it comes."""
        for column, names in ("prediction", predictions), ("label", labels):
            if are_scores(names.keys() - {self.positive, *(self.task.labels if self.task else ())}):
                raise SetupError(
                    f"the {column}s are scores; give --{column}-threshold, such as 0.5, "
                    f"and a score from that value up counts as {self.positive}"
                )
        if self.task:
            return
        others = [name for name, _ in labels.most_common() if self._key(name) != self._key(self.positive)]
        if predictions and predictions.keys() <= {"true", "false"} - labels.keys():
            # As a threshold on scores gives them: the positive label, and the other.
            self._aliases = {"true": self.positive, "false": others[0] if others else "false"}
        keyed = [Counter(map(self._key, names.elements())) for names in (labels, predictions)]
        self._classes = classes_among(keyed[0], keyed[1], self._key(self.positive))
        for name in [self.positive, *others, *predictions]:
            if self._key(name) in self._classes:
                self._spellings.setdefault(self._key(name), name)

    def read_label(self, written: str) -> str:
        if self.task:
            return self.task.read_label(written)
        if not self._spellings:
            self._spellings[self._key(self.positive)] = self.positive
        if (key := self._key(written)) not in self._classes and len(self._classes) > 1:
            known = ", ".join(sorted(self._spellings.values()))
            raise BadInput(f"{written[:40]!r} is not one of this file's labels ({known}); correct it, or give --task")
        if key not in self._spellings and len(self._spellings) >= MAX_GROUPS:
            raise BadInput(f"there are more than {MAX_GROUPS} different labels and predictions; are they scores?")
        self.labels.add(label := self._spellings.setdefault(key, written))
        return label

    def implied_label(self, categories: Iterable[str] | None) -> str | None:
        """For a row that gives only the categories which apply. It is the truth, so no model's own policy has a say."""
        if categories is None:
            return None
        if any(not self.counted or category_key(name) in map(category_key, self.counted) for name in categories):
            return self.positive
        if self.task:
            return self.task.negative
        others = set(self._spellings.values()) - {self.positive} or {f"not {self.positive}"}
        return others.pop() if len(others) == 1 else None

    def _key(self, written: str) -> str:
        """The same for all ways to write one label. 1 and 0 mean the positive one and the other, as in a task."""
        positive, key = letters(self.positive), letters(self._aliases.get(written, written))
        if positive not in YES and (positive in NO or positive.isdecimal()):
            return key
        if key in YES or key == positive:
            return "1"
        return "0" if key in NO | {f"non{positive}", f"not{positive}"} else key

    def read_adjustment(self, written: str) -> str:
        if self.variable and written not in self.variable.values:
            raise BadInput(f"the adjustment is not one of the task's ({', '.join(self.variable.values)})")
        return written

    def stratum(self, label: str | None, adjustment: str | None) -> str | None:
        """The true S."""
        if not self.stratified:
            return WHOLE
        return adjustment if self.variable else label
