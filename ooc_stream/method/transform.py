"""How a text becomes branches that show other groups. The stages and the vote know no more of it than this."""

from collections.abc import Sequence
from math import isclose
from typing import ClassVar

from ooc_stream.clients.model import Prediction
from ooc_stream.messages import Action, Branch, Envelope, Ruling
from ooc_stream.method.calls import Calls
from ooc_stream.method.plan import Plan
from ooc_stream.policy.actions import Scores
from ooc_stream.policy.task import Task
from ooc_stream.predictors.predictor import Models
from ooc_stream.settings.model import ModelStage


class Transform:
    """This one changes no text. Unless a subclass says otherwise, all branches must be valid, and the mean decides."""

    weighs: ClassVar[bool] = True
    """Whether a language model is asked for its probabilities, or only for its answer."""
    predicts_when_contested: ClassVar[bool] = False

    def __init__(self, recipe: Plan) -> None:
        self.recipe = recipe

    @staticmethod
    def suits(task: Task) -> bool:
        return True

    def applying(self, text: str) -> list[str]:
        """The contexts to protect in a text."""
        return self.recipe.applying(self.recipe.editor.replaceable(text))

    def slot_at_intake(self, text: str, contexts: Sequence[str]) -> str | None:
        """The slotted text, for an item that can skip abduct."""
        return None

    def clears(self, baseline: Scores) -> bool:
        """Whether the baseline may stand untested."""
        return False

    def for_item(self, envelope: Envelope) -> "Transform":
        """A text with nothing to protect has at most one branch, which is itself."""
        return self if envelope.contexts else Transform(self.recipe)

    async def abduct(self, calls: Calls) -> None:
        """Hides the contexts: in each waiting branch's `hidden`, or once for all in the envelope's `slotted`."""

    async def act(self, calls: Calls) -> None:
        """Gives each branch a `rewrite` that shows its values, and makes the branches if there are none yet."""

    async def judge(self, calls: Calls, branch: Branch) -> tuple[Prediction, Ruling | None]:
        """What the predictor says of a branch, and what a calibration makes of that."""
        return await calls.predict(branch.rewrite or "", branch.parent, branch.attempt), None

    def calls_a_model(self, stage: ModelStage, models: Models) -> bool:
        """Whether abduct or act does."""
        return False

    def wanted(self, branches: Sequence[Branch], redrawable: int) -> int:
        """How many branches the next round needs. Void ones are redrawn first, and the rest are new."""
        return redrawable if redrawable == sum(1 for branch in branches if branch.void) else 0

    def redraw(self, branch: Branch) -> int:
        """Takes back what must be made again for a void branch, and gives the number of calls that this costs."""
        return 1

    def quorum(self, branches: Sequence[Branch]) -> int:
        # A mean over some of the branches would lean to the values that they show.
        return len(branches)

    def elect(self, valid: Sequence[Branch], mean: Scores) -> tuple[str | None, Action] | None:
        """The prediction and the action where the valid branches differ, or None for a tie."""
        task, policy = self.recipe.task, self.recipe.policy
        flagged = policy.flagged(mean)
        if flagged and all(isclose(mean[name], policy.thresholds(name)[0]) for name in flagged):
            return None
        return task.positive if flagged else task.negative, policy.action(mean)
