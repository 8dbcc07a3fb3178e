"""`transform = "edit"`: code puts a slot where each cue was, and fills the slots for each value."""

from collections.abc import Sequence

from ooc_stream.clients.model import Reply, Request
from ooc_stream.messages import Branch, text_hash
from ooc_stream.messages.reasons import FINAL, Void
from ooc_stream.method.calls import Calls
from ooc_stream.method.parents import joined, parted
from ooc_stream.method.transform import Transform
from ooc_stream.policy.actions import Scores
from ooc_stream.policy.prompts import render
from ooc_stream.policy.task import Task
from ooc_stream.predictors.predictor import Models
from ooc_stream.settings.model import ModelStage


class Swap(Transform):
    @staticmethod
    def suits(task: Task) -> bool:
        return task.editable and task.negative is not None

    def applying(self, text: str) -> list[str]:
        blind = self.recipe.blind
        if len(blind) == len(self.recipe.task.contexts):
            return []
        return [name for name in super().applying(text) if name not in blind]

    def calls_a_model(self, stage: ModelStage, models: Models) -> bool:
        return stage == "abduct" and self._asks(self.recipe.applying([]), models)

    def clears(self, baseline: Scores) -> bool:
        # A model that only answers yes or no gives 0, which says nothing of how sure it is.
        sure = 0 < max(baseline.values(), default=0) < self.recipe.method.clear_below
        return sure and not self.recipe.policy.flagged(baseline)

    async def abduct(self, calls: Calls) -> None:
        envelope, editor = calls.envelope, self.recipe.editor
        if envelope.slotted is not None:
            return
        text = joined(calls.text, calls.parent)
        envelope.slotted = editor.slot(text, envelope.contexts)
        if unlisted := self.recipe.unlisted(envelope.contexts):
            named = {name: editor.value_words(text, name) for name in unlisted}
            envelope.slotted = editor.extend(envelope.slotted, named)
        if self._asks(envelope.contexts, calls.models):
            await self._find_more(calls, envelope.slotted)

    async def act(self, calls: Calls) -> None:
        envelope, recipe = calls.envelope, self.recipe
        if envelope.slotted is not None and not envelope.branches:
            # Seeded by the slotted text, so that texts that differ only in their cues get the same fills.
            fills = recipe.editor.fills(envelope.slotted, recipe.seed(text_hash(envelope.slotted)), recipe.max_fills)
            has_parent = bool(calls.parent)
            for fill in fills:
                text, parent = parted(fill.text, has_parent)
                envelope.branches.append(Branch(contexts=fill.contexts, rewrite=text, parent=parent))

    def _asks(self, contexts: Sequence[str], models: Models) -> bool:
        return bool(self.recipe.unlisted(contexts) or (self.recipe.method.find_spans and models.model("abduct")))

    async def _find_more(self, calls: Calls, slotted: str) -> None:
        """The model sees the slotted text, so what it finds cannot depend on the cues that were there."""
        envelope, task, editor = calls.envelope, self.recipe.task, self.recipe.editor
        contexts = "\n".join(f"{name}: {task.contexts[name].description}" for name in envelope.contexts)
        system, user = render(task.prompts.find, editor.display(slotted), subject=task.subject, contexts=contexts)
        for attempt in range(self.recipe.method.redraws + 1):
            reply = await calls.ask(Request(system, user, 48 + 200 * attempt), attempt)
            spans = {} if reply.void else _spans(reply.text, envelope.contexts)
            envelope.slotted = editor.extend(slotted, spans)
            # Where there are cue lists, they stand. Where there are none, no answer would mean no protection.
            if not self.recipe.unlisted(envelope.contexts) or envelope.slotted != slotted or _none(reply, spans, user):
                return
            if reply.void in FINAL:
                break
        envelope.halted = Void("abduct", reply.void or "unreadable")


def _none(reply: Reply, spans: dict[str, list[str]], asked: str) -> bool:
    """Whether the model said "none", or named only words of the text that may not be hidden."""
    words = [word.lower() for found in spans.values() for word in found]
    return not reply.void and (all(word in asked.lower() for word in words) if spans else "none" in reply.text.lower())


def _spans(answer: str, contexts: Sequence[str]) -> dict[str, list[str]]:
    spans: dict[str, list[str]] = {}
    for line in answer.splitlines():
        name, _, words = line.rpartition(":")
        name = contexts[0] if len(contexts) == 1 else name.strip("-*• ").lower()
        if name in contexts:
            found = (word.strip("-*•\"'. ") for word in words.split(","))
            spans.setdefault(name, []).extend(word for word in found if word and word.lower() != "none")
    return spans
