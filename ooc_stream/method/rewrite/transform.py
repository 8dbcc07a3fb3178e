"""`transform = "rewrite"`: Algorithm 1. A language model hides the contexts, and then shows a drawn value of each.

The prediction is that of all M branches, each redrawn while it is void and may be: the most common one, if more than
half of M are valid and there is no tie. Lazy voting opens only as many as could fix that outcome, and stops once the
rest cannot change it.

Here the model writes each text anew, from the task's prompts. `by_words.py` has it name words, which is the default.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import median_low
from typing import cast

from ooc_stream.clients.model import Request
from ooc_stream.mentions import plain
from ooc_stream.messages import Action, Branch, Envelope
from ooc_stream.messages.reasons import Cause, Void
from ooc_stream.method.calls import Calls, seed_of, together
from ooc_stream.method.draws import pick, uniform
from ooc_stream.method.parents import joined, parted
from ooc_stream.method.rewrite.checks import Checked, check_hidden, check_rewrite, check_shown, is_related
from ooc_stream.method.rewrite.survival import abuse_changed
from ooc_stream.method.swap.transform import Swap
from ooc_stream.method.transform import Transform
from ooc_stream.policy.actions import ACTIONS, Scores
from ooc_stream.policy.prompts import render, unwrap
from ooc_stream.policy.task import Variable
from ooc_stream.predictors.predictor import Models
from ooc_stream.settings.model import ModelStage

TEMPERATURE = 0.7
SWAPPED = "swapped"
"""The repair by which a word swap takes the place of a rewrite that failed."""


class Rewrite(Transform):
    weighs = False
    predicts_when_contested = True

    def calls_a_model(self, stage: ModelStage, models: Models) -> bool:
        return True

    def slot_at_intake(self, text: str, contexts: Sequence[str]) -> str | None:
        """A swap of pronouns and titles is exact. A context that always applies may hide in other words, though."""
        task, method, editor = self.recipe.task, self.recipe.method, self.recipe.editor
        wanted = method.swap_pronouns and task.contested == "review" and not self.recipe.applying([])
        exact = wanted and contexts and Swap.suits(task) and editor.only_pronouns(text)
        return editor.slot(text, contexts) if exact else None

    def for_item(self, envelope: Envelope) -> Transform:
        return super().for_item(envelope) if envelope.slotted is None else Swap(self.recipe)

    async def abduct(self, calls: Calls) -> None:
        await together([self._hide(calls, *pair) for pair in calls.waiting])

    async def act(self, calls: Calls) -> None:
        await together([self._show(calls, *pair) for pair in calls.waiting])

    def wanted(self, branches: Sequence[Branch], redrawable: int) -> int:
        left = redrawable + self.recipe.samples - len(branches)
        if not self.recipe.method.lazy:
            return left
        _, lead, valid = _standing(branches)
        short = self.quorum(branches) - valid
        return 0 if short > left else min(left, max(0, short, (left - lead) // 2 + 1))

    def redraw(self, branch: Branch) -> int:
        # A rewrite whose prediction was void is written again too.
        written, branch.rewrite = branch.rewrite, None
        return 2 if written else 1

    def quorum(self, branches: Sequence[Branch]) -> int:
        return self.recipe.samples // 2 + 1

    def elect(self, valid: Sequence[Branch], mean: Scores) -> tuple[str | None, Action] | None:
        leader, lead, _ = _standing(valid)
        actions = [self.recipe.policy.action(branch.scores) for branch in valid if branch.prediction == leader]
        return (leader, ACTIONS[median_low(map(ACTIONS.index, actions))]) if lead else None

    async def _hide(self, calls: Calls, index: int, branch: Branch) -> None:
        envelope, recipe, task = calls.envelope, self.recipe, self.recipe.task
        wording = pick(task.prompts.abduct_instructions, seed_of(envelope, recipe), index, "abduct")
        instruction = " ".join(
            wording.format(description=context.description, values=", ".join(context.values))
            for context in map(task.contexts.__getitem__, envelope.contexts)
        )
        found = await self._write(calls, index, task.prompts.abduct, calls.text, instruction)
        if recipe.method.check_rewrites and _keep(calls, branch, found):
            found = check_hidden(recipe.editor, found.text, envelope.contexts, calls.text)
        branch.hidden = _keep(calls, branch, found)

    async def _show(self, calls: Calls, index: int, branch: Branch) -> None:
        recipe, task, seed = self.recipe, self.recipe.task, seed_of(calls.envelope, self.recipe)
        wording = pick(task.prompts.act_instructions, seed, index, "act")
        instruction = " ".join(
            wording.format(description=task.contexts[name].description, value=words)
            for name, words in self._worded(calls, index).items()
        )
        found = await self._write(calls, index, task.prompts.act, branch.hidden or "", instruction)
        if recipe.method.check_rewrites and _keep(calls, branch, found):
            found = check_shown(recipe.editor, found.text, branch.contexts, calls.text)
            found = found._replace(void=found.void or await abuse_changed(calls, calls.text, found.text))
            if found.void and task.editable and not recipe.unlisted(list(branch.contexts)):
                found = Checked(self._filled(calls, index, self._slotted(calls))[0], [found.void, SWAPPED], None)
        branch.rewrite = _keep(calls, branch, found)
        if calls.parent:
            # The parent is only context, so its words are swapped to agree, which costs no call.
            bare = recipe.editor.without_values(calls.parent, list(branch.contexts))
            branch.parent = recipe.editor.recast(bare, self._shown(branch))

    def _worded(self, calls: Calls, index: int) -> dict[str, str]:
        """A branch's values as a prompt words them."""
        seed, contexts = seed_of(calls.envelope, self.recipe), self.recipe.task.contexts
        drawn = calls.envelope.branches[index].contexts
        return {name: contexts[name].worded(value, uniform(seed, index, name)) for name, value in drawn.items()}

    def _shown(self, branch: Branch) -> dict[str, str | None]:
        """A branch's values, with None for one that means "show nothing"."""
        contexts = self.recipe.task.contexts
        return {name: value if value in contexts[name].shown else None for name, value in branch.contexts.items()}

    def _slotted(self, calls: Calls) -> str:
        return self.recipe.editor.slot(joined(calls.text, calls.parent), calls.envelope.contexts)

    def _filled(
        self, calls: Calls, index: int, slotted: str, gaps: Mapping[int, str] | None = None
    ) -> tuple[str, str | None]:
        """The text and its parent, with a branch's values in the slots."""
        drawn, chance = (
            self._shown(calls.envelope.branches[index]),
            uniform(seed_of(calls.envelope, self.recipe), index),
        )
        return parted(self.recipe.editor.fill(slotted, drawn, chance, gaps), bool(calls.parent))

    async def _write(self, calls: Calls, index: int, template: str, text: str, instruction: str) -> Checked:
        envelope, task, method, secret = calls.envelope, self.recipe.task, self.recipe.method, ""
        if envelope.proxy and method.pass_proxy:
            asked = task.adjustment if isinstance(task.adjustment, Variable) else task
            secret = task.prompts.secret.format(question=asked.question, proxy=envelope.proxy)
        system, user = render(template, text, subject=task.subject, instruction=instruction, secret=secret)
        attempt = envelope.branches[index].attempt
        # A rewrite may have been cut off, so each further attempt has more room.
        cap = (64 + len(text.encode()) // 2) * (1 + attempt) + 200 * attempt
        reply = await calls.ask(Request(system, user, cap, TEMPERATURE, draw=f"{method.seed}.{index}"), attempt)
        if reply.void or not (rewrite := unwrap(reply.text, user)):
            return Checked("", [], reply.void or "empty")
        found = check_rewrite(text, rewrite)
        found = found._replace(text=plain(found.text))
        if found.void or not method.check_rewrites:
            return found
        related = is_related(self.recipe.editor, text, found.text, envelope.contexts)
        return found if related else found._replace(void="unrelated")


def note(branch: Branch, repairs: Sequence[str]) -> None:
    branch.repairs += [repair for repair in repairs if repair not in branch.repairs]


def failure_of(branch: Branch) -> Cause | None:
    """Why the model's answer for a branch was of no use, whether or not a word swap took its place."""
    if branch.void:
        return branch.void.cause
    return cast(Cause, branch.repairs[branch.repairs.index(SWAPPED) - 1]) if SWAPPED in branch.repairs else None


def _keep(calls: Calls, branch: Branch, found: Checked) -> str | None:
    note(branch, found.repairs)
    branch.void = Void(calls.stage, found.void) if found.void else None
    return None if found.void else found.text


def _standing(branches: Sequence[Branch]) -> tuple[str | None, int, int]:
    """The leading prediction, its lead, and the number of valid branches."""
    counts = Counter(branch.prediction for branch in branches if branch.prediction)
    (leader, first), (_, second), *_ = [*counts.most_common(2), (None, 0), (None, 0)]
    return leader, first - second, counts.total()
