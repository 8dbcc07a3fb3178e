"""Texts with what is known about them, whether they come from a file or from the record."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ooc_stream.audit.vocabulary import Vocabulary
from ooc_stream.errors import BadInput
from ooc_stream.figures.quality import Judged
from ooc_stream.files.reader import Reader
from ooc_stream.messages import Item
from ooc_stream.messages.fields import Name
from ooc_stream.method.recipe import Recipe, load_recipes
from ooc_stream.settings import Settings

Source = Literal["given", "spot_check", "queue"]
"""Where a label came from: the team gave it, or a moderator did on a random item, or on one that needed a person."""


@dataclass(frozen=True, eq=False)
class LabelledText:
    id: str
    text: str
    label: str | None
    stratum: str | None
    groups: dict[str, list[str]]
    categories: list[str] | None = None
    parent: str | None = None
    inferred: bool = False
    """Whether its groups were looked for in the text."""
    source: Source = "given"
    weight: float = 1.0
    """One over the chance that it was sampled, where the audit weighs its rows."""
    traffic: float = 1.0
    """For how much of the ordinary traffic it stands. A row that was picked for its verdict stands for none."""

    @property
    def fair(self) -> bool:
        """Whether its label may measure a model. Those of the review queue only teach, since the model picked them."""
        return bool(self.label) and self.source != "queue"

    def judged(self, prediction: str | None, action: str | None) -> Judged:
        """A review is a flag, and its prediction the positive label; but after a failure there is no prediction."""
        return Judged(prediction, self.label, self.stratum, self.groups, weight=self.weight, review=action == "review")


class FileRow(Item):
    from_queue: Name = None
    """The sheet of `review export` has it."""


class RowReader:
    """Reads an item's label and groups in the main task's terms."""

    def __init__(self, settings: Settings) -> None:
        self.recipe, self._infers = main_recipe(settings), settings.audit.infer_groups
        self.vocabulary = Vocabulary.of(self.recipe.task, settings.policy.categories)

    def __call__(self, item: Item) -> LabelledText:
        """Given groups win, and `{}` is an answer: to mix found groups in among such rows would blur the cells."""
        vocabulary, recipe = self.vocabulary, self.recipe
        if item.task not in (None, vocabulary.name):
            raise BadInput(f"it is for another task than {vocabulary.name}")
        label = vocabulary.read_label(item.label) if item.label else vocabulary.implied_label(item.categories)
        stratum = vocabulary.stratum(label, item.adjustment and vocabulary.read_adjustment(item.adjustment))
        inferred, chosen = self._infers and item.groups is None, recipe.method.contexts
        written = vocabulary.read(item.text).groups if inferred else item.groups or {}
        groups = {
            name: list(vocabulary.read_groups(name, own))
            for name, own in written.items()
            if name in chosen or not chosen
        }
        return LabelledText(item.id, item.text, label, stratum, groups, item.categories, item.parent, inferred)

    def of_file(self, file: Reader) -> list[LabelledText]:
        rows = []
        for line, item in file.messages(FileRow, number_ids=True):
            try:
                rows.append(replace(self(item), source="queue", traffic=0) if item.from_queue else self(item))
            except BadInput as error:
                file.reject(line, error)
        return rows


def inference_notes(rows: Sequence[LabelledText]) -> list[str]:
    count = sum(row.inferred for row in rows)
    return [f"{count:,} rows give no groups, so theirs were found in the texts."] if count else []


def main_recipe(settings: Settings) -> Recipe:
    """With no calibration, and with the transform that suits any task."""
    uncalibrated = changed(settings, "policy", calibration=None)
    return next(iter(load_recipes(changed(uncalibrated, "method", transform="rewrite")).values()))


def changed(settings: Settings, section: str, **changes: object) -> Settings:
    return settings.model_copy(update={section: getattr(settings, section).model_copy(update=changes)})
