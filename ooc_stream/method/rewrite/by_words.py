"""Algorithm 1 with a model that only names words, so that code keeps every other character as it was written.

- Abduct asks once which words tell the group. Those on a cue list become slots, and the others become gaps.
- Act fills the slots from the lists, and asks for words to fill the gaps. It never shows the model what was there.
- In a text that may be abuse, a small model also names everyday words and insults that no list has. So where lists
  cover the contexts, only a name is hidden, and only a name may take its place.
- Where an answer is of no use, the branch has only its listed words swapped. A context with no list cannot fall back on
  one, so there the branch is void if abduct fails.
"""

from ooc_stream.messages import Branch
from ooc_stream.messages.reasons import Cause, Void
from ooc_stream.method.calls import Calls
from ooc_stream.method.parents import joined, parted
from ooc_stream.method.rewrite import questions
from ooc_stream.method.rewrite.checks import Checked
from ooc_stream.method.rewrite.survival import abuse_changed
from ooc_stream.method.rewrite.transform import SWAPPED, Rewrite, note
from ooc_stream.method.swap.template import Template
from ooc_stream.predictors.labels import is_about_abuse


class RewriteByWords(Rewrite):
    async def abduct(self, calls: Calls) -> None:
        envelope, waiting, void = calls.envelope, [branch for _, branch in calls.waiting], None
        if envelope.found is None:
            envelope.found, void = await self._find(calls, max(branch.attempt for branch in waiting))
        if void and self.recipe.unlisted(envelope.contexts):
            for branch in waiting:
                branch.void = Void("abduct", void)
            return
        envelope.found = envelope.found or []
        hidden = parted(self.recipe.editor.display(self._gapped(calls)), bool(calls.parent))[0]
        for branch in waiting:
            branch.hidden = hidden
            note(branch, [void, SWAPPED] if void else [])

    async def _find(self, calls: Calls, attempt: int) -> tuple[list[str] | None, Cause | None]:
        # A description makes a small model name too much, but it is all that says what a context with no list is.
        contexts = {name: self.recipe.task.contexts[name] for name in calls.envelope.contexts}
        asked = " or ".join(f"the {name}" if each.cues else each.description for name, each in contexts.items())
        cap = 40 + min(len(calls.text) // 20, 160) + 200 * attempt
        reply = await calls.ask(questions.request(questions.WHICH_WORDS, calls.text, asked, cap), attempt)
        found = None if reply.void else questions.words_named(reply.text, calls.text)
        if found is None:
            return None, reply.void or "unreadable"
        return questions.names_among(found, calls.text) if self._names_only(calls) else found, None

    def _names_only(self, calls: Calls) -> bool:
        return is_about_abuse(self.recipe.task) and not self.recipe.unlisted(calls.envelope.contexts)

    async def _show(self, calls: Calls, index: int, branch: Branch) -> None:
        gapped, unlisted = self._gapped(calls), self.recipe.unlisted(calls.envelope.contexts)
        # With no list, the swap puts the value's own name in every gap, and so it needs the check too.
        swap, branch.parent = self._filled(calls, index, gapped if unlisted else self._slotted(calls))
        source = calls.text if unlisted else swap
        written, parent = await self._write_gaps(calls, index, gapped)
        fault = written.void or await abuse_changed(calls, source, written.text, None if unlisted else "language")
        if not fault:
            branch.rewrite, branch.parent = written.text, parent
        elif void := await abuse_changed(calls, source, swap):
            branch.void = Void("act", void)
        else:
            branch.rewrite = swap
            note(branch, [fault, SWAPPED])

    async def _write_gaps(self, calls: Calls, index: int, gapped: str) -> tuple[Checked, str | None]:
        """The text and its parent, with the model's words in the gaps."""
        editor, branch = self.recipe.editor, calls.envelope.branches[index]
        filled: dict[int, str] | None = {}
        if gaps := Template.read(gapped).gaps:
            shown, _ = self._filled(calls, index, gapped, {gap: f"[{at}]" for at, gap in enumerate(gaps, 1)})
            asked = ", ".join(f"{words} ({name})" for name, words in self._worded(calls, index).items())
            request = questions.request(questions.FILL_GAPS, shown, asked, 16 + 12 * len(gaps) + 200 * branch.attempt)
            reply = await calls.ask(request, branch.attempt)
            if reply.void or not (filled := questions.gaps_filled(reply.text, gaps)):
                return Checked("", [], reply.void or "unreadable"), None
            are_names = all(map(questions.is_name, filled.values()))
            if any(map(editor.carries_meaning, filled.values())) or (self._names_only(calls) and not are_names):
                return Checked("", [], "meaning_added"), None
            filled = {gap: editor.recast(words, self._shown(branch)) or words for gap, words in filled.items()}
        text, parent = self._filled(calls, index, gapped, filled)
        return Checked(text, [], None), parent

    def _gapped(self, calls: Calls) -> str:
        """The model does not say which context a word tells of, so its words go under one."""
        envelope, editor, both = calls.envelope, self.recipe.editor, joined(calls.text, calls.parent)
        unlisted = self.recipe.unlisted(envelope.contexts)
        named = [word for name in unlisted for word in editor.value_words(both, name)]
        words = [*dict.fromkeys(named), *(envelope.found or ())]
        return editor.extend(self._slotted(calls), {(unlisted or envelope.contexts)[0]: words})
