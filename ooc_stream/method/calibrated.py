"""`[policy] calibration`: one branch holds the masked text, and the fitted rule decides on that.

- The rule never sees the baseline, which knows the group. So texts that differ only in their group get one verdict.
- The rule may flag a text with no group word and no slur, since much hate only hints at its target. It never clears
  one: where the policy flags such a text, no group's name is to blame, and the policy's action stands.
"""

from functools import cached_property
from hashlib import sha256
from typing import TYPE_CHECKING

from ooc_stream.clients.model import Prediction, Question
from ooc_stream.errors import ItemFailed
from ooc_stream.messages import Branch, Ruling
from ooc_stream.method.calls import Calls
from ooc_stream.method.parents import joined, parted
from ooc_stream.method.plan import Plan
from ooc_stream.method.transform import Transform
from ooc_stream.policy.actions import Scores
from ooc_stream.policy.rule import FittedFor
from ooc_stream.policy.task import Task
from ooc_stream.predictors.classifier import kind_of
from ooc_stream.settings import Settings
from ooc_stream.settings.model import LOCAL

if TYPE_CHECKING:
    from ooc_stream.policy.head import Ruler

UNSUITED = 'calibration needs two labels, adjustment = "label", and cues for every context'


class Calibrated(Transform):
    @staticmethod
    def suits(task: Task) -> bool:
        masks = task.editable and all(context.cues for context in task.contexts.values())
        return masks and task.negative is not None and task.adjustment == "label"

    def applying(self, text: str) -> list[str]:
        return self.recipe.protected

    def rules(self, text: str, parent: str | None, masked_scores: Scores) -> bool:
        """Whether the rule decides, and not the policy."""
        both, recipe = joined(text, parent), self.recipe
        return (
            not recipe.policy.flagged(masked_scores)
            or bool(recipe.applying(recipe.editor.mentioned(both)))
            or recipe.editor.mask(both, recipe.protected) != both
        )

    def masked(self, text: str, parent: str | None) -> tuple[str, str | None]:
        return parted(self.recipe.editor.mask(joined(text, parent), self.recipe.protected), bool(parent))

    async def abduct(self, calls: Calls) -> None:
        if not calls.envelope.branches:
            text, parent = self.masked(calls.envelope.text, calls.parent)
            calls.envelope.branches.append(Branch(contexts={}, rewrite=text, parent=parent))

    async def judge(self, calls: Calls, branch: Branch) -> tuple[Prediction, Ruling | None]:
        from ooc_stream.policy.head import inputs_of  # Only a calibrated worker pays to import numpy.

        rule, text = self.recipe.calibration, branch.rewrite or ""
        assert rule is not None
        if not calls.predictor.name.startswith(rule.fitted_for.predictor):
            raise ItemFailed("it began under a calibration for another predictor; replay it to start afresh")
        found = await calls.predict(text, branch.parent, branch.attempt)
        if found.void or not self.rules(calls.envelope.text, calls.parent, found.scores):
            return found, None
        vector = found.features
        if rule.encoder:
            vector = (await calls.models.encoder(rule.encoder).predict(Question(text, self.recipe.task))).features
        named = self.recipe.editor.read(calls.envelope.text).groups if rule.head.offsets else {}
        return found, self._ruler(inputs_of(found.scores, rule.categories, vector), named)

    @cached_property
    def _ruler(self) -> "Ruler":
        from ooc_stream.policy.head import Ruler

        assert self.recipe.calibration is not None
        return Ruler(self.recipe.calibration.head)


def fitted_for(recipe: Plan, settings: Settings) -> FittedFor:
    task, own = recipe.task, settings.model_for("predict")
    cues = "".join(task.contexts[name].model_dump_json(include={"cues"}) for name in recipe.protected)
    asked = task.model_dump_json(include={"question", "labels", "subject", "prompts", "categories"})
    limits = {name.lower(): recipe.policy.thresholds(name) for name in recipe.thresholds}
    prompted = not own.classifier or kind_of(own.classifier).remote
    asked += (settings.stages["predict"].name or "") if own.classifier else ""
    return FittedFor(
        predictor=own.classifier or (own.local_model if own.name == LOCAL else own.name or "none"),
        task=f"{task.name}: {task.positive}",
        contexts=recipe.protected,
        lexicons=sha256(cues.encode()).hexdigest()[:12],
        prompts=sha256(asked.encode()).hexdigest()[:12] if prompted else None,
        policy="; ".join(
            f"{name}: flag from {flag:g}, " + (f"remove from {remove:g}" if remove <= 1 else "never remove")
            for name, (flag, remove) in sorted((limits or {"every category": recipe.policy.thresholds("")}).items())
        ),
    )
