"""The built-in model backs up another predictor of abuse, where that one is known to fail.

- It answers in a language that the predictor cannot read.
- It scores self-harm, which most predictors take for a threat or miss.
- It finds the abusive passage in a padded text. Only if the predictor agrees is that passage judged in the text's
  place, so a long text is never flagged on the built-in model's word alone.
"""

import re
from collections.abc import Awaitable, Callable, Iterator
from math import ceil

from ooc_stream.clients.model import Prediction, Question
from ooc_stream.mentions.lexicons import ENGLISH
from ooc_stream.messages import Action, Backup
from ooc_stream.method.calibrated import Masker
from ooc_stream.method.calls import Calls, together
from ooc_stream.policy.actions import ACTIONS
from ooc_stream.predictors.builtin import abuse
from ooc_stream.settings.model import BUILTIN

_SENTENCE = re.compile(r"\S.*?(?:[.!?](?=\s)|[\n。！？।؟]|$)", re.DOTALL)  # noqa: RUF001
_WORD = re.compile(r"\S+")
_LONGEST_SENTENCE, _PIECE = 30, 12
"""In words. A longer sentence is read in overlapping pieces, since padding needs no full stops."""
_SUSPICIOUS = 0.3
_MOST_ASKED = 64

Span = tuple[int, int]


async def backed_up(calls: Calls, found: Prediction) -> Prediction:
    """Sets the envelope's `backup`, and gives the baseline: `found`, or the predictor's answer about a passage."""
    envelope, policy, text = calls.envelope, calls.recipe.policy, calls.text
    unread = found.void == "language"
    # Beside a model in this process it costs little. Beside a server, it only keeps a cry for help from removal.
    may_remove = found.void or calls.recipe.calibration or policy.flagged(found.scores)
    if not (calls.recipe.backup == "always" or may_remove):
        return found
    builtin = calls.models.encoder(BUILTIN)

    async def ask(part: str) -> Prediction:
        return await builtin.predict(Question(part, calls.recipe.task, aside=not may_remove))

    whole = await ask(text)
    # A sentence that it cannot read keeps it from deciding, but not from pointing at the English around it.
    if whole.void and (unread or ENGLISH not in (envelope.language, *envelope.other_languages)):
        return found
    envelope.backup = backup = Backup(model=builtin.name, categories=whole.scores, role="language" if unread else None)
    if unread:
        envelope.models[calls.stage] = builtin.name
    if found.void or abuse(whole.scores) < _SUSPICIOUS or calls.recipe.backup != "always":
        return found
    if len(spans := list(passages(text))) < 2 or (action := await _action(calls, text, found)) == "remove":
        return found
    start, end = await _worst(text, spans, ask)
    alone = await calls.predict(text[start:end], calls.parent, 0)
    if alone.void or ACTIONS.index(await _action(calls, text[start:end], alone)) <= ACTIONS.index(action):
        return found
    backup.role, backup.passage = "passage", (start, end)
    return alone


async def _action(calls: Calls, text: str, found: Prediction) -> Action:
    """Under a fitted rule, that for the masked text. The named group would else choose what the rule reads."""
    if (rule := calls.recipe.calibration) and rule.head:
        masked = Masker(calls.recipe, rule.mask).masked(text, calls.parent)
        found = found if masked == (text, calls.parent) else await calls.predict(*masked, 0)
    return calls.recipe.policy.action(found.scores)


async def _worst(text: str, spans: list[Span], ask: Callable[[str], Awaitable[Prediction]]) -> Span:
    """Of many, neighbours are first read together, since a text may have tens of thousands of lines."""
    scored: dict[str, float] = {}

    async def score(part: str) -> None:
        scored[part] = abuse((await ask(part)).scores)

    while len(spans) > 1:
        size = ceil(len(spans) / _MOST_ASKED)
        runs = (spans[at : at + size] for at in range(0, len(spans), size))
        parts = {text[run[0][0] : run[-1][1]]: run for run in runs}
        await together(list(map(score, parts)))
        spans = parts[max(parts, key=scored.__getitem__)]
    return spans[0]


def passages(text: str) -> Iterator[Span]:
    for sentence in _SENTENCE.finditer(text):
        words = [word.span() for word in _WORD.finditer(text, *sentence.span())]
        size = len(words) if len(words) <= _LONGEST_SENTENCE else _PIECE
        for first in range(0, len(words) - size + _PIECE // 2, _PIECE // 2):
            yield words[first][0], words[first : first + size][-1][1]
