"""`[policy] calibration`: one branch holds the masked text, and the fitted rule decides on that.

- The rule never sees the baseline, which knows the group. So texts that differ only in their group get one verdict.
- The rule may flag a text with no group word and no slur, since much hate only hints at its target. It never clears
  one: where the policy flags such a text, no group's name is to blame, and the policy's action stands. With a
  model that is blind to groups no name is ever to blame, and the rule may settle whatever the policy leaves to review.
- A text is masked as the rule's own rows were, whatever newer files use.
"""

from functools import cached_property
from hashlib import sha256
from typing import TYPE_CHECKING, NamedTuple

from ooc_stream.clients.model import Prediction, Question
from ooc_stream.errors import ItemFailed, SetupError
from ooc_stream.mentions.lexicons import GRAMMAR
from ooc_stream.mentions.marking import GROUP, SLUR, mark
from ooc_stream.messages import Branch, Ruling
from ooc_stream.method.calls import Calls
from ooc_stream.method.parents import joined, parted
from ooc_stream.method.plan import Plan
from ooc_stream.method.transform import Transform
from ooc_stream.policy.actions import Policy, Scores
from ooc_stream.policy.rule import REFIT, FittedFor, Mask, Rule
from ooc_stream.policy.task import Task
from ooc_stream.predictors.classifier import kind_of
from ooc_stream.predictors.fingerprint import Fingerprint, fingerprint
from ooc_stream.predictors.predictor import Models
from ooc_stream.settings import Settings

if TYPE_CHECKING:
    import numpy as np

    from ooc_stream.policy.head import Ruler

UNSUITED = 'a fitted rule needs two labels, adjustment = "label", and cues for every context'

_MARKER = "minority"
"""A word, since a classifier that was not trained on `GROUP` takes that for no group at all."""


class Masker(NamedTuple):
    """What a rule reads of a text. `calibrate` fits on the same."""

    recipe: Plan
    mask: Mask

    def masked(self, text: str, parent: str | None) -> tuple[str, str | None]:
        both, editor, protected = joined(text, parent), self.recipe.editor, self.recipe.protected
        if self.mask == "people":
            both = editor.mask(both, protected)
        elif self.mask == "marker":
            hits = [
                hit for hit in editor.read(both).hits if hit.context in (GRAMMAR, *protected) or hit.kind == "insult"
            ]
            both = mark(both, hits).replace(f"{SLUR} ", "").replace(GROUP, _MARKER) if hits else both
        return parted(both, bool(parent))

    def rules(self, text: str, parent: str | None, masked_scores: Scores) -> bool:
        """Whether the rule decides, and not the policy."""
        both, recipe = joined(text, parent), self.recipe
        action = recipe.policy.action(masked_scores)
        return (
            action == "allow"
            or (action == "review" and self.mask == "none")
            or bool(recipe.applying(recipe.editor.mentioned(both)))
            or recipe.editor.mask(both, recipe.protected) != both
        )

    async def inputs(self, masked: str, found: Prediction, rule: Rule, models: Models) -> "np.ndarray":
        """`found` is what the predictor made of the masked text."""
        from ooc_stream.policy.head import inputs_of  # Only a calibrated worker pays to import numpy.

        vector = found.features if rule.hidden_state else None
        if rule.encoder:
            vector = (await models.encoder(rule.encoder).predict(Question(masked, self.recipe.task))).features
        marked = [_MARKER in masked] if self.mask == "marker" else None
        return inputs_of(rule.as_fitted(found.scores), rule.categories, marked, vector)


class Calibrated(Transform):
    def __init__(self, recipe: Plan) -> None:
        super().__init__(recipe)
        assert recipe.calibration is not None
        self._rule, self._masker = recipe.calibration, Masker(recipe, recipe.calibration.mask)

    @staticmethod
    def suits(task: Task) -> bool:
        masks = task.editable and all(context.cues for context in task.contexts.values())
        return masks and task.negative is not None and task.adjustment == "label"

    def applying(self, text: str) -> list[str]:
        return self.recipe.protected

    async def abduct(self, calls: Calls) -> None:
        if not calls.envelope.branches:
            text, parent = self._masker.masked(calls.text, calls.parent)
            calls.envelope.branches.append(Branch(contexts={}, rewrite=text, parent=parent))

    async def judge(self, calls: Calls, branch: Branch) -> tuple[Prediction, Ruling | None]:
        rule, text = self._rule, branch.rewrite or ""
        if other := _difference(rule, calls.predictor.name):
            raise ItemFailed(f"it began under a calibration for {other}; replay it to start afresh")
        found = await calls.predict(text, branch.parent, branch.attempt)
        if found.void or not rule.reads(calls.envelope.language):
            return found, None
        if not self._masker.rules(calls.text, calls.parent, found.scores):
            return found, None
        named = self.recipe.editor.read(calls.text).groups if rule.head and rule.head.offsets else {}
        return found, self._ruler(await self._masker.inputs(text, found, rule, calls.models), named)

    @cached_property
    def _ruler(self) -> "Ruler":
        from ooc_stream.policy.head import Ruler

        assert self._rule.head is not None
        return Ruler(self._rule.head)


def mask_for(settings: Settings) -> Mask:
    """For a new rule. A model that is blind by construction masks the text itself, in the way that it was trained."""
    classifier = settings.model_for("predict").classifier
    return "none" if classifier and kind_of(classifier).blind else "marker"


def require_predictor(rule: Rule, name: str, source: str = "the calibration") -> None:
    """`name` is a fingerprint, which holds the weights once the model is loaded."""
    if other := _difference(rule, name):
        raise SetupError(f"{source} was fitted for {other}; {REFIT}")


def _difference(rule: Rule, name: str) -> str | None:
    now = Fingerprint.read(name)
    return Fingerprint.read(rule.fitted_for.predictor).difference(Fingerprint(now.model) if rule.format == 1 else now)


def fitted_for(recipe: Plan, settings: Settings, file_format: int = 2) -> FittedFor:
    """Of a recipe with no calibration. Only what the user chose counts, so that a release's defaults may change."""
    task, own = recipe.task, settings.model_for("predict")
    if file_format == 1:
        asked = task.model_dump_json(include={"question", "labels", "subject", "prompts", "categories"})
        asked += (settings.stages["predict"].name or "") if own.classifier else ""
    else:
        asked = task.model_dump_json(include={"question", "labels", "subject", "categories"})
        asked += task.prompts.model_dump_json(include={"predict"}, exclude_defaults=True)
    named = recipe.thresholds if settings.policy.categories else {}
    policy = Policy(named, recipe.method.threshold)
    limits = {name.lower(): policy.thresholds(name) for name in named} or {"every category": policy.thresholds("")}
    prompted = not own.classifier or kind_of(own.classifier).remote
    return FittedFor(
        predictor=str(fingerprint(settings)),
        task=f"{task.name}: {task.positive}",
        contexts=recipe.protected,
        prompts=sha256(asked.encode()).hexdigest()[:12] if prompted else None,
        policy="; ".join(
            f"{name}: flag from {flag:g}, " + (f"remove from {remove:g}" if remove <= 1 else "never remove")
            for name, (flag, remove) in sorted(limits.items())
        ),
    )
