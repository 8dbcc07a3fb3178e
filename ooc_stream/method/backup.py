"""The built-in model backs up another predictor of abuse, where that one is known to fail.

- It answers in a language that the predictor cannot read.
- It scores self-harm, which most predictors take for a threat or miss.
- It finds the abusive passage in a padded text. Only if the predictor agrees is that passage judged in the text's
  place, so a long text is never flagged on the built-in model's word alone.
"""

import asyncio
import re
from collections.abc import Iterator

from ooc_stream.clients.model import Prediction, Question
from ooc_stream.messages import Backup
from ooc_stream.method.calls import Calls
from ooc_stream.policy.actions import ACTIONS, Scores
from ooc_stream.predictors.builtin import ABUSE
from ooc_stream.settings.model import BUILTIN

_SENTENCE = re.compile(r"\S.*?(?:[.!?]+(?=\s)|[\n。！？।؟]|$)", re.DOTALL)  # noqa: RUF001
_WORD = re.compile(r"\S+")
_LONGEST_SENTENCE, _PIECE = 30, 12
"""In words. A longer sentence is read in overlapping pieces, since padding needs no full stops."""
_SUSPICIOUS = 0.3


async def backed_up(calls: Calls, found: Prediction) -> Prediction:
    """Sets the envelope's `backup`, and gives the baseline: `found`, or the predictor's answer about a passage."""
    envelope, policy, text = calls.envelope, calls.recipe.policy, calls.text
    unread = found.void == "language"
    # Beside a model in this process it costs little. Beside a server, it only keeps a cry for help from removal.
    if not (unread or calls.recipe.backup == "always" or policy.flagged(found.scores)):
        return found
    builtin = calls.models.encoder(BUILTIN)

    async def ask(part: str) -> Prediction:
        return await builtin.predict(Question(part, calls.recipe.task, aside=not unread))

    whole = await ask(text)
    if whole.void:
        return found
    envelope.backup = backup = Backup(model=builtin.name, categories=whole.scores, role="language" if unread else None)
    if unread:
        envelope.models[calls.stage] = builtin.name
    action = policy.action(found.scores)
    if found.void or action == "remove" or _abuse(whole.scores) < _SUSPICIOUS or calls.recipe.backup != "always":
        return found
    if len(spans := list(passages(text))) < 2:
        return found
    scored = await asyncio.gather(*(ask(text[start:end]) for start, end in spans))
    _, (start, end) = max(zip((_abuse(each.scores) for each in scored), spans, strict=True))
    alone = await calls.predict(text[start:end], calls.parent, 0)
    if alone.void or ACTIONS.index(policy.action(alone.scores)) <= ACTIONS.index(action):
        return found
    backup.role, backup.passage = "passage", (start, end)
    return alone


def passages(text: str) -> Iterator[tuple[int, int]]:
    for sentence in _SENTENCE.finditer(text):
        words = [word.span() for word in _WORD.finditer(text, *sentence.span())]
        size = len(words) if len(words) <= _LONGEST_SENTENCE else _PIECE
        for first in range(0, len(words) - size + _PIECE // 2, _PIECE // 2):
            yield words[first][0], words[first : first + size][-1][1]


def _abuse(scores: Scores) -> float:
    return max(scores[name] for name in ABUSE)
